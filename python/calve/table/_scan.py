"""Reading a table."""

from __future__ import annotations

from collections.abc import Iterable
from copy import copy
from functools import cache
from typing import TYPE_CHECKING, Any

from calve import _core, _progress
from calve._arrow import batch_reader, read_all, register
from calve.exceptions import InvalidError
from calve.expressions import And, BooleanExpression
from calve.expressions._logic import Filter, expression_of, filter_json
from calve.io import FileIO
from calve.schema import Schema
from calve.table._tasks import ALWAYS_TRUE, FileScanTask
from calve.table.metadata import TableMetadata
from calve.table.snapshots import Snapshot
from calve.typedef import EMPTY_DICT, Properties, _as_settings

if TYPE_CHECKING:
    import duckdb
    import pandas as pd
    import polars as pl
    import pyarrow as pa
    import ray.data
    from typing_extensions import Self


class DataScan:
    """A read of one version of a table. Each call that gives rows reads them anew."""

    # Where an incremental scan starts, and whether it includes that snapshot.
    _appended_since: tuple[int | None, bool] | None = None
    # What another process needs to reach the files, if not the properties of `io`.
    _access: tuple[dict[str, str], bool] | None = None

    def __init__(
        self,
        table_metadata: TableMetadata,
        io: FileIO,
        row_filter: Filter = ALWAYS_TRUE,
        selected_fields: Iterable[str] = ("*",),
        case_sensitive: bool = True,
        snapshot_id: int | None = None,
        options: Properties = EMPTY_DICT,
        limit: int | None = None,
    ) -> None:
        self.table_metadata, self.io = table_metadata, io
        self.case_sensitive, self.snapshot_id = case_sensitive, snapshot_id
        self.options, self.limit = options, limit
        self._choose(row_filter, selected_fields)

    def _choose(self, row_filter: Filter, names: Iterable[str]) -> None:
        # Text stays text for the core, which spares a long list its trip through Python objects.
        if isinstance(row_filter, str):
            _core.check_filter(row_filter)
        self._filter = row_filter if isinstance(row_filter, str) else expression_of(row_filter)
        self.selected_fields = (names,) if isinstance(names, str) else tuple(names)

    @property
    def row_filter(self) -> BooleanExpression:
        return expression_of(self._filter)

    def _bind(self) -> _core.Scan:
        return self.table_metadata._table(self.io).scan(
            filter_json(self._filter),
            self.selected_fields,
            self.case_sensitive,
            self.snapshot_id,
            self.limit,
            self._appended_since,
        )

    def _no_rows(self) -> pa.Table:
        return read_all(_core.no_rows(self._bind().columns_json()))

    def _share(self) -> tuple[str, pa.Schema, _core.SharedPlan]:
        """Plans the scan for other processes to read."""
        scan = self._bind()
        shared = scan.to_json(*self._access or (_as_settings(self.io.properties), False))
        return shared, self._no_rows().schema, scan.shared_plan()

    def update(self, **overrides: Any) -> Self:
        scan = copy(self)
        row_filter = overrides.pop("row_filter", self._filter)
        scan._choose(row_filter, overrides.pop("selected_fields", self.selected_fields))
        for name, value in overrides.items():
            if not hasattr(scan, name):
                raise TypeError(f"a scan has no '{name}'")
            setattr(scan, name, value)
        return scan

    def filter(self, expr: Filter) -> Self:
        return self.update(row_filter=And(self._filter, expr))

    def select(self, *field_names: str) -> Self:
        if "*" not in self.selected_fields:
            field_names = tuple(name for name in self.selected_fields if name in field_names)
        return self.update(selected_fields=field_names)

    def with_case_sensitive(self, case_sensitive: bool = True) -> Self:
        return self.update(case_sensitive=case_sensitive)

    def use_ref(self, name: str) -> Self:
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
        columns = Schema.model_validate_json(scan.columns_json()).fields
        return Schema.model_validate_json(scan.schema_json())._with_fields(columns)

    def count(self) -> int:
        with _progress.shown("Counting"):
            return self._bind().count()

    def plan_files(self) -> list[FileScanTask]:
        scan = self._bind()
        schema = cache(lambda: Schema.model_validate_json(scan.schema_json()))
        with _progress.shown("Planning"):
            return [FileScanTask._planned(task, schema) for task in scan.plan()]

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
        schema = _with_dictionaries(self._no_rows(), dictionary_columns).schema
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

        dataset = read_files(*self._share())
        return dataset if self.limit is None else dataset.limit(self.limit)


class IncrementalAppendScan(DataScan):
    """A read of the rows appended between two snapshots, even if they were deleted later."""

    _appended_since = (None, False)

    def from_snapshot_id_exclusive(self, from_snapshot_id: int) -> Self:
        return self.update(_appended_since=(from_snapshot_id, False))

    def from_snapshot_id_inclusive(self, from_snapshot_id: int) -> Self:
        return self.update(_appended_since=(from_snapshot_id, True))

    def to_snapshot_id_inclusive(self, to_snapshot_id: int) -> Self:
        return self.update(snapshot_id=to_snapshot_id)


def _with_dictionaries(rows: Any, names: tuple[str, ...]) -> Any:
    for position, column in enumerate(rows.schema if names else ()):
        if column.name in names:
            encoded = rows.column(position).dictionary_encode()
            rows = rows.set_column(position, column.with_type(encoded.type), encoded)
    return rows
