"""The REST protocol's updates and requirements, of which a commit consists."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any
from uuid import UUID

from calve import _core
from calve._model import IcebergBaseModel, _member, _to_json
from calve.exceptions import CommitFailedException
from calve.partitioning import PartitionSpec
from calve.schema import Schema
from calve.table.metadata import TableMetadata, _metadata_of
from calve.table.refs import SnapshotRefType
from calve.table.snapshots import Snapshot
from calve.table.sorting import SortOrder
from calve.table.statistics import PartitionStatisticsFile, StatisticsFile
from calve.typedef import _as_text

# As an id, this means the one that the same commit has added last.
_LAST_ADDED = -1


class TableUpdate(IcebergBaseModel): ...


class TableRequirement(IcebergBaseModel):
    def validate(self, base_metadata: TableMetadata | None) -> None:
        base = None if base_metadata is None else base_metadata._native
        if failure := _core.failed_requirement(base, _commit_json((), [self])):
            raise CommitFailedException(f"a requirement does not hold: {failure}")


def _commit_json(updates: Iterable[TableUpdate], requirements: Iterable[TableRequirement]) -> str:
    return json.dumps(_to_json({"updates": [*updates], "requirements": [*requirements]}))


def update_table_metadata(
    base_metadata: TableMetadata,
    updates: Iterable[TableUpdate],
    enforce_validation: bool = False,
    metadata_location: str | None = None,
) -> TableMetadata:
    """Applies the updates in memory. `metadata_location` is the base's, for the new one's log."""
    commit = _commit_json(updates, ())
    return _metadata_of(_core.apply(base_metadata._native, commit, metadata_location or ""))


class AssignUUIDUpdate(TableUpdate):
    action: str = "assign-uuid"
    uuid: UUID


class UpgradeFormatVersionUpdate(TableUpdate):
    action: str = "upgrade-format-version"
    format_version: int


class AddSchemaUpdate(TableUpdate):
    action: str = "add-schema"
    schema_: Schema = _member("schema")


class SetCurrentSchemaUpdate(TableUpdate):
    action: str = "set-current-schema"
    schema_id: int = _LAST_ADDED


class RemoveSchemasUpdate(TableUpdate):
    action: str = "remove-schemas"
    schema_ids: list[int]


class AddPartitionSpecUpdate(TableUpdate):
    action: str = "add-spec"
    spec: PartitionSpec


class SetDefaultSpecUpdate(TableUpdate):
    action: str = "set-default-spec"
    spec_id: int = _LAST_ADDED


class RemovePartitionSpecsUpdate(TableUpdate):
    action: str = "remove-partition-specs"
    spec_ids: list[int]


class AddSortOrderUpdate(TableUpdate):
    action: str = "add-sort-order"
    sort_order: SortOrder


class SetDefaultSortOrderUpdate(TableUpdate):
    action: str = "set-default-sort-order"
    sort_order_id: int = _LAST_ADDED


class AddSnapshotUpdate(TableUpdate):
    action: str = "add-snapshot"
    snapshot: Snapshot


class SetSnapshotRefUpdate(TableUpdate):
    action: str = "set-snapshot-ref"
    ref_name: str
    type: SnapshotRefType
    snapshot_id: int
    max_ref_age_ms: int | None = None
    max_snapshot_age_ms: int | None = None
    min_snapshots_to_keep: int | None = None


class RemoveSnapshotsUpdate(TableUpdate):
    action: str = "remove-snapshots"
    snapshot_ids: list[int]


class RemoveSnapshotRefUpdate(TableUpdate):
    action: str = "remove-snapshot-ref"
    ref_name: str


class SetLocationUpdate(TableUpdate):
    action: str = "set-location"
    location: str


class SetPropertiesUpdate(TableUpdate):
    action: str = "set-properties"
    updates: dict[str, Any]

    def _finish(self) -> None:
        vars(self)["updates"] = _as_text(self.updates)


class RemovePropertiesUpdate(TableUpdate):
    action: str = "remove-properties"
    removals: list[str]


class SetStatisticsUpdate(TableUpdate):
    action: str = "set-statistics"
    statistics: StatisticsFile
    snapshot_id: int | None = None

    def _finish(self) -> None:
        vars(self)["snapshot_id"] = self.statistics.snapshot_id


class RemoveStatisticsUpdate(TableUpdate):
    action: str = "remove-statistics"
    snapshot_id: int


class SetPartitionStatisticsUpdate(TableUpdate):
    action: str = "set-partition-statistics"
    partition_statistics: PartitionStatisticsFile


class RemovePartitionStatisticsUpdate(TableUpdate):
    action: str = "remove-partition-statistics"
    snapshot_id: int


class AssertCreate(TableRequirement):
    type: str = "assert-create"


class AssertTableUUID(TableRequirement):
    type: str = "assert-table-uuid"
    uuid: UUID


class AssertRefSnapshotId(TableRequirement):
    type: str = "assert-ref-snapshot-id"
    ref: str
    snapshot_id: int | None = None

    def model_dump(self, **options: Any) -> Any:
        """Null is a statement here: the ref must not exist."""
        return super().model_dump(**options | {"exclude_none": False})


class AssertLastAssignedFieldId(TableRequirement):
    type: str = "assert-last-assigned-field-id"
    last_assigned_field_id: int


class AssertCurrentSchemaId(TableRequirement):
    type: str = "assert-current-schema-id"
    current_schema_id: int


class AssertLastAssignedPartitionId(TableRequirement):
    type: str = "assert-last-assigned-partition-id"
    last_assigned_partition_id: int


class AssertDefaultSpecId(TableRequirement):
    type: str = "assert-default-spec-id"
    default_spec_id: int


class AssertDefaultSortOrderId(TableRequirement):
    type: str = "assert-default-sort-order-id"
    default_sort_order_id: int
