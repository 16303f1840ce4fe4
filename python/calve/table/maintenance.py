"""PyIceberg's way to expire snapshots. Table.maintain does more."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING

from calve import _core
from calve._values import nanos_of
from calve.exceptions import InvalidError

if TYPE_CHECKING:
    from calve.table import Table


class ExpireSnapshots:
    """Unlike PyIceberg's, it also deletes the files that only these snapshots reach."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._chosen: set[int] = set()

    def by_id(self, snapshot_id: int) -> ExpireSnapshots:
        if self._table.snapshot_by_id(snapshot_id) is None:
            raise InvalidError(f"the table has no snapshot {snapshot_id}")
        self._chosen.add(snapshot_id)
        return self

    def by_ids(self, snapshot_ids: Iterable[int]) -> ExpireSnapshots:
        for snapshot_id in snapshot_ids:
            self.by_id(snapshot_id)
        return self

    def older_than(self, dt: datetime) -> ExpireSnapshots:
        """All but those that a tag or branch is at."""
        named = {ref.snapshot_id for ref in self._table.refs().values()}
        old = (s for s in self._table.snapshots() if s.timestamp_ms < nanos_of(dt) // 1_000_000)
        return self.by_ids({snapshot.snapshot_id for snapshot in old} - named)

    def commit(self) -> None:
        version = self._table.refresh()._version
        after = _core.expire(self._table.catalog._catalog, version.table, self._chosen)
        self._table._version = replace(version, table=after)

    def __enter__(self) -> ExpireSnapshots:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if kind is None:
            self.commit()


@dataclass(frozen=True)
class MaintenanceTable:
    tbl: Table

    def expire_snapshots(self) -> ExpireSnapshots:
        return ExpireSnapshots(self.tbl)
