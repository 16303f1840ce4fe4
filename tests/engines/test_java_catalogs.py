"""Java's own catalog clients share their catalogs with calve."""

import pytest
from services.process import HOST
from support.appends import append
from support.buckets import as_options
from support.engines import SparkEngine, TrinoEngine, spark_storage

pytestmark = pytest.mark.jvm


def assert_shared(calve, engine):
    """Each side creates a table, and writes to the other's."""
    calve.export("SELECT range AS id FROM range(2)")
    engine.run("CREATE TABLE {db}.u AS SELECT CAST(id AS BIGINT) AS id FROM {db}.t")
    assert sorted(row["table"] for row in calve.rows("ls", "db")) == ["t", "u"]
    for table in ("t", "u"):
        append(calve, [{"id": 2}], table=f"db.{table}")
        engine.run(f"INSERT INTO {{db}}.{table} VALUES (3)")
        engine.run(f"DELETE FROM {{db}}.{table} WHERE id = 0")
        append(calve, [{"id": 4}], table=f"db.{table}")
        assert calve.ids(table=f"db.{table}") == engine.ids(table=table) == [1, 2, 3, 4]


def test_hadoop_catalog_on_disk(calve, spark):
    assert_shared(calve, SparkEngine(spark, {"type": "hadoop", "warehouse": calve.warehouse}))


def test_hadoop_catalog_on_webhdfs(calve, spark, hdfs):
    warehouse = hdfs.new_location()
    calve.options = ["--catalog", warehouse, *as_options(hdfs.properties)]
    assert_shared(calve, SparkEngine(spark, {"type": "hadoop", "warehouse": warehouse}))


@pytest.mark.parametrize("first", ["calve", "V0", "V1"])
def test_jdbc_catalog_on_postgres(calve, spark, postgres_database, first):
    """The first to come makes the catalog's tables; Java knows two versions of them."""
    database, warehouse = postgres_database, f"file://{calve.warehouse}"
    engine = SparkEngine(
        spark,
        {
            "type": "jdbc",
            "uri": f"jdbc:postgresql://{HOST}:{database.port}/{database.name}",
            "jdbc.user": database.user,
            "jdbc.password": database.password,
            "jdbc.schema-version": "V0" if first == "V0" else "V1",
            "warehouse": warehouse,
        },
    )
    settings = {"name": engine.catalog, "warehouse": warehouse}
    calve.options = ["--catalog", database.uri, *as_options(settings)]
    if first != "calve":
        engine.run("CREATE NAMESPACE {db}")
    assert_shared(calve, engine)


@pytest.mark.parametrize("name", ["spark", "trino"])
def test_hive_catalog(request, calve, metastore, minio, name):
    warehouse = {"warehouse": f"s3://{minio.new_bucket()}"}
    calve.options = ["--catalog", metastore.uri, *as_options(minio.properties | warehouse)]
    server = request.getfixturevalue(name)
    metastore.pyiceberg().create_namespace("db", {"location": f"{warehouse['warehouse']}/db"})
    properties = spark_storage(minio) | warehouse | {"type": "hive", "uri": metastore.uri}
    engine = SparkEngine(server, properties) if name == "spark" else TrinoEngine(server, "hive")
    assert_shared(calve, engine)


def test_hive_catalog_on_webhdfs(calve, spark, metastore, hdfs):
    warehouse = {"warehouse": hdfs.new_location()}
    calve.options = ["--catalog", metastore.uri, *as_options(hdfs.properties | warehouse)]
    assert_shared(calve, SparkEngine(spark, warehouse | {"type": "hive", "uri": metastore.uri}))
