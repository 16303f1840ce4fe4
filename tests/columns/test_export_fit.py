"""An export is taken when its values fit the table, whatever their types."""

import pytest
from support.appends import types
from support.files import column_of, refuses_load

FITTING = [
    ("DOUBLE", "9007199254740992::BIGINT", 9007199254740992),
    ("DOUBLE", "0.1", 0.1),
    ("FLOAT", "0.5::DOUBLE", 0.5),
    ("INT", "5::HUGEINT", 5),
    ("BIGINT", "pow(2, 62)", 2**62),
    ("DECIMAL(5, 2)", "1.2500", 1.25),
    ("DECIMAL(5, 2)", "0.1::DOUBLE", 0.1),
    ("DATE", "TIMESTAMP '2026-03-14'", "2026-03-14"),
    ("DATE", "20260314", "2026-03-14"),
    ("TIMESTAMP", "'20260314203000'", "2026-03-14T20:30:00"),
    ("TIMESTAMPTZ", "'2026-03-14 21:30+01:00'", "2026-03-14T20:30:00+00:00"),
    ("DATE", "NULL::BOOLEAN", None),
    ("INT[]", "NULL::INTERVAL", None),
    ("DATE[]", "[]::BOOLEAN[]", []),
    ("STRUCT(a DOUBLE)", "{'a': 3::BIGINT}", {"a": 3}),
]
CHANGING = [
    ("DOUBLE", "9007199254740993"),
    ("DOUBLE", "1234567890123456.78"),
    ("BIGINT", "'NaN'::DOUBLE"),
    ("BIGINT", "pow(2, 63)"),
    ("DECIMAL(5, 2)", "1.255"),
    ("DECIMAL(5, 2)", "1000"),
    ("DATE", "TIMESTAMP '2026-03-14 20:30'"),
    ("TIMESTAMP", "1773520200"),
    ("TIMESTAMPTZ", "'2026-03-14 20:30'"),
    ("VARCHAR", "1.50::DOUBLE"),
    ("INT[]", "[1.5]"),
]


@pytest.mark.parametrize(("kind", "value", "expected"), FITTING)
def test_a_value_that_fits(calve, kind, value, expected):
    calve.export(f"SELECT NULL::{kind} AS v LIMIT 0")
    before = types(calve)["v"]
    calve.export(f"SELECT {value} AS v", ifDirExists="append")
    assert column_of(calve) == (before, [expected])


@pytest.mark.parametrize(("kind", "value"), CHANGING)
def test_a_value_that_would_change(calve, kind, value):
    calve.export(f"SELECT NULL::{kind} AS v LIMIT 0")
    message = refuses_load(calve, f"SELECT {value} AS v", "'v", ifDirExists="append")
    assert "cast" not in message.replace("cast to VARCHAR", "")
    assert not calve.data_files()


def test_one_refusal_lists_all_columns_at_fault(calve):
    calve.export("SELECT 1 AS early, 1 AS late, 1 AS fine")
    query = """SELECT 'x' AS early, 1::BIGINT AS fine, 1 AS unknown,
               if(range < 999999, 1, 0.5)::DOUBLE AS late FROM range(1000000)"""
    words = ["'early'", "'late'", "'unknown'"]
    assert "'fine'" not in refuses_load(calve, query, *words, ifDirExists="append")


def test_a_refusal_suggests_the_nearest_column(calve):
    calve.export("SELECT 1 AS amount")
    words = "no column 'amont' (did you mean 'amount'?); calve alter --add"
    refuses_load(calve, "SELECT 1 AS amont", words, ifDirExists="append")


def test_bytes_that_are_no_uuid(calve):
    calve.export("SELECT uuid() AS v")
    words = "'v' holds a value that does not fit the type uuid;"
    refuses_load(calve, "SELECT 'ab'::BLOB AS v", words, ifDirExists="append")


def test_evolve_adds_columns_at_any_depth(calve):
    calve.export("SELECT 1 AS id, [{'a': 1}] AS l")
    query = "SELECT 2 AS ID, [{'b': 'x'}] AS l, 0.5 AS pos"
    refuses_load(calve, query, "'l.element.b'", "'pos'", "evolve=true", ifDirExists="append")
    calve.export(query, ifDirExists="append", evolve="true")
    assert calve.metadata_file().name == "v2.metadata.json"
    assert sorted(calve.rows("scan", "db.t"), key=lambda row: row["id"]) == [
        {"id": 1, "l": [{"a": 1, "b": None}], "#pos": None},
        {"id": 2, "l": [{"a": None, "b": "x"}], "#pos": 0.5},
    ]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT pos, t.ROW FROM db.t WHERE Pos > 1", {"pos": 5, "row": 6}),
        ('SELECT "#pos" + pos AS n FROM db.t', {"n": 10}),
        ("SELECT * FROM db.t", {"pos": 5, "row": 6}),
        ('SELECT * EXCLUDE ("#row") FROM db.t', {"pos": 5}),
        ("SELECT count(*) AS n FROM db.t NATURAL JOIN (SELECT 4 AS pos)", {"n": 0}),
    ],
)
def test_a_reserved_name_is_found_in_sql(calve, query, expected):
    calve.export('SELECT 5 AS pos, 6 AS "row"')
    assert calve.rows("sql", query) == [expected]
