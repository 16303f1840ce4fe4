"""Routes that keep the latest row for each key."""

import random
import shutil

import pytest
from services.ingest_service import CONFIG
from support.ingesting import NEVER, eventually

DELETED = {"calve.deleted": True}


@pytest.mark.parametrize("seed", range(4))
def test_a_table_follows_a_model(ingest, calve, duck, seed):
    draw, is_ordered, version = random.Random(seed), seed % 2, 2 + seed // 2
    if version == 3:
        create = (
            "CREATE TABLE db.t (id long, site string, v long, n long) WITH ('format-version' = 3,"
        )
        calve.run("sql", f"{create} 'write.merge.mode' = 'merge-on-read')")
    order = {"order_column": "v"} if is_ordered else {}
    ingest.start(
        key_columns=["id", "site"], partition_column="site", partition_by="identity", **order
    )
    model = {}
    for step in range(30):
        rows = []
        for number in range(draw.choice([1, 5, 60])):
            key = {"id": draw.randrange(20), "site": draw.choice("ab")}
            row = key | {"v": draw.randrange(step + 5), "n": step * 100 + number}
            if step and draw.random() < 0.2:
                model.pop(tuple(key.values()), None)
                row = key | DELETED
            elif not is_ordered or row["v"] >= model.get(tuple(key.values()), row)["v"]:
                model[tuple(key.values())] = row
            rows.append(row)
        ingest.commit(rows)
    ingest.stop()
    expected = sorted((tuple(row.values()) for row in model.values()), key=str)
    assert ingest.rows("id", "site", "v", "n") == expected
    by_duckdb = duck.execute(f"FROM iceberg_scan('{calve.metadata_file()}')").fetchall()
    assert sorted(by_duckdb, key=str) == expected
    summaries = [each["summary"] for each in calve.metadata()["snapshots"]]
    assert {each["total-equality-deletes"] for each in summaries} == {"0"}
    assert any("added-position-deletes" in each for each in summaries)


def test_a_new_table_has_the_key_and_columns_still_widen(ingest, calve):
    ingest.start(key_columns="ID").commit([{"id": 1, "v": 1}, {"id": 2, "v": 2}])
    table = calve.pyiceberg()
    assert table.schema().identifier_field_names() == {"id"}
    assert table.properties["write.merge.mode"] == "merge-on-read"
    ingest.commit([{"id": 1, "v": 1.5, "new": "x"}, {"id": 2**70, "v": 3}])
    ingest.commit({"id": 2, "new": "y"})
    assert ingest.rows() == [
        {"id": 1, "v": 1.5, "new": "x"},
        {"id": 2, "v": None, "new": "y"},
        {"id": 2**70, "v": 3, "new": None},
    ]


def test_a_row_without_a_key_or_order_spoils_no_other(ingest):
    ingest.start(key_columns="id", order_column="v", buffer=NEVER, columns="id long")
    good = [{"id": 1, "v": 1}, {"id": 2, "v": 1}, {"id": 1} | DELETED]
    for row in [
        *good,
        {"v": 1},
        {"id": None, "v": 1},
        {"id": "x", "v": 1},
        {"id": 3},
        {"calve.truncated": True},
    ]:
        ingest.post(row)
    ingest.stop()
    assert ingest.rows() == [{"id": 2, "v": 1}]
    assert len(ingest.letters("show")) == 5


def test_a_table_that_has_a_key_several_times_ends_with_one(ingest):
    ingest.start().commit(
        [{"id": 1, "v": 5}, {"id": 1, "v": 9}, {"id": 2, "v": 1}, {"id": 2, "v": 2}]
    )
    ingest.start(key_columns="id", order_column="v").commit([{"id": 1, "v": 7}, {"id": 2, "v": 7}])
    assert ingest.rows() == [{"id": 1, "v": 5}, {"id": 1, "v": 9}, {"id": 2, "v": 7}]
    ingest.commit({"id": 1, "v": 9})
    assert ingest.rows() == [{"id": 1, "v": 9}, {"id": 2, "v": 7}]


def test_other_identifier_fields_are_refused(ingest):
    ingest.start(key_columns="id").commit({"id": 1, "v": 1})
    ingest.start(key_columns=["id", "v"])
    assert "not among the identifier fields" in ingest.refusal({"id": 1, "v": 2})


def test_an_updated_row_keeps_its_row_id(ingest, calve):
    calve.run("sql", "CREATE TABLE db.t (id long, v long) WITH ('format-version' = 3)")
    ingest.start(key_columns="id").commit([{"id": 1, "v": 1}, {"id": 2, "v": 1}])

    def row_ids():
        return {
            row["id"]: row["_row_id"]
            for row in calve.rows("scan", "db.t", "--select", "id,_row_id")
        }

    before = row_ids()
    ingest.commit([{"id": 1, "v": 2}, {"id": 1, "v": 3}, {"id": 2} | DELETED, {"id": 2, "v": 2}])
    assert row_ids()[1] == before[1]
    assert row_ids()[2] not in before.values()


def test_an_empty_message_deletes_its_topic(ingest, broker):
    ingest.subscribe(broker.url, payload="value", key_columns="topic")
    for topic, reading in [("a", b"1"), ("b", b"2"), ("a", b"3"), ("c", b"4"), ("b", b"")]:
        broker.publish([reading], f"plant/{topic}")
    ingest.drain(received=5)
    assert ingest.rows("topic", "value") == [("plant/a", 3), ("plant/c", 4)]


def test_a_late_replay_loses_to_a_newer_row(ingest, calve):
    route = {"key_columns": "id", "order_column": "v", "columns": "id long, v long, n long"}
    ingest.start(strict=True, **route).post({"id": 1, "v": 1, "n": "?"})
    eventually(ingest.letters)
    ingest.start(**route).commit({"id": 1, "v": 2, "n": 0})
    assert calve.attempt("dead-letter", "replay", CONFIG).returncode == 0
    assert ingest.rows() == [{"id": 1, "v": 2, "n": 0}]


def test_a_replay_undoes_no_later_change_unasked(ingest, broker, calve):
    ingest.subscribe(broker.url, key_columns="id", path="wrong")
    for row in ({"id": 1, "v": "old"}, {"id": 2, "v": "old"}):
        letters = len(ingest.letters())
        broker.publish([row])
        eventually(lambda before=letters: len(ingest.letters()) > before)
    ingest.stop()
    shutil.copytree(calve.directory / "spool", calve.directory / "copy")
    ingest.subscribe(broker.url, key_columns="id")
    ingest.commit([{"id": 1, "v": "new"}, {"id": 2} | DELETED])
    refused = calve.attempt("dead-letter", "replay", CONFIG)
    assert (refused.returncode, "--overwrite" in refused.stderr) == (1, True)
    assert ingest.rows() == [{"id": 1, "v": "new"}]
    calve.run("dead-letter", "replay", CONFIG, "--overwrite")
    assert ingest.rows("v") == [("old",), ("old",)]

    ingest.top = {"spool": "copy"}
    ingest.start(table="db.unchanged", key_columns="id")
    calve.run("dead-letter", "replay", CONFIG)
    assert ingest.ids("db.unchanged") == [1, 2]


def test_one_odd_value_does_not_make_the_order_that_of_text(ingest):
    ingest.start(key_columns="id", order_column="v", buffer=NEVER)
    for row in [{"id": 1, "v": 9}, {"id": 2, "v": "n/a"}, {"id": 1, "v": 10}]:
        ingest.post(row)
    ingest.stop()
    assert ingest.rows() == [{"id": 1, "v": 10}]
    assert "give its type in columns" in ingest.letters()[0]["reason"]
    ingest.start(table="db.text", key_columns="id", order_column="v", columns="v string")
    ingest.commit([{"id": 1, "v": "b"}, {"id": 1, "v": "a"}])
    assert ingest.rows("v", table="db.text") == [("b",)]
