"""Trino, with the Iceberg catalogs `rest` and `hive`."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import requests

from ..minio import Minio
from ..process import HOST, free_port
from .runtime import PREFIX, java, running_jvm

HOME = PREFIX / "opt/trino-server"
HEADERS = {
    "X-Trino-User": "test",
    "X-Trino-Time-Zone": "UTC",
    # Without it, times come rounded to milliseconds.
    "X-Trino-Client-Capabilities": "PARAMETRIC_DATETIME",
}


class TrinoError(Exception):
    pass


class Trino:
    def __init__(self, port: int) -> None:
        self.port = port
        self.uri = f"http://{HOST}:{port}"

    def query(
        self, statement: str, tries: int = 20
    ) -> tuple[list[dict[str, Any]], list[list[Any]]]:
        """The columns and rows, as Trino's protocol has them."""
        page = requests.post(f"{self.uri}/v1/statement", statement.encode(), headers=HEADERS).json()
        rows = []
        while "nextUri" in page:
            page = requests.get(page["nextUri"], headers=HEADERS).json()
            rows += page.get("data", [])
        # Just after the start, the node may not yet have announced its catalogs.
        if page.get("error", {}).get("errorName") == "NO_NODES_AVAILABLE" and tries > 1:
            time.sleep(0.5)
            return self.query(statement, tries - 1)
        if "error" in page:
            raise TrinoError(page["error"]["message"])
        return page.get("columns", []), rows

    def is_ready(self) -> bool:
        try:
            starting = requests.get(f"{self.uri}/v1/info").json()["starting"]
            return not starting and bool(self.query("SELECT * FROM system.runtime.tasks")[0])
        except (requests.RequestException, TrinoError):
            return False


def write_properties(path: Path, properties: dict[str, object]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))


@contextmanager
def start(directory: Path, minio: Minio, rest_uri: str, hive_uri: str) -> Iterator[Trino]:
    server = Trino(free_port())
    (directory / "plugin").mkdir()
    (directory / "plugin/iceberg").symlink_to(HOME / "plugin/iceberg")
    write_properties(
        directory / "etc/config.properties",
        {
            "node.environment": "test",
            "node.internal-address": HOST,
            "node.bind-ip": HOST,
            "http-server.http.port": server.port,
            "http-server.log.enabled": "false",
            "discovery.uri": server.uri,
            "web-ui.enabled": "false",
            "plugin.dir": directory / "plugin",
        },
    )
    common: dict[str, object] = {
        "connector.name": "iceberg",
        "fs.native-s3.enabled": "true",
        "s3.endpoint": minio.endpoint,
        "s3.region": minio.region,
        "s3.path-style-access": "true",
        "s3.aws-access-key": minio.access_key,
        "s3.aws-secret-key": minio.secret_key,
    }
    catalogs = {
        "rest": {"iceberg.catalog.type": "rest", "iceberg.rest-catalog.uri": rest_uri},
        "hive": {"iceberg.catalog.type": "hive_metastore", "hive.metastore.uri": hive_uri},
    }
    for name, own in catalogs.items():
        write_properties(directory / f"etc/catalog/{name}.properties", {**common, **own})
    flags = ["-XX:+UseG1GC", "-Djdk.attach.allowAttachSelf=true", "-Dconfig=etc/config.properties"]
    command = [*java(f"{HOME}/lib/*", heap_mb=1024), *flags, "io.trino.server.TrinoServer"]
    with running_jvm(command, directory, ready=server.is_ready):
        yield server
