"""A table's columns, and how to find one."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from calve import _arrow, _core, _html
from calve._model import IcebergBaseModel, _member
from calve._name_mapping import NameMapping
from calve.exceptions import InvalidError
from calve.typedef import StructProtocol
from calve.types import IcebergType, NestedField, StructType

if TYPE_CHECKING:
    import pyarrow as pa

INITIAL_SCHEMA_ID = 0


@dataclass(frozen=True)
class Accessor:
    """The positions that lead through structs to a field."""

    position: int
    inner: Accessor | None = None

    def get(self, container: StructProtocol) -> Any:
        value = container[self.position]
        return value if self.inner is None or value is None else self.inner.get(value)

    def __repr__(self) -> str:
        return f"Accessor(position={self.position},inner={self.inner})"


def walk(
    parent: Schema | IcebergType, prefix: str = "", short_prefix: str = ""
) -> Iterator[tuple[str, str, NestedField]]:
    """Yields every field with its dotted name and its short one, children before their parents.
    In the short name, a field of a list of structs is "a.b" instead of "a.element.b"."""
    for field in parent._children():
        is_skipped = field.name == "element" and getattr(parent, "type", "") == "list"
        is_skipped = is_skipped and field.field_type.is_struct
        inner_prefix = short_prefix if is_skipped else f"{short_prefix}{field.name}."
        yield from walk(field.field_type, f"{prefix}{field.name}.", inner_prefix)
        yield prefix + field.name, short_prefix + field.name, field


def index_by_id(schema_or_type: Schema | IcebergType) -> dict[int, NestedField]:
    return {field.field_id: field for _, _, field in walk(schema_or_type)}


def index_name_by_id(schema_or_type: Schema | IcebergType) -> dict[int, str]:
    return {field.field_id: name for name, _, field in walk(schema_or_type)}


def index_by_name(schema_or_type: Schema | IcebergType) -> dict[str, int]:
    fields = list(walk(schema_or_type))
    by_name: dict[str, int] = {}
    for name, _, field in fields:
        if name in by_name:
            raise InvalidError(f"two fields are called '{name}'")
        by_name[name] = field.field_id
    return {short: field.field_id for _, short, field in fields} | by_name


def build_position_accessors(schema_or_type: Schema | IcebergType) -> dict[int, Accessor]:
    accessors = {}
    fields = schema_or_type.fields if isinstance(schema_or_type, Schema | StructType) else ()
    for position, field in enumerate(fields):
        for field_id, inner in build_position_accessors(field.field_type).items():
            accessors[field_id] = Accessor(position, inner)
        accessors[field.field_id] = Accessor(position)
    return accessors


class Schema(IcebergBaseModel):
    type: str = "struct"
    fields: tuple[NestedField, ...] = ()
    schema_id: int = INITIAL_SCHEMA_ID
    identifier_field_ids: list[int] = _member(default_factory=list)

    def __init__(self, *fields: NestedField, **given: Any) -> None:
        IcebergBaseModel.__init__(self, **(given | {"fields": fields} if fields else given))
        self._ids_by_name  # noqa: B018 - It refuses two fields of one name.
        if self.identifier_field_ids:
            keys = self._narrowed_to(self.identifier_field_ids)
            _core.check_schema(keys.model_dump_json(), 3)

    @classmethod
    def _from_json(cls, document: Any) -> Any:
        """Makes no checks, so that the table of a careless writer still loads."""
        schema = object.__new__(cls)
        IcebergBaseModel.__init__(schema, **document)
        return schema

    @staticmethod
    def _of(schema: Schema | pa.Schema, format_version: int) -> Schema:
        if not hasattr(schema, "__arrow_c_schema__"):
            return Schema.model_validate(schema)
        text = _core.schema_from_arrow(schema.__arrow_c_schema__(), format_version)
        return Schema.model_validate_json(text)

    def _children(self) -> tuple[NestedField, ...]:
        return self.fields

    @cached_property
    def _by_id(self) -> dict[int, tuple[str, NestedField]]:
        return {field.field_id: (name, field) for name, _, field in walk(self)}

    @cached_property
    def _ids_by_name(self) -> dict[str, int]:
        return index_by_name(self)

    @cached_property
    def _ids_by_lower_name(self) -> dict[str, int]:
        return {name.lower(): field_id for name, field_id in self._ids_by_name.items()}

    @cached_property
    def _accessors(self) -> dict[int, Accessor]:
        return build_position_accessors(self)

    @property
    def columns(self) -> tuple[NestedField, ...]:
        return self.fields

    @property
    def column_names(self) -> list[str]:
        return [name for name, _ in self._by_id.values()]

    @property
    def field_ids(self) -> set[int]:
        return set(self._by_id)

    @property
    def highest_field_id(self) -> int:
        return max(self._by_id, default=0)

    @cached_property
    def name_mapping(self) -> NameMapping:
        return NameMapping.model_validate_json(_core.name_mapping(self.model_dump_json()))

    def find_field(self, name_or_id: str | int, case_sensitive: bool = True) -> NestedField:
        field_id: int | None
        if isinstance(name_or_id, str):
            field_id = self._ids_by_name.get(name_or_id)
            if field_id is None and not case_sensitive:
                field_id = self._ids_by_lower_name.get(name_or_id.lower())
            if field_id is None:
                hint = _core.suggestion(name_or_id, self.column_names)
                raise InvalidError(f"there is no column '{name_or_id}'{hint}")
            return self._by_id[field_id][1]
        if name_or_id not in self._by_id:
            raise InvalidError(f"there is no field with the id {name_or_id}")
        return self._by_id[name_or_id][1]

    def find_type(self, name_or_id: str | int, case_sensitive: bool = True) -> IcebergType:
        return self.find_field(name_or_id, case_sensitive).field_type

    def find_column_name(self, column_id: int) -> str | None:
        return self._by_id[column_id][0] if column_id in self._by_id else None

    def accessor_for_field(self, field_id: int) -> Accessor:
        if field_id not in self._accessors:
            raise InvalidError(f"the field {field_id} is missing, or is inside a list or map")
        return self._accessors[field_id]

    def identifier_field_names(self) -> set[str]:
        return {self._name_of(field_id) for field_id in self.identifier_field_ids}

    def _name_of(self, field_id: int) -> str:
        return self._by_id[self.find_field(field_id).field_id][0]

    def select(self, *names: str, case_sensitive: bool = True) -> Schema:
        return self._narrowed_to(self.find_field(name, case_sensitive).field_id for name in names)

    def _narrowed_to(self, field_ids: Iterable[int]) -> Schema:
        """Keeps these fields with all their children, and the parents that lead to them."""
        wanted = {self.find_field(field_id).field_id for field_id in field_ids}
        narrow = Schema.model_validate_json(_core.project(self.model_dump_json(), wanted))
        return self._with_fields(narrow.fields)

    def _with_fields(self, fields: Iterable[NestedField]) -> Schema:
        narrow = self.model_copy(update={"fields": tuple(fields)})
        keys = [each for each in self.identifier_field_ids if each in narrow._by_id]
        return narrow.model_copy(update={"identifier_field_ids": keys})

    def check_format_version_compatibility(self, format_version: int) -> None:
        _core.check_schema(self.model_dump_json(), format_version)

    def as_struct(self) -> StructType:
        return StructType(*self.fields)

    def as_arrow(self) -> pa.Schema:
        return _arrow.read_all(_core.no_rows(self.model_dump_json())).schema

    def __len__(self) -> int:
        return len(self.fields)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Schema)
            and self.fields == other.fields
            and self.identifier_field_ids == other.identifier_field_ids
        )

    def __hash__(self) -> int:
        return hash(self.fields)

    def __str__(self) -> str:
        lines = "\n".join(f"  {field}" for field in self.fields)
        return f"table {{\n{lines}\n}}"

    def _shown(self) -> list[str]:
        return [*map(repr, self.fields), *super()._shown()[2:]]

    def _repr_html_(self) -> str:
        def rows(parent: Schema | IcebergType) -> Iterator[list[object]]:
            for field in parent._children():
                need = "required" if field.required else "optional"
                is_key = field.field_id in self.identifier_field_ids
                kind = getattr(field.field_type, "type", field.field_type)
                name = self._name_of(field.field_id)
                yield [
                    field.field_id,
                    name,
                    kind,
                    "identifier" if is_key else need,
                    field.doc or "",
                ]
                yield from rows(field.field_type)

        return _html.table(["Id", "Column", "Type", "Need", "Comment"], rows(self))
