"""What the specification lets other writers do."""

import gzip
import json
from datetime import date, datetime
from pathlib import Path

import calve
import pyarrow as pa
import pytest
from calve.exceptions import CalveError
from support.changes import local
from support.spec_tables import CODECS, SpecTable, column, partition_by

COLUMNS = [column(1, "id"), column(2, "kind", "string"), column(3, "n")]


def ids(table, row_filter="true", **options):
    return sorted(table.scan(row_filter, ("id",), **options).to_arrow()["id"].to_pylist())


def stored_metadata(table):
    return json.loads(local(table.refresh().metadata_location).read_text())


@pytest.mark.parametrize("codec", CODECS)
def test_avro_is_read_by_field_id_in_every_codec(tmp_path, codec):
    theirs = SpecTable(tmp_path, COLUMNS, [partition_by(2)], codec=codec)
    theirs.add({"id": [1, 2]}, partition=["a"])
    theirs.add({"id": [3]}, partition=["b"])
    table = theirs.publish()
    assert (ids(table), ids(table, "kind = 'b'")) == ([1, 2, 3], [3])


def test_inherited_numbers_and_version_1_entries_survive_a_rewrite(tmp_path):
    theirs = SpecTable(tmp_path, COLUMNS)
    theirs.add({"id": [1, 2]}, sequence=0)
    theirs.add({"id": [1, 3]}, sequence=1, keys=[1])
    theirs.add({"id": [3]}, sequence=1)
    table = theirs.publish()
    assert ids(table) == [2, 3]
    # Their list has no counts, so this writes every manifest anew.
    table.append(pa.table({"id": [1]}))
    assert ids(table) == [1, 2, 3]
    assert not {m[500] for m in theirs.manifests} & {*table.inspect.manifests()["path"].to_pylist()}


def test_equality_deletes_keep_to_their_scope(tmp_path):
    theirs = SpecTable(tmp_path, COLUMNS, [partition_by(2)], [partition_by(2, number=1001)], [])
    theirs.add({"id": [1, 2, 3], "n": [5, None, 6]}, 1, partition=["a"])
    theirs.add({"id": [11, 13], "n": [5, 6]}, 1, partition=["b"])
    theirs.add({"id": [21, 23], "n": [5, 6]}, 1, spec=1, partition=["a"])
    theirs.add({"id": [31], "n": [5]}, 1, spec=2)
    theirs.add({"id": [41], "n": [5]}, 2, partition=["a"])
    theirs.add({"n": [5, None]}, 2, partition=["a"], keys=[3])
    assert ids(theirs.publish()) == [3, 11, 13, 21, 23, 31, 41]
    theirs.add({"n": [6]}, 2, spec=2, keys=[3])
    assert ids(theirs.publish()) == [11, 21, 31, 41]
    theirs.evolve(COLUMNS[:2])
    assert ids(theirs.publish()) == [11, 21, 31, 41]


def test_zero_and_empty_text_are_partition_values(tmp_path):
    theirs = SpecTable(tmp_path, COLUMNS, [partition_by(2), partition_by(3, number=1001)])
    theirs.add({"id": [1]}, partition=["", 0])
    theirs.add({"id": [2]}, partition=[None, None])
    table = theirs.publish()
    table.append(pa.table({"id": [3], "kind": [""], "n": [0]}))
    assert ids(table, "kind = '' AND n = 0") == [1, 3]
    assert ids(table, "kind IS NULL OR n IS NULL") == [2]


def test_a_prefix_longer_than_the_partitions_rules_out_no_other_text(tmp_path):
    theirs = SpecTable(tmp_path, COLUMNS, [partition_by(2, "truncate[2]")])
    theirs.add({"id": [1, 2], "kind": ["abc", "abd"]}, partition=["ab"])
    table = theirs.publish()
    assert ids(table, "kind NOT LIKE 'abc%'") == [2]
    assert ids(table, "kind LIKE 'abc%'") == [1]
    assert table.scan("kind NOT LIKE 'ab%'").plan_files() == []


def test_paths_are_taken_literally(tmp_path):
    theirs = SpecTable(tmp_path, COLUMNS)
    for n, name in enumerate(["a%20b", "a b", "a+b", "a?b#c", "%2E%2E"]):
        theirs.add({"id": [n]}, name=name)
    assert ids(theirs.publish()) == [0, 1, 2, 3, 4]


def test_a_snapshot_may_lack_its_operation(tmp_path):
    theirs = SpecTable(tmp_path, COLUMNS)
    theirs.add({"id": [1]})
    table = theirs.publish({"total-records": "1"})
    table.append(pa.table({"id": [2]}))
    assert ids(table) == [1, 2]
    assert table.inspect.snapshots()["operation"].to_pylist() == ["overwrite", "append"]


@pytest.mark.parametrize("name", ["v1.gz.metadata.json", "v1.metadata.json.gz"])
def test_metadata_may_be_gzipped(tmp_path, name):
    theirs = SpecTable(tmp_path, COLUMNS)
    theirs.add({"id": [1]})
    plain = local(theirs.publish().metadata_location)
    plain.with_name(name).write_bytes(gzip.compress(plain.read_bytes()))
    plain.unlink()
    assert ids(calve.open_table(plain.with_name(name))) == [1]
    theirs.load().append(pa.table({"id": [2]}))
    assert ids(calve.open_table(theirs.root)) == [1, 2]


def test_columns_without_ids_go_by_the_mapping_and_never_by_position(tmp_path):
    theirs = SpecTable(tmp_path, COLUMNS)
    theirs.add({"n": [10], "id": [1]}, has_ids=False)
    with pytest.raises(CalveError, match="mapping"):
        ids(theirs.publish())
    mapping = [{"field-id": 1, "names": ["key", "id"]}, {"names": ["n"]}]
    theirs.metadata["properties"] = {"schema.name-mapping.default": json.dumps(mapping)}
    assert theirs.publish().scan().to_arrow().to_pylist() == [{"id": 1, "kind": None, "n": None}]


def test_time_travel_has_the_snapshots_columns(tmp_path):
    theirs = SpecTable(tmp_path, COLUMNS, [partition_by(2)])
    theirs.add({"id": [1], "n": [10]}, partition=["a"])
    theirs.evolve([column(1, "key"), column(4, "n")])
    table = theirs.publish()
    assert table.scan().to_arrow().to_pylist() == [{"key": 1, "n": None}]
    then = table.scan("kind = 'a'", snapshot_id=7).to_arrow()
    assert then.to_pylist() == [{"id": 1, "kind": "a", "n": 10}]


def test_a_date_may_be_promoted_to_a_timestamp(tmp_path):
    theirs = SpecTable(tmp_path, [COLUMNS[0], column(2, "at", "date")], [partition_by(2, "day")])
    theirs.add({"id": [1], "at": [date(1970, 1, 3)]}, partition=[2])
    theirs.metadata |= {"format-version": 3, "next-row-id": 0}
    theirs.evolve([COLUMNS[0], column(2, "at", "timestamp")])
    rows = theirs.publish().scan("at > '1970-01-02T23:00:00'").to_arrow()
    assert rows["at"].to_pylist() == [datetime(1970, 1, 3)]


@pytest.mark.parametrize(
    ("source", "transform"), [(1, "hilbert"), ([1, 3], "zorder"), ([1, 3], "bucket[16]")]
)
def test_an_unknown_transform_prunes_nothing_takes_no_rows_and_is_kept(tmp_path, source, transform):
    field = partition_by(source, transform)
    order = {key: value for key, value in field.items() if key not in ("name", "field-id")}
    order |= {"direction": "asc", "null-order": "nulls-last"}
    theirs = SpecTable(tmp_path, COLUMNS, [field])
    theirs.metadata |= {"format-version": 3, "next-row-id": 0, "default-sort-order-id": 1}
    theirs.metadata["sort-orders"] = [{"order-id": 1, "fields": [order]}]
    theirs.add({"id": [1, 2, 3]}, partition=[5])
    table = theirs.publish()
    assert [ids(table, f"id = {n}") for n in (1, 2, 3)] == [[1], [2], [3]]
    assert table.spec().fields[0].source_id == table.sort_order().fields[0].source_id == 1
    with pytest.raises(CalveError, match="unknown transform"):
        table.append(pa.table({"id": [4]}))
    table.transaction().set_properties(a="b").commit_transaction()
    for member in ("partition-specs", "sort-orders"):
        assert stored_metadata(table)[member] == theirs.metadata[member]


def test_words_may_be_in_capitals(tmp_path):
    theirs = SpecTable(tmp_path, COLUMNS)
    order = {"source-id": 1, "transform": "identity", "direction": "DESC"}
    order["null-order"] = "NULLS-FIRST"
    theirs.metadata["sort-orders"] = [{"order-id": 0, "fields": []}]
    theirs.metadata["sort-orders"].append({"order-id": 1, "fields": [order]})
    theirs.metadata["refs"] = {"main": {"snapshot-id": 7, "type": "BRANCH"}}
    theirs.add({"id": [1]})
    table = theirs.publish()
    table.append(pa.table({"id": [2]}))
    [kept] = stored_metadata(table)["sort-orders"][1]["fields"]
    assert kept == order | {"direction": "desc", "null-order": "nulls-first"}


def test_version_1_may_have_a_void_field_of_a_lost_column_and_no_uuid(tmp_path):
    theirs = SpecTable(tmp_path, COLUMNS, [partition_by(8, "void")])
    theirs.metadata["format-version"] = 1
    del theirs.metadata["table-uuid"]
    theirs.add({"id": [1]}, sequence=0, partition=[None])
    table = theirs.publish()
    table.append(pa.table({"id": [2]}))
    assert ids(table) == [1, 2]
    with pytest.raises(CalveError, match="UUID"):
        table.transaction().upgrade_table_version(2).commit_transaction()


@pytest.mark.parametrize(
    "listed, total, sequence",
    [(5, 3, 1), (3, 5, 1), (None, 5, 1), (3, None, 1), (2, 2, 0), (-1, -1, 1)],
    ids=["wrong list", "wrong summary", "no counts", "no total", "version 1", "uncounted"],
)
def test_a_count_trusts_no_single_total(tmp_path, listed, total, sequence):
    table = SpecTable(tmp_path, [column(1, "id")])
    table.add({"id": [1, 2, 3]}, sequence)
    table.manifests[0] |= {504: 1, 505: 0, 512: listed, 513: 0, 516: sequence}
    summary = {"operation": "append"} | ({"total-records": str(total)} if total else {})
    assert table.publish(summary).scan().count() == 3


def test_a_count_reads_no_manifest_if_the_totals_agree(tmp_path):
    table = SpecTable(tmp_path, [column(1, "id")])
    table.add({"id": [1, 2, 3]})
    table.manifests[0] |= {504: 1, 505: 0, 512: 3, 513: 0, 516: 1}
    summary = {"operation": "append", "total-records": "3"}
    Path(table.manifests[0][500]).unlink()
    assert table.publish(summary).scan().count() == 3
    table.manifests.clear()
    table.add({"id": [1, 2, 3]})
    table.add({"id": [2]}, sequence=2, keys=[1])
    for manifest, rows in zip(table.manifests, [3, 1], strict=True):
        manifest |= {504: 1, 505: 0, 512: rows, 513: 0, 516: 1}
    assert table.publish(summary).scan().count() == 2
