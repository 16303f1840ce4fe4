"""PyIceberg and calve take turns on the tables of one SQLite catalog."""

import sqlite3
from contextlib import closing

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.partitioning import PartitionField, PartitionSpec
from pyiceberg.schema import Schema
from pyiceberg.table.sorting import SortDirection, SortField, SortOrder
from pyiceberg.transforms import BucketTransform, IdentityTransform
from pyiceberg.types import LongType, NestedField, StringType, StructType
from support.command import export_statement

SCHEMA = Schema(
    NestedField(1, "id", LongType(), required=True, doc="the key"),
    NestedField(2, "kind", StringType()),
    NestedField(3, "detail", StructType(NestedField(4, "n", LongType(), required=True))),
)
ROWS = "SELECT range AS id, 'k' || range % 2 AS kind FROM range({}, {})"


def append_ids(table, *ids):
    rows = [{"id": i, "kind": f"k{i % 2}"} for i in ids]
    table.append(pa.Table.from_pylist(rows, table.schema().as_arrow()))


def ids_in(table, **options):
    return sorted(table.refresh().scan(**options).to_arrow()["id"].to_pylist())


@pytest.mark.parametrize("version", ["1", "2"])
def test_appends_keep_their_tables_definition(calve, shared_catalog, version):
    table = shared_catalog.create_table(
        "db.t",
        SCHEMA,
        partition_spec=PartitionSpec(PartitionField(2, 1000, IdentityTransform(), "kind")),
        sort_order=SortOrder(SortField(1, IdentityTransform(), SortDirection.DESC)),
        properties={"format-version": version, "write.parquet.compression-codec": "gzip"},
    )
    append_ids(table, 0, 1)
    before = table.metadata
    calve.export(ROWS.format(2, 8), ifDirExists="append")
    assert ids_in(table, row_filter="kind = 'k1'") == [1, 3, 5, 7]
    for part in ("format_version", "schemas", "partition_specs", "sort_orders", "properties"):
        assert getattr(table.metadata, part) == getattr(before, part)
    for task in table.scan(row_filter="id > 1").plan_files():
        file = pq.ParquetFile(task.file.file_path.removeprefix("file://"))
        assert file.metadata.row_group(0).column(0).compression == "GZIP"
        assert file.read()["id"].to_pylist() in ([6, 4, 2], [7, 5, 3])
        assert not file.schema_arrow.field("id").nullable
    append_ids(table, 8)
    table.delete("id = 3")
    assert calve.ids() == ids_in(table) == [0, 1, 2, 4, 5, 6, 7, 8]
    calve.export(
        ROWS.format(20, 22), "PARTITION BY bucket(2, id)", ifDirExists="overwrite", formatVersion=2
    )
    assert calve.ids() == ids_in(table) == [20, 21]
    assert ids_in(table, row_filter="id = 21") == [21]
    assert ids_in(table, snapshot_id=before.current_snapshot_id) == [0, 1]


@pytest.mark.parametrize(
    ("query", "column"),
    [
        ("SELECT 'x' AS kind", "'id'"),
        ("SELECT if(range = 4000, NULL, range) AS id FROM range(5000)", "'id'"),
        ("SELECT 1 AS id, {'n': NULL::BIGINT} AS detail", "'detail.n'"),
    ],
)
def test_required_columns_refuse_nulls(calve, shared_catalog, query, column):
    table = shared_catalog.create_table("db.t", SCHEMA)
    calve.refuses("sql", export_statement(query, ifDirExists="append"), saying=[column])
    assert table.refresh().snapshots() == []


def test_evolved_tables(calve, shared_catalog):
    table = shared_catalog.create_table("db.t", SCHEMA)
    append_ids(table, 0)
    table.update_schema().rename_column("kind", "old").commit()
    table.update_schema().add_column("kind", StringType()).commit()
    table.update_spec().add_field("id", BucketTransform(4)).commit()
    calve.export(ROWS.format(1, 2), ifDirExists="append")
    expected = {"id": [0, 1], "old": ["k0", None], "detail": [None, None], "kind": [None, "k1"]}
    for rows in (calve.scan(), table.refresh().scan().to_arrow()):
        assert rows.sort_by("id").to_pydict() == expected


def test_a_database_from_before_views_has_no_column_for_the_type(calve):
    calve.options = ["--catalog", "sqlite:///old.db", "--set", f"warehouse={calve.warehouse}"]
    calve.export(ROWS.format(0, 1))
    with closing(sqlite3.connect(calve.directory / "old.db")) as database:
        database.execute("ALTER TABLE iceberg_tables DROP COLUMN iceberg_type")
    for table in ("db.t", "db.u"):
        calve.export(ROWS.format(1, 2), table=table, ifDirExists="append")
    assert [row["table"] for row in calve.rows("ls", "db")] == ["t", "u"]
    assert calve.ids() == [0, 1]


def test_pyiceberg_finds_and_extends_our_table(calve, shared_catalog):
    calve.export(ROWS.format(0, 2), "PARTITION BY kind", table="fresh.t")
    assert sorted(shared_catalog.list_namespaces()) == [("db",), ("fresh",)]
    append_ids(shared_catalog.load_table("fresh.t"), 2)
    assert calve.ids(table="fresh.t") == [0, 1, 2]


@pytest.mark.parametrize("through", ["file", "environment"])
def test_catalogs_configured_for_pyiceberg(calve, shared_catalog, through):
    append_ids(shared_catalog.create_table("db.t", SCHEMA), 5)
    uri, calve.options = shared_catalog.properties["uri"], []
    if through == "file":
        (calve.directory / ".pyiceberg.yaml").write_text(f"catalog:\n  default:\n    uri: {uri}\n")
    else:
        calve.environment["PYICEBERG_CATALOG__DEFAULT__URI"] = uri
    assert calve.ids("--catalog", "default") == [5]


def test_a_mistake_in_the_configuration_is_not_quoted(calve):
    (calve.directory / ".pyiceberg.yaml").write_text("catalog:\n  a:\n    token: *hunter2\n")
    assert "hunter2" not in calve.refuses("ls", saying=["line 3: this is not YAML"])


@pytest.mark.parametrize("file", ["there.db", "not_there.db"])
def test_a_database_without_its_scheme_is_not_taken_for_a_directory(calve, file):
    there = "--catalog", "sqlite:///there.db", "--set", "warehouse=there"
    calve.run("append", "db.t", *there, stdin=b'{"id": 1}')
    calve.options = ["--catalog", file, "--set", "warehouse=lake"]
    calve.refuses("append", "db.t", stdin=b'{"id": 1}', saying=["sqlite:///"])
    assert not (calve.directory / "lake").exists()
