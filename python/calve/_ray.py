"""Reads and writes on Ray's workers."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
import ray
from ray.data import Dataset, Datasink, Datasource, ReadTask
from ray.data.block import Block, BlockAccessor, BlockMetadata
from ray.data.datasource import WriteResult

from calve import _core
from calve._arrow import batch_reader
from calve._frames import from_pandas
from calve.exceptions import InvalidError

STORED_BYTES_PER_READ = 32 << 20
# Each task costs the driver memory and time.
MAX_READ_TASKS = 4096
MAX_BYTES_PER_WRITE = 128 << 20


def _read_task(scan: str, schema: pa.Schema, size: int, tasks: str) -> ReadTask:
    def read() -> Iterator[pa.Table]:
        # Ray learns the columns from blocks, so it needs one even if no row matches.
        yield schema.empty_table()
        for batch in batch_reader(_core.read_share(scan, tasks)):
            yield pa.Table.from_batches([batch])

    # Filters and deletes leave the number of rows unknown.
    metadata = BlockMetadata(num_rows=None, size_bytes=size, input_files=None, exec_stats=None)
    return ReadTask(read, metadata, schema=schema)


class ScanDatasource(Datasource):
    """Holds no `_core` objects, because Ray pickles a dataset to hand it to an actor."""

    def __init__(self, tasks: list[ReadTask], stored_bytes: int) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._tasks = tasks
        self._stored_bytes = stored_bytes

    def estimate_inmemory_data_size(self) -> int:
        return self._stored_bytes

    def get_read_tasks(self, *_: Any, **__: Any) -> list[ReadTask]:
        return self._tasks


def read_files(scan: str, schema: pa.Schema, plan: _core.SharedPlan) -> Dataset:
    # Left alone, Ray cuts even a small table into 200 blocks, which costs as much as reading it.
    resources = ray.cluster_resources() if ray.is_initialized() else {}
    cpus = int(resources.get("CPU") or os.cpu_count() or 1)
    blocks = max(2 * cpus, plan.stored_bytes // STORED_BYTES_PER_READ)
    blocks = min(blocks, MAX_READ_TASKS)
    tasks = [_read_task(scan, schema, *split) for split in plan.split(blocks)]
    source = ScanDatasource(tasks, plan.stored_bytes)
    dataset: Dataset = ray.data.read_datasource(source, override_num_blocks=blocks)
    return dataset


class FilesDatasink(Datasink[list[bytes]]):
    """Ray keeps one attempt's result for each task, so only that attempt's files are committed."""

    def __init__(self, job: str, file_bytes: int) -> None:
        self._job = job
        self._file_bytes = file_bytes
        self.manifests: list[bytes] | None = None

    @property
    def min_bytes_per_write(self) -> int:
        # Without a minimum, each small block would become a file of its own.
        return min(self._file_bytes, MAX_BYTES_PER_WRITE)

    def write(self, blocks: Iterable[Block], ctx: object) -> list[bytes]:
        # Ray infers each block's types separately, so the blocks' schemas can differ.
        by_schema: dict[bytes, list[pa.Table]] = {}
        for block in map(BlockAccessor.for_block, blocks):
            if block.num_rows():
                rows = block.to_block()
                if not isinstance(rows, pa.Table):
                    rows = from_pandas(rows.reset_index(drop=True), lambda _: pa.null())
                types = rows.schema.remove_metadata().serialize().to_pybytes()
                by_schema.setdefault(types, []).append(rows)
        streams = (pa.concat_tables(tables).__arrow_c_stream__() for tables in by_schema.values())
        return [_core.write_share(self._job, stream) for stream in streams]

    def on_write_complete(self, write_result: WriteResult[list[bytes]]) -> None:
        self.manifests = [each for task in write_result.write_returns for each in task]


def write_files(dataset: Dataset, properties: dict[str, str], job: str) -> list[bytes]:
    """Returns manifests that cover every row of the dataset, or raises."""
    if dataset.context.max_errored_blocks != 0:
        raise InvalidError("Ray would leave out the rows of failed tasks; set max_errored_blocks=0")
    if dataset.context.checkpoint_config is not None:
        raise InvalidError(
            "Ray would leave out rows that a failed job never committed; unset checkpoint_config"
        )
    file_bytes = int(properties.get("write.target-file-size-bytes", MAX_BYTES_PER_WRITE))
    sink = FilesDatasink(job, max(1, file_bytes))
    dataset.write_datasink(sink)
    if sink.manifests is None:  # Treating this as no rows would let an overwrite empty the table.
        raise InvalidError("Ray did not tell this process what it wrote; run it on the cluster")
    return sink.manifests
