"""Views: stored queries, in the SQL of one or more engines."""

from dataclasses import dataclass
from uuid import UUID

from calve.exceptions import InvalidError
from calve.schema import Schema
from calve.typedef import Identifier
from calve.view.metadata import SQLViewRepresentation, ViewHistoryEntry, ViewMetadata, ViewVersion

__all__ = ["SQLViewRepresentation", "View", "ViewHistoryEntry", "ViewMetadata", "ViewVersion"]


@dataclass
class View:
    identifier: Identifier
    metadata: ViewMetadata

    def name(self) -> Identifier:
        return self.identifier

    def schema(self) -> Schema:
        return self.schemas()[self.current_version().schema_id]

    def schemas(self) -> dict[int, Schema]:
        return {schema.schema_id: schema for schema in self.metadata.schemas}

    @property
    def versions(self) -> list[ViewVersion]:
        return self.metadata.versions

    def version(self, version_id: int) -> ViewVersion | None:
        return next((each for each in self.versions if each.version_id == version_id), None)

    def current_version(self) -> ViewVersion:
        if version := self.version(self.metadata.current_version_id):
            return version
        raise InvalidError("the view lacks its current version")

    def history(self) -> list[ViewHistoryEntry]:
        return self.metadata.version_log

    @property
    def properties(self) -> dict[str, str]:
        return self.metadata.properties

    def location(self) -> str:
        return self.metadata.location

    def uuid(self) -> UUID:
        return UUID(self.metadata.view_uuid)

    def sql_for(self, dialect: str) -> SQLViewRepresentation | None:
        queries = self.current_version().representations
        return next((each for each in queries if each.dialect.lower() == dialect.lower()), None)
