"""`calve add-files` adopts Parquet that others wrote, and leaves the files as they are."""

import io
from collections import Counter
from datetime import UTC, date, datetime
from decimal import Decimal
from random import Random

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from calve.exceptions import InvalidError
from calve.transforms import BucketTransform, MonthTransform
from support.changes import EVERYTHING, EVERYTHING_FLAGS, assert_rows, frame, tuples, usual

ROWS = pa.table(
    {
        "id": range(6),
        "city": ["Oslo", "a/b c", None, "Oslo", "São=Paulo", "100%"],
        "day": [date(2025, 1, 1 + n % 2) for n in range(6)],
        "at": [datetime(2025, 1, 1, n, tzinfo=UTC) for n in range(6)],
        "price": pa.array([Decimal(n) / 4 for n in range(6)], pa.decimal128(9, 2)),
        "share": [0.0, -1.5, None, 2.0, 1e300, 3.0],
    }
)
WRITERS = {
    "pyarrow": lambda folder, by: pq.write_to_dataset(ROWS, folder, by),
    "polars": lambda folder, by: pl.DataFrame(ROWS).write_parquet(folder, partition_by=by),
    "duckdb": lambda folder, by: duckdb.from_arrow(ROWS).write_parquet(
        str(folder), partition_by=by
    ),
    "pandas": lambda folder, by: ROWS.to_pandas(types_mapper=pd.ArrowDtype).to_parquet(
        folder, partition_cols=by
    ),
}


def save(path, rows, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(rows if isinstance(rows, pa.Table) else pa.table(rows), path, **options)
    return path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def add(calve, location, *options):
    return calve.rows("add-files", "db.t", location, *options)


@pytest.mark.parametrize("writer", WRITERS)
def test_a_hive_folder_becomes_a_partitioned_table(calve, duck, writer):
    folder = calve.directory / "old lake"
    WRITERS[writer](folder, ["day", "city"])
    (folder / "_SUCCESS").touch()
    before = contents(folder)
    add(calve, "old lake")
    theirs = calve.pyiceberg()
    assert [field.name for field in theirs.spec().fields] == ["day", "city"]
    assert len(theirs.snapshots()) == 1
    by_duckdb = duck.sql(f"FROM iceberg_scan('{calve.metadata_file()}')").to_arrow_table()
    for rows in calve.scan(), theirs.scan().to_arrow(), by_duckdb:
        assert tuples(rows.select(ROWS.column_names)) == tuples(ROWS)
    assert calve.ids("--filter", "city = 'a/b c' AND day = '2025-01-02'") == [1]
    assert (contents(folder), calve.data_files()) == (before, [])


@pytest.mark.parametrize("store", ["s3", "gcs", "azure"])
def test_a_folder_in_an_object_store(calve, request, store):
    bucket = request.getfixturevalue(f"{store}_bucket").use(calve)
    for n in range(3):
        content = io.BytesIO()
        pq.write_table(pa.table({"id": [n]}), content)
        bucket.write(f"loose/part={n % 2}/{n:06}_0", content.getvalue())
    bucket.write("loose-other/x.parquet", b"not this one")
    add(calve, f"{bucket.root}/loose")
    assert bucket.peer_ids() == [0, 1, 2]
    assert calve.ids("--filter", "part = 0") == [0, 2]
    calve.refuses("add-files", "db.t", f"{bucket.root}/loose/", saying=["already"])


def test_a_file_that_the_table_has_is_refused_under_any_spelling(calve):
    for n in range(6):
        save(calve.directory / f"in/{n}.parquet", {"id": [n]})
    (calve.directory / "link").symlink_to("in")
    add(calve, "in")
    save(calve.directory / "in/new.parquet", {"id": [6]})
    for spelling in "in", "./link/", f"file://{calve.directory}/in/1.parquet", "in/*.parquet":
        assert "damaged" not in calve.refuses("add-files", "db.t", spelling, saying=["already"])
    calve.run("maintain", "db.t")
    assert len(calve.data_files()) == 1
    calve.refuses("add-files", "db.t", "in", saying=["rewritten"])
    add(calve, "in/new.parquet")
    assert calve.ids() == list(range(7))


def test_a_file_that_a_delete_has_rewritten_is_refused(create, tmp_path):
    table, file = create(), save(tmp_path / "a.parquet", frame(usual(range(3))))
    table.add_files([file])
    table.delete("id = 1")
    with pytest.raises(InvalidError, match="rewritten"):
        table.add_files([file])
    assert_rows(table, usual([0, 2]))


def test_a_pattern_or_a_partition_is_checked_as_its_folder_is(calve):
    for name in "p=1/a.parquet", "_temporary/0/a.parquet":
        save(calve.directory / "in" / name, {"id": [1]})
    add(calve, "in/**/*.parquet")
    assert calve.ids() == [1]
    (calve.directory / "in/_delta_log").mkdir()
    for location in "in/*/*.parquet", "in/p=1", "in/p=1/*.parquet", "**/*.parquet":
        calve.refuses("add-files", "db.other", location, saying=["Delta Lake"])


def test_directories_keep_their_values(calve):
    for n, directory in enumerate(["v=1.1/month=11/k=", "v=1.10/month=12/k=a"]):
        save(calve.directory / "in" / directory / "a.parquet", {"id": [n]})
    add(calve, "in")
    save(calve.directory / "in/v=2/month=01/k=__HIVE_DEFAULT_PARTITION__/a.parquet", {"id": [2]})
    add(calve, "in/v=2")
    expected = Counter([(0, "1.1", 11, ""), (1, "1.10", 12, "a"), (2, "2", 1, None)])
    assert tuples(calve.scan()) == tuples(calve.pyiceberg().scan().to_arrow()) == expected
    save(calve.directory / "in/v=3/month=1/k=a/a.parquet", {"id": [3], "k": ["b"]})
    calve.refuses("add-files", "db.t", "in/v=3", saying=["different values for 'k'"])


def test_a_range_index_of_pandas_is_refused_and_an_export_keeps_it(calve):
    rows = pd.DataFrame({"v": list("abc")}, pd.RangeIndex(101, 106, 2, name="id"))
    rows.attrs = {"not JSON": float("nan")}
    rows.to_parquet(calve.directory / "a.parquet", row_group_size=2)
    calve.refuses("add-files", "db.t", "a.parquet", saying=["index 'id'", "export"])
    calve.export("FROM 'a.parquet'")
    assert tuples(calve.scan()) == Counter([("a", 101), ("b", 103), ("c", 105)])


def test_no_cleanup_deletes_an_adopted_file(calve):
    folder = calve.directory / "in"
    for n in range(6):
        save(folder / f"{n}.parquet", {"id": [n]})
    before = contents(folder)
    add(calve, "in")
    calve.run("sql", "DELETE FROM db.t WHERE id = 0")
    calve.attempt("maintain", "db.t", "--keep-snapshots", "1", *EVERYTHING_FLAGS).check_returncode()
    assert len(calve.metadata()["snapshots"]) == 1
    assert (calve.ids(), contents(folder)) == ([1, 2, 3, 4, 5], before)
    add(calve, "in/0.parquet")
    calve.attempt("drop", "db.t", "--purge").check_returncode()
    assert (calve.data_files(), contents(folder)) == ([], before)


@pytest.mark.parametrize(
    ("name", "rows", "words"),
    [
        ("b.parquet", {"id": ["text"]}, "is string in the file, but the table needs long"),
        ("b.parquet", {"id": [2], "more": [1]}, "no column 'more'"),
        ("b.parquet", {"id": pa.array([2], pa.uint32())}, "unsigned"),
        ("b.parquet", {"id": [None]}, "nothing but nulls"),
        ("part=1/b.parquet", {"id": [2]}, "no column for the value of 'part'"),
        ("_delta_log/0.parquet", {"id": [2]}, "Delta Lake"),
    ],
)
def test_one_file_that_does_not_fit_stops_all(calve, name, rows, words):
    calve.export("SELECT 0::BIGINT AS id")
    save(calve.directory / "in/a.parquet", {"id": [1]})
    save(calve.directory / "in" / name, rows)
    calve.refuses("add-files", "db.t", "in", saying=[words])
    assert calve.ids() == [0]


def test_a_damaged_file_leaves_no_table(calve):
    whole = save(calve.directory / "in/a.parquet", {"id": [1]}).read_bytes()
    (calve.directory / "in/b.parquet").write_bytes(whole[:-20])
    calve.refuses("add-files", "db.t", "in", saying=["b.parquet"])
    assert not calve.location().exists()


def test_files_that_differ_a_little_make_one_table(calve):
    save(calve.directory / "in/a.parquet", {"id": pa.array([1], pa.int32())})
    save(calve.directory / "in/b.parquet", {"Note": ["x"], "ID": [2], "extra": [0.5]})
    save(calve.directory / "in/c.parquet", {"id": pa.array([], pa.int64())})
    add(calve, "in")
    assert tuples(calve.scan()) == Counter([(1, None, None), (2, "x", 0.5)])


def test_a_write_key_makes_a_repeat_harmless(calve):
    save(calve.directory / "in/a.parquet", {"id": [1]})
    for _ in range(2):
        calve.attempt("add-files", "db.t", "in", "--write-key", "first").check_returncode()
    assert calve.ids() == [1]


@pytest.mark.parametrize("has_statistics", [True, False])
def test_a_partition_comes_from_the_rows_of_the_file(catalog, tmp_path, has_statistics):
    table = catalog.create_table("db.t", ROWS.schema)
    table.update_spec().add_field("at", MonthTransform()).add_field(
        "day", BucketTransform(9)
    ).commit()
    options = {"write_statistics": has_statistics}
    with pytest.raises(ValueError, match="more than one partition"):
        table.add_files([save(tmp_path / "all.parquet", ROWS, **options)])
    table.add_files([save(tmp_path / "even.parquet", ROWS.take([0, 2, 4]), **options)])
    table.append(ROWS[:1])
    assert len({task.file.partition for task in table.scan().plan_files()}) == 1
    assert table.scan("day = '2025-01-01'").count() == 4


def test_adopted_files_take_changes_and_evolution(create, tmp_path, style):
    table = create(properties=style)
    table.add_files([save(tmp_path / "a.parquet", frame(usual(range(4))))])
    table.update_schema().rename_column("kind", "sort").commit()
    table.delete("id = 1")
    assert_rows(table, usual([0, 2, 3]))
    table.maintain(keep_snapshots=1, **EVERYTHING)
    assert_rows(table, usual([0, 2, 3]))


def test_bounds_from_footers_prune_no_row(catalog, tmp_path):
    random = Random(1)
    values = {
        "n": [-(2**63), -1, 0, 7, 2**63 - 1, None],
        "real": [float("-inf"), -0.0, 0.0, 2.5, float("nan"), None],
        "text": ["", "a" * 20, "a" * 20 + "b", "é" * 30, "\U0010ffff" * 20, None],
    }
    schema = pa.schema({"n": pa.int64(), "real": pa.float64(), "text": pa.string()})
    parts = [
        pa.table({name: random.choices(pool, k=3) for name, pool in values.items()}, schema)
        for _ in range(40)
    ]
    adopted, written = (catalog.create_table(f"db.{name}", schema) for name in "ab")
    adopted.add_files(
        save(tmp_path / f"{n}.parquet", part, row_group_size=2) for n, part in enumerate(parts)
    )
    written.append(pa.concat_tables(parts))
    for name, pool in values.items():
        literals = [repr(value) for value in pool[1:-2]]
        tests = [f"{op} {value}" for op in ("=", "<", ">", "!=") for value in literals]
        for test in "IS NULL", "IS NOT NULL", *tests:
            assert adopted.scan(f"{name} {test}").count() == written.scan(f"{name} {test}").count()
