"""How a table spreads its rows over files."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from calve import _core
from calve.schema import Schema
from calve.transforms import Transform, VoidTransform, parse_transform

__all__ = [
    "PARTITION_FIELD_ID_START",
    "UNPARTITIONED_PARTITION_SPEC",
    "PartitionField",
    "PartitionSpec",
]

PARTITION_FIELD_ID_START = 1000


@dataclass(frozen=True)
class PartitionField:
    source_id: int
    field_id: int
    transform: Transform
    name: str

    def __post_init__(self) -> None:
        object.__setattr__(self, "transform", parse_transform(self.transform))

    def _term(self, schema: Schema) -> _core.Term:
        column = schema._name_of(self.source_id)
        return _core.Term(column, str(self.transform), False, False, self.name)

    def __str__(self) -> str:
        return f"{self.field_id}: {self.name}: {self.transform}({self.source_id})"


@dataclass(frozen=True, init=False)
class PartitionSpec:
    fields: tuple[PartitionField, ...]
    spec_id: int

    def __init__(
        self, *members: PartitionField, fields: Iterable[PartitionField] = (), spec_id: int = 0
    ) -> None:
        vars(self).update(fields=members or tuple(fields), spec_id=spec_id)

    @staticmethod
    def _from_json(json: dict[str, Any]) -> PartitionSpec:
        fields = (
            PartitionField(_source_id(each), each["field-id"], each["transform"], each["name"])
            for each in json["fields"]
        )
        return PartitionSpec(*fields, spec_id=json["spec-id"])

    def is_unpartitioned(self) -> bool:
        return all(isinstance(field.transform, VoidTransform) for field in self.fields)

    @property
    def last_assigned_field_id(self) -> int:
        return max((field.field_id for field in self.fields), default=PARTITION_FIELD_ID_START - 1)

    def fields_by_source_id(self, field_id: int) -> list[PartitionField]:
        return [field for field in self.fields if field.source_id == field_id]

    def __str__(self) -> str:
        return _listing(self.fields)

    def __repr__(self) -> str:
        fields = "".join(f"{field!r}, " for field in self.fields)
        return f"PartitionSpec({fields}spec_id={self.spec_id})"


def _source_id(field: dict[str, Any]) -> int:
    """Gives the first source column if the field's transform takes several."""
    return int(field["source-ids"][0] if "source-ids" in field else field["source-id"])


def _listing(fields: Iterable[object]) -> str:
    lines = "".join(f"  {field}\n" for field in fields)
    return f"[\n{lines}]" if lines else "[]"


UNPARTITIONED_PARTITION_SPEC = PartitionSpec()
