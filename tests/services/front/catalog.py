"""The proxy itself: a base path, a prefix, a warehouse, pages, logins and table credentials."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from http.client import HTTPConnection
from typing import Any
from urllib.parse import unquote_plus, urlencode

from ..http_proxy import HttpProxy, Reply, Request, everything
from ..process import HOST
from .logins import Signatures, Tokens
from .replies import error_reply, json_reply

BASE = "/api/catalog"
CREDENTIALS = "GET /v1/{prefix}/namespaces/{namespace}/tables/{table}/credentials"
Document = dict[str, Any]


def is_commit(request: Request) -> bool:
    """Whether it creates or changes a table."""
    is_table = re.search(r"/namespaces/[^/]+/tables(/[^/]+)?$", request.target)
    return bool(
        request.method == "POST" and is_table and not json.loads(request.body).get("stage-create")
    )


@dataclass
class Front:
    """Tests change the fields, and add faults to `proxy`, which is what clients talk to."""

    target_port: int
    proxy: HttpProxy
    warehouse: str = "plant lake"
    needs_warehouse: bool = True
    prefix: str = "tenants/7"
    page_size: int = 2
    login: Tokens | Signatures | None = None
    is_read_only: bool = False
    lists_credentials_endpoint: bool = True
    # More members of the reply to /v1/config.
    config: Document = field(default_factory=dict)
    # Where new tables go, if not in the reference server's own warehouse.
    root: str | None = None
    # From a table's location, more members of the reply that loads it.
    vend: Callable[[str], Document] | None = None
    # Answers to further paths under `BASE`, for callers that are logged in.
    routes: dict[str, Callable[[Request], Reply]] = field(default_factory=dict)

    @property
    def uri(self) -> str:
        return self.proxy.url + BASE

    def table_url(self, namespace: str, table: str) -> str:
        return f"{self.uri}/v1/{self.prefix}/namespaces/{namespace}/tables/{table}"

    def answer(self, request: Request, *_: object) -> Reply:
        path = request.target.partition("?")[0]
        if path == f"{BASE}/v1/oauth/tokens" and isinstance(self.login, Tokens):
            return self.login.grant(request)
        if refusal := self.login and self.login.refusal(request):
            return refusal
        if request.body and request.headers.get_all("Content-Type") != ["application/json"]:
            return error_reply(415, "BadRequestException", "Send JSON, and say so once")
        if route := self.routes.get(path.removeprefix(BASE)):
            return route(request)
        if path == f"{BASE}/v1/config":
            return self._configure(request)
        before, _, resource = path.partition(f"{BASE}/v1/{self.prefix}/")
        if before:
            return error_reply(400, "BadRequestException", f"No route for {path}")
        if self.is_read_only and request.method not in ("GET", "HEAD"):
            return error_reply(403, "ForbiddenException", "The principal lacks a privilege")
        return self.relay(request, resource)

    def _configure(self, request: Request) -> Reply:
        warehouse = request.query.get("warehouse")
        if warehouse is None and self.needs_warehouse:
            return error_reply(400, "BadRequestException", "Please name a warehouse")
        if warehouse not in (None, self.warehouse):
            return error_reply(404, "NoSuchWarehouseException", "Unable to find it")
        theirs = json.loads(self.call("GET", "/v1/config").body)
        endpoints = [each for each in theirs["endpoints"] if each != CREDENTIALS]
        endpoints += [CREDENTIALS] * self.lists_credentials_endpoint
        ours = {"defaults": {}, "overrides": {"prefix": self.prefix}, "endpoints": endpoints}
        return json_reply(self.configured(ours | self.config))

    def configured(self, config: Document) -> Document:
        return config

    def relay(self, request: Request, resource: str) -> Reply:
        if self.lists_credentials_endpoint and re.search("/tables/[^/]+/credentials$", resource):
            reply = Front.relay(self, request, resource.removesuffix("/credentials"))
            vended = json.loads(reply.body).get("storage-credentials", [])
            return json_reply({"storage-credentials": vended}) if reply.status == 200 else reply
        body = json.loads(request.body) if request.body else None
        if body and self.root and (creation := re.fullmatch("namespaces/(.+)/tables", resource)):
            place = f"{self.root}/{unquote_plus(creation[1])}/{body['name']}"
            body["location"] = body.get("location") or place
        # This catalog leaves levels joined by the default separator; the server has its own.
        query = {key: value for key, value in request.query.items() if not key.startswith("page")}
        if "parent" in query:
            query["parent"] = query["parent"].replace("\x1f", ".")
        target = f"/v1/{resource.replace('%1F', '%2E')}?{urlencode(query)}"
        reply = self.call(request.method, target, body)
        if reply.status != 200 or not reply.body:
            return reply
        document = json.loads(reply.body)
        # The reply to a commit carries no credentials.
        if "metadata" in document and self.vend and "updates" not in (body or {}):
            document |= self.vend(document["metadata"]["location"])
        return json_reply(self._page(document, request))

    def call(self, method: str, target: str, body: Document | None = None) -> Reply:
        headers = {"Content-Type": "application/json"}
        with closing(HTTPConnection(HOST, self.target_port)) as server:
            server.request(method, target, body and json.dumps(body), headers)
            reply = server.getresponse()
            return Reply(reply.status, reply.read(), headers)

    def _page(self, document: Document, request: Request) -> Document:
        for member in {"namespaces", "identifiers"} & document.keys():
            # The token holds characters that a query must escape.
            first = int(request.query.get("pageToken", "").removeprefix("at +&=") or 0)
            end = first + int(request.query.get("pageSize", self.page_size))
            token = f"at +&={end}" if end < len(document[member]) else None
            return {member: document[member][first:end], "next-page-token": token}
        return document


@contextmanager
def start(target_port: int, kind: type[Front] = Front) -> Iterator[Front]:
    with HttpProxy() as inner, HttpProxy(inner.port) as outer:
        front = kind(target_port, outer)
        inner.on(everything, front.answer)
        yield front
