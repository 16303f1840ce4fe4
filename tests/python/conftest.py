import pyarrow as pa
import pyiceberg.catalog
import pytest
from calve.catalog import load_catalog


@pytest.fixture
def settings(tmp_path):
    return {"uri": f"sqlite:///{tmp_path}/catalog.db", "warehouse": f"file://{tmp_path}/lake"}


@pytest.fixture
def catalog(settings):
    ours = load_catalog("lake", **settings)
    ours.create_namespace("shop")
    return ours


@pytest.fixture
def their_catalog(catalog, settings):
    """PyIceberg on the same database."""
    with pyiceberg.catalog.load_catalog("lake", **settings) as theirs:
        yield theirs


@pytest.fixture
def orders(catalog):
    """The ids 0 to 299, in three files."""
    table = catalog.create_table("shop.orders", pa.schema({"id": pa.int64(), "city": pa.string()}))
    for first in (0, 100, 200):
        ids = range(first, first + 100)
        table.append(pa.table({"id": ids, "city": [f"city {n % 7}" for n in ids]}))
    return table
