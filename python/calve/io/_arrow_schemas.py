"""Iceberg's schemas as Arrow's, and back."""

from __future__ import annotations

import builtins
from abc import ABC, abstractmethod
from typing import Any, Generic, TypeVar

import pyarrow as pa

from calve._name_mapping import NameMapping
from calve.exceptions import InvalidError
from calve.manifest import FileFormat
from calve.schema import Schema, promote
from calve.table.name_mapping import apply_name_mapping
from calve.typedef import EMPTY_DICT
from calve.types import IcebergType, NestedField

PYARROW_PARQUET_FIELD_ID_KEY = b"PARQUET:field_id"
ORC_FIELD_ID_KEY = b"iceberg.id"
ORC_FIELD_REQUIRED_KEY = b"iceberg.required"

T = TypeVar("T")


class UnsupportedPyArrowTypeException(InvalidError, TypeError):
    def __init__(self, field: pa.Field, *args: object) -> None:
        super().__init__(*args)
        self.field = field


def _parts_of(kind: pa.Schema | pa.DataType) -> list[pa.Field]:
    if isinstance(kind, pa.MapType):
        return [kind.key_field, kind.item_field]
    if isinstance(kind, pa.DictionaryType):
        return _parts_of(kind.value_type)
    is_struct = isinstance(kind, pa.Schema | pa.StructType)
    return list(kind) if is_struct else [kind.field(i) for i in range(kind.num_fields)]


def _enlarged(field: pa.Field, has_ids: bool, is_orc: bool) -> pa.Field:
    kind, parts = field.type, [_enlarged(each, has_ids, is_orc) for each in _parts_of(field.type)]
    if pa.types.is_struct(kind):
        kind = pa.struct(parts)
    elif parts:
        kind = (pa.large_list if pa.types.is_list(kind) else pa.map_)(*parts)
    elif kind in (pa.string(), pa.binary()):
        kind = pa.large_string() if kind == pa.string() else pa.large_binary()
    metadata = dict(field.metadata or {})
    field_id = metadata.pop(PYARROW_PARQUET_FIELD_ID_KEY, None)
    if has_ids and field_id:
        metadata[ORC_FIELD_ID_KEY if is_orc else PYARROW_PARQUET_FIELD_ID_KEY] = field_id
    if is_orc:
        metadata[ORC_FIELD_REQUIRED_KEY] = b"false" if field.nullable else b"true"
    return pa.field(field.name, kind, field.nullable, metadata or None)


def schema_to_pyarrow(
    schema: Schema | IcebergType,
    metadata: dict[bytes, bytes] = EMPTY_DICT,
    include_field_ids: bool = True,
    file_format: FileFormat = FileFormat.PARQUET,
) -> Any:
    """Unlike a scan, it gives large strings, binaries and lists, which Polars' writer needs."""
    if isinstance(schema, IcebergType):
        whole = Schema(NestedField(0, "value", schema))
        return schema_to_pyarrow(whole, EMPTY_DICT, include_field_ids, file_format)[0].type
    fields = Schema.model_validate(schema).as_arrow()
    return pa.schema(
        [_enlarged(each, include_field_ids, file_format == FileFormat.ORC) for each in fields],
        metadata or None,
    )


def _id_of(field: pa.Field) -> int | None:
    notes = field.metadata or {}
    text = notes.get(PYARROW_PARQUET_FIELD_ID_KEY, notes.get(ORC_FIELD_ID_KEY))
    return None if text is None else int(text)


def _has_ids(kind: pa.Schema | pa.DataType) -> bool:
    return all(_id_of(each) is not None and _has_ids(each.type) for each in _parts_of(kind))


def _as_in_arrow(own: IcebergType, kind: pa.Schema | pa.DataType) -> IcebergType:
    """Gives the fields Arrow's names and ids, in place of those that a new table would have."""
    return own._with_children(
        field.model_copy(
            update={
                "name": given.name,
                "field_id": -1 if _id_of(given) is None else _id_of(given),
                "field_type": _as_in_arrow(field.field_type, given.type),
            }
        )
        for field, given in zip(own._children(), _parts_of(kind), strict=False)
    )


def _pyarrow_to_schema_without_ids(
    schema: pa.Schema, downcast_ns_timestamp_to_us: bool = False, format_version: int = 2
) -> Schema:
    version = 2 if downcast_ns_timestamp_to_us else format_version
    try:
        own = Schema._of(schema, version)
    except InvalidError as error:
        named = [each for each in schema if f"'{each.name}" in str(error)] or [None]
        raise UnsupportedPyArrowTypeException(named[0], str(error)) from None
    return Schema(*_as_in_arrow(own.as_struct(), schema)._children())


def pyarrow_to_schema(
    schema: pa.Schema,
    name_mapping: NameMapping | None = None,
    downcast_ns_timestamp_to_us: bool = False,
    format_version: int = 2,
) -> Schema:
    """The ids are those in the fields' metadata, or else those that the mapping gives."""
    converted = _pyarrow_to_schema_without_ids(schema, downcast_ns_timestamp_to_us, format_version)
    if _has_ids(schema):
        return converted
    if name_mapping is None:
        raise InvalidError("the Arrow schema has no field ids, so it needs a name mapping")
    return apply_name_mapping(converted, name_mapping)


def _check_pyarrow_schema_compatible(
    requested_schema: Schema,
    provided_schema: pa.Schema,
    downcast_ns_timestamp_to_us: bool = False,
    format_version: int = 3,
) -> None:
    """Polars calls this for each file that it has written."""
    mapping = requested_schema.name_mapping
    given = pyarrow_to_schema(provided_schema, mapping, downcast_ns_timestamp_to_us, format_version)
    for field_id in given.field_ids:
        kind = given.find_type(field_id)
        if kind.is_primitive and kind.minimum_format_version() == 1:
            promote(kind, requested_schema.find_type(field_id))
    for field in requested_schema.fields:
        if field.required and field.field_id not in given.field_ids:
            raise InvalidError(f"the rows lack the required column '{field.name}'")


class PyArrowSchemaVisitor(ABC, Generic[T]):
    """It may also have SchemaVisitor's hooks, such as `before_field`."""

    @abstractmethod
    def schema(self, schema: pa.Schema, struct_result: T) -> T: ...
    @abstractmethod
    def struct(self, struct: pa.StructType, field_results: builtins.list[T]) -> T: ...
    @abstractmethod
    def field(self, field: pa.Field, field_result: T) -> T: ...
    @abstractmethod
    def list(self, list_type: pa.ListType, element_result: T) -> T: ...
    @abstractmethod
    def map(self, map_type: pa.MapType, key_result: T, value_result: T) -> T: ...
    @abstractmethod
    def primitive(self, primitive: pa.DataType) -> T: ...


def visit_pyarrow(obj: pa.Schema | pa.DataType, visitor: PyArrowSchemaVisitor[T]) -> T:
    def descend(part: pa.Field, role: str) -> T:
        getattr(visitor, f"before_{role}", id)(part)
        result = visit_pyarrow(part.type, visitor)
        getattr(visitor, f"after_{role}", id)(part)
        return result

    if isinstance(obj, pa.Schema):
        return visitor.schema(obj, visit_pyarrow(pa.struct(obj), visitor))
    if isinstance(obj, pa.DictionaryType):
        return visit_pyarrow(obj.value_type, visitor)
    if isinstance(obj, pa.StructType):
        return visitor.struct(obj, [visitor.field(each, descend(each, "field")) for each in obj])
    if isinstance(obj, pa.MapType):
        return visitor.map(
            obj, descend(obj.key_field, "map_key"), descend(obj.item_field, "map_value")
        )
    if hasattr(obj, "value_field"):
        return visitor.list(obj, descend(obj.value_field, "list_element"))
    return visitor.primitive(obj)
