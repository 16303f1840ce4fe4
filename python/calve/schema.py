"""A table's columns."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

from calve import _arrow, _core
from calve.exceptions import InvalidError
from calve.types import IcebergType, NestedField, StructType, _field_from_json

if TYPE_CHECKING:
    import pyarrow as pa

__all__ = ["Schema"]


def _walk(fields: Iterable[NestedField], prefix: str = "") -> Iterator[tuple[str, NestedField]]:
    """Yields every field with its dotted name, children before their parents."""
    for field in fields:
        yield from _walk(field.field_type._children(), f"{prefix}{field.name}.")
        yield prefix + field.name, field


class Schema:
    def __init__(
        self,
        *columns: NestedField,
        fields: Iterable[NestedField] = (),
        schema_id: int = 0,
        identifier_field_ids: Iterable[int] = (),
    ) -> None:
        self.fields = columns or tuple(fields)
        self.schema_id = schema_id
        self.identifier_field_ids = list(identifier_field_ids)

    @staticmethod
    def _from_json(document: dict[str, Any]) -> Schema:
        return Schema(
            *map(_field_from_json, document["fields"]),
            schema_id=document.get("schema-id", 0),
            identifier_field_ids=document.get("identifier-field-ids") or (),
        )

    @staticmethod
    def _parse(text: str) -> Schema:
        return Schema._from_json(json.loads(text))

    @staticmethod
    def _of(schema: Schema | pa.Schema, format_version: int) -> Schema:
        if isinstance(schema, Schema):
            return schema
        return Schema._parse(_core.schema_from_arrow(schema.__arrow_c_schema__(), format_version))

    @cached_property
    def _by_id(self) -> dict[int, tuple[str, NestedField]]:
        return {field.field_id: (path, field) for path, field in _walk(self.fields)}

    @property
    def columns(self) -> tuple[NestedField, ...]:
        return self.fields

    @property
    def column_names(self) -> list[str]:
        return [path for path, _ in self._by_id.values()]

    @property
    def field_ids(self) -> set[int]:
        return set(self._by_id)

    @property
    def highest_field_id(self) -> int:
        return max(self._by_id, default=0)

    def find_field(self, name_or_id: str | int, case_sensitive: bool = True) -> NestedField:
        if isinstance(name_or_id, int):
            if name_or_id not in self._by_id:
                raise InvalidError(f"there is no field with the id {name_or_id}")
            return self._by_id[name_or_id][1]
        fold = str if case_sensitive else str.lower
        # A field in a list of structs is found as "a.element.b" or as "a.b".
        for infix in (".element.", "."):
            for path, field in self._by_id.values():
                if fold(path.replace(".element.", infix)) == fold(name_or_id):
                    return field
        hint = _core.suggestion(name_or_id, self.column_names)
        raise InvalidError(f"there is no column '{name_or_id}'{hint}")

    def find_type(self, name_or_id: str | int, case_sensitive: bool = True) -> IcebergType:
        return self.find_field(name_or_id, case_sensitive).field_type

    def find_column_name(self, column_id: int) -> str | None:
        return self._by_id[column_id][0] if column_id in self._by_id else None

    def identifier_field_names(self) -> set[str]:
        return {self._name_of(field_id) for field_id in self.identifier_field_ids}

    def _name_of(self, field_id: int) -> str:
        return self._by_id[self.find_field(field_id).field_id][0]

    def select(self, *names: str, case_sensitive: bool = True) -> Schema:
        ids = {self.find_field(name, case_sensitive).field_id for name in names}
        return self._narrowed_to(_core.project(self.model_dump_json(), ids))

    def _narrowed_to(self, columns_json: str) -> Schema:
        narrow = Schema(*Schema._parse(columns_json).fields, schema_id=self.schema_id)
        narrow.identifier_field_ids = [i for i in self.identifier_field_ids if i in narrow._by_id]
        return narrow

    def as_struct(self) -> StructType:
        return StructType(*self.fields)

    def as_arrow(self) -> pa.Schema:
        return _arrow.read_all(_core.no_rows(self.model_dump_json())).schema

    def model_dump(self) -> dict[str, Any]:
        ids = {"schema-id": self.schema_id, "identifier-field-ids": self.identifier_field_ids}
        return self.as_struct().model_dump() | ids

    def model_dump_json(self) -> str:
        return json.dumps(self.model_dump(), separators=(",", ":"), ensure_ascii=False)

    def __len__(self) -> int:
        return len(self.fields)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Schema)
            and self.fields == other.fields
            and self.identifier_field_ids == other.identifier_field_ids
        )

    def __str__(self) -> str:
        lines = "\n".join(f"  {field}" for field in self.fields)
        return f"table {{\n{lines}\n}}"

    def __repr__(self) -> str:
        return (
            f"Schema({', '.join(map(repr, self.fields))}, schema_id={self.schema_id}, "
            f"identifier_field_ids={self.identifier_field_ids})"
        )
