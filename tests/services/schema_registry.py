"""A mock of Confluent's Schema Registry, with the paths, fields and errors of its source.

It does not check that a subject's versions are compatible, and parses only Avro schemas.
"""

import base64
import hashlib
import json
import re
import threading
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import unquote, urlsplit

import fastavro

from .process import HOST

MEDIA_TYPES = [
    "application/vnd.schemaregistry.v1+json",
    "application/vnd.schemaregistry+json",
    "application/json",
]
Json = dict[str, Any]


class Refusal(Exception):
    def __init__(self, code: int, message: str) -> None:
        self.status = int(str(code)[:3])
        self.body = {"error_code": code, "message": message}


class SchemaRegistry(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__((HOST, 0), Handler)
        self.url = f"http://{HOST}:{self.server_port}"
        # The user and password that every request must have, if set.
        self.login: tuple[str, str] | None = None
        self.is_down = False
        # Older registries leave out `schemaType` if it is AVRO.
        self.omits_avro_type = False
        # Each is like "GET /schemas/ids/1". Those that were refused are here too.
        self.requests: list[str] = []
        self._lock = threading.RLock()
        self._schemas: dict[int, Json] = {}
        self._subjects: dict[str, list[int]] = {}

    def register(
        self,
        subject: str,
        schema: Any,
        references: Sequence[Mapping[str, Any]] = (),
        schema_type: str = "AVRO",
    ) -> int:
        """The id of a schema, given as text or JSON. A reference has name, subject and version."""
        text = schema if isinstance(schema, str) else json.dumps(schema)
        body = {"schema": text, "references": references, "schemaType": schema_type}
        with self._lock:
            return int(self._register(body, subject)["id"])

    def guid(self, schema_id: int) -> uuid.UUID:
        content = json.dumps(self._schemas[schema_id]).encode()
        return uuid.UUID(bytes=hashlib.md5(content).digest())

    def answer(self, method: str, path: str, body: Json) -> Any:
        routes = {
            r"GET /schemas/ids/(-?\d+)": self._with_subject,
            r"GET /schemas/guids/([^/]+)": self._by_guid,
            r"GET /subjects": lambda: sorted(self._subjects),
            r"GET /subjects/([^/]+)/versions": self._versions,
            r"GET /subjects/([^/]+)/versions/([^/]+)": self._version,
            r"POST /subjects/([^/]+)/versions": lambda subject: self._register(body, subject),
            r"POST /subjects/([^/]+)": lambda subject: self._look_up(body, subject),
        }
        for pattern, route in routes.items():
            if match := re.fullmatch(pattern, f"{method} {path}"):
                with self._lock:
                    return route(*map(unquote, match.groups()))
        raise Refusal(404, "HTTP 404 Not Found")

    def _by_id(self, schema_id: int | str) -> Json:
        if int(schema_id) not in self._schemas:
            raise Refusal(40403, f"Schema {schema_id} not found")
        found = {"guid": str(self.guid(int(schema_id))), **self._schemas[int(schema_id)]}
        if self.omits_avro_type and found["schemaType"] == "AVRO":
            del found["schemaType"]
        return {name: value for name, value in found.items() if value}

    def _with_subject(self, schema_id: str) -> Json:
        found, number = self._by_id(schema_id), int(schema_id)
        subject, ids = next(each for each in self._subjects.items() if number in each[1])
        return {"subject": subject, "version": ids.index(number) + 1, **found}

    def _by_guid(self, guid: str) -> Json:
        for schema_id in self._schemas:
            if str(self.guid(schema_id)) == guid:
                return self._by_id(schema_id)
        raise Refusal(40403, f"Schema {guid} not found")

    def _versions(self, subject: str) -> list[int]:
        if subject not in self._subjects:
            raise Refusal(40401, f"Subject '{subject}' not found.")
        return list(range(1, len(self._subjects[subject]) + 1))

    def _version(self, subject: str, version: int | str) -> Json:
        if not re.fullmatch(r"latest|-1|[1-9]\d*", str(version)):
            raise Refusal(42202, f"The specified version '{version}' is not a valid version id.")
        versions = self._versions(subject)
        number = versions[-1] if str(version) in ("latest", "-1") else int(version)
        if number not in versions:
            raise Refusal(40402, f"Version {number} not found.")
        schema_id = self._subjects[subject][number - 1]
        return {"subject": subject, "version": number, "id": schema_id, **self._by_id(schema_id)}

    def _parse_avro(self, schema: Json, names: Json) -> None:
        for reference in schema.get("references", []):
            self._parse_avro(self._version(reference["subject"], reference["version"]), names)
        fastavro.parse_schema(json.loads(schema["schema"]), names)

    def _checked(self, body: Json) -> Json:
        try:
            schema = {
                "schemaType": body.get("schemaType") or "AVRO",
                "references": list(body.get("references") or []),
                "schema": body["schema"],
            }
            if schema["schemaType"] == "AVRO":
                self._parse_avro(schema, {})
                schema["schema"] = json.dumps(json.loads(body["schema"]), separators=(",", ":"))
            elif schema["schemaType"] not in ("JSON", "PROTOBUF"):
                raise ValueError(f"Invalid schema type {schema['schemaType']}")
        except Exception as error:
            raise Refusal(42201, f"Invalid schema: {error}") from error
        return schema

    def _look_up(self, body: Json, subject: str) -> Json:
        versions, schema = self._versions(subject), self._checked(body)
        for version, schema_id in zip(versions, self._subjects[subject], strict=True):
            if self._schemas[schema_id] == schema:
                return self._version(subject, version)
        raise Refusal(40403, "Schema not found")

    def _register(self, body: Json, subject: str) -> Json:
        """Equal schemas share an id, even under different subjects."""
        schema = self._checked(body)
        equals = (number for number, known in self._schemas.items() if known == schema)
        schema_id = next(equals, len(self._schemas) + 1)
        self._schemas[schema_id] = schema
        ids = self._subjects.setdefault(subject, [])
        if schema_id not in ids:
            ids.append(schema_id)
        return {"id": schema_id, "version": ids.index(schema_id) + 1, **self._by_id(schema_id)}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: SchemaRegistry

    def _admit(self) -> None:
        if self.server.is_down:
            raise Refusal(503, "Service Unavailable")
        if self.server.login:
            secret = base64.b64encode(":".join(self.server.login).encode()).decode()
            if self.headers["Authorization"] != f"Basic {secret}":
                raise Refusal(401, "Unauthorized")
        accepted = self.headers.get("Accept", "*/*")
        if not any(each in accepted for each in [*MEDIA_TYPES, "*/*", "application/*"]):
            raise Refusal(406, "HTTP 406 Not Acceptable")
        if self.command == "POST" and self.headers.get_content_type() not in MEDIA_TYPES:
            raise Refusal(415, "HTTP 415 Unsupported Media Type")

    def do_GET(self) -> None:
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(f"{self.command} {self.path}")
        try:
            self._admit()
            path, body = urlsplit(self.path).path, json.loads(content or "{}")
            status, answer = 200, self.server.answer(self.command, path, body)
        except Refusal as refusal:
            status, answer = refusal.status, refusal.body
        reply = json.dumps(answer).encode()
        self.send_response_only(status)
        if status == 401:
            self.send_header("WWW-Authenticate", 'Basic realm="SchemaRegistry"')
        self.send_header("Content-Type", MEDIA_TYPES[0])
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    do_POST = do_GET


@contextmanager
def start() -> Iterator[SchemaRegistry]:
    with SchemaRegistry() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
