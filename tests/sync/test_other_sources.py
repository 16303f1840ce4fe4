"""A sync from SQLite and DuckDB."""

import sqlite3
from collections import Counter
from contextlib import closing
from datetime import datetime

import duckdb
import pytest
from support.sources import adbc_driver, types_of
from support.syncing import Mirrors


def run_sqlite(calve, script):
    with closing(sqlite3.connect(calve.directory / "shop.db")) as connection:
        connection.executescript(script)


@pytest.mark.parametrize("source", ["shop.db", f"adbc:{adbc_driver('sqlite')}?uri=shop.db"])
def test_sqlite(calve, source):
    mirrors = Mirrors(calve, source)
    run_sqlite(
        calve,
        """CREATE TABLE t (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, n INT);
           INSERT INTO t VALUES (1, 'a', 1), (2, 'b', NULL), (3, 'c', 3);
           CREATE TABLE odd (k TEXT PRIMARY KEY, twice AS (k || k)); INSERT INTO odd VALUES (NULL);
           CREATE VIEW v AS SELECT 1""",
    )
    assert list(mirrors.sync()) == ["odd", "t"]
    assert mirrors.table().schema().identifier_field_names() == {"id"}
    assert [field.required for field in mirrors.table().schema().fields] == [True, True, False]
    assert mirrors.rows("odd") == Counter([(None, None)])
    run_sqlite(calve, "DELETE FROM t WHERE id = 1; UPDATE t SET n = 2 WHERE id = 2")
    assert mirrors.counts() == (1, 2)
    assert mirrors.counts() == (0, 0)
    run_sqlite(calve, "INSERT INTO t VALUES (4, 'd', 2.5)")
    assert mirrors.sync("--verify", status=1)["t"]["difference"] == "not compared"
    mirrors.sync("--cursor", "id")
    assert types_of(calve)["n"] == "double"
    assert mirrors.rows() == Counter([(2, "b", 2), (3, "c", 3), (4, "d", 2.5)])


def test_a_cursor_that_sqlite_keeps_as_text_in_any_spelling(calve):
    mirrors = Mirrors(calve, "shop.db")
    run_sqlite(
        calve,
        """CREATE TABLE t (id INTEGER PRIMARY KEY, at DATETIME);
           INSERT INTO t VALUES (1, '2025-01-01 00:00'), (2, '2026-03-01T10:00:00')""",
    )
    mirrors.sync("--cursor", "at")
    run_sqlite(calve, "INSERT INTO t VALUES (3, '2026-03-01 11:00'), (4, '2026-03-01T09:00')")
    assert mirrors.counts("--cursor", "at") == (2, 0)
    assert (4, datetime(2026, 3, 1, 9)) in mirrors.rows()
    mirrors.sync("--verify")


def test_another_file_cannot_take_a_mirror(calve):
    run_sqlite(calve, "CREATE TABLE t (id INT); INSERT INTO t VALUES (1)")
    Mirrors(calve, "shop.db").sync()
    (calve.directory / "shop.db").rename(calve.directory / "other.db")
    other = Mirrors(calve, "other.db")
    assert "mirrors shop.db.main.t, not other.db.main.t" in other.sync(status=1)["t"]["note"]
    assert other.counts("--adopt") == other.counts() == (0, 0)
    (calve.directory / "moved").mkdir()
    (calve.directory / "other.db").rename(calve.directory / "moved" / "other.db")
    assert (
        "another server or directory"
        in Mirrors(calve, "moved/other.db").sync(status=1)["t"]["note"]
    )


def test_duckdb(calve):
    def run(script):
        with duckdb.connect(calve.directory / "shop.duckdb") as connection:
            connection.execute(script)

    mirrors = Mirrors(calve, "shop.duckdb")
    run("""CREATE TABLE t (id INT PRIMARY KEY, span INTERVAL, day DATE, big HUGEINT,
                           s STRUCT(a INT, l INT[]), m MAP(TEXT, INT));
           COMMENT ON COLUMN t.span IS 'How long';
           INSERT INTO t VALUES (1, '1 day', 'infinity', 1, {a: 1, l: [1]}, MAP {'k': 1}),
                                (2, NULL, '2026-03-01', NULL, {a: NULL, l: NULL}, MAP {}),
                                (3, NULL, NULL, NULL, NULL, NULL)""")
    mirrors.sync()
    schema = mirrors.table().schema()
    assert (schema.identifier_field_names(), schema.find_field("span").doc) == ({"id"}, "How long")
    assert mirrors.counts() == (0, 0)
    run("UPDATE t SET m = MAP {'k': 2} WHERE id = 1; UPDATE t SET s = NULL WHERE id = 2")
    assert mirrors.counts() == (2, 2)
    [row] = mirrors.table().scan("id = 1").to_arrow().to_pylist()
    assert list(row.values()) == [1, "1 day", "infinity", 1, {"a": 1, "l": [1]}, [("k", 2)]]
    run("ALTER TABLE t DROP s.l")
    assert "the tag before-retype-2" in mirrors.sync()["t"]["note"]
    assert calve.rows("scan", "db.t", "--ref", "before-retype-2", "--filter", "id = 1")[0]["s"][
        "l"
    ] == [1]
    calve.refuses(*mirrors.command("--cdc"), status=2, saying=["postgresql://"])


def test_duckdb_values_without_an_iceberg_type_become_the_same_text_anywhere(calve):
    with duckdb.connect(calve.directory / "shop.duckdb") as connection:
        connection.execute("""CREATE TABLE t AS SELECT ['infinity'::DATE] AS days,
            MAP {INTERVAL 1 DAY: 1} AS spans, '2026-03-01 0:00:00.000000001'::TIMESTAMP_NS AS nanos,
            {BITRATE: 1} AS plain,
            unnest(['infinity', '2026-03-01 00:00:00Z'])::TIMESTAMPTZ AS zoned""")
    mirrors = Mirrors(calve, "shop.duckdb")
    mirrors.sync()
    assert [kind[:6] for kind in types_of(calve).values()] == ["string"] * 3 + ["struct", "string"]
    calve.environment["TZ"] = "Asia/Tokyo"
    assert mirrors.counts() == (0, 0)
