"""Variant columns: how values get in, how files store them, and what comes out."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal
from random import Random
from uuid import UUID

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from calve.exceptions import InvalidError
from calve.types import VariantType
from support.command import export_statement
from support.variants import decode, drifting_payload

EXTENSION = {"ARROW:extension:name": "arrow.parquet.variant"}


def append(calve, payloads, *options, first=0):
    rows = (json.dumps({"id": id, "v": v}) for id, v in enumerate(payloads, first))
    columns = "id long, v variant"
    calve.run("append", "db.t", "--columns", columns, *options, stdin="\n".join(rows).encode())


def payloads_of(calve):
    return [decode(v) for v in calve.scan().sort_by("id")["v"].to_pylist()]


def typed(values):
    """Python takes 1, 1.0 and True for equal."""
    return json.dumps(values, sort_keys=True)


def leaves_of(file):
    return {column.path for column in pq.ParquetFile(file).schema}


@pytest.mark.parametrize("seed", range(4))
def test_drifting_json_comes_back_through_every_reader(calve, seed):
    random = Random(seed)
    payloads = [drifting_payload(random, [0, 0.02, 0.2, 0.7][seed]) for _ in range(1500)]
    append(calve, payloads)
    assert calve.metadata()["format-version"] == 3
    assert typed(payloads_of(calve)) == typed(payloads)
    assert typed([row["v"] for row in calve.rows("scan", "db.t")]) == typed(payloads)
    assert typed([row["v"] for row in calve.rows("sql", "FROM db.t")]) == typed(payloads)
    [file] = calve.data_files()
    theirs = duckdb.sql(f"SELECT v::JSON FROM '{file}'").fetchall()
    assert typed([json.loads(text or "null") for (text,) in theirs]) == typed(payloads)
    if seed < 3:
        assert "v.typed_value.user.typed_value.id.typed_value" in leaves_of(file)


def test_no_number_is_rounded(calve):
    texts = ["1", "-0", "0.1", "1e308", "9223372036854775808", "0.12345678901234567890123", "1e999"]
    texts += ["1" * 39, "1e-400", "NaN"]
    calve.run(
        "append", "db.t", "--columns", "v variant", stdin=b'{"v": [%s]}' % ",".join(texts).encode()
    )
    [numbers] = map(decode, calve.scan()["v"].to_pylist())
    assert list(map(repr, numbers)) == [
        *["1", "-0.0", "0.1", "1e+308", repr(Decimal(texts[4])), repr(Decimal(texts[5]))],
        *["'1e999'", repr(texts[7]), "'1e-400'", "nan"],
    ]
    [row] = calve.rows("sql", f"SELECT ('[{texts[5]}]'::JSON::VARIANT)[1]::VARCHAR AS n")
    assert row == {"n": texts[5]}


@pytest.mark.parametrize(
    "text", ["01", "1.", "tru", "[1,]", "+1", '{"a" 1}', ".5", "1 2", "1], [2"]
)
def test_what_is_not_json_is_refused(calve, text):
    calve.refuses("append", "db.t", "--columns", "v variant", stdin=b'{"v": %s}' % text.encode())
    statement = export_statement(f"SELECT '{text}' AS v", variantColumns="v")
    calve.refuses("sql", statement, saying=["'v'", "not JSON"])


def test_a_row_with_a_key_twice_is_kept_as_a_reject(calve):
    row = b'{"v":{"a":1,"b":2,"a":3}}'
    result = calve.attempt("append", "db.t", "--columns", "v variant", stdin=row)
    assert "v.a" in result.stderr
    assert calve.rows("scan", "db.t") == [{"v": {"a": 3, "b": 2}}]


def test_each_of_duckdbs_types_keeps_its_value(calve):
    values = {
        "1::TINYINT": 1,
        "200::UTINYINT": 200,
        "18446744073709551615::UBIGINT": Decimal(2**64 - 1),
        "-5::HUGEINT": -5,
        "1.5::FLOAT": ("float", 1.5),
        "-1.25::DECIMAL(4, 2)": Decimal("-1.25"),
        "-1.25::DECIMAL(30, 20)": Decimal("-1.25"),
        "DATE '1969-12-31'": date(1969, 12, 31),
        "'infinity'::DATE": "infinity",
        "'2026-01-02 03:04:05'::TIMESTAMP_S": datetime(2026, 1, 2, 3, 4, 5),
        "'2026-01-02 03:04:05Z'::TIMESTAMPTZ": datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC),
        "'1970-01-01 00:00:00.000000007'::TIMESTAMP_NS": ("nanos", 7),
        f"'{UUID(int=2**127 + 5)}'::UUID": UUID(int=2**127 + 5),
        "'\\xFF'::BLOB": b"\xff",
        "INTERVAL 3 DAY": "3 days",
        "{'b': [1, NULL], 'a': {'c': true}}": {"a": {"c": True}, "b": [1, None]},
        "NULL": None,
    }
    rows = ", ".join(f"({id}, ({text})::VARIANT)" for id, text in enumerate(values))
    calve.export(f"FROM (VALUES {rows}) AS t (id, v)")
    assert payloads_of(calve) == list(values.values())
    calve.run("sql", "UPDATE db.t SET id = id + 1")
    assert payloads_of(calve) == list(values.values())


def test_an_update_keeps_what_duckdb_has_no_type_for(calve):
    append(calve, [1])
    values = [b"\0", bytes([18 << 2]) + (7).to_bytes(8, "little")]
    variants = pa.array([{"metadata": b"\1\0\0", "value": value} for value in values])
    schema = pa.schema([("id", pa.int64()), pa.field("v", variants.type, metadata=EXTENSION)])
    calve.table().overwrite(pa.table([[1, 2], variants], schema=schema))
    calve.run("sql", "UPDATE db.t SET id = id + 1")
    assert [v["value"] for v in calve.scan().sort_by("id")["v"].to_pylist()] == values


def test_variants_within_other_types(calve):
    rows = [
        {"id": n, "s": {"v": {"a": n}} if n % 3 else None, "l": [{"b": "x"}, n, None][: n % 4]}
        | {"m": {"k": [n]}}
        for n in range(40)
    ]
    columns = "id long, s struct<v variant>, l list<variant>, m map<string, variant>"
    text = "\n".join(map(json.dumps, rows)).encode()
    calve.run("append", "db.t", "--columns", columns, stdin=text)
    assert calve.rows("sql", "FROM db.t ORDER BY id") == rows
    calve.export("FROM db.t", "PARTITION BY bucket(3, id) ORDER BY id DESC", table="db.copy")
    assert sorted(calve.rows("scan", "db.copy"), key=lambda row: row["id"]) == rows


def test_python_reads_the_extension_and_writes_anything(calve):
    append(calve, [{"a": 1}])
    table = calve.table()
    assert table.schema().find_type("v") == VariantType()
    rows = table.scan().to_arrow()
    assert rows.schema.field("v").metadata[b"ARROW:extension:name"] == b"arrow.parquet.variant"
    table.append(rows)
    table.append(pa.table({"id": [1, 2], "v": ['{"b": [2.5]}', None]}))
    table.append(pa.table({"id": [3], "v": [{"on": date(2026, 1, 1), "n": [1]}]}))
    expected = [{"a": 1}, {"a": 1}, {"b": [2.5]}, None, {"on": date(2026, 1, 1), "n": [1]}]
    assert payloads_of(calve) == expected
    damaged = pa.array([{"metadata": b"\1\0\0", "value": b"\x02\x01\x00\x00\x01\x00"}])
    with pytest.raises(InvalidError, match="key that its metadata lacks"):
        table.append(
            pa.table([damaged], schema=pa.schema([pa.field("v", damaged.type, metadata=EXTENSION)]))
        )


def test_files_that_duckdb_shredded(calve, tmp_path):
    payloads = [drifting_payload(Random(n), 0) | {"tags": ["a", None]} for n in range(300)]
    payloads = [{key: p[key] for key in ("id", "kind", "tags", "price")} for p in payloads]
    texts = pa.table({"id": range(300), "text": list(map(json.dumps, payloads))})
    file = tmp_path / "theirs.parquet"
    duckdb.from_arrow(texts).select("id, text::JSON::VARIANT AS v").write_parquet(str(file))
    calve.export(f"FROM '{file}'")
    assert typed(payloads_of(calve)) == typed(payloads)
    calve.run("add-files", "db.added", file)
    assert calve.rows("sql", "SELECT v.tags[1] AS t, v.kind FROM db.added LIMIT 1") == [
        {"t": "a", "kind": payloads[0]["kind"]}
    ]


def test_text_becomes_variant_on_request(calve, postgres_database):
    query = """SELECT 1 AS id, '{"n": 12345678901234567890.5, "s": ["é"]}'::jsonb AS v"""
    calve.run("sql", "--source", postgres_database.uri, export_statement(query, variantColumns="v"))
    (calve.directory / "in.csv").write_text('id;v\n2;"{""a"": 1}"\n3;\n')
    calve.export("FROM 'in.csv'", ifDirExists="append")
    assert payloads_of(calve) == [
        {"n": Decimal("12345678901234567890.5"), "s": ["é"]},
        {"a": 1},
        None,
    ]


def test_the_manifest_has_bounds_only_for_fields_of_one_type(calve):
    append(
        calve, [{"n": 5, "mixed": 1, "o": {"it's": "b" * 30}}, {"n": -2, "mixed": "x"}, {"n": None}]
    )
    [file] = calve.rows(
        "sql", 'SELECT lower_bounds[2] AS low, upper_bounds[2] AS high FROM db."t$files"'
    )
    lower, upper = (decode(bytes.fromhex(bounds)) for bounds in file.values())
    assert lower == {"$['n']": -2, "$['o']['it\\'s']": "b" * 16}
    assert upper == {"$['n']": 5, "$['o']['it\\'s']": "b" * 15 + "c"}


def test_shredding_can_be_turned_off(calve):
    calve.run(
        "sql",
        "CREATE SCHEMA db; CREATE TABLE db.t (id BIGINT, v VARIANT) "
        "WITH ('write.parquet.shred-variants' = 'false')",
    )
    append(calve, [{"a": 1}])
    assert leaves_of(calve.data_files()[0]) == {"id", "v.metadata", "v.value"}


def test_changes_and_maintenance(calve):
    random = Random(5)
    model = dict(enumerate(drifting_payload(random) for _ in range(120)))
    for first in range(0, 120, 20):
        append(calve, [model[id] for id in range(first, first + 20)], first=first)
    start = calve.metadata()["current-snapshot-id"]
    table = calve.table()
    model[1], model[200] = {"new": True}, [1]
    rows = pa.table({"id": [1, 2, 200], "v": [json.dumps(model[id]) for id in (1, 2, 200)]})
    result = table.upsert(rows, join_cols=["id"])
    assert (result.rows_updated, result.rows_inserted) == (1, 1)
    calve.run("sql", "DELETE FROM db.t WHERE id = 3; UPDATE db.t SET v = {'x': 1} WHERE id = 4")
    del model[3]
    model[4] = {"x": 1}
    calve.attempt("maintain", "db.t")
    assert calve.rows("sql", 'SELECT count(*) AS n FROM db."t$files"') == [{"n": 1}]
    assert typed(payloads_of(calve)) == typed([model[id] for id in sorted(model)])
    assert {row["id"] for row in calve.rows("changes", "db.t", "--since", start)} == {1, 3, 4, 200}


def test_limits(calve):
    def array_of(data):
        return b"\x0f\x01" + bytes(4) + len(data).to_bytes(4, "little") + data

    def twice(data):
        return b"\x0f\x02" + bytes(8) + len(data).to_bytes(4, "little") + data

    append(calve, [1])
    for wrap, levels, words in (array_of, 501, "500 levels"), (twice, 100, "overlap"):
        value = b"\0"
        for _ in range(levels):
            value = wrap(value)
        column = pa.array([{"metadata": b"\1\0\0", "value": value}])
        rows = pa.table(
            [column], schema=pa.schema([pa.field("v", column.type, metadata=EXTENSION)])
        )
        with pytest.raises(InvalidError, match=words):
            calve.table().append(rows)
    deep = b'{"v": ' + b"[" * 100_000 + b"]" * 100_000 + b"}"
    calve.refuses("append", "db.t", stdin=deep, saying=["levels deep"])


DRIFTING = [{"a": 1}, {"a": "x"}, {"A": {"z": 2.5}}, {"at": "2026-01-01T10:00:00+02:00"}, "123", ""]


@pytest.mark.parametrize(
    "frame_of",
    [
        lambda table: table.scan().to_pandas(),
        lambda table: table.scan().to_polars(),
        lambda table: pa.Table.from_pylist(table.scan().to_arrow().to_pylist()),
        lambda table: table.scan().to_duckdb("t").sql("FROM t").to_arrow_table(),
        lambda _: pd.DataFrame({"id": range(len(DRIFTING)), "v": DRIFTING}),
    ],
)
def test_a_frame_of_variants_is_written_unchanged(calve, frame_of):
    append(calve, DRIFTING)
    table = calve.table()
    table.overwrite(frame_of(table))
    assert typed(payloads_of(calve)) == typed(DRIFTING)


@pytest.mark.parametrize(
    "statement",
    [
        "EXPORT TO PARQUET (table='db.t', variantColumns='v') AS FROM '{}'",
        "EXPORT TO PARQUET (table='db.t', variantColumns='v') AS FROM '{}' WHERE id >= 0",
        "CREATE TABLE db.t (id BIGINT, v VARIANT); INSERT INTO db.t FROM '{}'",
    ],
)
def test_a_json_files_payloads_are_not_merged_into_one_struct(calve, tmp_path, statement):
    file = tmp_path / "rows.jsonl"
    file.write_text("\n".join(json.dumps({"id": i, "v": v}) for i, v in enumerate(DRIFTING)))
    calve.run("sql", "CREATE SCHEMA db; " + statement.format(file))
    assert typed(payloads_of(calve)) == typed(DRIFTING)


def test_sql_writes_a_variant_as_the_json_that_it_is(calve, tmp_path):
    append(calve, [*DRIFTING, None])
    file = tmp_path / "out.json"
    calve.run("sql", f"COPY (FROM db.t ORDER BY id) TO '{file}'")
    assert [json.loads(line)["v"] for line in file.read_text().splitlines()] == [*DRIFTING, None]
    query = "SELECT count(v::JSON), max(v->>'a'), 0.5::DECIMAL(2,2)::VARIANT::JSON::TEXT FROM db.t"
    assert calve.run("sql", query, "--format", "csv").splitlines()[1] == b"6,x,0.50"


@pytest.mark.parametrize(
    "select",
    ["sum(v.n)", "avg(v.n)", "v.n * 2", "round(v.n, 1)", "max(v.n)", "rank() OVER (ORDER BY v.n)"],
)
def test_sql_does_not_guess_a_variants_number_type(calve, select):
    append(calve, [{"n": 12.5}, {"n": 30}])
    calve.refuses("sql", f"SELECT {select} FROM db.t", saying=["cast"])


@pytest.mark.parametrize("number", ["v.n", "id"])
@pytest.mark.parametrize("test", ["> 3", "!= 3", "NOT IN (1, 2)", "BETWEEN 0 AND 2147483647"])
def test_a_number_that_try_cast_cannot_narrow_matches_nothing(calve, number, test):
    append(calve, [{"n": 2**53}], first=2**53)
    calve.run("sql", f"DELETE FROM db.t WHERE try_cast({number} AS INT) {test}")
    assert payloads_of(calve) == [{"n": 2**53}]
