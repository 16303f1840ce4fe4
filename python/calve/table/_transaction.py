"""The changes that Table and Transaction both offer."""

from __future__ import annotations

import sys
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from calve._arrow import ArrowStream, capsule_of
from calve._core import Write, WriteOptions
from calve.exceptions import InvalidError
from calve.expressions import AlwaysTrue, BooleanExpression, _filter_json
from calve.table.refs import MAIN_BRANCH
from calve.table.update import _UpdateTarget
from calve.table.update.schema import UpdateSchema
from calve.table.update.snapshot import ManageSnapshots
from calve.table.update.sorting import UpdateSortOrder
from calve.table.update.spec import UpdateSpec
from calve.typedef import EMPTY_DICT, Properties, _as_text

if TYPE_CHECKING:
    from ray.data import Dataset

ALWAYS_TRUE = AlwaysTrue()


@dataclass
class UpsertResult:
    rows_updated: int = 0
    rows_inserted: int = 0


def _write_options(
    mode: Write,
    summary: Properties,
    branch: str | None,
    row_filter: str | BooleanExpression = ALWAYS_TRUE,
    case_sensitive: bool = True,
    upsert: tuple[Sequence[str], bool, bool] = ((), True, True),
) -> WriteOptions:
    if branch is None:
        raise InvalidError("a write needs a branch")
    where = _filter_json(row_filter)
    return WriteOptions(mode, where, case_sensitive, _as_text(summary), branch, *upsert)


class _Changeable(_UpdateTarget):
    @abstractmethod
    def _write_on_ray(self, dataset: Dataset, options: WriteOptions) -> None: ...

    def _write(self, df: ArrowStream | Dataset, options: WriteOptions) -> UpsertResult:
        ray_data = sys.modules.get("ray.data")
        if ray_data and isinstance(df, ray_data.Dataset):
            self._write_on_ray(df, options)
            return UpsertResult()
        with (
            self._core_transaction() as transaction,
            capsule_of(df, lambda: self._current_metadata().schema().as_arrow()) as rows,
        ):
            transaction.write(rows, options)
        return UpsertResult(*transaction.counts)

    def append(
        self,
        df: ArrowStream | Dataset,
        snapshot_properties: Properties = EMPTY_DICT,
        branch: str = MAIN_BRANCH,
    ) -> None:
        """Adds the rows as one snapshot. Columns match by name."""
        self._write(df, _write_options(Write.APPEND, snapshot_properties, branch))

    def overwrite(
        self,
        df: ArrowStream | Dataset,
        overwrite_filter: str | BooleanExpression = ALWAYS_TRUE,
        snapshot_properties: Properties = EMPTY_DICT,
        case_sensitive: bool = True,
        branch: str = MAIN_BRANCH,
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
        branch: str = MAIN_BRANCH,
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
        branch: str = MAIN_BRANCH,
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
        delete_filter: str | BooleanExpression = ALWAYS_TRUE,
        snapshot_properties: Properties = EMPTY_DICT,
        case_sensitive: bool = True,
        branch: str = MAIN_BRANCH,
    ) -> None:
        where = _filter_json(delete_filter)
        with self._core_transaction() as transaction:
            transaction.delete(where, case_sensitive, _as_text(snapshot_properties), branch)

    def update_schema(
        self, allow_incompatible_changes: bool = False, case_sensitive: bool = True
    ) -> UpdateSchema:
        return UpdateSchema(self, allow_incompatible_changes, case_sensitive)

    def update_spec(self, case_sensitive: bool = True) -> UpdateSpec:
        return UpdateSpec(self, case_sensitive)

    def update_sort_order(self, case_sensitive: bool = True) -> UpdateSortOrder:
        return UpdateSortOrder(self, case_sensitive)

    def manage_snapshots(self) -> ManageSnapshots:
        return ManageSnapshots(self)
