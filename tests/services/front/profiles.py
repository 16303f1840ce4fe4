"""Mocks of the catalogs that cannot be installed: what each refuses, and how it says so.

The facts come from each service's source, its documents, or published recordings of its replies.
Where those give no status or wording, a comment says that it is assumed.
"""

import json
import re
import threading
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from urllib.parse import unquote

from ..http_proxy import Reply, Request
from .catalog import CREDENTIALS, Document, Front
from .replies import error_reply, json_reply


@dataclass
class Call:
    """A request, in the protocol's terms."""

    request: Request
    resource: str
    body: Document

    def matches(self, method: str, pattern: str) -> bool:
        return self.request.method == method and bool(re.fullmatch(pattern, self.resource))

    @property
    def creates(self) -> bool:
        return self.matches("POST", "namespaces/[^/]+/tables")

    @property
    def stages(self) -> bool:
        return self.creates and bool(self.body.get("stage-create"))

    @property
    def loads(self) -> bool:
        return self.matches("GET", "namespaces/[^/]+/tables/[^/]+")

    @property
    def commits(self) -> bool:
        return self.matches("POST", "namespaces/[^/]+/tables/[^/]+")

    @property
    def commits_creation(self) -> bool:
        return {"type": "assert-create"} in self.body.get("requirements", [])

    @property
    def drops(self) -> bool:
        return self.matches("DELETE", "namespaces/[^/]+/tables/[^/]+")

    @property
    def purges(self) -> bool:
        return self.request.query.get("purgeRequested") == "true"

    @property
    def renames(self) -> bool:
        return self.resource == "tables/rename"

    @property
    def registers(self) -> bool:
        return self.matches("POST", "namespaces/[^/]+/register")

    @property
    def changes_namespace(self) -> bool:
        return self.matches("POST", "namespaces/[^/]+/properties")

    @property
    def is_nested(self) -> bool:
        return "%1F" in self.resource or len(self.body.get("namespace", [])) > 1

    @property
    def delegation(self) -> str:
        return self.request.headers.get("X-Iceberg-Access-Delegation", "")

    def updates(self, action: str) -> list[Document]:
        return [update for update in self.body.get("updates", []) if update["action"] == action]


def bad_request(kind: str, message: str) -> Reply:
    return error_reply(400, kind, message)


@dataclass
class Profile(Front):
    # Endpoints of the reference server that this one does not list. None: it lists none.
    unlisted: str | None = "/plan|/tasks"
    max_metadata_bytes: int | None = None

    def refusal(self, call: Call) -> Reply | None:
        raise NotImplementedError

    def reply(self, call: Call, forward: Callable[[], Reply]) -> Reply:
        return forward()

    def configured(self, config: Document) -> Document:
        if self.unlisted is None:
            del config["endpoints"]
        else:
            listed = config["endpoints"]
            config["endpoints"] = [each for each in listed if not re.search(self.unlisted, each)]
        return config

    def relay(self, request: Request, resource: str) -> Reply:
        call = Call(request, resource, json.loads(request.body or "{}"))
        if call.changes_namespace:
            call.body = {}
        refusal = self.refusal(call) or self._size_refusal(call)
        return refusal or self.reply(call, lambda: Front.relay(self, request, resource))

    def _size_refusal(self, call: Call) -> Reply | None:
        if not self.max_metadata_bytes or not call.updates("add-snapshot"):
            return None
        if len(self.call("GET", f"/v1/{call.resource}").body) < self.max_metadata_bytes:
            return None
        return bad_request("BadRequestException", "The metadata is too large")  # Assumed.

    def without_purge(self, call: Call) -> Reply:
        return self.call("DELETE", f"/v1/{call.resource}")


def edited(reply: Reply, edit: Callable[[Document], Document]) -> Reply:
    return json_reply(edit(json.loads(reply.body))) if reply.status == 200 else reply


def without_access(document: Document) -> Document:
    return {key: value for key, value in document.items() if key != "storage-credentials"}


@dataclass
class Polaris(Profile):
    """As it is installed by default. Without `vend`, its store has no STS."""

    warehouse: str = "analytics"
    prefix: str = "analytics"
    page_size: int = 10**6
    # Tables that the principal may load, but gets no credentials for.
    unreadable: set[str] = field(default_factory=set)

    def refusal(self, call: Call) -> Reply | None:
        asks = (call.loads or call.creates) and call.delegation
        if asks == "remote-signing" or (asks and "," in asks and not self.vend):
            message = "Unsupported access delegation mode: REMOTE_SIGNING"
            return bad_request("IllegalArgumentException", message)
        if asks and call.resource.rpartition("/")[2] in self.unreadable:
            message = "Principal 'p' is not authorized for op LOAD_TABLE_WITH_READ_DELEGATION"
            return error_reply(403, "ForbiddenException", message)
        if call.commits_creation and len(call.body["requirements"]) > 1:
            return bad_request("IllegalArgumentException", "Invalid create requirements")
        if call.drops and call.purges:
            message = (
                "Unable to purge entity. Set the Polaris configuration DROP_WITH_PURGE_ENABLED"
            )
            return error_reply(403, "ForbiddenException", message)
        return None

    def reply(self, call: Call, forward: Callable[[], Reply]) -> Reply:
        reply = forward()
        if not (call.loads or call.creates) or reply.status != 200:
            return reply
        if call.delegation and not self.vend:
            message = "Credential vending was requested for table, but no credentials are available"
            return bad_request("IllegalArgumentException", message)
        return reply if call.delegation else edited(reply, without_access)


@dataclass
class Fivetran(Polaris):
    is_read_only: bool = True


@dataclass
class Lakekeeper(Profile):
    """With soft deletion. It stores one staged table for each name."""

    warehouse: str = "project/lake"
    prefix: str = field(default_factory=lambda: str(uuid.uuid4()))
    staged: dict[str, Document] = field(default_factory=dict)
    lock: threading.Lock = field(default_factory=threading.Lock)

    def configured(self, config: Document) -> Document:
        defaults = {"prefix": self.prefix, "rest-page-size": "100", "s3.delete-enabled": "false"}
        return super().configured(config) | {"defaults": defaults, "overrides": {"uri": self.uri}}

    def refusal(self, call: Call) -> Reply | None:
        if any("write.data.path" in each["updates"] for each in call.updates("set-properties")):
            message = "Properties contain unsupported property: 'write.data.path'"
            return error_reply(409, "FailedToSetProperties", message)
        return None

    def reply(self, call: Call, forward: Callable[[], Reply]) -> Reply:
        name = unquote(call.resource.removesuffix("/credentials"))
        if call.drops:
            return self.without_purge(call)
        if call.resource.endswith("/credentials") and name in self.staged and self.vend:
            return json_reply(self.vend(self.staged[name]["location"]))
        if not call.creates and not call.commits_creation:
            return forward()
        with self.lock:
            return self._create(call, forward) if call.creates else self._publish(call, forward)

    def _create(self, call: Call, forward: Callable[[], Reply]) -> Reply:
        call.request.body = json.dumps(
            {"location": f"{self.root}/{uuid.uuid4()}"} | call.body
        ).encode()
        reply, name = forward(), f"{unquote(call.resource)}/{call.body['name']}"
        self.staged.pop(name, None)
        if reply.status == 200 and call.stages:
            self.staged[name] = json.loads(reply.body)["metadata"]
        return reply

    def _publish(self, call: Call, forward: Callable[[], Reply]) -> Reply:
        staged = self.staged.get(unquote(call.resource))
        if staged and call.updates("assign-uuid")[0]["uuid"] != staged["table-uuid"]:
            return bad_request("AssignUuidNotAllowed", "Cannot assign a new UUID")
        self.staged.pop(unquote(call.resource), None)
        return forward()


@dataclass
class S3Tables(Profile):
    """It vends nothing, and gives each table a bucket, which `new_bucket` makes."""

    warehouse: str = "arn:aws:s3tables:us-east-1:123456789012:bucket/lake"
    prefix: str = "arn%3Aaws%3As3tables%3Aus-east-1%3A123456789012%3Abucket%2Flake"
    unlisted: None = None
    new_bucket: Callable[[], str] = str

    def configured(self, config: Document) -> Document:
        return {"defaults": {"prefix": self.prefix, "s3.delete-enabled": "false"}, "overrides": {}}

    def refusal(self, call: Call) -> Reply | None:
        if call.registers or call.changes_namespace or call.resource.endswith("/credentials"):
            return Reply(404, b"<UnknownOperationException/>")
        if call.is_nested or "parent" in call.request.query:
            message = "Multipart namespaces are not supported."
            return bad_request("multipart_namespace_not_supported", message)
        if call.stages or call.commits_creation:  # The second is assumed.
            return bad_request("stage_create", "Stage-create is currently not supported.")
        if call.creates and "stage-create" not in call.body:
            return bad_request("stage_create", "stage-create is a required field")
        if call.creates and "location" in call.body:  # Assumed.
            return bad_request("location", "Specifying a location is not supported.")
        if call.drops and not call.purges:
            message = "S3 Tables only supports dropping tables with purge enabled."
            return bad_request("purge_enabled", f"DropTable operation failed. {message}")
        return None

    def reply(self, call: Call, forward: Callable[[], Reply]) -> Reply:
        def as_recorded(document: Document) -> Document:
            if "metadata" in document:
                return document | {"config": {"tableBucketId": "b", "tableId": "t"}}
            if "identifiers" in document:
                document["nextPageToken"] = document.pop("next-page-token")
            return document

        if call.creates:
            placed = call.body | {"location": f"s3://{self.new_bucket()}"}
            call.request.body = json.dumps(placed).encode()
        reply = forward()
        return edited(reply, as_recorded) if reply.body else reply


@dataclass
class GlueRest(Profile):
    """A namespace gets `root` as its location, as the databases that people make have one."""

    warehouse: str = "123456789012"
    prefix: str = "catalogs/123456789012"
    unlisted: None = None

    def configured(self, config: Document) -> Document:
        defaults = {
            "prefix": self.warehouse,
            "header.Content-Type": "application/x-amz-json-1.1",
            "rest.signing-name": "glue",
        }
        return {"defaults": defaults, "overrides": {"prefix": self.prefix}}

    def refusal(self, call: Call) -> Reply | None:
        invalid = "InvalidInputException"
        if call.registers:  # Assumed from the other calls that it lacks.
            unknown = {"__type": "com.amazon.coral.service#UnknownOperationException"}
            return json_reply({"Output": unknown, "Version": "1.0"})
        if call.renames:
            message = "RenameTable endpoint is not supported for Glue Catalog."
            return error_reply(406, "OperationNotSupportedException", message)
        if call.is_nested or "parent" in call.request.query:
            message = "Glue dataCatalog does not support multipart namespace."
            return bad_request("IllegalArgumentException", message)
        if call.stages or call.commits_creation:
            return bad_request(invalid, "Stage create is not supported")
        if call.creates and not call.body.get("location"):
            message = "Location information cannot be null while creating an iceberg table"
            return bad_request(invalid, message)
        if call.drops and call.purges:
            return bad_request(invalid, "PurgeRequested cannot be true for Glue iceberg tables.")
        return None

    def reply(self, call: Call, forward: Callable[[], Reply]) -> Reply:
        def as_recorded(document: Document) -> Document:
            if "metadata" in document:
                document["metadata"]["metadata-log"] = []
            elif "properties" in document:
                document["properties"].pop("location", None)
                if self.root:
                    document["properties"]["location"] = f"{self.root}/{document['namespace'][0]}/"
            return document

        reply = forward()
        return edited(reply, as_recorded) if reply.body else reply


def google_error(code: int, status: str, message: str) -> Reply:
    return json_reply({"error": {"code": code, "message": message, "status": status}}, code)


@dataclass
class BigLake(Profile):
    """With `vend`, its catalog vends credentials. Without, each user brings their own."""

    warehouse: str = "gs://lake"
    prefix: str = "projects/123456/catalogs/lake"
    unlisted: str = "/plan|/tasks|/rename|/views|/transactions"
    max_metadata_bytes: int = 10**6

    def configured(self, config: Document) -> Document:
        mode = "VENDED_CREDENTIALS" if self.vend else "END_USER"
        config["overrides"]["catalog_credential_mode"] = f"CREDENTIAL_MODE_{mode}"
        return super().configured(config)

    def refusal(self, call: Call) -> Reply | None:
        asks = "vended-credentials" in call.delegation
        if not call.request.headers["x-goog-user-project"]:
            return google_error(403, "PERMISSION_DENIED", "The API requires a quota project.")
        if call.renames:
            return google_error(404, "NOT_FOUND", "Method not found.")
        if call.is_nested:
            return google_error(400, "INVALID_ARGUMENT", "Request contains an invalid argument.")
        if (call.loads or call.creates or call.commits or call.drops) and asks != bool(self.vend):
            message = f"X-Iceberg-Access-Delegation must {'not ' * asks}contain vended-credentials"
            return google_error(400, "INVALID_ARGUMENT", message)
        return None

    def reply(self, call: Call, forward: Callable[[], Reply]) -> Reply:
        if call.drops:
            return self.without_purge(call)
        if call.creates:
            place = f"{self.root}/{call.resource.split('/')[1]}/{call.body['name']}"
            placed = {"location": f"{place}/{uuid.uuid4().hex[:16]}"} | call.body
            call.request.body = json.dumps(placed).encode()
        # By one report it lists the top level, whatever the parent.
        call.request.target = re.sub("parent=[^&]*", "", call.request.target)
        return forward()


@dataclass
class OneLake(Profile):
    """With writes, as third parties describe their preview. `is_read_only` is its first release."""

    warehouse: str = "Plant/Readings.Lakehouse"
    prefix: str = "Plant/Readings.Lakehouse"
    unlisted: str = "/plan|/tasks|/views|/transactions|/register|/properties"

    def configured(self, config: Document) -> Document:
        config = super().configured(config)
        if self.is_read_only:
            reads = [each for each in config["endpoints"] if each.startswith(("GET", "HEAD"))]
            config["endpoints"] = [each for each in reads if each != CREDENTIALS]
        return config

    def refusal(self, call: Call) -> Reply | None:
        actions = [update["action"] for update in call.body.get("updates", [])]
        if call.stages or call.commits_creation or call.is_nested:
            return json_reply(
                {"error": {"code": "BadRequest", "message": "Malformed request"}}, 400
            )
        if len(set(actions)) < len(actions):
            message = "Only one instance of each update type is allowed per request."
            return bad_request("BadRequestException", message)
        if call.renames:
            message = "The Iceberg rename table operation is not supported."
            return error_reply(501, "UnsupportedOperationException", message)
        if call.changes_namespace or call.registers or (call.drops and not call.purges):
            return Reply(405)
        # The real one would take it, and show the branch's rows on main.
        assert all(each["ref-name"] == "main" for each in call.updates("set-snapshot-ref"))
        return None

    def reply(self, call: Call, forward: Callable[[], Reply]) -> Reply:
        def with_https_prefixes(document: Document) -> Document:
            for each in document.get("storage-credentials", []):
                each["prefix"] = re.sub(r"abfss://(.+?)@(.+?)/", r"https://\2/\1/", each["prefix"])
            return document

        if call.drops:
            return self.without_purge(call)
        reply = forward()
        edit = without_access if call.creates else with_https_prefixes
        return edited(reply, edit) if reply.body else reply


@dataclass
class Horizon(Profile):
    """Snowflake documents what it does not support, but not how it says so: 403 is assumed."""

    warehouse: str = "ANALYTICS"
    prefix: str = "ANALYTICS"
    unlisted: None = None

    def refusal(self, call: Call) -> Reply | None:
        added = [each["snapshot"]["snapshot-id"] for each in call.updates("add-snapshot")]
        moves = call.updates("set-snapshot-ref")
        if (
            call.stages
            or call.commits_creation
            or call.registers
            or call.is_nested
            or (call.creates and "location" in call.body)
            or call.updates("upgrade-format-version")
            or any(each["ref-name"] != "main" or each["snapshot-id"] not in added for each in moves)
        ):
            return error_reply(403, "ForbiddenException", "This operation is not supported.")
        return None
