"""Schemas, layouts, properties, refs, rollback, drop, and the scan of what was appended."""

import inspect
import json
import time
from datetime import UTC, date, datetime
from decimal import Decimal
from importlib import import_module
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from calve import types
from calve.exceptions import InvalidError, NoSuchTableError
from calve.transforms import BucketTransform, IdentityTransform
from support.appends import append
from support.appends import types as column_types
from support.changes import (
    MERGE_ON_READ,
    assert_rows,
    data_paths,
    frame,
    head,
    lineage,
    peer,
    read_with_calve,
    read_with_pyiceberg,
    stored,
    usual,
)


def alter(calve, *flags):
    calve.run("alter", "db.t", *flags)


def test_a_column_with_the_id_zero_is_like_any_other(calve, catalog, create):
    path = Path(create(name="db.draft").metadata_location.removeprefix("file://"))
    catalog.drop_table("db.draft")
    metadata = json.loads(path.read_text())
    for field in metadata["schemas"][0]["fields"]:
        field["id"] -= 1
    from_zero = path.with_name("00001-zero.metadata.json")
    from_zero.write_text(json.dumps(metadata))
    table = catalog.register_table("db.t", str(from_zero))

    table.append(frame(usual([1])))
    append(calve, [{"id": 2, "more": 3}], "--evolve")
    with pytest.raises(InvalidError, match="missing"):
        table.refresh().update_schema().delete_column("missing").commit()
    table.refresh().update_schema().move_first("more").move_after("n", "id").commit()
    ids = [(field.name, field.field_id) for field in table.refresh().schema().fields]
    assert ids == [("more", 4), ("id", 0), ("n", 2), ("kind", 1)]
    expected = [(None, 1, 10, "b"), (3, 2, None, None)]
    assert_rows(table, expected, readers=(read_with_calve, read_with_pyiceberg))


def test_columns_change_in_one_commit_and_files_stay(calve, create):
    table = create(range(2))
    files, first, versions = data_paths(table), head(table), len(table.metadata.metadata_log)
    # A new column with a dropped one's name does not get its values.
    alter(calve, "--drop", "kind", "--add", "kind int", "--rename", "id=key", "--widen", "n long")
    assert column_types(calve) == {"key": "long", "n": "long", "kind": "int"}
    assert data_paths(table) == files
    assert len(table.metadata.metadata_log) == versions + 1
    append(calve, [{"key": 2, "n": 2**40, "kind": 1}])
    table.refresh().delete("n = 10")
    assert_rows(table, [(0, 0, None), (2, 2**40, 1)])
    assert_rows(table, usual(range(2)), first)


def test_fields_within_structs_lists_and_maps(calve, catalog):
    calve.export("SELECT 1 AS id, {a: 1, b: 2} AS s, [{c: 1.5::FLOAT}] AS l, MAP {1: 2} AS m")
    table = catalog.load_table("db.t")
    alter(calve, "--add", "s.z string", "--drop", "s.a", "--rename", "s.b=bee")
    with table.update_schema() as update:
        update.add_column(("l", "d"), types.ListType(1, types.IntegerType(), False), doc="new")
        update.update_column("l.element.c", types.DoubleType())
        update.update_column(("m", "value"), types.LongType())
        update.move_first("s.z").move_after("id", "s").move_before("m", "l")
    table.maintain()
    row = {"s": {"z": None, "bee": 2}, "id": 1, "m": [(1, 2)], "l": [{"c": 1.5, "d": None}]}
    for read in (read_with_calve, read_with_pyiceberg):
        assert json.dumps(read(table).to_pylist()) == json.dumps([row])
    assert peer(table).schema().find_field("l.element.d").doc == "new"


def test_the_schema_evolves_as_it_does_in_pyiceberg(catalog, shared_catalog):
    start = pa.schema([pa.field("id", pa.int32(), False), ("p", pa.decimal128(5, 2)), ("x", "f4")])
    wider = pa.schema({"id": pa.int64(), "s": pa.struct({"a": pa.list_(pa.int8())}), "x": "f8"})
    schemas = []
    for package, each in {"calve": catalog, "pyiceberg": shared_catalog}.items():
        kinds = import_module(f"{package}.types")
        table = each.create_table(f"db.{package}", start)
        with table.update_schema() as update:
            update.set_identifier_fields("id")
            update.update_column("p", kinds.DecimalType(9, 2), doc="price")
            update.rename_column("p", "price").add_column("note", kinds.StringType())
        with table.update_schema(allow_incompatible_changes=True) as update:
            update.add_column("must", kinds.LongType(), required=True).set_identifier_fields()
        table.update_schema().make_column_optional("must").union_by_name(wider).commit()
        schemas.append(shared_catalog.load_table(f"db.{package}").schema())
    assert schemas[0] == schemas[1]


def test_a_widened_partition_column_still_prunes_and_compacts(calve, create):
    table = create([1, 2], by="n")
    alter(calve, "--widen", "n long")
    table.refresh().append(frame(usual([1, 3])))
    assert calve.ids("--filter", "n = 10") == [1, 1]
    table.maintain()
    assert len(data_paths(table)) == 3
    assert_rows(table, usual([1, 1, 2, 3]))


def test_the_name_mapping_follows_the_schema(calve, shared_catalog, catalog, tmp_path):
    def bring(name, **columns):
        pq.write_table(pa.table(columns), tmp_path / name)
        shared_catalog.load_table("db.t").add_files([f"file://{tmp_path / name}"])

    shared_catalog.create_table("db.t", pa.schema({"id": pa.int64(), "old": pa.int64()}))
    bring("first.parquet", id=[1], old=[1])
    alter(calve, "--rename", "id=key", "--add", "s struct<a: long>")
    bring("second.parquet", key=[2], s=[{"a": 2}])
    alter(calve, "--drop", "old", "--add", "old long")
    rows = read_with_calve(catalog.load_table("db.t")).sort_by("key").to_pydict()
    assert rows == {"key": [1, 2], "s": [None, {"a": 2}], "old": [None, None]}


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--add", "kind int"], "'kind' already"),
        (["--add", "x varchar2"], "varchar2"),
        (["--add", "n.x int"], "no struct"),
        (["--add", "x int default 1"], "format version 3"),
        (["--add", "x timestamp_ns"], "format version 3"),
        (["--add", "x int not null"], "cannot be required"),
        (["--drop", "nope"], "'nope'"),
        (["--drop", "kind"], "partitioning needs column 'kind'"),
        (["--rename", "n=id"], "'id'"),
        (["--rename", "n="], "needs a name"),
        (["--widen", "id int"], "cannot change from long to int"),
        (["--widen", "n string"], "cannot change"),
        (["--partition-by", "month(id)"], "month"),
        (["--order-by", "nope"], "'nope'"),
        (["--format-version", "1"], "format version"),
        (["--format-version", "4"], "format version"),
        (["--property", "gc.enabled=perhaps"], "gc.enabled"),
        (["--tag", "main"], "name of a branch"),
        (["--tag", "x", "--snapshot", "5"], "no snapshot 5"),
        (["--drop-ref", "main"], "main"),
        (["--drop-ref", "nope"], "'nope'"),
    ],
)
def test_one_bad_alteration_stops_them_all(calve, create, flags, words):
    table = create([1], by="kind")
    before = stored(table)
    calve.refuses("alter", "db.t", "--property", "a=b", *flags, saying=[words])
    assert stored(table) == before


def test_a_required_column_becomes_optional(calve, catalog):
    table = catalog.create_table("db.t", pa.schema([pa.field("id", pa.int64(), False)]))
    with pytest.raises(InvalidError, match="'id'"):
        table.append(pa.table({"id": [1, None]}))
    alter(calve, "--make-optional", "id")
    table.append(pa.table({"id": [1, None]}))
    assert_rows(table, [(1,), (None,)])
    with pytest.raises(InvalidError, match="cannot become required"):
        table.update_schema().update_column("id", required=True).commit()


def test_a_default_is_kept_as_it_was_written(calve, create):
    table = create([0])
    additions = ["--add", 's string default "Not Known"', "--add", "b boolean default TRUE"]
    rate = Decimal("-0.123456789012345678")
    additions += ["--add", f"rate decimal(38,18) default {rate}", "--add", "v string default 1.10"]
    alter(calve, "--format-version", 3, *additions)
    for column in ("t string default 'n/a' not null", "t string default 'x', u int"):
        calve.refuses("alter", "db.t", "--add", column, saying=["comes last"])
    calve.refuses("alter", "db.t", "--add", "k int not null default null", saying=["required"])
    assert_rows(table.refresh(), [(*row, "Not Known", True, rate, "1.10") for row in usual([0])])


def test_a_union_finds_a_column_with_a_reserved_name(catalog):
    table = catalog.create_table("db.t", pa.schema({"#pos": pa.int64()}))
    table.update_schema().union_by_name(pa.schema({"pos": pa.int64(), "row": pa.int64()})).commit()
    assert table.schema().column_names == ["#pos", "row"]


def test_a_column_that_an_append_adds_enters_the_name_mapping(calve, create):
    table, key = create([0]), "schema.name-mapping.default"
    alter(calve, "--property", key + '=[{"field-id": 1, "names": ["id"]}]')
    append(calve, '{"id": 1, "new": 2}', "--evolve")
    assert {"field-id": 4, "names": ["new"]} in json.loads(table.refresh().properties[key])


def test_a_time_means_the_same_snapshot_to_a_scan_and_a_rollback(calve, create):
    table = create([0])
    alter(calve, "--branch", "audit")
    table.refresh().append(frame(usual([1])), branch="audit")
    time.sleep(0.01)
    unpublished = datetime.now(UTC).isoformat()
    time.sleep(0.01)
    alter(calve, "--branch", "main", "--ref", "audit")
    assert (calve.ids(), calve.ids("--as-of", unpublished)) == ([0, 1], [0])
    calve.roll_back("db.t", "--as-of", unpublished)
    assert calve.ids() == [0]


def test_an_upgrade_brings_lineage_defaults_and_nanoseconds(calve, create):
    table = create([0, 1])
    additions = ["--add", "s string default 'it''s'", "--add", "k int not null default -1"]
    alter(calve, "--format-version", 3, *additions)
    with table.refresh().update_schema() as update:
        update.add_column("day", types.DateType(), default_value=date(2026, 1, 2))
        update.add_column("price", types.DecimalType(5, 2), default_value=Decimal("1.50"))
    table.update_schema().set_default_value("k", 7).commit()
    table.append(pa.table({"id": [2]}))
    rest = date(2026, 1, 2), Decimal("1.50")
    expected = [(*row, "it's", -1, *rest) for row in usual([0, 1])]
    expected.append((2, None, None, "it's", 7, *rest))
    assert_rows(table, expected)
    numbered = lineage(table)
    assert sorted(row_id for row_id, _ in numbered.values()) == [0, 1, 2]
    table.maintain()
    assert lineage(table) == numbered
    assert_rows(table, expected)

    alter(calve, "--add", "at timestamp_ns")
    table.upsert(pa.table({"id": [0, 1], "at": pa.array([1, 2], pa.timestamp("ns"))}), ["id"])
    table.delete("at = '1970-01-01T00:00:00.000000002'")
    for read in (read_with_calve, read_with_pyiceberg):
        assert read(table).sort_by("id")["at"].cast("int64").to_pylist() == [1, None]


def test_partitioning_evolves_and_every_layout_takes_deletes(calve, create, style):
    table = create(range(4), properties=style)
    alter(calve, "--partition-by", "kind")
    table.append(frame(usual(range(4, 8))))
    with table.refresh().update_spec() as update:
        update.add_field("id", BucketTransform(2), "half").rename_field("kind", "sort")
    table.append(frame(usual(range(8, 12))))
    table.update_spec().remove_field("sort").commit()
    assert [(f.field_id, f.name) for f in peer(table).spec().fields] == [(1001, "half")]
    table.delete("id IN (0, 5, 10)")
    table.upsert(frame([(1, "c", 0), (6, "c", 0)]), ["id"])
    expected = [(1, "c", 0), (6, "c", 0), *usual([2, 3, 4, 7, 8, 9, 11])]
    assert_rows(table, expected)
    table.maintain()
    assert_rows(table, expected)
    assert calve.ids("--filter", "kind = 'a'") == [2, 4, 8]


def test_the_column_of_an_old_partitioning_is_dropped(calve, create, style):
    table = create(range(4), range(4, 8), by="kind", properties=style)
    alter(calve, "--drop", "kind", "--partition-by", "")
    table.refresh().delete("id = 2")
    table.maintain(older_than="0s")
    assert calve.ids() == [0, 1, 3, 4, 5, 6, 7]


def test_a_new_sort_order_holds_for_later_files(calve, create):
    table = create()
    alter(calve, "--order-by", "kind DESC, id")
    table.append(frame(usual(range(4))))
    table.update_sort_order().desc("id", IdentityTransform()).commit()
    table.append(frame(usual(range(4, 8))))
    orders = sorted(pq.read_table(path)["id"].to_pylist() for path in data_paths(table))
    assert orders == [[1, 3, 0, 2], [7, 6, 5, 4]]


def test_properties(calve, create):
    table = create()
    alter(calve, "--property", "a=b=c", "--property", "d=")
    table.transaction().set_properties({"e": 1}, f="g").remove_properties("d").commit_transaction()
    alter(calve, "--unset-property", "f")
    ours = {key: value for key, value in peer(table.refresh()).properties.items() if len(key) == 1}
    assert ours == {"a": "b=c", "e": "1"}
    calve.refuses("alter", "db.t", status=2, saying=["name something"])


def test_a_branch_takes_every_kind_of_write_and_leaves_main(calve, create, style):
    table = create(range(4), properties=style)
    first = head(table)
    alter(calve, "--tag", "start")
    table.delete("id = 0", branch="side")
    table.upsert(frame([(1, "x", 0)]), ["id"], branch="side")
    calve.export("SELECT 7 AS id", ifDirExists="append", branch="side")
    calve.run("delete", "db.t", "--filter", "id = 2", "--branch", "side")
    table.append(frame(usual([4])))
    refs = peer(table).refs()
    assert_rows(table, usual(range(5)))
    assert_rows(table, [(1, "x", 0), *usual([3]), (7, None, None)], refs["side"].snapshot_id)
    assert (refs["start"].snapshot_id, refs["start"].snapshot_ref_type.value) == (first, "tag")
    alter(calve, "--branch", "main", "--ref", "side", "--force", "--drop-ref", "start")
    table.manage_snapshots().remove_branch("side").commit()
    assert calve.ids() == [1, 3, 7]
    assert list(peer(table).refs()) == ["main"]


def test_rollback(calve, create):
    table = create([0], [1], [2])
    first, second, third = table.snapshots()
    calve.roll_back("db.t", "--snapshot", second.snapshot_id)
    assert_rows(table, usual([0, 1]))
    with pytest.raises(InvalidError, match="not an ancestor"):
        table.manage_snapshots().rollback_to_snapshot(third.snapshot_id).commit()
    table.manage_snapshots().rollback_to_timestamp(second.timestamp_ms).commit()
    assert head(table) == first.snapshot_id
    table.manage_snapshots().set_current_snapshot(third.snapshot_id).commit()
    moment = datetime.fromtimestamp(second.timestamp_ms / 1000 + 0.0005, UTC)
    assert calve.roll_back("db.t", "--as-of", moment.isoformat()) == second.snapshot_id
    table.append(frame(usual([3])))
    assert_rows(table, usual([0, 1, 3]))
    calve.refuses("rollback", "db.t", status=2, saying=["--snapshot"])
    calve.refuses("rollback", "db.t", "--snapshot", 5, saying=["no snapshot 5"])
    calve.refuses("rollback", "db.t", "--as-of", "2001-01-01", saying=["as old as"])
    calve.refuses("rollback", "db.t", "--ref", "nope", saying=["'nope'"])


def test_drop_leaves_the_files_and_purge_only_what_is_not_its_own(calve, create, catalog):
    table = create([0])
    files = stored(table)
    calve.run("drop", "db.t")
    assert stored(table) == files
    calve.refuses("drop", "db.t", saying=["db.t"])
    table = create(range(4), [4], properties=MERGE_ON_READ)
    table.delete("id = 1")
    table.delete("id = 4")
    calve.run("drop", "db.t", "--purge")
    assert stored(table) == files
    with pytest.raises(NoSuchTableError):
        catalog.purge_table("db.t")


def test_a_table_that_shares_its_files_is_not_purged(calve, create):
    table = create([0], properties={"gc.enabled": "false"})
    calve.refuses("drop", "db.t", "--purge", saying=["gc.enabled"])
    assert_rows(table, usual([0]))


def test_the_rows_appended_between_two_snapshots(calve, create):
    table = create([0], [1, 2], properties={"commit.manifest.min-count-to-merge": "2"})
    first, second = (snapshot.snapshot_id for snapshot in table.snapshots())
    table.delete("id = 1")
    table.maintain()
    table.overwrite(frame(usual([8])), "id = 0")
    table.append(frame(usual([9])), branch="side")
    table.append(frame(usual([3, 4])))

    def ids(each, **options):
        return sorted(each.incremental_append_scan(**options).to_arrow()["id"].to_pylist())

    for each in (table, peer(table)):
        assert ids(each, from_snapshot_id_exclusive=first) == [1, 2, 3, 4]
        assert ids(each, from_snapshot_id_exclusive=first, row_filter="kind = 'a'") == [2, 4]
        assert ids(each, to_snapshot_id_inclusive=second) == [0, 1, 2]
    assert table.incremental_append_scan().from_snapshot_id_inclusive(second).count() == 4
    assert calve.ids("--since", second, "--ref", "side") == [9]
    assert calve.ids("--since", head(table)) == []
    calve.refuses("scan", "db.t", "--since", "", saying=["not a kept ancestor"])
    table.maintenance.expire_snapshots().by_id(first).commit()
    assert calve.ids("--since", first) == [1, 2, 3, 4]
    # What an expired snapshot appended is no longer known.
    table.maintenance.expire_snapshots().by_id(second).commit()
    calve.refuses("scan", "db.t", "--since", first, saying=["expired"])


SHARED_METHODS = {
    "table.Table": "append overwrite dynamic_partition_overwrite delete upsert transaction "
    "update_schema update_spec update_sort_order manage_snapshots incremental_append_scan",
    "table.Transaction": "append overwrite dynamic_partition_overwrite delete upsert "
    "update_schema update_sort_order set_properties remove_properties upgrade_table_version "
    "commit_transaction",
    "table.update.schema.UpdateSchema": "add_column delete_column rename_column update_column "
    "make_column_optional set_default_value set_identifier_fields union_by_name move_first "
    "move_before move_after case_sensitive commit",
    "table.update.spec.UpdateSpec": "add_field add_identity remove_field rename_field commit",
    "table.update.sorting.UpdateSortOrder": "asc desc commit",
    "table.update.snapshot.ManageSnapshots": "create_tag remove_tag create_branch remove_branch "
    "set_current_snapshot rollback_to_snapshot rollback_to_timestamp commit",
    "table.update.snapshot.ExpireSnapshots": "by_id by_ids older_than commit",
    "table.maintenance.MaintenanceTable": "expire_snapshots",
    "catalog.Catalog": "drop_table purge_table update_namespace_properties",
}


@pytest.mark.parametrize("path", SHARED_METHODS)
def test_names_and_signatures_are_pyicebergs(path):
    module, name = path.rsplit(".", 1)

    def parameters(package, method):
        call = getattr(getattr(import_module(f"{package}.{module}"), name), method)
        return [p for p in inspect.signature(call).parameters.values() if p.name[0] != "_"]

    def text(default):
        return str(getattr(default, "name", default))

    for method in SHARED_METHODS[path].split():
        pairs = zip(parameters("calve", method), parameters("pyiceberg", method), strict=True)
        for ours, theirs in pairs:
            assert (ours.name, ours.kind) == (theirs.name, theirs.kind), method
            assert theirs.default is theirs.empty or text(ours.default) == text(theirs.default)
