"""Exports to tables that exist: fail, append, overwrite and write keys."""

import gzip

import pytest
from support.command import export_statement


def numbers(start, stop):
    return f"SELECT range AS id, range % 2 AS k FROM range({start}, {stop})"


def by_pyiceberg(calve, **options):
    return calve.pyiceberg().scan(**options).to_arrow().sort_by("id").to_pydict()


@pytest.mark.parametrize("mode", ["fail", "append", "overwrite"])
def test_every_mode_creates_a_missing_table(calve, mode):
    calve.location("a.b.c").mkdir(parents=True)
    assert calve.export(numbers(0, 3), table="a.b.c", ifDirExists=mode) == 3
    assert calve.ids(table="a.b.c") == [0, 1, 2]


def test_an_existing_table_is_refused_by_default(calve):
    calve.export(numbers(0, 3))
    calve.refuses("sql", export_statement(numbers(3, 6)), saying=["db.t", "ifDirExists"])
    assert len(calve.data_files()) == 1


def test_append_matches_by_name_and_keeps_the_layout(calve):
    calve.export(numbers(0, 2), "PARTITION BY k")
    calve.export("SELECT 1::TINYINT AS K, 2 AS id", ifDirExists="append")
    calve.export("SELECT 3 AS id", "PARTITION BY k", ifDirExists="append")
    assert by_pyiceberg(calve) == {"id": [0, 1, 2, 3], "k": [0, 1, 1, None]}
    partitions = sorted(file["partition"] for file in calve.rows("files", "db.t"))
    assert partitions == ["k=0", "k=1", "k=1", "k=null"]
    assert calve.metadata()["snapshots"][-1]["summary"]["total-records"] == "4"


def test_append_matches_nested_fields_by_name(calve):
    calve.export("SELECT 0 AS id, [{'a': 1, 'b': 2}] AS l")
    calve.export("SELECT 1 AS id, [{'b': 4, 'a': 3}] AS l", ifDirExists="append")
    assert by_pyiceberg(calve)["l"] == [[{"a": 1, "b": 2}], [{"a": 3, "b": 4}]]


@pytest.mark.parametrize(
    ("query", "over", "words"),
    [
        ("SELECT 'x' AS id", "", ["'id'", "string", "long"]),
        ("SELECT 1.5::DOUBLE AS id", "", ["'id'", "double", "long"]),
        ("SELECT [1] AS id", "", ["'id'", "list", "long"]),
        ("SELECT 1 AS idd", "", ["'idd'", "'id'"]),
        ("SELECT 3000000000 AS small", "", ["'small'", "int"]),
        ("SELECT 1.234 AS price", "", ["'price'", "decimal"]),
        ("SELECT 0.1::DOUBLE AS f", "", ["'f'", "float"]),
        ("SELECT 16777217 AS f", "", ["'f'", "float"]),
        ("SELECT now() AS ts", "", ["'ts'", "timestamptz"]),
        ("SELECT 1 AS id", "PARTITION BY id", ["partition"]),
    ],
)
def test_append_refuses_what_the_table_cannot_hold(calve, query, over, words):
    calve.export("SELECT 1::BIGINT id, 1 small, 1.25 price, 1::FLOAT f, TIMESTAMP '2020-01-01' ts")
    calve.refuses("sql", export_statement(query, over, ifDirExists="append"), saying=words)
    assert (len(calve.metadata()["snapshots"]), len(calve.data_files())) == (1, 1)


def test_overwrite_changes_schema_and_layout_and_keeps_history(calve, duck):
    calve.export(numbers(0, 4), "PARTITION BY k ORDER BY id")
    before = calve.metadata()
    query = "SELECT 'new' AS k, 9::BIGINT AS id, [1] AS extra"
    calve.export(query, "PARTITION BY bucket(4, id), k", ifDirExists="overwrite")
    assert calve.metadata_file().name == "v2.metadata.json"
    assert calve.metadata()["table-uuid"] == before["table-uuid"]
    assert calve.pyiceberg().sort_order().is_unsorted
    assert by_pyiceberg(calve) == {"k": ["new"], "id": [9], "extra": [[1]]}
    assert duck.sql(f"FROM iceberg_scan('{calve.location()}')").fetchall() == [("new", 9, [1])]
    old = {"id": [0, 1, 2, 3], "k": [0, 1, 0, 1]}
    assert by_pyiceberg(calve, snapshot_id=before["current-snapshot-id"]) == old
    assert calve.scan("--snapshot", before["current-snapshot-id"]).sort_by("id").to_pydict() == old
    summary = calve.metadata()["snapshots"][-1]["summary"]
    counts = [summary[key] for key in ("operation", "deleted-records", "total-records")]
    assert counts == ["overwrite", "4", "1"]
    calve.export("SELECT 10 AS id, 'later' AS k", ifDirExists="append")
    assert by_pyiceberg(calve)["k"] == ["new", "later"]


def test_duckdb_reads_an_overwrite_that_dropped_the_partition_column(calve, duck):
    calve.export(numbers(0, 4), "PARTITION BY k")
    calve.export("SELECT 9::BIGINT AS id", ifDirExists="overwrite")
    assert calve.metadata()["snapshots"][-1]["summary"]["deleted-records"] == "4"
    # Checked first, as DuckDB would abort the process on a manifest of the old spec.
    table = calve.pyiceberg()
    assert [each.partition_spec_id for each in table.current_snapshot().manifests(table.io)] == [1]
    assert duck.sql(f"FROM iceberg_scan('{calve.location()}')").fetchall() == [(9,)]


def test_no_rows_make_or_leave_an_empty_table(calve, duck):
    for query, mode, count in [
        (numbers(0, 0), "fail", 0),
        (numbers(0, 2), "append", 2),
        (numbers(0, 0), "append", 2),
        (numbers(0, 0), "overwrite", 0),
    ]:
        calve.export(query, "PARTITION BY k", ifDirExists=mode)
        assert len(by_pyiceberg(calve)["id"]) == len(calve.ids()) == count
        assert len(duck.sql(f"FROM iceberg_scan('{calve.location()}')").fetchall()) == count


@pytest.mark.parametrize("mode", ["fail", "append", "overwrite"])
@pytest.mark.parametrize("first_rows", [0, 2])
def test_a_write_key_lands_once(calve, mode, first_rows):
    calve.export(numbers(0, first_rows), ifDirExists=mode, writeKey="batch 1")
    calve.export(numbers(2, 4), ifDirExists="append", writeKey="batch 2")
    calve.export(numbers(0, first_rows), ifDirExists=mode, writeKey="batch 1")
    assert calve.ids() == [*range(first_rows), 2, 3]
    keys = [s["summary"]["maestrohub.write-key"] for s in calve.metadata()["snapshots"]]
    assert keys == ["batch 1", "batch 2"]


def test_reserved_names_get_a_mark_and_answer_to_both(calve):
    names = ["_deleted", "_file", "_partition", "_pos", "_spec_id", "file_path", "pos", "row"]
    query = "SELECT {'pos': 1} AS id, " + ", ".join(f'1 AS "{name}"' for name in names)
    calve.export(query, "PARTITION BY pos ORDER BY _file")
    calve.export('SELECT 2 AS pos, 2 AS "#row"', 'PARTITION BY "#pos"', ifDirExists="append")
    rows = calve.pyiceberg().scan().to_arrow().sort_by("#pos")
    assert rows.column_names == ["id"] + [f"#{name}" for name in names]
    assert rows["#pos"].to_pylist() == rows["#row"].to_pylist() == [1, 2]
    assert rows["id"].to_pylist() == [{"pos": 1}, None]


@pytest.mark.parametrize("columns", ["1 AS a, 2 AS a", '1 AS pos, 2 AS "#pos"'])
def test_repeated_column_names_are_refused(calve, columns):
    calve.refuses("sql", export_statement(f"SELECT {columns}"))


@pytest.mark.parametrize("hint", ["1", "", "x", None])
def test_the_version_hint_may_lag(calve, hint):
    for i in range(2):
        calve.export(numbers(i, i + 1), ifDirExists="append")
    path = calve.location() / "metadata/version-hint.text"
    path.unlink() if hint is None else path.write_text(hint)
    calve.export(numbers(2, 3), ifDirExists="append")
    assert calve.ids() == [0, 1, 2]
    assert path.read_text() == "3"


@pytest.mark.parametrize("name", ["v1.gz.metadata.json", "v1.metadata.json.gz"])
def test_a_compressed_version_is_built_on(calve, name):
    calve.export(numbers(0, 1))
    plain = calve.metadata_file()
    plain.with_name(name).write_bytes(gzip.compress(plain.read_bytes()))
    plain.unlink()
    calve.export(numbers(1, 2), ifDirExists="append")
    assert calve.metadata_file().name == "v2.metadata.json"
    assert calve.ids() == [0, 1]


def test_a_changed_partition_field_gets_a_name_of_its_own(calve):
    for buckets in (4, 8):
        calve.export(
            "SELECT 1 AS id", f"PARTITION BY bucket({buckets}, id)", ifDirExists="overwrite"
        )
    names = [spec["fields"][0]["name"] for spec in calve.metadata()["partition-specs"]]
    assert len(set(names)) == 2
