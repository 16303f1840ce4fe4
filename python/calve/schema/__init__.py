"""Schemas, and functions that make one from another."""

from collections.abc import Callable
from itertools import count

from calve import _core
from calve.exceptions import InvalidError
from calve.schema._schema import (
    INITIAL_SCHEMA_ID,
    Accessor,
    Schema,
    build_position_accessors,
    index_by_id,
    index_by_name,
    index_name_by_id,
)
from calve.schema._visitors import (
    PartnerAccessor,
    PreOrderSchemaVisitor,
    PrimitiveWithPartnerVisitor,
    SchemaVisitor,
    SchemaVisitorPerPrimitiveType,
    SchemaWithPartnerVisitor,
    pre_order_visit,
    visit,
    visit_with_partner,
)
from calve.types import IcebergType, MapType, NestedField

__all__ = [
    "INITIAL_SCHEMA_ID",
    "Accessor",
    "PartnerAccessor",
    "PreOrderSchemaVisitor",
    "PrimitiveWithPartnerVisitor",
    "Schema",
    "SchemaVisitor",
    "SchemaVisitorPerPrimitiveType",
    "SchemaWithPartnerVisitor",
    "assign_fresh_schema_ids",
    "build_position_accessors",
    "index_by_id",
    "index_by_name",
    "index_name_by_id",
    "make_compatible_name",
    "pre_order_visit",
    "promote",
    "prune_columns",
    "sanitize_column_names",
    "visit",
    "visit_with_partner",
]


def _rewritten(
    parent: IcebergType, change: Callable[[NestedField], dict[str, object]]
) -> IcebergType:
    """Changes members of each field: those of all siblings first, and then their children's."""
    changed = [field.model_copy(update=change(field)) for field in parent._children()]
    return parent._with_children(
        field.model_copy(update={"field_type": _rewritten(field.field_type, change)})
        for field in changed
    )


def assign_fresh_schema_ids(
    schema_or_type: Schema | IcebergType, next_id: Callable[[], int] | None = None
) -> Schema:
    """Numbers the fields as a new table does. Given a type, it returns a type."""
    take_id = next_id or count(1).__next__
    new_ids: dict[int, int] = {}

    def renumber(field: NestedField) -> dict[str, object]:
        new_ids[field.field_id] = take_id()
        return {"field_id": new_ids[field.field_id]}

    if not isinstance(schema_or_type, Schema):
        return _rewritten(schema_or_type, renumber)  # type: ignore[return-value]
    fields = _rewritten(schema_or_type.as_struct(), renumber)._children()
    keys = [new_ids[each] for each in schema_or_type.identifier_field_ids]
    return Schema(*fields, identifier_field_ids=keys)


def make_compatible_name(name: str) -> str:
    """Escapes a name as Avro needs it."""
    return _core.escape_name(name)


def sanitize_column_names(schema: Schema) -> Schema:
    escaped = _rewritten(schema.as_struct(), lambda f: {"name": make_compatible_name(f.name)})
    return schema._with_fields(escaped._children())


def prune_columns(schema: Schema, selected: set[int], select_full_types: bool = True) -> Schema:
    """Without `select_full_types`, a selected struct keeps only its selected fields."""
    if select_full_types:
        return schema._narrowed_to(selected & schema.field_ids)

    def prune(field: NestedField) -> NestedField | None:
        kind = field.field_type
        if field.field_id in selected and not (kind.is_primitive or kind.is_struct):
            raise InvalidError(f"select the parts of '{field.name}', not the list or map itself")
        kept = [prune(child) for child in kind._children()]
        if field.field_id not in selected and not any(kept):
            return None
        if isinstance(kind, MapType):
            kept = [kind.key_field, kept[1] or kind.value_field]
        return field.model_copy(update={"field_type": kind._with_children(filter(None, kept))})

    return schema._with_fields(filter(None, map(prune, schema.fields)))


def promote(file_type: IcebergType, read_type: IcebergType) -> IcebergType:
    """Returns `read_type` if a file's values of `file_type` can be read as it."""
    if file_type != read_type and not _core.reads_as(str(file_type), str(read_type)):
        raise InvalidError(f"{file_type} cannot be read as {read_type}")
    return read_type
