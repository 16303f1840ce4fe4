"""What a view's metadata file says."""

from __future__ import annotations

from typing import Any

from calve._model import IcebergBaseModel, _member
from calve.schema import Schema
from calve.table.snapshots import _now_ms

__all__ = [
    "SQLViewRepresentation",
    "ViewHistoryEntry",
    "ViewMetadata",
    "ViewRepresentation",
    "ViewVersion",
]


class SQLViewRepresentation(IcebergBaseModel):
    type: str = "sql"
    sql: str
    dialect: str

    @property
    def root(self) -> SQLViewRepresentation:
        return self


def ViewRepresentation(root: Any) -> SQLViewRepresentation:
    """In PyIceberg this wraps a representation, of which SQL is the only kind."""
    return SQLViewRepresentation.model_validate(root)


class ViewVersion(IcebergBaseModel):
    version_id: int = 1
    schema_id: int
    timestamp_ms: int = _member(default_factory=_now_ms)
    summary: dict[str, str] = _member(default_factory=dict)
    representations: list[SQLViewRepresentation]
    default_catalog: str | None = None
    default_namespace: tuple[str, ...]


class ViewHistoryEntry(IcebergBaseModel):
    timestamp_ms: int
    version_id: int


class ViewMetadata(IcebergBaseModel):
    view_uuid: str
    format_version: int
    location: str
    schemas: list[Schema]
    current_version_id: int
    versions: list[ViewVersion]
    version_log: list[ViewHistoryEntry]
    properties: dict[str, str] = _member(default_factory=dict)
