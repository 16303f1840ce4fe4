"""A table's metadata as Arrow tables. The core builds them."""

from collections.abc import Callable

import pyarrow as pa

from calve import _arrow, _core
from calve.expressions import BooleanExpression, _filter_json

__all__ = ["InspectTable"]

# The columns that PyIceberg gives a type that Iceberg itself lacks.
_TYPES = {
    **dict.fromkeys(
        ("committed_at", "made_current_at", "timestamp", "last_updated_at"), pa.timestamp("ms")
    ),
    **dict.fromkeys(("type", "file_format"), pa.dictionary(pa.int32(), pa.string())),
    "content": pa.int8(),
    "summary": pa.map_(pa.string(), pa.string()),
}


class InspectTable:
    def __init__(self, newest: Callable[[], _core.Table]) -> None:
        self._newest = newest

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

    def _read(
        self,
        name: str,
        snapshot_id: int | None = None,
        row_filter: str | BooleanExpression = "true",
        case_sensitive: bool = True,
    ) -> pa.Table:
        stream = self._newest().inspect(name, snapshot_id, _filter_json(row_filter), case_sensitive)
        rows = _arrow.read_all(stream)
        fields = [pa.field(f.name, _TYPES.get(f.name, f.type), f.nullable) for f in rows.schema]
        # Arrow casts each column whose type is not the schema's.
        return pa.Table.from_arrays(rows.columns, schema=pa.schema(fields))
