"""The states that a table has been in."""

from __future__ import annotations

import time
import warnings
from collections.abc import Iterator, Mapping
from itertools import takewhile
from typing import Any, Protocol

from calve._model import IcebergBaseModel, _member, _Serializable
from calve.exceptions import UnsupportedError
from calve.io import FileIO
from calve.manifest import ManifestFile, read_manifest_list
from calve.typedef import _Enum

__all__ = [
    "ADDED_DATA_FILES",
    "ADDED_DELETE_FILES",
    "ADDED_FILE_SIZE",
    "ADDED_RECORDS",
    "DELETED_DATA_FILES",
    "DELETED_RECORDS",
    "REMOVED_FILE_SIZE",
    "TOTAL_DATA_FILES",
    "TOTAL_DELETE_FILES",
    "TOTAL_EQUALITY_DELETES",
    "TOTAL_FILE_SIZE",
    "TOTAL_POSITION_DELETES",
    "TOTAL_RECORDS",
    "IsolationLevel",
    "MetadataLogEntry",
    "Operation",
    "Snapshot",
    "SnapshotLogEntry",
    "Summary",
    "ancestors_between",
    "ancestors_between_ids",
    "ancestors_of",
    "is_ancestor_of",
    "is_parent_ancestor_of",
    "latest_ancestor_before_timestamp",
]

ADDED_DATA_FILES = "added-data-files"
ADDED_DELETE_FILES = "added-delete-files"
ADDED_FILE_SIZE = "added-files-size"
ADDED_RECORDS = "added-records"
DELETED_DATA_FILES = "deleted-data-files"
DELETED_RECORDS = "deleted-records"
REMOVED_FILE_SIZE = "removed-files-size"
TOTAL_DATA_FILES = "total-data-files"
TOTAL_DELETE_FILES = "total-delete-files"
TOTAL_EQUALITY_DELETES = "total-equality-deletes"
TOTAL_FILE_SIZE = "total-files-size"
TOTAL_POSITION_DELETES = "total-position-deletes"
TOTAL_RECORDS = "total-records"


def _now_ms() -> int:
    return time.time_ns() // 1_000_000


class Operation(_Enum):
    APPEND = "append"
    REPLACE = "replace"
    OVERWRITE = "overwrite"
    DELETE = "delete"


class IsolationLevel(_Enum):
    """The values of the write.*.isolation-level properties. calve's changes meet both."""

    SERIALIZABLE = "serializable"
    SNAPSHOT = "snapshot"


class Summary(_Serializable, Mapping[str, Any]):
    """As in PyIceberg, looking up a missing key gives None instead of raising KeyError."""

    operation: Operation
    additional_properties: dict[str, Any]

    def __init__(self, /, operation: Operation | str | None = None, **properties: Any) -> None:
        if operation is None:
            warnings.warn(
                "a snapshot's summary has no operation, so it counts as an overwrite", stacklevel=2
            )
        kind = Operation(operation or "overwrite")
        vars(self).update(operation=kind, additional_properties=properties)

    @classmethod
    def _from_json(cls, document: Any) -> Summary:
        return cls(**document)

    def model_dump(self, **_: Any) -> dict[str, Any]:
        return {"operation": self.operation.value} | self.additional_properties

    def __getitem__(self, key: str) -> Any:
        return self.operation if key == "operation" else self.additional_properties.get(key)

    def __setitem__(self, key: str, value: Any) -> None:
        (vars(self) if key == "operation" else self.additional_properties)[key] = value

    def __contains__(self, key: object) -> bool:
        return key == "operation" or key in self.additional_properties

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401

    def __iter__(self) -> Iterator[str]:
        return iter(["operation", *self.additional_properties])

    def __len__(self) -> int:
        return 1 + len(self.additional_properties)

    def __repr__(self) -> str:
        more = f", **{self.additional_properties!r}" if self.additional_properties else ""
        return f"Summary({self.operation!r}{more})"


class Snapshot(IcebergBaseModel):
    snapshot_id: int
    parent_snapshot_id: int | None = None
    sequence_number: int | None = 0
    timestamp_ms: int = _member(default_factory=_now_ms)
    manifest_list: str | None = None
    summary: Summary | None = None
    schema_id: int | None = None
    first_row_id: int | None = None
    added_rows: int | None = None

    def _finish(self) -> None:
        # Some writers give unsigned ids, which the core wraps around as Java does.
        for name in ("snapshot_id", "parent_snapshot_id"):
            if (vars(self)[name] or 0) >= 2**63:
                vars(self)[name] -= 2**64

    def manifests(self, io: FileIO) -> list[ManifestFile]:
        if self.manifest_list is None:
            raise UnsupportedError("the snapshot has no manifest list; use inspect.manifests()")
        return list(read_manifest_list(io.new_input(self.manifest_list)))

    def __hash__(self) -> int:
        return hash(self.snapshot_id)

    def __str__(self) -> str:
        known = {
            "id": self.snapshot_id,
            "parent_id": self.parent_snapshot_id,
            "schema_id": self.schema_id,
        }
        text = ", ".join(f"{name}={value}" for name, value in known.items() if value is not None)
        return f"{self.summary.operation}: {text}" if self.summary else text

    def _shown(self) -> list[str]:
        return [
            f"{name}={value!r}"
            for name, value in self._values().items()
            if value is not None or name == "parent_snapshot_id"
        ]


class SnapshotLogEntry(IcebergBaseModel, kw_only=False):
    snapshot_id: int
    timestamp_ms: int


class MetadataLogEntry(IcebergBaseModel, kw_only=False):
    metadata_file: str
    timestamp_ms: int


class _Snapshots(Protocol):
    def snapshot_by_id(self, snapshot_id: int | None) -> Snapshot | None: ...
    def current_snapshot(self) -> Snapshot | None: ...


def ancestors_of(
    current_snapshot: Snapshot | None, table_metadata: _Snapshots
) -> Iterator[Snapshot]:
    """Yields the snapshot, its parent, and so on until one has expired."""
    while current_snapshot is not None:
        yield current_snapshot
        current_snapshot = table_metadata.snapshot_by_id(current_snapshot.parent_snapshot_id)


def ancestors_between(
    from_snapshot: Snapshot | None, to_snapshot: Snapshot, table_metadata: _Snapshots
) -> Iterator[Snapshot]:
    """Yields `to_snapshot` and its ancestors, ending with `from_snapshot`."""
    for snapshot in ancestors_of(to_snapshot, table_metadata):
        yield snapshot
        if snapshot == from_snapshot:
            return


def ancestors_between_ids(
    from_snapshot_id_exclusive: int | None,
    to_snapshot_id_inclusive: int,
    table_metadata: _Snapshots,
) -> Iterator[Snapshot]:
    ancestry = ancestors_of(table_metadata.snapshot_by_id(to_snapshot_id_inclusive), table_metadata)
    return takewhile(lambda each: each.snapshot_id != from_snapshot_id_exclusive, ancestry)


def is_ancestor_of(snapshot_id: int, ancestor_snapshot_id: int, table_metadata: _Snapshots) -> bool:
    ancestry = ancestors_between_ids(None, snapshot_id, table_metadata)
    return any(each.snapshot_id == ancestor_snapshot_id for each in ancestry)


def is_parent_ancestor_of(
    snapshot_id: int, ancestor_parent_snapshot_id: int, table_metadata: _Snapshots
) -> bool:
    ancestry = ancestors_between_ids(None, snapshot_id, table_metadata)
    return any(each.parent_snapshot_id == ancestor_parent_snapshot_id for each in ancestry)


def latest_ancestor_before_timestamp(
    table_metadata: _Snapshots, timestamp_ms: int
) -> Snapshot | None:
    ancestry = ancestors_of(table_metadata.current_snapshot(), table_metadata)
    return next((each for each in ancestry if each.timestamp_ms < timestamp_ms), None)
