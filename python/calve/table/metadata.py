"""What a table's metadata file says."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from uuid import UUID

from calve import _core
from calve.partitioning import PartitionSpec
from calve.schema import Schema
from calve.table.refs import SnapshotRef, SnapshotRefType
from calve.table.snapshots import MetadataLogEntry, Snapshot, SnapshotLogEntry
from calve.table.sorting import UNSORTED_SORT_ORDER, SortOrder

__all__ = ["TableMetadata"]


class TableMetadata:
    """Schemas, snapshots and logs are parsed on first use, because there can be very many."""

    def __init__(self, document: dict[str, Any]) -> None:
        self._json = document
        self.format_version: int = document["format-version"]
        self.location: str = document["location"]
        self.last_updated_ms: int = document["last-updated-ms"]
        self.last_column_id: int = document["last-column-id"]
        self.last_partition_id: int = document["last-partition-id"]
        self.last_sequence_number: int = document.get("last-sequence-number", 0)
        self.next_row_id: int | None = document.get("next-row-id")
        self.current_schema_id: int = document["current-schema-id"]
        self.default_spec_id: int = document["default-spec-id"]
        self.default_sort_order_id: int = document["default-sort-order-id"]
        self.properties: dict[str, str] = document["properties"]
        current = document["current-snapshot-id"]
        self.current_snapshot_id: int | None = None if current == -1 else current

    @property
    def table_uuid(self) -> UUID | None:
        return UUID(self._json["table-uuid"]) if "table-uuid" in self._json else None

    @cached_property
    def schemas(self) -> list[Schema]:
        return [Schema._from_json(each) for each in self._json["schemas"]]

    @cached_property
    def partition_specs(self) -> list[PartitionSpec]:
        return [PartitionSpec._from_json(each) for each in self._json["partition-specs"]]

    @cached_property
    def sort_orders(self) -> list[SortOrder]:
        return [SortOrder._from_json(each) for each in self._json["sort-orders"]]

    @cached_property
    def snapshots(self) -> list[Snapshot]:
        return [Snapshot._from_json(each) for each in self._json["snapshots"]]

    @cached_property
    def _snapshots_by_id(self) -> dict[int | None, Snapshot]:
        return {snapshot.snapshot_id: snapshot for snapshot in self.snapshots}

    @cached_property
    def snapshot_log(self) -> list[SnapshotLogEntry]:
        log = self._json["snapshot-log"]
        return [SnapshotLogEntry(each["snapshot-id"], each["timestamp-ms"]) for each in log]

    @cached_property
    def metadata_log(self) -> list[MetadataLogEntry]:
        log = self._json["metadata-log"]
        return [MetadataLogEntry(each["metadata-file"], each["timestamp-ms"]) for each in log]

    @cached_property
    def refs(self) -> dict[str, SnapshotRef]:
        return {
            name: SnapshotRef(
                ref["snapshot-id"],
                SnapshotRefType(ref["type"]),
                ref.get("min-snapshots-to-keep"),
                ref.get("max-snapshot-age-ms"),
                ref.get("max-ref-age-ms"),
            )
            for name, ref in self._json["refs"].items()
        }

    def schema(self) -> Schema:
        return next(each for each in self.schemas if each.schema_id == self.current_schema_id)

    def schema_by_id(self, schema_id: int) -> Schema | None:
        return next((each for each in self.schemas if each.schema_id == schema_id), None)

    def spec(self) -> PartitionSpec:
        return self.specs()[self.default_spec_id]

    def specs(self) -> dict[int, PartitionSpec]:
        return {spec.spec_id: spec for spec in self.partition_specs}

    def sort_order(self) -> SortOrder:
        return self.sort_order_by_id(self.default_sort_order_id) or UNSORTED_SORT_ORDER

    def sort_order_by_id(self, sort_order_id: int) -> SortOrder | None:
        return next((each for each in self.sort_orders if each.order_id == sort_order_id), None)

    def snapshot_by_id(self, snapshot_id: int | None) -> Snapshot | None:
        return self._snapshots_by_id.get(snapshot_id)

    def snapshot_by_name(self, name: str) -> Snapshot | None:
        return self.snapshot_by_id(self.refs[name].snapshot_id) if name in self.refs else None

    def current_snapshot(self) -> Snapshot | None:
        return self.snapshot_by_id(self.current_snapshot_id)


@dataclass(frozen=True)
class _Version:
    """One version of a table, which its handle and its scans share."""

    table: _core.Table
    storage_properties: dict[str, str] = field(repr=False)
    moved: bool = False

    @cached_property
    def metadata(self) -> TableMetadata:
        return TableMetadata(json.loads(self.table.metadata_json()))
