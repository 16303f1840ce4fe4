"""The servers as fixtures. Each starts when a test first needs it."""

import pytest

import services.minio
import services.postgres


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
