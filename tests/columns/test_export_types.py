"""Every type comes back equal from every reader, or is refused by column."""

import pyarrow.parquet as pq
import pytest
from support.appends import append, types
from support.command import export_statement
from support.samples import NESTED, PRIMITIVES, query_of, without
from support.values import differences

SHORT = without(PRIMITIVES, "long_text")
QUERIES = {
    "primitives": query_of(PRIMITIVES, rows=14),
    "nested": query_of(NESTED),
    "in lists": query_of(SHORT, wrap="[{}, NULL]"),
    "in structs": query_of(SHORT, wrap="CASE WHEN id % 7 > 0 THEN {{'v': {}}} END"),
    "in maps": query_of(SHORT, wrap="MAP {{id: {}}}"),
    "all null": query_of(SHORT | NESTED, wrap="CASE WHEN id < 0 THEN {} END"),
}
# DuckDB has no CASE over fixed-size arrays.
QUERIES["arrays"] = "SELECT range AS id, [[range, NULL], NULL]::INT[2][2] AS a FROM range(3000)"


@pytest.mark.parametrize("name", QUERIES)
def test_every_reader_gets_equal_values(calve, duck, name):
    expected = duck.sql(QUERIES[name]).to_arrow_table()
    assert calve.export(QUERIES[name]) == expected.num_rows
    assert differences(calve.scan(), expected) == []
    by_duckdb = duck.sql(f"FROM iceberg_scan('{calve.location()}')").to_arrow_table()
    assert differences(by_duckdb, expected) == []
    assert differences(pq.read_table(calve.data_files()[0]), expected) == []
    # PyIceberg reads a null list of structs as an empty one, in its own tables too.
    names = [name for name in expected.column_names if name != "deep"]
    by_pyiceberg = calve.pyiceberg().scan().to_arrow()
    assert differences(by_pyiceberg.select(names), expected.select(names)) == []


def test_types_become_their_counterparts(calve):
    samples = PRIMITIVES | NESTED
    assert calve.export(query_of(samples, rows=0)) == 0
    described = {row["name"]: row["value"] for row in calve.rows("describe", "db.t")}
    assert {name: described[name] for name in samples} == {
        name: sample.iceberg_type for name, sample in samples.items()
    }
    assert calve.pyiceberg().scan().to_arrow().column_names == ["id", *samples]


@pytest.mark.parametrize(
    "value",
    [
        "INTERVAL 1 DAY",
        "[{'a': INTERVAL 1 DAY}]",
        "TIMETZ '12:00:00+02'",
        "[TIMETZ '12:00:00+02']",
        "TIME '24:00:00'",
        "DATE 'infinity'",
        "DATE '-infinity'",
        "TIMESTAMP 'infinity'",
        "TIMESTAMPTZ '-infinity'",
        "'infinity'::TIMESTAMP_S",
        "'infinity'::TIMESTAMP_NS",
        "{'a': [DATE 'infinity']}",
        f"'{10**38}'::HUGEINT",
        f"'{-(10**38)}'::HUGEINT",
        f"'{10**38}'::UHUGEINT",
        f"'{2**128 - 1}'::UHUGEINT",
        f"MAP {{1: '{2**128 - 1}'::UHUGEINT}}",
        "'2020-01-01 00:00:00.123456789'::TIMESTAMP_NS",
        "union_value(a := 1)",
        "'101'::BIT",
        "'1'::BIGNUM",
    ],
)
def test_what_does_not_fit_is_refused_by_column(calve, value):
    calve.refuses("sql", export_statement(f"SELECT 1 AS id, {value} AS odd"), saying=["'odd"])
    assert list(calve.warehouse.rglob("*.*")) == []


def test_version_3_keeps_nanoseconds_and_numbers_its_rows(calve, duck):
    query = "SELECT range AS id, make_timestamp_ns(range - 2) AS ns FROM range({}, {})"
    calve.export(query.format(0, 3), formatVersion=3)
    calve.export(query.format(3, 5), ifDirExists="append")
    metadata = calve.metadata()
    assert (metadata["format-version"], metadata["next-row-id"]) == (3, 5)
    assert [(s["first-row-id"], s["added-rows"]) for s in metadata["snapshots"]] == [(0, 3), (3, 2)]
    expected = duck.sql(query.format(0, 5)).to_arrow_table()
    by_duckdb = duck.sql(f"FROM iceberg_scan('{calve.location()}')").to_arrow_table()
    for actual in (calve.scan(), by_duckdb, calve.pyiceberg().scan().to_arrow()):
        assert differences(actual, expected) == []


def test_the_local_time_zone_changes_no_value(calve):
    calve.environment["TZ"] = "Asia/Kolkata"
    moments = "TIMESTAMPTZ '2020-01-01 23:00:00+00' AS tz, TIMESTAMP '2020-01-01 23:00:00' AS ts"
    calve.export(f"SELECT {moments}", "PARTITION BY day(tz), day(ts)")
    [row] = calve.pyiceberg().scan().to_arrow().to_pylist()
    assert [str(v) for v in row.values()] == ["2020-01-01 23:00:00+00:00", "2020-01-01 23:00:00"]
    assert calve.rows("files", "db.t")[0]["partition"] == "tz_day=2020-01-01/ts_day=2020-01-01"


def test_a_wall_clock_gets_no_zone_from_a_namesake_in_an_earlier_statement(calve):
    append(calve, [{"ts": "2026-01-01T00:00:00.123456789Z"}], "--columns", "ts timestamptz_ns")
    own = "CREATE TABLE own AS SELECT TIMESTAMP_NS '2026-01-01 00:00:00.123456789' AS ts"
    exports = [
        export_statement(f"SELECT ts FROM {source}", table=f"db.{name}", formatVersion=3)
        for name, source in [("clock", "own"), ("zoned", "db.t")]
    ]
    calve.run("sql", ";".join(["SELECT count(*) FROM db.t", own, *exports]))
    assert [types(calve, f"db.{name}")["ts"] for name in ("clock", "zoned")] == [
        "timestamp_ns",
        "timestamptz_ns",
    ]
