"""A new sort order."""

from __future__ import annotations

from typing import TYPE_CHECKING

from calve import _core
from calve.table.sorting import NullOrder
from calve.table.update import UpdateTableMetadata
from calve.transforms import Transform

if TYPE_CHECKING:
    from calve.table.transaction import Changeable


class UpdateSortOrder(UpdateTableMetadata):
    def __init__(self, target: Changeable, case_sensitive: bool = True) -> None:
        super().__init__(target)
        self._case_sensitive = case_sensitive
        self._terms: list[_core._Term] = []

    def _stage(self, steps: _core.Transaction) -> None:
        steps.set_order(self._terms)

    def _add(
        self, name: str, transform: Transform, descending: bool, nulls: NullOrder
    ) -> UpdateSortOrder:
        column = self._target._column_name(name, self._case_sensitive)
        self._terms.append((column, str(transform), descending, nulls is NullOrder.NULLS_FIRST, ""))
        return self

    def asc(
        self,
        source_column_name: str,
        transform: Transform,
        null_order: NullOrder = NullOrder.NULLS_LAST,
    ) -> UpdateSortOrder:
        return self._add(source_column_name, transform, False, null_order)

    def desc(
        self,
        source_column_name: str,
        transform: Transform,
        null_order: NullOrder = NullOrder.NULLS_LAST,
    ) -> UpdateSortOrder:
        return self._add(source_column_name, transform, True, null_order)
