"""calve and each engine take turns on one table."""

from itertools import product

import pyarrow as pa
import pytest
from calve.catalog import load_catalog
from services.jvm.trino import TrinoError
from support.appends import append
from support.values import differences

pytestmark = pytest.mark.jvm

ROWS = "SELECT range AS id, 'k' || range % 2 AS kind, range * 10 AS n FROM range({}, {})"
ROW_LEVEL_MODES = ["write.delete.mode", "write.update.mode"]


def assert_both_see(calve, engine, **columns):
    expected = pa.table(columns)
    assert differences(calve.scan(), expected) == []
    assert differences(engine.read("SELECT * FROM {db}.t", expected.schema), expected) == []


def set_properties(catalog, properties):
    catalog.load_table("db.t").transaction().set_properties(properties).commit_transaction()


def take_turns(calve, engine):
    """The table holds ROWS from 0 to 4."""
    append(calve, [{"id": 4, "kind": "k0", "n": 40}])
    engine.run("INSERT INTO {db}.t VALUES (5, 'k1', 50), (6, NULL, 60)")
    engine.run("DELETE FROM {db}.t WHERE id = 1")
    engine.run("UPDATE {db}.t SET n = n + 1, kind = 'new' WHERE id IN (2, 5)")
    kinds = ["k0", "new", "k1", "k0", "new", None]
    assert_both_see(calve, engine, id=[0, 2, 3, 4, 5, 6], kind=kinds, n=[0, 21, 30, 40, 51, 60])
    calve.export(ROWS.format(7, 9), ifDirExists="append")
    engine.run("DELETE FROM {db}.t WHERE id IN (0, 7)")
    assert calve.ids() == engine.ids() == [2, 3, 4, 5, 6, 8]
    calve.export(ROWS.format(10, 12), ifDirExists="overwrite")
    assert_both_see(calve, engine, id=[10, 11], kind=["k0", "k1"], n=[100, 110])


@pytest.mark.parametrize("over", ["", "PARTITION BY kind, bucket(2, id)"])
def test_inserts_deletes_and_updates(calve, engine, over):
    calve.export(ROWS.format(0, 4), over)
    take_turns(calve, engine)


def test_a_table_named_by_its_url_in_an_s3a_directory(calve, engine, reference_catalog):
    statement = f"""EXPORT TO PARQUET (icebergCatalog='rest', ifDirExists='append',
        restUri='{reference_catalog.uri}/v1/namespaces/db/tables/t',
        directory='s3a://{reference_catalog.bucket}/{engine.name}') AS {ROWS.format(0, 4)}"""
    assert calve.rows("sql", statement) == [{"Rows Exported": 4}]
    take_turns(calve, engine)


@pytest.mark.parametrize("version", [2, 3])
def test_spark_merges_on_read(calve, spark_engine, rest_peer, version):
    calve.export(ROWS.format(0, 4), "PARTITION BY kind ORDER BY n DESC", formatVersion=version)
    set_properties(rest_peer, dict.fromkeys(ROW_LEVEL_MODES, "merge-on-read"))
    take_turns(calve, spark_engine)
    formats = spark_engine.run("SELECT DISTINCT file_format FROM {db}.t.all_delete_files")
    assert formats[0].to_pylist() == ["PUFFIN" if version == 3 else "PARQUET"]


@pytest.mark.parametrize("engine", ["spark", "duckdb"], indirect=True)
def test_version_3_numbers_its_rows(calve, engine):
    calve.export(ROWS.format(0, 4), formatVersion=3)
    calve.export(ROWS.format(4, 6), ifDirExists="append")
    engine.run("INSERT INTO {db}.t VALUES (6, 'k0', 60)")
    engine.run("DELETE FROM {db}.t WHERE id = 99")
    calve.export(ROWS.format(7, 8), ifDirExists="append")
    lineage = engine.run("SELECT id, _row_id FROM {db}.t").sort_by("id")
    assert lineage.to_pydict() == {"id": list(range(8)), "_row_id": list(range(8))}
    calve.export(ROWS.format(0, 4), ifDirExists="overwrite")
    take_turns(calve, engine)


def test_an_overwrite_changes_the_schema_and_partitioning(calve, engine, rest_peer):
    calve.export(ROWS.format(0, 4), "PARTITION BY bucket(2, id)")
    first = rest_peer.load_table("db.t").current_snapshot().snapshot_id
    query = "SELECT 'x' || range AS n, range AS id, range / 2 AS share FROM range(10, 13)"
    calve.export(query, "PARTITION BY truncate(2, n)", ifDirExists="overwrite")
    engine.run("INSERT INTO {db}.t VALUES ('y', 13, 0.25)")
    engine.run("DELETE FROM {db}.t WHERE id = 11")
    assert_both_see(calve, engine, n=["x10", "x12", "y"], id=[10, 12, 13], share=[5.0, 6.0, 0.25])
    assert engine.ids(engine.at_snapshot(first)) == [0, 1, 2, 3]


@pytest.mark.parametrize("engine", ["spark", "trino"], indirect=True)
def test_an_overwrite_changes_the_sort_order(calve, engine):
    calve.export(ROWS.format(0, 4), "ORDER BY n")
    calve.export(ROWS.format(0, 4), "ORDER BY kind DESC, id", ifDirExists="overwrite")
    take_turns(calve, engine)


@pytest.mark.parametrize(
    ("engine", "over"),
    [
        *product(["spark", "duckdb"], ["PARTITION BY kind", "PARTITION BY bucket(2, n)"]),
        *product(["spark", "trino", "duckdb"], ["ORDER BY n"]),
    ],
    indirect=["engine"],
)
def test_an_overwrite_drops_a_column_of_the_old_layout(calve, engine, over):
    calve.export(ROWS.format(0, 4), over)
    calve.export("SELECT range AS id FROM range(10, 13)", ifDirExists="overwrite")
    assert engine.ids() == [10, 11, 12]
    assert engine.ids("WHERE id > 10") == [11, 12]
    engine.run("INSERT INTO {db}.t VALUES (13)")
    engine.run("DELETE FROM {db}.t WHERE id = 11")
    assert_both_see(calve, engine, id=[10, 12, 13])


@pytest.mark.parametrize("term", ["kind", "bucket(2, kind)"])
def test_trino_needs_old_partition_columns_whoever_drops_them(
    calve, spark_engine, trino_engine, rest_peer, term
):
    calve.export(ROWS.format(0, 4), f"PARTITION BY {term}")
    spark_engine.run(f"CREATE TABLE {{db}}.u PARTITIONED BY ({term}) AS SELECT * FROM {{db}}.t")
    calve.export("SELECT range AS id FROM range(10, 13)", ifDirExists="overwrite")
    spark_engine.run("REPLACE TABLE {db}.u AS SELECT * FROM {db}.t")
    for table in ("t", "u"):
        with pytest.raises(TrinoError, match=r"Type cannot be null|Cannot find source column"):
            trino_engine.run(f"DELETE FROM {{db}}.{table} WHERE id = 11")
        assert calve.ids(table=f"db.{table}") == [10, 11, 12]


def test_an_append_adds_a_column(calve, engine):
    append(calve, [{"id": 1}])
    append(calve, [{"id": 2, "tags": ["a"]}], "--evolve")
    assert_both_see(calve, engine, id=[1, 2], tags=[None, ["a"]])


def test_calve_writes_to_the_engines_own_table(calve, engine, rest_peer, reference_catalog):
    rest_peer.create_namespace("db")
    engine.run("CREATE TABLE {db}.t AS SELECT CAST(1 AS BIGINT) AS id, 'theirs' AS note")
    append(calve, [{"id": 2, "note": "ours"}])
    assert_both_see(calve, engine, id=[1, 2], note=["theirs", "ours"])
    catalog = load_catalog("default", uri=reference_catalog.uri, **reference_catalog.storage)
    catalog.load_table("db.t").overwrite(pa.table({"id": [3], "note": ["again"]}))
    assert_both_see(calve, engine, id=[3], note=["again"])


@pytest.mark.parametrize("engine", ["spark", "trino"], indirect=True)
def test_the_engine_compacts_our_files(calve, engine, rest_peer):
    for first in (0, 2, 4):
        calve.export(ROWS.format(first, first + 2), "PARTITION BY kind", ifDirExists="append")
    if engine.name == "spark":
        procedures = f"CALL {engine.catalog}.system"
        engine.run(f"{procedures}.rewrite_manifests('db.t')")
        engine.run(
            f"{procedures}.rewrite_data_files('db.t', options => map('rewrite-all', 'true'))"
        )
    else:
        engine.run("ALTER TABLE {db}.t EXECUTE optimize")
    assert len(calve.rows("files", "db.t")) == 2
    append(calve, [{"id": 6}])
    assert calve.ids() == engine.ids() == list(range(7))
