"""The changes that Table and Transaction both offer."""

from __future__ import annotations

import sys
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from os import PathLike, fspath
from typing import TYPE_CHECKING

from calve import _progress
from calve._arrow import ArrowStream, capsule_of
from calve._core import Write, WriteOptions
from calve.expressions._logic import Filter
from calve.table._tasks import ALWAYS_TRUE
from calve.table.refs import MAIN_BRANCH
from calve.table.update import _UpdateTarget, _write_options
from calve.table.update.schema import UpdateSchema
from calve.table.update.snapshot import ManageSnapshots
from calve.table.update.sorting import UpdateSortOrder
from calve.table.update.spec import UpdateSpec
from calve.table.update.statistics import UpdateStatistics
from calve.typedef import EMPTY_DICT, Properties

if TYPE_CHECKING:
    from ray.data import Dataset


@dataclass
class UpsertResult:
    rows_updated: int = 0
    rows_inserted: int = 0


class _Changeable(_UpdateTarget):
    """With `branch=None`, a write is staged: it makes a snapshot, but moves no branch to it."""

    @abstractmethod
    def _write_on_ray(self, dataset: Dataset, options: WriteOptions) -> None: ...

    def _write(self, df: ArrowStream | Dataset, options: WriteOptions) -> UpsertResult:
        ray_data = sys.modules.get("ray.data")
        if ray_data and isinstance(df, ray_data.Dataset):
            self._write_on_ray(df, options)
            return UpsertResult()
        with (
            _progress.shown("Writing"),
            self._core_transaction() as transaction,
            capsule_of(df, lambda: self._current_metadata().schema().as_arrow()) as rows,
        ):
            transaction.write(rows, options)
        return UpsertResult(*transaction.counts)

    def append(
        self,
        df: ArrowStream | Dataset,
        snapshot_properties: Properties = EMPTY_DICT,
        branch: str | None = MAIN_BRANCH,
    ) -> None:
        """Adds the rows as one snapshot. Columns match by name."""
        self._write(df, _write_options(Write.APPEND, snapshot_properties, branch))

    def overwrite(
        self,
        df: ArrowStream | Dataset,
        overwrite_filter: Filter = ALWAYS_TRUE,
        snapshot_properties: Properties = EMPTY_DICT,
        case_sensitive: bool = True,
        branch: str | None = MAIN_BRANCH,
    ) -> None:
        """Deletes the rows that match and adds these, in one snapshot."""
        options = _write_options(
            Write.OVERWRITE, snapshot_properties, branch, overwrite_filter, case_sensitive
        )
        self._write(df, options)

    def dynamic_partition_overwrite(
        self,
        df: ArrowStream | Dataset,
        snapshot_properties: Properties = EMPTY_DICT,
        branch: str | None = MAIN_BRANCH,
    ) -> None:
        """Replaces every partition in which at least one of these rows falls."""
        self._write(df, _write_options(Write.OVERWRITE_PARTITIONS, snapshot_properties, branch))

    def upsert(
        self,
        df: ArrowStream,
        join_cols: Sequence[str] | None = None,
        when_matched_update_all: bool = True,
        when_not_matched_insert_all: bool = True,
        case_sensitive: bool = True,
        branch: str | None = MAIN_BRANCH,
        snapshot_properties: Properties = EMPTY_DICT,
    ) -> UpsertResult:
        """Without `join_cols`, the keys are the table's identifier columns."""
        keys = [join_cols] if isinstance(join_cols, str) else list(join_cols or ())
        how = (keys, when_matched_update_all, when_not_matched_insert_all)
        options = _write_options(
            Write.UPSERT, snapshot_properties, branch, ALWAYS_TRUE, case_sensitive, how
        )
        return self._write(df, options)

    def delete(
        self,
        delete_filter: Filter = ALWAYS_TRUE,
        snapshot_properties: Properties = EMPTY_DICT,
        case_sensitive: bool = True,
        branch: str | None = MAIN_BRANCH,
    ) -> None:
        options = _write_options(
            Write.OVERWRITE, snapshot_properties, branch, delete_filter, case_sensitive
        )
        with _progress.shown("Deleting"), self._core_transaction() as transaction:
            transaction.delete(options)

    def add_files(
        self,
        file_paths: Iterable[str | PathLike[str]],
        snapshot_properties: Properties = EMPTY_DICT,
        check_duplicate_files: bool = True,
        branch: str | None = MAIN_BRANCH,
    ) -> None:
        """Adopts Parquet files as they are, in one snapshot, as `calve add-files` does."""
        given = [file_paths] if isinstance(file_paths, str) else file_paths
        options = _write_options(Write.APPEND, snapshot_properties, branch)
        with _progress.shown("Adding", "files"), self._core_transaction() as transaction:
            transaction.add_files([fspath(path) for path in given], check_duplicate_files, options)

    def update_schema(
        self, allow_incompatible_changes: bool = False, case_sensitive: bool = True
    ) -> UpdateSchema:
        return UpdateSchema(self, allow_incompatible_changes, case_sensitive)

    def update_spec(self, case_sensitive: bool = True) -> UpdateSpec:
        return UpdateSpec(self, case_sensitive)

    def update_sort_order(self, case_sensitive: bool = True) -> UpdateSortOrder:
        return UpdateSortOrder(self, case_sensitive)

    def update_statistics(self) -> UpdateStatistics:
        return UpdateStatistics(self)

    def manage_snapshots(self) -> ManageSnapshots:
        return ManageSnapshots(self)
