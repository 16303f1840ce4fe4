"""Where Iceberg meets pyarrow: schemas, filters, and single data files."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa

from calve import _arrow, _core
from calve.expressions import (
    BooleanExpression,
    BoundPredicate,
    BoundSetPredicate,
    _logic,
)
from calve.io import FileIO
from calve.io._arrow_schemas import (  # noqa: F401 - Polars and Daft use the private two.
    ORC_FIELD_ID_KEY,
    ORC_FIELD_REQUIRED_KEY,
    PYARROW_PARQUET_FIELD_ID_KEY,
    PyArrowSchemaVisitor,
    UnsupportedPyArrowTypeException,
    _check_pyarrow_schema_compatible,
    _pyarrow_to_schema_without_ids,
    pyarrow_to_schema,
    schema_to_pyarrow,
    visit_pyarrow,
)
from calve.io._files import PyArrowFile, PyArrowFileIO
from calve.io._footers import (
    DataFileStatistics,
    MetricModeTypes,
    MetricsMode,
    StatisticsCollector,
    compute_statistics_plan,
    data_file_statistics_from_parquet_metadata,
    match_metrics_mode,
    parquet_path_to_id_mapping,
)
from calve.manifest import DataFile
from calve.schema import Schema
from calve.table._scan import _with_dictionaries
from calve.table._tasks import FileScanTask
from calve.table.metadata import TableMetadata

__all__ = [
    "ICEBERG_SCHEMA",
    "ORC_FIELD_ID_KEY",
    "ORC_FIELD_REQUIRED_KEY",
    "PYARROW_PARQUET_FIELD_ID_KEY",
    "ArrowScan",
    "DataFileStatistics",
    "MetricModeTypes",
    "MetricsMode",
    "PyArrowFile",
    "PyArrowFileIO",
    "PyArrowSchemaVisitor",
    "StatisticsCollector",
    "UnsupportedPyArrowTypeException",
    "bin_pack_arrow_table",
    "bin_pack_record_batches",
    "compute_statistics_plan",
    "data_file_statistics_from_parquet_metadata",
    "expression_to_pyarrow",
    "match_metrics_mode",
    "parquet_file_to_data_file",
    "parquet_files_to_data_files",
    "parquet_path_to_id_mapping",
    "pyarrow_to_schema",
    "schema_to_pyarrow",
    "visit_pyarrow",
]

# The key under which writers keep the table's schema in a Parquet footer.
ICEBERG_SCHEMA = b"iceberg.schema"

_OPERATORS: dict[str, Any] = {
    "and": operator.and_,
    "or": operator.or_,
    "not": operator.invert,
    "eq": operator.eq,
    "not-eq": operator.ne,
    "lt": operator.lt,
    "lt-eq": operator.le,
    "gt": operator.gt,
    "gt-eq": operator.ge,
}


def expression_to_pyarrow(expr: BooleanExpression, schema: Schema | None = None) -> Any:
    """Takes a bound expression. The result has pyarrow's meaning for nulls and NaN."""
    import pyarrow.compute as pc

    if not isinstance(expr, BoundPredicate):
        parts = [expression_to_pyarrow(part, schema) for part in expr._parts().values()]
        return _OPERATORS[expr.type](*parts) if parts else pc.scalar(expr.type == "true")
    field = expr.term.ref().field
    path, fields = [field.name], schema.fields if schema else ()
    if schema:
        path, accessor = [], schema._accessors.get(field.field_id)
        while accessor:
            path.append(fields[accessor.position].name)
            fields, accessor = fields[accessor.position].field_type._children(), accessor.inner
    column, values = pc.field(*path), [each.value for each in expr._literals()]
    kind = schema_to_pyarrow(field.field_type)
    if expr.type in _OPERATORS:
        return _OPERATORS[expr.type](column, pa.scalar(values[0], kind))
    if expr.type == "not-null":
        return column.is_valid()
    if isinstance(expr, BoundSetPredicate):
        test = column.isin(pa.array(values, kind))
    elif values:
        test = pc.starts_with(column, values[0])
    else:
        test = pc.is_nan(column) if expr.type.endswith("-nan") else column.is_null()
    return ~test if expr.type.startswith("not-") else test


class ArrowScan:
    """Reads some of the tasks that a scan has planned."""

    def __init__(
        self,
        table_metadata: TableMetadata,
        io: FileIO,
        projected_schema: Schema,
        row_filter: BooleanExpression,
        case_sensitive: bool = True,
        limit: int | None = None,
        dictionary_columns: tuple[str, ...] = (),
    ) -> None:
        self._metadata, self._io, self._limit = table_metadata, io, limit
        self._schema = schema_to_pyarrow(projected_schema, include_field_ids=False)
        self._dictionary_columns = dictionary_columns
        self._request = (
            projected_schema.model_dump_json(),
            _logic.filter_json(row_filter),
            case_sensitive,
        )

    def _stream(self, tasks: Iterable[FileScanTask]) -> _core.Stream:
        convert = self._metadata._file_for_core
        files = [(convert(task.file), [*map(convert, task.delete_files)]) for task in tasks]
        return self._metadata._table(self._io).read_files(*self._request, files)

    def to_record_batches(self, tasks: Iterable[FileScanTask]) -> Iterator[pa.RecordBatch]:
        left = self._limit
        for batch in _arrow.batch_reader(self._stream(tasks)):
            if left == 0:
                return
            yield _with_dictionaries(
                batch.slice(0, left).cast(self._schema), self._dictionary_columns
            )
            left = None if left is None else max(0, left - len(batch))

    def to_table(self, tasks: Iterable[FileScanTask]) -> pa.Table:
        no_rows = _with_dictionaries(
            pa.Table.from_batches([], self._schema), self._dictionary_columns
        )
        return pa.Table.from_batches(self.to_record_batches(tasks), no_rows.schema)


def bin_pack_record_batches(
    batches: Iterable[pa.RecordBatch], target_file_size: int
) -> Iterator[list[pa.RecordBatch]]:
    """Groups batches until they reach the size, which is measured in memory."""
    group, size = [], 0
    for batch in batches:
        group.append(batch)
        size += batch.nbytes
        if size >= target_file_size:
            yield group
            group, size = [], 0
    if group:
        yield group


def bin_pack_arrow_table(tbl: pa.Table, target_file_size: int) -> Iterator[list[pa.RecordBatch]]:
    rows = max(1, target_file_size * len(tbl) // max(1, tbl.nbytes))
    return (tbl.slice(first, rows).to_batches() for first in range(0, len(tbl), rows))


def parquet_files_to_data_files(
    io: FileIO, table_metadata: TableMetadata, file_paths: Iterable[str]
) -> Iterator[DataFile]:
    return map(DataFile._from_core, table_metadata._table(io).adopt(list(file_paths)))


def parquet_file_to_data_file(
    io: FileIO, table_metadata: TableMetadata, file_path: str
) -> DataFile:
    return next(parquet_files_to_data_files(io, table_metadata, [file_path]))


def _dataframe_to_data_files(
    table_metadata: TableMetadata, df: _arrow.ArrowStream, io: FileIO, **_: object
) -> Iterator[DataFile]:
    """Writes files for `update_snapshot` to commit. It is private in PyIceberg, but widely used."""
    with _arrow.capsule_of(df, table_metadata.schema().as_arrow) as rows:
        return map(DataFile._from_core, table_metadata._table(io).write_files(rows))
