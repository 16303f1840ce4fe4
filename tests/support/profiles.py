"""Each hosted catalog's mock as a `Lake`, with the settings that the manual's recipe gives."""

import json
import re
from contextlib import ExitStack

import pytest
import services.front.catalog
from botocore.credentials import Credentials
from pyiceberg.catalog.rest import RestCatalog
from services.front import profiles
from services.front.catalog import is_commit
from services.front.logins import Signatures, Tokens
from services.front.replies import json_reply
from services.front.vendors import GcsVendor, SasVendor, StsVendor
from services.http_proxy import HttpProxy, answer, everything

from support.lakes import Lake


def is_update(request):
    """Where tables are not staged, their creation is no commit of rows."""
    return is_commit(request) and b'"updates"' in request.body


@pytest.fixture
def mocked(reference_catalog):
    """Puts a profile before the reference server. The lake's `front` is that profile."""

    def start(kind, bucket, login, settings, lacks=(), **fields):
        front = stack.enter_context(services.front.catalog.start(reference_catalog.port, kind))
        for name, value in {"root": bucket.root, "login": login, **fields}.items():
            setattr(front, name, value)
        properties = {"type": "rest", "uri": front.uri, "warehouse": front.warehouse, **settings}
        storage = reference_catalog.storage | bucket.peer_properties
        peer = RestCatalog("peer", uri=reference_catalog.uri, **storage)
        commit = is_update if "staging" in lacks else is_commit
        lake = Lake(front.uri, properties, peer, proxy=front.proxy, commit=commit, lacks=set(lacks))
        lake.root, lake.front, lake.bucket = bucket.root, front, bucket
        return lake

    with ExitStack() as stack:
        yield start


@pytest.fixture
def identity_provider():
    with HttpProxy() as server:
        yield server


def polaris_login():
    tokens = Tokens(scopes=frozenset({"PRINCIPAL_ROLE:ALL"}))
    return tokens, {"credential": tokens.credential, "scope": "PRINCIPAL_ROLE:ALL"}


@pytest.fixture
def polaris(mocked, s3_bucket, minio):
    vend = StsVendor(s3_bucket, minio).vend
    return mocked(profiles.Polaris, s3_bucket, *polaris_login(), vend=vend)


@pytest.fixture
def polaris_without_sts(mocked, s3_bucket):
    tokens, settings = polaris_login()
    return mocked(profiles.Polaris, s3_bucket, tokens, settings | s3_bucket.properties)


@pytest.fixture
def fivetran(mocked, s3_bucket, minio):
    vend = StsVendor(s3_bucket, minio).vend
    return mocked(profiles.Fivetran, s3_bucket, *polaris_login(), vend=vend)


@pytest.fixture
def lakekeeper(mocked, s3_bucket, minio, identity_provider):
    tokens = Tokens(scopes=frozenset({"lakekeeper"}))
    identity_provider.on(everything, tokens.grant)
    settings = {
        "auth.type": "oauth2",
        "auth.oauth2.client_id": tokens.client_id,
        "auth.oauth2.client_secret": tokens.client_secret,
        "auth.oauth2.token_url": identity_provider.url,
        "auth.oauth2.scope": "lakekeeper",
    }
    vend = StsVendor(s3_bucket, minio).vend
    return mocked(profiles.Lakekeeper, s3_bucket, tokens, settings, ["deleting"], vend=vend)


def aws_login(bucket, service):
    keys = Credentials(bucket.properties["s3.access-key-id"], bucket.secret)
    settings = {
        "rest.sigv4-enabled": "true",
        "rest.signing-name": service,
        "rest.signing-region": "us-east-1",
        "client.access-key-id": keys.access_key,
        "client.secret-access-key": keys.secret_key,
        "s3.endpoint": bucket.proxy.url,
        "s3.region": "us-east-1",
    }
    return Signatures(keys, "us-east-1", service), settings


@pytest.fixture
def s3_tables(mocked, s3_bucket, minio):
    refusal = b"<Error><Code>MethodNotAllowed</Code></Error>"
    s3_bucket.proxy.on(
        lambda request: s3_bucket.is_listing(request) or request.method == "DELETE",
        answer(405, refusal),
    )
    lacks = ["staging", "deleting", "plain drop", "register", "namespace updates"]
    login = aws_login(s3_bucket, "s3tables")
    return mocked(profiles.S3Tables, s3_bucket, *login, lacks, new_bucket=minio.new_bucket)


@pytest.fixture
def glue_rest(mocked, s3_bucket):
    lacks = ["staging", "rename", "register", "log"]
    return mocked(profiles.GlueRest, s3_bucket, *aws_login(s3_bucket, "glue"), lacks)


def google_login(provider, directory):
    tokens = Tokens()
    provider.on(everything, lambda *_: json_reply({"access_token": tokens.issue()}))
    user = {"type": "authorized_user", "refresh_token": "r", "token_uri": provider.url}
    (directory / "google.json").write_text(json.dumps(user))
    return tokens, {
        "auth.type": "google",
        "auth.google.credentials_path": str(directory / "google.json"),
        "header.x-goog-user-project": "plant",
    }


@pytest.fixture
def biglake(mocked, gcs_bucket, identity_provider, tmp_path):
    vendor = GcsVendor(gcs_bucket)
    vendor.guard()
    login = google_login(identity_provider, tmp_path)
    return mocked(profiles.BigLake, gcs_bucket, *login, ["rename"], vend=vendor.vend)


@pytest.fixture
def entra(identity_provider, calve, monkeypatch):
    """The tokens of a managed identity, as App Service hands them out."""
    tokens = Tokens()

    def grant(request, _):
        tokens.forms.append(request.query)
        return json_reply({"access_token": tokens.issue(), "expires_in": 3600})

    identity_provider.on(everything, grant)
    variables = {
        "IDENTITY_ENDPOINT": identity_provider.url,
        "IDENTITY_HEADER": "secret",
        "AZURE_TOKEN_CREDENTIALS": "prod",
    }
    calve.environment |= variables
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    return tokens


@pytest.fixture
def onelake(mocked, azure_bucket, azurite, entra):
    bucket = azure_bucket
    bucket.account_host = f"{azurite.account}.dfs.fabric.microsoft.com"
    bucket.root = re.sub("@.*", f"@{bucket.account_host}", bucket.root)
    vendor = SasVendor(bucket, azurite)
    vendor.expiry_property = "expiration-time"
    vendor.guard()
    lacks = ["staging", "branches", "rollback", "two snapshots", "plain drop"]
    lacks += ["rename", "register", "namespace updates"]
    settings = {"auth.type": "entra"}
    return mocked(profiles.OneLake, bucket, entra, settings, lacks, vend=vendor.vend)


@pytest.fixture
def horizon(mocked, s3_bucket, minio):
    tokens = Tokens(client_id=None, client_secret="pat", scopes=frozenset({"session:role:LOADER"}))
    settings = {"credential": "pat", "scope": "session:role:LOADER"}
    lacks = ["staging", "branches", "rollback", "upgrade", "register"]
    vend = StsVendor(s3_bucket, minio).vend
    return mocked(profiles.Horizon, s3_bucket, tokens, settings, lacks, vend=vend)
