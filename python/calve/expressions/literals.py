"""The values that filters compare with."""

from __future__ import annotations

import math
from datetime import date, datetime, time
from decimal import ROUND_HALF_UP, Context, Decimal
from numbers import Integral, Real
from typing import Any, ClassVar, Generic
from uuid import UUID

from calve import _core, _values
from calve._model import _Interned, _Serializable
from calve.exceptions import InvalidError
from calve.typedef import L
from calve.types import DecimalType, FixedType, FloatType, IcebergType, IntegerType, LongType

__all__ = [
    "AboveMax",
    "BelowMin",
    "BinaryLiteral",
    "BooleanLiteral",
    "DateLiteral",
    "DecimalLiteral",
    "DoubleLiteral",
    "FixedLiteral",
    "FloatAboveMax",
    "FloatBelowMin",
    "FloatLiteral",
    "IntAboveMax",
    "IntBelowMin",
    "Literal",
    "LongAboveMax",
    "LongBelowMin",
    "LongLiteral",
    "StringLiteral",
    "TimeLiteral",
    "TimestampLiteral",
    "UUIDLiteral",
    "literal",
]

_NUMBERS = ("int", "long", "float", "double", "decimal")
_TIMES = ("date", "time", "timestamp", "timestamptz")
_BYTES = ("binary", "fixed", "uuid")


class Literal(_Serializable, Generic[L]):
    # What a subclass holds in Python and in Iceberg, and the types that `to` can make of it.
    _holds: ClassVar[Any]
    _type: ClassVar[str]
    _targets: ClassVar[tuple[str, ...]]
    # The digits that a pandas Timestamp has below a microsecond.
    _nanos = 0

    value: L

    def __init__(self, value: L) -> None:
        if not isinstance(value, self._holds):
            raise TypeError(f"a {type(self).__name__} cannot hold {value!r}")
        vars(self)["value"] = value

    @property
    def root(self) -> L:
        return self.value

    def to(self, type_var: IcebergType) -> Literal[Any]:
        """Converts the value as binding does in PyIceberg, which rounds numbers. Scans do not use
        this: they compare exactly."""
        name = str(type_var).replace("[", "(").partition("(")[0]
        if name not in self._targets:
            raise TypeError(f"a {type(self).__name__} cannot become a {type_var}")
        value = self._as(type_var, name)
        limits = IntegerType() if name == "date" else type_var
        if isinstance(limits, IntegerType | LongType | FloatType) and (
            value > limits.max or value < limits.min
        ):
            return _BEYOND[str(limits)][bool(value < 0)]()
        is_same = _CLASSES[name] is type(self) and value == self.value
        return self if is_same else _CLASSES[name](value)

    def _source_type(self) -> IcebergType:
        if isinstance(self.value, Decimal):
            return DecimalType(38, max(0, -int(self.value.as_tuple().exponent)))
        return IcebergType.model_validate(self._type)

    def _as(self, kind: IcebergType, name: str) -> Any:
        value: Any = self.value
        if isinstance(kind, DecimalType) and not isinstance(value, Decimal):
            unit = Decimal(1).scaleb(-kind.scale)
            return Decimal(value).quantize(unit, ROUND_HALF_UP, Context(prec=400))
        if name in ("int", "long"):
            return round(value)
        return float(value) if name in ("float", "double") else value

    def _for_core(self) -> tuple[str, str]:
        """Gives the kind and the text of the core's literal."""
        value: Any = self.value
        if isinstance(value, bytes):
            return "bytes", value.hex()
        return "nan" if math.isnan(value) else "number", str(value)

    def model_dump(self, **_: Any) -> Any:
        return _values.to_json(self._type, self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Literal) and self._key() == other._key()

    def _key(self) -> tuple[Any, int]:
        return self.value, self._nanos

    def __hash__(self) -> int:
        return hash(self.value)

    def __lt__(self, other: Literal[Any]) -> bool:
        return self._key() < other._key()

    def __le__(self, other: Literal[Any]) -> bool:
        return self._key() <= other._key()

    def __gt__(self, other: Literal[Any]) -> bool:
        return self._key() > other._key()

    def __ge__(self, other: Literal[Any]) -> bool:
        return self._key() >= other._key()

    def __str__(self) -> str:
        return str(self.value)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.value!r})"


class _Count(Literal[int]):
    _holds = int

    def increment(self) -> Literal[int]:
        return type(self)(self.value + 1)

    def decrement(self) -> Literal[int]:
        return type(self)(self.value - 1)


class BooleanLiteral(Literal[bool]):
    _holds, _type, _targets = bool, "boolean", ("boolean",)

    def _for_core(self) -> tuple[str, str]:
        return "boolean", str(self.value).lower()


class LongLiteral(_Count):
    _type, _targets = "long", _NUMBERS + _TIMES

    def _for_core(self) -> tuple[str, str]:
        return "number", str(self.value)

    def model_dump(self, **_: Any) -> int:
        return self.value


class DoubleLiteral(Literal[float]):
    _holds, _type, _targets = float, "double", _NUMBERS[2:]


class FloatLiteral(Literal[float]):
    _holds, _type, _targets = float, "float", _NUMBERS[2:]

    def _key(self) -> tuple[Any, int]:
        return _core.as_value("float", self.value), 0

    def __hash__(self) -> int:
        return hash(self._key()[0])


class DecimalLiteral(Literal[Decimal]):
    _holds, _targets = Decimal, _NUMBERS

    def _as(self, kind: IcebergType, name: str) -> Any:
        if isinstance(kind, DecimalType) and self.value.as_tuple().exponent != -kind.scale:
            raise InvalidError(f"{self.value} does not have the scale of {kind}")
        return super()._as(kind, name)

    def _unit(self) -> Decimal:
        return Decimal(1).scaleb(int(self.value.as_tuple().exponent))

    def increment(self) -> Literal[Decimal]:
        return DecimalLiteral(Context(prec=400).add(self.value, self._unit()))

    def decrement(self) -> Literal[Decimal]:
        return DecimalLiteral(Context(prec=400).subtract(self.value, self._unit()))

    def model_dump(self, **_: Any) -> str:
        return str(self.value)


class DateLiteral(_Count):
    _type, _targets = "date", ("date",)

    def _for_core(self) -> tuple[str, str]:
        return "nanos", str(self.value * _values.NANOS_PER_DAY)


class TimeLiteral(_Count):
    _type, _targets = "time", ("time",)

    def model_dump(self, **_: Any) -> int:
        return self.value

    def _for_core(self) -> tuple[str, str]:
        return "string", _values.to_json("time", self.value)


class TimestampLiteral(_Count):
    _type, _targets = "timestamp", ("date", "timestamp", "timestamptz")

    def _as(self, kind: IcebergType, name: str) -> Any:
        return self.value * 1000 // _values.NANOS_PER_DAY if name == "date" else self.value

    def _for_core(self) -> tuple[str, str]:
        return "nanos", str(self.value * 1000 + self._nanos)

    @staticmethod
    def _of_nanos(nanos: int) -> TimestampLiteral:
        moment = TimestampLiteral(nanos // 1000)
        vars(moment)["_nanos"] = nanos % 1000
        return moment

    def model_dump(self, **_: Any) -> Any:
        if self._nanos:
            return _values.to_json("timestamp_ns", self.value * 1000 + self._nanos)
        return _values.from_json("timestamp", self.value).isoformat()


class StringLiteral(Literal[str]):
    _holds, _type, _targets = str, "string", ("string", "boolean", "uuid", *_NUMBERS, *_TIMES)

    def _as(self, kind: IcebergType, name: str) -> Any:
        if name in ("int", "long", "decimal"):
            try:
                number = Decimal(self.value)
            except ArithmeticError:
                raise InvalidError(f"'{self.value}' is not a number") from None
            return DecimalLiteral(number)._as(kind, name) if name == "decimal" else int(number)
        if name == "timestamptz" and not _values.has_offset(self.value):
            raise InvalidError(f"'{self.value}' needs an offset such as +00:00")
        value = _core.as_value("double" if name == "float" else str(kind), self.value)
        return value.bytes if isinstance(value, UUID) else value

    def _for_core(self) -> tuple[str, str]:
        return "string", self.value

    def __repr__(self) -> str:
        return f"literal({self.value!r})"


class _Bytes(Literal[bytes]):
    _holds, _type, _targets = bytes, "binary", _BYTES

    def _as(self, kind: IcebergType, name: str) -> Any:
        length = len(kind) if isinstance(kind, FixedType) else 16
        if name != "binary" and len(self.value) != length:
            # PyIceberg's callers catch these two.
            error = InvalidError if (type(self), name) == (FixedLiteral, "fixed") else TypeError
            raise error(f"{len(self.value)} bytes are no {kind}")
        return self.value


class BinaryLiteral(_Bytes): ...


class FixedLiteral(_Bytes): ...


class UUIDLiteral(_Bytes):
    _type = "uuid"


class _Beyond(_Interned, Literal[L]):
    """Stands for a number that its column's type cannot hold."""

    def __init__(self) -> None: ...

    def to(self, type_var: IcebergType) -> Literal[Any]:
        if str(type_var) != self._type:
            raise TypeError(f"a {self} cannot become a {type_var}")
        return self

    def __str__(self) -> str:
        return type(self).__name__

    def __repr__(self) -> str:
        return f"{self}()"


class AboveMax(_Beyond[L]): ...


class BelowMin(_Beyond[L]): ...


class IntAboveMax(AboveMax[int]):
    _type, value = "int", IntegerType.max


class IntBelowMin(BelowMin[int]):
    _type, value = "int", IntegerType.min


class LongAboveMax(AboveMax[int]):
    _type, value = "long", LongType.max


class LongBelowMin(BelowMin[int]):
    _type, value = "long", LongType.min


class FloatAboveMax(AboveMax[float]):
    _type, value = "float", FloatType.max


class FloatBelowMin(BelowMin[float]):
    _type, value = "float", FloatType.min


_BEYOND: dict[str, tuple[type[_Beyond[Any]], ...]] = {
    "int": (IntAboveMax, IntBelowMin),
    "long": (LongAboveMax, LongBelowMin),
    "float": (FloatAboveMax, FloatBelowMin),
}
_CLASSES: dict[str, type[Literal[Any]]] = {
    "boolean": BooleanLiteral,
    "int": LongLiteral,
    "long": LongLiteral,
    "float": FloatLiteral,
    "double": DoubleLiteral,
    "decimal": DecimalLiteral,
    "date": DateLiteral,
    "time": TimeLiteral,
    "timestamp": TimestampLiteral,
    "timestamptz": TimestampLiteral,
    "string": StringLiteral,
    "uuid": UUIDLiteral,
    "fixed": FixedLiteral,
    "binary": BinaryLiteral,
}


def literal(value: Any) -> Literal[Any]:
    if isinstance(value, Literal):
        return value
    if isinstance(value, bool):
        return BooleanLiteral(value)
    if isinstance(value, Integral):
        return LongLiteral(int(value))
    if isinstance(value, Decimal):
        return DecimalLiteral(value)
    if isinstance(value, Real):
        return DoubleLiteral(float(value))
    if isinstance(value, str):
        return StringLiteral(value)
    if isinstance(value, UUID):
        return UUIDLiteral(value.bytes)
    if isinstance(value, bytes):
        return BinaryLiteral(value)
    if isinstance(value, datetime):
        return TimestampLiteral._of_nanos(_values.nanos_of(value))
    if isinstance(value, date):
        return DateLiteral(_values.to_plain("date", value))
    if isinstance(value, time):
        return TimeLiteral(_values.to_plain("time", value))
    if type(value).__module__ == "pyiceberg.expressions.literals":
        own: Literal[Any] = globals()[type(value).__name__](value.value)
        return own
    raise TypeError(f"a filter cannot compare with {value!r}")
