"""AWS Glue, as moto plays it. It checks no signature."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import boto3

from .http_proxy import Request
from .process import HOST, PREFIX, accepts_connections, free_port, running


class Glue:
    access_key = "gluekey"
    secret_key = "glue-test-secret"
    region = "us-east-1"

    def __init__(self, port: int) -> None:
        self.port = port
        self.endpoint = f"http://{HOST}:{port}"
        self.properties = {
            "glue.endpoint": self.endpoint,
            "glue.region": self.region,
            "glue.access-key-id": self.access_key,
            "glue.secret-access-key": self.secret_key,
        }

    @cached_property
    def client(self) -> Any:
        return boto3.client(
            "glue",
            endpoint_url=self.endpoint,
            region_name=self.region,
            aws_access_key_id=self.access_key,
            aws_secret_access_key=self.secret_key,
        )

    def check(self, request: Request) -> None:
        """Holds a request to AWS's own model of the API, whose limits moto ignores."""
        action = request.headers["X-Amz-Target"].removeprefix("AWSGlue.")
        model = self.client.meta.service_model.operation_model(action)
        _check(json.loads(request.body), model.input_shape)


def _check(value: Any, shape: Any) -> None:
    if shape.type_name == "structure":
        assert set(shape.required_members) <= set(value) <= set(shape.members)
        for name, member in value.items():
            _check(member, shape.members[name])
    elif shape.type_name == "map":
        for key, member in value.items():
            _check(key, shape.key)
            _check(member, shape.value)
    elif shape.type_name == "list":
        for member in value:
            _check(member, shape.member)
    elif shape.type_name == "string":
        limits = shape.metadata
        assert limits.get("min", 0) <= len(value.encode()) <= limits.get("max", 1 << 30), shape
        pattern = limits.get("pattern", "(?s).*").replace(
            r"\uD800\uDC00-\uDBFF\uDFFF", r"\U00010000-\U0010FFFF"
        )
        assert re.fullmatch(pattern, value), shape


@contextmanager
def start(directory: Path) -> Iterator[Glue]:
    server = Glue(free_port())
    script = Path(__file__).with_name("glue_server.py")
    with running(
        [PREFIX / "bin/python", "-I", script, "-H", HOST, "-p", server.port],
        directory,
        ready=lambda: accepts_connections(server.port),
    ):
        yield server
