"""Partition evolution."""

from __future__ import annotations

from calve import _core
from calve.table.update import UpdateTableMetadata, _UpdateTarget
from calve.transforms import Transform

__all__ = ["UpdateSpec"]


class UpdateSpec(UpdateTableMetadata):
    def __init__(self, target: _UpdateTarget, case_sensitive: bool = True) -> None:
        self._target = target
        self._case_sensitive = case_sensitive
        self._removals: list[str] = []
        self._renames: dict[str, str] = {}
        self._additions: list[_core.Term] = []

    def commit(self) -> None:
        with self._target._core_transaction() as transaction:
            transaction.edit_spec(self._removals, self._renames, self._additions)

    def add_field(
        self,
        source_column_name: str,
        transform: str | Transform,
        partition_field_name: str | None = None,
    ) -> UpdateSpec:
        schema = self._target._current_metadata().schema()
        source = schema.find_field(source_column_name, self._case_sensitive)
        column, name = schema._name_of(source.field_id), partition_field_name or ""
        self._additions.append(_core.Term(column, str(transform), False, False, name))
        return self

    def add_identity(self, source_column_name: str) -> UpdateSpec:
        return self.add_field(source_column_name, "identity")

    def remove_field(self, name: str) -> UpdateSpec:
        self._removals.append(name)
        return self

    def rename_field(self, name: str, new_name: str) -> UpdateSpec:
        self._renames[name] = new_name
        return self
