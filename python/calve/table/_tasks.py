"""The result of planning a scan."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

from calve import _core
from calve.expressions import AlwaysTrue, BooleanExpression, _logic
from calve.manifest import DataFile
from calve.schema import Schema

ALWAYS_TRUE = AlwaysTrue()


def _unbind(bound: tuple[str, int, list[Any]], schema: Schema) -> BooleanExpression:
    op, field_id, parts = bound
    if op in ("true", "false", "and", "or"):
        return _logic.predicate_of(op, "", [_unbind(child, schema) for child in parts])
    return _logic.predicate_of(op, schema._name_of(field_id), parts)


class FileScanTask:
    """A data file, the delete files that apply to it, and the filter that its rows still need."""

    _task: _core.Task
    _schema: Callable[[], Schema]

    def __init__(
        self,
        data_file: DataFile,
        delete_files: Iterable[DataFile] | None = None,
        residual: BooleanExpression = ALWAYS_TRUE,
    ) -> None:
        vars(self).update(file=data_file, delete_files=set(delete_files or ()), residual=residual)

    @staticmethod
    def _planned(task: _core.Task, schema: Callable[[], Schema]) -> FileScanTask:
        """Its members are converted on first use."""
        planned = object.__new__(FileScanTask)
        vars(planned).update(_task=task, _schema=schema)
        return planned

    @cached_property
    def file(self) -> DataFile:
        return DataFile._planned(self._task)

    @cached_property
    def delete_files(self) -> set[DataFile]:
        return set(map(DataFile._from_core, self._task.deletes()))

    @cached_property
    def residual(self) -> BooleanExpression:
        return _unbind(self._task.residual(), self._schema())

    def __reduce__(self) -> tuple[Any, ...]:
        return FileScanTask, (self.file, self.delete_files, self.residual)

    def __repr__(self) -> str:
        return f"FileScanTask(file={self.file!r})"
