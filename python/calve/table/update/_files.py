"""Snapshots of data files that the caller has written itself, as Polars and Daft do."""

from __future__ import annotations

from dataclasses import dataclass
from uuid import UUID, uuid4

from calve import _core
from calve.expressions import BooleanExpression
from calve.manifest import DataFile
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
        return FileChanges(self, commit_uuid or uuid4())

    def fast_append(self) -> FileChanges:
        return self.overwrite()

    # The table's properties alone say when manifests are merged, and the changes what the
    # snapshot's operation is.
    merge_append = delete = fast_append


class FileChanges(UpdateTableMetadata):
    def __init__(self, update: UpdateSnapshot, commit_uuid: UUID) -> None:
        super().__init__(update._transaction)
        self.commit_uuid = commit_uuid
        self._update = update
        self._added: list[DataFile] = []
        self._removed: list[str] = []
        self._deletes: list[_core.WriteOptions] = []

    def _options(
        self, where: str | BooleanExpression = "true", case_sensitive: bool = True
    ) -> _core.WriteOptions:
        update = self._update
        return _write_options(
            _core.Write.OVERWRITE, update._summary, update._branch, where, case_sensitive
        )

    def append_data_file(self, data_file: DataFile) -> FileChanges:
        self._added.append(data_file)
        return self

    def delete_data_file(self, data_file: DataFile) -> FileChanges:
        self._removed.append(data_file.file_path)
        return self

    def delete_by_predicate(
        self, predicate: BooleanExpression, case_sensitive: bool = True
    ) -> None:
        self._deletes.append(self._options(predicate, case_sensitive))

    def commit(self) -> None:
        added = [*map(self._transaction._latest_metadata()._file_for_core, self._added)]
        with self._transaction._core_transaction() as transaction:
            for options in self._deletes:
                transaction.delete(options)
            transaction.change_files(added, self._removed, self._update._seen, self._options())
        self._added, self._removed, self._deletes = [], [], []
