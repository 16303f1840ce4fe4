"""Adding and removing files of statistics."""

from __future__ import annotations

from calve.exceptions import InvalidError
from calve.table.statistics import StatisticsFile
from calve.table.update import (
    RemoveStatisticsUpdate,
    SetStatisticsUpdate,
    TableUpdate,
    UpdateTableMetadata,
    _commit_json,
    _UpdateTarget,
)

__all__ = ["UpdateStatistics"]


class UpdateStatistics(UpdateTableMetadata):
    def __init__(self, transaction: _UpdateTarget) -> None:
        super().__init__(transaction)
        self._updates: list[TableUpdate] = []
        self._snapshot_ids = {
            each.snapshot_id for each in transaction._latest_metadata().statistics
        }

    def set_statistics(self, statistics_file: StatisticsFile) -> UpdateStatistics:
        self._updates.append(SetStatisticsUpdate(statistics=statistics_file))
        self._snapshot_ids.add(statistics_file.snapshot_id)
        return self

    def remove_statistics(self, snapshot_id: int) -> UpdateStatistics:
        if snapshot_id not in self._snapshot_ids:
            raise InvalidError(f"the table has no statistics of snapshot {snapshot_id}")
        self._updates.append(RemoveStatisticsUpdate(snapshot_id=snapshot_id))
        return self

    def commit(self) -> None:
        with self._transaction._core_transaction() as transaction:
            transaction.apply(_commit_json(self._updates, ()))
