"""Every catalog that the shared suite runs on."""

import re
from dataclasses import replace

import pytest
from pyiceberg.catalog.glue import GlueCatalog
from pyiceberg.catalog.sql import SqlCatalog
from services.http_proxy import HttpProxy
from services.tcp_proxy import Exchange, TcpProxy
from support.lakes import Lake, filesystem_lake_in

# Each is a fixture that gives a `Lake`. Those of the filesystem catalog start with "filesystem".
CATALOGS = [
    pytest.param("filesystem_on_disk"),
    pytest.param("filesystem_on_s3"),
    pytest.param("filesystem_on_gcs"),
    pytest.param("filesystem_on_azure"),
    pytest.param("sql_on_sqlite"),
    pytest.param("sql_on_postgres"),
    pytest.param("glue_on_s3"),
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
