"""A type that calve chose from values gives way, and any other does on request."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from calve.catalog import load_catalog
from support.appends import append, types
from support.files import column_of, load_csv, refuses_load


def rows_with(*values):
    return "".join(f'{{"id": {n}, "v": {value}}}\n' for n, value in enumerate(values))


def values_in(rows):
    return rows.sort_by("id")["v"].to_pylist()


def by_pyiceberg(calve, **scan):
    return values_in(calve.pyiceberg().scan(**scan).to_arrow())


def head(calve):
    return calve.metadata()["current-snapshot-id"]


@pytest.mark.parametrize(
    ("first", "later", "kind", "expected"),
    [
        ("21", "21.5", "double", [21, 21.5]),
        ("1", str(10**20), "decimal(38, 0)", [1, 10**20]),
        (str(2**53 + 1), "0.5", "decimal(38, 1)", [2**53 + 1, Decimal("0.5")]),
        ("0.1", str(2**53 + 1), "decimal(38, 1)", [Decimal("0.1"), 2**53 + 1]),
        (str(10**20), "0.125", "decimal(38, 3)", [10**20, Decimal("0.125")]),
        (
            '"2026-03-14"',
            '"2026-03-14 20:30"',
            "timestamp",
            [datetime(2026, 3, 14), datetime(2026, 3, 14, 20, 30)],
        ),
        ("null", "true", "boolean", [None, True]),
        ("null", '{"a": [1]}', "struct<a: list<long>>", [None, {"a": [1]}]),
        ("[]", "[1]", "list<long>", [[], [1]]),
        ('[{"a": 1}]', '[{"a": 0.5}]', "list<struct<a: double>>", [[{"a": 1}], [{"a": 0.5}]]),
        ('{"a": 1}', '{"a": 0.5}', "struct<a: double>", [{"a": 1}, {"a": 0.5}]),
    ],
)
def test_a_later_value_widens_the_column(calve, duck, first, later, kind, expected):
    append(calve, rows_with(first))
    before, old = head(calve), by_pyiceberg(calve)
    result = append(calve, f'{{"id": 1, "v": {later}}}', "--strict", "--write-key", "k")
    assert (result["rowsWritten"], result["parseFailures"], types(calve)["v"]) == (1, 0, kind)
    assert calve.metadata_file().name == "v2.metadata.json"
    by_duckdb = duck.sql(f"FROM iceberg_scan('{calve.location()}')").to_arrow_table()
    assert by_pyiceberg(calve) == values_in(calve.scan()) == values_in(by_duckdb) == expected
    assert by_pyiceberg(calve, snapshot_id=before) == old
    assert values_in(calve.scan("--since", before)) == expected[1:]
    assert append(calve, f'{{"id": 1, "v": {later}}}', "--write-key", "k")["alreadyCommitted"]


def test_history_stays_right_across_two_retypings(calve):
    append(calve, rows_with(1))
    first = head(calve)
    append(calve, [{"id": 1, "v": 2}])
    calve.run("alter", "db.t", "--tag", "longs", "--rename", "v=w")
    append(calve, [{"id": 2, "w": 2.5}])
    append(calve, [{"id": 3, "w": 2**53 + 1}])
    assert types(calve)["w"] == "decimal(38, 1)"
    since = calve.scan("--since", first).sort_by("id")["w"].to_pylist()
    assert since == [2, Decimal("2.5"), 2**53 + 1]
    assert calve.ids("--since", first, "--filter", "w < 2.2") == [1]
    assert values_in(calve.scan("--ref", "longs")) == [1, 2]
    calve.roll_back("db.t", "--ref", "longs")
    assert column_of(calve, "w")[0] == "long"
    assert sorted(calve.pyiceberg().scan().to_arrow()["w"].to_pylist()) == [1, 2]
    append(calve, [{"id": 2, "w": 0.5}])
    assert sorted(column_of(calve, "w")[1]) == [0.5, 1, 2]


@pytest.mark.parametrize("version", [2, 3])
def test_branches_deletes_partitions_and_order_come_along(calve, version):
    rows = [{"id": n, "v": n, "k": n % 2} for n in range(6)]
    append(calve, rows, "--partition-column", "k", "--partition-by", "identity")
    settings = ["--property", "write.delete.mode=merge-on-read", "--format-version", version]
    calve.run("alter", "db.t", *settings, "--order-by", "v DESC", "--branch", "side")
    calve.run("delete", "db.t", "--filter", "id = 1")
    calve.run("delete", "db.t", "--filter", "id = 2", "--branch", "side")
    append(calve, [{"id": 6, "v": 0.5, "k": 0}])
    table = calve.pyiceberg()
    assert by_pyiceberg(calve) == [0, 2, 3, 4, 5, 0.5]
    assert by_pyiceberg(calve, snapshot_id=table.refs()["side"].snapshot_id) == [0, 1, 3, 4, 5]
    assert table.sort_order().fields[0].source_id == table.schema().find_field("v").field_id
    assert table.current_snapshot().summary["total-delete-files"] == "0"


def test_only_files_with_values_are_rewritten(calve):
    append(calve, [{"id": 0}])
    append(calve, [{"id": 1, "v": 1}], "--evolve")
    append(calve, [{"id": 2, "v": None}])
    append(calve, [{"id": 3, "v": 0.5}])
    summary = calve.metadata()["snapshots"][-2]["summary"]
    assert (summary["operation"], summary["deleted-records"]) == ("replace", "1")
    assert by_pyiceberg(calve) == [None, 1, None, 0.5]


def test_a_stray_text_widens_nothing(calve):
    append(calve, rows_with(1))
    assert append(calve, rows_with('"n/a"'))["parseFailures"] == 1
    assert types(calve)["v"] == "long"
    assert append(calve, rows_with('"n/a"', 0.5))["parseFailures"] == 1
    assert types(calve)["v"] == "double"


def test_a_column_that_has_had_text_stays_text(calve):
    for value in ("null", '"a"', "1.50"):
        append(calve, rows_with(value))
    kind, values = column_of(calve)
    assert (kind, set(values)) == ("string", {None, "a", "1.50"})


@pytest.mark.parametrize(
    ("flags", "change"),
    [
        (["--columns", "v long"], []),
        (["--partition-column", "v", "--partition-by", "identity"], []),
        ([], ["--property", "calve.retype.max-bytes=10"]),
        ([], ["--retype", "v long"]),
    ],
)
def test_these_are_not_retyped_unasked(calve, flags, change):
    append(calve, rows_with(1), *flags)
    if change:
        calve.run("alter", "db.t", *change)
    assert (append(calve, rows_with(2.5))["parseFailures"], types(calve)["v"]) == (1, "long")
    refuses_load(calve, "SELECT 2.5 AS v", "'v'", "2.5", "--retype", ifDirExists="append")


def test_another_writers_table_is_retyped_only_on_request(calve, shared_catalog):
    rows = pa.table({"id": [0], "v": [1]})
    table = shared_catalog.create_table("db.t", rows.schema)
    table.append(rows)
    assert append(calve, [{"id": 1, "v": 2.5}])["parseFailures"] == 1
    calve.run("alter", "db.t", "--retype", "v double")
    append(calve, [{"id": 2, "v": 2.5}])
    assert values_in(table.refresh().scan().to_arrow()) == [1, None, 2.5]


@pytest.mark.parametrize(
    ("values", "kind", "expected"),
    [
        ([1, "null"], "string", ["1", None]),
        (['"5"', '"2.5"'], "double", [5, 2.5]),
        ([5.0], "int", [5]),
        ([0.1], "decimal(5,2)", [Decimal("0.1")]),
        ([20260314], "timestamp", [datetime(2026, 3, 14)]),
        ([[1]], "list<double>", [[1]]),
        ([2.5], "long", None),
        ([2**53 + 1], "double", None),
        (['"007"'], "long", None),
        ([0.1], "float", None),
        (['"2026-03-14 20:30"'], "date", None),
        (['{"a": 1, "b": 2}'], "struct<a: long>", None),
    ],
)
def test_a_retyping_on_request_changes_no_value(calve, values, kind, expected):
    append(calve, rows_with(*values))
    if expected is None:
        calve.refuses("alter", "db.t", "--retype", f"v {kind}", saying=["'v'", "would change"])
        assert (calve.metadata_file().name, len(calve.data_files())) == ("v1.metadata.json", 1)
    else:
        calve.run("alter", "db.t", "--retype", f"v {kind}")
        assert by_pyiceberg(calve) == expected


@pytest.mark.parametrize("mode", ["append", "upsert"])
def test_an_export_widens_it_too(calve, mode):
    load_csv(calve, "id,v,later\n1,7,\n")
    key = {"keyColumns": "id"} if mode == "upsert" else {}
    rows = load_csv(calve, "id,v,later\n2,2.75,5\n", ifDirExists=mode, **key)
    assert rows.sort_by("id").to_pydict() == {"id": [1, 2], "v": [7, 2.75], "later": [None, 5]}


def test_so_do_sqlite_and_a_dataframe(calve):
    with closing(sqlite3.connect(calve.directory / "a.db")) as database:
        database.executescript("CREATE TABLE t (id, v); INSERT INTO t VALUES (0, 1), (1, 2.5)")
    calve.options = ["--source", "a.db"]
    calve.export("SELECT * FROM t WHERE id = 0")
    statement = "EXPORT TO PARQUET (table='db.t', ifDirExists='append') AS SELECT * FROM t WHERE id"
    assert calve.attempt("sql", statement).returncode == 0
    refuses_load(calve, "SELECT 2 AS id, 'n/a' AS v", "'v'", "n/a", ifDirExists="append")
    calve.options = []
    table = load_catalog("c", type="filesystem", warehouse=str(calve.warehouse)).load_table("db.t")
    table.append(pa.table({"id": [1.5], "v": [3]}))
    assert (types(calve), by_pyiceberg(calve)) == ({"id": "double", "v": "double"}, [1, 2.5, 3])


def test_writers_that_race_lose_no_value(calve):
    values = [1, 0.5, 2, 2**53 + 1, 3, 0.125, 4, 10**20]
    with ThreadPoolExecutor(8) as pool:
        results = pool.map(lambda n: append(calve, [{"id": n, "v": values[n]}]), range(8))
        assert [result["parseFailures"] for result in results] == [0] * 8
    assert by_pyiceberg(calve) == values
