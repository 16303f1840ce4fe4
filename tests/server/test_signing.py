"""Remote signing. MinIO checks each signature."""

from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from hashlib import md5
from urllib.parse import quote
from xml.etree import ElementTree

import pyarrow as pa
import pytest
import requests
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.utils.concurrent import ExecutorFactory
from services.http_proxy import HttpProxy, answer, everything
from support.engines import SparkEngine
from support.lakes import as_options, ids_of
from support.served import client_properties

ASKS = {"header.X-Iceberg-Access-Delegation": "remote-signing"}


WITHOUT_STS = True


class Signer:
    """Sends requests for the table db.t, beside which are db.t2 and a file db/t.txt."""

    def __init__(self, api, minio):
        self.api, self.minio = api, minio
        self.bucket, _, self.key = api.metadata()["location"].removeprefix("s3://").partition("/")
        self.root = f"{minio.endpoint}/{self.bucket}"
        self.own = f"{self.root}/{self.key}"

    def ask(self, method, uri, headers=None, **members):
        lists = {name: [value] for name, value in (headers or {}).items()}
        body = {"region": self.minio.region, "uri": uri, "method": method, "headers": lists}
        return self.api.send("POST", "~/tables/t/sign", body | members)

    def send(self, method, uri, headers=None, data=None, later=None, **members):
        reply = self.ask(method, uri, headers, **members)
        assert reply.ok, reply.text
        added = {name: value for name, [value] in reply.json()["headers"].items()}
        headers = (headers or {}) | added | (later or {})
        return requests.request(method, reply.json()["uri"], headers=headers, data=data)

    def stored(self):
        listing = self.minio.s3.list_objects_v2(Bucket=self.bucket)["Contents"]
        return {each["Key"] for each in listing}


@pytest.fixture
def admin(serve, minio, request):
    settings = minio.properties | {"vending.enabled": "false", "signing.enabled": "true"}
    with HttpProxy() as no_sts:
        no_sts.on(everything, answer(501))
        settings["vending.sts-endpoint"] = (
            no_sts.url if hasattr(request, "param") else minio.endpoint
        )
        anyone = serve("--warehouse", f"s3://{minio.new_bucket()}/lake", properties=settings)
        yield anyone.as_new("admin").in_new("db")


@pytest.fixture
def signer(admin, minio):
    admin.create("t")
    admin.create("t2")
    signer = Signer(admin.as_new("writer", "db"), minio)
    for key in f"{signer.key}2/secret", f"{signer.key}.txt":
        minio.s3.put_object(Bucket=signer.bucket, Key=key, Body=b"secret")
    return signer


def deletion(*keys):
    return f"<Delete>{''.join(f'<Object><Key>{key}</Key></Object>' for key in keys)}</Delete>"


@pytest.mark.parametrize("name", ["a b", "a+b", "é=%2F", "q?x#y", "a..b/~*(c)"])
def test_odd_keys_mean_the_same_to_the_store(signer, name):
    assert signer.send("PUT", f"{signer.own}/{quote(name)}", data=b"x").ok
    assert f"{signer.key}/{name}" in signer.stored()
    assert signer.send("GET", f"{signer.own}/{quote(name, safe='')}").content == b"x"
    assert signer.send("DELETE", f"{signer.own}/{quote(name, safe='/+*()=')}").ok
    assert f"{signer.key}/{name}" not in signer.stored()


def test_listings_copies_multipart_and_bulk_deletes(signer):
    def text_of(reply, tag):
        assert reply.ok, reply.text
        return [each.text for each in ElementTree.fromstring(reply.text).iterfind(f".//{{*}}{tag}")]

    file = f"{signer.own}/data/a"
    [upload] = text_of(signer.send("POST", f"{file}?uploads"), "UploadId")
    tag = signer.send("PUT", f"{file}?partNumber=1&uploadId={upload}", data=b"abc").headers["ETag"]
    part = f"<Part><PartNumber>1</PartNumber><ETag>{tag}</ETag></Part>"
    parts = f"<CompleteMultipartUpload>{part}</CompleteMultipartUpload>"
    assert signer.send("POST", f"{file}?uploadId={upload}", data=parts).ok
    source = {"x-amz-copy-source": f"/{signer.bucket}/{signer.key}/data/a"}
    assert signer.send("PUT", f"{signer.own}/data/b", source).ok
    assert signer.send("GET", f"{signer.own}/data/b").content == b"abc"
    keys = text_of(
        signer.send("GET", f"{signer.root}?list-type=2&prefix={signer.key}/data/"), "Key"
    )
    assert keys == [f"{signer.key}/data/{name}" for name in "ab"]

    before, body = signer.stored(), deletion(*keys)
    other = deletion(f"{signer.key}2/secret")
    for sent in other, body:
        digest = {"Content-MD5": b64encode(md5(sent.encode()).digest()).decode()}
        signer.send("POST", f"{signer.root}?delete", digest, sent, body=body)
    assert before - signer.stored() == set(keys)


def test_nothing_beyond_the_table_is_signed(signer):
    own, root, key, bucket = signer.own, signer.root, signer.key, signer.bucket
    uris = [
        *(own + end for end in ["", "2/secret", ".txt", "/../t2/secret", "/%2e%2e/t2/secret"]),
        *(own + end for end in ["/..%2Ft2/secret", "/..%5Ct2/secret", "/ ../t2/secret", "//a"]),
        *(f"{own}/a?{query}" for query in ["acl", "tagging", "versionId=1", "X-Amz-Expires=9"]),
        *(root + end for end in ["", "?list-type=2", f"?prefix={key}", "?policy", "?uploads"]),
        f"{root}?prefix={key}/&versions",
        f"{root}?prefix={key}/../",
        f"{root}-other/{key}/a",
        f"http://127.0.0.1:1/{bucket}/{key}/a",
        signer.minio.endpoint,
        "nonsense",
    ]
    attempts = [signer.ask("GET", uri) for uri in uris]
    attempts += [signer.ask(method, root) for method in ("PUT", "DELETE", "POST")]
    for source in f"{key}2/secret", f"{key}/%2E%2E/t2/secret", f"{key}/a?versionId=1":
        attempts.append(signer.ask("PUT", f"{own}/a", {"X-Amz-Copy-Source": f"{bucket}/{source}"}))
    attempts.append(signer.ask("PUT", f"{own}/a", {"x-amz-acl": "public-read"}))
    for body in [
        None,
        deletion(f"{key}/a", f"{key}2/secret"),
        deletion(f"{key}/&#46;./t2/secret"),
        deletion(f"{key}/<!-- -->../t2/secret"),
        deletion(f"{key}/.<Quiet/>./t2/secret"),
        deletion(f"{key}2/secret").replace("Key>", "x:Key>"),
    ]:
        attempts.append(signer.ask("POST", f"{root}?delete", body=body))
    unbound = {"x-amz-content-sha256": "UNSIGNED-PAYLOAD"}
    attempts.append(signer.ask("POST", f"{root}?delete", unbound, body=deletion(f"{key}/a")))
    assert [reply.request.body for reply in attempts if reply.status_code != 403] == []


def test_a_header_that_is_added_after_signing_copies_nothing(signer):
    source = {"x-amz-copy-source": f"/{signer.bucket}/{signer.key}2/secret"}
    signer.send("PUT", f"{signer.own}/loot", later=source)
    assert signer.send("GET", f"{signer.own}/loot").content != b"secret"


def test_roles_and_dropped_tables(admin, signer, minio):
    file = f"{signer.own}/a"
    reader = Signer(admin.as_new("reader"), minio)
    assert [reader.ask(method, file).ok for method in ("GET", "HEAD")] == [True, True]
    assert not any(reader.ask(method, f"{file}?uploads").ok for method in ("PUT", "POST", "DELETE"))
    reader.api = admin.as_new("writer", "other")
    assert reader.ask("GET", file).status_code == 403
    request = {"region": minio.region, "uri": file, "method": "GET", "headers": {}}
    reader.api.call("POST", "/v1/aws/s3/sign", request, 403)
    signer.api.call("POST", "/v1/aws/s3/sign", request)
    admin.call("DELETE", "~/tables/t")
    assert signer.ask("GET", file).status_code == 404


def test_a_server_that_vends_nothing_signs_nothing_by_default(serve, minio):
    settings = minio.properties | {"vending.enabled": "false"}
    api = serve("--warehouse", f"s3://{minio.new_bucket()}/lake", properties=settings)
    api = api.as_new("admin").in_new("db")
    assert (
        "s3.signer"
        not in api.create(headers={"X-Iceberg-Access-Delegation": "remote-signing"})["config"]
    )
    signer = Signer(api, minio)
    assert signer.ask("GET", f"{signer.own}/a").status_code == 403


@pytest.fixture
def login(calve, admin):
    login = client_properties(admin.server.uri, admin.server.add("user", "writer"))
    calve.options = ["--catalog", login["uri"], *as_options({"credential": login["credential"]})]
    return login


@pytest.mark.parametrize("admin", [WITHOUT_STS], indirect=True)
def test_pyiceberg_and_calve_work_with_no_keys(calve, login, admin, minio, monkeypatch):
    # Its threads take the signer off the client that they share, and so send requests unsigned.
    monkeypatch.setattr(ExecutorFactory, "_instance", ThreadPoolExecutor(1))
    calve.export("SELECT range AS id FROM range(2)")
    signer = Signer(admin, minio)
    assert minio.access_key in signer.ask("GET", f"{signer.own}/a").text
    catalog = RestCatalog("peer", **login)
    table = catalog.load_table("db.t")
    table.append(pa.table({"id": [2]}))
    catalog.create_table("db.u", table.schema()).append(table.scan().to_arrow())
    assert ids_of(table) == [0, 1, 2]
    calve.run("sql", "DELETE FROM db.u WHERE id = 0")
    calve.run("maintain", "db.t")
    assert (ids_of(catalog.load_table("db.u")), calve.ids()) == ([1, 2], [0, 1, 2])


@pytest.mark.jvm
@pytest.mark.parametrize("admin", [WITHOUT_STS], indirect=True)
def test_spark_works_with_no_keys(calve, login, spark):
    calve.export("SELECT range AS id FROM range(2)")
    engine = SparkEngine(spark, login | ASKS | {"type": "rest"})
    engine.run("CREATE TABLE {db}.u AS SELECT id FROM {db}.t")
    engine.run("INSERT INTO {db}.u VALUES (2)")
    engine.run("DELETE FROM {db}.u WHERE id = 0")
    assert engine.ids(table="u") == calve.ids(table="db.u") == [1, 2]
