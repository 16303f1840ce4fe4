"""Tags, branches, rollback and expiry, and snapshots of files that the caller has written."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Protocol

from calve import _core, _values
from calve.exceptions import InvalidError
from calve.table.metadata import TableMetadata
from calve.table.refs import MAIN_BRANCH
from calve.table.update import UpdateTableMetadata, _UpdateTarget
from calve.table.update._files import UpdateSnapshot

__all__ = ["ExpireSnapshots", "ManageSnapshots", "UpdateSnapshot"]


def _require_snapshot(metadata: TableMetadata, snapshot_id: int) -> None:
    if metadata.snapshot_by_id(snapshot_id) is None:
        raise InvalidError(f"the table has no snapshot {snapshot_id}")


class ManageSnapshots(UpdateTableMetadata):
    def __init__(self, transaction: _UpdateTarget) -> None:
        super().__init__(transaction)
        self._updates: list[Callable[[_core.Transaction], None]] = []
        self._base = transaction._latest_metadata()
        self._ref_names = set(self._base.refs)

    def commit(self) -> None:
        with self._transaction._core_transaction() as transaction:
            for update in self._updates:
                update(transaction)

    def _add(
        self,
        update: Callable[[_core.Transaction], None],
        snapshot_id: int | None = None,
        old_ref: str | None = None,
        new_ref: str = MAIN_BRANCH,
    ) -> ManageSnapshots:
        if snapshot_id is not None:
            _require_snapshot(self._base, snapshot_id)
        if old_ref is not None and old_ref not in self._ref_names:
            raise InvalidError(f"the table has no tag or branch '{old_ref}'")
        self._ref_names.add(new_ref)
        self._updates.append(update)
        return self

    def create_tag(
        self, snapshot_id: int, tag_name: str, max_ref_age_ms: int | None = None
    ) -> ManageSnapshots:
        return self._add(
            lambda txn: txn.put_ref(tag_name, snapshot_id, False, None, None, max_ref_age_ms),
            snapshot_id,
            new_ref=tag_name,
        )

    def create_branch(
        self,
        snapshot_id: int,
        branch_name: str,
        max_ref_age_ms: int | None = None,
        max_snapshot_age_ms: int | None = None,
        min_snapshots_to_keep: int | None = None,
    ) -> ManageSnapshots:
        retention = (min_snapshots_to_keep, max_snapshot_age_ms, max_ref_age_ms)
        return self._add(
            lambda txn: txn.put_ref(branch_name, snapshot_id, True, *retention),
            snapshot_id,
            new_ref=branch_name,
        )

    def remove_tag(self, tag_name: str) -> ManageSnapshots:
        return self._add(lambda txn: txn.drop_ref(tag_name, False), old_ref=tag_name)

    def remove_branch(self, branch_name: str) -> ManageSnapshots:
        return self._add(lambda txn: txn.drop_ref(branch_name, True), old_ref=branch_name)

    def set_current_snapshot(
        self, snapshot_id: int | None = None, ref_name: str | None = None
    ) -> ManageSnapshots:
        if (snapshot_id is None) == (ref_name is None):
            raise InvalidError("give either a snapshot_id or a ref_name")
        return self._add(lambda txn: txn.make_current(snapshot_id, ref_name), snapshot_id, ref_name)

    def rollback_to_snapshot(self, snapshot_id: int) -> ManageSnapshots:
        return self._add(lambda txn: txn.roll_back(snapshot_id), snapshot_id)

    def rollback_to_timestamp(self, timestamp_ms: int) -> ManageSnapshots:
        """Rolls back to the last snapshot from before that time."""
        return self._add(lambda txn: txn.roll_back_to_time(timestamp_ms - 1))


class _ExpiryTarget(Protocol):
    @property
    def metadata(self) -> TableMetadata: ...
    def _expire_snapshots(self, snapshot_ids: set[int]) -> None: ...


class ExpireSnapshots(UpdateTableMetadata):
    """Unlike PyIceberg's, it also deletes the files that only these snapshots reach."""

    def __init__(self, table: _ExpiryTarget) -> None:
        self._table = table
        self._snapshot_ids: set[int] = set()

    def by_id(self, snapshot_id: int) -> ExpireSnapshots:
        metadata = self._table.metadata
        _require_snapshot(metadata, snapshot_id)
        for name, ref in metadata.refs.items():
            if ref.snapshot_id == snapshot_id:
                raise InvalidError(
                    f"snapshot {snapshot_id} cannot expire, as '{name}' points to it"
                )
        self._snapshot_ids.add(snapshot_id)
        return self

    def by_ids(self, snapshot_ids: Iterable[int]) -> ExpireSnapshots:
        for snapshot_id in snapshot_ids:
            self.by_id(snapshot_id)
        return self

    def older_than(self, dt: datetime) -> ExpireSnapshots:
        """Expires the older snapshots, except those that a tag or branch points to."""
        metadata = self._table.metadata
        referenced = {ref.snapshot_id for ref in metadata.refs.values()}
        until_ms = _values.nanos_of(dt) // 1_000_000
        old = {each.snapshot_id for each in metadata.snapshots if each.timestamp_ms < until_ms}
        return self.by_ids(old - referenced)

    def commit(self) -> None:
        self._table._expire_snapshots(self._snapshot_ids)
