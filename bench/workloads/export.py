"""Exports of lineitem, and of data of other shapes: from a DuckDB file, and from CSV."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from bench import floors
from bench.lineitem import lineitem_csv, lineitem_database
from bench.peers import TABLE, connect_duckdb, polars_options, pyiceberg_catalog
from bench.shapes import SHAPES, shape_database
from bench.workload import (
    BASELINE,
    CALVE,
    FLOOR,
    ON_ONE_CORE,
    OURS,
    Command,
    Function,
    Run,
    Workload,
)

if TYPE_CHECKING:
    import pyarrow as pa
    from duckdb import DuckDBPyConnection, DuckDBPyRelation
    from pyiceberg.catalog import Catalog
    from pyiceberg.table import Table, Transaction


def source_of(run: Run) -> str:
    return "lineitem" if run.input.stem == "tpch" else "source"


def rows_of(connection: "DuckDBPyConnection", run: Run, with_month: bool) -> "DuckDBPyRelation":
    connection.execute(f"ATTACH '{run.input}' AS input (READ_ONLY)")
    month = ", year(l_shipdate) * 100 + month(l_shipdate) AS month" if with_month else ""
    return connection.sql(f"SELECT *{month} FROM input.{source_of(run)}")


def with_calve(by_month: bool, run: Run) -> list[str]:
    over = "OVER (PARTITION BY month(l_shipdate))" if by_month else ""
    statement = (
        f"EXPORT TO PARQUET (table='{TABLE}', compression='zstd') {over} AS FROM {source_of(run)}"
    )
    catalog = ["--catalog", run.storage.get("warehouse", str(run.output))]
    settings = [f"--set={key}={value}" for key, value in run.storage.items()]
    return [CALVE, "sql", statement, "--source", str(run.input), *catalog, *settings]


def creation(catalog: "Catalog", schema: "pa.Schema", by_month: bool) -> "Transaction":
    from pyiceberg.transforms import MonthTransform

    properties = {"write.parquet.compression-codec": "zstd"}
    change = catalog.create_table_transaction(TABLE, schema, properties=properties)
    if by_month:
        change.update_spec().add_field("l_shipdate", MonthTransform()).commit()
    return change


def with_pyiceberg(by_month: bool, run: Run) -> None:
    catalog, connection = pyiceberg_catalog(run.output, **run.storage), connect_duckdb()
    run.start_clock()
    rows = rows_of(connection, run, with_month=False).to_arrow_table()
    with creation(catalog, rows.schema, by_month) as change:
        change.append(rows)


def through_a_frame(
    write: Callable[["pa.Table", "Table"], object], by_month: bool, run: Run
) -> None:
    catalog, connection = pyiceberg_catalog(run.output, **run.storage), connect_duckdb()
    run.start_clock()
    rows = rows_of(connection, run, with_month=False).to_arrow_table()
    creation(catalog, rows.schema, by_month).commit_transaction()
    write(rows, catalog.load_table(TABLE))


def with_polars(by_month: bool, run: Run) -> None:
    import polars as pl

    def write(rows: "pa.Table", table: "Table") -> None:
        frame = pl.DataFrame(rows).lazy()
        frame.sink_iceberg(table, mode="append", storage_options=polars_options(run.storage))

    through_a_frame(write, by_month, run)


def with_daft(by_month: bool, run: Run) -> None:
    import daft

    through_a_frame(lambda rows, table: daft.from_arrow(rows).write_iceberg(table), by_month, run)


def with_duckdb(by_month: bool, run: Run) -> None:
    """Its extension writes only through a REST catalog, which is up before the clock starts."""
    from tests.services import catalog_server

    connection = connect_duckdb("avro", "httpfs", "iceberg")
    with catalog_server.start(run.output, "--warehouse", "lake", "--anonymous", "admin") as server:
        options = f"TYPE iceberg, ENDPOINT '{server.uri}', AUTHORIZATION_TYPE 'none'"
        connection.execute(f"ATTACH 'default' AS lake ({options}); CREATE SCHEMA lake.bench")
        run.start_clock()
        query = rows_of(connection, run, with_month=False).sql_query()
        layout = "PARTITIONED BY (month(l_shipdate))" if by_month else ""
        codec = "WITH ('write.parquet.compression-codec' = 'zstd')"
        connection.execute(f"CREATE TABLE lake.{TABLE} {layout} {codec} AS {query}")


def bare_with_polars(by_month: bool, run: Run) -> None:
    import polars as pl
    import pyarrow  # noqa: F401  DuckDB would import it on the clock.

    connection = connect_duckdb()
    run.start_clock()
    frame = rows_of(connection, run, by_month).pl()
    if by_month:
        target = pl.PartitionBy(run.output, key="month", include_key=False)
        frame.lazy().sink_parquet(target, compression="zstd", mkdir=True)
    else:
        frame.write_parquet(run.output / "rows.parquet", compression="zstd")


def bare_with_duckdb(by_month: bool, run: Run) -> None:
    connection = connect_duckdb()
    run.start_clock()
    rows_of(connection, run, by_month).write_parquet(
        str(run.output / "rows" if by_month else run.output / "rows.parquet"),
        compression="zstd",
        partition_by=["month"] if by_month else None,
    )


def contenders(by_month: bool, with_all: bool) -> dict[str, Command | Function]:
    peers = {
        BASELINE: with_pyiceberg,
        "Polars (bare Parquet)": bare_with_polars,
        "DuckDB (bare Parquet)": bare_with_duckdb,
    }
    if with_all:
        peers |= {"Polars": with_polars, "Daft": with_daft, "DuckDB": with_duckdb}
    ours = Command(partial(with_calve, by_month))
    limits: dict[str, Command | Function] = {
        ON_ONE_CORE: ours,
        FLOOR: partial(floors.write, floors.scan_database, ours),
    }
    others = {name: partial(peer, by_month) for name, peer in peers.items()}
    return {OURS: ours, **others, **(limits if with_all else {})}


def csv_with_calve(run: Run) -> list[str]:
    statement = f"EXPORT TO PARQUET (table='{TABLE}') AS FROM '{run.input}'"
    return [CALVE, "sql", statement, "--catalog", str(run.output)]


def csv_with_duckdb(run: Run) -> None:
    connection = connect_duckdb()
    run.start_clock()
    connection.execute(f"COPY (FROM '{run.input}') TO '{run.output}/rows.parquet'")


def csv_with_pyiceberg(run: Run) -> None:
    import pyarrow.csv

    catalog = pyiceberg_catalog(run.output)
    run.start_clock()
    rows = pyarrow.csv.read_csv(run.input)
    with creation(catalog, rows.schema, by_month=False) as change:
        change.append(rows)


def csv_with_polars(run: Run) -> None:
    import polars as pl

    run.start_clock()
    pl.scan_csv(run.input, try_parse_dates=True).sink_parquet(run.output / "rows.parquet")


FROM_CSV: dict[str, Command | Function] = {
    OURS: Command(csv_with_calve),
    BASELINE: csv_with_pyiceberg,
    "Polars (bare Parquet)": csv_with_polars,
    "DuckDB (bare Parquet)": csv_with_duckdb,
    FLOOR: partial(floors.write, floors.read_file, Command(csv_with_calve)),
}
export = partial(Workload, measured_files="**/*.parquet", is_bulky=True, has_newest_peers=True)

WORKLOADS = [
    export("export-flat", "3.5 and 2 times, 512 MiB", lineitem_database, contenders(False, True)),
    export(
        "export-by-month", "8 and 2.5 times, 768 MiB", lineitem_database, contenders(True, True)
    ),
    export("export-csv", "3 and 2 times, 512 MiB", lineitem_csv, FROM_CSV),
    *(
        export(
            f"shape-export-{shape}", "", partial(shape_database, shape), contenders(False, False)
        )
        for shape in SHAPES
    ),
]
