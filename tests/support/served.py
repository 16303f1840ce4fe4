"""calve's catalog server, and the REST protocol spoken to it by hand."""

import tempfile
import time
import uuid
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import quote

import pytest
import requests
import services.catalog_server
from pyiceberg.catalog.rest import RestCatalog

ID = {"id": 1, "name": "id", "type": "long", "required": False}
SCHEMA = {"type": "struct", "schema-id": 0, "fields": [ID]}
VENDED = {"X-Iceberg-Access-Delegation": "vended-credentials"}


def fresh_name():
    return f"n{uuid.uuid4().hex[:12]}"


def log_in(uri, credential, **form):
    client_id, _, secret = credential.partition(":")
    login = {"grant_type": "client_credentials", "client_id": client_id, "client_secret": secret}
    return requests.post(f"{uri}/v1/oauth/tokens", login | form)


def pyiceberg(server, credential):
    return RestCatalog("peer", **client_properties(server.uri, credential))


def client_properties(uri, credential):
    login = {"credential": credential, "oauth2-server-uri": f"{uri}/v1/oauth/tokens"}
    return {"uri": uri, **login}


def action(name, **members):
    return {"action": name} | {key.replace("_", "-"): value for key, value in members.items()}


def set_properties(**updates):
    return action("set-properties", updates=updates)


def main_is(snapshot_id):
    return {"type": "assert-ref-snapshot-id", "ref": "main", "snapshot-id": snapshot_id}


def add_snapshot(location, number, **changes):
    """The updates that make `number` the id and sequence number of the table's head."""
    snapshot = {
        "snapshot-id": number,
        "sequence-number": number,
        "timestamp-ms": int(time.time() * 1000),
        "manifest-list": f"{location}/metadata/list-{number}.avro",
        "summary": {"operation": "append"},
        "schema-id": 0,
    }
    if number > 1:
        snapshot["parent-snapshot-id"] = number - 1
    return [
        action("add-snapshot", snapshot=snapshot | changes),
        action("set-snapshot-ref", ref_name="main", type="branch", snapshot_id=number),
    ]


def view_version(sql="SELECT 1"):
    return {
        "version-id": 1,
        "timestamp-ms": 1_700_000_000_000,
        "schema-id": 0,
        "summary": {},
        "default-namespace": ["db"],
        "representations": [{"type": "sql", "dialect": "spark", "sql": sql}],
    }


def new_view(name):
    return {"name": name, "schema": SCHEMA, "view-version": view_version(), "properties": {}}


@dataclass
class Api:
    """One caller. In paths, `~` is its namespace."""

    server: services.catalog_server.CatalogServer
    token: str | None = None
    namespace: str = "db"
    session: requests.Session = field(default_factory=requests.Session)

    def logged_in(self, credential):
        token = log_in(self.server.uri, credential).json()["access_token"]
        return replace(self, token=token, session=requests.Session())

    def as_new(self, role, *namespaces):
        return self.logged_in(self.server.add(fresh_name(), role, *namespaces))

    def within(self, namespace):
        return replace(self, namespace=namespace)

    def in_new(self, namespace=None, **properties):
        api = self.within(namespace or fresh_name())
        api.call("POST", "namespaces", {"namespace": api.levels, "properties": properties})
        return api

    @property
    def levels(self):
        return self.namespace.split(".")

    def identifier(self, name):
        return {"namespace": self.levels, "name": name}

    def send(self, method, path, body=None, headers=None, **options):
        path = path.replace("~", "namespaces/" + quote("\x1f".join(self.levels), safe=""))
        url = self.server.uri + (path if path.startswith("/") else f"/v1/default/{path}")
        login = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        self.session.trust_env = False  # Looking for proxies takes longer than a request.
        return self.session.request(
            method, url, json=body, headers=login | (headers or {}), timeout=120, **options
        )

    def call(self, method, path, body=None, status=None, **options):
        """The reply's JSON, or its error's. Without `status` it must be a success."""
        reply = self.send(method, path, body, **options)
        assert reply.status_code in ([status] if status else [200, 204]), reply.text
        if reply.ok or method == "HEAD":
            return reply.json() if reply.content else None
        error = reply.json()["error"]
        assert (set(error), error["code"]) == ({"message", "type", "code"}, status)
        return error

    def create(self, name="t", status=None, headers=None, **members):
        body = {"name": name, "schema": SCHEMA} | members
        return self.call("POST", "~/tables", body, status, headers=headers)

    def load(self, name="t", **options):
        return self.call("GET", f"~/tables/{quote(name, safe='')}", **options)

    def metadata(self, name="t"):
        return self.load(name)["metadata"]

    def commit(self, *updates, name="t", requirements=(), **options):
        body = {"requirements": requirements, "updates": updates}
        return self.call("POST", f"~/tables/{name}", body, **options)

    def register(self, name, file, status=None, **members):
        body = {"name": name, "metadata-location": str(file)} | members
        return self.call("POST", "~/register", body, status)

    def rename(self, source, destination, kind="tables", **options):
        names = {"source": self.identifier(source), "destination": self.identifier(destination)}
        return self.call("POST", f"{kind}/rename", names, **options)

    def names(self, kind="tables"):
        return [each["name"] for each in self.call("GET", f"~/{kind}")["identifiers"]]


@pytest.fixture
def serve(tmp_path):
    """Starts a server, by default in a new directory, and returns a caller without a token."""
    with ExitStack() as stack:

        def start(*options, directory=None, **settings):
            directory = directory or Path(tempfile.mkdtemp(dir=tmp_path))
            launch = services.catalog_server.start(directory, *options, **settings)
            return Api(stack.enter_context(launch))

        yield start


@pytest.fixture(scope="session")
def disk_admin(tmp_path_factory):
    """On a server that tests share."""
    directory = tmp_path_factory.mktemp("served")
    with services.catalog_server.start(directory, "--warehouse", "lake") as server:
        yield Api(server).as_new("admin")


@pytest.fixture(scope="session")
def s3_admin(tmp_path_factory, minio):
    """The same with its warehouse in `lake/` of a bucket."""
    directory, warehouse = tmp_path_factory.mktemp("served"), f"s3://{minio.new_bucket()}/lake"
    properties = minio.properties | {"vending.sts-endpoint": minio.endpoint}
    with services.catalog_server.start(
        directory, "--warehouse", warehouse, properties=properties
    ) as server:
        yield Api(server).as_new("admin")


@pytest.fixture
def api(disk_admin):
    """An admin in a namespace of its own."""
    return disk_admin.in_new()


@pytest.fixture
def s3_api(s3_admin):
    return s3_admin.in_new()
