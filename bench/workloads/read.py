"""Reads into Arrow of a lineitem table that PyIceberg wrote."""

from functools import partial
from pathlib import Path

from bench.lineitem import lineitem_parquet
from bench.peers import TABLE, connect_duckdb, pyiceberg_catalog
from bench.workload import BASELINE, OURS, Data, Input, Run, Workload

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


def with_polars(one_order: bool, run: Run) -> int:
    import polars as pl
    import pyiceberg.io.pyarrow  # noqa: F401  Polars would import it on the clock.

    run.start_clock()
    frame = pl.scan_iceberg(str(run.input))
    if one_order:
        frame = frame.filter(pl.col("l_orderkey") == middle_order(run.scale))
    return len(frame.collect())


def with_duckdb(one_order: bool, run: Run) -> int:
    import pyarrow  # noqa: F401  DuckDB would import it on the clock.

    connection = connect_duckdb("avro", "iceberg")
    run.start_clock()
    query = f"FROM iceberg_scan('{run.input}') WHERE {condition(one_order, run)}"
    return len(connection.sql(query).to_arrow_table())


WORKLOADS = [
    Workload(
        name,
        goal,
        partial(prepare, one_order),
        {
            OURS: partial(with_calve, one_order),
            BASELINE: partial(with_pyiceberg, one_order),
            "Polars": partial(with_polars, one_order),
            "DuckDB": partial(with_duckdb, one_order),
        },
        grows_tenfold=one_order,
        is_bulky=not one_order,
    )
    for name, goal, one_order in [
        ("read-all", "1.5 times", False),
        ("read-one-order", "3 times", True),
    ]
]
