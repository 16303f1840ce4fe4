"""`calve.sql` on other databases. tests/input/database has the details."""

from decimal import Decimal

import calve
import pytest
from support.sources import address_of


@pytest.mark.parametrize("way", ["libpq", "odbc", "adbc"])
def test_queries_and_exports(catalog, their_catalog, postgres, way):
    source, query = address_of(postgres, way), "SELECT 1 AS id, 2.50 AS total"
    expected = [{"id": 1, "total": Decimal("2.50")}]
    assert calve.sql(query, source).to_pylist() == expected
    calve.sql(f"EXPORT TO PARQUET (table='shop.t') AS {query}", source, catalog)
    assert their_catalog.load_table("shop.t").scan().to_arrow().to_pylist() == expected
