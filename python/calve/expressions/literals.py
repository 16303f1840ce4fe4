"""The values that filters compare with."""

from __future__ import annotations

import math
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal
from numbers import Integral, Real
from typing import Any
from uuid import UUID

from calve import _values

__all__ = ["Literal", "literal"]


@dataclass(frozen=True, repr=False)
class Literal:
    value: Any
    # repr() shows PyIceberg's name for the literal, and the core takes its kind and its text.
    _repr_name: str
    _json: tuple[str, str]

    def __str__(self) -> str:
        return str(self.value)

    def __repr__(self) -> str:
        return f"{self._repr_name}({self.value!r})"


def literal(value: Any) -> Literal:
    if isinstance(value, Literal):
        return value
    if isinstance(value, bool):
        return Literal(value, "BooleanLiteral", ("boolean", str(value).lower()))
    if isinstance(value, Integral):
        return Literal(int(value), "LongLiteral", ("number", str(int(value))))
    if isinstance(value, Real | Decimal):
        number = value if isinstance(value, Decimal) else float(value)
        name = "DecimalLiteral" if isinstance(value, Decimal) else "DoubleLiteral"
        return Literal(number, name, ("nan" if math.isnan(number) else "number", str(number)))
    if isinstance(value, str):
        return Literal(value, "literal", ("string", value))
    if isinstance(value, UUID):
        return Literal(value.bytes, "UUIDLiteral", ("bytes", value.hex))
    if isinstance(value, bytes):
        return Literal(value, "BinaryLiteral", ("bytes", value.hex()))
    if isinstance(value, date | time):
        nanos = _values.nanos_of(value)
        if isinstance(value, time):
            return Literal(nanos // 1000, "TimeLiteral", ("string", value.isoformat()))
        if isinstance(value, datetime):
            return Literal(nanos // 1000, "TimestampLiteral", ("nanos", str(nanos)))
        return Literal(nanos // (86_400 * 10**9), "DateLiteral", ("nanos", str(nanos)))
    raise TypeError(f"a filter cannot compare with {value!r}")
