"""Commands that take a namespace or a catalog, and reads that create nothing."""

import json

import pytest
from support.appends import append

TABLES = ["a.broken", "a.inner.t", "a.t", "b.t"]


def test_maintain_goes_on_past_a_table_that_fails(calve):
    for table in TABLES:
        for n in range(3):
            append(calve, [{"id": n}], table=table)
    calve.metadata_file("a.broken").write_text("{")

    def files():
        return [len(calve.rows("files", table)) for table in TABLES[1:]]

    calve.refuses("maintain", status=2, saying=["--all"])
    calve.refuses("maintain", "c", saying=["no namespace 'c'"])
    assert {row["table"] for row in calve.rows("maintain", "a.inner", "--dry-run")} == {"a.inner.t"}
    assert files() == [3, 3, 3]
    for words, expected in [("a", [1, 1, 3]), ("--all", [1, 1, 1])]:
        done = calve.attempt("maintain", words, "--format", "jsonl")
        assert (done.returncode, "not maintained: a.broken" in done.stderr) == (1, True)
        assert "a.t" in {json.loads(line)["table"] for line in done.stdout.splitlines()}
        assert files() == expected


@pytest.mark.parametrize("catalog", ["sqlite:///typo.db", "./typo"])
def test_reading_creates_nothing(calve, catalog):
    before = set(calve.directory.rglob("*"))
    for command in ("scan", "describe", "history", "files", "repair", "maintain"):
        calve.refuses(command, "db.t", "--catalog", catalog, saying=["typo"])
    calve.refuses("sql", "FROM db.t", "--catalog", catalog)
    calve.attempt("ls", "--catalog", catalog)
    calve.refuses("sql", "SELECT 1", "--source", "typo.db")
    calve.refuses("principal", "list", saying=["no server state"])
    (calve.scratch / "c.yaml").write_text("routes: [{name: r, table: db.t}]")
    calve.run("dead-letter", "list", calve.scratch / "c.yaml")
    calve.refuses("status", calve.scratch / "c.yaml", saying=["not running"])
    assert set(calve.directory.rglob("*")) - before == {calve.scratch / "c.yaml"}


def test_ls_names_a_database_that_is_not_there(calve):
    calve.refuses("ls", "--catalog", "sqlite:///typo.db", saying=["no catalog", "typo.db"])
