"""Snapshots of data files that the caller has written itself, as Polars and Daft do."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce
from uuid import UUID, uuid4

from calve import _core
from calve.exceptions import CommitFailedException
from calve.expressions import AlwaysFalse, BooleanExpression, Or
from calve.manifest import DataFile
from calve.table.metadata import _metadata_of
from calve.table.snapshots import Operation
from calve.table.update import UpdateTableMetadata, _UpdateTarget, _write_options
from calve.typedef import Properties


@dataclass
class UpdateSnapshot:
    _transaction: _UpdateTarget
    # The version of the table from which the caller knows the files that it removes.
    _seen: _core.Table
    _branch: str | None
    _summary: Properties

    def overwrite(self, commit_uuid: UUID | None = None) -> FileChanges:
        """Its predicate removes no rows. It names those that nobody else may have changed."""
        return FileChanges(self, commit_uuid or uuid4(), removes_matches=False)

    def delete(self) -> FileChanges:
        return FileChanges(self, uuid4(), removes_matches=True)

    def fast_append(self) -> FileChanges:
        return self.overwrite()

    # The table's properties alone say when manifests are merged.
    merge_append = fast_append


class FileChanges(UpdateTableMetadata):
    # Polars sets these. calve takes the operation from the changes, and is always serializable.
    _operation = _isolation_operation = Operation.OVERWRITE
    # It is not known before the commit. Told this, Polars finds and rewrites the files itself.
    rewrites_needed = True

    def __init__(self, update: UpdateSnapshot, commit_uuid: UUID, removes_matches: bool) -> None:
        super().__init__(update._transaction)
        self.commit_uuid = commit_uuid
        self._update, self._removes_matches = update, removes_matches
        self._added: list[DataFile] = []
        self._removed: list[str] = []
        self._filters: list[BooleanExpression] = []
        self._case_sensitive = True

    def append_data_file(self, data_file: DataFile) -> FileChanges:
        self._added.append(data_file)
        return self

    def delete_data_file(self, data_file: DataFile) -> FileChanges:
        self._removed.append(data_file.file_path)
        return self

    def delete_by_predicate(
        self, predicate: BooleanExpression, case_sensitive: bool = True
    ) -> None:
        self._filters.append(predicate)
        self._case_sensitive = case_sensitive

    def _clean_all_uncommitted(self) -> None:
        """Polars calls this when it gives up. No file has been written before commit()."""

    def commit(self) -> None:
        update = self._update
        where = reduce(Or, self._filters) if self._filters else AlwaysFalse()
        mode = _core.Write.OVERWRITE if self._filters else _core.Write.APPEND
        options = _write_options(mode, update._summary, update._branch, where, self._case_sensitive)
        latest = self._transaction._latest_metadata()
        has_new_spec = latest.default_spec_id != _metadata_of(update._seen).default_spec_id
        if has_new_spec and any(file.spec_id is None for file in self._added):
            raise CommitFailedException(
                "the partition spec has changed, so each file needs a spec_id"
            )
        added = [*map(latest._file_for_core, self._added)]
        with self._transaction._core_transaction() as transaction:
            transaction.change_files(
                added, self._removed, update._seen, options, self._removes_matches
            )
        self._added, self._removed, self._filters = [], [], []
