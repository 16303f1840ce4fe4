"""Unchanged clients on MinIO, with no keys to it."""

from datetime import UTC, datetime
from importlib import import_module
from importlib.resources import files

import duckdb
import pyarrow as pa
import pytest
from support.appends import append
from support.command import export_statement
from support.engines import SparkEngine
from support.lakes import as_options, ids_of
from support.peers import connect_duckdb
from support.served import client_properties, fresh_name, log_in, pyiceberg

SYNCED = """SELECT range AS id, 'name ' || range AS name, range AS pos,
                   TIMESTAMP '2023-05-01' AS created_at,
                   TIMESTAMPTZ '2024-01-01 00:00:00Z' + to_hours(range - 9) AS _fivetran_synced,
                   range % 2 = 1 AS _fivetran_deleted FROM range(150)"""


@pytest.fixture
def served(calve, serve, minio):
    """A server, which the `calve` fixture then uses as a writer."""
    settings = minio.properties | {"vending.sts-endpoint": minio.endpoint}
    options = ["--warehouse", f"s3://{minio.new_bucket()}/lake", "--name", "analytics"]
    server = serve(*options, properties=settings).server
    login = client_properties(server.uri, server.add("calve", "writer"))
    calve.options = ["--catalog", login.pop("uri"), *as_options(login)]
    return server


# PyIceberg warns of its default for the address of the token endpoint, which the tutorial uses.
@pytest.mark.filterwarnings("ignore:Deprecated in 0.8.0")
def test_the_tutorial(calve, served, local_ray):
    calve.export(SYNCED, table="shop.orders")
    calve.export("SELECT 1 AS id", table="payroll.t")
    for package in ("pyiceberg", "calve"):
        follow_the_tutorial(package, served)


def follow_the_tutorial(package, server):
    expressions, exceptions = (
        import_module(f"{package}.{m}") for m in ("expressions", "exceptions")
    )

    def connect(credential):
        login = {"credential": credential, "warehouse": "analytics", "scope": "PRINCIPAL_ROLE:ALL"}
        load_catalog = import_module(f"{package}.catalog").load_catalog
        return load_catalog("lake", type="rest", uri=f"{server.uri}/api/catalog", **login)

    name = fresh_name()
    credential = server.add(name, "reader", "shop")
    catalog = connect(credential)
    assert catalog.list_namespaces() == [("shop",)]
    assert catalog.list_tables("shop") == [("shop", "orders")]
    table = catalog.load_table("shop.orders")
    assert "3: #pos: optional long" in str(table.schema())
    assert table.scan(limit=100).to_pandas().shape == (100, 6)
    first = table.scan(limit=100).to_arrow().to_pylist()[0]
    assert first["created_at"] == datetime(2023, 5, 1)
    assert first["_fivetran_synced"] == datetime(2023, 12, 31, 15, tzinfo=UTC)
    assert sum(len(batch) for batch in table.scan().to_arrow_batch_reader()) == 150

    since = "2024-01-01T00:00:00+00:00"
    recent = table.scan(row_filter=f"_fivetran_synced > '{since}'", limit=100).to_pandas()
    assert list(recent["id"]) == list(range(10, 110))
    live = expressions.And(
        expressions.GreaterThanOrEqual("_fivetran_synced", since),
        expressions.NotEqualTo("_fivetran_deleted", True),
    )
    assert list(table.scan(row_filter=live, limit=100).to_pandas()["id"]) == list(range(10, 150, 2))
    chosen = ("id", "name", "created_at", "_fivetran_synced")
    assert tuple(table.scan(selected_fields=chosen, limit=100).to_pandas()) == chosen

    connection = table.scan().to_duckdb(table_name="my_table")
    assert connection.sql("SELECT sum(id) FROM my_table").fetchall() == [(sum(range(150)),)]
    assert table.scan().to_polars().shape == (150, 6)
    assert table.scan().to_ray().count() == 150

    with pytest.raises(exceptions.ForbiddenError):
        catalog.drop_table("shop.orders")
    new = server.principal("rotate", name)
    with pytest.raises((exceptions.OAuthError, exceptions.UnauthorizedError)):
        connect(credential).list_namespaces()
    assert connect(new).list_namespaces() == [("shop",)]


def test_an_export_logs_in_with_a_bearer_token(calve, served):
    token = log_in(served.uri, served.add("exporter", "writer")).json()["access_token"]
    statement = (
        f"EXPORT TO PARQUET (icebergCatalog='rest', restAuth='{{\"bearerToken\": \"{token}\"}}', "
        f"restUri='{served.uri}/v1/analytics/namespaces/db/tables/t') AS SELECT 7 AS id"
    )
    options, calve.options = calve.options, []
    assert calve.rows("sql", statement) == [{"Rows Exported": 1}]
    calve.options = options
    assert calve.ids() == [7]
    calve.run("sql", statement.replace("/tables/t'", "/tables/t#2'"))
    assert (calve.ids(), calve.ids(table="db.t#2")) == ([7], [7])
    served.principal("remove", "calve")
    calve.refuses("sql", export_statement("SELECT 1 AS id", table="db.u"), saying=["secret"])


def assert_takes_turns(calve, server, run):
    """`run` gives the rows of a statement, in which `{db}` is the namespace."""
    calve.export("SELECT range AS id FROM range(2)")
    run("CREATE TABLE {db}.u AS SELECT id FROM {db}.t")
    peer = pyiceberg(server, server.add("peer", "writer"))
    for name in "tu":
        append(calve, [{"id": 2}], table=f"db.{name}")
        run(f"INSERT INTO {{db}}.{name} VALUES (3)")
        run(f"DELETE FROM {{db}}.{name} WHERE id = 0")
        peer.load_table(f"db.{name}").append(pa.table({"id": [4]}))
        theirs = run(f"SELECT id FROM {{db}}.{name} ORDER BY id")["id"].to_pylist()
        assert theirs == calve.ids(table=f"db.{name}") == [1, 2, 3, 4]
        assert ids_of(peer.load_table(f"db.{name}")) == theirs
    run("DROP TABLE {db}.u")
    assert peer.list_tables("db") == [("db", "t")]


def test_duckdb(calve, served):
    client_id, secret = served.add("duckdb", "writer").split(":")
    httpfs = files("duckdb_extension_httpfs") / "extensions" / f"v{duckdb.__version__}"
    with connect_duckdb() as duck:
        duck.execute(f"""
            LOAD '{httpfs}/httpfs.duckdb_extension';
            CREATE SECRET (TYPE iceberg, CLIENT_ID '{client_id}', CLIENT_SECRET '{secret}',
                OAUTH2_SERVER_URI '{served.uri}/v1/oauth/tokens');
            ATTACH 'analytics' AS lake (TYPE iceberg, ENDPOINT '{served.uri}')""")
        assert_takes_turns(
            calve, served, lambda sql: duck.execute(sql.format(db="lake.db")).to_arrow_table()
        )


def test_duckdb_creates_a_table_on_a_disk(calve, serve):
    server = serve("--warehouse", "lake", "--anonymous", "writer").server
    calve.options = ["--catalog", server.uri]
    httpfs = files("duckdb_extension_httpfs") / "extensions" / f"v{duckdb.__version__}"
    with connect_duckdb() as duck:
        duck.execute(f"""
            LOAD '{httpfs}/httpfs.duckdb_extension';
            ATTACH 'default' AS lake
                (TYPE iceberg, ENDPOINT '{server.uri}', AUTHORIZATION_TYPE 'none');
            CREATE SCHEMA lake.db;
            CREATE TABLE lake.db.t AS SELECT 7 AS id""")
    assert calve.ids() == [7]


@pytest.mark.jvm
def test_spark(calve, served, spark):
    settings = client_properties(served.uri, served.add("spark", "writer")) | {
        "type": "rest",
        "warehouse": "analytics",
        "header.X-Iceberg-Access-Delegation": "vended-credentials",
    }
    engine = SparkEngine(spark, settings)
    engine.run("CREATE NAMESPACE {db}")
    assert_takes_turns(calve, served, engine.run)
    engine.run("ALTER TABLE {db}.t ADD COLUMN note STRING")
    engine.run("ALTER TABLE {db}.t ADD PARTITION FIELD bucket(2, id)")
    engine.run("ALTER TABLE {db}.t WRITE ORDERED BY note")
    engine.run("ALTER TABLE {db}.t CREATE TAG before")
    engine.run("UPDATE {db}.t SET note = 'x' WHERE id > 2")
    engine.run("CREATE VIEW {db}.v AS SELECT id FROM {db}.t")
    engine.run("CREATE OR REPLACE VIEW {db}.v AS SELECT id FROM {db}.t WHERE note = 'x'")
    assert engine.ids(table="v") == calve.ids("--filter", "note = 'x'") == [3, 4]
    engine.run("REPLACE TABLE {db}.t AS SELECT 9L AS id")
    assert (calve.ids(), calve.ids("--ref", "before")) == ([9], [1, 2, 3, 4])
