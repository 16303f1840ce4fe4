"""The engines and calve meet in Java's REST catalog, on MinIO."""

import pytest
from support.buckets import as_options
from support.engines import DuckEngine, SparkEngine, TrinoEngine, spark_storage


@pytest.fixture
def rest_peer(calve, reference_catalog):
    """PyIceberg on the catalog, which the `calve` fixture then uses too."""
    calve.options = ["--catalog", reference_catalog.uri, *as_options(reference_catalog.storage)]
    return reference_catalog.pyiceberg()


@pytest.fixture(scope="session")
def spark_engine(spark, rest_server, minio):
    return SparkEngine(spark, spark_storage(minio) | {"type": "rest", "uri": rest_server.uri})


@pytest.fixture
def trino_engine(trino):
    return TrinoEngine(trino, "rest")


@pytest.fixture
def duckdb_engine(rest_server, minio):
    engine = DuckEngine(minio, rest_server.uri)
    with engine.connection:
        yield engine


@pytest.fixture(params=["spark", "trino", "duckdb"])
def engine(request, rest_peer):
    return request.getfixturevalue(f"{request.param}_engine")
