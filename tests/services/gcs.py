"""fake-gcs-server: Google Cloud Storage's JSON API. It checks no token."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .process import HOST, PREFIX, answers_ok, free_port, running


@dataclass(frozen=True)
class Gcs:
    port: int


@contextmanager
def start(directory: Path) -> Iterator[Gcs]:
    server = Gcs(free_port())
    address = ["-scheme", "http", "-host", HOST, "-port", server.port, "-public-host", HOST]
    with running(
        [PREFIX / "bin/fake-gcs-server", *address, "-backend", "memory", "-log-level", "error"],
        directory,
        ready=lambda: answers_ok(server.port, "/storage/v1/b"),
    ):
        yield server
