"""Deletes and overwrites."""

import json
import math

import pyarrow as pa
import pytest
from calve.exceptions import InvalidError
from calve.expressions import EqualTo
from support.changes import (
    MERGE_ON_READ,
    STYLES,
    assert_rows,
    data_paths,
    frame,
    head,
    lineage,
    live_files,
    local,
    peer,
    read_with_calve,
    read_with_duckdb,
    stored,
    usual,
)
from support.command import export_statement
from support.equality_deletes import delete_keys
from support.samples import NESTED, PRIMITIVES, query_of
from support.values import differences

ROWS = "SELECT range AS id, ['a', 'b'][range % 2 + 1] AS kind, (range * 10)::INT AS n FROM range"


def delete(calve, condition, *flags):
    [answer] = calve.rows("delete", "db.t", "--filter", condition, *flags)
    return answer["Rows Deleted"]


def test_rows_go_and_history_stays(calve, create, style):
    table = create(range(10), range(10, 20), by="kind", properties=style)
    before = head(table)
    assert delete(calve, "id IN (3, 4, 15)") == 3
    assert delete(calve, "id BETWEEN 2 AND 5") == 2
    assert_rows(table, usual(set(range(20)) - {2, 3, 4, 5, 15}))
    assert_rows(table, usual(range(20)), before)


@pytest.mark.parametrize("name", STYLES)
def test_the_mode_decides_what_is_written(create, name):
    table = create(range(10), range(10, 20), properties=STYLES[name])
    before = data_paths(table)
    table.delete("id = 3")
    table.delete(EqualTo("id", 4))
    deletes = [(f.file_format.name, f.record_count) for f in live_files(table) if f.content != 0]
    # The second delete file replaces the first.
    expected = {"position-deletes": [("PARQUET", 2)], "deletion-vectors": [("PUFFIN", 2)]}
    assert deletes == expected.get(name, [])
    assert len(before & data_paths(table)) == (2 if deletes else 1)
    summary = table.current_snapshot().summary
    assert summary["total-records"] == ("20" if deletes else "18")
    assert summary["total-position-deletes"] == ("2" if deletes else "0")
    assert summary["total-delete-files"] == str(len(deletes))


@pytest.mark.parametrize("condition", ["kind = 'a'", "id < 10", "true"])
def test_whole_files_go_without_being_read(calve, create, style, condition):
    table = create(range(10), range(10, 20), by="kind", properties=style)
    before = data_paths(table)
    for path in before:
        path.write_bytes(b"")
    assert delete(calve, condition) == (20 if condition == "true" else 10)
    assert {local(file.file_path) for file in live_files(table)} < before
    assert table.current_snapshot().summary.operation.value == "delete"
    assert table.scan().count() == (0 if condition == "true" else 10)


def test_a_file_goes_with_its_last_row_and_takes_its_deletes_along(create, style):
    table = create(range(4), properties=style)
    table.delete("id IN (0, 2)")
    table.delete("id IN (1, 3)")
    assert live_files(table) == []
    assert_rows(table, [])


def test_no_match_makes_no_snapshot(calve, create):
    table = create()
    assert delete(calve, "true") == 0
    table.append(frame(usual([0, 2])))
    before = stored(table)
    assert delete(calve, "id = 1") == 0
    assert stored(table) == before


@pytest.mark.parametrize(
    ("condition", "left"),
    [
        ("v != 'a'", [0, 2]),
        ("NOT (v = 'a')", [0, 2]),
        ("v NOT IN ('a', 'c')", [0, 2]),
        ("v IS NULL", [0, 1]),
        ("id > 1.5", [0, 1]),
        ("x != 3", [0, 2]),
        ("x > 1e300", [0, 2]),
        ("x <= 3", [1, 2]),
        ("s.y != 1", [0, 2]),
    ],
)
def test_nulls_and_nans_go_as_in_sql_whatever_the_layout(catalog, condition, left):
    rows = pa.table(
        {
            "id": [0, 1, 2],
            "v": ["a", "b", None],
            "x": [3.0, math.nan, None],
            "s": [{"y": 1}, {"y": 2}, None],
        }
    )
    for name, appends in {"db.one": [rows], "db.each": [rows[:1], rows[1:2], rows[2:]]}.items():
        table = catalog.create_table(name, rows.schema)
        for some in appends:
            table.append(some)
        table.delete(condition)
        assert sorted(peer(table).scan().to_arrow()["id"].to_pylist()) == left


def test_positions_count_across_row_groups_and_pages(create, style):
    layout = {"write.parquet.row-group-limit": "30000", "write.parquet.page-row-limit": "1000"}
    table = create(properties=style | layout)
    ids = pa.array(range(100_000))
    table.append(pa.table({"id": ids}))
    table.delete("id IN (0, 29999, 30000, 65536, 99999) OR id BETWEEN 70000 AND 90500")
    gone = {0, 29999, 30000, 65536, 99999, *range(70000, 90501)}
    assert_rows(table, [(n, None, None) for n in range(100_000) if n not in gone])


def test_a_rewrite_keeps_the_lineage_of_the_rows_that_stay(create):
    table = create(range(5), range(5, 10), properties={"format-version": "3"})
    table.delete("id IN (1, 6)")
    table.delete("id = 2")
    table.append(frame(usual([10])))
    *old, (new_id, changed) = (pair for _, pair in sorted(lineage(table).items()))
    assert old == [(n, 1 + n // 5) for n in (0, 3, 4, 5, 7, 8, 9)]
    assert new_id >= 10 and changed == 5


def test_after_an_upgrade_a_vector_takes_over_the_position_deletes(create):
    table = create(range(10), properties=MERGE_ON_READ)
    table.delete("id = 1")
    table.transaction().upgrade_table_version(3).commit_transaction()
    table.delete("id = 2")
    [vector] = [file for file in live_files(table) if file.content != 0]
    assert_rows(table, usual([0, *range(3, 10)]))
    puffin = local(vector.file_path).read_bytes()
    [blob] = json.loads(puffin[-12 - int.from_bytes(puffin[-12:-8], "little") : -12])["blobs"]
    assert (blob["type"], blob["properties"]["cardinality"]) == ("deletion-vector-v1", "2")


@pytest.mark.parametrize("mode", [{}, MERGE_ON_READ])
def test_equality_deletes_stay_in_force(calve, create, shared_catalog, mode):
    table = create(range(6), properties=mode)
    delete_keys(shared_catalog.load_table("db.t"), pa.table({"id": [1, 2]}))
    assert delete(calve, "id IN (2, 3)") == 1
    assert table.upsert(frame(usual([1])), ["id"]).rows_inserted == 1
    assert_rows(table, usual([0, 1, 4, 5]), readers=[read_with_calve, read_with_duckdb])


def test_equality_deletes_of_many_keys_with_nulls(create, shared_catalog):
    rows = [(n // 3 or None, [None, "", "x" * 60][n % 3], n) for n in range(30_000)]
    table = create()
    table.append(frame(rows))
    for some in (rows[:1], rows[4:50:2], rows[100::7]):
        delete_keys(shared_catalog.load_table("db.t"), frame(some).select(["id", "kind"]))
    gone = {0, *range(4, 50, 2), *range(100, len(rows), 7)}
    assert_rows(table, [row for row in rows if row[2] not in gone], readers=[read_with_calve])


def test_every_type_is_read_around_scattered_deletes(calve):
    calve.export(query_of(PRIMITIVES | NESTED, rows=100))
    calve.run("alter", "db.t", "--property", "write.delete.mode=merge-on-read")
    before, gone = calve.scan().sort_by("id"), (0, 1, 7, 8, 9, 50, 97, 99)
    assert delete(calve, f"id IN {gone}") == len(gone)
    assert differences(calve.scan(), before.take([n for n in range(100) if n not in gone])) == []


def test_version_1_rewrites_whatever_its_mode(shared_catalog, catalog):
    properties = MERGE_ON_READ | {"format-version": "1"}
    theirs = shared_catalog.create_table("db.t", frame([]).schema, properties=properties)
    theirs.append(frame(usual(range(4))))
    table = catalog.load_table("db.t")
    table.delete("id = 1")
    table.upsert(frame([(2, "c", 0)]), ["id"])
    assert_rows(table, [*usual([0, 3]), (2, "c", 0)])
    table.maintain(older_than="0s")
    assert_rows(table, [*usual([0, 3]), (2, "c", 0)])
    assert table.format_version == 1


def test_a_delete_with_a_known_key_does_nothing(calve, create):
    table = create(range(3))
    assert delete(calve, "id = 1", "--write-key", "k") == 1
    table.append(frame(usual([1])))
    assert delete(calve, "id = 1", "--write-key", "k") == 0
    assert_rows(table, usual(range(3)))


def test_overwrite_by_filter_is_one_snapshot(calve, create, style):
    table = create(range(10), properties=style)
    where = {"ifDirExists": "overwrite", "overwriteWhere": "id >= 8"}
    assert calve.export(f"{ROWS}(20, 22)", **where) == 2
    table.overwrite(frame(usual([30])), "kind = 'b'")
    assert_rows(table, usual([0, 2, 4, 6, 20, 30]))
    assert [s.summary.operation.value for s in table.snapshots()[1:]] == ["overwrite"] * 2


def test_overwrite_of_the_partitions_that_the_rows_are_in(calve, create, style):
    table = create(range(4), properties=style)
    # The older file has rows of every partition.
    table.update_spec().add_identity("kind").commit()
    table.append(frame([*usual(range(4, 8)), (8, None, 0)]))
    assert calve.export(f"{ROWS}(20, 21)", ifDirExists="overwrite_partitions") == 1
    assert_rows(table, [*usual([1, 3, 5, 7, 20]), (8, None, 0)])
    table.dynamic_partition_overwrite(frame([(9, None, 0), (10, "c", 0)]))
    table.dynamic_partition_overwrite(frame([]))
    assert_rows(table, [*usual([1, 3, 5, 7, 20]), (9, None, 0), (10, "c", 0)])


def test_bad_input_changes_nothing(calve, create):
    table = create(range(4))
    table.manage_snapshots().create_tag(head(table), "first").commit()
    before = stored(table)
    calve.refuses("delete", "db.t", saying=["--filter"], status=2)
    calve.refuses("delete", "db.t", "--filter", "", saying=["--filter", "empty"], status=2)
    for condition, words in {" ": "syntax", "id =": "syntax", "idd = 1": "'idd'"}.items():
        calve.refuses("delete", "db.t", "--filter", condition, saying=[words])
    calve.refuses("delete", "db.t", "--filter", "true", "--write-key", "", status=2)
    calve.refuses("delete", "db.u", "--filter", "true", saying=["db.u"])
    calve.refuses("delete", "db.t", "--filter", "true", "--branch", "first", saying=["is a tag"])
    for parameters, words in [
        ({"ifDirExists": "append", "overwriteWhere": "true"}, "overwriteWhere"),
        ({"ifDirExists": "overwrite", "overwriteWhere": "idd = 1"}, "'idd'"),
        ({"ifDirExists": "overwrite", "branch": "side"}, "takes no branch"),
        ({"ifDirExists": "overwrite_partitions"}, "no partitions"),
        ({"ifDirExists": "append", "branch": ""}, "needs a name"),
    ]:
        calve.refuses("sql", export_statement(f"{ROWS}(2)", **parameters), saying=[words])
    with pytest.raises(InvalidError, match="ID"):
        table.delete("ID = 1")
    assert stored(table) == before
    table.transaction().set_properties({"write.delete.mode": "lazy"}).commit_transaction()
    calve.refuses("delete", "db.t", "--filter", "id = 1", saying=["write.delete.mode", "lazy"])
