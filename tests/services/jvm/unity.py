"""The open-source Unity Catalog, on local files. Only tools/on-loopback keeps it off networks."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import requests

from ..process import HOST, answers_ok, free_port
from .runtime import jars, java, running_jvm

BASE = "/api/2.1/unity-catalog"


class Unity:
    def __init__(self, port: int, root: Path) -> None:
        self.port = port
        self.root = root
        self.url = f"http://{HOST}:{port}{BASE}"

    def new_catalog(self) -> str:
        name = f"c{uuid.uuid4().hex[:12]}"
        catalog = {"name": name, "storage_root": f"file://{self.root}/{name}"}
        requests.post(f"{self.url}/catalogs", json=catalog).raise_for_status()
        return name


@contextmanager
def start(directory: Path) -> Iterator[Unity]:
    if Path("/proc/net/route").read_text().splitlines()[1:]:
        raise RuntimeError("Unity listens on every interface; run this under tools/on-loopback")
    server = Unity(free_port(), directory / "warehouse")
    server.root.mkdir()
    settings = directory / "etc/conf"
    settings.mkdir(parents=True)
    (settings / "server.properties").write_text(
        f"server.env=dev\nserver.authorization=disable\nserver.external-local-roots={server.root}\n"
    )
    (settings / "hibernate.properties").write_text(
        "hibernate.connection.driver_class=org.h2.Driver\nhibernate.hbm2ddl.auto=update\n"
        "hibernate.connection.url=jdbc:h2:mem:unity;DB_CLOSE_DELAY=-1\n"
    )
    with running_jvm(
        [*java(jars("unity")), "io.unitycatalog.server.UnityCatalogServer", "--port", server.port],
        directory,
        ready=lambda: answers_ok(server.port, f"{BASE}/catalogs"),
    ):
        yield server
