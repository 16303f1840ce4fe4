"""Exports of lineitem from a DuckDB file, with zstd. Polars and DuckDB write bare Parquet."""

from functools import partial
from typing import TYPE_CHECKING

from bench.lineitem import lineitem_database
from bench.peers import TABLE, connect_duckdb, pyiceberg_catalog
from bench.workload import BASELINE, CALVE, OURS, Command, Run, Workload

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation


def lineitem(connection: "DuckDBPyConnection", run: Run, with_month: bool) -> "DuckDBPyRelation":
    connection.execute(f"ATTACH '{run.input}' AS tpch (READ_ONLY)")
    month = ", year(l_shipdate) * 100 + month(l_shipdate) AS month" if with_month else ""
    return connection.sql(f"SELECT *{month} FROM tpch.lineitem")


def with_calve(by_month: bool, run: Run) -> list[str]:
    over = "OVER (PARTITION BY month(l_shipdate))" if by_month else ""
    statement = f"EXPORT TO PARQUET (table='{TABLE}', compression='zstd') {over} AS FROM lineitem"
    catalog = ["--catalog", run.storage.get("warehouse", str(run.output))]
    settings = [f"--set={key}={value}" for key, value in run.storage.items()]
    return [CALVE, "sql", statement, "--source", str(run.input), *catalog, *settings]


def with_pyiceberg(by_month: bool, run: Run) -> None:
    from pyiceberg.transforms import MonthTransform

    catalog, connection = pyiceberg_catalog(run.output, **run.storage), connect_duckdb()
    run.start_clock()
    rows = lineitem(connection, run, with_month=False).to_arrow_table()
    properties = {"write.parquet.compression-codec": "zstd"}
    with catalog.create_table_transaction(TABLE, rows.schema, properties=properties) as change:
        if by_month:
            change.update_spec().add_field("l_shipdate", MonthTransform()).commit()
        change.append(rows)


def with_polars(by_month: bool, run: Run) -> None:
    import polars as pl
    import pyarrow  # noqa: F401  DuckDB would import it on the clock.

    connection = connect_duckdb()
    run.start_clock()
    frame = lineitem(connection, run, by_month).pl()
    if by_month:
        target = pl.PartitionBy(run.output, key="month", include_key=False)
        frame.lazy().sink_parquet(target, compression="zstd", mkdir=True)
    else:
        frame.write_parquet(run.output / "lineitem.parquet", compression="zstd")


def with_duckdb(by_month: bool, run: Run) -> None:
    connection = connect_duckdb()
    run.start_clock()
    lineitem(connection, run, by_month).write_parquet(
        str(run.output / "lineitem" if by_month else run.output / "lineitem.parquet"),
        compression="zstd",
        partition_by=["month"] if by_month else None,
    )


WORKLOADS = [
    Workload(
        name,
        goal,
        lineitem_database,
        {
            OURS: Command(partial(with_calve, by_month)),
            BASELINE: partial(with_pyiceberg, by_month),
            "Polars (bare Parquet)": partial(with_polars, by_month),
            "DuckDB (bare Parquet)": partial(with_duckdb, by_month),
        },
        is_bulky=True,
    )
    for name, goal, by_month in [
        ("export-flat", "1.8 times, 512 MiB", False),
        ("export-by-month", "3 times, 1 GiB", True),
    ]
]
