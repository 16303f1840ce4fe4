"""Builders of changes to a table's metadata, and the updates that commits consist of."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import TypeVar

from calve import _core
from calve.expressions import BooleanExpression, _logic
from calve.table.metadata import TableMetadata
from calve.table.update._protocol import (
    AddPartitionSpecUpdate,
    AddSchemaUpdate,
    AddSnapshotUpdate,
    AddSortOrderUpdate,
    AssertCreate,
    AssertCurrentSchemaId,
    AssertDefaultSortOrderId,
    AssertDefaultSpecId,
    AssertLastAssignedFieldId,
    AssertLastAssignedPartitionId,
    AssertRefSnapshotId,
    AssertTableUUID,
    AssignUUIDUpdate,
    RemovePartitionSpecsUpdate,
    RemovePartitionStatisticsUpdate,
    RemovePropertiesUpdate,
    RemoveSchemasUpdate,
    RemoveSnapshotRefUpdate,
    RemoveSnapshotsUpdate,
    RemoveStatisticsUpdate,
    SetCurrentSchemaUpdate,
    SetDefaultSortOrderUpdate,
    SetDefaultSpecUpdate,
    SetLocationUpdate,
    SetPartitionStatisticsUpdate,
    SetPropertiesUpdate,
    SetSnapshotRefUpdate,
    SetStatisticsUpdate,
    TableRequirement,
    TableUpdate,
    UpgradeFormatVersionUpdate,
    update_table_metadata,
)
from calve.table.update._protocol import _commit_json as _commit_json
from calve.typedef import Properties, _as_text

__all__ = [
    "AddPartitionSpecUpdate",
    "AddSchemaUpdate",
    "AddSnapshotUpdate",
    "AddSortOrderUpdate",
    "AssertCreate",
    "AssertCurrentSchemaId",
    "AssertDefaultSortOrderId",
    "AssertDefaultSpecId",
    "AssertLastAssignedFieldId",
    "AssertLastAssignedPartitionId",
    "AssertRefSnapshotId",
    "AssertTableUUID",
    "AssignUUIDUpdate",
    "RemovePartitionSpecsUpdate",
    "RemovePartitionStatisticsUpdate",
    "RemovePropertiesUpdate",
    "RemoveSchemasUpdate",
    "RemoveSnapshotRefUpdate",
    "RemoveSnapshotsUpdate",
    "RemoveStatisticsUpdate",
    "SetCurrentSchemaUpdate",
    "SetDefaultSortOrderUpdate",
    "SetDefaultSpecUpdate",
    "SetLocationUpdate",
    "SetPartitionStatisticsUpdate",
    "SetPropertiesUpdate",
    "SetSnapshotRefUpdate",
    "SetStatisticsUpdate",
    "TableRequirement",
    "TableUpdate",
    "UpdateTableMetadata",
    "UpgradeFormatVersionUpdate",
    "update_table_metadata",
]

_Self = TypeVar("_Self", bound="UpdateTableMetadata")


class _UpdateTarget(ABC):
    """A table, which commits each change at once, or a transaction, which commits at its end."""

    @abstractmethod
    def _core_transaction(self) -> AbstractContextManager[_core.Transaction]: ...

    @abstractmethod
    def _current_metadata(self) -> TableMetadata:
        """What the caller has seen."""

    @abstractmethod
    def _latest_metadata(self) -> TableMetadata:
        """What a change would apply to now."""


class UpdateTableMetadata(ABC):
    """Collects changes, and applies them on commit() or when its `with` block ends normally. A
    change that is wrong in itself fails at its own call, and is not kept."""

    def __init__(self, transaction: _UpdateTarget) -> None:
        self._transaction = transaction

    @abstractmethod
    def commit(self) -> None: ...

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if kind is None:
            self.commit()


def _write_options(
    mode: _core.Write,
    summary: Properties,
    branch: str | None,
    row_filter: str | BooleanExpression = "true",
    case_sensitive: bool = True,
    upsert: tuple[Sequence[str], bool, bool] = ((), True, True),
) -> _core.WriteOptions:
    where = _logic.filter_json(row_filter)
    return _core.WriteOptions(mode, where, case_sensitive, _as_text(summary), branch, *upsert)
