"""Upserts by key."""

import pyarrow as pa
import pytest
from calve.exceptions import InvalidError
from calve.schema import Schema
from calve.table import UpsertResult
from calve.types import LongType, NestedField, StringType
from support.changes import (
    MERGE_ON_READ,
    assert_rows,
    data_paths,
    frame,
    head,
    lineage,
    live_files,
    stored,
    usual,
)
from support.command import export_statement
from support.samples import NESTED, PRIMITIVES, query_of
from support.values import differences

UPSERT = {"ifDirExists": "upsert", "keyColumns": "id"}


def test_rows_are_updated_inserted_and_moved_between_partitions(create, style):
    table = create(range(6), by="kind", properties=style)
    changes = [(0, "a", -1), (1, "a", 10), (3, None, 30), (9, "c", 90)]
    assert table.upsert(frame(changes + usual([2])), ["id"]) == UpsertResult(3, 1)
    assert_rows(table, changes + usual([2, 4, 5]))
    assert table.scan("kind = 'b'").to_arrow()["id"].to_pylist() == [5]
    assert len(table.snapshots()) == 2


def test_an_export_creates_the_table_and_then_upserts(calve):
    assert calve.export("SELECT range AS id, 0 AS n FROM range(3)", **UPSERT) == 3
    assert calve.export("SELECT range AS ID, 1 AS n FROM range(2, 4)", **UPSERT) == 2
    assert calve.export("SELECT id, n + 1 AS n FROM db.t WHERE id > 0", **UPSERT) == 3
    rows = calve.pyiceberg().scan().to_arrow().sort_by("id")
    assert rows.to_pydict() == {"id": [0, 1, 2, 3], "n": [0, 1, 2, 2]}


def test_equal_rows_and_no_rows_make_no_snapshot(create):
    table = create(range(4))
    before = stored(table)
    assert table.upsert(frame(usual([1, 2])), ["id"]) == UpsertResult(0, 0)
    assert table.upsert(frame([]), ["id"]) == UpsertResult(0, 0)
    assert stored(table) == before


def test_only_files_with_changed_rows_are_rewritten(create):
    table = create([0, 9], [1, 8], [2, 7])
    before = data_paths(table)
    table.upsert(frame([(1, "x", 0), *usual([2])]), ["id"])
    assert len(before - data_paths(table)) == 1


@pytest.mark.parametrize(
    ("modes", "merges_on_read"),
    [
        ({"write.merge.mode": "merge-on-read"}, True),
        ({"write.update.mode": "merge-on-read"}, True),
        (MERGE_ON_READ | {"write.merge.mode": "copy-on-write"}, False),
        ({"write.delete.mode": "merge-on-read"}, False),
    ],
)
def test_the_mode_is_that_of_merges_or_else_of_updates(create, modes, merges_on_read):
    table = create(range(4), properties=modes)
    table.upsert(frame([(1, "x", 0)]), ["id"])
    assert any(file.content != 0 for file in live_files(table)) == merges_on_read


def test_updates_or_inserts_alone(create):
    table = create([0])
    rows = frame([(0, "x", 0), (1, "x", 0)])
    assert table.upsert(rows, ["id"], when_matched_update_all=False) == UpsertResult(0, 1)
    rows = frame([(1, "y", 0), (2, "y", 0)])
    assert table.upsert(rows, ["id"], when_not_matched_insert_all=False) == UpsertResult(1, 0)
    assert_rows(table, [*usual([0]), (1, "y", 0)])


def test_columns_that_the_new_rows_lack_keep_their_values(create, style):
    table = create(range(3), by="kind", properties=style)
    table.upsert(pa.table({"n": pa.array([5, 6], pa.int32()), "id": [1, 7]}), ["id"])
    assert_rows(table, [*usual([0, 2]), (1, "b", 5), (7, None, 6)])


def test_duplicates_in_the_table_become_one_row(create, style):
    table = create([1, 1, 2], [1, 2], properties=style)
    assert table.upsert(frame(usual([1])), ["id"]) == UpsertResult(1, 0)
    assert_rows(table, usual([1, 2, 2]))


def test_a_key_of_several_columns_matches_only_as_a_whole(create):
    table = create()
    table.append(frame([(1, "a", 0), (1, "b", 0), (2, "a", 0), (2, None, 0), (None, "b", 0)]))
    assert table.upsert(frame([(1, "a", 1), (2, "b", 1)]), ["id", "kind"]) == UpsertResult(1, 1)
    untouched = [(1, "b", 0), (2, "a", 0), (2, None, 0), (None, "b", 0)]
    assert_rows(table, [(1, "a", 1), (2, "b", 1), *untouched])


def test_the_identifier_columns_are_the_default_key(catalog):
    columns = NestedField(1, "id", LongType(), True), NestedField(2, "kind", StringType())
    table = catalog.create_table("db.t", Schema(*columns, identifier_field_ids=[1]))
    table.upsert(pa.table({"id": [1, 2], "kind": ["a", "a"]}))
    table.upsert(pa.table({"id": pa.array([2], pa.int32()), "kind": ["b"]}))
    assert_rows(table, [(1, "a"), (2, "b")])


@pytest.mark.parametrize("mode", [{}, MERGE_ON_READ])
def test_an_updated_row_keeps_its_row_id(create, mode):
    table = create(range(3), properties=mode | {"format-version": "3"})
    table.upsert(frame([(1, "x", 0), (5, "x", 0), *usual([2])]), ["id"])
    rows = lineage(table)
    row_id, changed = rows.pop(5)
    assert rows == {0: (0, 1), 1: (1, 2), 2: (2, 1)}
    assert row_id >= 3 and changed == 2


def test_every_type_is_compared_and_carried_over(calve, catalog):
    query = query_of(PRIMITIVES | NESTED)
    calve.export(f"SELECT *, 0 AS turn FROM ({query})")
    table = catalog.load_table("db.t")
    before, first = calve.scan(), head(table)
    calve.export(query, **UPSERT)
    assert head(table) == first
    calve.export(f"SELECT id, 1 AS turn FROM ({query}) WHERE id % 2 = 0", **UPSERT)
    calve.export(f"SELECT *, 1 AS turn FROM ({query}) WHERE id % 3 = 0", **UPSERT)
    after = calve.scan()
    assert differences(after.drop_columns("turn"), before.drop_columns("turn")) == []
    turns = after.sort_by("id")["turn"].to_pylist()
    assert turns == [int(n % 2 == 0 or n % 3 == 0) for n in range(len(before))]


def test_every_primitive_type_can_be_the_key(calve, catalog):
    calve.export(query_of(PRIMITIVES), table="db.all")
    everything = catalog.load_table("db.all").scan().to_arrow()
    for name in PRIMITIVES:
        column = everything[name].combine_chunks()
        first_rows = {repr(v): i for i, v in enumerate(column) if v.is_valid}
        keys = column.take(list(first_rows.values()))
        table = catalog.create_table(f"db.{name}", pa.schema({"k": keys.type, "n": pa.int64()}))
        table.append(pa.table({"k": keys[1:]}))
        result = table.upsert(pa.table({"k": keys, "n": [1] * len(keys)}), ["k"])
        assert result == UpsertResult(len(keys) - 1, 1), name
        assert table.scan().to_arrow()["n"].to_pylist() == [1] * len(keys), name


@pytest.mark.parametrize(
    ("rows", "keys", "words"),
    [
        ([(1, "a", 0), (7, "a", 0), (7, "b", 0)], ["id"], r"\(id = 7\) is in several"),
        ([(7, "a", 0), (7, "a", 0)], ["id", "kind"], r"\(id = 7, kind = a\) is in several"),
        ([(1, "a", 0), (7, None, 0)], ["id", "kind"], r"\(id = 7, kind = null\) has a null"),
        ([(7, "a" * 101, 0)] * 2, ["kind"], r"\(kind = a{100}…\) is in several"),
        ([(1, "a", 0)], ["idd"], "'idd'"),
        ([(1, "a", 0)], None, "join_cols"),
    ],
)
def test_bad_keys_are_named_and_change_nothing(create, rows, keys, words):
    table = create(range(3))
    before = stored(table)
    with pytest.raises(InvalidError, match=words):
        table.upsert(frame(rows), keys)
    assert stored(table) == before


def test_a_struct_that_lacks_a_field_is_refused(calve):
    calve.export("SELECT 1 AS id, [{city: 'A', zip: '1'}] AS homes")
    statement = export_statement("SELECT 1 AS id, [{city: 'B'}] AS homes", **UPSERT)
    calve.refuses("sql", statement, saying=["homes.element.zip"])
    calve.export("SELECT 1 AS id, [{ZIP: NULL::VARCHAR, city: 'B'}] AS homes", **UPSERT)
    assert calve.rows("scan", "db.t") == [{"id": 1, "homes": [{"city": "B", "zip": None}]}]


def test_bad_statements(calve):
    calve.export("SELECT 1 AS id, 2 AS n, [3] AS list")
    for query, parameters, words in [
        ("SELECT 1 AS n", UPSERT, "lack the key 'id'"),
        ("SELECT 1 AS id, 2 AS other", UPSERT, "'other'"),
        ("SELECT 'one' AS id", UPSERT, "'id'"),
        ("SELECT [1] AS list", UPSERT | {"keyColumns": "list"}, "cannot be a key"),
        ("SELECT 1 AS id", {"ifDirExists": "upsert"}, "keyColumns"),
        ("SELECT 1 AS id", UPSERT | {"ifDirExists": "append"}, "keyColumns"),
        ("SELECT 1 AS id FROM range(2)", UPSERT | {"table": "db.new"}, "id = 1"),
    ]:
        calve.refuses("sql", export_statement(query, **parameters), saying=[words])
    assert calve.rows("ls") == [{"namespace": "db", "table": "t"}]
    assert len(calve.metadata()["snapshots"]) == 1


@pytest.mark.memory
def test_both_sides_spill_and_memory_stays_within_a_gibibyte(calve):
    """Each side has 1.2 GB, in an order that is not the key's."""
    count = 600_000

    def rows(first, turn):
        return f"""SELECT {first} + range * 7919 % {count} AS id, {turn} AS turn,
                          id || repeat('x', 2000) AS text FROM range({count})"""

    calve.export(rows(0, 0))
    statement = export_statement(rows(count // 10, 1), **UPSERT)
    assert 0 < calve.peak_bytes("sql", statement) < 2**30
    assert list(calve.scratch.iterdir()) == []
    check = """SELECT turn, count(*) AS n, count(DISTINCT id) AS ids, min(id) AS low FROM db.t
               WHERE starts_with(text, id || 'x') GROUP BY turn ORDER BY turn"""
    assert [tuple(row.values()) for row in calve.rows("sql", check)] == [
        (0, count // 10, count // 10, 0),
        (1, count, count, count // 10),
    ]
