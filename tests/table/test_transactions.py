"""Steps land together, and a change that is overtaken ends as if it had run second."""

import os
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest
from calve.exceptions import InvalidError, NoSuchTableError
from calve.types import StringType
from support.changes import (
    assert_rows,
    frame,
    head,
    lineage,
    overtaken,
    peer,
    reached,
    read_with_calve,
    stored,
    usual,
)
from support.command import export_statement


def test_steps_see_each_other_and_land_in_one_commit(create, style):
    table = create(range(4), properties=style)
    before = table.metadata_location
    with table.transaction() as transaction:
        transaction.append(frame(usual([4, 5])))
        transaction.delete("id IN (0, 4)")
        transaction.update_schema().add_column("note", StringType()).commit()
        transaction.update_spec().add_identity("note").commit()
        assert transaction.upsert(pa.table({"id": [5], "note": ["x"]}), ["id"]).rows_updated == 1
        transaction.set_properties(owner="me")
        assert transaction.table_metadata.properties["owner"] == "me"
        assert table.refresh().metadata_location == before
    assert_rows(table, [(*row, None) for row in usual([1, 2, 3])] + [(5, "b", 50, "x")])
    assert peer(table).metadata.metadata_log[-1].metadata_file == before
    # The states in between were never the table's.
    assert len(table.history()) == 2
    assert stored(table) == reached(table)


def test_an_error_leaves_nothing(create):
    table = create(range(4))
    before = stored(table)
    with pytest.raises(InvalidError, match="nope"), table.transaction() as transaction:
        transaction.overwrite(frame(usual([9])), "id = 1")
        transaction.delete("nope = 1")
    with pytest.raises(InvalidError, match="has ended"):
        transaction.commit_transaction()
    assert stored(table) == before


def test_a_step_that_fails_is_no_part_of_the_transaction(create):
    table = create()
    with table.transaction() as transaction:
        with pytest.raises(InvalidError, match="several"):
            transaction.upsert(frame(usual([1, 1])), ["id"])
        transaction.append(frame(usual([2])))
    assert_rows(table, usual([2]))


def test_a_table_of_the_same_name_is_not_the_same_table(create, catalog):
    transaction = create([1]).transaction()
    transaction.delete("id = 1")
    catalog.drop_table("db.t")
    table = create([1])
    with pytest.raises(NoSuchTableError, match="created anew"):
        transaction.commit_transaction()
    assert_rows(table, usual([1]))


CHANGES = {
    "append": lambda t: t.append(frame([(2, "new", 0), (7, "new", 0)])),
    "delete": lambda t: t.delete("id IN (1, 2, 7)"),
    "upsert": lambda t: t.upsert(frame([(2, "up", 0), (7, "up", 0)]), ["id"]),
    "upsert of one column": lambda t: t.upsert(pa.table({"id": [2, 3], "kind": ["k"] * 2}), ["id"]),
    "overwrite": lambda t: t.overwrite(frame([(7, "over", 7)]), "id >= 3"),
}


def test_each_pair_of_changes_ends_as_if_run_in_turn(create, style):
    rivals = CHANGES | {"maintain": lambda table: table.maintain(older_than="0s")}
    raced, serial = (create([0, 1, 2], [3, 4], properties=style, name=f"db.{n}") for n in "ab")
    for table in (raced, serial):
        table.manage_snapshots().create_tag(head(table), "start").commit()
    for rival in rivals:
        for ours in CHANGES:
            for table in (raced, serial):
                table.manage_snapshots().set_current_snapshot(ref_name="start").commit()
            with raced.transaction() as transaction:
                CHANGES[ours](transaction)
                rivals[rival](raced)
            rivals[rival](serial)
            CHANGES[ours](serial)
            # Either of two rows with one key may hand its values on.
            columns = ["id", "kind"] if rival == "append" else ["id", "kind", "n"]
            order = [(name, "ascending") for name in columns]
            both = [read_with_calve(t).select(columns).sort_by(order) for t in (raced, serial)]
            assert both[0] == both[1], (rival, ours)


def test_lineage_follows_the_sequence_numbers_of_the_final_attempt(create):
    table = create([0], [1], properties={"format-version": "3"})
    with table.transaction() as transaction:
        transaction.append(frame(usual([2, 3])))
        transaction.delete("id = 3")
        table.delete("id = 0")
    assert lineage(table) == {1: (1, 2), 2: (2, 4)}


def test_a_filter_is_bound_again_to_the_rivals_columns(create):
    table = create([1, 10])
    with table.transaction() as transaction:
        transaction.update_schema().update_column("kind", doc="same").commit()
        transaction.delete("id = 10")
        with table.update_schema() as update:
            update.update_column("kind", doc="same")
            update.rename_column("id", "n").rename_column("n", "id")
    assert_rows(table, usual([10]), readers=[read_with_calve])


def test_a_step_that_no_longer_fits_refuses_the_transaction(create):
    table = create([1, 2])
    transaction = table.transaction()
    transaction.append(frame(usual([3])).select(["id"]))
    transaction.delete("n = 10")
    table.update_schema().delete_column("n").commit()
    with pytest.raises(InvalidError, match="'n'"):
        transaction.commit_transaction()
    assert_rows(table, [(1, "b"), (2, "a")])
    assert stored(table) == reached(table)


def test_steps_that_share_a_write_key_all_land_and_only_once(create):
    table, key = create([0, 1]), {"maestrohub.write-key": "day-1"}
    for _ in range(2):
        with table.transaction() as transaction:
            transaction.delete("id = 0", snapshot_properties=key)
            for number in (2, 3):
                transaction.append(frame(usual([number])), snapshot_properties=key)
        assert_rows(table, usual([1, 2, 3]))


def test_an_upsert_counts_what_it_did_in_the_end(create):
    table = create([0])

    def rows():
        table.append(frame(usual([1])))
        yield from frame([(1, "x", 0)]).to_batches()

    result = table.upsert(pa.RecordBatchReader.from_batches(frame([]).schema, rows()), ["id"])
    assert (result.rows_updated, result.rows_inserted) == (1, 0)


def test_an_upsert_of_what_a_query_read_from_the_table_runs_its_query_again(calve, create):
    table = create([1, 2])
    query = "SELECT id, n + 1 AS n FROM db.t"
    statement = export_statement(query, ifDirExists="upsert", keyColumns="id")
    status, output = overtaken(calve, table, lambda: table.delete("id = 1"), "sql", statement)
    assert status == 0, output
    assert_rows(table, [(2, "a", 21)])


def with_an_append_between(calve, table, first, then):
    """The errors of a script, between whose two lists of statements another writer appends."""
    os.mkfifo(gate := calve.directory / "gate")
    with calve.start("sql", ";".join([*first, "FROM read_text('gate')", *then])) as process:
        with open(gate, "w"):
            table.append(frame(usual([3])))
        return process.stderr.read().decode()


def test_a_read_is_still_stale_after_other_exports(calve, create):
    table = create([1, 2])
    first = ["CREATE TABLE c AS FROM db.t", export_statement("FROM c", table="db.backup")]
    then = [
        export_statement("FROM c LIMIT 0", ifDirExists="append"),
        export_statement("FROM c", ifDirExists="overwrite"),
    ]
    assert "changed while the query read it" in with_an_append_between(calve, table, first, then)
    assert_rows(table, usual([1, 2, 3]))


def test_what_only_an_earlier_export_read_is_not_stale(calve, create):
    table = create([1, 2])
    backup = export_statement("FROM db.t", table="db.backup")
    upsert = export_statement("SELECT 4 AS id", ifDirExists="upsert", keyColumns="id")
    assert with_an_append_between(calve, table, [backup], [upsert]) == ""
    assert calve.ids() == [1, 2, 3, 4]


def test_writers_readers_and_maintenance_all_at_once(create, catalog, style):
    table = create(range(100, 110), by="kind", properties=style)
    turns = range(8)

    def write(writer):
        own = catalog.load_table("db.t")
        for turn in turns:
            own.append(frame(usual([1000 * writer + turn, 1000 * writer + turn + 500])))
            own.upsert(frame([(0, "ab"[turn % 2], turn), (writer, "a", turn)]), ["id"])
            own.delete(f"id IN ({1000 * writer + turn + 500}, {100 + turn})")

    def until_done(action):
        own = catalog.load_table("db.t")
        while not all(writer.done() for writer in writers):
            action(own)

    def read(own):
        try:
            ids = own.refresh().scan().to_arrow()["id"].to_pylist()
        except FileNotFoundError:
            # Only a snapshot that has expired may lose files.
            assert own.current_snapshot() not in own.refresh().snapshots()
            return
        assert len(ids) == len(set(ids)) and 109 in ids

    with ThreadPoolExecutor(5) as pool:
        writers = [pool.submit(write, writer) for writer in (1, 2)]
        others = [read, *[lambda own: own.maintain(older_than="0s")] * 2]
        for future in [pool.submit(until_done, action) for action in others] + writers:
            future.result()
    appended = usual(1000 * writer + turn for writer in (1, 2) for turn in turns)
    assert_rows(table, [(0, "b", 7), (1, "a", 7), (2, "a", 7), *usual([108, 109]), *appended])
