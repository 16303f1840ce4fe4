"""Readings through the ingest service, counted until they are committed to a SQLite catalog."""

import http.client
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager
from functools import partial
from pathlib import Path
from statistics import quantiles
from typing import Any

from bench.mirror import seconds_and_peak_kib
from bench.peers import TABLE, sqlite_properties
from bench.workload import BASELINE, OURS, Data, Input, Run, Workload, peak_kib_of
from bench.workloads.append import readings
from tests.services import ingest_service, mosquitto
from tests.services.process import (
    HOST,
    PREFIX,
    accepts_connections,
    free_port,
    refusing_port,
    running,
)

CLIENTS = 8
POST_ROWS = 1000
BATCH_ROWS = 100_000

Process = AbstractContextManager[subprocess.Popen[bytes]]
Launch = Callable[[Run, int], Process]


def launch_calve(run: Run, port: int, **route: Any) -> Process:
    properties = sqlite_properties(run.output)
    routes = [{"name": "r", "table": TABLE, "buffer": {"max_seconds": 60}, **route}]
    config = {"catalog": properties["uri"], "properties": properties, "routes": routes}
    return ingest_service.start(run.output, port, config)


def launch_python(run: Run, port: int) -> Process:
    command = [sys.executable, "-m", "bench.plain_ingest", run.output, port]
    ready = partial(accepts_connections, port)
    return running(command, run.output, ready, {"PYTHONPATH": str(Path.cwd())})


def posts_of(run: Run) -> list[bytes]:
    lines = run.input.read_bytes().splitlines()
    starts = range(0, len(lines), POST_ROWS)
    return [b"[" + b",".join(lines[first : first + POST_ROWS]) + b"]" for first in starts]


def send(port: int, posts: list[bytes]) -> list[float]:
    """Returns how long each took to be acknowledged."""

    def client(own: list[bytes]) -> list[float]:
        waits = []
        with closing(http.client.HTTPConnection(HOST, port)) as connection:
            for body in own:
                sent = time.perf_counter()
                connection.request("POST", "/v1/routes/r/rows", body)
                reply = connection.getresponse()
                reply.read()
                if reply.status != 202:
                    raise RuntimeError(f"a post was answered {reply.status}")
                waits.append(time.perf_counter() - sent)
        return waits

    with ThreadPoolExecutor(CLIENTS) as pool:
        shares = [posts[each::CLIENTS] for each in range(CLIENTS)]
        return [wait for waits in pool.map(client, shares) for wait in waits]


def await_commits(run: Run, service: subprocess.Popen[bytes], port: int, rows: int) -> None:
    while ingest_service.metric(port, "rows_committed_total") < rows:
        time.sleep(0.01)
    run.seconds = time.perf_counter() - run.started
    run.peak_kib = peak_kib_of(service.pid)


def over_http(launch: Launch, reports_p99: bool, run: Run) -> None:
    posts, port = posts_of(run), free_port()
    with launch(run, port) as service:
        run.start_clock()
        waits = send(port, posts)
        await_commits(run, service, port, len(posts) * POST_ROWS)
    if reports_p99:
        run.seconds = quantiles(waits, n=100)[-1]


def from_backlog(run: Run) -> None:
    posts, port = posts_of(run), free_port()
    with refusing_port() as nobody:
        outage = f"http://{HOST}:{nobody}"
        with launch_calve(run, port, catalog=outage):
            send(port, posts)
    run.start_clock()
    with launch_calve(run, port) as service:
        await_commits(run, service, port, len(posts) * POST_ROWS)


@contextmanager
def mqtt_broker(run: Run) -> Iterator[int]:
    port, home = free_port(), run.output / "broker"
    home.mkdir()
    with mosquitto.start(home, port):
        yield port


def fill_session(run: Run, broker: int) -> int:
    """The messages wait for a subscriber that is away, so the publisher does not set the pace."""
    messages = [("plant/a", line) for line in run.input.read_bytes().splitlines()]
    mosquitto.publish(broker, messages)
    return len(messages)


def over_mqtt(run: Run) -> None:
    port = free_port()
    with mqtt_broker(run) as broker:
        mqtt = {"url": f"mqtt://{HOST}:{broker}", "topic": "plant/#"}
        with launch_calve(run, port, mqtt=mqtt):
            while not ingest_service.metric(port, "mqtt_connected"):
                time.sleep(0.01)
        count = fill_session(run, broker)
        run.start_clock()
        with launch_calve(run, port, mqtt=mqtt) as service:
            await_commits(run, service, port, count)


def mqtt_to_nowhere(run: Run) -> int:
    with mqtt_broker(run) as broker:
        client = [f"{PREFIX}/bin/mosquitto_sub", "-h", HOST, "-p", str(broker), "-V", "5"]
        session = ["-c", "-i", "peer", "-q", "1", "-t", "plant/#"]
        subprocess.run([*client, *session, "-E"], check=True)
        count = fill_session(run, broker)
        # As many messages may be on their way to it as to calve.
        window = ["-D", "connect", "receive-maximum", "65535"]
        # It prints only the content type, which the messages do not have.
        silence = ["-N", "-F", "%C"]
        command = [*client, *session, *window, *silence, "-C", count]
        run.seconds, run.peak_kib = seconds_and_peak_kib(command)
    return count  # It keeps nothing to count, and succeeds only at the end.


def prepare(batches: int, data: Data) -> Input:
    rows = data.scaled(batches) * BATCH_ROWS
    return Input(readings(f"ingest-{batches}", rows, data), rows)


def both(reports_p99: bool) -> dict[str, Callable[[Run], None]]:
    return {
        OURS: partial(over_http, launch_calve, reports_p99),
        BASELINE: partial(over_http, launch_python, reports_p99),
    }


CASES: list[tuple[str, str, int, dict[str, Callable[[Run], None]]]] = [
    ("http", "6 times, 10 s, 256 MiB", 30, both(False)),
    ("p99", "", 10, both(True)),
    ("backlog", "256 MiB", 30, {OURS: from_backlog}),
]
WORKLOADS = [
    Workload(f"ingest-{name}", goal, partial(prepare, batches), contenders, "none")
    for name, goal, batches, contenders in CASES
]
WORKLOADS.append(
    Workload(
        "ingest-mqtt",
        "0.9 times as fast",
        partial(prepare, 3),
        {OURS: over_mqtt, "mosquitto_sub": mqtt_to_nowhere},
        "none",
        baseline="mosquitto_sub",
    )
)
