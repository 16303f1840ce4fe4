"""Data and delete files as the rows of an Arrow table."""

from collections.abc import Iterable
from typing import Any
from uuid import UUID

import pyarrow as pa

from calve._values import from_bytes
from calve.manifest import DataFile
from calve.schema import Schema
from calve.table.metadata import TableMetadata
from calve.types import IcebergType, NestedField, PrimitiveType, UnsupportedType

# A file's maps, and what one entry of each is called.
_COUNTS = {
    "column_sizes": "column_size",
    "value_counts": "value_count",
    "null_value_counts": "null_value_count",
    "nan_value_counts": "nan_value_count",
}
_BOUNDS = {"lower_bounds": "lower_bound", "upper_bounds": "upper_bound"}


def _arrow_type(kind: IcebergType) -> pa.DataType:
    arrow = Schema(NestedField(1, "value", kind)).as_arrow().types[0]
    # pyarrow cannot build an extension type within a struct.
    return getattr(arrow, "storage_type", arrow)


def _storable(value: Any) -> Any:
    return value.bytes if isinstance(value, UUID) else value


def _partition_fields(table: TableMetadata) -> dict[int, pa.Field]:
    """Those of all specs, by id."""
    schemas = (*table.schemas, table.schema())
    sources = {key: field for schema in schemas for key, (_, field) in schema._by_id.items()}
    fields = {field.field_id: field for spec in table.partition_specs for field in spec.fields}
    return {
        key: pa.field(field.name, _arrow_type(field.transform.result_type(source.field_type)))
        for key, field in sorted(fields.items())
        if (source := sources.get(field.source_id))
    }


def _schema(partition: Iterable[pa.Field], columns: list[NestedField]) -> pa.Schema:
    metrics = [
        pa.field(
            column.name,
            pa.struct(
                dict.fromkeys(_COUNTS.values(), pa.int64())
                | dict.fromkeys(_BOUNDS.values(), _arrow_type(column.field_type))
            ),
            nullable=False,
        )
        for column in columns
    ]
    required = {
        "content": pa.int8(),
        "file_path": pa.string(),
        "file_format": pa.dictionary(pa.int32(), pa.string()),
        "spec_id": pa.int32(),
        "partition": pa.struct(partition),
        "record_count": pa.int64(),
        "file_size_in_bytes": pa.int64(),
    }
    optional = {
        **dict.fromkeys(_COUNTS, pa.map_(pa.int32(), pa.int64())),
        **dict.fromkeys(_BOUNDS, pa.map_(pa.int32(), pa.binary())),
        "key_metadata": pa.binary(),
        "split_offsets": pa.list_(pa.int64()),
        "equality_ids": pa.list_(pa.int32()),
        "sort_order_id": pa.int32(),
        "readable_metrics": pa.struct(metrics),
    }
    fields = [pa.field(name, kind, nullable=False) for name, kind in required.items()]
    return pa.schema([*fields, *optional.items()])


def _metrics(row: dict[str, Any], column: NestedField) -> dict[str, Any]:
    metrics = {entry: row[name].get(column.field_id) for name, entry in _COUNTS.items()}
    for name, entry in _BOUNDS.items():
        if (bound := row[name].get(column.field_id)) is not None:
            metrics[entry] = _storable(from_bytes(str(column.field_type), bound))
    return metrics


def list_files(table: TableMetadata, files: Iterable[DataFile]) -> pa.Table:
    partition = _partition_fields(table)
    columns = [
        field
        for field in table.schema().fields
        if isinstance(field.field_type, PrimitiveType)
        and not isinstance(field.field_type, UnsupportedType)
    ]
    schema = _schema(partition.values(), columns)
    specs = table.specs()

    def row_of(file: DataFile) -> dict[str, Any]:
        row = {name: getattr(file, name) for name in schema.names[:-1]}
        values = zip(specs[file.spec_id].fields, row["partition"], strict=True)
        return row | {
            "file_format": file.file_format.value,
            "partition": {
                partition[field.field_id].name: _storable(value)
                for field, value in values
                if field.field_id in partition
            },
            "readable_metrics": {column.name: _metrics(row, column) for column in columns},
        }

    return pa.Table.from_pylist([row_of(file) for file in files], schema)
