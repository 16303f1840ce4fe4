import pytest
from support.command import Calve
from support.peers import connect_duckdb, sql_catalog

pytest_plugins = [
    "services.fixtures",
    "services.jvm.fixtures",
    "support.browser",
    "support.buckets",
    "support.hosted",
    "support.ingesting",
    "support.installed",
    "support.profiles",
    "support.served",
    "support.syncing",
    "support.tables",
]


@pytest.fixture
def calve(tmp_path):
    """The command line, run in an empty directory."""
    return Calve(tmp_path)


@pytest.fixture(scope="session")
def duck():
    """DuckDB with its Iceberg extension."""
    with connect_duckdb() as connection:
        yield connection


@pytest.fixture
def shared_catalog(calve):
    """PyIceberg's SQLite catalog, which the `calve` fixture then uses too."""
    catalog = sql_catalog(calve.directory)
    calve.options = [
        "--catalog",
        catalog.properties["uri"],
        "--set",
        f"warehouse={calve.warehouse}",
    ]
    yield catalog
    catalog.close()


@pytest.fixture
def local_ray():
    import ray

    ray.init(
        address="local",
        num_cpus=2,
        include_dashboard=False,
        object_store_memory=100 * 2**20,
        _node_ip_address="127.0.0.1",
    )
    yield
    ray.shutdown()
