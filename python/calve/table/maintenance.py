"""PyIceberg's way to expire snapshots. Table.maintain does more."""

from dataclasses import dataclass

from calve.table.update.snapshot import ExpireSnapshots, _ExpiryTarget

__all__ = ["MaintenanceTable"]


@dataclass(frozen=True)
class MaintenanceTable:
    tbl: _ExpiryTarget

    def expire_snapshots(self) -> ExpireSnapshots:
        return ExpireSnapshots(self.tbl)
