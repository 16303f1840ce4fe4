"""What `describe` and `history` show."""

import pyarrow as pa
from support.changes import MERGE_ON_READ, head
from support.equality_deletes import delete_keys


def test_describe_counts_the_rows_that_deletes_leave(calve, create, shared_catalog):
    table = create(range(10), properties=MERGE_ON_READ)
    table.delete("id < 3")
    delete_keys(shared_catalog.load_table("db.t"), pa.table({"id": [2, 3]}))
    shown = {row["name"]: row["value"] for row in calve.rows("describe", "db.t")}
    assert shown["records"] == "6"
    assert len(table.refresh().inspect.delete_files()) == 2


def test_describe_has_headings_for_people(calve):
    calve.export('SELECT 1 AS id, 2 AS "a\x1bb"')
    text = calve.run("describe", "db.t").decode()
    assert text.startswith("Columns\n  id ")
    assert "\x1b" not in text
    headings = [line for line in text.splitlines() if line and line[0] != " "]
    assert headings == ["Columns", "Current snapshot", "Table", "Branches", "Properties"]


def test_history_shows_writers_and_rollbacks(calve, create, shared_catalog):
    table = create([1])
    first = head(table)
    theirs = shared_catalog.load_table("db.t")
    theirs.append(theirs.scan().to_arrow(), snapshot_properties={"spark.app.id": "local-1"})
    second = head(table.refresh())
    calve.roll_back("db.t", "--snapshot", str(first))
    calve.run("delete", "db.t", "--filter", "id = 1")
    third = head(table.refresh())
    table.manage_snapshots().set_current_snapshot(second).commit()
    rows = calve.rows("history", "db.t")
    assert [(int(row["snapshot_id"]), row["operation"], row["writer"]) for row in rows] == [
        (first, "append", "calve"),
        (second, "append", "spark"),
        (first, "rollback", None),
        (third, "delete", "calve"),
        (second, "rollback", None),
    ]
