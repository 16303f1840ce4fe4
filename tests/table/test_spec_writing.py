"""What the specification asks of the files that a change writes, read without calve."""

import json
import sqlite3
import struct
import zlib
from contextlib import closing

import fastavro
import pyarrow as pa
import pytest
from calve import types
from calve.catalog import load_catalog
from calve.exceptions import InvalidError
from calve.schema import Schema
from pyroaring import BitMap64
from support.changes import (
    COLUMNS,
    EVERYTHING,
    STYLES,
    assert_rows,
    frame,
    head,
    local,
    peer,
    reached,
    usual,
)


def read_avro(location):
    with local(location).open("rb") as file:
        return list(fastavro.reader(file))


def entries(table):
    """Each with its manifest's spec."""
    manifests = read_avro(table.refresh().current_snapshot().manifest_list)
    return [(m["partition_spec_id"], e) for m in manifests for e in read_avro(m["manifest_path"])]


def test_a_removed_entry_has_the_removers_snapshot_and_its_own_spec_and_numbers(create):
    table = create([1])
    table.update_spec().add_identity("kind").commit()
    table.append(frame(usual([2])))
    table.delete("id < 3")
    found = [
        (spec, e["status"], e["snapshot_id"], e["sequence_number"], e["data_file"]["partition"])
        for spec, e in sorted(entries(table), key=lambda pair: pair[0])
    ]
    assert found == [(0, 2, head(table), 1, {}), (1, 2, head(table), 2, {"kind": "a"})]


def test_a_file_has_one_deletion_vector_in_a_puffin_file(create):
    table = create(range(10), properties=STYLES["deletion-vectors"])
    for gone in (7, 2):
        table.delete(f"id = {gone}")
    live = [entry["data_file"] for _, entry in entries(table) if entry["status"] != 2]
    data, vector = sorted(live, key=lambda file: file["content"])
    puffin = local(vector["file_path"]).read_bytes()
    size, flags = struct.unpack("<ii", puffin[-12:-4])
    assert puffin[:4] == puffin[-16 - size : -12 - size] == puffin[-4:] == b"PFA1"
    assert (flags, len(puffin)) == (0, vector["file_size_in_bytes"])
    start, length = vector["content_offset"], vector["content_size_in_bytes"]
    assert json.loads(puffin[-12 - size : -12])["blobs"] == [
        {
            "type": "deletion-vector-v1",
            "fields": [2147483645],
            "snapshot-id": -1,
            "sequence-number": -1,
            "offset": start,
            "length": length,
            "properties": {"referenced-data-file": data["file_path"], "cardinality": "2"},
        }
    ]
    blob = puffin[start : start + length]
    body = blob[4:-4]
    assert blob == struct.pack(">I", len(body)) + body + struct.pack(">I", zlib.crc32(body))
    assert (body[:4].hex(), list(BitMap64.deserialize(body[4:]))) == ("d1d33964", [2, 7])
    assert (vector["referenced_data_file"], vector["record_count"]) == (data["file_path"], 2)


def test_a_partition_has_one_spelling_of_nan(catalog):
    odd = pa.array([0xFFF8_0000_0000_0001], pa.uint64()).view(pa.float64())
    table = catalog.create_table("db.t", pa.schema({"x": pa.float64()}))
    table.update_spec().add_identity("x").commit()
    table.append(pa.table({"x": odd}))
    [(_, entry)] = entries(table)
    assert struct.pack(">d", entry["data_file"]["partition"]["x"]).hex() == "7ff8000000000000"


def test_relative_directories_start_at_the_table(create, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = create([1], [2], properties={"write.data.path": "rows/new", "write.metadata.path": "m"})
    table.maintain(**EVERYTHING)
    root = local(table.location())
    assert {path.parent for path in reached(table)} == {root / "rows/new", root / "m"}
    assert_rows(table, usual([1, 2]))


def test_the_properties_of_a_column_follow_it(create):
    metrics, bloom = "write.metadata.metrics.column.", "write.parquet.bloom-filter-enabled.column."
    given = {f"{metrics}kind": "none", f"{metrics}id": "full", f"{bloom}n": "true"}
    table = create(properties=given)
    table.update_schema().rename_column("kind", "secret").delete_column("n").commit()
    kept = {key: value for key, value in table.properties.items() if ".column." in key}
    assert kept == {f"{metrics}secret": "none", f"{metrics}id": "full"}
    table.append(pa.table({"id": [1], "secret": ["hush"]}))
    [task] = peer(table).scan().plan_files()
    assert list(task.file.lower_bounds) == [1]


@pytest.mark.parametrize(
    "flags",
    [
        ["--add", "m.key.c int"],
        ["--drop", "m.key.b"],
        ["--rename", "m.key.b=c"],
        ["--widen", "m.key.a long"],
        ["--make-optional", "m.key"],
    ],
)
def test_the_keys_of_a_map_cannot_change(calve, flags):
    calve.export("SELECT MAP {{a: 1, b: 1}: 1, {a: 1, b: 2}: 2} AS m")
    calve.refuses("alter", "db.t", *flags, saying=["keys", "'m'"])


def required(number, name, kind):
    return types.NestedField(number, name, kind, required=True)


@pytest.mark.parametrize(
    "column",
    [
        required(2, "x", types.DoubleType()),
        types.NestedField(1, "s", types.StructType(required(2, "x", types.LongType()))),
        required(1, "l", types.ListType(2, types.LongType(), element_required=True)),
    ],
    ids=["double", "in an optional struct", "in a list"],
)
def test_an_identifier_field_is_a_value_that_every_row_has(catalog, column):
    with pytest.raises(InvalidError, match="identifier field"):
        catalog.create_table("db.t", Schema(column, identifier_field_ids=[2]))
    inner = required(1, "s", types.StructType(required(2, "x", types.LongType())))
    table = catalog.create_table("db.t", Schema(inner, identifier_field_ids=[2]))
    assert peer(table).schema().identifier_field_names() == {"s.x"}


def test_a_sql_catalog_may_be_older_than_views(shared_catalog, tmp_path):
    with closing(sqlite3.connect(tmp_path / "catalog.db")) as database:
        names = "catalog_name, table_namespace, table_name"
        columns = f"{names}, metadata_location, previous_metadata_location"
        database.execute("DROP TABLE iceberg_tables")
        database.execute(f"CREATE TABLE iceberg_tables ({columns}, PRIMARY KEY ({names}))")
    catalog = load_catalog("default", **shared_catalog.properties)
    catalog.create_table("db.old", COLUMNS).append(frame(usual([1])))
    catalog.rename_table("db.old", "db.t")
    assert catalog.list_tables("db") == [("db", "t")]
    assert_rows(catalog.load_table("db.t"), usual([1]))
    catalog.drop_table("db.t")
    assert catalog.list_tables("db") == []
