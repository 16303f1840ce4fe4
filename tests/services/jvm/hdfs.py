"""A Hadoop mini cluster, reached through WebHDFS."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote, urlsplit

import requests

from ..process import HOST, free_port
from .runtime import HADOOP_USER, compiled, jars, java, running_jvm


class Hdfs:
    def __init__(self, port: int) -> None:
        self.port = port
        self.root = f"webhdfs://{HOST}:{port}"
        self.properties = {"hdfs.user": HADOOP_USER}
        self.peer_properties = {"py-io-impl": "support.webhdfs.WebHdfsIO", "port": str(port)}

    def new_location(self) -> str:
        return f"{self.root}/lake-{uuid.uuid4().hex[:12]}"

    def get(self, location: str, operation: str) -> requests.Response:
        url = f"http://{HOST}:{self.port}/webhdfs/v1{quote(urlsplit(location).path)}"
        return requests.get(url, {"op": operation, "user.name": HADOOP_USER})

    def read(self, location: str) -> bytes:
        reply = self.get(location, "OPEN")
        reply.raise_for_status()
        return reply.content

    def files(self, location: str) -> list[str]:
        """Every file under a directory, which need not exist."""
        reply = self.get(location, "LISTSTATUS")
        if reply.status_code == 404:
            return []
        found = []
        for entry in reply.json()["FileStatuses"]["FileStatus"]:
            child = f"{location}/{entry['pathSuffix']}"
            found += self.files(child) if entry["type"] == "DIRECTORY" else [child]
        return found


@contextmanager
def start(directory: Path) -> Iterator[Hdfs]:
    server = Hdfs(free_port())
    command = [*java(compiled(directory, jars("hdfs"), "Hdfs")), "-Djava.io.tmpdir=."]
    with running_jvm([*command, "Hdfs", server.port], directory, (directory / "ready").exists):
        yield server
