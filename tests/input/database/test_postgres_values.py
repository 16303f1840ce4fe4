"""Values from PostgreSQL arrive unchanged or are refused, through libpq, ODBC and ADBC."""

import random
from datetime import date, datetime, time, timezone
from decimal import Decimal
from uuid import UUID

import pytest
from support.command import export_statement
from support.sources import exported, refuses_export, types_of

only_libpq = pytest.mark.parametrize("way", ["libpq"])
without_adbc = pytest.mark.parametrize("way", ["libpq", "odbc"])

COLUMNS = {
    "boolean": ("boolean", [True, False]),
    "integer": ("int", [-(2**31), 2**31 - 1]),
    "smallint": ("int", [-(2**15), 2**15 - 1]),
    "bigint": ("long", [-(2**63), 2**63 - 1]),
    "real": ("float", [0.5, float("inf")]),
    "float8": ("double", [0.1 + 0.2, -1.7976931348623157e308]),
    "numeric": ("decimal(38, 9)", [Decimal("12345678901234567890.123456789"), Decimal("-0.5")]),
    "text": ("string", ["", "größe 🦣 \r\n\t\\ '"]),
    "char(4)": ("string", ["ab  ", "🦣🦣🦣🦣"]),
    "bytea": ("binary", [b"", bytes(range(256))]),
    "date": ("date", [date(1, 1, 1), date(9999, 12, 31)]),
    "time": ("time", [time(0), time(23, 59, 59, 999999)]),
    "timestamp": ("timestamp", [datetime(1, 1, 1), datetime(1969, 12, 31, 23, 59, 59, 1)]),
    "json": ("string", ['{"a":  "ü"}', "null"]),
    "jsonb": ("string", ['{"a": [1, 2]}', '"x"']),
}


def test_common_types_after_many_nulls(calve, database):
    columns = ", ".join(f'"{kind}" {kind}' for kind in COLUMNS)
    database.execute(f"CREATE TABLE t (id int, {columns})")
    database.execute("INSERT INTO t SELECT generate_series(3, 70000)")
    for i in range(2):
        row = [i + 1, *(values[i] for _, values in COLUMNS.values())]
        database.execute(f"INSERT INTO t VALUES ({', '.join(['%s'] * len(row))})", row)
    rows = exported(calve, "SELECT * FROM t ORDER BY id DESC").sort_by("id")
    assert rows["id"].to_pylist() == list(range(1, 70001))
    assert types_of(calve) == {"id": "int"} | {name: kind for name, (kind, _) in COLUMNS.items()}
    for name, (_, values) in COLUMNS.items():
        assert (rows[name][:2].to_pylist(), rows[name].null_count) == (values, 69998)


def test_instants_in_a_session_that_is_not_in_utc(calve, database):
    database.execute(f"ALTER DATABASE {database.name} SET timezone = 'Europe/Amsterdam'")
    # The first two read alike on the wall clock; the third has an offset with seconds.
    instants = [
        datetime(*parts, tzinfo=timezone.utc)
        for parts in [(2025, 10, 26, 0, 30), (2025, 10, 26, 1, 30), (1880, 1, 1, 23, 59, 0, 7)]
    ]
    database.execute("CREATE TABLE t AS SELECT unnest(%s) AS at", [instants])
    rows = exported(calve, "SELECT at, extract(hour FROM at)::int AS hour FROM t")
    assert types_of(calve)["at"] == "timestamptz"
    assert rows.to_pydict() == {"at": instants, "hour": [2, 2, 0]}


def test_long_values_among_short_ones(calve, database):
    sizes = [*range(1020, 1028), *range(2045, 2052), 3_000_000, 0, 70_000]
    texts = [None] * 5000
    for i, size in enumerate(sizes):
        texts[i * 277] = ("é" * size)[2:] + "🦣"
    blobs = [text and text.encode()[::2] + b"\0\0" for text in texts]
    database.execute(
        "CREATE TABLE t AS SELECT * FROM unnest(%s::text[], %s::bytea[]) AS u (text, blob)",
        [texts, blobs],
    )
    rows = exported(calve, "SELECT text, blob, text::varchar AS unsized FROM t")
    assert rows.to_pydict() == {"text": texts, "blob": blobs, "unsized": texts}


@pytest.mark.parametrize(("precision", "scale"), [(38, 0), (38, 37), (15, 2), (18, 5), (4, 4)])
def test_decimals(calve, database, way, precision, scale):
    draw = random.Random(precision + scale)
    limits = [10 ** draw.randint(0, precision) - 1 for _ in range(300)]
    numbers = [10**precision - 1, *(draw.randint(-limit, limit) for limit in limits), *limits]
    values = [Decimal(f"{number}e-{scale}") for number in numbers]
    database.execute(
        f"CREATE TABLE t AS SELECT unnest(%s)::numeric({precision}, {scale}) AS n", [values]
    )
    assert exported(calve, "SELECT n FROM t")["n"].to_pylist() == values
    assert types_of(calve)["n"] == f"decimal({38 if way == 'adbc' else precision}, {scale})"
    assert exported(calve, "SELECT n + 0 AS n FROM t", table="db.u")["n"].to_pylist() == values


def test_a_late_numeric_with_more_places(calve, database):
    query = (
        "SELECT CASE WHEN i < 200000 THEN i ELSE 0.00000000000000000012 END AS n "
        "FROM generate_series(1, 200000) i"
    )
    assert exported(calve, query)["n"].to_pylist() == [*range(1, 200000), Decimal("12e-20")]


def test_numerics_without_a_scale_take_the_tables(calve, database):
    calve.export("SELECT 1.50 AS n")
    rows = exported(calve, "SELECT 7.0 AS n UNION SELECT 8.2500", ifDirExists="append")
    assert sorted(map(str, rows["n"].to_pylist())) == ["1.50", "7.00", "8.25"]
    rows = exported(calve, "SELECT 1.505 AS n", ifDirExists="append")
    assert sorted(map(str, rows["n"].to_pylist())) == ["1.500", "1.505", "7.000", "8.250"]


@without_adbc  # Its driver does not tell of a scale.
def test_a_numeric_with_a_scale_keeps_it(calve, database):
    calve.export("SELECT 1.5::numeric(9, 2) AS n")
    statement = export_statement("SELECT 1.505 AS n", ifDirExists="append")
    calve.refuses("sql", statement, saying=["'n'", "1.505", "decimal(9, 2)"])


@pytest.mark.parametrize("value", ["'NaN'::numeric", "'NaN'::numeric(5, 2)", "1e38 + 0.5"])
def test_numerics_that_no_decimal_holds(calve, database, value):
    refuses_export(calve, f"SELECT {value} AS odd", saying=["'odd'", "VARCHAR"])


def test_infinite_numerics_keep_their_sign(calve, database):
    calve.export("SELECT '0.5'::text AS n")
    query = "SELECT 'Infinity'::numeric AS n UNION SELECT '-Infinity'::numeric"
    rows = exported(calve, query, ifDirExists="append")
    assert sorted(map(float, rows["n"].to_pylist())) == [float("-inf"), 0.5, float("inf")]


@pytest.mark.parametrize(
    "value",
    ["'infinity'::date", "'-infinity'::timestamp", "'infinity'::timestamptz", "time '24:00'"],
)
def test_times_that_iceberg_lacks(calve, database, value):
    refuses_export(calve, f"SELECT {value} AS odd", saying=["'odd'", "VARCHAR"])
    [(text,)] = database.execute(f"SELECT ({value})::VARCHAR")
    assert exported(calve, f"SELECT ({value})::VARCHAR AS odd")["odd"].to_pylist() == [text]


def test_postgres_own_types(calve, database, way):
    database.execute("CREATE TYPE mood AS ENUM ('fine', 'müde'); CREATE DOMAIN cents numeric(7, 2)")
    uuid = UUID("f79c3e09-677c-4bbd-a479-3f349cb785e7")
    expected = {
        f"'{uuid}'::uuid": uuid,
        "'müde'::mood": "müde",
        "1.5::cents": Decimal("1.50"),
        "92233720368547758.07::money": Decimal("92233720368547758.07"),
        "4000000000::oid": 4000000000,
        "'10.0.0.1/8'::inet": "10.0.0.1/8",
        "int4range(1, 5)": "[1,5)",
        "1.25::numeric(60, 50)": Decimal("1.25"),
    }
    if way == "adbc":
        refuses_export(calve, "SELECT ROW(NULL, 'a b') AS r", saying=["record"])
    else:
        expected["ROW(NULL, 'a b')"] = '(,"a b")'
    query = "SELECT " + ", ".join(f"{value} AS c{i}" for i, value in enumerate(expected))
    assert list(exported(calve, query).to_pylist()[0].values()) == list(expected.values())


@only_libpq
def test_arrays_and_odd_scales(calve, database):
    database.execute("CREATE TYPE mood AS ENUM ('fine'); CREATE DOMAIN cents numeric(7, 2)")
    expected = {
        "ARRAY[1, NULL, 3]": [1, None, 3],
        "'{}'::text[]": [],
        "NULL::date[]": None,
        "ARRAY['fine'::mood]": ["fine"],
        "ARRAY[1.5::cents]": [Decimal("1.5")],
        "ARRAY[0.125, 1e19]": [Decimal("0.125"), 10**19],
        "ARRAY['{\"a\": 1}'::jsonb]": ['{"a": 1}'],
        "ARRAY[timestamptz '2026-01-01 01:00+01']": [datetime(2026, 1, 1, tzinfo=timezone.utc)],
        "12345::numeric(3, -2)": 12300,
        "0.00012::numeric(2, 5)": Decimal("0.00012"),
    }
    query = "SELECT " + ", ".join(f"{value} AS c{i}" for i, value in enumerate(expected))
    assert list(exported(calve, query).to_pylist()[0].values()) == list(expected.values())


@only_libpq
@pytest.mark.parametrize(
    "value",
    [
        "interval '1 month'",
        "timetz '01:00+02'",
        "ARRAY[[1], [2]]",
        "'[0:1]={1,2}'::int[]",
        "timestamp '294276-01-01'",
    ],
)
def test_what_needs_a_cast(calve, database, value):
    refuses_export(calve, f"SELECT {value} AS odd", saying=["'odd'", "VARCHAR"])


@pytest.mark.parametrize("way", ["libpq", "adbc"])
def test_an_array_of_several_dimensions_is_refused_by_name(calve, database):
    words = "column 'odd' holds an array of several dimensions"
    refuses_export(calve, "SELECT ARRAY[[1], [2]] AS odd", saying=[words, "VARCHAR"])


def test_no_rows(calve, database):
    assert calve.export("SELECT 1 AS id, 'x'::text AS name WHERE false") == 0
    assert types_of(calve) == {"id": "int", "name": "string"}


def test_scripts_share_a_session(calve, database):
    script = r"""
        CREATE TEMP TABLE t (n int, "größe" text);
        INSERT INTO t VALUES (2, $a$; $$ '$a$), (1, E'\'; --');  -- a comment; with a semicolon
        DO $$ BEGIN INSERT INTO t VALUES (3, '{d}'); END $$;
        WITH all_rows AS (TABLE t) SELECT * FROM all_rows ORDER BY n -- and no end
    """
    assert [row["größe"] for row in calve.rows("sql", script)] == ["'; --", "; $$ '", "{d}"]


@only_libpq
def test_statements_that_are_no_plain_select(calve, database):
    database.execute("CREATE TABLE t (n int, span interval)")
    insert = "INSERT INTO t VALUES (1, '2 days') RETURNING *"
    assert calve.rows("sql", insert) == [{"n": 1, "span": "2 days"}]
    assert calve.rows("sql", "SHOW client_encoding") == [{"client_encoding": "UTF8"}]
    calve.refuses("sql", "COPY t FROM STDIN", saying=["COPY"])
    calve.refuses("sql", "SET client_encoding = 'LATIN1'", saying=["UTF8"])
    refuses_export(calve, "DELETE FROM t", saying=["must be a query"])
    assert database.execute("SELECT n FROM t") == [(1,)]


def test_an_export_takes_rows_out_of_the_source_only_once_they_have_landed(calve, database):
    database.execute("CREATE TABLE t AS SELECT 1 AS id, 'infinity'::date AS day")
    moving = "DELETE FROM t RETURNING *"
    refuses_export(calve, moving, saying=["read-only"])
    refuses_export(calve, f"WITH d AS ({moving}) SELECT * FROM d")
    database.execute(f"CREATE FUNCTION take() RETURNS SETOF t LANGUAGE sql AS $${moving}$$")
    refuses_export(calve, "SELECT id FROM take()", saying=["read-only"])
    calve.refuses("sql", f"BEGIN; {export_statement(moving)}; COMMIT", saying=["'day'"])
    assert database.execute("SELECT id FROM t") == [(1,)]
    script = f"""{export_statement("SELECT id FROM t", table="db.copy")}; BEGIN;
                 {export_statement("DELETE FROM t RETURNING id")}; COMMIT"""
    assert calve.rows("sql", script) == [{"Rows Exported": 1}] * 2
    assert database.execute("SELECT id FROM t") == []


def test_an_odbc_driver_without_utf16(calve, postgres):
    calve.environment["LC_ALL"] = "C"
    source = "odbc:" + postgres.odbc.replace("psqlodbcw", "psqlodbca")
    query = """SELECT ascii('€') = 8364 AS "größe" """
    assert calve.rows("sql", query, "--source", source) == [{"größe": True}]
