"""MinIO: S3 and STS."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import boto3

from .process import HOST, PREFIX, answers_ok, free_port, running


class Minio:
    access_key = "testkey"
    secret_key = "minio-test-secret"
    region = "us-east-1"

    def __init__(self, port: int) -> None:
        self.port = port
        self.endpoint = f"http://{HOST}:{port}"
        self.properties = {
            "s3.endpoint": self.endpoint,
            "s3.region": self.region,
            "s3.access-key-id": self.access_key,
            "s3.secret-access-key": self.secret_key,
        }

    def client(self, service: str) -> Any:
        return boto3.client(
            service,
            endpoint_url=self.endpoint,
            region_name=self.region,
            aws_access_key_id=self.access_key,
            aws_secret_access_key=self.secret_key,
        )

    @cached_property
    def s3(self) -> Any:
        return self.client("s3")

    def new_bucket(self) -> str:
        name = f"lake-{uuid.uuid4().hex[:12]}"
        self.s3.create_bucket(Bucket=name)
        return name


@contextmanager
def start(directory: Path) -> Iterator[Minio]:
    server = Minio(free_port())
    command = [PREFIX / "bin/minio", "server", "--quiet", "--address", f"{HOST}:{server.port}"]
    with running(
        [*command, "--certs-dir", "certs", "data"],
        directory,
        ready=lambda: answers_ok(server.port, "/minio/health/cluster"),
        environment={
            "MINIO_ROOT_USER": server.access_key,
            "MINIO_ROOT_PASSWORD": server.secret_key,
            "MINIO_SITE_REGION": server.region,
            "MINIO_UPDATE": "off",
            "MINIO_CALLHOME_ENABLE": "off",
            "MINIO_BROWSER": "off",
        },
    ):
        yield server
