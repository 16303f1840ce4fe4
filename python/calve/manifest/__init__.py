"""Manifests and manifest lists, which the core reads and writes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from calve import _core
from calve.exceptions import InvalidError
from calve.io import InputFile, OutputFile, _files
from calve.manifest._records import (
    UNASSIGNED_SEQ,
    DataFile,
    DataFileContent,
    FileFormat,
    ManifestContent,
    ManifestEntry,
    ManifestEntryStatus,
    ManifestFile,
    PartitionFieldSummary,
)
from calve.partitioning import PartitionSpec
from calve.schema import Schema

if TYPE_CHECKING:
    from typing_extensions import Self as _Self

__all__ = [
    "UNASSIGNED_SEQ",
    "DataFile",
    "DataFileContent",
    "FileFormat",
    "ManifestContent",
    "ManifestEntry",
    "ManifestEntryStatus",
    "ManifestFile",
    "ManifestListWriter",
    "ManifestWriter",
    "PartitionFieldSummary",
    "clear_manifest_cache",
    "read_manifest_list",
    "write_manifest",
    "write_manifest_list",
]


def read_manifest_list(input_file: InputFile) -> Iterator[ManifestFile]:
    listed = _core.read_manifest_list(_files.read_whole(input_file), input_file.location)
    return map(ManifestFile._from_core, listed)


def clear_manifest_cache() -> None:
    """Does nothing: these functions read a manifest anew each time."""


class _Writer:
    """Collects records, and writes its file when its `with` block ends normally."""

    def __init__(self, format_version: int, output_file: OutputFile, snapshot_id: int) -> None:
        if format_version not in (1, 2):
            raise InvalidError(f"cannot write format version {format_version} by hand")
        self.version, self._output, self._snapshot_id = format_version, output_file, snapshot_id
        self._records: list[dict[str, Any]] = []
        self.closed = False

    def _add(self, record: dict[str, Any]) -> None:
        if self.closed:
            raise RuntimeError(f"{self._output.location} is closed")
        self._records.append(record)

    def tell(self) -> int:
        """Gives the size that the file would have now. It encodes all of it for that."""
        return len(self._encode()) if self._records else 0

    def _encode(self) -> bytes:
        raise NotImplementedError

    def __enter__(self) -> _Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        self.closed = True
        if kind is None:
            data = self._encode()
            with self._output.create(overwrite=True) as stream:
                stream.write(data)


class ManifestWriter(_Writer):
    def __init__(
        self,
        version: int,
        spec: PartitionSpec,
        schema: Schema,
        output: OutputFile,
        snapshot_id: int,
    ) -> None:
        super().__init__(version, output, snapshot_id)
        self._spec, self._schema = spec, schema
        self._partition_type = spec.partition_type(schema)

    def add_entry(self, entry: ManifestEntry) -> ManifestWriter:
        file = entry.data_file._for_core(self._partition_type)
        file["spec_id"] = self._spec.spec_id
        self._add(entry._members() | {"status": int(entry.status), "data_file": file})
        return self

    def _add_as(self, status: ManifestEntryStatus, entry: ManifestEntry, **more: Any) -> _Self:
        self.add_entry(ManifestEntry.from_args(**entry._members() | {"status": status} | more))
        return self

    def add(self, entry: ManifestEntry) -> ManifestWriter:
        number = None if entry.sequence_number == UNASSIGNED_SEQ else entry.sequence_number
        more = {"sequence_number": number, "file_sequence_number": None}
        return self._add_as(ManifestEntryStatus.ADDED, entry, snapshot_id=self._snapshot_id, **more)

    def delete(self, entry: ManifestEntry) -> ManifestWriter:
        return self._add_as(ManifestEntryStatus.DELETED, entry, snapshot_id=self._snapshot_id)

    def existing(self, entry: ManifestEntry) -> ManifestWriter:
        return self._add_as(ManifestEntryStatus.EXISTING, entry)

    def _write(self) -> tuple[bytes, dict[str, Any]]:
        if not self._records:
            raise InvalidError("a manifest needs an entry")
        table = self.version, self._schema.model_dump_json(), self._spec.model_dump_json()
        return _core.write_manifest(*table, self._output.location, self._snapshot_id, self._records)

    def _encode(self) -> bytes:
        return self._write()[0]

    def to_manifest_file(self) -> ManifestFile:
        self.closed = True
        manifest = ManifestFile._from_core(self._write()[1])
        manifest.sequence_number = UNASSIGNED_SEQ
        if manifest.min_sequence_number is None:
            manifest.min_sequence_number = UNASSIGNED_SEQ
        return manifest


class ManifestListWriter(_Writer):
    def __init__(
        self, version: int, output: OutputFile, snapshot_id: int, parent_id: int | None, number: int
    ) -> None:
        super().__init__(version, output, snapshot_id)
        self._parent_id, self._sequence_number = parent_id, number

    def add_manifests(self, manifest_files: Iterable[ManifestFile]) -> ManifestListWriter:
        for manifest in manifest_files:
            members = manifest._for_core()
            for name in ("sequence_number", "min_sequence_number"):
                if members[name] == UNASSIGNED_SEQ:
                    members[name] = self._sequence_number
            self._add(members)
        return self

    def _encode(self) -> bytes:
        snapshot = self._snapshot_id, self._parent_id, self._sequence_number
        return _core.write_manifest_list(
            self.version, self._output.location, *snapshot, self._records
        )


def write_manifest(
    format_version: int,
    spec: PartitionSpec,
    schema: Schema,
    output_file: OutputFile,
    snapshot_id: int,
    avro_compression: str = "deflate",
) -> ManifestWriter:
    """The file is compressed with deflate, whatever `avro_compression` says."""
    return ManifestWriter(format_version, spec, schema, output_file, snapshot_id)


def write_manifest_list(
    format_version: int,
    output_file: OutputFile,
    snapshot_id: int,
    parent_snapshot_id: int | None,
    sequence_number: int | None,
    avro_compression: str = "deflate",
) -> ManifestListWriter:
    if sequence_number is None and format_version > 1:
        raise InvalidError("a manifest list needs a sequence number")
    return ManifestListWriter(
        format_version, output_file, snapshot_id, parent_snapshot_id, sequence_number or 0
    )
