"""Each engine reads every type and transform that calve writes, and writes them back."""

import pyarrow as pa
import pytest
from support.samples import LOW_BYTES, NESTED, PRIMITIVES, query_of, without
from support.values import differences

pytestmark = pytest.mark.jvm

SHORT = without(PRIMITIVES, "long_text")
SHAPES = {
    "primitives": (PRIMITIVES, "{}"),
    "nested": (NESTED, "{}"),
    "in lists": (SHORT, "[{}, NULL]"),
    "in structs": (SHORT, "CASE WHEN id % 7 > 0 THEN {{'v': {}}} END"),
    "in maps": (SHORT, "MAP {{id: {}}}"),
    "all null": (SHORT | NESTED, "CASE WHEN id < 0 THEN {} END"),
}
TERMS = {
    "{}": "bool i32 i64 d9 d18 d38 dt tm ts tz text bytes uid",
    "bucket(7, {})": "i32 i64 d4 d9 d18 d38 dt tm ts tz text bytes uid",
    "truncate(10, {})": "i32 i64 text bytes",
    "truncate(3, {})": "d4 d9 d18 d38 text",
    "year({})": "dt ts tz",
    "month({})": "dt ts tz",
    "day({})": "dt ts tz",
    "hour({})": "ts tz",
}
# Every engine reads these alike.
FILTERS = {
    "bool": ["= true"],
    "i32": ["= -1", "< 0", "IS NULL"],
    "i64": ["= 10", ">= 9"],
    "d9": ["= -1.28", "> 1.27"],
    "d38": ["= 0.0000000129"],
    "dt": ["= DATE '1969-12-31'", "> DATE '1970-01-01'"],
    "ts": ["= TIMESTAMP '1969-12-31 23:30:00'", "< TIMESTAMP '1970-01-01 00:00:00'"],
    "tz": [">= TIMESTAMP '1970-01-01 00:00:00'"],
    "text": ["= 'é'", "= ''", f"= '{'🐮' * 17}'", "LIKE 'xxxxxxxxxxxxxxxxy%'", "!= 'a'"],
}
# DuckDB fails these on PyIceberg's tables too.
BEYOND_DUCKDB = {
    "month({})": "ts = TIMESTAMP '1969-12-31 23:30:00'",
    "day({})": "ts = TIMESTAMP '1969-12-31 23:30:00'",
    "truncate(3, {})": "d9 = -1.28",
}
# Partition terms that an engine reads, but cannot write or gets wrong.
UNWRITABLE = {
    "trino": ["bucket(7, bytes)", "truncate(10, bytes)"],
    "duckdb": ["bytes", "truncate(10, bytes)", "bucket(7, uid)"],
}


def partitions(catalog, name):
    files = [task.file for task in catalog.load_table(name).scan().plan_files()]
    return sorted((repr(list(file.partition)), file.record_count) for file in files)


def assert_reads(engine, query, expected):
    actual = engine.read(query, expected.schema)
    # Trino's protocol keeps no order within a map.
    assert differences(actual, expected, sorts_maps=engine.name == "trino") == []


def assert_writes(calve, duck, engine, query, over=""):
    """calve reads the copy in db.back that the engine makes of db.source."""
    calve.export(query, over, table="db.source")
    calve.export(f"{query} LIMIT 0", over, table="db.back")
    engine.run("INSERT INTO {db}.back SELECT * FROM {db}.source")
    assert differences(calve.scan(table="db.back"), duck.sql(query).to_arrow_table()) == []


@pytest.mark.parametrize("shape", SHAPES)
def test_types(calve, duck, engine, shape):
    samples, wrap = SHAPES[shape]
    samples = without(samples, *engine.lacks)
    query = query_of(samples, rows=14, wrap=wrap)
    calve.export(query)
    assert_reads(engine, "SELECT * FROM {db}.t", duck.sql(query).to_arrow_table())
    # DuckDB takes a null around a map for a null key, and refuses to write it.
    writable = without(samples, "deep") if engine.name == "duckdb" else samples
    assert_writes(calve, duck, engine, query_of(writable, rows=14, wrap=wrap))


def layout(term, names, rows):
    over = "PARTITION BY " + ", ".join(map(term.format, names))
    return query_of({name: PRIMITIVES[name] for name in names}, rows), over


@pytest.mark.parametrize("term", TERMS)
def test_transforms(calve, duck, engine, rest_peer, term):
    names = [name for name in TERMS[term].split() if name not in engine.lacks]
    query, over = layout(term, names, rows=14)
    calve.export(query, over)
    assert_reads(engine, "SELECT * FROM {db}.t", duck.sql(query).to_arrow_table())

    filters = [f"{name} {test}" for name in names for test in FILTERS.get(name, [])]
    if engine.name == "duckdb" and term in BEYOND_DUCKDB:
        filters.remove(BEYOND_DUCKDB[term])
    each = [f"SELECT id + {100 * n} AS id FROM {{db}}.t WHERE {f}" for n, f in enumerate(filters)]
    lookups = " UNION ALL ".join(each)
    expected = duck.sql(lookups.replace("{db}.t", f"({query})")).to_arrow_table()
    assert_reads(engine, lookups, expected)

    names = [name for name in names if term.format(name) not in UNWRITABLE.get(engine.name, [])]
    # Trino cannot write an upper bound for the twelfth text, which borders on the surrogates.
    assert_writes(calve, duck, engine, *layout(term, names, 11 if engine.name == "trino" else 14))
    assert partitions(rest_peer, "db.source") == partitions(rest_peer, "db.back")


@pytest.mark.parametrize("compression", ["zstd", "snappy", "gzip", "uncompressed"])
def test_many_pages_and_row_groups(calve, duck, engine, compression):
    query = """SELECT range AS id, md5(range::VARCHAR) AS digest, 'k' || range % 5 AS kind,
                      nullif(range % 9, 0) / 4 AS share FROM range(60000)"""
    calve.export(query, compression=compression, rowGroupSizeMB=1)
    summary = """SELECT count(*) AS id, min(digest) AS a, max(digest) AS b, sum(share) AS c
                 FROM {db}.t WHERE id BETWEEN 20001 AND 59998 AND kind = 'k3'"""
    expected = duck.sql(summary.replace("{db}.t", f"({query})")).to_arrow_table()
    assert differences(engine.read(summary, expected.schema), expected) == []


def test_zstd_frames_of_our_own(calve, duck, engine):
    calve.export(LOW_BYTES)
    summary = """SELECT count(five) AS id, sum(three % (id + 1)) AS a, sum(four % (id + 1)) AS b,
                        sum(five % (id + 1)) AS c, max(one_outlier) AS d FROM {db}.t"""
    rows = duck.sql(summary.replace("{db}.t", f"({LOW_BYTES})")).fetchall()
    expected = pa.table(dict(zip(["id", *"abcd"], ([value] for value in rows[0]), strict=True)))
    assert differences(engine.read(summary, expected.schema), expected) == []
