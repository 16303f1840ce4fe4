"""Configuration, namespaces, tables, views, pages, ETags and idempotency keys."""

import json
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pytest
from support.served import (
    ID,
    SCHEMA,
    Api,
    action,
    add_snapshot,
    fresh_name,
    main_is,
    new_view,
    pyiceberg,
    set_properties,
    view_version,
)


def new_key():
    return {"Idempotency-Key": str(uuid.uuid4())}


def test_the_name_is_the_warehouse_and_an_optional_prefix(serve):
    api = serve("--warehouse", "lake", "--name", "our lake", "--anonymous", "reader")
    for base in ("", "/api/catalog"):
        config = api.call("GET", f"{base}/v1/config?warehouse=our+lake")
        assert config["overrides"] == {"prefix": "our%20lake"}
        assert config["idempotency-key-lifetime"] == "PT30M"
        for prefix in ("", "our%20lake/"):
            assert api.call("GET", f"{base}/v1/{prefix}namespaces")["namespaces"] == []
    assert "our lake" in api.call("GET", "/v1/config?warehouse=other", status=404)["message"]
    api.call("GET", "/v1/other/namespaces", status=404)
    api.call("PUT", "/v1/namespaces", status=405)


def test_namespace_properties(disk_admin):
    api = disk_admin.in_new(a="1", b="2")
    reply = api.call("POST", "~/properties", {"updates": {"a": "3"}, "removals": ["b", "c"]})
    assert reply == {"updated": ["a"], "removed": ["b"], "missing": ["c"]}
    api.call("POST", "~/properties", {"updates": {"a": "4"}, "removals": ["a"]}, 422)
    for unfit in ("x" * 1001, "x\0y"):
        api.call("POST", "~/properties", {"updates": {"a": unfit}}, 400)
    assert api.call("GET", "~") == {"namespace": api.levels, "properties": {"a": "3"}}
    api.call("POST", "~/properties", {"removals": ["a"]})
    assert api.call("GET", "~")["properties"] == {}


def test_errors_have_the_types_of_the_protocol(api):
    api.create()
    api.call("POST", "~/views", new_view("v"))
    missing = api.within(fresh_name())
    errors = {
        "NoSuchNamespaceException": [
            missing.call("GET", "~", status=404),
            missing.call("GET", "~/views", status=404),
            missing.call("DELETE", "~", status=404),
            missing.create(status=404),
        ],
        "NoSuchTableException": [
            api.load("v", status=404),
            api.call("DELETE", "~/tables/v", status=404),
            api.rename("u", "w", status=404),
        ],
        "NoSuchViewException": [
            api.call("GET", "~/views/t", status=404),
            api.call("DELETE", "~/views/t", status=404),
        ],
        "AlreadyExistsException": [
            api.call("POST", "namespaces", {"namespace": api.levels}, 409),
            api.create("t", 409),
            api.create("v", 409),
            api.call("POST", "~/views", new_view("t"), 409),
            api.rename("t", "v", status=409),
            api.rename("v", "t", "views", status=409),
        ],
        "NamespaceNotEmptyException": [api.call("DELETE", "~", status=409)],
    }
    for kind, some in errors.items():
        assert [error["type"] for error in some] == [kind] * len(some)


@pytest.mark.parametrize("name", ["a b", "a+b", "a/b", "a.b", "50%", "a?b#c", "é😀", "../x"])
def test_odd_names(api, name):
    location = api.create(name)["metadata"]["location"]
    assert Path(location).parent == api.server.directory / "lake" / api.namespace
    peer = pyiceberg(api.server, api.server.add(fresh_name(), "reader"))
    assert peer.list_tables(api.namespace) == [(api.namespace, name)]
    assert peer.load_table((api.namespace, name)).location() == location


def test_java_sends_a_plus_for_a_space(api):
    inner = api.in_new(f"{api.namespace}.a b")
    created = inner.create("c d+")
    assert api.call("GET", f"namespaces/{api.namespace}%1Fa+b/tables/c+d%2B") == created


def test_a_dot_is_no_second_way_to_write_a_level(api):
    inner = api.in_new(f"{api.namespace}.inner")
    inner.create()
    dotted = f"namespaces/{inner.namespace}"
    api.call("POST", "namespaces", {"namespace": [f"{api.namespace}.other"]}, 400)
    api.call("POST", f"{dotted}/tables", {"name": "u", "schema": SCHEMA}, 404)
    for path in ("", "/tables", "/tables/t"):
        api.call("GET", dotted + path, status=404)
    assert inner.names() == ["t"]


def test_a_large_reply_is_compressed_on_request(api):
    api.create("small")
    properties = api.create(properties={"long": "x" * 50_000})["metadata"]["properties"]
    wish = {"Accept-Encoding": "zstd"}
    small, large = (
        api.send("GET", f"~/tables/{n}", headers=wish, stream=True) for n in ("small", "t")
    )
    assert (small.json()["metadata"]["schemas"], large.headers["Content-Encoding"]) == (
        [SCHEMA],
        "zstd",
    )
    with pa.input_stream(pa.py_buffer(large.raw.read()), compression="zstd") as text:
        assert json.loads(text.read())["metadata"]["properties"] == properties


def test_a_new_table_is_numbered_afresh_and_keeps_its_names(api):
    fields = [ID | {"id": 7, "name": "_file", "required": True}, ID | {"id": 3, "name": "row"}]
    field = {"source-id": 3, "transform": "identity"}
    order = field | {"direction": "asc", "null-order": "nulls-first"}
    members = {
        "schema": SCHEMA | {"fields": fields, "identifier-field-ids": [7]},
        "partition-spec": {"fields": [field | {"name": "row"}]},
        "write-order": {"order-id": 1, "fields": [order]},
    }
    table = api.create(**members)["metadata"]
    [schema] = table["schemas"]
    assert [(each["id"], each["name"]) for each in schema["fields"]] == [(1, "_file"), (2, "row")]
    assert schema["identifier-field-ids"] == [1]
    assert table["partition-specs"][0]["fields"][0]["source-id"] == 2
    assert table["sort-orders"][0]["fields"][0]["source-id"] == 2


def test_register_can_overwrite(api):
    first = api.create()["metadata-location"]
    api.commit(set_properties(a="b"))
    api.register("t", first, 409)
    assert api.register("t", first, overwrite=True)["metadata"]["properties"] == {}
    assert api.load()["metadata-location"] == first


def test_a_view_loses_a_dialect_only_if_it_allows_that(api):
    api.call("POST", "~/views", new_view("v"))
    trino = {"representations": [{"type": "sql", "dialect": "trino", "sql": "SELECT 1"}]}
    updates = [
        action("add-view-version", view_version=view_version() | trino),
        action("set-current-view-version", view_version_id=-1),
    ]
    assert "dialect" in api.call("POST", "~/views/v", {"updates": updates}, 400)["message"]
    updates.append(set_properties(**{"replace.drop-dialect.allowed": "true"}))
    assert (
        api.call("POST", "~/views/v", {"updates": updates})["metadata"]["current-version-id"] == 2
    )


def test_a_view_keeps_its_versions(api):
    created = api.call("POST", "~/views", new_view("v"))
    own_uuid = [{"type": "assert-view-uuid", "uuid": created["metadata"]["view-uuid"]}]

    def change(*updates, requirements=own_uuid, status=None):
        body = {"requirements": requirements, "updates": updates}
        return api.call("POST", "~/views/v", body, status)

    def replacement(sql):
        return (
            action("add-schema", schema=SCHEMA | {"fields": [ID | {"name": "n"}]}),
            action("add-view-version", view_version=view_version(sql) | {"schema-id": -1}),
            action("set-current-view-version", view_version_id=-1),
        )

    view = change(*replacement("SELECT 2"), set_properties(a="1", b="2"))["metadata"]
    assert [each["version-id"] for each in view["version-log"]] == [1, 2]
    assert (view["current-version-id"], view["versions"][1]["schema-id"]) == (2, 1)
    change(set_properties(a="3"), requirements=[own_uuid[0] | {"uuid": "other"}], status=409)
    change(action("set-current-view-version", view_version_id=9), status=400)
    change(action("upgrade-format-version", format_version=2), status=400)
    latest = change(
        *replacement("SELECT 3"),
        set_properties(**{"version.history.num-entries": "2"}),
        action("remove-properties", removals=["b"]),
        action("set-location", location=view["location"] + "-moved"),
    )
    assert [each["version-id"] for each in latest["metadata"]["versions"]] == [2, 3]
    assert latest["metadata"]["properties"] == {"a": "1", "version.history.num-entries": "2"}
    assert latest["metadata-location"].startswith(view["location"] + "-moved/")
    api.rename("v", "w", "views")
    assert (api.names("views"), api.names()) == (["w"], [])
    assert api.call("GET", "~/views/w") == latest


@pytest.mark.parametrize("kind", ["tables", "views", "namespaces"])
def test_pages_skip_and_repeat_nothing(api, kind):
    def add(name):
        if kind == "namespaces":
            api.in_new(f"{api.namespace}.{name}")
        else:
            api.call("POST", f"~/{kind}", new_view(name))

    def page(**query):
        path = kind if kind == "namespaces" else f"~/{kind}"
        reply = api.call("GET", path, params={"parent": api.namespace} | query)
        names = [each["name"] for each in reply.get("identifiers", [])]
        return names + [each[-1] for each in reply.get("namespaces", [])], reply["next-page-token"]

    for name in "bcdef":
        add(name)
    names, token = page(pageToken="", pageSize=2)
    assert names == ["b", "c"]
    add("a")
    names, token = page(pageToken=token, pageSize=2)
    assert names == ["d", "e"]
    assert page(pageToken=token, pageSize=2) == (["f"], None)
    assert page() == (list("abcdef"), None)
    for query in ("pageSize=0", "pageSize=many", "pageToken=?"):
        api.call("GET", f"~/tables?{query}", status=400)


def test_an_etag_holds_until_the_table_changes(api):
    tag = api.send("POST", "~/tables", {"name": "t", "schema": SCHEMA}).headers["ETag"]
    known = {"If-None-Match": tag}
    unchanged = api.send("GET", "~/tables/t", headers=known)
    assert (unchanged.status_code, unchanged.content, unchanged.headers["ETag"]) == (304, b"", tag)
    api.load(status=200, headers=known, params={"snapshots": "refs"})
    api.commit(set_properties(a="b"))
    assert api.load(status=200, headers=known)["metadata"]["properties"] == {"a": "b"}


def test_a_repeated_idempotency_key_does_nothing_more(api):
    creating, committing, renaming, dropping = (new_key() for _ in range(4))
    table = api.create(headers=creating)["metadata"]
    assert api.create(headers=creating)["metadata"] == table
    updates = add_snapshot(table["location"], 1)

    def commit(_):
        caller = Api(api.server, api.token, api.namespace)
        return caller.commit(*updates, requirements=[main_is(None)], headers=committing)

    with ThreadPoolExecutor(4) as pool:
        assert len({reply["metadata-location"] for reply in pool.map(commit, range(4))}) == 1
    api.commit(*updates, requirements=[main_is(None)], status=409)
    api.commit(set_properties(a="b"), headers=committing, status=422)
    for _ in range(2):
        api.rename("t", "u", headers=renaming)
    api.call("DELETE", "~/tables/u", headers=dropping)
    api.create("u")
    api.call("DELETE", "~/tables/u", headers=dropping)
    assert api.names() == ["u"]


def test_a_key_keeps_a_refusal_and_belongs_to_one_principal(api):
    key = new_key()
    api.call("DELETE", "~/tables/t", status=404, headers=key)
    api.create()
    api.call("DELETE", "~/tables/t", status=404, headers=key)
    api.as_new("writer").call("DELETE", "~/tables/t", headers=key)
    assert api.names() == []
