"""Commits equality deletes, as Flink does. Neither calve nor PyIceberg writes them."""

import uuid

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg import manifest
from pyiceberg.io.pyarrow import schema_to_pyarrow
from pyiceberg.table import Table
from pyiceberg.table.update import AddSnapshotUpdate, SetSnapshotRefUpdate
from pyiceberg.typedef import Record


class DeleteManifestWriter(manifest.ManifestWriterV2):
    def content(self) -> manifest.ManifestContent:
        return manifest.ManifestContent.DELETES

    @property
    def _meta(self) -> dict[str, str]:
        return super()._meta | {"content": "deletes"}


def delete_keys(table: Table, keys: pa.Table) -> None:
    """The table is unpartitioned, of version 2, and on a local disk."""
    parent = table.refresh().current_snapshot()
    assert parent is not None
    snapshot_id, sequence = table.metadata.new_snapshot_id(), table.last_sequence_number + 1
    stem = f"{table.location()}/{{}}/{uuid.uuid4()}-{{}}".format
    columns = table.schema().select(*keys.column_names)
    path = stem("data", "deletes.parquet")
    with table.io.new_output(path).create() as stream:
        pq.write_table(keys.cast(schema_to_pyarrow(columns)), stream)
    file = manifest.DataFile.from_args(
        content=manifest.DataFileContent.EQUALITY_DELETES,
        file_path=path,
        file_format=manifest.FileFormat.PARQUET,
        partition=Record(),
        record_count=len(keys),
        file_size_in_bytes=len(table.io.new_input(path)),
        equality_ids=[field.field_id for field in columns.fields],
    )
    output = table.io.new_output(stem("metadata", "manifest.avro"))
    with DeleteManifestWriter(table.spec(), table.schema(), output, snapshot_id, "null") as writer:
        writer.add(manifest.ManifestEntry.from_args(snapshot_id=snapshot_id, data_file=file))
    output = table.io.new_output(stem("metadata", "list.avro"))
    ids = snapshot_id, parent.snapshot_id, sequence
    with manifest.write_manifest_list(2, output, *ids, "null") as listing:
        listing.add_manifests([writer.to_manifest_file(), *parent.manifests(table.io)])
    snapshot = {
        "snapshot-id": snapshot_id,
        "parent-snapshot-id": parent.snapshot_id,
        "sequence-number": sequence,
        "manifest-list": output.location,
        "summary": {"operation": "delete"},
        "schema-id": table.schema().schema_id,
    }
    move = {"ref-name": "main", "type": "branch", "snapshot-id": snapshot_id}
    add = AddSnapshotUpdate.model_validate({"snapshot": snapshot})
    table._do_commit((add, SetSnapshotRefUpdate.model_validate(move)), ())
