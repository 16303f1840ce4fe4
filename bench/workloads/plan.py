"""Opening a table of 50,000 files in 50 manifests, and finding the one that a filter needs.

Only that data file exists. Polars and DuckDB cannot plan without reading, so they read its one row.
"""

import time
from functools import partial
from pathlib import Path

from bench import floors
from bench.peers import TABLE, connect_duckdb, pyiceberg_catalog
from bench.workload import BASELINE, FLOOR, OURS, Data, Input, Run, Workload
from bench.workloads.ray_data import many_files as million_files  # Of one row each.

MANIFESTS = 50
FILES_PER_MANIFEST = 1000
ROWS_PER_FILE = 1000
COLUMN_IDS = range(1, 11)
WANTED = MANIFESTS // 2 * ROWS_PER_FILE + 7
FILTER = f"c1 = {WANTED}"


def prepare(data: Data) -> Input:
    import pyarrow as pa
    import pyarrow.parquet as pq
    from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
    from pyiceberg.schema import Schema
    from pyiceberg.typedef import Record
    from pyiceberg.types import LongType, NestedField

    schema = Schema(*(NestedField(i, f"c{i}", LongType()) for i in COLUMN_IDS))

    def bounds(row: int) -> dict[int, bytes]:
        return {i: (row * i).to_bytes(8, "little") for i in COLUMN_IDS}

    def data_file(directory: Path, number: int) -> DataFile:
        path = directory / f"{number:08}.parquet"
        if number == WANTED // ROWS_PER_FILE:
            rows = range(number * ROWS_PER_FILE, (number + 1) * ROWS_PER_FILE)
            columns = [[row * i for row in rows] for i in COLUMN_IDS]
            pq.write_table(pa.table(columns, schema=schema.as_arrow()), path)
        return DataFile.from_args(
            content=DataFileContent.DATA,
            file_path=f"file://{path}",
            file_format=FileFormat.PARQUET,
            partition=Record(),
            record_count=ROWS_PER_FILE,
            file_size_in_bytes=path.stat().st_size if path.exists() else 80_000,
            column_sizes=dict.fromkeys(COLUMN_IDS, 8000),
            value_counts=dict.fromkeys(COLUMN_IDS, ROWS_PER_FILE),
            null_value_counts=dict.fromkeys(COLUMN_IDS, 0),
            lower_bounds=bounds(number * ROWS_PER_FILE),
            upper_bounds=bounds((number + 1) * ROWS_PER_FILE - 1),
        )

    def write(directory: Path) -> None:
        table = pyiceberg_catalog(directory).create_table(TABLE, schema)
        files = data.scaled(FILES_PER_MANIFEST)
        for first in range(0, MANIFESTS * files, files):
            with table.transaction() as change, change.update_snapshot().fast_append() as append:
                for number in range(first, first + files):
                    append.append_data_file(data_file(directory, number))

    return Input(max(data.once("planned-files", write).rglob("*.metadata.json")), expected_count=1)


def with_calve(run: Run) -> int:
    from calve.table import StaticTable

    run.start_clock()
    return len(list(StaticTable.from_metadata(str(run.input)).scan(FILTER).plan_files()))


def with_pyiceberg(run: Run) -> int:
    import pyiceberg.io.pyarrow  # noqa: F401  It would be imported on the clock otherwise.
    from pyiceberg.table import StaticTable

    run.start_clock()
    return len(list(StaticTable.from_metadata(str(run.input)).scan(FILTER).plan_files()))


def with_polars(run: Run) -> int:
    import polars as pl
    import polars_iceberg  # noqa: F401  Polars would import these on the clock.
    import pyiceberg.io.pyarrow  # noqa: F401

    run.start_clock()
    return len(pl.scan_iceberg(str(run.input)).filter(pl.col("c1") == WANTED).collect())


def with_duckdb(run: Run) -> int:
    connection = connect_duckdb("avro", "iceberg")
    run.start_clock()
    return len(connection.sql(f"FROM iceberg_scan('{run.input}') WHERE {FILTER}").fetchall())


def count_rows(run: Run) -> int:
    from calve.table import StaticTable

    newest = max(run.input.rglob("*.metadata.json"))
    run.start_clock()
    return StaticTable.from_metadata(str(newest)).scan().count()


def through_the_server(mode: str, run: Run) -> int:
    """PyIceberg is the client either way. The server is new, so it has nothing cached."""
    import pyiceberg.io.pyarrow  # noqa: F401
    from pyiceberg.catalog.rest import RestCatalog

    from tests.services import catalog_server

    options = "--warehouse", run.input.parents[2], "--anonymous", "writer"
    with catalog_server.start(run.output, *options) as server:
        catalog = RestCatalog("c", uri=server.uri, **{"scan-planning-mode": mode})
        catalog.create_namespace("db")
        catalog.register_table("db.t", str(run.input))
        run.start_clock()
        count = len(list(catalog.load_table("db.t").scan(FILTER).plan_files()))
        run.seconds = time.perf_counter() - run.started
    return count


PLANNERS = {
    OURS: with_calve,
    BASELINE: with_pyiceberg,
    "Polars": with_polars,
    "DuckDB": with_duckdb,
    FLOOR: floors.plan,
}
SERVED = {
    OURS: partial(through_the_server, "server"),
    BASELINE: partial(through_the_server, "client"),
}
WORKLOADS = [
    Workload("plan", "50 and 5 times", prepare, PLANNERS, has_newest_peers=True),
    Workload("count", "1 s", million_files, {OURS: count_rows}, grows_tenfold=False),
    Workload("served-plan", "15 times", prepare, SERVED),
]
