"""Credentials for one table. MinIO enforces them; Azure and Google are played by mocks."""

import hmac
import json
import re
import time
from base64 import b64decode, b64encode
from datetime import datetime
from urllib.parse import parse_qsl
from xml.etree import ElementTree

import boto3
import pytest
from botocore.exceptions import ClientError
from services.front.replies import json_reply
from services.http_proxy import HttpProxy, Reply, answer, everything
from support.served import VENDED, fresh_name, set_properties


def credential_of(api, name="t"):
    reply = api.load(name, headers=VENDED)
    [credential] = reply["storage-credentials"]
    assert credential["prefix"] == reply["metadata"]["location"]
    assert credential["config"].items() <= reply["config"].items()
    assert api.call("GET", f"~/tables/{name}/credentials")["storage-credentials"] == [credential]
    return credential["config"]


def assert_expires_within_an_hour(seconds):
    assert time.time() < seconds <= time.time() + 3600


def s3_rights(config, location):
    """What MinIO allows in a table's directory."""
    s3 = boto3.client(
        "s3",
        endpoint_url=config["s3.endpoint"],
        region_name=config["s3.region"],
        aws_access_key_id=config["s3.access-key-id"],
        aws_secret_access_key=config["s3.secret-access-key"],
        aws_session_token=config["s3.session-token"],
    )
    bucket, _, path = location.removeprefix("s3://").partition("/")
    file = {"Bucket": bucket, "Key": f"{path}/file"}
    attempts = {
        "list": lambda: s3.list_objects_v2(Bucket=bucket, Prefix=f"{path}/"),
        "read": lambda: s3.get_object(**file)["Body"].read(),
        "delete": lambda: s3.delete_object(**file),
        "write": lambda: s3.put_object(**file, Body=b"x"),
        "upload": lambda: s3.create_multipart_upload(**file),
    }
    allowed = set()
    for right, attempt in attempts.items():
        try:
            attempt()
            allowed.add(right)
        except ClientError as error:
            assert error.response["Error"]["Code"] == "AccessDenied"
    return allowed


def test_minio_holds_credentials_to_their_table_and_role(s3_api, minio):
    own, other = (s3_api.create(name)["metadata"]["location"] for name in ("t", "t2"))
    above = own.removesuffix("/t")
    for location in (own, other, above):
        bucket, _, path = location.removeprefix("s3://").partition("/")
        minio.s3.put_object(Bucket=bucket, Key=f"{path}/file", Body=b"x")
    # The writer comes first, as the server keeps what it has vended.
    writing, reading = (credential_of(s3_api.as_new(role)) for role in ("writer", "reader"))
    assert s3_rights(reading, own) == {"list", "read"}
    assert s3_rights(writing, own) == {"list", "read", "delete", "write", "upload"}
    for config in (reading, writing):
        assert s3_rights(config, other) == s3_rights(config, above) == set()
        assert_expires_within_an_hour(int(config["s3.session-token-expires-at-ms"]) / 1000)
        assert config["s3.secret-access-key"] not in s3_api.server.log()


def test_credentials_come_only_when_asked_for_and_never_the_servers_own(s3_api, minio):
    s3_api.create()
    plain, asked = (s3_api.send("GET", "~/tables/t", headers=each) for each in ({}, VENDED))
    assert "storage-credentials" not in plain.json()
    assert plain.json()["config"]["s3.endpoint"] == minio.endpoint
    assert "secret" not in plain.text
    assert minio.secret_key not in asked.text + s3_api.send("GET", "/v1/config").text
    s3_api.load(status=200, headers=VENDED | {"If-None-Match": plain.headers["ETag"]})
    refresh = asked.json()["config"]["client.refresh-credentials-endpoint"]
    assert s3_api.call("GET", f"/{refresh}")["storage-credentials"]


def test_a_data_path_has_credentials_of_its_own(s3_api):
    own = s3_api.create()["metadata"]["location"]
    s3_api.commit(set_properties(**{"write.data.path": f"{own}-data"}))
    vended = s3_api.load(headers=VENDED)["storage-credentials"]
    assert [each["prefix"] for each in vended] == [own, f"{own}-data"]


def test_an_edited_metadata_file_does_not_widen_the_credentials(serve, minio):
    bucket = minio.new_bucket()
    options = ["--warehouse", f"s3://{bucket}/lake", "--anonymous", "writer"]
    settings = minio.properties | {"metadata-cache-bytes": "0"}
    api = serve(*options, properties=settings).in_new("db")
    own, other = api.create(), api.create("other")
    key = own["metadata-location"].removeprefix(f"s3://{bucket}/")
    for place in (other["metadata"]["location"], f"s3://{bucket}/outside"):
        for change in ({"location": place}, {"properties": {"write.data.path": place}}):
            minio.s3.put_object(Bucket=bucket, Key=key, Body=json.dumps(own["metadata"] | change))
            assert "storage-credentials" not in api.load(headers=VENDED)
            api.call("GET", "~/tables/t/credentials", status=400)
    assert credential_of(api, "other")


def test_a_pattern_in_a_location_opens_nothing(s3_api):
    assert s3_api.create("*", headers=VENDED)["storage-credentials"][0]["prefix"].endswith("/%2A")
    pattern = s3_api.create()["metadata"]["location"] + "*"
    assert "storage-credentials" not in s3_api.create("u", headers=VENDED, location=pattern)
    s3_api.call("GET", "~/tables/u/credentials", status=403)


@pytest.fixture
def mock():
    with HttpProxy() as server:
        yield server


def test_the_settings_of_sts(serve, minio, mock):
    role = "arn:aws:iam::123456789012:role/lake"
    settings = minio.properties | {"vending.sts-endpoint": mock.url, "vending.role-arn": role}
    options = ["--warehouse", f"s3://{minio.new_bucket()}", "--anonymous", "writer"]
    mock.on(everything, answer(403, b"<Error><Code>AccessDenied</Code></Error>"))
    off = serve(*options, properties=settings | {"vending.enabled": "false"}).in_new()
    assert "storage-credentials" not in off.create(headers=VENDED)
    assert mock.requests == []
    # A client may have keys of its own, so it still gets the table.
    refused = serve(*options, properties=settings).in_new()
    assert "storage-credentials" not in refused.create(headers=VENDED)
    assert dict(parse_qsl(mock.requests[0].body.decode()))["RoleArn"] == role
    assert role in refused.call("GET", "~/tables/t/credentials", status=403)["message"]
    assert role in refused.server.log()


# The strings to sign of versions from 2020-12-06, by the names of a signature's parameters.
TAIL = "sip spr sv sr snapshot ses rscc rscd rsce rscl rsct"
SERVICE_SAS = f"sp st se resource si {TAIL}"
DELEGATION_SAS = f"sp st se resource skoid sktid skt ske sks skv saoid suoid scid {TAIL}"
DELEGATED_KEY = b64encode(b"a delegated key").decode()


def sas_rights(token, layout, key, account, file):
    """What Azure allows on `container/path`. It signs as much of the path as `sdd` says."""
    fields = dict(parse_qsl(token))
    assert (fields["sr"], fields["sv"] >= "2020-12-06") == ("d", True)
    assert datetime.fromisoformat(fields["st"]).timestamp() < time.time()
    assert_expires_within_an_hour(datetime.fromisoformat(fields["se"]).timestamp())
    directory = file.split("/")[: 1 + int(fields["sdd"])]
    fields["resource"] = "/".join(["/blob", account, *directory])
    signed = "\n".join(fields.get(name, "") for name in layout.split())
    signature = b64encode(hmac.digest(b64decode(key), signed.encode(), "sha256")).decode()
    return fields["sp"] if fields["sig"] == signature else ""


def delegate_key(request, forward):
    assert (request.method, request.query["restype"]) == ("POST", "service")
    assert request.headers["x-ms-version"] >= "2018-11-09"
    asked = ElementTree.fromstring(request.body)
    assert asked.tag == "KeyInfo"
    members = {
        "SignedOid": "object",
        "SignedTid": "tenant",
        "SignedStart": asked.findtext("Start"),
        "SignedExpiry": asked.findtext("Expiry"),
        "SignedService": "b",
        "SignedVersion": request.headers["x-ms-version"],
        "Value": DELEGATED_KEY,
    }
    elements = "".join(f"<{name}>{text}</{name}>" for name, text in members.items())
    return Reply(200, f"<UserDelegationKey>{elements}</UserDelegationKey>".encode())


@pytest.mark.parametrize("login", ["account key", "Entra ID"])
def test_azure_signs_for_one_directory(serve, azure_bucket, azurite, login):
    bucket, settings = azure_bucket, azure_bucket.properties
    layout, key = SERVICE_SAS, azurite.key
    if login == "Entra ID":
        settings = bucket.address | {"adls.token": "entra-token"}
        layout, key = DELEGATION_SAS, DELEGATED_KEY
        bucket.proxy.on(lambda r: r.headers["Authorization"] != "Bearer entra-token", answer(403))
        bucket.proxy.on(lambda r: r.query.get("comp") == "userdelegationkey", delegate_key)
        bucket.proxy.on(everything, bucket.changing({}))
    writer = serve("--warehouse", bucket.root, properties=settings).as_new("writer").in_new("d b")
    writer.create()
    for caller, rights in ((writer, "racwdl"), (writer.as_new("reader"), "rl")):
        config = credential_of(caller)
        token = config[f"adls.sas-token.{bucket.account_host}"]
        found = [
            sas_rights(token, layout, key, azurite.account, f"{bucket.name}/d b/{table}/data/x")
            for table in ("t", "t2")
        ]
        assert found == [rights, ""]
        assert key not in json.dumps(caller.load(headers=VENDED))


def test_google_downscopes_to_one_directory(serve, gcs_bucket, mock):
    access_token, rules = "urn:ietf:params:oauth:token-type:access_token", {}

    def exchange(request, forward):
        form = dict(parse_qsl(request.body.decode()))
        boundary = json.loads(form.pop("options"))["accessBoundary"]
        assert form == {
            "grant_type": "urn:ietf:params:oauth:grant-type:token-exchange",
            "subject_token_type": access_token,
            "requested_token_type": access_token,
            "subject_token": gcs_bucket.secret,
        }
        [rules[token := fresh_name()]] = boundary["accessBoundaryRules"]
        return json_reply({"access_token": token, "token_type": "Bearer", "expires_in": 3000})

    mock.on(lambda request: (request.method, request.path) == ("POST", "/v1/token"), exchange)
    settings = gcs_bucket.properties | {"vending.sts-endpoint": f"{mock.url}/v1/token"}
    writer = serve("--warehouse", gcs_bucket.root, properties=settings).as_new("writer")
    writer = writer.in_new('d"b')
    writer.create()
    bucket = f"projects/_/buckets/{gcs_bucket.name}"
    condition = (
        r"resource\.name\.startsWith\((.*)\) \|\| "
        r"api\.getAttribute\('storage\.googleapis\.com/objectListPrefix', ''\)\.startsWith\((.*)\)"
    )
    for caller, role in ((writer, "objectUser"), (writer.as_new("reader"), "objectViewer")):
        config = credential_of(caller)
        assert_expires_within_an_hour(int(config["gcs.oauth2.token-expires-at"]) / 1000)
        rule = rules[config["gcs.oauth2.token"]]
        assert rule["availableResource"] == f"//storage.googleapis.com/{bucket}"
        assert rule["availablePermissions"] == [f"inRole:roles/storage.{role}"]
        prefixes = re.fullmatch(condition, rule["availabilityCondition"]["expression"]).groups()
        assert list(map(json.loads, prefixes)) == [f'{bucket}/objects/d"b/t/', 'd"b/t/']
        assert gcs_bucket.secret not in json.dumps(caller.load(headers=VENDED))
    assert len(mock.requests) == 2
