"""Reads a planned scan on Ray's workers."""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
from ray.data import Datasource, ReadTask
from ray.data.block import BlockMetadata

from calve import _core
from calve._arrow import batch_reader


@dataclass(order=True)
class _Share:
    size: int = 0
    tasks: list[str] = field(default_factory=list, compare=False)

    def read_task(self, scan: str, schema: pa.Schema) -> ReadTask:
        tasks = self.tasks

        def read() -> Iterator[pa.Table]:
            # A share may have no matching rows, and Ray learns the columns from its blocks.
            yield schema.empty_table()
            for batch in batch_reader(_core.read_tasks(scan, tasks)):
                yield pa.Table.from_batches([batch])

        # Filters and deletes leave the number of rows unknown.
        known = BlockMetadata(
            num_rows=None, size_bytes=self.size, input_files=None, exec_stats=None
        )
        return ReadTask(read, known, schema=schema)


class ScanDatasource(Datasource):
    def __init__(self, scan: str, schema: pa.Schema, tasks: list[_core.Task]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._scan = scan
        self._schema = schema
        self._tasks = [(task.bytes, task.to_json()) for task in tasks]

    def estimate_inmemory_data_size(self) -> int:
        return sum(size for size, _ in self._tasks)

    def get_read_tasks(self, parallelism: int, *_: Any, **__: Any) -> list[ReadTask]:
        shares = [_Share() for _ in range(max(1, min(parallelism, len(self._tasks))))]
        for size, task in sorted(self._tasks, reverse=True):
            lightest = heapq.heappop(shares)
            lightest.size += size
            lightest.tasks.append(task)
            heapq.heappush(shares, lightest)
        return [share.read_task(self._scan, self._schema) for share in shares]
