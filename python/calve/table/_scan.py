"""Reading a table."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from calve import _core
from calve._arrow import batch_reader, read_all, register
from calve.exceptions import InvalidError
from calve.expressions import And, BooleanExpression, _expression, _filter_json
from calve.schema import Schema
from calve.table._tasks import FileScanTask
from calve.table.metadata import TableMetadata, _Version
from calve.table.snapshots import Snapshot
from calve.typedef import Properties

if TYPE_CHECKING:
    import duckdb
    import pandas as pd
    import polars as pl
    import pyarrow as pa
    import ray.data


@dataclass(eq=False)
class DataScan:
    """A read of one version of a table. Each call that gives rows reads them anew."""

    _version: _Version = field(repr=False)
    row_filter: BooleanExpression
    selected_fields: tuple[str, ...]
    case_sensitive: bool
    snapshot_id: int | None
    options: Properties
    limit: int | None
    _appended_since: tuple[int | None, bool] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        self.row_filter = _expression(self.row_filter)
        names: Iterable[str] = self.selected_fields
        self.selected_fields = (names,) if isinstance(names, str) else tuple(names)

    def _bind(self) -> _core.Scan:
        return self._version.table.scan(
            _filter_json(self.row_filter),
            self.selected_fields,
            self.case_sensitive,
            self.snapshot_id,
            self.limit,
            self._appended_since,
        )

    @property
    def table_metadata(self) -> TableMetadata:
        return self._version.metadata

    def update(self, **overrides: Any) -> DataScan:
        return replace(self, **overrides)

    def filter(self, expr: str | BooleanExpression) -> DataScan:
        return self.update(row_filter=And(self.row_filter, expr))

    def select(self, *field_names: str) -> DataScan:
        if "*" not in self.selected_fields:
            field_names = tuple(name for name in self.selected_fields if name in field_names)
        return self.update(selected_fields=field_names)

    def with_case_sensitive(self, case_sensitive: bool = True) -> DataScan:
        return self.update(case_sensitive=case_sensitive)

    def use_ref(self, name: str) -> DataScan:
        if self.snapshot_id is not None:
            raise InvalidError(f"the scan is of snapshot {self.snapshot_id} already")
        snapshot = self.table_metadata.snapshot_by_name(name)
        if snapshot is None:
            known = ", ".join(self.table_metadata.refs) or "none"
            raise InvalidError(f"the table has no tag or branch '{name}'; it has {known}")
        return self.update(snapshot_id=snapshot.snapshot_id)

    def snapshot(self) -> Snapshot | None:
        if self.snapshot_id is None:
            return self.table_metadata.current_snapshot()
        return self.table_metadata.snapshot_by_id(self.snapshot_id)

    def projection(self) -> Schema:
        scan = self._bind()
        return Schema._parse(scan.schema_json())._narrowed_to(scan.columns_json())

    def count(self) -> int:
        return self._bind().count()

    def plan_files(self) -> list[FileScanTask]:
        scan = self._bind()
        return [FileScanTask(task, scan) for task in scan.plan()]

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._bind().stream().__arrow_c_stream__(requested_schema)

    def to_arrow(self, dictionary_columns: tuple[str, ...] = ()) -> pa.Table:
        return _with_dictionaries(read_all(self._bind().read_all()), dictionary_columns)

    def to_arrow_batch_reader(
        self, dictionary_columns: tuple[str, ...] = ()
    ) -> pa.RecordBatchReader:
        import pyarrow as pa

        reader = batch_reader(self._bind().stream())
        if not dictionary_columns:
            return reader
        schema = _with_dictionaries(reader.schema.empty_table(), dictionary_columns).schema
        encoded = map(lambda batch: _with_dictionaries(batch, dictionary_columns), reader)  # noqa: C417
        return pa.RecordBatchReader.from_batches(schema, encoded)

    def to_pandas(self, **kwargs: Any) -> pd.DataFrame:
        from calve._frames import to_pandas

        return to_pandas(self.to_arrow(), **kwargs)

    def to_polars(self) -> pl.DataFrame:
        import polars as pl

        return pl.DataFrame(self.to_arrow())

    def to_duckdb(
        self, table_name: str, connection: duckdb.DuckDBPyConnection | None = None
    ) -> duckdb.DuckDBPyConnection:
        import duckdb

        connection = connection or duckdb.connect()
        register(connection, table_name, self.to_arrow())
        return connection

    def to_ray(self) -> ray.data.Dataset:
        """Plans the scan here, and leaves the reading to Ray's workers, which need calve."""
        from calve._ray import read_files

        scan = self._bind()
        shared = scan.to_json(self._version.storage_properties, self._version.moved)
        schema = read_all(_core.no_rows(scan.columns_json())).schema
        dataset = read_files(shared, schema, scan.shared_plan())
        return dataset if self.limit is None else dataset.limit(self.limit)


class IncrementalAppendScan(DataScan):
    """A read of the rows appended between two snapshots, even if they were deleted later."""

    def from_snapshot_id_exclusive(self, from_snapshot_id: int) -> IncrementalAppendScan:
        return replace(self, _appended_since=(from_snapshot_id, False))

    def from_snapshot_id_inclusive(self, from_snapshot_id: int) -> IncrementalAppendScan:
        return replace(self, _appended_since=(from_snapshot_id, True))

    def to_snapshot_id_inclusive(self, to_snapshot_id: int) -> IncrementalAppendScan:
        return replace(self, snapshot_id=to_snapshot_id)


def _with_dictionaries(rows: Any, names: tuple[str, ...]) -> Any:
    for position, column in enumerate(rows.schema if names else ()):
        if column.name in names:
            encoded = rows.column(position).dictionary_encode()
            rows = rows.set_column(position, column.with_type(encoded.type), encoded)
    return rows
