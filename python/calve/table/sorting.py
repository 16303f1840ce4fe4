"""How a table orders the rows within its files."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from calve import _core
from calve.partitioning import _listing, _source_id
from calve.schema import Schema
from calve.transforms import IdentityTransform, Transform, parse_transform
from calve.typedef import _Enum

__all__ = ["UNSORTED_SORT_ORDER", "NullOrder", "SortDirection", "SortField", "SortOrder"]


class _SqlKeyword(_Enum):
    def __str__(self) -> str:
        return self.name.replace("_", " ")


class SortDirection(_SqlKeyword):
    ASC = "asc"
    DESC = "desc"


class NullOrder(_SqlKeyword):
    NULLS_FIRST = "nulls-first"
    NULLS_LAST = "nulls-last"


@dataclass(init=False)
class SortField:
    source_id: int
    transform: Transform
    direction: SortDirection
    null_order: NullOrder

    def __init__(
        self,
        source_id: int,
        transform: Transform | str | None = None,
        direction: SortDirection | str | None = None,
        null_order: NullOrder | str | None = None,
    ) -> None:
        self.source_id = source_id
        self.transform = parse_transform(transform or "identity")
        self.direction = SortDirection(direction or "asc")
        default = "nulls-first" if self.direction is SortDirection.ASC else "nulls-last"
        self.null_order = NullOrder(null_order or default)

    def _term(self, schema: Schema) -> _core.Term:
        column = schema._name_of(self.source_id)
        descending = self.direction is SortDirection.DESC
        nulls_first = self.null_order is NullOrder.NULLS_FIRST
        return _core.Term(column, str(self.transform), descending, nulls_first, "")

    def __str__(self) -> str:
        plain = isinstance(self.transform, IdentityTransform)
        term = self.source_id if plain else f"{self.transform}({self.source_id})"
        return f"{term} {self.direction} {self.null_order}"


@dataclass(init=False)
class SortOrder:
    fields: list[SortField]
    order_id: int

    def __init__(
        self, *members: SortField, fields: Iterable[SortField] = (), order_id: int = 1
    ) -> None:
        self.fields = list(members or fields)
        self.order_id = order_id

    @staticmethod
    def _from_json(json: dict[str, Any]) -> SortOrder:
        fields = (
            SortField(_source_id(each), each["transform"], each["direction"], each["null-order"])
            for each in json["fields"]
        )
        return SortOrder(*fields, order_id=json["order-id"])

    @property
    def is_unsorted(self) -> bool:
        return not self.fields

    def __str__(self) -> str:
        return _listing(self.fields)

    def __repr__(self) -> str:
        fields = "".join(f"{field!r}, " for field in self.fields)
        return f"SortOrder({fields}order_id={self.order_id})"


UNSORTED_SORT_ORDER = SortOrder(order_id=0)
