"""A SQL catalog in memory, for tests and experiments. Its tables' files are real."""

import tempfile
from pathlib import Path
from typing import Any

from calve.catalog.sql import SqlCatalog

__all__ = ["InMemoryCatalog"]


class InMemoryCatalog(SqlCatalog):
    def __init__(self, name: str, warehouse: str | None = None, **properties: Any) -> None:
        # A directory with a fixed name in /tmp could be another user's.
        warehouse = warehouse or Path(tempfile.mkdtemp(prefix="calve-")).as_uri()
        super().__init__(name, **{"uri": "sqlite:///:memory:", "warehouse": warehouse} | properties)
