"""Starts a server, waits until it answers, and ends it."""

import http.client
import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import count
from pathlib import Path

PREFIX = Path(__file__).parents[2] / "build" / "services"
HOST = "127.0.0.1"
FIRST_PORT, WORKERS, PORTS_EACH = 12_000, 32, 600
PORTS_TRIED = count(os.getpid() * 97)


def free_port() -> int:
    """A port that nothing else takes before its server listens.

    Linux gives out ports from 32768 on by itself. Those below are shared out among the workers.
    """
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    while True:
        port = FIRST_PORT + worker % WORKERS + WORKERS * (next(PORTS_TRIED) % PORTS_EACH)
        with socket.socket() as probe, suppress(OSError):
            probe.bind((HOST, port))
            return port


@contextmanager
def refusing_port() -> Iterator[int]:
    """A port that is ours, and on which nothing listens."""
    with socket.socket() as holder:
        holder.bind((HOST, 0))
        yield holder.getsockname()[1]


def accepts_connections(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def answers_ok(port: int, path: str) -> bool:
    try:
        with closing(http.client.HTTPConnection(HOST, port, timeout=5)) as connection:
            connection.request("GET", path)
            return connection.getresponse().status == 200
    except (OSError, http.client.HTTPException):
        return False


@contextmanager
def running(
    command: Sequence[object],
    directory: Path,
    ready: Callable[[], bool],
    environment: Mapping[str, str] | None = None,
    privileges: Sequence[str] = (),
    stop_signal: signal.Signals = signal.SIGKILL,
    patience_seconds: float = 120,
) -> Iterator[subprocess.Popen[bytes]]:
    """Runs `command` in `directory`, where it logs to `server.log`.

    The server also gets `stop_signal` if this process is killed. `privileges` are setpriv's flags.
    """
    log = directory / "server.log"
    tether = ["setpriv", *privileges, "--pdeathsig", stop_signal.name.removeprefix("SIG")]
    with log.open("ab") as output:
        process = subprocess.Popen(
            [*tether, *map(str, command)],
            cwd=directory,
            env={**os.environ, **(environment or {})},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
    try:
        deadline = time.monotonic() + patience_seconds
        while not ready():
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{command[0]} did not start:\n{log.read_text()[-8000:]}")
            time.sleep(0.01)
        yield process
    finally:
        process.send_signal(stop_signal)
        process.wait()
