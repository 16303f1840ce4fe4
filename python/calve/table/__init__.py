"""Tables and their transactions."""

from __future__ import annotations

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Any

from calve import _arrow, _core
from calve.exceptions import CommitStateUnknownException, InvalidError, UnsupportedError
from calve.expressions import BooleanExpression, _expression
from calve.partitioning import PartitionSpec
from calve.schema import Schema
from calve.table._scan import DataScan, IncrementalAppendScan
from calve.table._tasks import FileScanTask
from calve.table._transaction import ALWAYS_TRUE, UpsertResult, _Changeable
from calve.table.maintenance import MaintenanceTable
from calve.table.metadata import TableMetadata, _Version
from calve.table.refs import SnapshotRef
from calve.table.snapshots import Snapshot, SnapshotLogEntry
from calve.table.sorting import SortOrder
from calve.typedef import EMPTY_DICT, Identifier, Properties, _as_text

if TYPE_CHECKING:
    import polars as pl
    import pyarrow as pa
    from ray.data import Dataset

    from calve.table.inspect import InspectTable

__all__ = [
    "ALWAYS_TRUE",
    "DataScan",
    "FileScanTask",
    "IncrementalAppendScan",
    "StaticTable",
    "Table",
    "Transaction",
    "UpsertResult",
    "open_table",
]

_WRITE_KEY = "maestrohub.write-key"


class Table(_Changeable):
    """A table as it was when it was loaded, refreshed or last written through this handle."""

    def __init__(self, version: _Version, catalog: Any) -> None:
        self._version = version
        self._catalog = catalog

    @property
    def catalog(self) -> Any:
        """The table's `Catalog`. Naming that type here would make an import cycle."""
        if self._catalog is None:
            raise UnsupportedError("a table opened by its location has no catalog and is read-only")
        return self._catalog

    @property
    def metadata(self) -> TableMetadata:
        return self._version.metadata

    @property
    def metadata_location(self) -> str:
        return self._version.table.metadata_location

    @property
    def format_version(self) -> int:
        return self.metadata.format_version

    @property
    def last_sequence_number(self) -> int:
        return self.metadata.last_sequence_number

    @property
    def properties(self) -> dict[str, str]:
        return self.metadata.properties

    @property
    def inspect(self) -> InspectTable:
        from calve.table.inspect import InspectTable

        return InspectTable(lambda: self._version.table)

    def name(self) -> Identifier:
        name = self._version.table.name
        return (*name.space, name.name)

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

    def refresh(self) -> Table:
        fresh = self.catalog.load_table(self.name())._version
        if self._version.table.uuid not in ("", fresh.table.uuid):
            raise InvalidError(f"'{'.'.join(self.name())}' is now another table; load it again")
        self._version = fresh
        return self

    def scan(
        self,
        row_filter: str | BooleanExpression = ALWAYS_TRUE,
        selected_fields: tuple[str, ...] = ("*",),
        case_sensitive: bool = True,
        snapshot_id: int | None = None,
        options: Properties = EMPTY_DICT,
        limit: int | None = None,
    ) -> DataScan:
        parsed = _expression(row_filter)
        return DataScan(
            self._version, parsed, selected_fields, case_sensitive, snapshot_id, options, limit
        )

    def to_polars(self) -> pl.LazyFrame:
        """Reads the whole table at once. Use scan() to read only some rows or columns."""
        return self.scan().to_polars().lazy()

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
        return IncrementalAppendScan(
            self._version,
            _expression(row_filter),
            selected_fields,
            case_sensitive,
            to_snapshot_id_inclusive,
            options,
            limit,
            (from_snapshot_id_exclusive, False),
        )

    def transaction(self) -> Transaction:
        return Transaction(self)

    @contextmanager
    def _core_transaction(self) -> Iterator[_core.Transaction]:
        with self.transaction() as transaction:
            yield transaction._steps

    def _current_metadata(self) -> TableMetadata:
        return self.metadata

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
        version = self.refresh()._version
        after = _core.expire(self.catalog._catalog, version.table, snapshot_ids)
        self._version = replace(version, table=after)

    def maintain(
        self,
        keep_snapshots: int | None = None,
        older_than: str | timedelta | None = None,
        orphans_older_than: str | timedelta | None = None,
        dry_run: bool = False,
    ) -> pa.Table:
        """Compacts, expires and removes orphans, and reports as `calve maintain` does."""
        name, catalog = self.refresh()._version.table.name, self.catalog._catalog
        ages = _age_text(older_than), _age_text(orphans_older_than)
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


class Transaction(_Changeable):
    """Changes that are committed together or not at all. Each sees the ones before it."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._steps = _core.Transaction(table.catalog._catalog, table._version.table)

    @contextmanager
    def _core_transaction(self) -> Iterator[_core.Transaction]:
        yield self._steps

    def _current_metadata(self) -> TableMetadata:
        return replace(self._table._version, table=self._steps.staged()).metadata

    def _write_on_ray(self, dataset: Dataset, options: _core.WriteOptions) -> None:
        from calve._ray import write_files

        run = partial(write_files, dataset, self._current_metadata().properties)
        self._steps.write_shared(run, self._table._version.storage_properties, options)

    @property
    def table_metadata(self) -> TableMetadata:
        return self._current_metadata()

    def set_properties(self, properties: Properties = EMPTY_DICT, **kwargs: Any) -> Transaction:
        self._steps.edit_properties(_as_text({**properties, **kwargs}), [])
        return self

    def remove_properties(self, *removals: str) -> Transaction:
        self._steps.edit_properties({}, removals)
        return self

    def upgrade_table_version(self, format_version: int) -> Transaction:
        return self.set_properties({"format-version": format_version})

    def commit_transaction(self) -> Table:
        self._table._version = replace(self._table._version, table=self._steps.commit())
        return self._table

    def __enter__(self) -> Transaction:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if kind is None and self._steps.is_open:
            self.commit_transaction()
        self._steps.abandon()


def _age_text(age: str | timedelta | None) -> str | None:
    return f"{age.total_seconds():f}s" if isinstance(age, timedelta) else age


class StaticTable(Table):
    """One version of a table, without a catalog and only for reading."""

    @classmethod
    def from_metadata(
        cls, metadata_location: str, properties: Properties = EMPTY_DICT
    ) -> StaticTable:
        return open_table(metadata_location, **properties)

    def name(self) -> Identifier:
        return ("static-table", self.metadata_location)


def open_table(
    location: str | os.PathLike[str], moved: bool = False, **properties: Any
) -> StaticTable:
    """Opens a directory or metadata file. Set `moved` if the table was copied from elsewhere."""
    storage = _as_text(properties)
    table = _core.open_table(os.fspath(location), moved, storage)
    return StaticTable(_Version(table, storage, moved), None)
