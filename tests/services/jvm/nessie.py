"""Nessie, with its state in memory and its tables on MinIO."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import requests
from pyiceberg.catalog.rest import RestCatalog

from ..minio import Minio
from ..process import HOST, answers_ok, free_port
from .runtime import FLAGS, PREFIX, running_jvm

JAVA = PREFIX.with_name("java21") / "lib/jvm/bin/java"
# Nessie signs the requests for the second.
WAREHOUSES = ("keys", "signing")


class Nessie:
    def __init__(self, port: int, minio: Minio) -> None:
        self.port = port
        self.url = f"http://{HOST}:{port}"
        self.storage = minio.properties

    def new_reference(self, source: str = "main", kind: str = "BRANCH") -> str:
        name, trees = f"ref-{uuid.uuid4().hex[:12]}", f"{self.url}/api/v2/trees"
        head = requests.get(f"{trees}/{source}").json()["reference"]
        requests.post(trees, params={"name": name, "type": kind}, json=head).raise_for_status()
        return name

    def pyiceberg(self, reference: str, warehouse: str) -> RestCatalog:
        """It uses its own keys, and so judges the tables of both warehouses alike."""
        uri = f"{self.url}/iceberg/{reference}"
        own_io = {"py-io-impl": "pyiceberg.io.pyarrow.PyArrowFileIO"}
        catalog = RestCatalog("peer", uri=uri, warehouse=warehouse, **self.storage)
        load_io = catalog._load_file_io
        catalog._load_file_io = lambda properties={}, location=None: load_io(own_io, location)
        return catalog


@contextmanager
def start(directory: Path, minio: Minio) -> Iterator[Nessie]:
    server = Nessie(free_port(), minio)
    settings: dict[str, object] = {
        "java.io.tmpdir": directory,
        "quarkus.http.host": HOST,
        "quarkus.http.port": server.port,
        "quarkus.management.host": HOST,
        "quarkus.management.port": free_port(),
        "quarkus.otel.sdk.disabled": "true",
        "nessie.catalog.default-warehouse": "keys",
        "minio.name": minio.access_key,
        "minio.secret": minio.secret_key,
    }
    for warehouse in WAREHOUSES:
        bucket = minio.new_bucket()
        settings[f"nessie.catalog.warehouses.{warehouse}.location"] = f"s3://{bucket}/warehouse"
        options = {
            "name": bucket,
            "endpoint": minio.endpoint,
            "region": minio.region,
            "path-style-access": "true",
            "access-key": "urn:nessie-secret:quarkus:minio",
            "request-signing-enabled": str(warehouse == "signing").lower(),
        }
        for key, value in options.items():
            settings[f"nessie.catalog.service.s3.buckets.{warehouse}.{key}"] = value
    [jar] = (PREFIX / "jars/nessie").glob("*.jar")
    flags = [*FLAGS, "-Xmx512m", *(f"-D{key}={value}" for key, value in settings.items())]
    with running_jvm(
        [JAVA, *flags, "-jar", jar],
        directory,
        ready=lambda: answers_ok(server.port, "/iceberg/v1/config"),
        environment={"AWS_ENDPOINT_URL": minio.endpoint},
    ):
        yield server
