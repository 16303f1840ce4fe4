"""The REST protocol's details, against Iceberg's reference server."""

import json

import pyarrow as pa
import pytest
from calve import exceptions
from calve.catalog import load_catalog
from pyiceberg.catalog.rest import RestCatalog
from services.front.catalog import BASE, is_commit
from services.front.replies import json_reply
from services.http_proxy import HttpProxy, Reply
from services.jvm.rest import run_compatibility_kit
from support.appends import append, attempt
from support.command import export_statement
from support.lakes import ids_of

pytestmark = pytest.mark.jvm

SCHEMA = pa.schema({"id": pa.int64()})


def commits(hosted):
    return [json.loads(request.body) for request in hosted.proxy.seen(is_commit)]


def test_the_proxy_suits_pyiceberg_too(hosted):
    token_url = f"{hosted.front.uri}/v1/oauth/tokens"
    catalog = RestCatalog("theirs", **hosted.properties, **{"oauth2-server-uri": token_url})
    for name in "abc":
        catalog.create_namespace(name)
    catalog.create_table("a.t", SCHEMA).append(pa.table({"id": [1]}))
    assert sorted(catalog.list_namespaces()) == [("a",), ("b",), ("c",)]
    assert ids_of(catalog.load_table("a.t")) == [1]


def test_the_compatibility_kit_logs_in_and_runs(hosted, minio, tmp_path):
    hosted.tokens.client_secret, hosted.front.vend = "plain", None
    properties = minio.properties | {
        "uri": hosted.front.uri,
        "credential": hosted.tokens.credential,
        "warehouse": hosted.front.warehouse,
        "s3.path-style-access": "true",
        "rck.requires-namespace-create": "true",
    }
    some = "--include-methodname=.*#test(CreateNamespace|BasicCreateTable|Append)"
    result = run_compatibility_kit(tmp_path, properties, some)
    assert result.returncode == 0, result.stdout + result.stderr
    assert " 3 tests successful" in result.stdout


def test_the_configuration_gives_the_prefix_once(calve, hosted):
    append(calve, [{"id": 1}])
    [asked] = hosted.proxy.seen(lambda request: request.path.endswith("/config"))
    assert asked.query == {"warehouse": "plant lake"}
    others = hosted.proxy.seen(lambda request: "/namespaces" in request.path)
    assert all(request.path.startswith(f"{BASE}/v1/tenants/7/namespaces") for request in others)
    assert hosted.peer_ids() == [1]


@pytest.mark.parametrize(
    ("defaults", "ours", "overrides"),
    [("tenants/7", None, None), ("wrong", "tenants/7", None), ("wrong", "wrong", "tenants/7")],
)
def test_overrides_beat_our_properties_which_beat_defaults(hosted, defaults, ours, overrides):
    hosted.peer.create_namespace("db")
    overridden = {"prefix": overrides} if overrides else {}
    hosted.front.config = {"defaults": {"prefix": defaults}, "overrides": overridden}
    catalog = hosted.catalog(prefix=ours, uri=f"{hosted.front.uri}/")
    assert catalog.list_namespaces() == [("db",)]


def test_a_wrong_warehouse_is_named(calve, hosted):
    hosted.use(calve, warehouse="pond")
    calve.refuses("ls", saying=["warehouse", "pond"])
    hosted.use(calve, warehouse=None)
    calve.refuses("ls", saying=["needs a warehouse"])


def test_a_wrong_address_is_named(calve, hosted, minio):
    hosted.use(calve, uri=minio.endpoint, credential=None)
    calve.refuses("ls", saying=[minio.endpoint, "address"])
    with HttpProxy() as other:
        hosted.use(calve, uri=f"{other.url}/nothing", credential=None)
        calve.refuses("ls", saying=[other.url])
    calve.options += ["--set", "max-retries=0"]
    calve.refuses("ls", saying=[str(other.port)], status=75)


def test_a_catalog_that_hangs_is_named(calve, hosted):
    hosted.proxy.on(lambda request: "/namespaces" in request.path, hosted.proxy.hang)
    hosted.use(calve, **{"request-timeout": "1"})
    calve.refuses("ls", saying=[str(hosted.proxy.port)], status=75)


def test_extra_headers_are_sent(calve, hosted):
    hosted.use(calve, **{"header.X-Realm": "north", "header.Content-Type": "application/json"})
    append(calve, [{"id": 1}])
    for request in hosted.proxy.seen(lambda request: "/oauth/" not in request.path):
        assert request.headers.get_all("X-Realm") == ["north"]
        assert len(request.headers.get_all("Content-Type", [])) <= 1


@pytest.mark.parametrize(("page_size", "pages"), [(None, 3), ("4", 2)])
def test_listings_follow_every_page(hosted, page_size, pages):
    names = list("abcde")
    for name in names:
        hosted.peer.create_namespace(name)
        hosted.peer.create_table(f"a.{name}", SCHEMA)
    catalog = hosted.catalog(**{"rest-page-size": page_size})
    assert sorted(catalog.list_namespaces()) == [(name,) for name in names]
    assert sorted(catalog.list_tables("a")) == [("a", name) for name in names]
    assert len(hosted.proxy.seen(lambda request: request.path.endswith("/tables"))) == pages


def test_a_page_token_that_repeats_ends_the_listing(hosted):
    page = json_reply({"namespaces": [["a"]], "next-page-token": "again"})
    rule = hosted.proxy.on(lambda r: r.path.endswith("/namespaces"), lambda *_: page, times=20)
    assert hosted.catalog().list_namespaces() == [("a",)]
    assert rule.uses == 2


@pytest.mark.parametrize("separator", ["%1F", "%2E"])
def test_odd_names_and_levels_are_encoded_once(hosted, reference_catalog, separator):
    server, outer, table_name = reference_catalog, "a b+c", "t é%41&?#"
    direct = load_catalog("default", uri=server.uri, **server.storage)
    catalog = hosted.catalog() if separator == "%1F" else direct
    namespace = (outer, "50%é")
    catalog.create_namespace((outer,))
    catalog.create_namespace(namespace)
    location = f"{hosted.bucket.root}/odd"
    catalog.create_table((*namespace, table_name), SCHEMA, location).append(pa.table({"id": [1]}))
    assert catalog.list_namespaces((outer,)) == [namespace]
    assert catalog.list_tables(namespace) == [(*namespace, table_name)]
    assert ids_of(catalog.load_table((*namespace, table_name))) == [1]
    assert hosted.peer_ids((*namespace, table_name)) == [1]


def test_null_properties_are_none(hosted):
    reply = json_reply({"namespace": ["db"], "properties": None})
    hosted.proxy.on(lambda request: request.path.endswith("/db"), lambda *_: reply)
    assert hosted.catalog().load_namespace_properties("db") == {}


def test_a_table_and_its_first_snapshot_come_in_one_commit(calve, hosted):
    calve.export("SELECT range AS id FROM range(3)", "PARTITION BY bucket(2, id) ORDER BY id")
    [commit] = commits(hosted)
    assert commit["requirements"] == [{"type": "assert-create"}]
    table = hosted.peer.load_table("db.t")
    assert (len(table.snapshots()), table.metadata.metadata_log) == (1, [])
    assert [str(field.transform) for field in table.spec().fields] == ["bucket[2]"]
    assert [field.source_id for field in table.sort_order().fields] == [1]
    assert hosted.peer_ids() == [0, 1, 2]


def test_a_failed_first_write_leaves_no_table(calve, hosted):
    query = "SELECT if(range < 300000, range, error('broken')) AS id FROM range(400000)"
    calve.refuses("sql", export_statement(query), saying=["broken"])
    assert not hosted.peer.table_exists("db.t")
    assert hosted.bucket.keys() == []


def test_the_first_commit_to_a_branch_requires_that_it_is_absent(calve, hosted):
    hosted.peer.create_namespace("db")
    hosted.peer.create_table("db.t", SCHEMA, f"{hosted.bucket.root}/t")
    append(calve, [{"id": 1}])
    [commit] = commits(hosted)
    absent = {"type": "assert-ref-snapshot-id", "ref": "main", "snapshot-id": None}
    assert absent in commit["requirements"]
    assert "assert-table-uuid" in [each["type"] for each in commit["requirements"]]


@pytest.mark.parametrize("is_advertised", [False, True])
def test_a_conflict_is_rebased_and_shares_no_idempotency_key(calve, hosted, is_advertised):
    def let_another_win(request, forward):
        hosted.peer.load_table("db.t").append(pa.table({"id": [2]}))
        return forward(request)

    hosted.front.config = {"idempotency-key-lifetime": "PT30M"} if is_advertised else {}
    append(calve, [{"id": 1}])
    hosted.proxy.on(is_commit, let_another_win, times=1)
    append(calve, [{"id": 3}])
    assert [request.reply.status for request in hosted.proxy.seen(is_commit)] == [200, 409, 200]
    assert hosted.peer_ids() == [1, 2, 3]
    keyed = hosted.proxy.seen(lambda request: "Idempotency-Key" in request.headers)
    keys = {request.headers["Idempotency-Key"] for request in keyed}
    assert len(keys) == (len(keyed) if is_advertised else 0)


@pytest.mark.parametrize("earlier", [[], [0]], ids=["create", "commit"])
@pytest.mark.parametrize("has_landed", [True, False], ids=["landed", "not landed"])
@pytest.mark.parametrize("status", [500, 502, 503, 504, None])
def test_a_commit_without_a_clear_answer_counts_once(calve, hosted, status, has_landed, earlier):
    def garble(request, forward):
        if has_landed:
            forward(request)
        return status and Reply(status, b"<html>Gateway trouble</html>")

    append(calve, [{"id": n} for n in earlier])
    rule = hosted.proxy.on(is_commit, garble, times=1)
    done, reply = attempt(calve, [{"id": 1}], "--write-key", "k")
    assert rule.uses == 1
    if has_landed or done.returncode == 0:
        assert reply["result"]["rowsWritten"] == 1
    else:
        assert (done.returncode, reply["error"]["kind"]) == (75, "commit_unknown")
        assert len(hosted.bucket.data_keys()) == len(earlier) + 1
    append(calve, [{"id": 1}], "--write-key", "k")
    assert hosted.peer_ids() == [*earlier, 1]


def test_a_commit_that_lands_late_finds_its_files(calve, hosted):
    append(calve, [{"id": 0}])
    hosted.proxy.on(is_commit, lambda *_: Reply(504))
    done, reply = attempt(calve, [{"id": 1}], "--retries", "0", "--set", "max-retries=0")
    assert (done.returncode, reply["error"]["kind"]) == (75, "commit_unknown")
    assert hosted.front.answer(hosted.proxy.seen(is_commit)[1]).status == 200
    assert hosted.peer_ids() == [0, 1]


@pytest.mark.parametrize("status", [429, 503])
def test_a_busy_catalog_is_asked_again(calve, hosted, status):
    append(calve, [{"id": 1}])
    rule = hosted.proxy.on(lambda r: r.path.endswith("/tables/t"), lambda *_: Reply(status), 2)
    assert (calve.ids(), rule.uses) == ([1], 2)


def test_a_reply_that_is_not_the_protocols_is_an_error(hosted):
    hosted.proxy.on(lambda r: r.path.endswith("/tables/t"), lambda *_: Reply(200, b"<html>"))
    with pytest.raises(exceptions.CalveError, match=str(hosted.proxy.port)):
        hosted.catalog().load_table("db.t")
