"""Reads into Arrow of tables that PyIceberg wrote: lineitem, and data of other shapes."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from bench import floors
from bench.lineitem import lineitem_parquet
from bench.peers import TABLE, connect_duckdb, pyiceberg_catalog
from bench.shapes import SHAPES, shape_database
from bench.workload import BASELINE, FLOOR, ON_ONE_CORE, OURS, Data, Function, Input, Run, Workload

ROWS_PER_APPEND = 10_000_000


def middle_order(scale: float) -> int:
    # TPC-H uses the first 8 of every 32 keys.
    return int(3_000_000 * scale) // 32 * 32 + 1


def condition(one_order: bool, run: Run) -> str:
    return f"l_orderkey = {middle_order(run.scale)}" if one_order else "true"


def prepare(one_order: bool, data: Data) -> Input:
    import pyarrow as pa
    import pyarrow.parquet as pq

    source = lineitem_parquet(data)

    def write(directory: Path) -> None:
        file = pq.ParquetFile(source.path)
        plain = [
            f.with_type(pa.string()) if f.type == pa.string_view() else f for f in file.schema_arrow
        ]
        table = pyiceberg_catalog(directory).create_table(TABLE, pa.schema(plain))
        for batch in file.iter_batches(ROWS_PER_APPEND):
            table.append(pa.table(batch).cast(pa.schema(plain)))

    metadata = max(data.once("lineitem-iceberg", write).rglob("*.metadata.json"))
    if not one_order:
        return Input(metadata, source.expected_count)
    wanted = [("l_orderkey", "=", middle_order(data.scale))]
    order = pq.read_table(source.path, columns=["l_orderkey"], filters=wanted)
    return Input(metadata, len(order))


def prepare_shape(shape: str, data: Data) -> Input:
    source = shape_database(shape, data)

    def write(directory: Path) -> None:
        with connect_duckdb() as connection:
            connection.execute(f"ATTACH '{source.path}' AS input (READ_ONLY)")
            rows = connection.sql("FROM input.source").to_arrow_table()
        pyiceberg_catalog(directory).create_table(TABLE, rows.schema).append(rows)

    metadata = max(data.once(f"{shape}-iceberg", write).rglob("*.metadata.json"))
    return Input(metadata, source.expected_count)


def data_files(run: Run) -> str:
    return str(run.input.parent.parent / "data" / "*.parquet")


def with_calve(one_order: bool, run: Run) -> int:
    import pyarrow  # noqa: F401  It would be imported on the clock otherwise.
    from calve.table import StaticTable

    run.start_clock()
    table = StaticTable.from_metadata(str(run.input))
    return len(table.scan(row_filter=condition(one_order, run)).to_arrow())


def with_pyiceberg(one_order: bool, run: Run) -> int:
    import pyiceberg.io.pyarrow  # noqa: F401  It would be imported on the clock otherwise.
    from pyiceberg.table import StaticTable

    run.start_clock()
    table = StaticTable.from_metadata(str(run.input))
    return len(table.scan(row_filter=condition(one_order, run)).to_arrow())


def with_polars(is_bare: bool, one_order: bool, run: Run) -> int:
    import polars as pl
    import pyiceberg.io.pyarrow  # noqa: F401  Polars would import it on the clock.

    run.start_clock()
    frame = pl.scan_parquet(data_files(run)) if is_bare else pl.scan_iceberg(str(run.input))
    if one_order:
        frame = frame.filter(pl.col("l_orderkey") == middle_order(run.scale))
    return len(frame.collect())


def with_daft(one_order: bool, run: Run) -> int:
    import daft
    import pyiceberg.io.pyarrow  # noqa: F401  It would be imported on the clock otherwise.
    from pyiceberg.table import StaticTable

    run.start_clock()
    frame = daft.read_iceberg(StaticTable.from_metadata(str(run.input)))
    return len((frame.where(condition(one_order, run)) if one_order else frame).to_arrow())


def with_duckdb(is_bare: bool, one_order: bool, run: Run) -> int:
    import pyarrow  # noqa: F401  DuckDB would import it on the clock.

    connection = connect_duckdb() if is_bare else connect_duckdb("avro", "iceberg")
    run.start_clock()
    source = f"'{data_files(run)}'" if is_bare else f"iceberg_scan('{run.input}')"
    query = f"FROM {source} WHERE {condition(one_order, run)}"
    return len(connection.sql(query).to_arrow_table())


def one_order_floor(run: Run) -> int:
    import pyarrow.compute as pc
    import pyarrow.parquet as pq

    count = 0
    for file in run.input.parents[1].glob("data/*"):
        keys = pq.read_table(file, columns=["l_orderkey"])[0]
        if rows := pc.indices_nonzero(pc.equal(keys, middle_order(run.scale))).to_pylist():
            floors.read_row(file, rows[0], run)
            count += len(rows)
    return count


def contenders(one_order: bool, with_all: bool) -> dict[str, Function]:
    readers: dict[str, Callable[[bool, Run], int]] = {
        OURS: with_calve,
        BASELINE: with_pyiceberg,
        "Polars (bare Parquet)": partial(with_polars, True),
        "DuckDB (bare Parquet)": partial(with_duckdb, True),
    }
    if with_all:
        readers |= {
            "Polars": partial(with_polars, False),
            "Daft": with_daft,
            "DuckDB": partial(with_duckdb, False),
        }
    return {name: partial(reader, one_order) for name, reader in readers.items()}


read = partial(Workload, has_newest_peers=True)

# Ten times a full scan does not fit in memory.
WORKLOADS = [
    read(
        "read-all",
        "2.5 and 2 times",
        partial(prepare, False),
        {
            **contenders(False, True),
            ON_ONE_CORE: partial(with_calve, False),
            FLOOR: floors.read_all,
        },
        grows_tenfold=False,
        is_bulky=True,
    ),
    read(
        "read-one-order",
        "10 and 3 times",
        partial(prepare, True),
        {**contenders(True, True), FLOOR: one_order_floor},
    ),
    *(
        read(
            f"shape-read-{shape}",
            "",
            partial(prepare_shape, shape),
            contenders(False, False),
            grows_tenfold=False,
            is_bulky=True,
        )
        for shape in SHAPES
    ),
]
