"""A table's metadata as Arrow tables."""

import json
from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from calve.expressions import AlwaysTrue, BooleanExpression
from calve.manifest import DataFile
from calve.table import _file_listing
from calve.table._scan import DataScan
from calve.table.metadata import _Version
from calve.table.snapshots import ancestors_of

__all__ = ["InspectTable"]

_MOMENT = pa.timestamp("ms")


def _required(name: str, kind: pa.DataType) -> pa.Field:
    return pa.field(name, kind, nullable=False)


def _rows(fields: list[Any], rows: Iterable[tuple[Any, ...]]) -> pa.Table:
    schema = pa.schema(fields)
    return pa.Table.from_pylist([dict(zip(schema.names, row, strict=True)) for row in rows], schema)


class InspectTable:
    def __init__(self, version: _Version) -> None:
        self._version = version
        self._metadata = version.metadata
        self._scan = DataScan(version, AlwaysTrue(), ("*",), True, None, {}, None)

    def snapshots(self) -> pa.Table:
        fields = [
            _required("committed_at", _MOMENT),
            _required("snapshot_id", pa.int64()),
            ("parent_id", pa.int64()),
            ("operation", pa.string()),
            _required("manifest_list", pa.string()),
            ("summary", pa.map_(pa.string(), pa.string())),
        ]
        rows = (
            (
                each.timestamp_ms,
                each.snapshot_id,
                each.parent_snapshot_id,
                each.summary.operation.value if each.summary else None,
                each.manifest_list or "",
                each.summary.additional_properties if each.summary else None,
            )
            for each in self._metadata.snapshots
        )
        return _rows(fields, rows)

    def history(self) -> pa.Table:
        table = self._metadata
        parents = {each.snapshot_id: each.parent_snapshot_id for each in table.snapshots}
        line = {each.snapshot_id for each in ancestors_of(table.current_snapshot(), table)}
        fields = [
            _required("made_current_at", _MOMENT),
            _required("snapshot_id", pa.int64()),
            ("parent_id", pa.int64()),
            _required("is_current_ancestor", pa.bool_()),
        ]
        log = ((entry.timestamp_ms, entry.snapshot_id) for entry in table.snapshot_log)
        return _rows(fields, ((at, made, parents.get(made), made in line) for at, made in log))

    def refs(self) -> pa.Table:
        fields = [
            _required("name", pa.string()),
            _required("type", pa.dictionary(pa.int32(), pa.string())),
            _required("snapshot_id", pa.int64()),
            ("max_reference_age_in_ms", pa.int64()),
            ("min_snapshots_to_keep", pa.int32()),
            ("max_snapshot_age_in_ms", pa.int64()),
        ]
        rows = (
            (
                name,
                ref.snapshot_ref_type.name,
                ref.snapshot_id,
                ref.max_ref_age_ms,
                ref.min_snapshots_to_keep,
                ref.max_snapshot_age_ms,
            )
            for name, ref in self._metadata.refs.items()
        )
        return _rows(fields, rows)

    def metadata_log_entries(self) -> pa.Table:
        table = self._metadata
        fields = [
            _required("timestamp", _MOMENT),
            _required("file", pa.string()),
            ("latest_snapshot_id", pa.int64()),
            ("latest_schema_id", pa.int32()),
            ("latest_sequence_number", pa.int64()),
        ]

        def row(moment: int, file: str) -> tuple[Any, ...]:
            if latest := table._snapshot_as_of(moment):
                return (moment, file, latest.snapshot_id, latest.schema_id, latest.sequence_number)
            return (moment, file, None, None, None)

        earlier = [row(each.timestamp_ms, each.metadata_file) for each in table.metadata_log]
        return _rows(
            fields, [*earlier, row(table.last_updated_ms, self._version.table.metadata_location)]
        )

    def manifests(self) -> pa.Table:
        summary = [_required("contains_null", pa.bool_()), ("contains_nan", pa.bool_())]
        summary += [("lower_bound", pa.string()), ("upper_bound", pa.string())]
        fields = [
            _required("content", pa.int8()),
            _required("path", pa.string()),
            _required("length", pa.int64()),
            _required("partition_spec_id", pa.int32()),
            _required("added_snapshot_id", pa.int64()),
            *(
                _required(f"{status}_{content}_files_count", pa.int32())
                for content in ("data", "delete")
                for status in ("added", "existing", "deleted")
            ),
            _required("partition_summaries", pa.list_(pa.struct(summary))),
        ]
        rows = (
            (
                *(each[key] for key in ("content", "path", "bytes", "spec-id", "snapshot-id")),
                *([0, 0, 0, *each["files"]] if each["content"] else [*each["files"], 0, 0, 0]),
                each["partitions"],
            )
            for each in json.loads(self._scan._bind().manifests_json())
        )
        return _rows(fields, rows)

    def partitions(
        self,
        snapshot_id: int | None = None,
        row_filter: str | BooleanExpression = "true",
        case_sensitive: bool = True,
    ) -> pa.Table:
        files = self._files(snapshot_id)
        scan = self._scan.update(
            row_filter=row_filter, case_sensitive=case_sensitive, snapshot_id=snapshot_id
        )
        if row_filter not in ("true", AlwaysTrue()):
            read = {file for task in scan.plan_files() for file in (task.file, *task.delete_files)}
            files = [file for file in files if file in read]
        return _file_listing.list_partitions(self._metadata, files)

    def files(self, snapshot_id: int | None = None) -> pa.Table:
        return self._listed(self._files(snapshot_id))

    def data_files(self, snapshot_id: int | None = None) -> pa.Table:
        return self._listed(file for file in self._files(snapshot_id) if not file.content)

    def delete_files(self, snapshot_id: int | None = None) -> pa.Table:
        return self._listed(file for file in self._files(snapshot_id) if file.content)

    def _listed(self, files: Iterable[DataFile]) -> pa.Table:
        return _file_listing.list_files(self._metadata, files)

    def _files(self, snapshot_id: int | None) -> list[DataFile]:
        entries = self._scan.update(snapshot_id=snapshot_id)._bind().entries_json()
        files = (DataFile._from_json(json.loads(entry)) for entry in entries)
        return sorted(files, key=lambda file: bool(file.content))
