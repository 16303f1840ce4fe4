"""Which names in a statement are Iceberg tables."""

import pytest
from support.command import Calve


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    calve = Calve(tmp_path_factory.mktemp("lake"))
    for table in ("db.t", "main.t", "a.b.t"):
        calve.export("SELECT range AS id, DATE '2026-03-01' AS day FROM range(4)", table=table)
    return calve


@pytest.mark.parametrize(
    "script",
    [
        "SELECT sum(id) AS n FROM main.t",
        "SELECT sum(a.b.t.id) AS n FROM a.b.t",
        "SELECT sum(db.t.id) AS n FROM db.t WHERE 'db.t' = 'db' || '.t'",
        "SELECT sum(db.t) AS n FROM (SELECT id AS t FROM main.t) db",
        "SELECT sum(db.t) AS n FROM (SELECT id AS t FROM db.t) db",
        "SELECT sum(x.id) AS n FROM db.t x JOIN DB.T y USING (id) JOIN a.b.t z USING (id)",
        "WITH t AS (FROM db.t) SELECT (SELECT sum(id) FROM t) AS n",
        "SELECT sum(t.id) AS n FROM 'warehouse/db/t' WHERE length('warehouse/db/t') = 14",
        "CREATE SCHEMA memory.db; CREATE TABLE db.u AS FROM db.t; SELECT sum(id) AS n FROM db.u",
        "COPY db.t (id) TO './u.txt'; CREATE TABLE u (id int); COPY u (id) FROM './u.txt'; "
        "SELECT sum(id) AS n FROM u",
        "CREATE TABLE u (id int, day date); INSERT INTO u TABLE db.t; SELECT sum(id) AS n FROM u",
        'SELECT "2026-03-01" AS n FROM (PIVOT "warehouse/db/t" ON day USING sum(id))',
        "CREATE TABLE u AS TABLE db.t; SELECT sum(id) AS n FROM u",
        "CREATE TABLE u AS SELECT id, extract(day FROM x.day) FROM db.t x; SELECT sum(id) n FROM u",
        "CREATE TABLE u (id int); INSERT INTO u SELECT id FROM db.t; SELECT sum(id) AS n FROM u",
        "CREATE TABLE u AS FROM range(7); DELETE FROM u USING db.t WHERE range = id; "
        "SELECT min(range) + 2 AS n FROM u",
        "CREATE MACRO m() AS TABLE FROM db.t; SELECT sum(id) AS n FROM m()",
        "SET VARIABLE v = (SELECT sum(id) FROM db.t); SELECT getvariable('v') AS n",
        'SELECT "2026-03-01" AS n FROM (PIVOT db.t ON day USING sum(id))',
        "COPY db.t TO './t.csv'; CREATE TABLE u (id int, day date); COPY u FROM './t.csv'; "
        "SELECT sum(id) AS n FROM u",
    ],
)
def test_a_table_is_found_wherever_a_statement_reads_it(lake, script):
    assert int(lake.rows("sql", script)[-1]["n"]) == 6


def test_a_table_of_duckdb_hides_one_of_the_catalog(lake):
    script = "CREATE SCHEMA memory.db; CREATE TABLE db.t AS SELECT 9 AS id; FROM db.t"
    assert lake.rows("sql", script)[-1] == {"id": 9}


@pytest.mark.parametrize(
    "statement",
    [
        "SELECT t.x FROM (SELECT 1 AS x) t",
        "CREATE TABLE u AS SELECT trim(' ' FROM t.s) FROM (SELECT ' a' AS s) t; SELECT 1 AS x",
        "SELECT count(*) AS x FROM information_schema.schemata WHERE schema_name = 'pg_catalog'",
    ],
)
def test_a_statement_without_such_a_table_opens_no_catalog(calve, statement):
    assert calve.rows("sql", statement, "--catalog", "no-such-catalog")[-1]["x"] >= 1


@pytest.mark.parametrize("table", ["t", "'folder'", "'folder/notes.txt'"])
def test_an_unknown_table_gets_the_ways_to_name_one(lake, table):
    lake.refuses("sql", f"FROM {table}", saying=["'folder/*.csv'"])
