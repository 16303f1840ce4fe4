"""What a table's metadata file says. The core parses and checks it."""

from __future__ import annotations

import json
import secrets
from functools import cached_property
from typing import Any
from uuid import UUID, uuid4

from calve import _core
from calve._model import IcebergBaseModel, _member, _members, _to_json
from calve._name_mapping import NameMapping
from calve.exceptions import CalveError, InvalidError
from calve.io import FileIO, _files
from calve.manifest import DataFile
from calve.partitioning import PartitionSpec
from calve.schema import Schema
from calve.table.refs import MAIN_BRANCH, SnapshotRef
from calve.table.snapshots import MetadataLogEntry, Snapshot, SnapshotLogEntry, _now_ms
from calve.table.sorting import UNSORTED_SORT_ORDER, SortOrder
from calve.table.statistics import PartitionStatisticsFile, StatisticsFile
from calve.typedef import EMPTY_DICT, Identifier, Properties, _as_text
from calve.types import StructType

__all__ = [
    "INITIAL_SEQUENCE_NUMBER",
    "TableMetadata",
    "TableMetadataUtil",
    "TableMetadataV1",
    "TableMetadataV2",
    "TableMetadataV3",
    "new_table_metadata",
]

INITIAL_SEQUENCE_NUMBER = 0


class TableMetadata(IcebergBaseModel):
    """A view of the core's metadata. Each member is converted on first use, because there can be
    very many snapshots."""

    location: str = _member()
    table_uuid: UUID | None = _member(default=None)
    last_updated_ms: int = _member()
    last_column_id: int = _member()
    schemas: list[Schema] = _member()
    current_schema_id: int = _member()
    partition_specs: list[PartitionSpec] = _member()
    default_spec_id: int = _member()
    last_partition_id: int = _member()
    properties: dict[str, str] = _member()
    current_snapshot_id: int | None = _member(default=None)
    snapshots: list[Snapshot] = _member()
    snapshot_log: list[SnapshotLogEntry] = _member()
    metadata_log: list[MetadataLogEntry] = _member()
    sort_orders: list[SortOrder] = _member()
    default_sort_order_id: int = _member()
    refs: dict[str, SnapshotRef] = _member()
    statistics: list[StatisticsFile] = _member(default_factory=list)
    partition_statistics: list[PartitionStatisticsFile] = _member(default_factory=list)
    format_version: int = _member()
    last_sequence_number: int = _member(default=INITIAL_SEQUENCE_NUMBER)
    next_row_id: int | None = _member(default=None)

    def __init__(self, **given: Any) -> None:
        members = _members(type(self))
        document = {members[k].key if k in members else k: value for k, value in given.items()}
        version = {"format-version": _VERSIONS.index(type(self)) + 1}
        vars(self)["_native"] = self._from_json(version | document)._native

    @classmethod
    def _from_json(cls, document: Any) -> TableMetadata:
        defaults = {"last-updated-ms": _now_ms(), "table-uuid": uuid4()}
        return TableMetadataUtil.parse_raw(json.dumps(_to_json(defaults | document)))

    @cached_property
    def _native(self) -> _core.Table:
        """Only a copy lacks this at first."""
        return _core.parse_metadata(self.model_dump_json().encode())

    @cached_property
    def _document(self) -> dict[str, Any]:
        document: dict[str, Any] = json.loads(self._native.metadata_json())
        if document["current-snapshot-id"] == -1:
            del document["current-snapshot-id"]
        return document

    def _table(self, io: FileIO, name: Identifier = ("",), location: str = "") -> _core.Table:
        """Gives the core's table. One that the core has loaded keeps its own name and storage."""
        if self._native.metadata_location:
            return self._native
        identifier = _core.TableName(name[:-1], name[-1])
        return self._native.attached(identifier, location, _files.storage_of(io))

    def _file_for_core(self, file: DataFile) -> dict[str, Any]:
        spec_id = self.default_spec_id if file.spec_id is None else file.spec_id
        return file._for_core(self._partition_types[spec_id]) | {"spec_id": spec_id}

    @cached_property
    def _partition_types(self) -> dict[int, StructType]:
        return {spec.spec_id: spec.partition_type(self.schema()) for spec in self.partition_specs}

    @cached_property
    def _snapshots_by_id(self) -> dict[int | None, Snapshot]:
        return {snapshot.snapshot_id: snapshot for snapshot in self.snapshots}

    def schema(self) -> Schema:
        return next(each for each in self.schemas if each.schema_id == self.current_schema_id)

    def schema_by_id(self, schema_id: int) -> Schema | None:
        return next((each for each in self.schemas if each.schema_id == schema_id), None)

    def name_mapping(self) -> NameMapping | None:
        text = self.properties.get("schema.name-mapping.default")
        return NameMapping.model_validate_json(text) if text else None

    def spec(self) -> PartitionSpec:
        return self.specs()[self.default_spec_id]

    def specs(self) -> dict[int, PartitionSpec]:
        return {spec.spec_id: spec for spec in self.partition_specs}

    def specs_struct(self, spec_ids: set[int] | None = None) -> StructType:
        """Unites the partition fields of these specs, or of all."""
        chosen = self.specs() if spec_ids is None else spec_ids
        fields = {f.field_id: f for each in chosen for f in self._partition_types[each].fields}
        return StructType(
            *(fields[i].model_copy(update={"required": False}) for i in sorted(fields))
        )

    def sort_order(self) -> SortOrder:
        return self.sort_order_by_id(self.default_sort_order_id) or UNSORTED_SORT_ORDER

    def sort_order_by_id(self, sort_order_id: int) -> SortOrder | None:
        return next((each for each in self.sort_orders if each.order_id == sort_order_id), None)

    def snapshot_by_id(self, snapshot_id: int | None) -> Snapshot | None:
        return self._snapshots_by_id.get(snapshot_id)

    def snapshot_by_name(self, name: str | None) -> Snapshot | None:
        ref = self.refs.get(name or MAIN_BRANCH)
        return None if ref is None else self.snapshot_by_id(ref.snapshot_id)

    def current_snapshot(self) -> Snapshot | None:
        return self.snapshot_by_id(self.current_snapshot_id)

    def new_snapshot_id(self) -> int:
        return secrets.randbits(63)

    def next_sequence_number(self) -> int:
        return self.last_sequence_number + 1 if self.format_version > 1 else INITIAL_SEQUENCE_NUMBER


class TableMetadataV1(TableMetadata):
    @property
    def schema_(self) -> Schema:
        return self.schema()

    @property
    def partition_spec(self) -> list[dict[str, Any]]:
        return [field.model_dump() for field in self.spec().fields]

    def model_dump(self, **options: Any) -> Any:
        document = super().model_dump(**options)
        document.pop("last-sequence-number", None)
        return document | {
            "schema": self.schema_.model_dump(),
            "partition-spec": self.partition_spec,
        }

    def to_v2(self) -> TableMetadata:
        return TableMetadataUtil.parse_obj(self.model_dump() | {"format-version": 2})


class TableMetadataV2(TableMetadata): ...


class TableMetadataV3(TableMetadata): ...


_VERSIONS = [TableMetadataV1, TableMetadataV2, TableMetadataV3]


def _metadata_of(table: _core.Table) -> TableMetadata:
    metadata: TableMetadata = object.__new__(_VERSIONS[table.format_version - 1])
    vars(metadata)["_native"] = table
    return metadata


class TableMetadataUtil:
    @staticmethod
    def parse_raw(data: str) -> TableMetadata:
        try:
            return _metadata_of(_core.parse_metadata(data.encode()))
        except CalveError as error:  # The text need not be from a file, so no file is damaged.
            raise InvalidError(*error.args) from None

    @staticmethod
    def parse_obj(data: dict[str, Any]) -> TableMetadata:
        return TableMetadata.model_validate(data)


def _new_table(
    schema: Any,
    location: str | None,
    partition_spec: PartitionSpec,
    sort_order: SortOrder,
    properties: Properties,
) -> _core.NewTable:
    """In `partition_spec` and `sort_order`, an Arrow schema's columns have ids from 1."""
    texts = _as_text(properties)
    schema = Schema._of(schema, int(texts.get("format-version", 2)))
    return _core.NewTable(
        schema.model_dump_json(),
        str(location or ""),
        [field._term(schema) for field in PartitionSpec.model_validate(partition_spec).fields],
        [field._term(schema) for field in SortOrder.model_validate(sort_order).fields],
        texts,
        [schema._name_of(field_id) for field_id in schema.identifier_field_ids],
    )


def new_table_metadata(
    schema: Schema,
    partition_spec: PartitionSpec,
    sort_order: SortOrder,
    location: str,
    properties: Properties = EMPTY_DICT,
    table_uuid: UUID | None = None,
) -> TableMetadata:
    wanted = _new_table(schema, location, partition_spec, sort_order, properties)
    return _metadata_of(wanted.in_memory(str(table_uuid or uuid4())))
