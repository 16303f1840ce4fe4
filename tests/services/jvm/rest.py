"""Iceberg's reference REST catalog, and the kit that tests any REST catalog."""

import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import requests
from pyiceberg.catalog.rest import RestCatalog

from ..minio import Minio
from ..process import HOST, answers_ok, free_port
from .runtime import ENVIRONMENT, compiled, jars, java, running_jvm


class ReferenceCatalog:
    def __init__(self, port: int, minio: Minio) -> None:
        self.port = port
        self.uri = f"http://{HOST}:{port}"
        self.bucket = minio.new_bucket()
        self.warehouse = f"s3://{self.bucket}/warehouse"
        self.storage = minio.properties

    def pyiceberg(self) -> RestCatalog:
        return RestCatalog("reference", uri=self.uri, **self.storage)

    def empty(self) -> None:
        catalog = self.pyiceberg()

        def drop_under(parent: tuple[str, ...]) -> None:
            # PyIceberg would encode the parent twice.
            query = {"parent": ".".join(parent) or None}
            listing = requests.get(f"{self.uri}/v1/namespaces", query).json()
            for namespace in map(tuple, listing["namespaces"]):
                for table in catalog.list_tables(namespace):
                    catalog.drop_table(table)
                drop_under(namespace)
                # A namespace that only its tables or children implied has gone with them.
                if catalog.namespace_exists(namespace):
                    catalog.drop_namespace(namespace)

        drop_under(())


@contextmanager
def start(directory: Path, minio: Minio) -> Iterator[ReferenceCatalog]:
    server = ReferenceCatalog(free_port(), minio)
    properties = {
        **minio.properties,
        "s3.path-style-access": "true",
        "client.region": minio.region,
        "warehouse": server.warehouse,
        "uri": "jdbc:sqlite::memory:",
        "clients": "1",
        "jdbc.schema-version": "V1",
        "jdbc.strict-mode": "true",
    }
    launcher = [*java(compiled(directory, jars("rest"), "RestCatalog")), "RestCatalog", server.port]
    with running_jvm(
        [*launcher, *(f"{key}={value}" for key, value in properties.items())],
        directory,
        ready=lambda: answers_ok(server.port, "/v1/config"),
    ):
        yield server


def run_compatibility_kit(
    directory: Path, properties: dict[str, str], *options: str, wrapper: Sequence[object] = ()
) -> subprocess.CompletedProcess[str]:
    """Runs the kit, which leaves JUnit's XML reports in `directory`.

    `properties` are the client's (`uri`, `credential`, `warehouse`, `s3.endpoint`) and the kit's
    (`rck.requires-namespace-create`). `options` are those of JUnit's console, such as
    `--include-methodname`. `wrapper` is a command that runs the kit's.
    """
    variables = {
        "CATALOG_" + key.upper().replace("-", "__").replace(".", "_"): value
        for key, value in properties.items()
    }
    command = [
        *wrapper,
        *java(jars("rest")),
        "-Drck.local=false",
        *("org.junit.platform.console.ConsoleLauncher", "execute"),
        "--select-class=org.apache.iceberg.rest.RESTCompatibilityKitSuite",
        *("--details=summary", "--disable-banner", "--fail-if-no-tests", "--reports-dir=."),
        *options,
    ]
    return subprocess.run(
        list(map(str, command)),
        cwd=directory,
        env=os.environ | ENVIRONMENT | variables,
        capture_output=True,
        text=True,
    )
