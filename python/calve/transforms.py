"""How partition and sort fields derive from columns. The core computes them."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from calve import _arrow, _core, _values
from calve._model import _Interned, _Serializable
from calve.exceptions import InvalidError
from calve.expressions import (
    BooleanExpression,
    BoundPredicate,
    BoundReference,
    BoundTerm,
    BoundUnaryPredicate,
    _logic,
    _predicates,
)
from calve.expressions.literals import literal
from calve.typedef import StructProtocol
from calve.types import IcebergType, StringType

if TYPE_CHECKING:
    import pyarrow as pa
    from typing_extensions import Self as _Self

__all__ = [
    "BoundTransform",
    "BucketTransform",
    "DayTransform",
    "HourTransform",
    "IdentityTransform",
    "MonthTransform",
    "S",
    "T",
    "TimeResolution",
    "TimeTransform",
    "Transform",
    "TruncateTransform",
    "UnknownTransform",
    "VoidTransform",
    "YearTransform",
    "parse_transform",
]

S = TypeVar("S")
T = TypeVar("T")


class Transform(_Interned, _Serializable, Generic[S, T]):
    """Takes values of the Python type S, and gives values of T."""

    preserves_order: ClassVar[bool] = True

    @classmethod
    def _from_json(cls, document: Any) -> Any:
        parsed = _core.Transform(document)
        if not parsed.is_known:
            return UnknownTransform(document)
        kind = globals()[f"{str(parsed).partition('[')[0].title()}Transform"]
        return kind(parsed.parameter) if parsed.parameter else kind()

    @cached_property
    def _native(self) -> _core.Transform:
        return _core.Transform(str(self))

    def _name_of(self, source: IcebergType) -> str:
        if not self.can_transform(source):
            raise InvalidError(f"{self} cannot be applied to {source}")
        return str(source)

    def can_transform(self, source: IcebergType) -> bool:
        return self._native.accepts(str(source))

    def result_type(self, source: IcebergType) -> IcebergType:
        return IcebergType.model_validate(self._native.result_type(str(source)))

    def transform(self, source: IcebergType) -> Callable[[S | None], T | None]:
        name = self._name_of(source)

        def apply(value: S | None) -> T | None:
            if value is None:
                return None
            result: T = self._native.apply(name, _values.to_plain(name, value))
            return result

        return apply

    def pyarrow_transform(self, source: IcebergType) -> Callable[[pa.Array], pa.Array]:
        import pyarrow as pa

        name = self._name_of(source)

        def apply(values: pa.Array) -> pa.Array:
            rows = pa.table({"value": values}).__arrow_c_stream__()
            results = _arrow.read_all(self._native.apply_to_rows(name, rows)).column(0)
            return results if isinstance(values, pa.ChunkedArray) else results.combine_chunks()

        return apply

    def to_human_string(self, source: IcebergType, value: Any) -> str:
        """Shows a result of the transform as a path does."""
        if isinstance(value, bytes) and str(source) != "uuid":
            return b64encode(value).decode()
        if value is None or isinstance(value, str):
            return "null" if value is None else value
        return self._native.to_text(str(source), _values.to_plain(str(source), value))

    def project(self, name: str, pred: BoundPredicate) -> BooleanExpression | None:
        """Returns a test of the partition field `name` that holds wherever a row may match."""
        if isinstance(pred.term, BoundTransform):
            return pred._on(name) if pred.term.transform == self else None
        source = pred.term.ref().field.field_type
        if not self.can_transform(source):
            return None
        if isinstance(pred, BoundUnaryPredicate):
            return pred._on(name)
        values = [each.value for each in pred._literals()]
        op = _predicates.CORE_OPS.get(pred.type, pred.type)
        op, _, results = self._native.project(str(source), op, values)
        if not results:
            return None
        return _logic.predicate_of(pred.type if pred.type == "starts-with" else op, name, results)

    def strict_project(self, name: str, pred: BoundPredicate) -> BooleanExpression | None:
        """Returns a test that holds only where all rows match, which is where none may fail."""
        opposite = ~pred
        may_fail = self.project(name, opposite) if isinstance(opposite, BoundPredicate) else None
        return None if may_fail is None else ~may_fail

    def satisfies_order_of(self, other: Transform[Any, Any]) -> bool:
        return self == other

    @property
    def dedup_name(self) -> str:
        return str(self)

    @property
    def root(self) -> str:
        return str(self)

    def model_dump(self, **_: Any) -> str:
        return str(self)

    def __str__(self) -> str:
        name = type(self).__name__.removesuffix("Transform").lower()
        return name + "".join(f"[{each}]" for each in self._arguments)

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class IdentityTransform(Transform[S, S]):
    def can_transform(self, source: IcebergType) -> bool:
        return str(source) == "unknown" or super().can_transform(source)

    def result_type(self, source: IcebergType) -> IcebergType:
        return source

    def transform(self, source: IcebergType) -> Callable[[S | None], S | None]:
        return lambda value: value

    def pyarrow_transform(self, source: IcebergType) -> Callable[[pa.Array], pa.Array]:
        return lambda values: values

    def project(self, name: str, pred: BoundPredicate) -> BooleanExpression | None:
        is_of_another = isinstance(pred.term, BoundTransform) and pred.term.transform != self
        return None if is_of_another else pred._on(name)

    def satisfies_order_of(self, other: Transform[Any, Any]) -> bool:
        return other.preserves_order


class BucketTransform(Transform[S, int]):
    preserves_order = False

    def __new__(cls, num_buckets: int) -> _Self:
        return cls._of(num_buckets)

    @property
    def num_buckets(self) -> int:
        return int(self._arguments[0])

    def transform(
        self, source: IcebergType, bucket: bool = True
    ) -> Callable[[S | None], int | None]:
        """Without `bucket`, the function gives the hash itself."""
        name = self._name_of(source)
        if bucket:
            return super().transform(source)
        return lambda v: None if v is None else _core.hash(name, _values.to_plain(name, v))

    def apply(self, value: S | None) -> int | None:
        """Takes the source's type from the value's."""
        return None if value is None else self.transform(literal(value)._source_type())(value)

    def __repr__(self) -> str:
        return f"BucketTransform(num_buckets={self.num_buckets})"


class TruncateTransform(Transform[S, S]):
    def __new__(cls, width: int) -> _Self:
        return cls._of(width)

    @property
    def width(self) -> int:
        return int(self._arguments[0])

    def __repr__(self) -> str:
        return f"TruncateTransform(width={self.width})"


class TimeResolution(IntEnum):
    SECOND, MINUTE, HOUR, DAY, WEEK, MONTH, YEAR = range(7)


class TimeTransform(Transform[S, int]):
    @property
    def granularity(self) -> TimeResolution:
        return TimeResolution[str(self).upper()]

    @property
    def dedup_name(self) -> str:
        return "time"

    def satisfies_order_of(self, other: Transform[Any, Any]) -> bool:
        return isinstance(other, TimeTransform) and self.granularity <= other.granularity


class YearTransform(TimeTransform[S]): ...


class MonthTransform(TimeTransform[S]): ...


class DayTransform(TimeTransform[S]): ...


class HourTransform(TimeTransform[S]): ...


class VoidTransform(Transform[S, None]):
    preserves_order = False

    def result_type(self, source: IcebergType) -> IcebergType:
        return source

    def transform(self, source: IcebergType) -> Callable[[S | None], None]:
        return lambda _: None

    def pyarrow_transform(self, source: IcebergType) -> Callable[[pa.Array], pa.Array]:
        import pyarrow as pa

        return lambda values: pa.nulls(len(values), values.type)

    def to_human_string(self, source: IcebergType, value: Any) -> str:
        return "null"

    def project(self, name: str, pred: BoundPredicate) -> None:
        return None


class UnknownTransform(Transform[S, T]):
    """One that a newer writer has used. It rules no partition out."""

    preserves_order = False

    def __new__(cls, transform: str) -> _Self:
        return cls._of(transform)

    def result_type(self, source: IcebergType) -> IcebergType:
        return StringType()

    def __str__(self) -> str:
        return str(self._arguments[0])

    def __repr__(self) -> str:
        return f"UnknownTransform(transform={str(self)!r})"


@dataclass(frozen=True)
class BoundTransform(BoundTerm):
    term: BoundTerm
    transform: Transform[Any, Any]

    def ref(self) -> BoundReference:
        return self.term.ref()

    def eval(self, struct: StructProtocol) -> Any:
        return self.transform.transform(self.ref().field.field_type)(self.term.eval(struct))


def parse_transform(v: str | Transform[Any, Any]) -> Transform[Any, Any]:
    return Transform.model_validate(v)
