"""The engines read what calve has changed, and calve maintains what they have."""

import io
from collections import Counter
from random import Random

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from calve import sql
from calve.catalog import load_catalog
from calve.exceptions import InvalidError
from calve.types import IntegerType, LongType
from support.appends import append
from support.changes import (
    COLUMNS,
    EVERYTHING,
    MERGE_ON_READ,
    STYLES,
    frame,
    head,
    lineage,
    report,
    tuples,
    usual,
)
from support.files import save
from support.statements import model_table, random_statement, rows_of

pytestmark = pytest.mark.jvm

LINEAGE = "SELECT id, _row_id, _last_updated_sequence_number FROM {db}.t"


@pytest.fixture
def catalog(rest_peer, reference_catalog):
    rest_peer.create_namespace("db")
    return load_catalog("default", uri=reference_catalog.uri, **reference_catalog.storage)


def seen_by(engine, table, rest=""):
    schema = table.refresh().schema().as_arrow()
    return tuples(engine.read(f"SELECT * FROM {{db}}.t {rest}", schema))


def assert_both_see(engine, table, expected):
    assert seen_by(engine, table) == tuples(table.scan().to_arrow()) == Counter(expected)
    if table.format_version == 3:
        ours = table.scan(selected_fields=("id", "_row_id", "_last_updated_sequence_number"))
        assert tuples(engine.run(LINEAGE)) == tuples(ours.to_arrow())


@pytest.mark.parametrize(
    ("engine", "style"),
    [*(("spark", style) for style in STYLES), ("trino", "position-deletes")],
    indirect=["engine"],
)
def test_the_engine_reads_our_changes_and_goes_on(catalog, engine, style):
    table = catalog.create_table("db.t", COLUMNS, properties=STYLES[style])
    table.append(frame(usual(range(6))))
    table.update_spec().add_identity("kind").commit()
    table.append(frame(usual(range(6, 12))))
    table.manage_snapshots().create_tag(head(table), "whole").commit()
    with table.transaction() as transaction:
        transaction.delete("id IN (0, 6)")
        transaction.upsert(frame([(1, "c", 1), (7, "c", 7), (20, "d", 20)]), ["id"])
        transaction.overwrite(frame(usual([21])), "id = 2")
        transaction.dynamic_partition_overwrite(frame([(22, "d", 22)]))
    with table.update_schema() as update:
        update.update_column("n", LongType()).rename_column("n", "m")
    expected = [(1, "c", 1), (7, "c", 7), (22, "d", 22), *usual([3, 4, 5, 8, 9, 10, 11, 21])]
    assert_both_see(engine, table, expected)
    assert engine.ids("WHERE kind = 'a' AND m > 40") == [8, 10]

    # Its deletes meet ours in the same files, and then ours meet its.
    engine.run("DELETE FROM {db}.t WHERE id IN (3, 9)")
    table.delete("id IN (4, 11)")
    expected = [row for row in expected if row[0] not in (3, 9, 4, 11)]
    assert_both_see(engine, table, expected)
    table.maintain(**EVERYTHING)
    assert_both_see(engine, table, expected)
    assert engine.ids(engine.at_snapshot("'whole'")) == list(range(12))


def test_spark_reads_a_table_that_we_upgraded(catalog, spark_engine):
    table = catalog.create_table("db.t", COLUMNS, properties=MERGE_ON_READ)
    table.append(frame(usual(range(4))))
    table.delete("id = 0")
    with table.transaction() as transaction:
        transaction.upgrade_table_version(3)
        transaction.update_schema().add_column("k", IntegerType(), default_value=7).commit()
        transaction.upsert(frame([(1, "x", 0)]), ["id"])
    expected = [(*row, 7) for row in [(1, "x", 0), *usual([2, 3])]]
    assert_both_see(spark_engine, table, expected)
    table.maintain(**EVERYTHING)
    assert_both_see(spark_engine, table, expected)


@pytest.mark.parametrize(
    ("engine", "definition"),
    [
        *(
            (
                "spark",
                "(id long, kind string, n int) PARTITIONED BY (kind) TBLPROPERTIES ("
                + ", ".join(f"'{k}' = '{v}'" for k, v in (MERGE_ON_READ | setting).items())
                + ")",
            )
            for setting in [
                {"format-version": 1, **dict.fromkeys(MERGE_ON_READ, "copy-on-write")},
                {"write.delete.granularity": "partition"},
                {"format-version": 3},
            ]
        ),
        ("trino", "(id bigint, kind varchar, n int) WITH (partitioning = ARRAY['kind'])"),
    ],
    ids=["spark-1", "spark-2", "spark-3", "trino"],
    indirect=["engine"],
)
def test_we_maintain_what_the_engine_changed(catalog, engine, definition):
    engine.run(f"CREATE TABLE {{db}}.t {definition}")
    for first in (0, 6, 12):
        engine.run(f"INSERT INTO {{db}}.t VALUES {str(usual(range(first, first + 6)))[1:-1]}")
    engine.run("DELETE FROM {db}.t WHERE id IN (0, 7, 8)")
    engine.run("UPDATE {db}.t SET kind = 'b' WHERE id IN (2, 14)")
    engine.run("""MERGE INTO {db}.t t USING (SELECT 3 AS id UNION SELECT 30) s ON t.id = s.id
                  WHEN MATCHED THEN UPDATE SET n = -1
                  WHEN NOT MATCHED THEN INSERT (id, kind, n) VALUES (s.id, NULL, 0)""")
    if engine.name == "trino":
        engine.run("ANALYZE {db}.t")
    table = catalog.load_table("db.t")
    before, row_ids = seen_by(engine, table), lineage(table)
    assert before.total() == 16

    figures = report(table.maintain(**EVERYTHING).to_pylist())
    assert [figures[what][1] for what in ("data files", "delete files", "snapshots")] == [3, 0, 1]
    assert_both_see(engine, table, before)
    assert lineage(table) == row_ids
    engine.run("DELETE FROM {db}.t WHERE id = 1")
    assert_both_see(engine, table, before - Counter(usual([1])))


@pytest.mark.parametrize(
    ("engine", "version"),
    [("spark", 2), ("spark", 3), ("duckdb", 2), ("duckdb", 3), ("trino", 2)],
    indirect=["engine"],
)
def test_the_engine_reads_across_a_retype_and_a_rollback(calve, engine, version):
    def values(rest="", kind="double"):
        query = f"SELECT v FROM {{db}}.t {rest} ORDER BY id"
        return engine.read(query, pa.schema([("v", kind)]))["v"].to_pylist()

    save(calve, "first.csv", "id,v,later\n1,21,\n2,22,\n")
    calve.export("FROM 'first.csv'", "PARTITION BY id ORDER BY v", formatVersion=version)
    first = calve.rows("history", "db.t")[0]["snapshot_id"]
    result = append(calve, [{"id": 3, "v": 21.5, "later": True}, {"id": 4, "v": "ERR"}])
    assert values() == [21, 22, 21.5, None]
    assert engine.ids("WHERE v < 21.75") == [1, 3]
    assert engine.ids("WHERE later") == [3]
    assert values(engine.at_snapshot(first), "int64") == [21, 22]
    kept = engine.read("SELECT payload FROM {db}.t_rejects", pa.schema([("payload", "string")]))
    assert kept["payload"].to_pylist() == ['{"id":4,"v":"ERR"}']

    calve.export("SELECT 5::BIGINT AS id, 'x' AS v", ifDirExists="overwrite")
    assert values(kind="string") == ["x"]
    calve.roll_back("db.t", "--snapshot", result["snapshotId"])
    assert values() == [21, 22, 21.5, None]
    if engine.name != "duckdb":
        engine.run("INSERT INTO {db}.t VALUES (6, 0.25, false)")
        assert calve.scan().sort_by("id")["v"].to_pylist() == [21, 22, 21.5, None, 0.25]


@pytest.mark.parametrize(
    ("engine", "style"),
    [
        *(("spark", style) for style in STYLES),
        ("trino", "position-deletes"),
        ("trino", "rewrites-v2"),
    ],
    indirect=["engine"],
)
def test_the_engine_reads_what_random_statements_leave(catalog, engine, style):
    random, model = Random(style), model_table()
    table = catalog.create_table("db.t", COLUMNS, properties=STYLES[style])
    table.update_spec().add_identity("kind").commit()
    for _ in range(6):
        script = "; ".join(random_statement(random) for _ in range(3))
        model.execute(script)
        sql(random.choice([script, f"BEGIN; {script}; COMMIT"]), catalog=catalog)
    assert rows_of(model)
    assert_both_see(engine, table, rows_of(model))


def test_we_query_a_view_of_spark(catalog, spark_engine):
    catalog.create_table("db.t", COLUMNS).append(frame(usual(range(4))))
    query = "SELECT kind, sum(n) AS total FROM {db}.t GROUP BY kind"
    spark_engine.run(f"CREATE VIEW {{db}}.v AS {query}")
    named_alike = load_catalog(spark_engine.catalog, **catalog.properties)
    try:
        assert tuples(sql("FROM db.v", catalog=named_alike)) == Counter([("a", 20), ("b", 40)])
        with pytest.raises(InvalidError, match="none of them"):
            sql("FROM db.v", catalog=catalog)
    finally:
        sql("DROP VIEW db.v", catalog=catalog)


@pytest.mark.parametrize("engine", ["spark", "trino"], indirect=True)
def test_the_engine_reads_and_changes_adopted_files(calve, catalog, engine, minio):
    bucket, rows = minio.new_bucket(), frame(usual(range(6)))
    for kind in "ab":
        content = io.BytesIO()
        pq.write_table(rows.filter(pc.field("kind") == kind).drop_columns("kind"), content)
        minio.s3.put_object(Bucket=bucket, Key=f"kind={kind}/0.parquet", Body=content.getvalue())
    table = catalog.create_table("db.t", COLUMNS)
    table.update_spec().add_identity("kind").commit()
    calve.run("add-files", "db.t", f"s3://{bucket}/")
    assert_both_see(engine, table, usual(range(6)))
    assert seen_by(engine, table, "WHERE kind = 'b' AND n > 10") == Counter(usual([3, 5]))
    engine.run("DELETE FROM {db}.t WHERE id = 2")
    assert_both_see(engine, table, usual([0, 1, 3, 4, 5]))
