"""A row that loses a value or a field is kept whole."""

import json
from datetime import datetime, timedelta, timezone

import pytest
from support.appends import append, attempt, refusal, types

ROWS = [{"id": 1, "v": "n/a", "new": [1]}, {"id": 2, "v": 5}, {"id": 3, "v": 6, "new": None}]


@pytest.fixture(autouse=True)
def table(calve):
    append(calve, [{"id": 0, "v": 1}], "--columns", "id long not null, v long")


def rejects(calve):
    rows = calve.pyiceberg("db.t_rejects").scan().to_arrow().to_pylist()
    return sorted(rows, key=lambda row: row["payload"])


def payloads(calve):
    return [json.loads(row["payload"]) for row in rejects(calve)]


def test_by_default_in_a_table_beside_it(calve):
    assert not calve.location("db.t_rejects").exists()
    done, reply = attempt(calve, ROWS, "--write-key", "it's")
    assert (reply["result"]["parseFailures"], reply["result"]["ignoredFields"]) == (1, ["new"])
    assert "db.t_rejects" in done.stderr
    assert (calve.ids(), payloads(calve)) == ([0, 1, 2, 3], [ROWS[0], ROWS[2]])
    first = rejects(calve)[0]
    assert first["write_key"] == "it's"
    assert all(words in first["reason"] for words in ("n/a", "'v'", "'new'"))
    assert datetime.now(timezone.utc) - first["rejected_at"] < timedelta(minutes=5)


def test_once_for_each_write_key(calve):
    first = calve.metadata()["current-snapshot-id"]
    for _ in range(2):
        append(calve, ROWS, "--write-key", "it's")
    # As if the first attempt had died between the two commits.
    calve.roll_back("db.t", "--snapshot", first)
    append(calve, ROWS, "--write-key", "it's")
    assert payloads(calve) == [ROWS[0], ROWS[2]]
    # And the table had changed before the next, which so rejects one more row.
    calve.roll_back("db.t", "--snapshot", first)
    calve.run("alter", "db.t", "--drop", "v")
    append(calve, ROWS, "--write-key", "it's")
    assert (calve.ids(), payloads(calve)) == ([0, 1, 2, 3], ROWS)
    append(calve, ROWS)
    assert len(payloads(calve)) == 6


def test_a_refused_batch_adds_none(calve):
    refusal(calve, [*ROWS, {"id": None}])
    assert not calve.data_files("db.t_rejects")


def test_the_batch_is_refused_if_they_cannot_be_kept(calve):
    calve.export("SELECT 1 AS other", table="db.t_rejects")
    assert "db.t_rejects" in refusal(calve, ROWS)
    assert (calve.ids(), len(calve.data_files())) == ([0], 1)


@pytest.mark.parametrize("place", ["none", "kept.jsonl"])
def test_or_in_a_file_or_nowhere(calve, place):
    assert append(calve, ROWS, "--rejects", place)["parseFailures"] == 1
    assert not calve.location("db.t_rejects").exists()
    assert (calve.directory / place).exists() == (place != "none")


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("double", "1234567890123456.78"),
        ("double", "1e-400"),
        ("float", "3.14159265358"),
        ("long", '"007"'),
        ("timestamptz", "20260231"),
        ("timestamptz", '"2026-03-14T20:30:00.123456789Z"'),
    ],
)
def test_no_value_changes_without_its_row_being_kept(calve, kind, value):
    calve.run("alter", "db.t", "--add", f"w {kind}")
    row = f'{{"id":1,"w":{value}}}'
    refusal(calve, row, "--strict")
    append(calve, row)
    assert [each["payload"] for each in rejects(calve)] == [row]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--columns", "v double"], "declared as double, but stays long"),
        (["--columns", "w double"], "'w' is not in the table"),
        (["--partition-column", "id", "--partition-by", "identity"], "stays unpartitioned"),
        (["--columns", "ID bigint not null, v long"], None),
    ],
)
def test_flags_that_contradict_the_table_are_pointed_out(calve, flags, words):
    done, _ = attempt(calve, [{"id": 1}], *flags)
    assert (done.returncode, types(calve)) == (0, {"id": "long not null", "v": "long"})
    assert words in done.stderr if words else done.stderr == ""
