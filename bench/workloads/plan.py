"""Opening a table of 50,000 files in 50 manifests, and finding the one that a filter needs.

The data files do not exist, so only engines that can plan without reading take part.
"""

import time
from functools import partial
from pathlib import Path

from bench.peers import TABLE, pyiceberg_catalog
from bench.workload import BASELINE, OURS, Data, Input, Run, Workload

MANIFESTS = 50
FILES_PER_MANIFEST = 1000
ROWS_PER_FILE = 1000
COLUMN_IDS = range(1, 11)
FILTER = f"c1 = {MANIFESTS // 2 * ROWS_PER_FILE + 7}"


def prepare(data: Data) -> Input:
    from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
    from pyiceberg.schema import Schema
    from pyiceberg.typedef import Record
    from pyiceberg.types import LongType, NestedField

    def bounds(row: int) -> dict[int, bytes]:
        return {i: (row * i).to_bytes(8, "little") for i in COLUMN_IDS}

    def data_file(directory: Path, number: int) -> DataFile:
        return DataFile.from_args(
            content=DataFileContent.DATA,
            file_path=f"file://{directory}/data/{number:08}.parquet",
            file_format=FileFormat.PARQUET,
            partition=Record(),
            record_count=ROWS_PER_FILE,
            file_size_in_bytes=80_000,
            column_sizes=dict.fromkeys(COLUMN_IDS, 8000),
            value_counts=dict.fromkeys(COLUMN_IDS, ROWS_PER_FILE),
            null_value_counts=dict.fromkeys(COLUMN_IDS, 0),
            lower_bounds=bounds(number * ROWS_PER_FILE),
            upper_bounds=bounds((number + 1) * ROWS_PER_FILE - 1),
        )

    def write(directory: Path) -> None:
        schema = Schema(*(NestedField(i, f"c{i}", LongType()) for i in COLUMN_IDS))
        table = pyiceberg_catalog(directory).create_table(TABLE, schema)
        files = data.scaled(FILES_PER_MANIFEST)
        for first in range(0, MANIFESTS * files, files):
            with table.transaction() as change, change.update_snapshot().fast_append() as append:
                for number in range(first, first + files):
                    append.append_data_file(data_file(directory, number))

    return Input(max(data.once("many-files", write).rglob("*.metadata.json")), expected_count=1)


def with_calve(run: Run) -> int:
    from calve.table import StaticTable

    run.start_clock()
    return len(list(StaticTable.from_metadata(str(run.input)).scan(FILTER).plan_files()))


def with_pyiceberg(run: Run) -> int:
    import pyiceberg.io.pyarrow  # noqa: F401  It would be imported on the clock otherwise.
    from pyiceberg.table import StaticTable

    run.start_clock()
    return len(list(StaticTable.from_metadata(str(run.input)).scan(FILTER).plan_files()))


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


SERVED = {
    OURS: partial(through_the_server, "server"),
    BASELINE: partial(through_the_server, "client"),
}
WORKLOADS = [
    Workload("plan", "25 times", prepare, {OURS: with_calve, BASELINE: with_pyiceberg}),
    Workload("served-plan", "15 times", prepare, SERVED),
]
