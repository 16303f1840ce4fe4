"""The Java servers as fixtures. Each starts when a test first needs it, and then stays."""

import pytest

import services.jvm.hdfs
import services.jvm.hive
import services.jvm.kafka
import services.jvm.nessie
import services.jvm.rest
import services.jvm.spark
import services.jvm.trino
import services.jvm.unity


@pytest.fixture(scope="session")
def rest_server(tmp_path_factory, minio):
    with services.jvm.rest.start(tmp_path_factory.mktemp("rest"), minio) as server:
        yield server


@pytest.fixture
def reference_catalog(rest_server):
    """Java's REST catalog, empty."""
    rest_server.empty()
    return rest_server


@pytest.fixture(scope="session")
def nessie(tmp_path_factory, minio):
    with services.jvm.nessie.start(tmp_path_factory.mktemp("nessie"), minio) as server:
        yield server


@pytest.fixture(scope="session")
def unity(tmp_path_factory):
    with services.jvm.unity.start(tmp_path_factory.mktemp("unity")) as server:
        yield server


@pytest.fixture(scope="session")
def hive_server(tmp_path_factory):
    with services.jvm.hive.start(tmp_path_factory.mktemp("hive")) as server:
        yield server


@pytest.fixture
def metastore(hive_server):
    """The Hive Metastore, empty. A test fails if it leaves a lock behind."""
    hive_server.empty()
    before = hive_server.lock_ids()
    yield hive_server
    assert hive_server.lock_ids() <= before


@pytest.fixture(scope="session")
def hdfs(tmp_path_factory):
    with services.jvm.hdfs.start(tmp_path_factory.mktemp("hdfs")) as server:
        yield server


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    """All tests share it, so one that stops it must start it again."""
    with services.jvm.kafka.Kafka(tmp_path_factory.mktemp("kafka")) as server:
        yield server


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    with services.jvm.spark.start(tmp_path_factory.mktemp("spark")) as session:
        yield session


@pytest.fixture(scope="session")
def trino(tmp_path_factory, minio, rest_server, hive_server):
    directory = tmp_path_factory.mktemp("trino")
    with services.jvm.trino.start(directory, minio, rest_server.uri, hive_server.uri) as server:
        yield server
