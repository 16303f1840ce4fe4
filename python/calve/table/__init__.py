"""Tables and their transactions."""

from __future__ import annotations

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING, Any

from calve import _arrow, _core, _html, _progress
from calve._model import IcebergBaseModel
from calve._name_mapping import NameMapping
from calve.exceptions import CommitStateUnknownException, InvalidError, UnsupportedError
from calve.expressions import BooleanExpression
from calve.io import FileIO, _files, load_file_io
from calve.partitioning import PartitionSpec
from calve.schema import Schema
from calve.table._changes import UpsertResult, _Changeable
from calve.table._properties import TableProperties
from calve.table._scan import DataScan, IncrementalAppendScan
from calve.table._tasks import ALWAYS_TRUE, FileScanTask
from calve.table.locations import LocationProvider, load_location_provider
from calve.table.maintenance import MaintenanceTable
from calve.table.metadata import TableMetadata, _metadata_of
from calve.table.refs import MAIN_BRANCH, SnapshotRef
from calve.table.snapshots import Snapshot, SnapshotLogEntry
from calve.table.sorting import SortOrder
from calve.table.update import TableRequirement, TableUpdate, _commit_json
from calve.table.update.snapshot import UpdateSnapshot
from calve.typedef import EMPTY_DICT, Identifier, Properties, _as_settings, _as_text

if TYPE_CHECKING:
    import daft
    import polars as pl
    import pyarrow as pa
    from ray.data import Dataset

    from calve.table.inspect import InspectTable

__all__ = [
    "ALWAYS_TRUE",
    "CommitTableRequest",
    "CommitTableResponse",
    "CreateTableTransaction",
    "DataScan",
    "FileScanTask",
    "IncrementalAppendScan",
    "StagedTable",
    "StaticTable",
    "Table",
    "TableIdentifier",
    "TableMetadata",
    "TableProperties",
    "Transaction",
    "UpsertResult",
    "open_table",
]

_WRITE_KEY = "maestrohub.write-key"


class TableIdentifier(IcebergBaseModel):
    namespace: list[str]
    name: str


class CommitTableRequest(IcebergBaseModel):
    identifier: TableIdentifier
    requirements: tuple[TableRequirement, ...] = ()
    updates: tuple[TableUpdate, ...] = ()


class CommitTableResponse(IcebergBaseModel):
    metadata: TableMetadata
    metadata_location: str


class Table(_Changeable):
    """A table as it was when it was loaded, refreshed or last written through this handle."""

    def __init__(
        self,
        identifier: Identifier,
        metadata: TableMetadata,
        metadata_location: str,
        io: FileIO,
        catalog: Any,
        config: Properties = EMPTY_DICT,
    ) -> None:
        self._identifier = tuple(identifier)
        self.metadata, self.metadata_location = metadata, metadata_location
        self.io, self.config = io, config
        self._catalog = catalog

    @classmethod
    def _of(cls, table: _core.Table, catalog: Any) -> Any:
        name, io = (*table.name.space, table.name.name), _files.TableFileIO(table)
        return cls(name, _metadata_of(table), table.metadata_location, io, catalog)

    def _move_to(self, table: _core.Table) -> None:
        self.metadata, self.metadata_location = _metadata_of(table), table.metadata_location
        self.io = _files.TableFileIO(table)

    @property
    def _native(self) -> _core.Table:
        return self.metadata._table(self.io, self._identifier, self.metadata_location)

    @property
    def catalog(self) -> Any:
        """The table's `Catalog`. Naming that type here would make an import cycle."""
        if self._catalog is None:
            raise UnsupportedError("a table opened by its location has no catalog and is read-only")
        return self._catalog

    @property
    def format_version(self) -> int:
        return self._native.format_version

    @property
    def last_sequence_number(self) -> int:
        return self.metadata.last_sequence_number

    @property
    def properties(self) -> dict[str, str]:
        return self.metadata.properties

    @property
    def inspect(self) -> InspectTable:
        from calve.table.inspect import InspectTable

        return InspectTable(self)

    def name(self) -> Identifier:
        return self._identifier

    def location_provider(self) -> LocationProvider:
        return load_location_provider(self.location(), self.properties)

    def name_mapping(self) -> NameMapping | None:
        return self.metadata.name_mapping()

    def location(self) -> str:
        return self.metadata.location

    def schema(self) -> Schema:
        return self.metadata.schema()

    def schemas(self) -> dict[int, Schema]:
        return {schema.schema_id: schema for schema in self.metadata.schemas}

    def spec(self) -> PartitionSpec:
        return self.metadata.spec()

    def specs(self) -> dict[int, PartitionSpec]:
        return self.metadata.specs()

    def last_partition_id(self) -> int:
        return self.metadata.last_partition_id

    def sort_order(self) -> SortOrder:
        return self.metadata.sort_order()

    def sort_orders(self) -> dict[int, SortOrder]:
        return {order.order_id: order for order in self.metadata.sort_orders}

    def snapshots(self) -> list[Snapshot]:
        return self.metadata.snapshots

    def current_snapshot(self) -> Snapshot | None:
        return self.metadata.current_snapshot()

    def snapshot_by_id(self, snapshot_id: int) -> Snapshot | None:
        return self.metadata.snapshot_by_id(snapshot_id)

    def snapshot_by_name(self, name: str) -> Snapshot | None:
        return self.metadata.snapshot_by_name(name)

    def snapshot_as_of_timestamp(
        self, timestamp_ms: int, inclusive: bool = True
    ) -> Snapshot | None:
        latest = timestamp_ms if inclusive else timestamp_ms - 1
        until = [entry for entry in self.history() if entry.timestamp_ms <= latest]
        return self.snapshot_by_id(until[-1].snapshot_id) if until else None

    def history(self) -> list[SnapshotLogEntry]:
        return self.metadata.snapshot_log

    def refs(self) -> dict[str, SnapshotRef]:
        return self.metadata.refs

    def _load_latest(self) -> _core.Table:
        latest: _core.Table = self.catalog._native.load_table(self._native.name)
        if self._native.uuid not in ("", latest.uuid):
            raise InvalidError(f"'{'.'.join(self.name())}' is now another table; load it again")
        return latest

    def refresh(self) -> Table:
        self._move_to(self._load_latest())
        return self

    def _access(self) -> tuple[dict[str, str], bool]:
        """With a catalog's properties, another process can get and renew its own credentials."""
        return _as_settings(self.catalog.properties), False

    def scan(
        self,
        row_filter: str | BooleanExpression = ALWAYS_TRUE,
        selected_fields: tuple[str, ...] = ("*",),
        case_sensitive: bool = True,
        snapshot_id: int | None = None,
        options: Properties = EMPTY_DICT,
        limit: int | None = None,
    ) -> DataScan:
        chosen = (row_filter, selected_fields, case_sensitive, snapshot_id, options, limit)
        return DataScan(self.metadata, self.io, *chosen).update(_access=self._access())

    def incremental_append_scan(
        self,
        *,
        from_snapshot_id_exclusive: int | None = None,
        to_snapshot_id_inclusive: int | None = None,
        row_filter: str | BooleanExpression = ALWAYS_TRUE,
        selected_fields: tuple[str, ...] = ("*",),
        case_sensitive: bool = True,
        options: Properties = EMPTY_DICT,
        limit: int | None = None,
    ) -> IncrementalAppendScan:
        chosen = (row_filter, selected_fields, case_sensitive, to_snapshot_id_inclusive, options)
        return IncrementalAppendScan(self.metadata, self.io, *chosen, limit).update(
            _access=self._access(), _appended_since=(from_snapshot_id_exclusive, False)
        )

    def changes(
        self, since: int | str | datetime, until: int | str | datetime = MAIN_BRANCH
    ) -> pa.RecordBatchReader:
        """Gives the rows that differ between two snapshots, as `calve changes` does."""
        return _arrow.batch_reader(self._native.changes(str(since), str(until)))

    def to_polars(self) -> pl.LazyFrame:
        """Reads nothing until the frame is collected, and then only what the query needs."""
        from calve.table._polars import lazy_frame

        return lazy_frame(self.scan())

    def to_daft(self) -> daft.DataFrame:
        from calve.table._daft import ScanSource

        return ScanSource(self.scan(), ".".join(self.name())).read()

    def to_bodo(self) -> Any:
        """Reads all rows here, since Bodo's own reader needs the real PyIceberg in its workers."""
        import bodo.pandas

        return bodo.pandas.from_pandas(self.scan().to_pandas())

    def __datafusion_table_provider__(self, *session: object) -> object:
        """DataFusion reads the table with iceberg-rust, from the package pyiceberg-core."""
        from pyiceberg_core.datafusion import IcebergDataFusionTable

        table = IcebergDataFusionTable(
            self.name(), self.metadata_location, dict(self.io.properties)
        )
        return table.__datafusion_table_provider__(*session)

    def transaction(self) -> Transaction:
        return Transaction(self)

    @contextmanager
    def _core_transaction(self) -> Iterator[_core.Transaction]:
        with self.transaction() as transaction:
            yield transaction._steps

    def _current_metadata(self) -> TableMetadata:
        return self.metadata

    def _latest_metadata(self) -> TableMetadata:
        return _metadata_of(self._load_latest())

    def _write_on_ray(self, dataset: Dataset, options: _core.WriteOptions) -> None:
        # Only a lone write gets a random key. It would make a replayed transaction look new.
        key = options.summary.get(_WRITE_KEY) or str(uuid.uuid4())
        options.summary |= {_WRITE_KEY: key}
        try:
            with self.transaction() as transaction:
                transaction._write_on_ray(dataset, options)
        except CommitStateUnknownException as unknown:
            unknown.args = (f"{unknown}, '{key}'",)
            raise

    @property
    def maintenance(self) -> MaintenanceTable:
        return MaintenanceTable(self)

    def _expire_snapshots(self, snapshot_ids: set[int]) -> None:
        self._move_to(_core.expire(self.catalog._native, self._load_latest(), snapshot_ids))

    def maintain(
        self,
        keep_snapshots: int | None = None,
        older_than: str | timedelta | None = None,
        orphans_older_than: str | timedelta | None = None,
        dry_run: bool = False,
    ) -> pa.Table:
        """Compacts, expires and removes orphans, and reports as `calve maintain` does."""
        name, catalog = self._load_latest().name, self.catalog._native
        ages = _age_text(older_than), _age_text(orphans_older_than)
        with _progress.shown("Maintaining"):
            report = _core.maintain(catalog, name, keep_snapshots, *ages, dry_run)
        self.refresh()
        return _arrow.read_all(report)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Table)
            and self.name() == other.name()
            and self.metadata_location == other.metadata_location
        )

    def __repr__(self) -> str:
        columns = ",\n  ".join(map(str, self.schema().fields))
        return (
            f"{self.name()[-1]}(\n  {columns}\n),\n"
            f"partition by: [{', '.join(field.name for field in self.spec().fields)}],\n"
            f"sort order: [{', '.join(map(str, self.sort_order().fields))}],\n"
            f"snapshot: {self.current_snapshot() or 'null'}"
        )

    def _repr_html_(self) -> str:
        snapshot = self.current_snapshot()
        summary = snapshot.summary if snapshot else None
        facts = {
            "Location": self.location(),
            "Format version": self.format_version,
            "Partitioned by": ", ".join(field.name for field in self.spec().fields),
            "Sorted by": ", ".join(
                self.schema().find_column_name(f.source_id) or "?" for f in self.sort_order().fields
            ),
            "Snapshot": snapshot and snapshot.snapshot_id,
            "Rows in data files": summary and summary["total-records"],
            "Data files": summary and summary["total-data-files"],
        }
        known = [each for each in facts.items() if each[1]]
        return _html.table(["Table", ".".join(self.name())], known) + self.schema()._repr_html_()


class Transaction(_Changeable):
    """Changes that are committed together or not at all. Each sees the ones before it."""

    def __init__(self, table: Table, autocommit: bool = False) -> None:
        self._table, self._autocommit = table, autocommit
        # It is None after a commit, and is begun anew if there are further changes.
        self._open: _core.Transaction | None = self._begin()

    def _begin(self) -> _core.Transaction:
        return _core.Transaction(self._table.catalog._native, self._table._native)

    @property
    def _steps(self) -> _core.Transaction:
        self._open = self._open or self._begin()
        return self._open

    @contextmanager
    def _core_transaction(self) -> Iterator[_core.Transaction]:
        yield self._steps
        if self._autocommit:
            self.commit_transaction()

    def _current_metadata(self) -> TableMetadata:
        return _metadata_of(self._open.staged()) if self._open else self._table.metadata

    def _latest_metadata(self) -> TableMetadata:
        return _metadata_of(self._steps.staged())

    def _write_on_ray(self, dataset: Dataset, options: _core.WriteOptions) -> None:
        from calve._ray import write_files

        run = partial(write_files, dataset, self._latest_metadata().properties)
        with self._core_transaction() as transaction:
            transaction.write_shared(run, self._table._access()[0], options)

    def _apply(
        self, updates: Iterable[TableUpdate], requirements: Iterable[TableRequirement] = ()
    ) -> Transaction:
        with self._core_transaction():
            return self._stage(updates, requirements)

    def _stage(
        self, updates: Iterable[TableUpdate], requirements: Iterable[TableRequirement] = ()
    ) -> Transaction:
        self._steps.apply(_commit_json(updates, requirements))
        return self

    @property
    def table_metadata(self) -> TableMetadata:
        return self._current_metadata()

    def set_properties(self, properties: Properties = EMPTY_DICT, **kwargs: Any) -> Transaction:
        with self._core_transaction() as transaction:
            transaction.edit_properties(_as_text({**properties, **kwargs}), [])
        return self

    def remove_properties(self, *removals: str) -> Transaction:
        with self._core_transaction() as transaction:
            transaction.edit_properties({}, removals)
        return self

    def upgrade_table_version(self, format_version: int) -> Transaction:
        return self.set_properties({"format-version": format_version})

    def update_snapshot(
        self, snapshot_properties: Properties = EMPTY_DICT, branch: str | None = MAIN_BRANCH
    ) -> UpdateSnapshot:
        return UpdateSnapshot(self, self._table._native, branch, snapshot_properties)

    def commit_transaction(self) -> Table:
        if self._open:
            with _progress.shown("Committing"):
                self._table._move_to(self._open.commit())
            self._open = None
        return self._table

    def __enter__(self) -> Transaction:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if self._open and kind is None and self._open.is_open:
            self.commit_transaction()
        elif self._open:
            self._open.abandon()


class StagedTable(Table):
    """A table that its transaction has yet to create."""

    _creation: _core.Transaction

    @classmethod
    def _made_by(cls, creation: _core.Transaction, catalog: Any) -> StagedTable:
        table: StagedTable = cls._of(creation.staged(), catalog)
        table._creation = creation
        return table


class CreateTableTransaction(Transaction):
    """Its first change creates the table, so nobody sees that before the commit."""

    # Polars cleans up after these when a commit fails. calve has done that by then.
    _snapshot_producers = ()

    def __init__(self, table: StagedTable) -> None:
        self._table, self._autocommit, self._open = table, False, table._creation


def _age_text(age: str | timedelta | None) -> str | None:
    return f"{age.total_seconds():f}s" if isinstance(age, timedelta) else age


class StaticTable(Table):
    """One version of a table, without a catalog and only for reading."""

    _is_moved = False

    @classmethod
    def from_metadata(
        cls, metadata_location: str, properties: Properties = EMPTY_DICT
    ) -> StaticTable:
        load_file_io(properties)  # It fails if they name a FileIO that does not exist.
        return open_table(metadata_location, **properties)

    def _access(self) -> tuple[dict[str, str], bool]:
        return _as_settings(self.io.properties), self._is_moved


def open_table(
    location: str | os.PathLike[str], moved: bool = False, **properties: Any
) -> StaticTable:
    """Opens a directory or metadata file. Set `moved` if the table was copied from elsewhere."""
    opened = _core.open_table(os.fspath(location), moved, _as_settings(properties))
    table: StaticTable = StaticTable._of(opened, None)
    table._identifier, table._is_moved = ("static-table", opened.metadata_location), moved
    return table
