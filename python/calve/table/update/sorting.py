"""A new sort order."""

from __future__ import annotations

from typing import Any

from calve import _core
from calve.table.sorting import NullOrder, SortDirection, SortField, SortOrder
from calve.table.update import UpdateTableMetadata, _UpdateTarget
from calve.transforms import Transform

__all__ = ["UpdateSortOrder"]


class UpdateSortOrder(UpdateTableMetadata):
    def __init__(self, transaction: _UpdateTarget, case_sensitive: bool = True) -> None:
        super().__init__(transaction)
        self._case_sensitive = case_sensitive
        self._schema = transaction._latest_metadata().schema()
        self._terms: list[_core.Term] = []

    def commit(self) -> None:
        with self._transaction._core_transaction() as transaction:
            transaction.set_order(self._terms)

    def _add(
        self, name: str, transform: Transform[Any, Any], direction: SortDirection, nulls: NullOrder
    ) -> UpdateSortOrder:
        source = self._schema.find_field(name, self._case_sensitive)
        field = SortField(source.field_id, transform, direction, nulls)
        SortOrder(field).check_compatible(self._schema)
        self._terms.append(field._term(self._schema))
        return self

    def asc(
        self,
        source_column_name: str,
        transform: Transform[Any, Any],
        null_order: NullOrder = NullOrder.NULLS_LAST,
    ) -> UpdateSortOrder:
        return self._add(source_column_name, transform, SortDirection.ASC, null_order)

    def desc(
        self,
        source_column_name: str,
        transform: Transform[Any, Any],
        null_order: NullOrder = NullOrder.NULLS_LAST,
    ) -> UpdateSortOrder:
        return self._add(source_column_name, transform, SortDirection.DESC, null_order)
