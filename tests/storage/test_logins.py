"""The ways to log in to each store."""

import json
import subprocess
from base64 import urlsafe_b64decode
from email.message import Message
from urllib.parse import parse_qsl, unquote

import pytest
from botocore.credentials import Credentials
from services.front.logins import Signatures
from services.http_proxy import HttpProxy, Reply, Request, answer, everything
from services.process import HOST
from support.appends import append
from support.command import BINARY

NO_S3_KEYS = {"s3.access-key-id": None, "s3.secret-access-key": None}
NO_AZURE_KEY = {"adls.account-name": None, "adls.account-key": None}


def assert_works(calve, bucket):
    append(calve, [{"id": 1}])
    assert calve.ids() == bucket.peer_ids() == [1]


def test_s3_by_the_environment_alone(calve, s3_bucket, minio):
    calve.options = ["--catalog", s3_bucket.root]
    calve.environment |= {
        "AWS_ENDPOINT_URL_S3": s3_bucket.proxy.url,
        "AWS_ACCESS_KEY_ID": minio.access_key,
        "AWS_SECRET_ACCESS_KEY": minio.secret_key,
    }
    assert_works(calve, s3_bucket)


def test_s3_with_temporary_credentials_under_the_client_names(calve, s3_bucket, minio):
    role = {"RoleArn": "arn:aws:iam::000000000000:role/any", "RoleSessionName": "test"}
    granted = minio.client("sts").assume_role(**role)["Credentials"]
    login = {
        "client.access-key-id": granted["AccessKeyId"],
        "client.secret-access-key": granted["SecretAccessKey"],
        "client.session-token": granted["SessionToken"],
    }
    assert_works(calve, s3_bucket.use(calve, NO_S3_KEYS | login))


def test_s3_in_an_assumed_role(calve, s3_bucket, minio):
    calve.environment["AWS_ENDPOINT_URL_STS"] = minio.endpoint
    role = {"s3.role-arn": "arn:aws:iam::000000000000:role/any"}
    assert_works(calve, s3_bucket.use(calve, role))
    assert all("X-Amz-Security-Token" in request.headers for request in s3_bucket.proxy.requests)


def test_s3_with_a_named_profile(calve, s3_bucket, minio):
    profiles = calve.directory / "credentials"
    profiles.write_text(
        f"[lake]\naws_access_key_id={minio.access_key}\naws_secret_access_key={minio.secret_key}\n"
    )
    calve.environment["AWS_SHARED_CREDENTIALS_FILE"] = str(profiles)
    assert_works(calve, s3_bucket.use(calve, NO_S3_KEYS | {"s3.profile-name": "lake"}))


def test_s3_anonymously(calve, s3_bucket):
    bucket = s3_bucket.use(calve)
    append(calve, [{"id": 1}])
    resources = [f"arn:aws:s3:::{bucket.name}", f"arn:aws:s3:::{bucket.name}/*"]
    actions = ["s3:GetObject", "s3:ListBucket"]
    public = {"Effect": "Allow", "Principal": "*", "Action": actions, "Resource": resources}
    policy = json.dumps({"Version": "2012-10-17", "Statement": [public]})
    bucket.s3.put_bucket_policy(Bucket=bucket.name, Policy=policy)
    bucket.use(calve, NO_S3_KEYS | {"s3.anonymous": "true"}).proxy.requests.clear()
    assert calve.ids() == [1]
    assert not bucket.proxy.seen(lambda request: "Authorization" in request.headers)


@pytest.mark.parametrize("suffix", ["", ".{host}"])
def test_azure_with_a_sas_token(calve, azure_bucket, suffix):
    name = "adls.sas-token" + suffix.format(host=azure_bucket.account_host)
    assert_works(calve, azure_bucket.use(calve, NO_AZURE_KEY | {name: azure_bucket.sas_token}))


@pytest.mark.parametrize(
    "login", ["AccountName={account};AccountKey={key}", "SharedAccessSignature={sas}"]
)
def test_azure_with_a_connection_string(calve, azure_bucket, azurite, login):
    login = login.format(account=azurite.account, key=azurite.key, sas=azure_bucket.sas_token)
    text = f"BlobEndpoint={azure_bucket.proxy.url}/{azurite.account};{login};"
    calve.options = ["--catalog", azure_bucket.root, "--set", f"adls.connection-string={text}"]
    assert_works(calve, azure_bucket)


def test_azure_with_a_bearer_token(calve, azure_bucket):
    # Azurite takes bearer tokens only over TLS, so the proxy checks ours and signs in itself.
    bucket = azure_bucket.use(calve, NO_AZURE_KEY | {"adls.token": "entra-token"})
    bucket.proxy.on(lambda r: r.headers["Authorization"] != "Bearer entra-token", answer(401))
    bucket.proxy.on(everything, bucket.changing({}))
    assert_works(calve, bucket)


@pytest.fixture
def token_server(calve, gcs_bucket):
    """A mock, whose token `granted` is the only one that the bucket takes."""
    gcs_bucket.use(calve, {"gcs.oauth2.token": None})
    gcs_bucket.proxy.on(lambda r: r.headers["Authorization"] != "Bearer granted", answer(401))
    with HttpProxy() as server:
        calve.environment["GCE_METADATA_HOST"] = f"{HOST}:{server.port}"
        yield server


def json_reply(status, **fields):
    return Reply(status, json.dumps(fields).encode(), {"Content-Type": "application/json"})


GRANT = json_reply(200, access_token="granted", token_type="Bearer", expires_in=3600)
REFUSAL = json_reply(400, error="invalid_grant")


def openssl(*arguments, **options):
    return subprocess.run([BINARY.with_name("openssl"), *arguments], capture_output=True, **options)


def new_key():
    return openssl("genrsa", "2048", check=True, text=True).stdout


def decode(part):
    return urlsafe_b64decode(part + "==")


def use_credentials_file(calve, **fields):
    path = calve.directory / "credentials.json"
    path.write_text(json.dumps(fields))
    calve.environment["GOOGLE_APPLICATION_CREDENTIALS"] = str(path)


def test_gcs_with_a_service_account(calve, gcs_bucket, token_server, tmp_path):
    key, token_uri, email = new_key(), f"{token_server.url}/token", "writer@project.test"
    (tmp_path / "key.pem").write_text(key)

    def grant_if_signed(request, forward):
        signed, _, signature = dict(parse_qsl(request.body.decode()))["assertion"].rpartition(".")
        (tmp_path / "signature").write_bytes(decode(signature))
        verify = ["dgst", "-sha256", "-prverify", "key.pem", "-signature", "signature"]
        failed = openssl(*verify, input=signed.encode(), cwd=tmp_path).returncode
        return REFUSAL if failed else GRANT

    token_server.on(lambda request: request.path == "/token", grant_if_signed)
    account = {"type": "service_account", "client_email": email, "token_uri": token_uri}
    use_credentials_file(calve, **account, private_key=key)
    assert_works(calve, gcs_bucket)

    assert len(token_server.requests) == 2, "one for each process"
    form = dict(parse_qsl(token_server.requests[0].body.decode()))
    assert form["grant_type"] == "urn:ietf:params:oauth:grant-type:jwt-bearer"
    header, claims = (json.loads(decode(part)) for part in form["assertion"].split(".")[:2])
    assert (header["alg"], claims["iss"], claims["aud"]) == ("RS256", email, token_uri)
    assert 0 < claims["exp"] - claims["iat"] <= 3600
    assert claims["scope"].startswith("https://www.googleapis.com/auth/")

    for wrong_key in (new_key(), "not-a-key"):
        use_credentials_file(calve, **account, private_key=wrong_key)
        message = calve.refuses("scan", "db.t")
        assert not any(line in message for line in wrong_key.splitlines())


def test_gcs_as_an_authorized_user(calve, gcs_bucket, token_server):
    user = {"client_id": "id", "client_secret": "se+cret", "refresh_token": "1//re fresh"}
    expected = user | {"grant_type": "refresh_token"}
    token_server.on(lambda r: dict(parse_qsl(r.body.decode())) == expected, lambda *_: GRANT)
    use_credentials_file(calve, type="authorized_user", token_uri=token_server.url, **user)
    assert_works(calve, gcs_bucket)


def test_gcs_with_the_metadata_server(calve, gcs_bucket, token_server):
    def asks_for_token(request):
        path = "/computeMetadata/v1/instance/service-accounts/default/token"
        return request.path == path and request.headers["Metadata-Flavor"] == "Google"

    stale = json_reply(200, access_token="revoked", token_type="Bearer", expires_in=3600)
    token_server.on(asks_for_token, lambda *_: stale if len(token_server.requests) == 1 else GRANT)
    assert_works(calve, gcs_bucket)


def test_gcs_without_a_login(calve, gcs_bucket):
    gcs_bucket.use(calve, {"gcs.oauth2.token": None, "gcs.no-auth": "true"})
    assert_works(calve, gcs_bucket)
    assert not gcs_bucket.proxy.seen(lambda request: "Authorization" in request.headers)


@pytest.mark.parametrize("session", ["sso_session", "login_session"])
def test_s3_with_the_session_of_a_profile(calve, s3_bucket, minio, session):
    """A script stands in for AWS's command line."""
    (calve.directory / "config").write_text(f"[profile lake]\n{session} = plant\n")
    keys = {"Version": 1, "AccessKeyId": minio.access_key, "SecretAccessKey": minio.secret_key}
    script = calve.directory / "aws"
    script.write_text(f"#!/bin/sh\necho \"$@\" >> asked\necho '{json.dumps(keys)}'\n")
    calve.environment["AWS_CONFIG_FILE"] = str(calve.directory / "config")
    calve.environment["PATH"] = str(calve.directory)
    s3_bucket.use(calve, NO_S3_KEYS | {"s3.profile-name": "lake"})
    assert "aws sso login" in calve.attempt("ls").stderr
    script.chmod(0o700)
    assert_works(calve, s3_bucket)
    asked = (calve.directory / "asked").read_text().splitlines()
    assert asked == ["configure export-credentials --format process --profile=lake"] * 2


@pytest.mark.parametrize("impersonates", [False, True])
@pytest.mark.parametrize("source", ["file", "url", "aws"])
def test_gcs_with_a_workload_identity(calve, gcs_bucket, token_server, source, impersonates):
    def exchange(request, forward):
        form = dict(parse_qsl(request.body.decode()))
        assert form["grant_type"] == "urn:ietf:params:oauth:grant-type:token-exchange"
        assert (form["audience"], form["subject_token_type"]) == ("//pool", "kind")
        if not (
            is_signed_for_aws(form["subject_token"])
            if source == "aws"
            else form["subject_token"] == "theirs"
        ):
            return REFUSAL
        return json_reply(200, access_token="federated") if impersonates else GRANT

    def is_signed_for_aws(token):
        proof, headers = json.loads(unquote(token)), Message()
        for header in proof["headers"]:
            headers[header["key"]] = header["value"]
        assert (proof["url"], headers["x-goog-cloud-target-resource"]) == (
            verifier.format(region="us-east-1"),
            "//pool",
        )
        request = Request(proof["method"], "/?" + proof["url"].partition("?")[2], headers, b"")
        return Signatures(Credentials("id", "secret"), "us-east-1", "sts").is_signed(request)

    verifier = token_server.url + "?Action=GetCallerIdentity&Region={region}"
    (calve.directory / "token").write_text("theirs")
    calve.environment |= {"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "secret"}
    sources = {
        "file": {"file": "token"},
        "url": {
            "url": f"{token_server.url}/theirs",
            "headers": {"Metadata": "True"},
            "format": {"type": "json", "subject_token_field_name": "value"},
        },
        "aws": {"environment_id": "aws1", "regional_cred_verification_url": verifier},
    }
    token_server.on(
        lambda each: each.headers["Metadata"], lambda *_: json_reply(200, value="theirs")
    )
    token_server.on(lambda each: each.path == "/sts", exchange)
    account = {
        "audience": "//pool",
        "subject_token_type": "kind",
        "token_url": f"{token_server.url}/sts",
    }
    if impersonates:
        account |= impersonation_at(token_server, "federated")
    use_credentials_file(
        calve, type="external_account", credential_source=sources[source], **account
    )
    assert_works(calve, gcs_bucket)


def impersonation_at(server, token):
    def grant(request, forward):
        if request.headers["Authorization"] != f"Bearer {token}":
            return json_reply(403, error={"message": "Permission denied"})
        assert json.loads(request.body)["scope"] == [
            "https://www.googleapis.com/auth/cloud-platform"
        ]
        return json_reply(200, accessToken="granted", expireTime="2099-01-01T00:00:00Z")

    server.on(lambda request: request.path == "/act", grant)
    return {"service_account_impersonation_url": f"{server.url}/act"}


def test_gcs_as_an_impersonated_account(calve, gcs_bucket, token_server):
    user = {
        "type": "authorized_user",
        "refresh_token": "r",
        "token_uri": f"{token_server.url}/user",
    }
    for token, times in [("a stranger's", 1), ("the user's", 9)]:
        reply = json_reply(200, access_token=token)
        token_server.on(
            lambda request: request.path == "/user", lambda *_, reply=reply: reply, times
        )
    account = impersonation_at(token_server, "the user's")
    use_credentials_file(
        calve, type="impersonated_service_account", source_credentials=user, **account
    )
    calve.refuses("ls", saying=["Permission denied"])
    assert_works(calve, gcs_bucket)
