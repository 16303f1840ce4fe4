"""A wrong setting gives one sentence that names it, and shows no secret."""

import re
from base64 import b64encode
from urllib.parse import parse_qs, quote

import pytest
from services.http_proxy import HttpProxy, answer, everything, redirect
from services.process import HOST, refusing_port
from support.appends import append
from support.command import export_statement

WRONG_SECRET = b64encode(b"the-wrong-secret").decode()
SECRET_PROPERTIES = {"s3.secret-access-key", "gcs.oauth2.token", "adls.account-key"}


def assert_refused(calve, naming, secrets, status=1):
    """Both a read and a write fail, with a message that matches `naming`."""
    for command in (["scan", "db.t"], ["sql", export_statement("SELECT 1 AS id")]):
        message = calve.refuses(*command, status=status)
        assert re.search(naming, message), message
        for secret in secrets:
            assert secret not in message
            assert quote(secret, safe="") not in message


def signature_in(sas_token):
    return parse_qs(sas_token)["sig"][0]


def test_a_wrong_secret(calve, bucket):
    [name] = SECRET_PROPERTIES & set(bucket.properties)
    bucket.use(calve, {name: WRONG_SECRET})
    # The GCS emulator takes any token.
    bucket.proxy.on(lambda r: r.headers["Authorization"] == f"Bearer {WRONG_SECRET}", answer(401))
    assert_refused(calve, "secret|credential|key|token", [WRONG_SECRET])
    assert bucket.keys() == []


def test_an_unknown_access_key(calve, s3_bucket):
    s3_bucket.use(calve, {"s3.access-key-id": "nobody"})
    assert_refused(calve, "access.key", [s3_bucket.secret])


def test_no_s3_credentials_at_all(calve, s3_bucket):
    s3_bucket.use(calve, {"s3.access-key-id": None, "s3.secret-access-key": None})
    assert_refused(calve, "credentials", [])


def test_a_secret_in_a_location(calve, s3_bucket):
    s3_bucket.use(calve, root=f"s3a://key:hush@{s3_bucket.name}")
    assert_refused(calve, "location.*secret", ["hush"])


@pytest.mark.parametrize("address", [f"{HOST}:1", f"jdbc:postgresql://{HOST}:1/db?password=hush"])
def test_a_misspelt_address_is_not_taken_for_a_directory(calve, address):
    calve.options = ["--catalog", address]
    assert_refused(calve, "address must start with", ["hush"])
    assert list(calve.directory.rglob("*.parquet")) == []


def test_a_wrong_bucket(calve, bucket):
    bucket.use(calve, root=bucket.root.replace(bucket.name, "misspelt"))
    assert_refused(
        calve, "(bucket|container).*misspelt|misspelt.*(bucket|container)", [bucket.secret]
    )


def test_a_wrong_region(calve, s3_bucket):
    s3_bucket.use(calve, {"s3.region": "eu-west-3"})
    assert_refused(calve, "region.*us-east-1|us-east-1.*region", [s3_bucket.secret])


def test_a_wrong_address(calve, bucket):
    with refusing_port() as port:
        right, wrong = f"{HOST}:{bucket.proxy.port}", f"{HOST}:{port}"
        moved = {key: value.replace(right, wrong) for key, value in bucket.properties.items()}
        bucket.use(calve, moved | {"max-retries": 1})
        assert_refused(calve, wrong, [bucket.secret], status=75)


def test_a_server_that_hangs(calve, bucket):
    bucket.use(calve, {"request-timeout": 0.2})
    bucket.proxy.on(everything, bucket.proxy.hang)
    assert_refused(calve, f"{HOST}:{bucket.proxy.port}", [bucket.secret], status=75)


def test_the_deadline_of_an_append_ends_a_hang(calve, s3_bucket):
    s3_bucket.use(calve, {"request-timeout": 3600}).proxy.on(everything, s3_bucket.proxy.hang)
    assert calve.attempt("append", "db.t", "--timeout", 0.3, stdin=b'{"id": 1}').returncode == 75


def test_a_server_that_is_no_store(calve, bucket):
    bucket.use(calve, {"max-retries": 0})
    bucket.proxy.on(everything, answer(200, b"<html>\n<body>Welcome</body>\n</html>"))
    result = calve.attempt("sql", export_statement("SELECT 1 AS id"))
    assert result.returncode in (1, 75)
    assert result.stderr.count("\n") == 1


def test_an_expired_sas_token(calve, azure_bucket, azurite):
    token = azurite.sas_token(expiry="2020-01-01T00:00:00Z")
    azure_bucket.use(calve, {"adls.account-key": None, "adls.sas-token": token})
    assert_refused(calve, "credential|token", [signature_in(token)])


def test_a_sas_token_that_only_reads(calve, azure_bucket, azurite):
    azure_bucket.use(calve)
    append(calve, [{"id": 1}])
    token = azurite.sas_token(permissions="rl")
    azure_bucket.use(calve, {"adls.account-key": None, "adls.sas-token": token})
    assert calve.ids() == [1]
    message = calve.refuses("sql", export_statement("SELECT 2 AS id", ifDirExists="append"))
    assert "sig=" not in message
    assert azure_bucket.peer_ids() == [1]


@pytest.mark.parametrize("store", ["s3", "gcs", "azure", "azure with sas"])
def test_a_redirect_carries_no_credential_elsewhere(calve, request, store):
    bucket = request.getfixturevalue(f"{store.split()[0]}_bucket").use(calve)
    if store.endswith("sas"):
        bucket.use(calve, {"adls.account-key": None, "adls.sas-token": bucket.sas_token})
    append(calve, [{"id": 1}])
    with HttpProxy() as elsewhere:
        elsewhere.on(everything, answer(403))
        reads = bucket.proxy.on(bucket.is_data_read, redirect(elsewhere.port))
        writes = bucket.proxy.on(bucket.is_write, redirect(elsewhere.port))
        calve.refuses("scan", "db.t")
        calve.refuses("sql", export_statement("SELECT 2 AS id", ifDirExists="append"))
    assert reads.uses and writes.uses
    assert not elsewhere.seen(lambda r: "Authorization" in r.headers or "sig" in r.query)


def test_a_gcs_upload_session_elsewhere_gets_no_token(calve, gcs_bucket, gcs):
    with HttpProxy(gcs.port) as elsewhere:

        def point_elsewhere(request, forward):
            reply = forward(request)
            session = reply.headers["Location"]
            reply.headers["Location"] = session.replace(gcs_bucket.proxy.url, elsewhere.url)
            return reply

        gcs_bucket.use(calve).proxy.on(
            lambda r: r.query.get("uploadType") == "resumable", point_elsewhere
        )
        query = "SELECT repeat(md5(range::TEXT), 32) AS text FROM range(9000)"
        assert calve.export(query, compression="uncompressed") == 9000
    assert elsewhere.requests
    assert not elsewhere.seen(lambda request: "Authorization" in request.headers)
