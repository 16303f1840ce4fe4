"""How a table orders the rows within its files."""

from __future__ import annotations

from typing import Any

from calve import _core
from calve._model import IcebergBaseModel, _member
from calve._name_mapping import _listing
from calve.partitioning import _check_source, _Derived
from calve.schema import Schema
from calve.transforms import IdentityTransform, Transform
from calve.typedef import _Enum

__all__ = [
    "INITIAL_SORT_ORDER_ID",
    "UNSORTED_SORT_ORDER",
    "UNSORTED_SORT_ORDER_ID",
    "NullOrder",
    "SortDirection",
    "SortField",
    "SortOrder",
    "assign_fresh_sort_order_ids",
]

UNSORTED_SORT_ORDER_ID = 0
INITIAL_SORT_ORDER_ID = 1


class _SqlKeyword(_Enum):
    def __str__(self) -> str:
        return self.name.replace("_", " ")


class SortDirection(_SqlKeyword):
    ASC = "asc"
    DESC = "desc"


class NullOrder(_SqlKeyword):
    NULLS_FIRST = "nulls-first"
    NULLS_LAST = "nulls-last"


class SortField(_Derived, kw_only=False):
    source_id: int
    transform: Transform[Any, Any] = _member(default_factory=IdentityTransform)
    direction: SortDirection = _member(default_factory=lambda: SortDirection.ASC)
    # By default, nulls count as the lowest values.
    null_order: NullOrder | None = None

    def _finish(self) -> None:
        is_ascending = self.direction is SortDirection.ASC
        usual = NullOrder.NULLS_FIRST if is_ascending else NullOrder.NULLS_LAST
        vars(self)["null_order"] = self.null_order or usual

    def _term(self, schema: Schema) -> _core.Term:
        column = schema._name_of(self.source_id)
        descending = self.direction is SortDirection.DESC
        nulls_first = self.null_order is NullOrder.NULLS_FIRST
        return _core.Term(column, str(self.transform), descending, nulls_first, "")

    def __str__(self) -> str:
        plain = isinstance(self.transform, IdentityTransform)
        term = self.source_id if plain else f"{self.transform}({self.source_id})"
        return f"{term} {self.direction} {self.null_order}"


class SortOrder(IcebergBaseModel):
    order_id: int = INITIAL_SORT_ORDER_ID
    fields: list[SortField] = _member(default_factory=list)

    def __init__(self, *fields: SortField, **given: Any) -> None:
        IcebergBaseModel.__init__(self, **(given | {"fields": fields} if fields else given))

    @property
    def is_unsorted(self) -> bool:
        return not self.fields

    def check_compatible(self, schema: Schema) -> None:
        for field in self.fields:
            _check_source(field, schema)

    def __str__(self) -> str:
        return _listing(self.fields)

    def _shown(self) -> list[str]:
        return [*map(repr, self.fields), f"order_id={self.order_id}"]


UNSORTED_SORT_ORDER = SortOrder(order_id=UNSORTED_SORT_ORDER_ID)


def assign_fresh_sort_order_ids(
    sort_order: SortOrder,
    old_schema: Schema,
    fresh_schema: Schema,
    sort_order_id: int = INITIAL_SORT_ORDER_ID,
) -> SortOrder:
    def moved(field: SortField) -> SortField:
        source = fresh_schema.find_field(old_schema._name_of(field.source_id))
        return field.model_copy(update={"source_id": source.field_id})

    fields = [*map(moved, sort_order.fields)]
    return SortOrder(*fields, order_id=sort_order_id) if fields else UNSORTED_SORT_ORDER
