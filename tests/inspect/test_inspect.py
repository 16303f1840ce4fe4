"""The tables of `inspect` that come from manifests, beside PyIceberg's."""

import pyarrow as pa
import pytest
from support.changes import MERGE_ON_READ, frame, head, peer, usual
from support.equality_deletes import delete_keys


def assert_alike(table, name, *arguments):
    ours, theirs = (getattr(t.inspect, name)(*arguments) for t in (table.refresh(), peer(table)))
    assert (ours.schema.names, ours.num_rows > 0) == (theirs.schema.names, True)
    assert sorted(ours.to_pylist(), key=str) == sorted(theirs.to_pylist(), key=str)


@pytest.mark.parametrize("by", [None, "kind"])
def test_partitions_and_manifests(create, shared_catalog, by):
    table = create(range(4), [5], by=by, properties=MERGE_ON_READ)
    earlier = head(table)
    if not by:
        delete_keys(shared_catalog.load_table("db.t"), pa.table({"id": [3]}))
    table.delete("id IN (2, 5)")
    assert_alike(table, "manifests")
    assert table.inspect.manifests().schema == peer(table).inspect.manifests().schema
    assert_alike(table, "partitions")
    assert_alike(table, "partitions", earlier, "KIND = 'b'", False)


def test_partitions_of_several_specs(create):
    table = create([1, 2])
    assert table.inspect.partitions(row_filter="id > 2").num_rows == 0
    table.update_spec().add_field("n", "truncate[100]", "hundreds").commit()
    table.append(frame(usual([3, 14, 15])))
    for name in ("partitions", "manifests"):
        assert_alike(table, name)


def test_an_empty_table_has_none(create):
    inspect = create().inspect
    assert inspect.partitions().num_rows == inspect.manifests().num_rows == 0


def test_a_delete_file_is_listed_although_it_hits_nothing(create, shared_catalog):
    table = create([1])
    delete_keys(shared_catalog.load_table("db.t"), pa.table({"id": [3]}))
    table.refresh().delete("id = 1")
    assert table.inspect.files()["content"].to_pylist() == [2]
