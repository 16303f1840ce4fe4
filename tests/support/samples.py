"""Awkward values of every DuckDB type, and queries made of them."""

from typing import NamedTuple


class Sample(NamedTuple):
    sql_type: str
    iceberg_type: str
    values: list


def quoted(*texts):
    return [f"'{text}'" for text in texts]


def whole(sql_type, iceberg_type, least, most):
    return Sample(sql_type, iceberg_type, quoted(least, most, 0, 1, 9, 10, *[-1, -10][:-least]))


def decimal(precision, scale):
    most = "9" * (precision - scale) + "." + "9" * scale
    small = [f"{sign}{digits}e-{scale}" for sign in "+-" for digits in (1, 127, 128, 129)]
    values = quoted(most, f"-{most}", 0, *small)
    return Sample(f"DECIMAL({precision},{scale})", f"decimal({precision}, {scale})", values)


FLOATS = quoted("nan", "inf", "-inf", "0.0", "-0.0", 3, "0.1", "1e-45", "-3.4028235e38")
TIMES = quoted(
    "1969-12-31 23:30:00",
    "1969-12-31 23:59:59.999999",
    "1970-01-01 00:00:00",
    "2024-02-29 12:34:56.789012",
    "1900-03-01 00:00:00",
    "0001-01-01 00:00:00",
    "9999-12-31 23:59:59.999999",
)
TEXTS = [
    *quoted("", "a", "it''s", "a/b c", "..", "é", "日本語のテキスト", "null", "%41+=?#"),
    "repeat('x', 16) || 'y'",
    "repeat('🐮', 17)",
    "repeat(chr(55295), 17)",
    "'z' || repeat(chr(1114111), 17)",
]
UUIDS = quoted(
    "00000000-0000-0000-0000-000000000000",
    "ffffffff-ffff-ffff-ffff-ffffffffffff",
    "7fffffff-0000-4000-8000-000000000001",
    "f79c3e09-677c-4bbd-a479-3f349cb785e7",
)

PRIMITIVES = {
    "bool": Sample("BOOLEAN", "boolean", ["true", "false"]),
    "i8": whole("TINYINT", "int", -(2**7), 2**7 - 1),
    "i16": whole("SMALLINT", "int", -(2**15), 2**15 - 1),
    "i32": whole("INTEGER", "int", -(2**31) + 8, 2**31 - 1),
    "i64": whole("BIGINT", "long", -(2**63) + 8, 2**63 - 1),
    "i32_min": Sample("INTEGER", "int", quoted(-(2**31), 0)),
    "i64_min": Sample("BIGINT", "long", quoted(-(2**63), 2**63 - 1)),
    "u8": whole("UTINYINT", "int", 0, 2**8 - 1),
    "u16": whole("USMALLINT", "int", 0, 2**16 - 1),
    "u32": whole("UINTEGER", "long", 0, 2**32 - 1),
    "u64": whole("UBIGINT", "decimal(20, 0)", 0, 2**64 - 1),
    "i128": Sample("HUGEINT", "decimal(38, 0)", quoted(1 - 10**38, 10**38 - 1, -1, 2**64)),
    "u128": Sample("UHUGEINT", "decimal(38, 0)", quoted(0, 10**38 - 1, 2**64)),
    "f32": Sample("FLOAT", "float", FLOATS),
    "f64": Sample("DOUBLE", "double", FLOATS + quoted("5e-324", "1.7976931348623157e308")),
    "d4": decimal(4, 1),
    "d9": decimal(9, 2),
    "d10": decimal(10, 0),
    "d18": decimal(18, 6),
    "d19": decimal(19, 4),
    "d38": decimal(38, 10),
    "dt": Sample("DATE", "date", TIMES),
    "tm": Sample("TIME", "time", quoted("00:00:00", "23:59:59.999999", "12:00:00.5")),
    "ts": Sample("TIMESTAMP", "timestamp", TIMES),
    "ts_s": Sample("TIMESTAMP_S", "timestamp", TIMES[:-1]),
    "ts_ms": Sample("TIMESTAMP_MS", "timestamp", TIMES[:-1]),
    "tz": Sample("TIMESTAMPTZ", "timestamptz", [f"{time[:-1]}+00'" for time in TIMES]),
    "text": Sample("VARCHAR", "string", TEXTS),
    "long_text": Sample(
        "VARCHAR",
        "string",
        ["repeat('é', 700000)", "repeat(chr(1114111), 20)", "'a' || chr(0) || 'b'"],
    ),
    "bytes": Sample("BLOB", "binary", quoted("", "\\x00", "\\x80ab", "\\xFF" * 20, "a\\xFF" * 9)),
    "uid": Sample("UUID", "uuid", UUIDS),
    "mood": Sample("ENUM('sad', 'ok', 'glad')", "string", quoted("glad", "sad", "ok")),
    "doc": Sample("JSON", "string", quoted('{"a": [1, null]}', "null", '"é"')),
}

NESTED = {
    "list": Sample("INT[]", "list<int>", ["[]", "[NULL]", "[1, NULL, 3]", "range(5000)"]),
    "lists": Sample(
        "VARCHAR[][][]",
        "list<list<list<string>>>",
        ["[]", "[NULL]", "[[]]", "[[NULL]]", "[[[]]]", "[[[NULL]]]", "[[['a', ''], []], [['b']]]"],
    ),
    "struct": Sample(
        "STRUCT(a INT, b STRUCT(c DOUBLE))",
        "struct<a: int, b: struct<c: double>>",
        ["(NULL, NULL)", "(1, {c: NULL})", "(NULL, {c: 'nan'})", "(2, {c: 2.5})"],
    ),
    "map": Sample(
        "MAP(VARCHAR, INT)", "map<string, int>", ["MAP {}", "MAP {'b': NULL, '': 1, 'a': 2}"]
    ),
    "deep": Sample(
        "STRUCT(m MAP(INT, STRUCT(l DATE[])[]))[]",
        "list<struct<m: map<int, list<struct<l: list<date>>>>>>",
        ["[]", "[NULL]", "[{m: NULL}]", "[{m: MAP {}}]"]
        + [
            f"[{{m: MAP {{1: {inner}}}}}, NULL]"
            for inner in ["NULL", "[]", "[NULL]", "[{l: NULL}]", "[{l: []}]"]
        ]
        + ["[{m: MAP {1: [{l: [NULL, DATE '2020-01-01']}], 2: []}}]"],
    ),
    "struct_keys": Sample(
        "MAP(STRUCT(k INT), INT[])",
        "map<struct<k: int>, list<int>>",
        ["MAP([{k: 1}, {k: 2}], [[1], NULL])"],
    ),
}


def column(sample):
    """An expression of `id` that goes round the sample's values and null."""
    values = [*sample.values, "NULL"]
    cases = " ".join(f"WHEN {i} THEN ({v})::{sample.sql_type}" for i, v in enumerate(values))
    return f"CASE id % {len(values)} {cases} END"


def query_of(samples, rows=30, wrap="{}"):
    columns = ", ".join(f'{wrap.format(column(s))} AS "{name}"' for name, s in samples.items())
    return f"SELECT id, {columns} FROM range({rows}) AS r(id)"


def without(samples, *names):
    return {name: sample for name, sample in samples.items() if name not in names}


# Enough rows that the writer has seen how zstd packs each column, and may take its shortcut.
LOW_BYTES = """SELECT range AS id,
    (hash(range) >> 40)::BIGINT AS three,
    -1 - (hash(range, 1) % 4294967296)::BIGINT AS four,
    if(range % 7 = 0, NULL, (1::BIGINT << 50) + (hash(range, 2) >> 24)::BIGINT) AS five,
    (hash(range, 3) >> 2)::BIGINT AS eight,
    if(range < 450000, hash(range, 4) >> 40, range // 50)::BIGINT AS turns_to_runs,
    (hash(range, 5) >> if(range = 500000, 2, 40))::BIGINT AS one_outlier
    FROM range(641100)"""
