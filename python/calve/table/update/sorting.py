"""A new sort order."""

from __future__ import annotations

from calve import _core
from calve.table.sorting import NullOrder, SortField
from calve.table.update import UpdateTableMetadata, _UpdateTarget
from calve.transforms import Transform

__all__ = ["UpdateSortOrder"]


class UpdateSortOrder(UpdateTableMetadata):
    def __init__(self, target: _UpdateTarget, case_sensitive: bool = True) -> None:
        self._target = target
        self._case_sensitive = case_sensitive
        self._terms: list[_core.Term] = []

    def commit(self) -> None:
        with self._target._core_transaction() as transaction:
            transaction.set_order(self._terms)

    def _add(
        self, name: str, transform: Transform, direction: str, nulls: NullOrder
    ) -> UpdateSortOrder:
        schema = self._target._current_metadata().schema()
        source = schema.find_field(name, self._case_sensitive)
        self._terms.append(SortField(source.field_id, transform, direction, nulls)._term(schema))
        return self

    def asc(
        self,
        source_column_name: str,
        transform: Transform,
        null_order: NullOrder = NullOrder.NULLS_LAST,
    ) -> UpdateSortOrder:
        return self._add(source_column_name, transform, "asc", null_order)

    def desc(
        self,
        source_column_name: str,
        transform: Transform,
        null_order: NullOrder = NullOrder.NULLS_LAST,
    ) -> UpdateSortOrder:
        return self._add(source_column_name, transform, "desc", null_order)
