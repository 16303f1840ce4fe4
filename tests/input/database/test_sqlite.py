"""SQLite keeps any value in any column, and none may change on its way."""

import signal
import sqlite3
from contextlib import closing
from datetime import date, datetime, time, timezone
from decimal import Decimal
from pathlib import Path

import pytest
from support.command import PATIENCE_SECONDS, export_statement
from support.files import load
from support.sources import adbc_driver, exported, refuses_export, types_of, wait_until

COUNTING = "WITH RECURSIVE c(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM c)"


@pytest.fixture
def fill(calve):
    """Makes the table t with the column v, in a file whose name does not tell its kind."""
    path = calve.directory / "source.duckdb"
    calve.options = ["--source", path]

    def fill(declared, values, encoding="UTF-8"):
        with closing(sqlite3.connect(path)) as connection, connection:
            connection.execute(f"PRAGMA encoding = '{encoding}'")
            connection.execute(f"CREATE TABLE t (v {declared})")
            connection.executemany("INSERT INTO t VALUES (?)", [[value] for value in values])
        return path

    return fill


@pytest.mark.parametrize(
    ("declared", "stored", "kind", "expected"),
    [
        ("INTEGER", [-(2**63), 2**63 - 1], "long", None),
        ("INTEGER", [1, 2.5], "double", None),
        ("INTEGER", [2**53 + 1, 0.5], "decimal(38, 1)", [2**53 + 1, Decimal("0.5")]),
        ("REAL", [0.1 + 0.2, float("inf")], "double", None),
        ("VARCHAR(2)", ["007", "", "a\0b", "🦣" * 500_000], "string", None),
        ("BLOB", [b"", b"\0\xff" * 500_000], "binary", None),
        ("BOOLEAN", [0, 1, "true"], "boolean", [False, True, True]),
        ("BOOLEAN", [0, 2], "long", None),
        ("DECIMAL(10, 2)", ["19.99", 5], "decimal(10, 2)", [Decimal("19.99"), 5]),
        ("DECIMAL(4, 2)", [1.005, 12345], "decimal(38, 3)", [Decimal("1.005"), 12345]),
        ("NUMERIC", [1e-7, 1e20], "decimal(38, 7)", [Decimal("1e-7"), 10**20]),
        ("NUMERIC", [1e300], "double", None),
        ("DATE", ["2026-02-28"], "date", [date(2026, 2, 28)]),
        ("DATE", ["2026-02-28 01:02"], "timestamp", [datetime(2026, 2, 28, 1, 2)]),
        ("TIME", ["01:02:03.5"], "time", [time(1, 2, 3, 500000)]),
        ("DATETIME", [1700000000], "long", None),
        (
            "TIMESTAMP",
            ["2026-01-01T01:00:00+01:00"],
            "timestamptz",
            [datetime(2026, 1, 1, tzinfo=timezone.utc)],
        ),
        ("", [], "string", None),
        ("", [1, 2], "long", None),
        ("", ["2026-01-01", "1"], "string", None),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_types(calve, fill, declared, stored, kind, expected):
    fill(declared, [None, *stored])
    assert exported(calve, "SELECT * FROM t")["v"].to_pylist() == [None, *(expected or stored)]
    assert types_of(calve) == {"v": kind}


@pytest.mark.parametrize(
    ("declared", "stored", "expected"),
    [
        ("INTEGER", [1, "n/a", 0.1], ["1", "n/a", "0.1"]),
        ("DATE", ["2026-01-01", "2026-02-30"], ["2026-01-01", "2026-02-30"]),
        ("DATETIME", ["2026-01-01 01:00", "2026-01-01 01:00Z"], None),
        ("", ["é", b"\xff"], [b"\xc3\xa9", b"\xff"]),
    ],
)
def test_mixed_columns_become_text_with_a_warning(calve, fill, declared, stored, expected):
    fill(declared, stored)
    result = calve.attempt("sql", export_statement("SELECT * FROM t"))
    assert (result.returncode, result.stderr.count("column 'v'")) == (0, 1)
    assert calve.pyiceberg().scan().to_arrow()["v"].to_pylist() == (expected or stored)


def test_late_values_decide_too(calve, fill):
    fill("", [])
    query = f"""{COUNTING}
        SELECT iif(i = 300000, 7, NULL) AS late, iif(i = 300000, 0.5, i) AS wider,
        CASE i WHEN 1 THEN 9007199254740993 WHEN 300000 THEN 0.5 END AS both FROM c LIMIT 300000"""
    rows = exported(calve, query)
    assert types_of(calve) == {"late": "long", "wider": "double", "both": "decimal(38, 1)"}
    assert rows.take([0, 299999]).to_pydict() == {
        "late": [None, 7],
        "wider": [1, 0.5],
        "both": [2**53 + 1, Decimal("0.5")],
    }


def test_appends_take_the_tables_types(calve, fill):
    fill("", [])
    calve.export("SELECT 0.5 AS v")
    rows = exported(calve, "SELECT 2 AS v UNION SELECT NULL", ifDirExists="append")
    assert set(rows["v"].to_pylist()) == {0.5, 2, None}
    statement = export_statement("SELECT '3' AS v", ifDirExists="append")
    calve.refuses("sql", statement, saying=["'v'", "'3'", "double"])
    rows = exported(calve, f"SELECT {2**53 + 1} AS v", ifDirExists="append")
    assert set(rows["v"].to_pylist()) == {Decimal("0.5"), 2, None, 2**53 + 1}


def test_queries_read_any_encoding_and_change_nothing(calve, fill):
    path = fill("TEXT", ["größe 🦣"], encoding="UTF-16be")
    before = path.read_bytes()
    script = "CREATE TEMP VIEW u AS SELECT v, length(v) AS n FROM t; SELECT * FROM u"
    assert calve.rows("sql", script) == [{"v": "größe 🦣", "n": 7}]
    calve.refuses("sql", "DELETE FROM t", saying=["readonly"])
    calve.refuses("sql", 'SELECT "misspelt" FROM t', saying=["misspelt"])
    assert path.read_bytes() == before


def test_a_column_that_is_added_between_two_statements(calve, fill):
    path = fill("INTEGER", [1])
    # The first statement's output waits for room in the pipe.
    script = f"SELECT hex(zeroblob(4000000)) AS h FROM t; {export_statement('SELECT * FROM t')}"
    with calve.start("sql", script, "--format", "jsonl") as process:
        try:
            process.stdout.read(1)
            with closing(sqlite3.connect(path)) as connection, connection:
                connection.execute("ALTER TABLE t ADD COLUMN w INTEGER DEFAULT 2")
            _, errors = process.communicate(timeout=PATIENCE_SECONDS)
        finally:
            process.kill()
    assert process.returncode == 0, errors
    assert calve.pyiceberg().scan().to_arrow().to_pylist() == [{"v": 1, "w": 2}]


def test_a_damaged_file(calve, fill):
    path = fill("TEXT", ["x" * 100] * 50000)
    with path.open("r+b") as file:
        file.seek(path.stat().st_size - 20 * 4096)
        file.write(b"\xff" * 4096)
    refuses_export(calve, "SELECT * FROM t", saying=["source.duckdb", "malformed"])


def test_ctrl_c_stops_an_endless_query(calve, fill):
    path = fill("", [1])
    with calve.start("sql", f"{COUNTING} SELECT count(*) FROM c") as process:
        try:
            descriptors = Path(f"/proc/{process.pid}/fd")
            wait_until(lambda: path in [link.resolve() for link in descriptors.iterdir()])
            process.send_signal(signal.SIGINT)
            assert process.wait(PATIENCE_SECONDS) == 130
        finally:
            process.kill()


def test_the_adbc_driver_with_options(calve, fill):
    path = fill("", [*range(3000), "late text"])
    calve.options = ["--source", f"adbc:{adbc_driver('sqlite')}?uri={path}"]
    calve.options[1] += "&statement.adbc.sqlite.query.batch_rows=7"
    assert load(calve, "SELECT * FROM t")["v"].to_pylist()[-2:] == ["2999", "late text"]


@pytest.mark.parametrize("declared", ["", "REAL"])
def test_the_adbc_driver_rounds_no_real_and_changes_nothing(calve, fill, declared):
    values = [None, *range(3000), 0.1 + 0.2, 1 / 3, 5e-324, 1.7976931348623157e308]
    path = fill(declared, values)
    calve.options = ["--source", f"adbc:{adbc_driver('sqlite')}?uri={path}"]
    assert exported(calve, "SELECT * FROM t")["v"].to_pylist() == values
    before = path.read_bytes()
    calve.refuses("sql", export_statement("DELETE FROM t RETURNING v", table="db.u"))
    assert path.read_bytes() == before


def test_the_spelling_of_a_catalog_names_a_source_too(calve, fill):
    calve.options = ["--source", f"sqlite:///{fill('INTEGER', [7])}"]
    assert calve.rows("sql", "SELECT v FROM t") == [{"v": 7}]
    calve.options = ["--source", "sqlite:///missing.db"]
    calve.refuses("sql", "SELECT 1")
    assert not (calve.directory / "missing.db").exists()
