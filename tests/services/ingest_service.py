"""`calve ingest`."""

import http.client
import json
import re
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .catalog_server import BINARY
from .process import HOST, accepts_connections, running

CONFIG = "ingest.yaml"


@dataclass
class Answer:
    status: int
    headers: Mapping[str, str]
    text: str

    @property
    def json(self) -> Any:
        return json.loads(self.text)


def call(
    port: int,
    path: str,
    body: bytes | None = None,
    headers: Mapping[str, str] | None = None,
    timeout: float = 60,
) -> Answer:
    with closing(http.client.HTTPConnection(HOST, port, timeout=timeout)) as connection:
        connection.request("GET" if body is None else "POST", path, body, dict(headers or {}))
        reply = connection.getresponse()
        return Answer(reply.status, dict(reply.headers), reply.read().decode())


def metric(port: int, name: str, route: str = "r") -> float:
    text = call(port, "/metrics").text
    return float(re.findall(rf'^calve_ingest_{name}{{route="{route}"}} (.*)', text, re.M)[0])


@contextmanager
def start(
    directory: Path, port: int, config: Mapping[str, Any]
) -> Iterator[subprocess.Popen[bytes]]:
    """It ends by SIGKILL, unless it has ended."""
    (directory / CONFIG).write_text(json.dumps({"listen": f"{HOST}:{port}", **config}, indent=1))
    with running(
        [BINARY, "ingest", CONFIG],
        directory,
        ready=lambda: accepts_connections(port),
        environment={"HOME": str(directory)},
    ) as process:
        yield process
