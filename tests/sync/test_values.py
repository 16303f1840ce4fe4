"""Every column of PostgreSQL arrives, alike by a copy, by the log and through other drivers."""

from collections import Counter
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pytest
from support.sources import address_of, types_of
from support.syncing import plain

LAST = datetime.max.replace(tzinfo=UTC)
UUID = "f79c3e09-677c-4bbd-a479-3f349cb785e7"
# The type, the mirror's type, and for each value its text and what the mirror has.
CASES = [
    ("boolean", "boolean", {"t": True, "f": False}),
    ("smallint", "int", {"-32768": -32768}),
    ("bigint", "long", {"-9223372036854775808": -(2**63)}),
    ("oid", "long", {"4294967295": 2**32 - 1}),
    ("real", "float", {"1e-45": 2.0**-149, "-inf": float("-inf"), "NaN": "NaN"}),
    ("float8", "double", {"0.1": 0.1, "5e-324": 5e-324, "-0": -0.0, "inf": float("inf")}),
    ("numeric(5, 2)", "decimal(5, 2)", {"-999.99": Decimal("-999.99")}),
    ("numeric(5, 2)", "string", {"1.5": "1.50", "NaN": "NaN"}),
    ("numeric", "decimal(38, 9)", {"1e28": Decimal("1e28"), "-0.000000001": Decimal("-1e-9")}),
    ("numeric", "decimal(38, 20)", {"1": 1, "1e-20": Decimal("1e-20")}),
    ("numeric", "string", {"1e-20": "0." + "0" * 19 + "1", "1e20": "1" + "0" * 20}),
    ("numeric(78, 0)", "string", {str(2**255): str(2**255)}),
    ("money", "decimal(19, 2)", {"-1234.5": Decimal("-1234.50")}),
    ("char(4)", "string", {"a": "a   "}),
    ("text", "string", {"": "", '\\ \n\t"é😀': '\\ \n\t"é😀'}),
    ("bytea", "binary", {"\\x00ff": b"\0\xff", "": b""}),
    ("uuid", "uuid", {UUID: UUID}),
    ("date", "date", {"9999-12-31": date.max, "0001-01-01": date.min}),
    ("date", "date", {"2026-03-01": date(2026, 3, 1), "infinity": date.max, "-infinity": date.min}),
    ("date", "string", {"9999-12-31": "9999-12-31", "infinity": "infinity"}),
    (
        "timestamp",
        "timestamp",
        {"1969-12-31 23:59:59.5": datetime(1969, 12, 31, 23, 59, 59, 500000)},
    ),
    ("timestamp", "string", {"294276-01-01": "294276-01-01 00:00:00"}),
    (
        "timestamptz",
        "timestamptz",
        {"2026-03-01 1:00+1": datetime(2026, 3, 1, tzinfo=UTC), "infinity": LAST},
    ),
    ("time", "time", {"23:59:59.999999": time.max}),
    ("time", "string", {"24:00": "24:00:00"}),
    ("timetz", "string", {"12:00+02:30": "12:00:00+02:30"}),
    ("interval", "string", {"1 year -2 days 3.5 s": "P1Y-2DT3.5S"}),
    ("jsonb", "string", {'{"a":  [1.0]}': '{"a": [1.0]}'}),
    ("inet", "string", {"10.0.0.1": "10.0.0.1"}),
    ("tstzrange", "string", {"[2026-03-01 1:00+1,)": '["2026-03-01 00:00:00+00",)'}),
    ("mood", "string", {"ok": "ok"}),
    ("pair", "string", {"(,)": "(,)", '(1,"a b")': '(1,"a b")'}),
    ("prices", "list<decimal(5, 2)>", {"{1.5}": [Decimal("1.5")]}),
    ("int[]", "list<int>", {"{}": [], "{1,NULL}": [1, None]}),
    ("int[]", "string", {"{1}": "{1}", "{{1,2},{3,4}}": "{{1,2},{3,4}}"}),
    ("int[]", "string", {"[0:1]={1,2}": "[0:1]={1,2}"}),
    (
        "text[]",
        "list<string>",
        {'{"",NULL,"NULL","a,\\"\\\\}",b}': ["", None, "NULL", 'a,"\\}', "b"]},
    ),
    ("bytea[]", "list<binary>", {'{"\\\\x00"}': [b"\0"]}),
    ("date[]", "list<date>", {"{infinity}": [date.max]}),
    ("inet[]", "list<string>", {"{10.0.0.1}": ["10.0.0.1"]}),
    ("box[]", "string", {"{(1,1),(0,0);(2,2),(0,0)}": "{(1,1),(0,0);(2,2),(0,0)}"}),
]
ROWS = 1 + max(len(values) for _, _, values in CASES)


def at(values, row):
    return list(values)[row] if row < len(values) else None


@pytest.fixture
def fill(mirrors, run):
    """Creates the table, in a database whose own settings would garble values."""
    settings = ["DateStyle = German", "TimeZone = 'Asia/Kolkata'", "extra_float_digits = -3"]
    for setting in [*settings, "IntervalStyle = sql_standard", "bytea_output = escape"]:
        run(f"ALTER DATABASE {mirrors.database.name} SET {setting}")
    columns = ", ".join(f"c{i} {kind}" for i, (kind, _, _) in enumerate(CASES))
    run(f"""CREATE TYPE mood AS ENUM ('ok'); CREATE TYPE pair AS (a int, b text);
            CREATE DOMAIN price AS numeric(5, 2); CREATE DOMAIN prices AS price[];
            CREATE TABLE t (id int, {columns}); ALTER TABLE t REPLICA IDENTITY FULL""")

    def insert():
        for row in range(ROWS):
            texts = [row, *(at(values, row) for _, _, values in CASES)]
            marks = ", ".join(["%s"] * len(texts))
            run(f"SET IntervalStyle = postgres; INSERT INTO t VALUES ({marks})", texts)

    return insert


def assert_holds(mirrors, times):
    assert list(types_of(mirrors.calve).values())[1:] == [kind for _, kind, _ in CASES]
    for i, (kind, _, values) in enumerate(CASES):
        expected = [(row, plain(at(values.values(), row))) for row in range(ROWS)]
        assert mirrors.rows(columns=("id", f"c{i}")) == Counter(expected * times), kind


@pytest.mark.parametrize("way", ["libpq", "odbc", "adbc"])
def test_a_copy(mirrors, fill, way):
    mirrors.source = address_of(mirrors.database, way)
    fill()
    note = mirrors.sync()["t"]["note"]
    assert "c7 is text" in note
    assert "c18 has infinity" in note
    assert_holds(mirrors, 1)
    assert mirrors.counts() == (0, 0)
    mirrors.sync("--verify")


def test_the_log(mirrors, run, fill):
    mirrors.sync("--cdc")
    fill()
    mirrors.sync("--cdc")
    assert "a value does not fit" in mirrors.log
    assert_holds(mirrors, 1)
    # Each row is now its own key, so a copied row is found only if the log gives the same values.
    run("DELETE FROM t")
    fill()
    fill()
    assert mirrors.counts("--cdc") == (2 * ROWS, ROWS)
    assert "read again" not in mirrors.log
    assert_holds(mirrors, 2)


def test_years_before_christ_and_after_9999(mirrors, run, duck):
    run("CREATE TABLE t (day date, at timestamptz); ALTER TABLE t REPLICA IDENTITY FULL")
    days = ["4713-01-01 BC", "0001-02-29 BC", "10000-01-01", "200000-06-01"]
    for _ in range(2):
        for day in days:
            run("INSERT INTO t VALUES (%s, %s)", [day, f"{day} 12:00:00.25+00"])
        mirrors.sync("--cdc")
    query = "SELECT day - DATE '1970-01-01', (extract(epoch FROM at) * 4)::bigint FROM {}"
    seen = duck.execute(
        query.format(f"iceberg_scan('{mirrors.calve.metadata_file()}')").replace(
            "FROM at", 'FROM "at"'
        )
    )
    assert Counter(seen.fetchall()) == Counter(run(query.format("t")))
