"""Oversized and malformed requests get a 4xx, and damage nothing."""

import copy
import json
import random
import socket
from pathlib import Path

import pytest
from services.process import HOST
from support.served import (
    ID,
    SCHEMA,
    action,
    add_snapshot,
    fresh_name,
    main_is,
    new_view,
    set_properties,
    view_version,
)

ODD_VALUES = [None, True, -1, 0, 2**31, 2**63, -(2**63), 2**70, 1.5, 1e300, [], {}, [None], [[]]]
ODD_VALUES += ["", " ", "..", "a\0b", "x" * 300, "é/\x1f", "struct", "fixed[", {"type": "list"}]


def raw_status(api, request):
    with socket.create_connection((HOST, api.server.port), timeout=120) as connection:
        connection.sendall(request.replace(b"TOKEN", api.token.encode()))
        connection.shutdown(socket.SHUT_WR)
        return int(connection.makefile("rb").readline().split()[1])


def test_oversized_requests(api):
    large = b" " * (17 << 20)
    api.call("POST", "namespaces", status=413, data=large)
    api.call("POST", "namespaces", status=413, data=iter([large]))
    api.call("POST", "/v1/oauth/tokens", status=413, data=large[:20_000])
    api.call("GET", "namespaces?" + "x" * 9000, status=414)
    api.call("GET", "namespaces", status=400, headers={"X-Long": "x" * 9000})
    api.call("POST", "/" + "x" * 8000, {}, 404)
    assert api.names() == []


@pytest.mark.parametrize(
    "body", [b"", b"{", b"[]", b"null", b"\xff", b"[" * 99_999, b"1e999", b"{}"], ids=range(8)
)
def test_bodies_that_are_no_request(api, body):
    api.create()
    for path in ("namespaces", "~/tables", "~/tables/t", "~/views", "transactions/commit"):
        api.call("POST", path, status=400, data=body)
    assert api.send("POST", "/v1/oauth/tokens", data=body[:999]).status_code == 400


def test_a_malformed_request_is_described_in_plain_words(api):
    for body, why in [
        (b"{}", "it lacks the member 'namespace'"),
        (b'{"namespace": 1}', "a value in its JSON has the wrong type or size"),
    ]:
        error = api.call("POST", "namespaces", status=400, data=body)
        assert error["message"] == f"the request is malformed: {why}"


@pytest.mark.parametrize(
    "path",
    [
        "namespaces/%FF",
        "namespaces/a%00",
        "namespaces/a%1F",
        "namespaces?parent=%FF",
        "~/tables/%" + "FF",
        "~/tables/" + "x" * 256,
        "~/tables/t?snapshots=some",
        "namespaces//tables",
    ],
    ids=range(8),
)
def test_paths_that_name_nothing(api, path):
    api.create()
    api.call("GET", path, status=400)


def test_what_is_not_http(api):
    post = b"POST /v1/namespaces HTTP/1.1\r\nAuthorization: Bearer TOKEN\r\n"
    for request in [
        b"\x16\x03\x01 hello\r\n\r\n",
        b"GET /health HTTP/9\r\n\r\n",
        b"GET /\xff\x1b HTTP/1.1\r\n\r\n",
        post + b"\r\n",
        post + b"Content-Length: many\r\n\r\n{}",
        post + b"Content-Length: 2\r\nTransfer-Encoding: chunked\r\n\r\n{}",
        post + b"Transfer-Encoding: chunked\r\n\r\nzz\r\n",
        post + b"Content-Length: 2\r\nContent-Encoding: gzip\r\n\r\n{}",
        post + b"Content-Length: 2\r\nContent-Type: multipart/form-data; boundary=x\r\n\r\n{}",
    ]:
        assert 400 <= raw_status(api, request) < 500, request
    assert "\x1b" not in api.server.log()


def places_in(document):
    """Each list or object within, with each of its keys."""
    keys = range(len(document)) if isinstance(document, list) else list(document)
    for key in keys:
        yield document, key
        if isinstance(document[key], list | dict):
            yield from places_in(document[key])


def mutated(body, chance):
    body = copy.deepcopy(body)
    places = list(places_in(body))
    holder, key = chance.choice(places)
    donor, donor_key = chance.choice(places)
    if chance.random() < 0.15:
        del holder[key]
    else:
        holder[key] = copy.deepcopy(chance.choice([*ODD_VALUES, *[donor[donor_key]] * 4]))
    return body


def valid_requests(api, table):
    tags = {"type": "list", "element-id": 3, "element": "string", "element-required": False}
    schema = SCHEMA | {"fields": [ID, ID | {"id": 2, "name": "tags", "type": tags}]}
    source = {"source-id": 1, "transform": "bucket[4]"}
    spec = {"spec-id": 1, "fields": [source | {"field-id": 1000, "name": "part"}]}
    order = {"order-id": 1, "fields": [source | {"direction": "asc", "null-order": "nulls-last"}]}
    location, head = table["location"], table["last-sequence-number"]
    statistics = {"snapshot-id": 1, "statistics-path": f"{location}/s", "file-size-in-bytes": 1}
    change = {
        "identifier": api.identifier("t"),
        "requirements": [{"type": "assert-table-uuid", "uuid": table["table-uuid"]}],
        "updates": [
            action("add-schema", schema=schema),
            action("set-current-schema", schema_id=-1),
            action("add-spec", spec=spec),
            action("set-default-spec", spec_id=-1),
            action("add-sort-order", sort_order=order),
            action("set-default-sort-order", sort_order_id=-1),
            action("set-partition-statistics", partition_statistics=statistics),
            action("set-location", location=location),
            action("remove-snapshots", snapshot_ids=[0]),
            set_properties(a="b"),
        ],
    }
    appending = {
        "requirements": [main_is(table["refs"].get("main", {}).get("snapshot-id"))],
        "updates": add_snapshot(location, head + 1),
    }
    replacing = [
        action("add-view-version", view_version=view_version(fresh_name())),
        action("set-current-view-version", view_version_id=-1),
    ]
    definition = {"schema": schema, "partition-spec": spec, "write-order": order}
    name, properties = {"name": fresh_name()}, {"properties": {"format-version": "2"}}
    return [
        ("namespaces", {"namespace": [api.namespace, fresh_name()]} | properties),
        ("~/properties", {"updates": {"a": "b"}, "removals": ["c"]}),
        ("~/tables", name | definition | properties | {"stage-create": False}),
        ("~/tables/t", change),
        ("~/tables/t", appending),
        ("transactions/commit", {"table-changes": [change]}),
        ("~/register", name | {"metadata-location": f"{location}/x", "overwrite": True}),
        ("tables/rename", {"source": api.identifier("x"), "destination": api.identifier("y")}),
        ("~/views", new_view(fresh_name())),
        ("~/views/v", {"requirements": [], "updates": replacing}),
    ]


@pytest.mark.parametrize("state", ["sqlite", "postgres"])
def test_mutated_requests_never_fail_the_server(request, serve, state):
    is_sqlite = state == "sqlite"
    uri = "state.db" if is_sqlite else request.getfixturevalue("postgres_database").uri
    anyone = serve("--warehouse", "lake", "--anonymous", "admin", state=uri)
    chance, statuses = random.Random(state), set()
    for _ in range(8 if is_sqlite else 3):
        api = anyone.in_new()
        table = api.create()["metadata"]
        api.call("POST", "~/views", new_view("v"))
        for _ in range(15):
            for path, body in valid_requests(api, table):
                reply = api.send("POST", path, body := mutated(body, chance))
                assert reply.status_code < 500, (path, body, reply.text)
                statuses.add(reply.status_code)
            loaded = api.load()
            table = json.loads(Path(loaded["metadata-location"]).read_text())
            assert table == loaded["metadata"]
    assert statuses >= {200, 204, 400, 404, 409}
    # With nothing in its memory, a server can still read all that was accepted.
    fresh = serve(
        "--warehouse", "lake", "--anonymous", "admin", state=uri, directory=api.server.directory
    )
    for [namespace] in fresh.call("GET", "namespaces")["namespaces"]:
        api = fresh.within(namespace)
        for name in api.names():
            api.load(name)
