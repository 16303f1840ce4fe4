"""The result of planning a scan."""

import json
from functools import cached_property
from typing import Any

from calve import _core
from calve._values import from_bytes
from calve.expressions import _CLASSES_BY_OP, BooleanExpression
from calve.manifest import DataFile
from calve.schema import Schema


def _unbind(bound: dict[str, Any], schema: Schema) -> BooleanExpression:
    op, kind = bound["op"], _CLASSES_BY_OP[bound["op"]]
    if op in ("true", "false", "and", "or"):
        return kind(*(_unbind(child, schema) for child in bound.get("children", ())))
    values = [from_bytes(bound["type"], bytes.fromhex(each)) for each in bound.get("values", ())]
    arguments = [values] if op in ("in", "not-in") else values
    return kind(schema._name_of(bound["id"]), *arguments)


class FileScanTask:
    """A data file, the delete files that apply to it, and the filter that its rows still need."""

    def __init__(self, task: _core.Task, scan: _core.Scan) -> None:
        self._task = task
        self._scan = scan

    @cached_property
    def file(self) -> DataFile:
        task = self._task
        return DataFile(
            task.path, task.rows, task.bytes, lambda: json.loads(task.to_json())["file"]
        )

    @cached_property
    def delete_files(self) -> set[DataFile]:
        return set(map(DataFile._from_json, json.loads(self._task.to_json())["deletes"]))

    @cached_property
    def residual(self) -> BooleanExpression:
        schema = Schema._parse(self._scan.schema_json())
        return _unbind(json.loads(self._task.to_json())["residual"], schema)

    def __repr__(self) -> str:
        return f"FileScanTask(file={self.file!r})"
