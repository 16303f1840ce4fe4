"""A table's metadata as Arrow tables. The core builds them."""

from typing import Any

import pyarrow as pa

from calve import _arrow
from calve.expressions import BooleanExpression, _logic

__all__ = ["InspectTable"]

# The columns that PyIceberg gives a type that Iceberg itself lacks.
_TYPES = {
    **dict.fromkeys(
        ("committed_at", "made_current_at", "timestamp", "last_updated_at"), pa.timestamp("ms")
    ),
    **dict.fromkeys(("type", "file_format"), pa.dictionary(pa.int32(), pa.string())),
    **dict.fromkeys(("content", "status"), pa.int8()),
    "summary": pa.map_(pa.string(), pa.string()),
}


def _as_in_pyiceberg(column: pa.Field) -> pa.Field:
    kind = _TYPES.get(column.name, column.type)
    if column.name == "data_file":
        kind = pa.struct([kind[0].with_type(pa.int8()), *list(kind)[1:]])
    return pa.field(column.name, kind, column.nullable)


class InspectTable:
    def __init__(self, tbl: Any) -> None:
        self.tbl = tbl

    def snapshots(self) -> pa.Table:
        return self._read("snapshots")

    def history(self) -> pa.Table:
        return self._read("history")

    def refs(self) -> pa.Table:
        return self._read("refs")

    def metadata_log_entries(self) -> pa.Table:
        return self._read("metadata_log_entries")

    def manifests(self) -> pa.Table:
        return self._read("manifests")

    def partitions(
        self,
        snapshot_id: int | None = None,
        row_filter: str | BooleanExpression = "true",
        case_sensitive: bool = True,
    ) -> pa.Table:
        return self._read("partitions", snapshot_id, row_filter, case_sensitive)

    def files(self, snapshot_id: int | None = None) -> pa.Table:
        return self._read("files", snapshot_id)

    def data_files(self, snapshot_id: int | None = None) -> pa.Table:
        return self._read("data_files", snapshot_id)

    def delete_files(self, snapshot_id: int | None = None) -> pa.Table:
        return self._read("delete_files", snapshot_id)

    def entries(self, snapshot_id: int | None = None) -> pa.Table:
        return self._read("entries", snapshot_id)

    def all_manifests(self) -> pa.Table:
        return self._read("all_manifests")

    def all_files(self) -> pa.Table:
        return self._read("all_files")

    def all_data_files(self) -> pa.Table:
        return self._read("all_data_files")

    def all_delete_files(self) -> pa.Table:
        return self._read("all_delete_files")

    def _read(
        self,
        name: str,
        snapshot_id: int | None = None,
        row_filter: str | BooleanExpression = "true",
        case_sensitive: bool = True,
    ) -> pa.Table:
        stream = self.tbl._native.inspect(
            name, snapshot_id, _logic.filter_json(row_filter), case_sensitive
        )
        rows = _arrow.read_all(stream)
        fields = map(_as_in_pyiceberg, rows.schema)
        # Arrow casts each column whose type is not the schema's.
        return pa.Table.from_arrays(rows.columns, schema=pa.schema(fields))
