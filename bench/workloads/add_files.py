"""Adopting 10,000 Parquet files of ten columns into an empty table, in one commit."""

from pathlib import Path
from typing import Any

from bench.peers import TABLE, pyiceberg_catalog, sqlite_properties
from bench.workload import BASELINE, OURS, Data, Input, Run, Workload

FILES = 10_000
ROWS_PER_FILE = 100


def prepare(data: Data) -> Input:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def write(directory: Path) -> None:
        for number in range(data.scaled(FILES)):
            ids = range(number * ROWS_PER_FILE, (number + 1) * ROWS_PER_FILE)
            numbers = {f"n{i}": [n * i for n in ids] for i in range(1, 8)}
            texts = {f"t{i}": [f"text {n * i}" for n in ids] for i in range(1, 4)}
            pq.write_table(pa.table(numbers | texts), directory / f"{number:06}.parquet")

    return Input(data.once("loose-files", write), data.scaled(FILES) * ROWS_PER_FILE)


def adopt(catalog: Any, run: Run) -> None:
    import pyarrow.parquet as pq

    files = sorted(map(str, run.input.glob("*.parquet")))
    table = catalog.create_table(TABLE, pq.read_schema(files[0]))
    run.start_clock()
    table.add_files(files)


def with_calve(run: Run) -> None:
    from calve.catalog import load_catalog

    catalog = load_catalog("default", **sqlite_properties(run.output))
    catalog.create_namespace(catalog.namespace_from(TABLE))
    adopt(catalog, run)


def with_pyiceberg(run: Run) -> None:
    adopt(pyiceberg_catalog(run.output), run)


WORKLOADS = [
    Workload("add-files", "10 times", prepare, {OURS: with_calve, BASELINE: with_pyiceberg})
]
