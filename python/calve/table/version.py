"""One version of a table, which its handle and its scans share."""

import json
from dataclasses import dataclass, field
from functools import cached_property

from calve import _core
from calve.table.metadata import TableMetadata


@dataclass(frozen=True)
class Version:
    table: _core.Table
    storage_properties: dict[str, str] = field(repr=False)
    moved: bool = False

    @cached_property
    def metadata(self) -> TableMetadata:
        return TableMetadata(json.loads(self.table.metadata_json()))
