"""HTTPS, which every real cloud speaks and no emulator here does."""

import ssl

import pytest
from services.http_proxy import HttpProxy
from services.process import HOST
from support.appends import append
from support.certificates import self_signed


class TlsProxy(HttpProxy):
    def __init__(self, target_port, directory):
        super().__init__(target_port)
        self.url = f"https://{HOST}:{self.port}"
        self.certificate, self.key = self_signed(directory)
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.context.load_cert_chain(self.certificate, self.key)

    def serve(self, client):
        with self.context.wrap_socket(client, server_side=True) as secured:
            super().serve(secured)


@pytest.fixture
def tls(minio, tmp_path):
    with TlsProxy(minio.port, tmp_path) as proxy:
        yield proxy


def test_a_store_is_trusted_by_its_certificate(calve, s3_bucket, tls):
    s3_bucket.use(calve, {"s3.endpoint": tls.url, "ssl.cabundle": tls.certificate})
    append(calve, [{"id": 1}])
    assert calve.ids() == s3_bucket.peer_ids() == [1]


@pytest.mark.parametrize("fault", ["unknown issuer", "another name"])
def test_a_wrong_certificate_gets_no_request(calve, s3_bucket, tls, fault):
    changes = {"s3.endpoint": tls.url}
    if fault == "another name":
        changes = {"s3.endpoint": f"https://localhost:{tls.port}", "ssl.cabundle": tls.certificate}
    s3_bucket.use(calve, changes)
    calve.refuses("scan", "db.t", saying=["certificate", "ssl.cabundle"])
    assert tls.requests == []


def test_a_client_certificate(calve, s3_bucket, tls):
    tls.context.verify_mode = ssl.CERT_REQUIRED
    tls.context.load_verify_locations(tls.certificate)
    own = {"ssl.client.cert": tls.certificate, "ssl.client.key": tls.key}
    s3_bucket.use(calve, own | {"s3.endpoint": tls.url, "ssl.cabundle": tls.certificate})
    append(calve, [{"id": 1}])
    assert s3_bucket.peer_ids() == [1]
