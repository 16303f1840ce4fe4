"""A REST catalog as vendors host it: behind OAuth2, and the only source of storage credentials."""

import pytest
import services.front.catalog
from calve.catalog import load_catalog
from pyiceberg.catalog.rest import RestCatalog
from services.front.logins import Tokens
from services.front.vendors import StsVendor

from support.buckets import as_options
from support.lakes import ids_of


class Hosted:
    def __init__(self, front, server_uri, vendor):
        self.front, self.proxy, self.vendor, self.bucket = front, front.proxy, vendor, vendor.bucket
        front.login = self.tokens = Tokens()
        front.root, front.vend = self.bucket.root, vendor.vend
        # PyIceberg goes round the proxy, so that its requests and credentials mix with none.
        self.peer = RestCatalog("peer", uri=server_uri, **self.bucket.peer_properties)
        self.properties = {
            "type": "rest",
            "uri": front.uri,
            "warehouse": front.warehouse,
            "credential": self.tokens.credential,
        }

    def settings(self, changes):
        return {key: value for key, value in (self.properties | changes).items() if value}

    def catalog(self, **changes):
        """A property that is changed to None is left out."""
        return load_catalog("default", **self.settings(changes))

    def use(self, calve, **changes):
        settings = self.settings(changes | {"type": None})
        calve.options = ["--catalog", settings.pop("uri"), *as_options(settings)]

    def peer_ids(self, name="db.t"):
        return ids_of(self.peer.load_table(name))

    def secrets_in(self, text):
        leased = [value for lease in self.vendor.leases for value in lease.properties.values()]
        marks = [lease.mark for lease in self.vendor.leases]
        secrets = [self.tokens.client_secret, *self.tokens.uses_left, *leased, *marks]
        return [secret for secret in secrets if secret in text]


@pytest.fixture
def front(reference_catalog):
    with services.front.catalog.start(reference_catalog.port) as proxy:
        yield proxy


@pytest.fixture
def hosted(front, reference_catalog, s3_bucket, minio, calve):
    """On S3. The `calve` fixture then uses it."""
    catalog = Hosted(front, reference_catalog.uri, StsVendor(s3_bucket, minio))
    catalog.use(calve)
    return catalog
