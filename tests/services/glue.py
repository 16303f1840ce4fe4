"""AWS Glue, as moto plays it. It checks no signature."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import boto3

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
