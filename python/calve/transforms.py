"""How partition and sort fields derive from columns."""

import re
from dataclasses import dataclass, fields

from calve.types import DateType, IcebergType, IntegerType, StringType

__all__ = [
    "BucketTransform",
    "DayTransform",
    "HourTransform",
    "IdentityTransform",
    "MonthTransform",
    "Transform",
    "TruncateTransform",
    "UnknownTransform",
    "VoidTransform",
    "YearTransform",
    "parse_transform",
]


@dataclass(frozen=True)
class Transform:
    def result_type(self, source: IcebergType) -> IcebergType:
        if isinstance(self, BucketTransform | YearTransform | MonthTransform | HourTransform):
            return IntegerType()
        if isinstance(self, DayTransform):
            return DateType()
        return StringType() if isinstance(self, UnknownTransform) else source

    def __str__(self) -> str:
        return type(self).__name__.removesuffix("Transform").lower()


class IdentityTransform(Transform): ...


class YearTransform(Transform): ...


class MonthTransform(Transform): ...


class DayTransform(Transform): ...


class HourTransform(Transform): ...


class VoidTransform(Transform): ...


@dataclass(frozen=True)
class BucketTransform(Transform):
    num_buckets: int

    def __str__(self) -> str:
        return f"bucket[{self.num_buckets}]"


@dataclass(frozen=True)
class TruncateTransform(Transform):
    width: int

    def __str__(self) -> str:
        return f"truncate[{self.width}]"


@dataclass(frozen=True)
class UnknownTransform(Transform):
    transform: str

    def __str__(self) -> str:
        return self.transform


# The transforms that take no argument.
_TRANSFORMS_BY_NAME = {str(k()): k() for k in Transform.__subclasses__() if not fields(k)}


def parse_transform(transform: str | Transform) -> Transform:
    if isinstance(transform, Transform):
        return transform
    if match := re.fullmatch(r"(bucket|truncate)\[(\d+)\]", transform):
        number = int(match[2])
        return BucketTransform(number) if match[1] == "bucket" else TruncateTransform(number)
    return _TRANSFORMS_BY_NAME.get(transform, UnknownTransform(transform))
