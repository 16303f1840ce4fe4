"""Lineitem in and out of Ray, beside Ray's own Iceberg connector, and a driver's work for a
million files."""

import io
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any
from uuid import UUID, uuid4

from bench.lineitem import lineitem_parquet
from bench.peers import TABLE, pyiceberg_catalog, sqlite_properties
from bench.workload import OURS, Data, Function, Input, Run, Workload

if TYPE_CHECKING:
    import pyarrow as pa
    from calve.table import Table
    from ray.data import Dataset

CONNECTOR = "Ray's connector"
FILES = 8
TASKS = 1000
FILES_PER_TASK = 1000
FILE_BYTES = 128 << 20
COLUMNS = 10
NIL = str(UUID(int=0))


@contextmanager
def cluster(run: Run) -> Iterator[None]:
    import ray

    ray.init(
        address="local",
        include_dashboard=False,
        object_store_memory=4 << 30,
        _node_ip_address="127.0.0.1",
        log_to_driver=False,
    )
    ray.data.DataContext.get_current().enable_progress_bars = False
    try:
        yield
    finally:
        with run.paused():
            ray.shutdown()


def lineitem_blocks(path: Path) -> list["pa.Table"]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    file = pq.ParquetFile(path)
    plain = pa.schema(
        f.with_type(pa.string()) if f.type == pa.string_view() else f for f in file.schema_arrow
    )
    batches = file.iter_batches(-(-file.metadata.num_rows // FILES))
    return [pa.table(batch).cast(plain) for batch in batches]


def connector_catalog(directory: Path) -> dict[str, str]:
    return {"name": "default", "type": "sql", **sqlite_properties(directory)}


def our_table(directory: Path) -> "Table":
    from calve.catalog import load_catalog

    return load_catalog("default", **sqlite_properties(directory)).load_table(TABLE)


def prepare_table(data: Data) -> Input:
    source = lineitem_parquet(data)

    def write(directory: Path) -> None:
        blocks = lineitem_blocks(source.path)
        table = pyiceberg_catalog(directory).create_table(TABLE, blocks[0].schema)
        for block in blocks:
            table.append(block)

    return Input(data.once("lineitem-for-ray", write), source.expected_count)


def open_with_calve(directory: Path) -> "Dataset":
    return our_table(directory).scan().to_ray()


def open_with_connector(directory: Path) -> "Dataset":
    import ray

    rows: Dataset = ray.data.read_iceberg(
        table_identifier=TABLE, catalog_kwargs=connector_catalog(directory)
    )
    return rows


def append_with_calve(rows: "Dataset", directory: Path) -> None:
    our_table(directory).append(rows)


def append_with_connector(rows: "Dataset", directory: Path) -> None:
    rows.write_iceberg(TABLE, catalog_kwargs=connector_catalog(directory))


def read(open_rows: Callable[[Path], "Dataset"], run: Run) -> int:
    with cluster(run):
        # The first pass starts the workers, and has them import what they need.
        for _ in range(2):
            run.start_clock()
            count: int = open_rows(run.input).materialize().count()
        return count


def write(append: Callable[["Dataset", Path], None], run: Run) -> None:
    import ray

    with cluster(run), TemporaryDirectory(dir=run.output.parent) as trial:
        blocks = lineitem_blocks(run.input)
        schema, rows = blocks[0].schema, ray.data.from_arrow(blocks)
        del blocks
        for directory in (Path(trial), run.output):
            pyiceberg_catalog(directory).create_table(TABLE, schema)
            run.start_clock()
            append(rows, directory)


def synthetic_manifests(sample: bytes, tasks: int) -> list[bytes]:
    """Like what so many workers would answer. Their files are in no bucket."""
    import fastavro

    def encoded(schema: Any, value: Any) -> bytes:
        fastavro.schemaless_writer(buffer := io.BytesIO(), schema, value)
        return buffer.getvalue()

    reader = fastavro.reader(io.BytesIO(sample))
    entry: Any = next(reader)
    schema, marker = fastavro.parse_schema(reader.writer_schema), bytes(16)
    fastavro.writer(header := io.BytesIO(), schema, [], "deflate", sync_marker=marker)
    entries = b""
    for number in range(FILES_PER_TASK):
        file = entry["data_file"]
        file["file_path"] = f"s3://bucket/warehouse/bench/t/data/{NIL}-{number:05}.parquet"
        file["file_size_in_bytes"] = FILE_BYTES
        for bound in file["lower_bounds"] + file["upper_bounds"]:
            bound["value"] = (number * 7919 * bound["key"]).to_bytes(8, "little")
        entries += encoded(schema, entry)
    start = header.getvalue() + encoded("long", FILES_PER_TASK)
    blocks = (entries.replace(NIL.encode(), str(uuid4()).encode()) for _ in range(tasks))
    return [start + encoded("bytes", zlib.compress(b, 1)[2:-4]) + marker for b in blocks]


def commit_files(directory: Path, scale: float, start_clock: Callable[[], None]) -> int:
    import pyarrow as pa
    from calve import _core
    from calve.catalog import load_catalog
    from calve.table.update import _write_options

    row = pa.table({f"c{n}": [n] for n in range(COLUMNS)})
    catalog = load_catalog("default", **sqlite_properties(directory))
    catalog.create_namespace("bench")
    table = catalog.create_table(TABLE, row.schema)

    def answer(job: str) -> list[bytes]:
        sample = _core.write_share(job, row.__arrow_c_stream__())
        manifests = synthetic_manifests(sample, max(1, round(TASKS * scale)))
        start_clock()
        return manifests

    with table.transaction() as change:
        append = _write_options(_core.Write.APPEND, {}, "main")
        change._steps.write_shared(answer, catalog.properties, append)
    snapshot = table.current_snapshot()
    assert snapshot and snapshot.summary
    return int(snapshot.summary["total-data-files"] or 0)


def many_files(data: Data) -> Input:
    directory = data.once(
        "million-files", lambda place: commit_files(place, data.scale, lambda: None)
    )
    return Input(directory, data.scaled(TASKS) * FILES_PER_TASK)


def commit(run: Run) -> int:
    return commit_files(run.output, run.scale, run.start_clock)


def plan(run: Run) -> int:
    """Up to where Ray would start the first task, with each task in its object store."""
    import ray

    with cluster(run):
        run.start_clock()
        operator: Any = open_with_calve(run.input)._logical_plan.dag
        tasks = operator.datasource.get_read_tasks(operator.parallelism)
        stored = [(ray.put(task), task.metadata.size_bytes or 0) for task in tasks]
        return sum(size for _, size in stored) // FILE_BYTES


def beside_connector(
    name: str, prepare: Callable[[Data], Input], ours: Function, theirs: Function
) -> Workload:
    contenders = {OURS: ours, CONNECTOR: theirs}
    return Workload(
        name, "2 times", prepare, contenders, grows_tenfold=False, is_bulky=True, baseline=CONNECTOR
    )


WORKLOADS = [
    beside_connector(
        "ray-read",
        prepare_table,
        partial(read, open_with_calve),
        partial(read, open_with_connector),
    ),
    beside_connector(
        "ray-write",
        lineitem_parquet,
        partial(write, append_with_calve),
        partial(write, append_with_connector),
    ),
    Workload("ray-driver-plan", "", many_files, {OURS: plan}, grows_tenfold=False),
    Workload("ray-driver-commit", "", many_files, {OURS: commit}, grows_tenfold=False),
]
