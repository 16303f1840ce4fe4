"""The records of manifests and manifest lists."""

from __future__ import annotations

from enum import IntEnum
from itertools import zip_longest
from typing import TYPE_CHECKING, Any, ClassVar

from calve import _core, _values
from calve.exceptions import InvalidError
from calve.io._files import FileIO, read_whole
from calve.typedef import Record, _Enum
from calve.types import StructType

if TYPE_CHECKING:
    from typing_extensions import Self

UNASSIGNED_SEQ = -1


class DataFileContent(_Enum, IntEnum):
    DATA = 0
    POSITION_DELETES = 1
    EQUALITY_DELETES = 2


class ManifestContent(_Enum, IntEnum):
    DATA = 0
    DELETES = 1


class ManifestEntryStatus(_Enum, IntEnum):
    EXISTING = 0
    ADDED = 1
    DELETED = 2


class FileFormat(str, _Enum):
    AVRO = "AVRO"
    PARQUET = "PARQUET"
    ORC = "ORC"
    PUFFIN = "PUFFIN"

    @classmethod
    def _missing_(cls, value: object) -> FileFormat | None:
        return cls.__members__.get(str(value).upper())


class _NamedRecord:
    """Its annotations are its members, in the spec's order. One that is not given is None."""

    _names: ClassVar[tuple[str, ...]]

    def __init_subclass__(cls) -> None:
        cls._names = tuple(cls.__annotations__)

    def __init__(self, *data: Any) -> None:
        vars(self).update(zip_longest(self._names, data))

    @classmethod
    def from_args(cls, _table_format_version: int = 2, **arguments: Any) -> Self:
        return cls(*map(arguments.get, cls._names))

    def _members(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._names}

    def __getitem__(self, position: int) -> Any:
        return getattr(self, self._names[position])

    def __getstate__(self) -> dict[str, Any]:
        return self._members()

    def __eq__(self, other: Any) -> bool:
        return type(other) is type(self) and self._members() == other._members()

    def __repr__(self) -> str:
        shown = (
            f"{name}={value!r}" for name, value in self._members().items() if value is not None
        )
        return f"{type(self).__name__}({', '.join(shown)})"


class DataFile(_NamedRecord):
    """A data file or a delete file."""

    content: DataFileContent
    file_path: str
    file_format: FileFormat
    partition: Record
    record_count: int
    file_size_in_bytes: int
    column_sizes: dict[int, int]
    value_counts: dict[int, int]
    null_value_counts: dict[int, int]
    nan_value_counts: dict[int, int]
    lower_bounds: dict[int, bytes]
    upper_bounds: dict[int, bytes]
    key_metadata: bytes | None
    split_offsets: list[int] | None
    equality_ids: list[int] | None
    sort_order_id: int | None
    first_row_id: int | None
    referenced_data_file: str | None
    content_offset: int | None
    content_size_in_bytes: int | None
    spec_id: int

    @staticmethod
    def _from_core(members: dict[str, Any]) -> DataFile:
        members["content"] = DataFileContent(members["content"])
        members["file_format"] = FileFormat(members["file_format"])
        members["partition"] = Record(*members["partition"])
        return DataFile.from_args(**members)

    @staticmethod
    def _planned(task: _core.Task) -> DataFile:
        """A plan can hold very many files, so all but the path and sizes is fetched lazily."""
        file = object.__new__(DataFile)
        vars(file).update(
            file_path=task.path, record_count=task.rows, file_size_in_bytes=task.bytes, _task=task
        )
        return file

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            if name not in self._names or "_task" not in vars(self):
                raise AttributeError(f"a DataFile has no '{name}'")
            vars(self).update(vars(DataFile._from_core(self._task.file())) | vars(self))
            return vars(self)[name]

    def _for_core(self, partition_type: StructType) -> dict[str, Any]:
        fields, values = partition_type.fields, list(self.partition or ())
        if len(values) != len(fields):
            raise InvalidError(
                f"{self.file_path} has {len(values)} partition values, not {len(fields)}"
            )
        return self._members() | {
            "content": int(self.content or 0),
            "file_format": FileFormat(self.file_format or "PARQUET").value,
            "partition": [*map(_values.to_plain, (str(f.field_type) for f in fields), values)],
        }

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, DataFile)
            and self.file_path == other.file_path
            # Deletion vectors can share a Puffin file, so only the offset tells them apart.
            and self.content_offset == other.content_offset
        )

    def __hash__(self) -> int:
        return hash(self.file_path)

    def __repr__(self) -> str:
        return f"DataFile(file_path={self.file_path!r}, record_count={self.record_count})"


class ManifestEntry(_NamedRecord):
    status: ManifestEntryStatus
    snapshot_id: int
    sequence_number: int
    file_sequence_number: int
    data_file: DataFile


class PartitionFieldSummary(_NamedRecord):
    contains_null: bool
    contains_nan: bool | None
    lower_bound: bytes | None
    upper_bound: bytes | None


class ManifestFile(_NamedRecord):
    manifest_path: str
    manifest_length: int
    partition_spec_id: int
    content: ManifestContent
    sequence_number: int
    min_sequence_number: int
    added_snapshot_id: int
    added_files_count: int | None
    existing_files_count: int | None
    deleted_files_count: int | None
    added_rows_count: int | None
    existing_rows_count: int | None
    deleted_rows_count: int | None
    partitions: list[PartitionFieldSummary] | None
    key_metadata: bytes | None
    first_row_id: int | None

    @staticmethod
    def _from_core(members: dict[str, Any]) -> ManifestFile:
        members["content"] = ManifestContent(members["content"])
        members["partitions"] = [
            PartitionFieldSummary.from_args(**p) for p in members["partitions"]
        ]
        return ManifestFile.from_args(**members)

    def _for_core(self) -> dict[str, Any]:
        return self._members() | {"partitions": [p._members() for p in self.partitions or ()]}

    def has_added_files(self) -> bool:
        return self.added_files_count != 0

    def has_existing_files(self) -> bool:
        return self.existing_files_count != 0

    def fetch_manifest_entry(self, io: FileIO, discard_deleted: bool = True) -> list[ManifestEntry]:
        data = read_whole(io.new_input(self.manifest_path))
        entries = _core.read_manifest(data, self._for_core(), not discard_deleted)
        for entry in entries:
            entry["status"] = ManifestEntryStatus(entry["status"])
            entry["data_file"] = DataFile._from_core(entry["data_file"])
        return [ManifestEntry.from_args(**entry) for entry in entries]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ManifestFile) and self.manifest_path == other.manifest_path

    def __hash__(self) -> int:
        return hash(self.manifest_path)
