"""Partition evolution."""

from __future__ import annotations

from typing import TYPE_CHECKING

from calve import _core
from calve.table.update import UpdateTableMetadata
from calve.transforms import Transform

if TYPE_CHECKING:
    from calve.table.transaction import Changeable


class UpdateSpec(UpdateTableMetadata):
    def __init__(self, target: Changeable, case_sensitive: bool = True) -> None:
        super().__init__(target)
        self._case_sensitive = case_sensitive
        self._removals: list[str] = []
        self._renames: dict[str, str] = {}
        self._additions: list[_core._Term] = []

    def _stage(self, steps: _core.Transaction) -> None:
        steps.edit_spec(self._removals, self._renames, self._additions)

    def add_field(
        self,
        source_column_name: str,
        transform: str | Transform,
        partition_field_name: str | None = None,
    ) -> UpdateSpec:
        column = self._target._column_name(source_column_name, self._case_sensitive)
        self._additions.append((column, str(transform), False, False, partition_field_name or ""))
        return self

    def add_identity(self, source_column_name: str) -> UpdateSpec:
        return self.add_field(source_column_name, "identity")

    def remove_field(self, name: str) -> UpdateSpec:
        self._removals.append(name)
        return self

    def rename_field(self, name: str, new_name: str) -> UpdateSpec:
        self._renames[name] = new_name
        return self
