"""What manifests say of data and delete files."""

from __future__ import annotations

from collections.abc import Callable
from enum import IntEnum
from functools import cached_property
from typing import Any

from calve import _values
from calve.typedef import Record, _Enum

__all__ = ["DataFile", "DataFileContent", "FileFormat"]


class DataFileContent(_Enum, IntEnum):
    DATA = 0
    POSITION_DELETES = 1
    EQUALITY_DELETES = 2


class FileFormat(str, _Enum):
    AVRO = "AVRO"
    PARQUET = "PARQUET"
    ORC = "ORC"
    PUFFIN = "PUFFIN"


class DataFile:
    """A plan can hold very many files, so all but the path and sizes is fetched on first use."""

    def __init__(self, path: str, rows: int, size: int, fetch: Callable[[], Any]) -> None:
        self.file_path = path
        self.record_count = rows
        self.file_size_in_bytes = size
        self._fetch = fetch

    @staticmethod
    def _from_json(json: dict[str, Any]) -> DataFile:
        return DataFile(json["path"], json["rows"], json["bytes"], lambda: json)

    @cached_property
    def _json(self) -> Any:
        return self._fetch()

    def _by_column(self, statistic: str) -> dict[int, Any]:
        columns = self._json["stats"]
        return {each["id"]: each[statistic] for each in columns if each[statistic] is not None}

    @property
    def content(self) -> DataFileContent:
        return DataFileContent(self._json["content"])

    @property
    def file_format(self) -> FileFormat:
        return FileFormat(self._json["format"].upper())

    @property
    def spec_id(self) -> int:
        return int(self._json["spec-id"])

    @property
    def partition(self) -> Record:
        return Record(
            None
            if each["value"] is None
            else _values.from_bytes(each["type"], bytes.fromhex(each["value"]))
            for each in self._json["partition"]
        )

    @property
    def column_sizes(self) -> dict[int, int]:
        return self._by_column("bytes")

    @property
    def value_counts(self) -> dict[int, int]:
        return self._by_column("values")

    @property
    def null_value_counts(self) -> dict[int, int]:
        return self._by_column("nulls")

    @property
    def nan_value_counts(self) -> dict[int, int]:
        return self._by_column("nans")

    @property
    def lower_bounds(self) -> dict[int, bytes]:
        return {column: bytes.fromhex(text) for column, text in self._by_column("lower").items()}

    @property
    def upper_bounds(self) -> dict[int, bytes]:
        return {column: bytes.fromhex(text) for column, text in self._by_column("upper").items()}

    @property
    def split_offsets(self) -> list[int] | None:
        return list(self._json["split-offsets"]) or None

    @property
    def equality_ids(self) -> list[int] | None:
        return list(self._json["equality-ids"]) or None

    @property
    def sort_order_id(self) -> int | None:
        order: int | None = self._json["sort-order-id"]
        return order

    @property
    def key_metadata(self) -> bytes | None:
        text = self._json["key-metadata"]
        return None if text is None else bytes.fromhex(text)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, DataFile)
            and self.file_path == other.file_path
            # Deletion vectors can share a Puffin file, so only the offset tells them apart.
            and self._json["content-offset"] == other._json["content-offset"]
        )

    def __hash__(self) -> int:
        return hash(self.file_path)

    def __repr__(self) -> str:
        return f"DataFile(file_path={self.file_path!r}, record_count={self.record_count})"
