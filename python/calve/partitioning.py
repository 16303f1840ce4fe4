"""How a table spreads its rows over files."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any
from urllib.parse import quote_plus

from calve import _core, _values
from calve._model import IcebergBaseModel
from calve._name_mapping import _listing
from calve.exceptions import InvalidError
from calve.schema import Schema
from calve.transforms import Transform, UnknownTransform, VoidTransform
from calve.typedef import Record
from calve.types import NestedField, StructType, UnknownType

__all__ = [
    "INITIAL_PARTITION_SPEC_ID",
    "PARTITION_FIELD_ID_START",
    "UNPARTITIONED_PARTITION_SPEC",
    "PartitionField",
    "PartitionFieldValue",
    "PartitionKey",
    "PartitionSpec",
    "assign_fresh_partition_spec_ids",
    "partition_record_value",
]

INITIAL_PARTITION_SPEC_ID = 0
PARTITION_FIELD_ID_START = 1000


class _Derived(IcebergBaseModel):
    """A partition field or a sort field."""

    @classmethod
    def _from_json(cls, document: Any) -> Any:
        # A transform of several columns is unknown here, and is shown with its first.
        if "source-ids" in document and "source-id" not in document:
            if not document["source-ids"]:
                raise InvalidError("a transform needs a source column")
            document = document | {"source-id": document["source-ids"][0]}
        return super()._from_json(document)


def _check_source(field: Any, schema: Schema) -> None:
    schema.accessor_for_field(field.source_id)
    if not isinstance(field.transform, UnknownTransform):
        field.transform._name_of(schema.find_type(field.source_id))


class PartitionField(_Derived, kw_only=False):
    source_id: int
    field_id: int
    transform: Transform[Any, Any]
    name: str

    def _term(self, schema: Schema) -> _core.Term:
        column = schema._name_of(self.source_id)
        return _core.Term(column, str(self.transform), False, False, self.name)

    def __str__(self) -> str:
        return f"{self.field_id}: {self.name}: {self.transform}({self.source_id})"


class PartitionSpec(IcebergBaseModel):
    spec_id: int = INITIAL_PARTITION_SPEC_ID
    fields: tuple[PartitionField, ...] = ()

    def __init__(self, *fields: PartitionField, **given: Any) -> None:
        IcebergBaseModel.__init__(self, **(given | {"fields": fields} if fields else given))

    def is_unpartitioned(self) -> bool:
        return all(isinstance(field.transform, VoidTransform) for field in self.fields)

    @property
    def last_assigned_field_id(self) -> int:
        return max((field.field_id for field in self.fields), default=PARTITION_FIELD_ID_START - 1)

    @property
    def source_id_to_fields_map(self) -> dict[int, list[PartitionField]]:
        return {each.source_id: self.fields_by_source_id(each.source_id) for each in self.fields}

    def fields_by_source_id(self, field_id: int) -> list[PartitionField]:
        return [field for field in self.fields if field.source_id == field_id]

    def compatible_with(self, other: PartitionSpec) -> bool:
        """Whether the two differ at most in their ids."""
        own, others = (
            [(f.source_id, f.transform, f.name) for f in s.fields] for s in (self, other)
        )
        return own == others

    def partition_type(self, schema: Schema) -> StructType:
        def result_of(field: PartitionField) -> NestedField:
            if field.source_id not in schema.field_ids:
                return NestedField(
                    field.field_id, field.name, field.transform.result_type(UnknownType())
                )
            source = schema.find_field(field.source_id)
            kind = field.transform.result_type(source.field_type)
            return NestedField(field.field_id, field.name, kind, source.required)

        return StructType(*map(result_of, self.fields))

    def partition_to_path(self, data: Record, schema: Schema) -> str:
        results = self.partition_type(schema).fields
        texts = (
            (field.name, field.transform.to_human_string(result.field_type, value))
            for field, result, value in zip(self.fields, results, data, strict=True)
        )
        return "/".join(f"{quote_plus(name)}={quote_plus(text)}" for name, text in texts)

    def check_compatible(self, schema: Schema, allow_missing_fields: bool = False) -> None:
        for field in self.fields:
            is_excused = allow_missing_fields and field.source_id not in schema.field_ids
            if not is_excused and not isinstance(field.transform, VoidTransform):
                _check_source(field, schema)

    def __str__(self) -> str:
        return _listing(self.fields)

    def _shown(self) -> list[str]:
        return [*map(repr, self.fields), f"spec_id={self.spec_id}"]


UNPARTITIONED_PARTITION_SPEC = PartitionSpec()


def assign_fresh_partition_spec_ids(
    spec: PartitionSpec, old_schema: Schema, fresh_schema: Schema
) -> PartitionSpec:
    def renumbered(field_id: int, field: PartitionField) -> PartitionField:
        source = fresh_schema.find_field(old_schema._name_of(field.source_id))
        return PartitionField(source.field_id, field_id, field.transform, field.name)

    numbered = enumerate(spec.fields, PARTITION_FIELD_ID_START)
    return PartitionSpec(*(renumbered(*each) for each in numbered))


def partition_record_value(partition_field: PartitionField, value: Any, schema: Schema) -> Any:
    """Gives a result of the field's transform as manifests hold it, with dates as numbers."""
    source = schema.find_type(partition_field.source_id)
    return _values.to_plain(str(partition_field.transform.result_type(source)), value)


@dataclass(frozen=True)
class PartitionFieldValue:
    field: PartitionField
    value: Any


@dataclass(frozen=True)
class PartitionKey:
    field_values: list[PartitionFieldValue]
    partition_spec: PartitionSpec
    schema: Schema

    @property
    def partition(self) -> Record:
        return Record(
            *(partition_record_value(v.field, v.value, self.schema) for v in self.field_values)
        )

    def to_path(self) -> str:
        return self.partition_spec.partition_to_path(self.partition, self.schema)


class _PartitionNameGenerator:
    """PyIceberg's default names, under the private name by which dlt and Daft ask for them."""

    def __getattr__(self, transform: str) -> Any:
        def name(field_id: int, source_name: str, source_id: int, *more: int, **named: int) -> str:
            arguments = "".join(f"[{each}]" for each in (*more, *named.values()))
            return _core.Transform(transform + arguments).field_name(source_name)

        return name
