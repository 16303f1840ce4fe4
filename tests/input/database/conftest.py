import pytest
from support.sources import address_of


@pytest.fixture(params=["libpq", "odbc", "adbc"])
def way(request):
    return request.param


@pytest.fixture
def database(calve, postgres_database, way):
    """An empty PostgreSQL database, which is the source of the `calve` fixture."""
    calve.options = ["--source", address_of(postgres_database, way)]
    return postgres_database
