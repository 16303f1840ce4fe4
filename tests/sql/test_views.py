"""Iceberg views, which are someone else's text."""

import json
import sqlite3
from contextlib import closing

import pytest
from calve.exceptions import CalveError
from support.changes import local


@pytest.fixture
def plant(calve, sql, create):
    """Stores `db.v`, of one column `id`, with a text that calve has not checked."""
    create(range(3))
    sql("CREATE VIEW db.v AS SELECT id FROM db.t")

    def store(text, dialect="duckdb"):
        with closing(sqlite3.connect(calve.directory / "catalog.db")) as database:
            where = "SELECT metadata_location FROM iceberg_tables WHERE table_name = 'v'"
            path = local(database.execute(where).fetchone()[0])
        view = json.loads(path.read_text())
        view["versions"][-1]["representations"] = [{"type": "sql", "sql": text, "dialect": dialect}]
        path.write_text(json.dumps(view))

    return store


def test_create_query_replace_and_drop(sql, create):
    create(range(3))
    sql(
        "CREATE VIEW db.v (key) AS SELECT id FROM t; CREATE VIEW other.w AS FROM db.v WHERE key > 0"
    )
    sql("INSERT INTO db.t (id) VALUES (3)")
    assert sql("CREATE TEMP TABLE t AS SELECT 9 id; FROM other.w ORDER BY key") == [
        (1,),
        (2,),
        (3,),
    ]
    sql("CREATE OR REPLACE VIEW db.v AS SELECT 5 AS key")
    assert sql("FROM other.w") == [(5,)]
    with pytest.raises(CalveError, match="exists"):
        sql("CREATE VIEW db.v AS SELECT 1 a")
    sql("DROP VIEW db.v; DROP VIEW IF EXISTS db.v")
    with pytest.raises(CalveError, match=r"other\.w.*db\.v"):
        sql("FROM other.w")


def test_a_view_has_casts_and_columns_with_reserved_names(sql):
    sql("CREATE TABLE db.t AS SELECT 1 AS pos")
    sql("CREATE VIEW db.v AS SELECT *, true AS b, 2026::TEXT AS y FROM t WHERE pos = 1")
    assert sql("FROM db.v") == sql("SELECT pos, b, y FROM db.v") == [(1, True, "2026")]


@pytest.mark.parametrize(
    "text",
    [
        "SELECT id FROM '{file}'",
        "SELECT id FROM read_csv('{file}')",
        "SELECT size AS id FROM read_text('{file}')",
        "SELECT count(*) AS id FROM glob('{file}')",
        "SELECT (SELECT max(id) FROM read_csv('{file}')) AS id",
        "SELECT id FROM query('FROM ''{file}''')",
        "SELECT id FROM query_table('{file}')",
        "SELECT count(*) AS id FROM histogram('{file}', id)",
        "SELECT count(*) AS id FROM (SUMMARIZE '{file}')",
        "SELECT id FROM '{directory}'",
        "SELECT id FROM scratch",
        "SELECT id FROM memory.main.scratch",
        "SELECT peek() AS id",
        "SELECT count(*) AS id FROM duckdb_secrets()",
        "SELECT 1 AS id FROM (SELECT 'a' AS k) PIVOT (count(*) FOR k IN own_enum)",
        "SELECT len(enum_range(NULL::own_enum)) AS id",
        "SELECT id FROM db.v",
        "SELECT 1 AS id; DROP TABLE db.t",
    ],
)
def test_a_view_reads_only_the_catalog(calve, sql, catalog, plant, text):
    file = calve.directory / "own.csv"
    file.write_text("id\n4711\n")
    text = text.format(file=file, directory=local(catalog.load_table("db.t").location()))
    own = f"CREATE TABLE scratch AS FROM '{file}'; CREATE MACRO peek() AS (FROM scratch)"
    own += "; CREATE TYPE own_enum AS ENUM ('4711')"
    if ";" not in text:
        with pytest.raises(CalveError):
            sql(f"{own}; CREATE OR REPLACE VIEW db.v AS {text}")
    plant(text)
    with pytest.raises(CalveError, match=r"view 'db\.v'") as refusal:
        sql(f"{own}; FROM db.v")
    assert "4711" not in str(refusal.value)


def test_another_dialect_runs_only_if_it_means_the_same(sql, plant):
    plant("SELECT `id` + 1 AS id FROM db.t WHERE kind <> '' AND kind = 'b'", "spark")
    assert sql("FROM db.v") == [(2,)]
    plant("SELECT id / 2 AS id FROM db.t", "trino")
    with pytest.raises(CalveError, match="dialect 'trino'"):
        sql("FROM db.v")
