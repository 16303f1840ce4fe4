"""`calve sql` over Iceberg tables answers as DuckDB does over the same rows."""

import json
from itertools import cycle

import pytest
from support.command import Calve, export_statement
from support.samples import NESTED, PRIMITIVES, query_of, without
from support.values import differences

FILTERED = without(PRIMITIVES, "long_text", "doc", "mood", "ts_s", "ts_ms")
TABLES = {
    "t": query_of(FILTERED | {"struct": NESTED["struct"]}, rows=28),
    "u": "SELECT range * 2 AS id, 'n' || range AS name FROM range(20)",
}


@pytest.fixture(scope="module")
def lake(tmp_path_factory, duck):
    """The same tables in calve and in DuckDB. With a file per row, any wrong pruning shows."""
    calve = Calve(tmp_path_factory.mktemp("lake"))
    duck.execute("CREATE SCHEMA db")
    for name, query in TABLES.items():
        calve.export(query, "PARTITION BY id", table=f"db.{name}")
        duck.execute(f"CREATE TABLE db.{name} AS {query}")
    yield calve
    duck.execute("DROP SCHEMA db CASCADE")


def check_answers(lake, duck, queries):
    """Each query gives one column of whole numbers."""
    sorted_lists = [f"SELECT list(v ORDER BY v) AS v FROM ({query}) AS q(v)" for query in queries]
    output = lake.run("sql", "--format", "jsonl", stdin=";".join(sorted_lists).encode())
    actual = [json.loads(line)["v"] for line in output.splitlines()]
    expected = [duck.sql(query).fetchone()[0] for query in sorted_lists]
    answers = zip(queries, actual, expected, strict=True)
    assert [answer for answer in answers if answer[1] != answer[2]] == []


@pytest.mark.parametrize(
    "name",
    ["bool", "i32", "u64", "f32", "f64", "d4", "d38", "dt", "tm", "tz", "text", "bytes", "uid"],
)
def test_pushdown_changes_no_comparison(lake, duck, name):
    sample = FILTERED[name]
    values = [f"({value})::{sample.sql_type}" for value in sample.values]
    conditions = [
        f"{name} {op} {value}" for value, op in zip(values * 2, cycle(["=", "<", ">=", "<>", ">"]))
    ]
    conditions += [f"{values[0]} > {name}", f"{name} BETWEEN {values[0]} AND {values[1]}"]
    conditions += [f"{name} {op} ({values[0]}, {values[-1]})" for op in ("IN", "NOT IN")]
    check_answers(lake, duck, [f"SELECT id FROM db.t WHERE {test}" for test in conditions])


def test_pushdown_changes_no_condition(lake, duck):
    conditions = """
        id > 1.5; id = 2.0; id::VARCHAR < '2'; id % 2 = 0 AND i32 > 0; id < 3 OR i32 IS NULL
        id < 3 OR length(text) = 1; NOT (id < 3 AND bool); bool; NOT bool; bool IS NOT TRUE
        id IN (1, NULL); id NOT IN (1, NULL); i32 IS DISTINCT FROM 0; i32 IS NOT DISTINCT FROM NULL
        id IN (1, 3, 5, 7, 9, 11, 13, 15); id NOT BETWEEN 3 AND 20; id = i32; i32 < 3000000000
        f32 = 0.1; f32 > 0.1::DOUBLE; f64 > 1e308; isnan(f64); d9 > 0.001; d9 = 1.27; d4 < 1e9
        ts > DATE '1970-01-01'; dt = TIMESTAMP '1970-01-01'; ts::DATE = '1969-12-31'
        year(ts) = 1969; date_trunc('day', ts) = '1969-12-31'; ts < 'infinity'; dt > '-infinity'
        text LIKE 'a%'; text NOT LIKE 'x%'; text LIKE '_'; text ILIKE 'A%'; text LIKE ''
        text LIKE 'xxxxxxxxxxxxxxxxy%'; text COLLATE NOCASE = 'A'; text = 'A' COLLATE NOCASE
        struct.a = 1; struct.b.c > 3; struct IS NULL; struct.b IS NOT NULL; struct.b.c IS NULL
        struct.a = 2 AND id > 3; struct.b = {'c': 2.5}; coalesce(i32, 0) = 0; false
    """
    tests = [test for line in conditions.strip().splitlines() for test in line.split(";")]
    check_answers(lake, duck, [f"SELECT id FROM db.t WHERE {test}" for test in tests])


QUERIES = [
    "SELECT count(*) FROM db.t",
    "SELECT t.id FROM db.t JOIN db.u USING (id) WHERE name > 'n3' AND t.bool",
    "SELECT db.t.id FROM db.t WHERE db.t.id < 4",
    "SELECT ID FROM DB.T WHERE Id < 4",
    "SELECT a.id * 100 + b.id FROM db.t a, db.t b WHERE a.id = 1 AND b.id > 25",
    "SELECT a.id FROM db.t a JOIN db.t b ON a.id = b.id + 9 WHERE b.id < 3",
    "SELECT t.id FROM db.t LEFT JOIN db.u ON t.id = u.id AND u.id < 9 WHERE u.name IS NULL",
    "SELECT coalesce(t.id, u.id) FROM db.t FULL JOIN db.u ON t.id = u.id AND t.id > 20",
    "SELECT id FROM db.t WHERE id < 2 UNION ALL SELECT id FROM db.t",
    "SELECT id FROM db.t WHERE id < 9 AND id > (SELECT count(*) // 9 FROM db.t)",
    "SELECT id FROM db.t a WHERE id < 9 AND NOT EXISTS (FROM db.t b WHERE b.id = a.id * 5)",
    "WITH c AS MATERIALIZED (FROM db.u) SELECT id FROM c WHERE id < 3 UNION SELECT max(id) FROM c",
    "SELECT id FROM (SELECT id, rank() OVER (ORDER BY id) n FROM db.t) WHERE id > 5 AND n < 9",
    "SELECT id FROM (FROM db.t ORDER BY id LIMIT 5) WHERE id > 2",
    "SELECT id FROM db.t WHERE i32 > 0 ORDER BY text, id LIMIT 2",
    "SELECT id FROM (SELECT i32 AS id, id AS i32 FROM db.t) WHERE i32 = 1",
    "WITH RECURSIVE r(n) AS (FROM range(1) UNION SELECT id FROM r, db.u WHERE id = n + 2) FROM r",
    "WITH u AS (SELECT 7 AS id) SELECT id FROM u UNION ALL SELECT id FROM db.u WHERE id = 2",
]


@pytest.mark.parametrize("query", QUERIES)
def test_queries(lake, duck, query):
    check_answers(lake, duck, [query])


@pytest.mark.parametrize(
    "condition",
    [
        "id = 2",
        "id IN (2, 9)",
        "id BETWEEN 2 AND 5 AND id % 2 = 0",
        "id = 2 OR text = 'v7'",
        "text LIKE 'v2%'",
        "day = '2020-01-03'",
        "moment >= '2020-01-03'",
        "price > 1.5",
        "s.a = 2",
    ],
)
def test_filters_prune_files(calve, condition):
    query = """SELECT *, 'v' || id AS text, DATE '2020-01-01' + id::INT AS day, {'a': id} AS s,
                      day::TIMESTAMP AS moment, id::DECIMAL(9, 2) AS price FROM range(3) r(id)"""
    calve.export(query, "PARTITION BY id")
    for path in calve.data_files()[:2]:
        path.unlink()
    assert calve.rows("sql", f"SELECT text FROM db.t WHERE {condition}") == [{"text": "v2"}]


def test_only_the_needed_columns_are_read(calve):
    calve.export("SELECT md5(range::VARCHAR) AS text, range AS id FROM range(1000)")
    with open(calve.data_files()[0], "r+b") as file:
        file.write(b"PAR1" + b"\xff" * 100)
    assert calve.rows("sql", "SELECT avg(id) AS mean FROM db.t") == [{"mean": 499.5}]
    calve.refuses("sql", "SELECT max(upper(text)) FROM db.t", saying=[".parquet"])


def test_every_type_survives_a_trip_through_sql(calve, duck):
    short_lists = NESTED | {"list": NESTED["list"]._replace(values=["[]", "[1, NULL]"])}
    query = query_of(without(PRIMITIVES, "long_text") | short_lists, rows=4200)
    calve.export(query)
    assert calve.export("FROM db.t", table="db.copy") == 4200
    assert differences(calve.scan(table="db.copy"), duck.sql(query).to_arrow_table()) == []
    assert calve.metadata("db.copy")["schemas"] == calve.metadata()["schemas"]


def test_a_table_can_be_rewritten_from_itself(calve):
    calve.export("SELECT range AS id FROM range(3)")
    script = [
        export_statement("SELECT id + 3 AS id FROM db.t", ifDirExists="append"),
        export_statement("FROM db.t WHERE id % 2 = 1", ifDirExists="overwrite"),
        "SELECT list(id ORDER BY id) AS ids FROM db.t",
    ]
    assert calve.rows("sql", ";".join(script))[-1] == {"ids": [1, 3, 5]}


def test_views_and_copies_see_all_their_rows(calve):
    calve.export("SELECT range AS id FROM range(4)", "PARTITION BY id")
    script = """CREATE VIEW v AS FROM db.t; SELECT count(*) AS n FROM v WHERE id = 1;
                SELECT count(*) AS n FROM v; CREATE TABLE c AS FROM db.t WHERE id > 1;
                SELECT count(*) AS n FROM c"""
    assert [row["n"] for row in calve.rows("sql", script) if "n" in row] == [1, 4, 2]


@pytest.mark.parametrize(
    ("definition", "use"),
    [
        ("CREATE VIEW v AS FROM db.t", "FROM v"),
        ("CREATE MACRO m() AS TABLE FROM db.t", "FROM m()"),
    ],
)
def test_a_view_follows_its_table(calve, definition, use):
    calve.export("SELECT 0 AS id")
    script = [
        definition,
        export_statement("SELECT 1 AS id", ifDirExists="append"),
        export_statement(use, ifDirExists="overwrite"),
    ]
    calve.run("sql", ";".join(script))
    assert calve.ids() == [0, 1]


def test_results_need_no_iceberg_type(calve):
    query = "SELECT INTERVAL 1 DAY AS i, NULL AS n, TIMETZ '12:00:00+02' AS t"
    assert calve.rows("sql", query) == [{"i": "1 day", "n": None, "t": "12:00:00+02"}]


@pytest.mark.parametrize("value", ["DATE 'infinity'", f"'{2**128 - 1}'::UHUGEINT"])
def test_a_value_beyond_its_type_is_shown_only_after_a_cast(calve, value):
    calve.refuses("sql", f"SELECT {value} AS v", saying=["'v'", "VARCHAR"])
    assert calve.rows("sql", f"SELECT ({value})::VARCHAR AS v") == [{"v": value.split("'")[1]}]


@pytest.mark.parametrize(
    ("query", "words"), [("FROM db.uu", "'db.u'"), ("SELECT nme FROM db.u", "name")]
)
def test_unknown_names_get_the_nearest(lake, query, words):
    lake.refuses("sql", query, saying=[words])


COPY_IN = "CREATE TABLE t (a INT, b INT); COPY t FROM"


@pytest.mark.parametrize(
    ("statement", "ending"),
    [
        ("SELECT st_point(1, 2)", "spatial extension; calve does not come with that extension"),
        ("LOAD excel", "calve does not come with that extension"),
        (f"{COPY_IN} 'a.csv' (ENCODING 'cp1252')", "encodings are: utf-16; latin-1; utf-8"),
        (f"{COPY_IN} 'a.csv' (AUTO_DETECT false, HEADER)", "Columns: 2 Found: 1"),
        (f"{COPY_IN} 'a.json'", 'to numerical: "x"'),
        ("SELECT sum('a', 1)", "sum(BIGNUM) -> BIGNUM"),
        ("SELECT 1 + 'a'::TEXT", " …"),
        ("SELECT 'x\n\ny'::INT", "'x y' to INT32"),
        ("SELECT {'a': 1}.b", 'in struct; Candidate Entries: "a"'),
        ("SET memory_limit = '10MB'; SELECT list(range) FROM range(9999999)", " used)"),
    ],
)
def test_duckdb_explains_a_mistake_in_full_and_without_its_own_advice(calve, statement, ending):
    (calve.directory / "a.csv").write_text("a,b\n1\n")
    (calve.directory / "a.json").write_text('{"a": "x"}')
    message = calve.refuses("sql", statement)
    assert message.split(" (line ")[0].rstrip().endswith(ending)
    assert "install" not in message.rpartition(str(calve.directory))[2].lower()


def test_duckdb_changes_its_own_tables_of_the_same_name(lake):
    script = """DROP TABLE IF EXISTS db.none; CREATE TABLE c AS FROM db.u LIMIT 2;
                CREATE SCHEMA memory.db; CREATE TABLE db.u AS FROM c; INSERT INTO db.u FROM c;
                SELECT count(*) AS n FROM db.u"""
    assert lake.rows("sql", script)[-1] == {"n": 4}
    assert len(lake.ids(table="db.u")) == 20


@pytest.mark.parametrize("tables", ["{0}", "range(1), {0}"])
def test_text_that_equals_a_tables_path_stays_text(lake, tables):
    query = f"SELECT id, {{0}} AS origin FROM {tables} WHERE id = 2".format("'./warehouse/db/u'")
    assert lake.rows("sql", query) == [{"id": 2, "origin": "./warehouse/db/u"}]


def test_json_refuses_two_columns_of_one_name(calve):
    calve.refuses("sql", "SELECT 1 AS a, 2 AS a", "--format", "jsonl", saying=["'a'", "AS"])


def test_only_a_near_name_is_suggested(lake):
    lake.refuses("scan", "db.u", "--select", "nmae", saying=["did you mean 'name'"])
    assert "mean" not in lake.refuses("scan", "db.u", "--select", "author", saying=["'author'"])
    lake.refuses("sql", export_statement("SELECT 1", mode="overwrite"), saying=["ifDirExists"])
