"""Who may do what."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest
import requests
from support.served import SCHEMA, Api, fresh_name, log_in, new_view, set_properties

ROLES = ["reader", "writer", "admin"]
EXCHANGE = "urn:ietf:params:oauth:grant-type:token-exchange"


def every_route(admin):
    """Furnishes the namespace. Gives each route, in an order that works, its role and its body."""
    admin.create()
    admin.call("POST", "~/views", new_view("v"))
    table_file = admin.create("dropped")["metadata-location"]
    view_file = admin.call("POST", "~/views", new_view("gone"))["metadata-location"]
    admin.call("DELETE", "~/tables/dropped")
    admin.call("DELETE", "~/views/gone")
    change = {"requirements": [], "updates": [set_properties(a="b")]}
    name = admin.identifier
    admin.create("u")
    plan = admin.call("POST", "~/tables/t/plan", {})["plan-id"]
    table, view = "{namespace}/tables/{table}", "{namespace}/views/{view}"
    return {
        "GET namespaces": ("reader", None),
        "GET {namespace}": ("reader", None),
        "HEAD {namespace}": ("reader", None),
        "GET {namespace}/tables": ("reader", None),
        "GET {namespace}/views": ("reader", None),
        f"GET {table}": ("reader", None),
        f"HEAD {table}": ("reader", None),
        f"GET {table}/credentials": ("reader", None),
        f"POST {table}/metrics": ("reader", {"report-type": "scan-report"}),
        f"POST {table}/plan": ("reader", {}),
        f"GET {table}/plan/{{plan-id}}": ("reader", plan),
        f"POST {table}/tasks": ("reader", {"plan-task": f"{plan}/1"}),
        f"DELETE {table}/plan/{{plan-id}}": ("reader", plan),
        f"POST {table}/sign": ("reader", {"region": "r", "uri": "", "method": "PATCH"}),
        f"POST {table}/unregister": ("writer", None),
        f"GET {view}": ("reader", None),
        f"HEAD {view}": ("reader", None),
        "POST namespaces": ("writer", {"namespace": [*admin.levels, "inner"]}),
        "POST {namespace}/tables": ("writer", {"name": "new", "schema": SCHEMA}),
        "POST {namespace}/register": ("writer", {"name": "r", "metadata-location": table_file}),
        f"POST {table}": ("writer", change),
        "POST transactions/commit": (
            "writer",
            {"table-changes": [change | {"identifier": name("t")}]},
        ),
        "POST tables/rename": ("writer", {"source": name("new"), "destination": name("newer")}),
        f"DELETE {table}": ("writer", None),
        "POST {namespace}/views": ("writer", new_view("w")),
        "POST {namespace}/register-view": ("writer", {"name": "x", "metadata-location": view_file}),
        f"POST {view}": ("writer", change),
        "POST views/rename": ("writer", {"source": name("w"), "destination": name("y")}),
        f"DELETE {view}": ("writer", None),
        "POST {namespace}/properties": ("admin", {"updates": {"a": "b"}}),
        "DELETE {namespace}": ("admin", None),
    }


def try_route(caller, route, body):
    method, path = route.split()
    if route == "DELETE {namespace}":
        caller = caller.within(f"{caller.namespace}.inner")
    if "{plan-id}" in path:
        path, body = path.replace("{plan-id}", body), None
    table = "u" if route.endswith("/unregister") else "t"
    return caller.send(method, path.format(namespace="~", table=table, view="v"), body)


def contents(admin):
    spaces = admin.call("GET", "namespaces", params={"parent": admin.namespace})
    tables = [admin.load(name) for name in admin.names()]
    views = [admin.call("GET", f"~/views/{name}") for name in admin.names("views")]
    return admin.call("GET", "~"), spaces, tables, views


def test_the_tests_know_every_route(api):
    spelled = {
        each.replace("/v1/{prefix}/", "").replace("namespaces/{", "{")
        for each in api.call("GET", "/v1/config")["endpoints"]
    }
    assert spelled == set(every_route(api))


@pytest.mark.parametrize("is_limited", [False, True])
@pytest.mark.parametrize("role", ROLES)
def test_every_route_with_every_role(api, role, is_limited):
    caller = api.as_new(role, *[api.namespace] * is_limited)
    for route, (needed, body) in every_route(api).items():
        is_allowed = ROLES.index(role) >= ROLES.index(needed)
        before = None if is_allowed else contents(api)
        status = try_route(caller, route, body).status_code
        # A table on a disk has nothing to sign, so that request only gets past the role's check.
        passed = [400] if route.endswith("/sign") else [200, 204]
        assert status in (passed if is_allowed else [403]), route
        assert is_allowed or contents(api) == before


@pytest.mark.parametrize("token", [None, "wrong"])
def test_nothing_but_health_is_open(api, token):
    stranger, routes = replace(api, token=token), every_route(api)
    before = contents(api)
    for route, (_, body) in routes.items():
        reply = try_route(stranger, route, body)
        assert (reply.status_code, reply.headers["WWW-Authenticate"]) == (401, "Bearer"), route
    for path in ("/v1/config", "/api/catalog/v1/config", "/metrics", "/", "/nothing"):
        assert stranger.call("GET", path, status=401)["type"] == "NotAuthorizedException"
    assert stranger.call("GET", "/health") == {"status": "ok"}
    assert contents(api) == before


def test_no_route_leads_into_another_namespace(api):
    # Its own namespace is the beginning of the other's name.
    outsider, routes = api.as_new("admin", api.namespace[:-1]), every_route(api)
    before = contents(api)
    del routes["GET namespaces"]
    for route, (_, body) in routes.items():
        assert try_route(outsider, route, body).status_code == 403, route
    assert contents(api) == before


def test_renames_and_transactions_need_every_namespace(api):
    other = api.in_new()
    api.create()
    other.create()
    writer = api.as_new("writer", api.namespace)
    for source, destination in ((api, other), (other, api)):
        names = {"source": source.identifier("t"), "destination": destination.identifier("u")}
        writer.call("POST", "tables/rename", names, 403)
    changes = [
        {"identifier": each.identifier("t"), "updates": [set_properties(a="b")]}
        for each in (api, other)
    ]
    writer.call("POST", "transactions/commit", {"table-changes": changes}, 403)
    assert api.metadata()["properties"] == other.metadata()["properties"] == {}


def test_listings_show_only_what_the_caller_may_see(disk_admin):
    top = disk_admin.in_new(note="private")
    own, sibling = (top.in_new(f"{top.namespace}.{name}") for name in ("own", "sibling"))
    inner = top.in_new(f"{own.namespace}.inner")
    for each in (top, own, sibling, inner):
        each.create()
    top.call("POST", "~/views", new_view("v"))
    reader = top.as_new("reader", own.namespace)

    def children(parent):
        return reader.call("GET", "namespaces", params={"parent": "\x1f".join(parent)})

    assert children([])["namespaces"] == [top.levels]
    assert children(top.levels)["namespaces"] == [own.levels]
    assert children(own.levels)["namespaces"] == [inner.levels]
    assert (reader.names(), reader.names("views")) == ([], [])
    assert reader.call("GET", "~")["properties"] == {}
    assert reader.within(own.namespace).names() == reader.within(inner.namespace).names() == ["t"]
    # What exists cannot be told from what does not.
    for hidden in (reader, reader.within(sibling.namespace), reader.within(fresh_name())):
        hidden.load("t", status=403)
        hidden.load("missing", status=403)


@pytest.mark.parametrize("scope", ["PRINCIPAL_ROLE:ALL", "catalog", "admin", ""])
def test_no_scope_widens_the_role(api, scope):
    reply = log_in(api.server.uri, api.server.add(fresh_name(), "reader"), scope=scope)
    assert (reply.json()["token_type"], reply.json()["expires_in"]) == ("bearer", 3600)
    assert reply.headers["Cache-Control"] == "no-store"
    reader = replace(api, token=reply.json()["access_token"])
    assert reader.names() == []
    reader.create(status=403)


def test_basic_login_and_token_exchange(api):
    url = f"{api.server.uri}/api/catalog/v1/oauth/tokens"
    login = tuple(api.server.add(fresh_name(), "reader").split(":"))
    first = requests.post(url, {"grant_type": "client_credentials"}, auth=login).json()
    second = requests.post(url, {"grant_type": EXCHANGE, "subject_token": first["access_token"]})
    reader = replace(api, token=second.json()["access_token"])
    assert reader.names() == []
    reader.create(status=403)
    assert requests.post(url, {"grant_type": EXCHANGE, "subject_token": "x"}).status_code == 401
    other = requests.post(url, {"grant_type": "password"}, auth=login)
    assert (other.status_code, other.json()["error"]) == (400, "unsupported_grant_type")


@pytest.mark.parametrize("command", ["rotate", "remove"])
def test_a_secret_and_its_tokens_end_at_once(api, command):
    name, server = fresh_name(), api.server
    old = server.add(name, "reader")
    reader = api.logged_in(old)
    assert reader.names() == []
    new = server.principal(command, name) or server.add(name, "reader")
    reader.call("GET", "~/tables", status=401)
    assert log_in(server.uri, old).json()["error"] == "invalid_client"
    exchange = log_in(server.uri, ":", grant_type=EXCHANGE, subject_token=reader.token)
    assert exchange.status_code == 401
    assert api.logged_in(new).names() == []


def test_a_token_expires(serve):
    reader = serve("--warehouse", "lake", "--token-seconds", 600).as_new("reader")
    with closing(sqlite3.connect(reader.server.directory / "state.db", autocommit=True)) as state:
        for seconds, status in ((300, 200), (301, 401)):
            state.execute("UPDATE calve_tokens SET expires_ms = expires_ms - ?", [seconds * 1000])
            reader.call("GET", "namespaces", status=status)


def test_failed_logins_are_limited(api):
    name, uri = fresh_name(), api.server.uri
    right = api.server.add(name, "reader")
    reader = api.logged_in(right)
    statuses = []
    while 429 not in statuses and len(statuses) < 100:
        statuses.append(log_in(uri, f"{name}:guess").status_code)
    assert statuses[:10] == [401] * 10
    assert statuses[-1] == 429
    # The right secret must not stand out among guesses.
    refused = log_in(uri, right)
    assert (refused.status_code, int(refused.headers["Retry-After"]) > 0) == (429, True)
    assert reader.names() == api.as_new("reader").names() == []


def test_secrets_and_tokens_are_neither_stored_nor_logged(api):
    credential = api.server.add(fresh_name(), "reader")
    reader = api.logged_in(credential)
    secret = credential.partition(":")[2]
    reader.call("GET", f"~/tables?secret={secret}")
    assert log_in(api.server.uri, f"{secret}:{secret}").status_code == 401
    kept = b"".join(file.read_bytes() for file in api.server.directory.glob("state.db*"))
    assert credential.partition(":")[0].encode() in kept
    for text in (secret, reader.token):
        assert text.encode() not in kept
        assert text not in api.server.log()


def test_anonymous_callers_get_the_role_of_the_flag(serve):
    anyone = serve("--warehouse", "lake", "--anonymous", "reader")
    anyone.as_new("writer").in_new("db").create()
    assert anyone.names() == ["t"]
    anyone.create("u", status=403)
    Api(anyone.server, "wrong").load(status=401)


def test_the_principal_command(calve):
    [added] = calve.rows("principal", "add", "ana", "--role", "reader", "--namespace", "a.b")
    assert (added["client_id"], len(added["client_secret"])) == ("ana", 48)
    calve.run("principal", "add", "bo", "--role", "admin")
    assert calve.rows("principal", "list") == [
        {"name": "ana", "role": "reader", "namespaces": "a.b"},
        {"name": "bo", "role": "admin", "namespaces": None},
    ]
    calve.refuses("principal", "add", "ana", "--role", "admin", saying=["rotate"])
    calve.refuses("principal", "add", "a:b", "--role", "admin", saying=["name"])
    calve.refuses("principal", "add", "cy", "--role", "owner", status=2)
    calve.refuses("principal", "rotate", "anna", saying=["did you mean 'ana'"])
    calve.run("principal", "remove", "ana")
    assert [row["name"] for row in calve.rows("principal", "list")] == ["bo"]
    with closing(sqlite3.connect(calve.directory / "calve-state.db", autocommit=True)) as state:
        state.execute("UPDATE calve_state SET version = 3")
    calve.refuses("principal", "list", saying=["newer calve"])
