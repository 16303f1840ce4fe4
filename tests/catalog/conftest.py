"""Every catalog that the shared suite runs on."""

import re
from dataclasses import replace

import pytest
from pyiceberg.catalog.glue import GlueCatalog
from pyiceberg.catalog.sql import SqlCatalog
from services.front.catalog import is_commit as is_rest_commit
from services.http_proxy import HttpProxy
from services.process import HOST
from services.tcp_proxy import Exchange, TcpProxy
from support.lakes import Lake, filesystem_lake_in
from support.served import client_properties, fresh_name, pyiceberg

# Each is a fixture that gives a `Lake`. Those of the filesystem catalog start with "filesystem".
CATALOGS = [
    pytest.param("filesystem_on_disk"),
    pytest.param("filesystem_on_s3"),
    pytest.param("filesystem_on_gcs"),
    pytest.param("filesystem_on_azure"),
    pytest.param("sql_on_sqlite"),
    pytest.param("sql_on_postgres"),
    pytest.param("glue_on_s3"),
    pytest.param("served_on_s3"),
    pytest.param("served_from_postgres"),
    pytest.param("filesystem_on_webhdfs", marks=pytest.mark.jvm),
    pytest.param("rest_reference", marks=pytest.mark.jvm),
    pytest.param("rest_hosted", marks=pytest.mark.jvm),
    pytest.param("nessie_with_keys", marks=pytest.mark.jvm),
    pytest.param("nessie_signing", marks=pytest.mark.jvm),
    pytest.param("unity_on_disk", marks=pytest.mark.jvm),
    pytest.param("polaris", marks=pytest.mark.jvm),
    pytest.param("polaris_without_sts", marks=pytest.mark.jvm),
    pytest.param("lakekeeper", marks=pytest.mark.jvm),
    pytest.param("s3_tables", marks=pytest.mark.jvm),
    pytest.param("glue_rest", marks=pytest.mark.jvm),
    pytest.param("biglake", marks=pytest.mark.jvm),
    pytest.param("onelake", marks=pytest.mark.jvm),
    pytest.param("horizon", marks=pytest.mark.jvm),
    pytest.param("hive_with_locks", marks=pytest.mark.jvm),
    pytest.param("hive_without_locks", marks=pytest.mark.jvm),
]
WITHOUT_A_SERVER = {"filesystem_on_disk", "sql_on_sqlite"}


def each_catalog(wanted):
    @pytest.fixture(params=[each for each in CATALOGS if wanted(each.values[0])])
    def fixture(request, calve):
        return request.getfixturevalue(request.param).use(calve)

    return fixture


lake = each_catalog(lambda name: True)
filesystem_lake = each_catalog(lambda name: name.startswith("filesystem"))
shared_lake = each_catalog(lambda name: not name.startswith("filesystem"))
remote_lake = each_catalog(lambda name: name not in WITHOUT_A_SERVER)


@pytest.fixture
def filesystem_on_disk(calve):
    return Lake(str(calve.warehouse), {"type": "filesystem", "warehouse": str(calve.warehouse)})


@pytest.fixture
def filesystem_on_s3(s3_bucket):
    return filesystem_lake_in(s3_bucket)


@pytest.fixture
def filesystem_on_gcs(gcs_bucket):
    return filesystem_lake_in(gcs_bucket)


@pytest.fixture
def filesystem_on_azure(azure_bucket):
    return filesystem_lake_in(azure_bucket)


@pytest.fixture
def sql_on_sqlite(calve):
    uri = f"sqlite:///{calve.directory}/catalog.db"
    properties = {"type": "sql", "uri": uri, "warehouse": f"file://{calve.warehouse}"}
    with SqlCatalog("default", **properties) as peer:
        yield Lake(uri, properties, peer)


@pytest.fixture
def sql_on_postgres(calve, postgres_database):
    properties = {"type": "sql", "warehouse": f"file://{calve.warehouse}"}
    direct = postgres_database.uri.replace("postgresql:", "postgresql+psycopg2:")
    # A change is committed once the server says that it is in no transaction.
    commit = Exchange(rb"(UPDATE|INSERT INTO) iceberg_tables", reply=rb"Z\0\0\0\x05I")
    with (
        TcpProxy(postgres_database.port) as proxy,
        SqlCatalog("default", uri=direct, **properties) as peer,
    ):
        uri = replace(postgres_database, port=proxy.port).uri
        yield Lake(uri, properties | {"uri": uri}, peer, proxy=proxy, commit=commit)


@pytest.fixture
def glue_on_s3(glue, minio):
    def is_commit(request):
        return re.fullmatch(r"AWSGlue\.(Create|Update)Table", request.headers["X-Amz-Target"])

    warehouse = f"s3://{minio.new_bucket()}"
    direct = glue.properties | minio.properties | {"type": "glue", "warehouse": warehouse}
    peer = GlueCatalog("default", client=glue.client, **direct)
    with HttpProxy(glue.port) as proxy:
        properties = direct | {"glue.endpoint": proxy.url}
        yield Lake("glue://", properties, peer, proxy=proxy, commit=is_commit)
    for request in proxy.requests:
        glue.check(request)


def served_lake(server):
    credential = server.add(fresh_name(), "admin")
    with HttpProxy(server.port) as proxy:
        properties = client_properties(proxy.url, credential) | {"type": "rest"}
        peer = pyiceberg(server, credential)
        yield Lake(proxy.url, properties, peer, proxy=proxy, commit=is_rest_commit)


@pytest.fixture
def served_on_s3(s3_admin):
    """Neither client has keys to the store."""
    yield from served_lake(s3_admin.server)


@pytest.fixture
def served_from_postgres(postgres_database, serve):
    yield from served_lake(serve("--warehouse", "lake", state=postgres_database.uri).server)


@pytest.fixture
def filesystem_on_webhdfs(hdfs):
    def is_commit(request):
        path = request.query.get("destination", request.path)
        return request.method == "PUT" and re.search(r"/v\d+\.metadata\.json$", path)

    with HttpProxy(hdfs.port) as proxy:
        root = hdfs.new_location().replace(f":{hdfs.port}/", f":{proxy.port}/")
        properties = hdfs.properties | {"type": "filesystem", "warehouse": root}
        yield Lake(root, properties, None, hdfs.peer_properties, proxy, is_commit)


@pytest.fixture
def rest_reference(reference_catalog):
    server = reference_catalog
    with HttpProxy(server.port) as proxy:
        properties = server.storage | {"type": "rest", "uri": proxy.url}
        yield Lake(proxy.url, properties, server.pyiceberg(), proxy=proxy, commit=is_rest_commit)


@pytest.fixture
def rest_hosted(hosted):
    front = hosted.front
    return Lake(front.uri, hosted.properties, hosted.peer, proxy=front.proxy, commit=is_rest_commit)


def hive_lake(server, minio, uses_locks):
    direct = minio.properties | {"warehouse": f"s3://{minio.new_bucket()}"}
    commit = Exchange(rb"(create|alter)_table")
    held_before = server.lock_ids()
    with TcpProxy(server.port) as proxy:
        uri = f"thrift://{HOST}:{proxy.port}"
        own = {"type": "hive", "uri": uri, "engine.hive.lock-enabled": str(uses_locks).lower()}
        yield Lake(uri, direct | own, server.pyiceberg(**direct), proxy=proxy, commit=commit)
    # A writer that was cut off cannot unlock.
    assert server.lock_ids() <= held_before or (uses_locks and proxy.lost_replies)


@pytest.fixture
def hive_with_locks(hive_server, minio):
    yield from hive_lake(hive_server, minio, uses_locks=True)


@pytest.fixture
def hive_without_locks(hive_server, minio):
    yield from hive_lake(hive_server, minio, uses_locks=False)
