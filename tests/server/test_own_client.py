"""calve as a client of its own server, behind a proxy that changes what the server says."""

import json

import pyarrow as pa
import pytest
from calve.catalog import load_catalog
from calve.exceptions import CalveError
from services.front.catalog import is_commit
from services.front.replies import json_reply
from services.http_proxy import HttpProxy


@pytest.fixture
def proxy(api):
    with HttpProxy(int(api.server.uri.rpartition(":")[2])) as started:
        yield started


def add_to_reply(proxy, ending, **members):
    def act(request, forward):
        return json_reply(json.loads(forward(request).body) | members)

    proxy.on(lambda request: request.path.endswith(ending), act)


def test_the_configuration_may_give_headers_and_a_token(api, proxy):
    token = api.as_new("reader").token
    defaults = {"header.X-Zone": "theirs", "header.X-Rack": "theirs"}
    add_to_reply(proxy, "/config", defaults=defaults, overrides={"token": token})
    catalog = load_catalog("c", uri=proxy.url, token=api.token, **{"header.X-Rack": "ours"})
    assert catalog.list_tables(api.namespace) == []
    sent = [proxy.requests[-1].headers[name] for name in ("X-Zone", "X-Rack", "Authorization")]
    assert sent == ["theirs", "ours", f"Bearer {token}"]


@pytest.mark.parametrize(("ending", "member"), [("/tables/t", "config"), ("/config", "overrides")])
def test_a_table_whose_scans_the_catalog_must_plan_is_not_planned_here(api, proxy, ending, member):
    api.create()
    add_to_reply(proxy, ending, **{member: {"scan-planning-mode": "server"}})
    table = load_catalog("c", uri=proxy.url, token=api.token).load_table((api.namespace, "t"))
    table.append(pa.table({"id": [1]}))
    assert table.scan().to_arrow()["id"].to_pylist() == [1]
    assert any(request.target.endswith("/plan") for request in proxy.requests)

    add_to_reply(
        proxy, "/config", endpoints=["GET /v1/{prefix}/namespaces/{namespace}/tables/{table}"]
    )
    table = load_catalog("c", uri=proxy.url, token=api.token).load_table((api.namespace, "t"))
    with pytest.raises(CalveError, match="insists on planning"):
        table.scan().to_arrow()


def test_a_resent_commit_that_conflicts_with_its_first_copy_counts_once(api, proxy):
    def forget_the_key(request, forward):
        del request.headers["Idempotency-Key"]
        statuses.append((reply := forward(request)).status)
        return reply if len(statuses) > 1 else None

    statuses = []
    api.create()
    table = load_catalog("c", uri=proxy.url, token=api.token).load_table((api.namespace, "t"))
    proxy.on(is_commit, forget_the_key)
    table.append(pa.table({"id": [1]}))
    assert statuses == [200, 409]
    assert table.refresh().scan().to_arrow()["id"].to_pylist() == [1]
