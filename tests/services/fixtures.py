"""The servers as fixtures. Each starts when a test first needs it."""

import pytest

import services.azurite
import services.gcs
import services.glue
import services.minio
import services.postgres
import services.schema_registry


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    with services.minio.start(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    """The database `postgres`, which all tests share."""
    with services.postgres.start(tmp_path_factory.mktemp("postgres")) as server:
        yield server


@pytest.fixture
def postgres_database(postgres):
    """An empty database."""
    database = postgres.new_database()
    yield database
    postgres.execute(f"DROP DATABASE {database.name} WITH (FORCE)")


@pytest.fixture(scope="session")
def glue(tmp_path_factory):
    with services.glue.start(tmp_path_factory.mktemp("glue")) as server:
        yield server


@pytest.fixture(scope="session")
def azurite(tmp_path_factory):
    with services.azurite.start(tmp_path_factory.mktemp("azurite")) as server:
        yield server


@pytest.fixture(scope="session")
def gcs(tmp_path_factory):
    with services.gcs.start(tmp_path_factory.mktemp("gcs")) as server:
        yield server


@pytest.fixture
def schema_registry():
    """A mock, empty."""
    with services.schema_registry.start() as server:
        yield server
