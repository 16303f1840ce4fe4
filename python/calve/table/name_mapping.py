"""Name mappings, which give field ids to the columns of files that have none."""

from collections.abc import Iterable, Mapping

from calve._name_mapping import MappedField, NameMapping
from calve.exceptions import InvalidError
from calve.schema import Schema
from calve.types import IcebergType, NestedField

__all__ = [
    "MappedField",
    "NameMapping",
    "apply_name_mapping",
    "create_mapping_from_schema",
    "parse_mapping_from_json",
    "update_mapping",
]


def parse_mapping_from_json(mapping: str) -> NameMapping:
    return NameMapping.model_validate_json(mapping)


def create_mapping_from_schema(schema: Schema) -> NameMapping:
    return schema.name_mapping


def update_mapping(
    mapping: NameMapping, updates: Mapping[int, NestedField], adds: Mapping[int, list[NestedField]]
) -> NameMapping:
    """`updates` has renamed fields by their id, and `adds` new ones by their parent's, or by -1.
    A name that a field takes is taken from any other."""

    def updated(fields: Iterable[MappedField], parent_id: int | None) -> list[MappedField]:
        added = Schema(*adds.get(parent_id or 0, ())).name_mapping.root
        renamed = [updates[f.field_id] for f in fields if f.field_id and f.field_id in updates]
        owners = {f.names[0]: f.field_id for f in added} | {f.name: f.field_id for f in renamed}
        kept = []
        for field in fields:
            names = [
                name for name in field.names if owners.get(name, field.field_id) == field.field_id
            ]
            names += [
                n for n, owner in owners.items() if owner == field.field_id and n not in names
            ]
            children = updated(field.fields, field.field_id)
            kept += [MappedField(field_id=field.field_id, names=names, fields=children)] * bool(
                names
            )
        return kept + added

    return NameMapping(updated(mapping.root, -1))


def apply_name_mapping(schema_without_ids: Schema, name_mapping: NameMapping) -> Schema:
    def mapped(parent: IcebergType, entries: list[MappedField], prefix: str) -> IcebergType:
        by_name = {name: entry for entry in entries for name in entry.names}
        fields = []
        for field in parent._children():
            entry, path = by_name.get(field.name), prefix + field.name
            if entry is None or entry.field_id is None:
                raise InvalidError(f"the name mapping has no id for '{path}'")
            kind = mapped(field.field_type, entry.fields, f"{path}.")
            fields.append(field.model_copy(update={"field_id": entry.field_id, "field_type": kind}))
        return parent._with_children(fields)

    return Schema(*mapped(schema_without_ids.as_struct(), name_mapping.root, "")._children())
