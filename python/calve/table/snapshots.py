"""The states that a table has been in."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from calve.typedef import _Enum

__all__ = [
    "MetadataLogEntry",
    "Operation",
    "Snapshot",
    "SnapshotLogEntry",
    "Summary",
    "ancestors_of",
]


def _signed(snapshot_id: int) -> int:
    """Some writers give unsigned ids, which the core wraps around as Java does."""
    return snapshot_id - 2**64 if snapshot_id >= 2**63 else snapshot_id


class Operation(_Enum):
    APPEND = "append"
    REPLACE = "replace"
    OVERWRITE = "overwrite"
    DELETE = "delete"


class Summary(Mapping[str, Any]):
    """As in PyIceberg, looking up a missing key gives None instead of raising KeyError."""

    def __init__(self, operation: Operation | str | None = None, **properties: str) -> None:
        self.operation = Operation(operation or "overwrite")
        self.additional_properties = properties

    def __getitem__(self, key: str) -> Any:
        return self.operation if key == "operation" else self.additional_properties.get(key)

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


@dataclass(frozen=True)
class Snapshot:
    snapshot_id: int
    parent_snapshot_id: int | None
    sequence_number: int
    timestamp_ms: int
    manifest_list: str | None
    summary: Summary | None = None
    schema_id: int | None = None
    first_row_id: int | None = None
    added_rows: int | None = None

    @staticmethod
    def _from_json(json: dict[str, Any]) -> Snapshot:
        parent = json.get("parent-snapshot-id")
        return Snapshot(
            _signed(json["snapshot-id"]),
            None if parent is None else _signed(parent),
            json.get("sequence-number", 0),
            json["timestamp-ms"],
            json.get("manifest-list"),
            None if json.get("summary") is None else Summary(**json["summary"]),
            json.get("schema-id"),
            json.get("first-row-id"),
            json.get("added-rows"),
        )

    def __str__(self) -> str:
        known = {
            "id": self.snapshot_id,
            "parent_id": self.parent_snapshot_id,
            "schema_id": self.schema_id,
        }
        text = ", ".join(f"{name}={value}" for name, value in known.items() if value is not None)
        return f"{self.summary.operation}: {text}" if self.summary else text

    def __repr__(self) -> str:
        shown = (
            f"{name}={value!r}"
            for name, value in vars(self).items()
            if value is not None or name == "parent_snapshot_id"
        )
        return f"Snapshot({', '.join(shown)})"


@dataclass(frozen=True)
class SnapshotLogEntry:
    snapshot_id: int
    timestamp_ms: int


@dataclass(frozen=True)
class MetadataLogEntry:
    metadata_file: str
    timestamp_ms: int


class _SnapshotLookup(Protocol):
    def snapshot_by_id(self, snapshot_id: int | None) -> Snapshot | None: ...


def ancestors_of(
    current_snapshot: Snapshot | None, table_metadata: _SnapshotLookup
) -> Iterator[Snapshot]:
    """Yields the snapshot, its parent, and so on until one has expired."""
    while current_snapshot is not None:
        yield current_snapshot
        current_snapshot = table_metadata.snapshot_by_id(current_snapshot.parent_snapshot_id)
