"""Branches and tags."""

from calve._model import IcebergBaseModel, _member
from calve.typedef import _Enum

__all__ = ["MAIN_BRANCH", "SnapshotRef", "SnapshotRefType"]

MAIN_BRANCH = "main"


class SnapshotRefType(str, _Enum):
    BRANCH = "branch"
    TAG = "tag"

    def __str__(self) -> str:
        return self.value


class SnapshotRef(IcebergBaseModel, kw_only=False):
    snapshot_id: int
    snapshot_ref_type: SnapshotRefType = _member("type")
    min_snapshots_to_keep: int | None = None
    max_snapshot_age_ms: int | None = None
    max_ref_age_ms: int | None = None
