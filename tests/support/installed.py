"""Nessie and Unity Catalog, each as a `Lake`."""

from contextlib import contextmanager

import pytest
from pyiceberg.catalog.rest import RestCatalog
from services.front.catalog import is_commit
from services.http_proxy import HttpProxy
from services.jvm.unity import BASE

from support.lakes import Lake


@contextmanager
def nessie_lake(server, warehouse, settings):
    """On a Nessie branch of its own."""
    branch = server.new_reference()
    with HttpProxy(server.port) as proxy:
        uri = f"{proxy.url}/iceberg/{branch}"
        properties = settings | {"type": "rest", "uri": uri, "warehouse": warehouse}
        peer = server.pyiceberg(branch, warehouse)
        lacks = {"history", "branches", "rollback", "upgrade", "deleting"}
        lake = Lake(uri, properties, peer, proxy=proxy, commit=is_commit, lacks=lacks)
        lake.branch = branch
        yield lake


@pytest.fixture
def nessie_with_keys(nessie):
    with nessie_lake(nessie, "keys", nessie.storage) as lake:
        yield lake


@pytest.fixture
def nessie_signing(nessie):
    """calve has no keys to the store, and no header that asks for signatures."""
    with nessie_lake(nessie, "signing", {}) as lake:
        yield lake


@pytest.fixture
def unity_on_disk(unity):
    warehouse = unity.new_catalog()
    with HttpProxy(unity.port) as proxy:
        uri = f"{proxy.url}{BASE}/iceberg"
        peer = RestCatalog("peer", uri=f"{unity.url}/iceberg", warehouse=warehouse)
        properties = {"type": "rest", "uri": uri, "warehouse": warehouse}
        lacks = {"register", "moving"}
        yield Lake(uri, properties, peer, proxy=proxy, commit=is_commit, lacks=lacks)
