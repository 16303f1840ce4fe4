"""`calve serve`."""

import json
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .process import HOST, accepts_connections, free_port, running

BINARY = Path(sys.executable).with_name("calve")
STATE = "sqlite:///state.db"


@dataclass
class CatalogServer:
    directory: Path
    port: int
    state: str
    process: subprocess.Popen[bytes]

    @property
    def uri(self) -> str:
        return f"http://{HOST}:{self.port}"

    def log(self) -> str:
        return (self.directory / "server.log").read_text(errors="replace")

    def principal(self, *arguments: str) -> str:
        """Runs `calve principal`, and returns the credential that it shows, if any."""
        command = [str(BINARY), "principal", *arguments, "--state", self.state, "--format", "jsonl"]
        shown = subprocess.check_output(command, cwd=self.directory)
        return "{client_id}:{client_secret}".format(**json.loads(shown)) if shown else ""

    def add(self, name: str, role: str, *namespaces: str) -> str:
        return self.principal(
            "add", name, "--role", role, *(f"--namespace={n}" for n in namespaces)
        )


@contextmanager
def start(
    directory: Path,
    *options: object,
    properties: Mapping[str, str] | None = None,
    state: str = STATE,
    wrapper: Sequence[object] = (),
) -> Iterator[CatalogServer]:
    """It ends by SIGKILL. `wrapper` is a command that takes the server's, and becomes it."""
    port = free_port()
    settings = [f"--set={key}={value}" for key, value in (properties or {}).items()]
    with running(
        [
            *wrapper,
            BINARY,
            "serve",
            f"--listen={HOST}:{port}",
            "--state",
            state,
            *settings,
            *options,
        ],
        directory,
        ready=lambda: accepts_connections(port),
        environment={"HOME": str(directory)},
    ) as process:
        yield CatalogServer(directory, port, state, process)
