"""Partition evolution."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from calve import _core
from calve.table.update import UpdateTableMetadata, _UpdateTarget
from calve.transforms import Transform
from calve.typedef import EMPTY_DICT

__all__ = ["UpdateSpec"]


class UpdateSpec(UpdateTableMetadata):
    def __init__(self, transaction: _UpdateTarget, case_sensitive: bool = True) -> None:
        super().__init__(transaction)
        self._case_sensitive = case_sensitive
        self._base = transaction._latest_metadata()
        self._edits: tuple[list[str], dict[str, str], list[_core.Term]] = ([], {}, [])

    def _edit(
        self,
        removals: Sequence[str] = (),
        renames: Mapping[str, str] = EMPTY_DICT,
        additions: Sequence[_core.Term] = (),
    ) -> UpdateSpec:
        removed, renamed, added = self._edits
        edits = [*removed, *removals], {**renamed, **renames}, [*added, *additions]
        _core.check_spec_edits(self._base._native, *edits)
        self._edits = edits
        return self

    def commit(self) -> None:
        with self._transaction._core_transaction() as transaction:
            transaction.edit_spec(*self._edits)

    def add_field(
        self,
        source_column_name: str,
        transform: str | Transform[Any, Any],
        partition_field_name: str | None = None,
    ) -> UpdateSpec:
        schema = self._base.schema()
        source = schema.find_field(source_column_name, self._case_sensitive)
        column, name = schema._name_of(source.field_id), partition_field_name or ""
        return self._edit(additions=[_core.Term(column, str(transform), False, False, name)])

    def add_identity(self, source_column_name: str) -> UpdateSpec:
        return self.add_field(source_column_name, "identity")

    # PyIceberg's guide calls it so.
    identity = add_identity

    def remove_field(self, name: str) -> UpdateSpec:
        return self._edit(removals=[name])

    def rename_field(self, name: str, new_name: str) -> UpdateSpec:
        return self._edit(renames={name: new_name})
