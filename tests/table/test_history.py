"""Overwrites, rollbacks and publishing lose neither values nor a table's definition."""

import json

import pytest
from calve.catalog import load_catalog
from pyiceberg.table import DataScan
from support.appends import append
from support.files import load_csv

FIRST = "SELECT 1 AS id, 7 AS v, DATE '2026-03-14' AS day"
LAYOUT = "PARTITION BY month(day), bucket(2, id) ORDER BY v DESC, id"


def definition(calve):
    table = calve.pyiceberg()
    return table.schema(), table.spec().fields, table.sort_order().fields


def head(calve):
    return calve.metadata()["current-snapshot-id"]


def open_table(calve):
    return load_catalog("c", type="filesystem", warehouse=str(calve.warehouse)).load_table("db.t")


@pytest.mark.parametrize("front", ["rollback", "python", "alter"])
def test_a_rollback_over_an_overwrite_brings_the_definition_back(calve, front):
    calve.export(FIRST, LAYOUT)
    first, before, rows = head(calve), definition(calve), calve.rows("scan", "db.t")
    calve.export("SELECT 2 AS id, 'x' AS v, 1 AS k", "PARTITION BY k", ifDirExists="overwrite")
    append(calve, [{"id": 3, "more": True}], "--evolve")
    last, after = head(calve), definition(calve)
    if front == "python":
        open_table(calve).manage_snapshots().rollback_to_snapshot(first).commit()
    elif front == "alter":
        calve.run("alter", "db.t", "--snapshot", first, "--branch", "main")
    else:
        calve.roll_back("db.t", "--snapshot", first)
    assert (definition(calve), calve.rows("scan", "db.t")) == (before, rows)
    assert calve.pyiceberg().scan().to_arrow()["v"].to_pylist() == [7]
    calve.roll_back("db.t", "--snapshot", last)
    assert (definition(calve), calve.ids()) == (after, [2, 3])


@pytest.mark.parametrize("is_expired", [False, True])
def test_so_does_one_over_an_overwrite_that_left_no_record(calve, is_expired):
    calve.export(FIRST)
    calve.run("alter", "db.t", "--tag", "first")
    calve.export("SELECT 2 AS id, 'x' AS v", ifDirExists="overwrite")
    calve.metadata_file().write_text(json.dumps(calve.metadata()).replace("calve.definition", "x"))
    if is_expired:
        append(calve, [{"id": 3}])
        calve.run("maintain", "db.t", "--older-than", "0s")
    calve.roll_back("db.t", "--ref", "first")
    assert calve.rows("scan", "db.t") == [{"id": 1, "v": 7, "day": "2026-03-14"}]


def test_any_other_rollback_leaves_the_columns(calve):
    calve.export(FIRST)
    first = head(calve)
    calve.run("alter", "db.t", "--drop", "day", "--rename", "v=w")
    append(calve, [{"id": 2}])
    calve.roll_back("db.t", "--snapshot", first)
    assert calve.rows("scan", "db.t") == [{"id": 1, "w": 7}]


def test_rows_appended_before_an_overwrite_keep_their_values(calve):
    calve.export(FIRST)
    first = head(calve)
    append(calve, [{"id": 2, "v": 8}])
    calve.export("SELECT 3 AS id, 0.5::DOUBLE AS v", ifDirExists="overwrite")
    assert calve.rows("scan", "db.t", "--since", first) == [{"id": 2, "v": 8}]
    calve.export("SELECT 4 AS id, true AS v", ifDirExists="overwrite")
    calve.refuses("scan", "db.t", "--since", first, saying=["'v'", "another type"])


def test_an_overwrite_keeps_the_layout_where_its_columns_remain(calve):
    def layout():
        rows = calve.rows("describe", "db.t")
        return " ".join(row["value"] for row in rows if row["section"] == "table")

    calve.export(FIRST, LAYOUT)
    before = definition(calve)
    calve.export(FIRST, ifDirExists="overwrite")
    assert definition(calve) == before
    calve.export("SELECT 2 AS id", ifDirExists="overwrite")
    assert "bucket(2, id)" in layout()
    assert [len(fields) for fields in definition(calve)[1:]] == [1, 1]
    calve.run(
        "sql", "EXPORT TO PARQUET (table='db.t', ifDirExists='overwrite') OVER () AS " + FIRST
    )
    assert [len(fields) for fields in definition(calve)[1:]] == [0, 0]


@pytest.mark.parametrize("branch_has_commits", [False, True])
def test_publishing_drops_no_commit_of_main_unless_forced(calve, branch_has_commits):
    publish = ["alter", "db.t", "--branch", "main", "--ref", "audit"]
    append(calve, [{"id": 1}])
    calve.export("SELECT 2 AS id", ifDirExists="append", branch="audit")
    calve.run(*publish)
    if branch_has_commits:
        calve.export("SELECT 3 AS id", ifDirExists="append", branch="audit")
    append(calve, [{"id": 4}])
    calve.refuses(*publish, saying=["1 commit", "--force"])
    with pytest.raises(ValueError, match="1 commit"):
        open_table(calve).manage_snapshots().set_current_snapshot(ref_name="audit").commit()
    assert calve.ids() == [1, 2, 4]
    calve.run(*publish, "--force")
    assert calve.ids() == [1, 2, 3][: 2 + branch_has_commits]


def values_by_pyiceberg(calve, ref="main"):
    """As Spark reads a branch: with the table's columns, not those of the branch's snapshot."""
    table = calve.pyiceberg()
    current = table.metadata.model_copy(
        update={"current_snapshot_id": table.refs()[ref].snapshot_id}
    )
    return sorted(DataScan(current, table.io).to_arrow()["v"].to_pylist())


@pytest.mark.parametrize("rolls_back", [False, True])
def test_a_branch_that_retyped_a_column_is_published(calve, rolls_back):
    append(calve, [{"id": 1, "v": 1}])
    first = head(calve)
    calve.run("alter", "db.t", "--branch", "b")
    calve.export("SELECT 2 AS id, 2.5::DOUBLE AS v", ifDirExists="append", branch="b")
    if rolls_back:
        calve.roll_back("db.t", "--snapshot", first)
    assert (values_by_pyiceberg(calve), values_by_pyiceberg(calve, "b")) == ([1], [1, 2.5])
    calve.run("alter", "db.t", "--branch", "main", "--ref", "b")
    assert values_by_pyiceberg(calve) == [1, 2.5]
    assert append(calve, [{"id": 3, "v": 3.5}])["parseFailures"] == 0


def test_a_branch_from_before_a_retyping_follows_it(calve):
    append(calve, [{"id": 1, "v": 1}])
    calve.run("alter", "db.t", "--tag", "narrow")
    append(calve, [{"id": 2, "v": 2.5}])
    calve.run("alter", "db.t", "--tag", "wide")
    calve.run("alter", "db.t", "--branch", "b", "--ref", "narrow")
    assert values_by_pyiceberg(calve, "b") == [1]
    calve.run("alter", "db.t", "--drop-ref", "b")
    calve.roll_back("db.t", "--ref", "narrow")
    calve.refuses("alter", "db.t", "--branch", "b", "--ref", "wide", saying=["2.5"])
    calve.roll_back("db.t", "--ref", "wide")
    assert values_by_pyiceberg(calve) == [1, 2.5]


def test_a_rollback_takes_no_column_from_a_branch(calve):
    calve.export(FIRST)
    first = head(calve)
    calve.export("SELECT 'x' AS w", ifDirExists="overwrite")
    calve.run("alter", "db.t", "--branch", "b")
    calve.refuses("rollback", "db.t", "--snapshot", first, saying=["'b'", "drop it"])


def test_a_compaction_of_main_does_not_hold_up_a_branch_but_expiry_does(calve):
    for number in (1, 2):
        append(calve, [{"id": number}])
    calve.export("SELECT 3 AS id", ifDirExists="append", branch="b")
    calve.run("maintain", "db.t")
    calve.run("alter", "db.t", "--branch", "main", "--ref", "b")
    assert calve.ids() == [1, 2, 3]
    append(calve, [{"id": 4}])
    calve.run("maintain", "db.t", "--older-than", "0s")
    calve.refuses("alter", "db.t", "--branch", "main", "--ref", "b", saying=["expired", "--force"])


def test_a_declared_type_stays_so_across_an_overwrite_and_its_rollback(calve):
    calve.export("SELECT 1::BIGINT AS id")
    first = head(calve)
    load_csv(calve, "id\n2\n", ifDirExists="overwrite")
    calve.roll_back("db.t", "--snapshot", first)
    assert append(calve, [{"id": 2.5}])["parseFailures"] == 1
