"""Partition values and statistics are those that other engines compute, so pruning loses no row."""

import resource
from uuid import UUID

import pyarrow.parquet as pq
import pytest
from pyiceberg.conversions import from_bytes
from support.command import export_statement
from support.samples import PRIMITIVES, query_of, without
from support.values import differences, plain

TERMS = {
    "{}": "bool i32 i64 d9 d18 d38 dt tm ts tz text bytes uid mood u64",
    "bucket(7, {})": "i32 i64 d4 d9 d18 d38 dt tm ts tz text bytes uid",
    "truncate(10, {})": "i32 i64 text bytes",
    "truncate(1, {})": "text d9 d38",
    "year({})": "dt ts tz",
    "month({})": "dt ts tz",
    "day({})": "dt ts tz",
    "hour({})": "ts tz",
}


def stored(scalar):
    """A value as Iceberg's transforms and bounds hold it."""
    if scalar.is_valid and str(scalar.type).startswith(("time", "date")):
        return scalar.value
    value = scalar.as_py()
    return value.bytes if isinstance(value, UUID) else value


def comparable(value):
    return value.bytes if isinstance(value, UUID) else value


@pytest.mark.parametrize("term", TERMS)
def test_partition_values_are_pyicebergs(calve, duck, term):
    names = TERMS[term].split()
    query = query_of({name: PRIMITIVES[name] for name in names})
    calve.export(query, "PARTITION BY " + ", ".join(map(term.format, names)))
    table = calve.pyiceberg()
    partitions = []
    for task in table.scan().plan_files():
        rows = pq.ParquetFile(task.file.file_path).read()
        partitions.append(tuple(comparable(task.file.partition[i]) for i in range(len(names))))
        for field, name, value in zip(table.spec().fields, names, partitions[-1], strict=True):
            transform = field.transform.transform(table.schema().find_type(name))
            assert {transform(stored(v)) for v in rows[name]} == {value}, name
    assert len(set(partitions)) == len(partitions)
    expected = duck.sql(query).to_arrow_table()
    by_duckdb = duck.sql(f"FROM iceberg_scan('{calve.location()}')").to_arrow_table()
    for actual in (calve.scan(), table.scan().to_arrow(), by_duckdb):
        assert differences(actual, expected) == []


def test_truncation_rounds_down(calve):
    calve.export(
        "FROM (VALUES (-1, -0.01, TIMESTAMP '1969-12-31 23:30:00')) AS v(i, d, ts)",
        "PARTITION BY truncate(10, i), truncate(50, d), hour(ts)",
    )
    [task] = calve.pyiceberg().scan().plan_files()
    assert [str(task.file.partition[i]) for i in range(3)] == ["-10", "-0.50", "-1"]


def test_float_partitions_keep_nan_and_signed_zero(calve, duck):
    query = query_of({"f64": PRIMITIVES["f64"]})
    calve.export(query, "PARTITION BY f64")
    assert len(calve.data_files()) == len(PRIMITIVES["f64"].values) + 1
    for actual in (calve.scan(), calve.pyiceberg().scan().to_arrow()):
        assert differences(actual, duck.sql(query).to_arrow_table()) == []


def test_statistics_cover_every_value(calve):
    calve.export(query_of(PRIMITIVES, rows=14), "PARTITION BY truncate(3, id)")
    table = calve.pyiceberg()
    for task in table.scan().plan_files():
        file, rows = task.file, pq.ParquetFile(task.file.file_path).read()
        for field in table.schema().fields:
            key, values = field.field_id, rows[field.name]
            nans = [plain(value) for value in values].count("nan")
            assert file.value_counts[key] == len(values)
            assert file.null_value_counts[key] == values.null_count
            assert file.nan_value_counts.get(key, 0) == nans
            known = [stored(v) for v in values if v.is_valid and plain(v) != "nan"]
            if str(field.field_type) == "uuid":  # Engines order them differently.
                assert key not in file.lower_bounds
                continue
            assert (key in file.lower_bounds) == bool(known), field
            if known:
                lower = comparable(from_bytes(field.field_type, file.lower_bounds[key]))
                assert lower <= min(known), field
            if key in file.upper_bounds:
                upper = comparable(from_bytes(field.field_type, file.upper_bounds[key]))
                assert upper >= max(known), field
                assert len(file.upper_bounds[key]) <= 64
            else:
                assert not known or field.name in ("long_text", "bytes")


def test_bounds_cover_every_row_group(calve):
    calve.export("SELECT range AS id, random() AS r FROM range(400000)", rowGroupSizeMB=1)
    assert pq.ParquetFile(calve.data_files()[0]).num_row_groups > 1
    for wanted in (0, 200000, 399999):
        rows = calve.pyiceberg().scan(row_filter=f"id = {wanted}").to_arrow()
        assert rows["id"].to_pylist() == [wanted]


FILTERED = without(PRIMITIVES, "long_text", "doc", "mood", "ts_s", "ts_ms", "u128", "f32", "f64")


@pytest.mark.parametrize(
    "terms",
    [
        "truncate(3, id)",
        "bucket(3, text), bucket(2, d9), month(tz), truncate(10, i32)",
        "text, day(ts), d18",
    ],
)
def test_pruning_by_other_engines_loses_no_row(calve, duck, terms):
    query = query_of(FILTERED, rows=14)
    calve.export(query, f"PARTITION BY {terms}")
    duck.execute(f"CREATE OR REPLACE TEMP TABLE expected AS {query}")

    def ids(source, condition):
        return [i for (i,) in duck.sql(f"SELECT id FROM {source} WHERE {condition}").fetchall()]

    table = calve.pyiceberg()
    for name in ("i32", "d9", "d18", "d38", "dt", "ts", "tz", "text"):
        sample = FILTERED[name]
        for i, value in enumerate(sample.values):
            [(text,)] = duck.sql(f"SELECT ({value})::{sample.sql_type}::VARCHAR").fetchall()
            if name in ("ts", "tz"):
                text = text.replace(" ", "T").replace("+00", "+00:00")
            text = text.replace("'", "''")
            condition = f"{name} {('=', '>=', '<=')[i % 3]} '{text}'"
            expected = sorted(ids("expected", condition))
            assert calve.ids("--filter", condition) == expected, condition
            # DuckDB rounds times before 1970 up to a partition, in PyIceberg's tables too.
            if not (f"({name})" in terms and name in ("ts", "tz") and text < "1970"):
                by_duckdb = ids(f"iceberg_scan('{calve.location()}')", condition)
                assert sorted(by_duckdb) == expected, condition
            tasks = table.scan(row_filter=condition).plan_files()
            kept = [pq.ParquetFile(task.file.file_path).read(["id"]) for task in tasks]
            assert {i for rows in kept for i in rows["id"].to_pylist()} >= set(expected), condition


def test_a_nested_field_can_partition(calve):
    calve.export("SELECT range AS id, {'k': range % 3} AS s FROM range(9)", "PARTITION BY s.k")
    tasks = calve.pyiceberg().scan(row_filter="s.k = 1").plan_files()
    assert [(task.file.partition[0], task.file.record_count) for task in tasks] == [(1, 3)]
    assert calve.ids("--filter", "s.k = 1") == [1, 4, 7]


def test_any_text_is_a_safe_partition_directory(calve):
    texts = ["../../up", "/", "a b", "é", "", "null", "%2F", "x" * 1000, "🐮" * 200]
    calve.export(f"""SELECT unnest({texts}) AS "k/..", 1 AS v""", 'PARTITION BY "k/.."')
    assert {path.parent.parent for path in calve.data_files()} == {calve.location() / "data"}
    assert sorted(calve.pyiceberg().scan().to_arrow()["k/.."].to_pylist()) == sorted(texts)


def test_ten_thousand_unsorted_partitions_get_one_file_each(calve):
    query = "SELECT range AS id, range * 7919 % 10000 AS k FROM range(300000)"
    statement = export_statement(query, "PARTITION BY k")
    calve.run("sql", statement, limits={resource.RLIMIT_NOFILE: 1024})
    files = calve.rows("files", "db.t")
    assert len({file["partition"] for file in files}) == len(files) == 10000
    assert {file["record_count"] for file in files} == {30}
    totals = "SELECT count(DISTINCT id) AS n, bool_and(k = id * 7919 % 10000) AS whole FROM db.t"
    answer = calve.rows("sql", totals, limits={resource.RLIMIT_NOFILE: 1024})
    assert answer == [{"n": 300000, "whole": True}]


@pytest.mark.parametrize(
    ("over", "words"),
    [
        ("PARTITION BY amout", ["amout", "'amount'"]),
        ("PARTITION BY hour(d)", ["hour", "'d'"]),
        ("PARTITION BY month(amount)", ["month", "'amount'"]),
        ("PARTITION BY bucket(4, amount)", ["bucket", "'amount'"]),
        ("PARTITION BY bucket(0, d)", ["column"]),
        ("PARTITION BY l", ["'l'"]),
        ("PARTITION BY d, d", ["d"]),
        ("PARTITION BY year(d), month(d)", ["d"]),
        ("ORDER BY amout", ["amout", "'amount'"]),
        ("ORDER BY l", ["'l'"]),
    ],
)
def test_impossible_layouts_are_refused(calve, over, words):
    query = "SELECT 1.5::DOUBLE AS amount, DATE '2020-01-01' AS d, [1] AS l"
    calve.refuses("sql", export_statement(query, over), saying=words)
    assert list(calve.warehouse.rglob("*.*")) == []
