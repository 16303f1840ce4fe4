"""JSON and Parquet files, patterns, and the ways in which a statement names files."""

import gzip
from datetime import date, datetime, time
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.appends import append, types
from support.files import column_of, load, refuses_load, save

NANOS = 1767225600123456789
THROUGH = ["FROM {}", "SELECT * FROM {} WHERE true"]


def save_parquet(calve, name, columns, **options):
    pq.write_table(pa.table(columns), save(calve, name, b""), **options)


@pytest.mark.parametrize("query", THROUGH)
@pytest.mark.parametrize(
    ("values", "kind", "expected"),
    [
        (['"abc"', "5"], "string", ["abc", "5"]),
        (["null"] * 60_000 + ["2.75"], "double", [None] * 60_000 + [2.75]),
        (['"04-03-2026"'], "string", ["04-03-2026"]),
        (['"2026-04-29T14:38:00+02:00"'], "timestamptz", ["2026-04-29T12:38:00+00:00"]),
        (["89490200001234567891"], "decimal(38, 0)", [89490200001234567891]),
        (['{"a": null}', '{"b": []}'], "struct<a: string, b: list<string>>", None),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_json_is_typed_as_by_append(calve, query, values, kind, expected):
    text = "".join(f'{{"v": {value}}}\n' for value in values)
    save(calve, "in.jsonl", text)
    calve.export(query.format("'in.jsonl'"))
    append(calve, text, table="db.appended")
    assert column_of(calve) == column_of(calve, table="db.appended")
    assert column_of(calve) == (kind, expected or column_of(calve)[1])


def test_json_that_would_lose_a_value_is_refused(calve):
    save(calve, "in.json", '{"v": 1}\n{"v": 2, "v": 3}')
    refuses_load(calve, "FROM 'in.json'", "in.json, line 2: the field 'v'", "comes twice")
    save(calve, "in.json", '{"v": 1}\n{"v": 2, "": 3}')
    refuses_load(calve, "FROM 'in.json'", "in.json, line 2: the field ''", "has no name")
    save(calve, "in.json", '{"v": 1, "w": [{"x": 1}]}\n{"v": 2.75}')
    refuses_load(calve, "FROM read_json('in.json', columns = {v: 'INT'})", "line 2", "2.75")
    calve.export("FROM read_json('in.json', columns = {w: 'STRUCT(x INT)[]'})")
    assert column_of(calve, "w") == ("list<struct<x: int>>", [[{"x": 1}], None])


def test_the_next_days_json_takes_the_tables_types(calve):
    append(calve, [{"n": 1, "code": "a", "at": {"x": 0.5, "y": "b"}}])
    save(calve, "in.json", '{"n": "2", "code": 1.50, "at": {"x": 1}}')
    calve.export("FROM 'in.json'", ifDirExists="append")
    assert {"n": 2, "code": "1.50", "at": {"x": 1, "y": None}} in calve.rows("scan", "db.t")
    save(calve, "in.json", '{"n": 3}\n{"n": "n/a"}')
    refuses_load(calve, "FROM 'in.json'", "line 2", "n/a", ifDirExists="append")


@pytest.mark.parametrize("query", THROUGH)
@pytest.mark.parametrize(
    ("column", "options", "kind", "expected"),
    [
        (pa.array([NANOS], pa.timestamp("ns", "UTC")), {}, "timestamptz_ns", ".123456789+00:00"),
        (
            pa.array([NANOS], pa.timestamp("ns")),
            {"use_deprecated_int96_timestamps": True},
            "timestamp_ns",
            ".123456789",
        ),
        (
            pa.array([datetime(9999, 12, 31)]),
            {"use_deprecated_int96_timestamps": True},
            "timestamp",
            "9999-12-31T00:00:00",
        ),
        (pa.array([45296123456789], pa.time64("ns")), {}, "string", "12:34:56.123456789"),
        (pa.array([time(1, 2)], pa.time64("ns")), {}, "time", "01:02:00"),
        (pa.array([2**64 - 1], pa.uint64()), {}, "decimal(20, 0)", str(2**64 - 1)),
        (pa.array([1.5], pa.float16()), {}, "float", "1.5"),
        (pa.array([10**45 + 1], pa.decimal256(50, 2)), {}, "string", f"{10**45 + 1}.00"),
        (pa.array([[12]], pa.list_(pa.decimal256(50, 0))), {}, "list<decimal(38, 0)>", "[12]"),
    ],
)
def test_every_parquet_type_stays_exact(calve, query, column, options, kind, expected):
    save_parquet(calve, "in.parquet", {"v": column}, **options)
    calve.export(query.format("'in.parquet'"), formatVersion=3)
    found, [value] = column_of(calve)
    assert found == kind
    assert str(value).endswith(expected)


def test_nanoseconds_that_are_all_zero_need_no_version_3(calve):
    save_parquet(calve, "in.parquet", {"v": pa.array([10**18], pa.timestamp("ns", "UTC"))})
    for query in ("FROM 'in.parquet'", "SELECT v + INTERVAL 0 DAY AS v FROM 'in.parquet'"):
        calve.export(query, ifDirExists="overwrite")
        assert column_of(calve) == ("timestamptz", ["2001-09-09T01:46:40+00:00"])


@pytest.mark.parametrize(
    ("first", "second", "kind", "expected"),
    [
        (1, 2.75, "double", None),
        (2**53 + 1, 0.5, "decimal(38, 1)", None),
        (Decimal("100.5"), Decimal("1.255"), "decimal(6, 3)", None),
        (None, True, "boolean", None),
        ([1], [0.5], "list<double>", None),
        (7, "007", "string", ["7", "007"]),
        (
            date(2026, 1, 1),
            datetime(2026, 1, 2, 17, 5),
            "timestamp",
            [datetime(2026, 1, 1), datetime(2026, 1, 2, 17, 5)],
        ),
        (
            {"x": 1},
            {"y": 2},
            "struct<x: long, y: long>",
            [{"x": 1, "y": None}, {"x": None, "y": 2}],
        ),
    ],
)
def test_a_column_of_parquet_files_holds_them_all(calve, first, second, kind, expected):
    save_parquet(calve, "in/a.parquet", {"id": [1], "v": [first]})
    save_parquet(calve, "in/b.parquet", {"V": [second], "note": ["x"], "id": [2]})
    rows = load(calve, "FROM 'in/*.parquet'").to_pydict()
    assert rows == {"id": [1, 2], "v": expected or [first, second], "note": [None, "x"]}
    assert types(calve)["v"] == kind


def test_files_that_no_type_holds_are_named(calve):
    save_parquet(calve, "a.parquet", {"v": [1]})
    save_parquet(calve, "b.parquet", {"v": [[1]]})
    refuses_load(calve, "FROM '*.parquet'", "'v'", "b.parquet")


def test_csv_files_match_by_name_and_each_has_its_own_style(calve):
    save(calve, "in/a.csv", "id,v,day\n1,5,13/01/2026\n")
    save(calve, "in/b.csv", "DAY;note;v;id\n02/14/2026;x;2,75;2\n")
    save(calve, "in/c.csv", "")
    save(calve, "in/.hidden.csv", "\0")
    assert load(calve, "FROM 'in/*.csv'").to_pydict() == {
        "id": [1, 2],
        "v": [5, 2.75],
        "day": [date(2026, 1, 13), date(2026, 2, 14)],
        "note": [None, "x"],
    }


def test_a_directory_adds_a_column_and_replaces_none(calve):
    save(calve, "in/year=2026/month=01/v=9/town=a%2Fb+c/x.csv", "id,v\n1,5\n")
    save(calve, "in/year=__HIVE_DEFAULT_PARTITION__/month=12/v=9/y.csv", "id,v\n2,6\n")
    assert load(calve, "FROM 'in/**/*.csv'").to_pydict() == {
        "id": [1, 2],
        "v": [5, 6],
        "year": [2026, None],
        "month": ["01", "12"],
        "town": ["a/b+c", None],
    }


@pytest.mark.parametrize(
    "statement",
    [
        "SELECT orders.v FROM 'orders.csv'",
        "SELECT o.v FROM orders.csv o",
        'SELECT v FROM "~/ord?rs.csv" AS o (id, v)',
        "SELECT o.v FROM o: 'orders.csv'",
        "SELECT b.v FROM ('orders.csv' a JOIN 'orders.csv' b USING (id))",
        "SELECT v FROM read_csv_auto(['orders' || '.csv']) WHERE 'x.csv' IS DISTINCT FROM 'y.csv'",
        "SELECT min AS v FROM (SUMMARIZE 'orders.csv') WHERE column_name = 'v'",
        "SELECT v FROM (TABLE 'orders.csv')",
        "SET VARIABLE f = 'orders.csv'; SELECT v FROM read_csv(getvariable('f'))",
        "BEGIN; CREATE TABLE t AS FROM 'orders.csv'; COMMIT; SELECT v FROM t",
        "COPY (FROM 'orders.csv') TO 'o.parquet'; SELECT v FROM parquet_scan('o.parquet')",
        """COPY (SELECT 1 AS v) TO 'o.csv'; CREATE VIEW o AS FROM 'o.csv';
           COPY (SELECT v FROM 'orders.csv') TO 'o.csv'; FROM o""",
    ],
)
def test_every_way_to_name_a_file_gets_calves_reader(calve, statement):
    save(calve, "orders.csv", "id,v\n1,12E3\n")  # DuckDB would make 12000 of it.
    assert calve.rows("sql", statement)[-1] == {"v": "12E3"}


def test_a_query_sees_the_rows_in_order(calve):
    save(calve, "in.csv", "id\n" + "".join(f"{n}\n" for n in range(300_000)))
    query = "SELECT count(*) AS n FROM (SELECT id, row_number() OVER () AS r FROM 'in.csv')"
    assert calve.rows("sql", query + " WHERE r = id + 1") == [{"n": 300_000}]
    assert calve.rows("sql", "SELECT count(*) AS n FROM 'in.csv'") == [{"n": 300_000}]


@pytest.mark.parametrize("name", ["none*.csv", "none/**/*.parquet", "folder.parquet"])
def test_missing_files_are_named(calve, name):
    (calve.directory / "folder.parquet").mkdir()
    refuses_load(calve, f"FROM '{name}'", name)


def test_append_takes_patterns_and_archives(calve):
    save(calve, "in/a.jsonl.gz", gzip.compress(b'{"id": 1}\n' * 100_000))
    save(calve, "in/b.jsonl.zst", pa.compress(b'{"id": 2}', "zstd", asbytes=True))
    assert append(calve, "", "in/*")["rowsWritten"] == 100_001
    assert append(calve, gzip.compress(b'{"id": 3}'))["rowsWritten"] == 1
    assert calve.ids()[-3:] == [1, 2, 3]


@pytest.mark.parametrize(
    "query",
    [
        "FROM 'in.csv' ORDER BY id, 2 LIMIT 1",
        "SELECT p AS id, q AS v FROM 'in.csv' t (p, q) WHERE q < 10",
    ],
)
def test_the_tables_types_do_not_change_which_rows_a_query_picks(calve, query):
    save(calve, "in.csv", "id,v\n1,10\n1,9\n")
    calve.export("SELECT 0 AS id, 'x' AS v")
    refuses_load(calve, query, "'v'", "string", ifDirExists="append")


@pytest.mark.parametrize(
    ("query", "kind"),
    [
        ("SELECT wall AS v FROM 'in.csv' WHERE id > 0", "timestamp_ns"),
        ("SELECT v FROM 'in.csv' WHERE v IS NOT NULL", "timestamptz_ns"),
        ("SELECT DISTINCT * FROM 'in.csv'", "timestamptz_ns"),
        ("SELECT e AS v FROM 'in.csv' UNION ALL SELECT 'x'", "string"),
    ],
)
def test_a_column_keeps_its_own_type_through_a_query(calve, query, kind):
    moment = "2026-01-01T05:00:00.123456789"
    save(calve, "in.csv", f"id,v,wall,e\n1,{moment}Z,{moment},\n")
    calve.export(query, formatVersion=3)
    assert column_of(calve)[0] == kind
    calve.export("FROM db.t WHERE v IS NOT NULL", table="db.copy", formatVersion=3)
    assert column_of(calve, table="db.copy")[0] == kind
    assert calve.export("FROM db.copy", ifDirExists="append") == 1


@pytest.mark.parametrize(
    ("query", "gives_way"),
    [
        ("WITH x AS (FROM 'in.csv') FROM x", True),
        ("SELECT a.id, b.v FROM 'in.csv' a JOIN 'in.csv' b USING (id)", True),
        ("SELECT id, v::BIGINT v FROM 'in.csv'", False),
        ("SELECT id, v: v::BIGINT FROM 'in.csv'", False),
    ],
)
def test_only_a_type_that_the_query_left_alone_gives_way(calve, query, gives_way):
    save(calve, "in.csv", "id,v\n1,5\n")
    calve.export(query)
    assert append(calve, [{"id": 2, "v": 5.5}])["parseFailures"] == (not gives_way)


def test_durations_keep_their_unit_and_periods_are_refused(calve):
    for unit, count in [("ms", -1500), ("ns", 10**9 + 1), ("s", 20), ("us", 0)]:
        values = pa.array([count], pa.duration(unit))
        save_parquet(
            calve, f"{unit}.parquet", {"v": values, "l": pa.ListArray.from_arrays([0, 1], values)}
        )
    rows = load(calve, "FROM '*.parquet'").to_pydict()
    assert rows["v"] == ["PT-1.5S", "PT1.000000001S", "PT20S", "PT0S"]
    assert rows["l"] == [[value] for value in rows["v"]]
    pd.DataFrame({"id": [1], "v": [pd.Period("2026-01")]}).to_parquet(calve.directory / "p.parquet")
    refuses_load(calve, "FROM 'p.parquet'", "'v'", "period", table="db.u")
    assert calve.rows("sql", "SELECT id FROM 'p.parquet'") == [{"id": 1}]


def test_a_pattern_takes_its_ending_in_any_case(calve):
    for name, value in {"a.csv": 1, "b.CSV": 2, "C.csv": 4, "d.txt": 8}.items():
        (calve.directory / name).write_text(f"id\n{value}\n")
    assert calve.rows("sql", "SELECT sum(id)::INT AS n FROM '[a-d]*.csv'") == [{"n": 3}]
