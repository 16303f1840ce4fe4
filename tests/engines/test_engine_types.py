"""Each engine reads every type and transform that calve writes, and writes them back."""

import pytest
from support.samples import NESTED, PRIMITIVES, query_of, without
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


def partitions(catalog, name):
    files = [task.file for task in catalog.load_table(name).scan().plan_files()]
    return sorted((repr(list(file.partition)), file.record_count) for file in files)


def assert_round_trip(calve, engine, expected):
    """The engine reads db.t, and calve reads the copy that it puts into db.back."""
    assert differences(engine.read("SELECT * FROM {db}.t", expected.schema), expected) == []
    engine.run("INSERT INTO {db}.back SELECT * FROM {db}.t")
    assert differences(calve.scan(table="db.back"), expected) == []


@pytest.mark.parametrize("shape", SHAPES)
def test_types(calve, duck, engine, shape):
    samples, wrap = SHAPES[shape]
    query = query_of(without(samples, *engine.lacks), rows=14, wrap=wrap)
    calve.export(query)
    calve.export(f"{query} LIMIT 0", table="db.back")
    assert_round_trip(calve, engine, duck.sql(query).to_arrow_table())


@pytest.mark.parametrize("term", TERMS)
def test_transforms(calve, duck, engine, rest_peer, term):
    names = [name for name in TERMS[term].split() if name not in engine.lacks]
    query = query_of({name: PRIMITIVES[name] for name in names}, rows=14)
    over = "PARTITION BY " + ", ".join(map(term.format, names))
    calve.export(query, over)
    calve.export(f"{query} LIMIT 0", over, table="db.back")
    assert_round_trip(calve, engine, duck.sql(query).to_arrow_table())
    assert partitions(rest_peer, "db.t") == partitions(rest_peer, "db.back")

    filters = [f"{name} {test}" for name in names for test in FILTERS.get(name, [])]
    each = [f"SELECT id + {100 * n} AS id FROM {{db}}.t WHERE {f}" for n, f in enumerate(filters)]
    lookups = " UNION ALL ".join(each)
    expected = duck.sql(lookups.replace("{db}.t", f"({query})")).to_arrow_table()
    assert differences(engine.read(lookups, expected.schema), expected) == []


@pytest.mark.parametrize("compression", ["zstd", "snappy", "gzip", "uncompressed"])
def test_many_pages_and_row_groups(calve, duck, engine, compression):
    query = """SELECT range AS id, md5(range::VARCHAR) AS digest, 'k' || range % 5 AS kind,
                      nullif(range % 9, 0) / 4 AS share FROM range(60000)"""
    calve.export(query, compression=compression, rowGroupSizeMB=1)
    summary = """SELECT count(*) AS id, min(digest) AS a, max(digest) AS b, sum(share) AS c
                 FROM {db}.t WHERE id BETWEEN 20001 AND 59998 AND kind = 'k3'"""
    expected = duck.sql(summary.replace("{db}.t", f"({query})")).to_arrow_table()
    assert differences(engine.read(summary, expected.schema), expected) == []
