import pytest
from calve import sql as run_sql


@pytest.fixture
def sql(catalog):
    """Runs statements on the `catalog` fixture, and gives the last result as tuples."""

    def run(script, **options):
        rows = run_sql(script, catalog=catalog, **options)
        return list(zip(*(column.to_pylist() for column in rows.columns), strict=True))

    return run
