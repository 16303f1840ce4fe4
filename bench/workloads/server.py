"""The catalog server beside Java's reference server: its start, table loads and commits."""

import json
import re
import selectors
import socket
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import count, islice, repeat
from typing import Any
from urllib.parse import urlencode
from urllib.request import Request, urlopen

from bench.workload import OURS, Data, Input, Run, Workload, peak_kib_of
from tests.services import catalog_server
from tests.services.jvm import runtime
from tests.services.listener import without_delay
from tests.services.process import HOST, accepts_connections, free_port, running

JAVA = "Java"
CLIENTS = 16
COLUMNS = 20
SNAPSHOTS = 20
# For each client.
LOADS = 2_000
COMMITS = 500
TABLES = "/v1/namespaces/bench/tables"
COUNTED = ["data-files", "records", "files-size"]


@dataclass
class Server:
    port: int
    pid: int
    headers: dict[str, str] = field(default_factory=dict)
    takes_keys: bool = False

    def call(self, path: str, body: object = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        headers = self.headers | {"Content-Type": "application/json"}
        with urlopen(Request(f"http://{HOST}:{self.port}{path}", data, headers)) as reply:
            return json.load(reply)

    def request(self, path: str, body: object = None) -> bytes:
        method, text, headers = "GET", "", self.headers | {"Host": HOST}
        if body is not None:
            method, text = "POST", json.dumps(body)
            headers |= {"Content-Type": "application/json", "Content-Length": str(len(text))}
            if self.takes_keys:
                headers["Idempotency-Key"] = str(uuid.uuid4())
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        return f"{method} {path} HTTP/1.1\r\n{lines}\r\n{text}".encode()


Launch = Callable[[Run], AbstractContextManager[Server]]


@contextmanager
def launch_calve(run: Run) -> Iterator[Server]:
    with catalog_server.start(run.output, "--warehouse", "lake") as started:
        with run.paused():
            client_id, secret = started.add("bench", "writer").split(":")
        form = {"grant_type": "client_credentials", "client_id": client_id, "client_secret": secret}
        with urlopen(f"{started.uri}/v1/oauth/tokens", urlencode(form).encode()) as reply:
            login = {"Authorization": f"Bearer {json.load(reply)['access_token']}"}
        yield Server(started.port, started.process.pid, login)


@contextmanager
def launch_java(run: Run) -> Iterator[Server]:
    port = free_port()
    database = f"{run.output}/catalog.db?journal_mode=WAL&synchronous=FULL&busy_timeout=60000"
    # Without the tests' flags, which hold back the compiler and the heap.
    command = [
        *(runtime.JAVA_HOME / "bin/java", "-cp", f"{run.input}:{runtime.jars('rest')}"),
        "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
        *("RestCatalog", port, "io-impl=SyncedFiles", f"warehouse={run.output}/lake"),
        *(f"uri=jdbc:sqlite:{database}", "jdbc.schema-version=V1"),
    ]
    with running(command, run.output, lambda: accepts_connections(port)) as process:
        yield Server(port, process.pid)


def is_whole(reply: bytearray) -> bool:
    start = reply.find(b"\r\n\r\n") + 4
    if start < 4:
        return False
    length = re.search(rb"(?i)content-length: (\d+)", reply[:start])
    return len(reply) == start + int(length[1]) if length else reply.endswith(b"\r\n0\r\n\r\n")


def exchange(server: Server, clients: Iterable[Iterable[bytes]]) -> int:
    """Each client sends its next request when it has a reply. Returns the number of replies.

    They share the server's cores, so they run in one thread and parse no JSON.
    """
    replies = 0
    with ExitStack() as stack, selectors.DefaultSelector() as waiting:
        for requests in map(iter, clients):
            client = without_delay(socket.create_connection((HOST, server.port)))
            stack.enter_context(client).sendall(next(requests))
            waiting.register(client, selectors.EVENT_READ, (client, requests, bytearray()))
        while waiting.get_map():
            for key, _ in waiting.select():
                client, requests, reply = key.data
                reply += (received := client.recv(1 << 16))
                if received and not is_whole(reply):
                    continue
                if not received or not reply.startswith(b"HTTP/1.1 200"):
                    raise RuntimeError(f"the server answered {reply[:1000]!r}")
                replies += 1
                reply.clear()
                if request := next(requests, None):
                    client.sendall(request)
                else:
                    waiting.unregister(client)
    return replies


def appends(server: Server, name: str) -> Iterator[bytes]:
    """Creates a table. Each commit adds a snapshot, and expires one so that the size stays."""
    fields = [
        {"id": i, "name": f"column_{i}", "type": "long", "required": False}
        for i in range(1, COLUMNS + 1)
    ]
    definition = {"name": name, "schema": {"type": "struct", "fields": fields}}
    table = server.call(TABLES, definition)["metadata"]
    for number in count(1):
        parent = number - 1 or None
        summary = {f"{kind}-{what}": str(number) for kind in ("added", "total") for what in COUNTED}
        snapshot = {
            "snapshot-id": number,
            "sequence-number": number,
            "timestamp-ms": int(time.time() * 1000),
            "manifest-list": f"{table['location']}/metadata/snap-{number}-{uuid.uuid4()}.avro",
            "summary": {"operation": "append"} | summary,
            "schema-id": 0,
        } | ({"parent-snapshot-id": parent} if parent else {})
        head = {"ref-name": "main", "type": "branch", "snapshot-id": number}
        updates = [
            {"action": "add-snapshot", "snapshot": snapshot},
            {"action": "set-snapshot-ref", **head},
        ]
        if number > SNAPSHOTS:
            updates.append({"action": "remove-snapshots", "snapshot-ids": [number - SNAPSHOTS]})
        requirements = [
            {"type": "assert-table-uuid", "uuid": table["table-uuid"]},
            {"type": "assert-ref-snapshot-id", "ref": "main", "snapshot-id": parent},
        ]
        yield server.request(f"{TABLES}/{name}", {"requirements": requirements, "updates": updates})


def furnish(server: Server) -> dict[str, Iterator[bytes]]:
    """A table for each client, and its commits to come."""
    server.takes_keys = "idempotency-key-lifetime" in server.call("/v1/config")
    server.call("/v1/namespaces", {"namespace": ["bench"]})
    tables = {f"t{client}": appends(server, f"t{client}") for client in range(CLIENTS)}
    exchange(server, [islice(commits, SNAPSHOTS) for commits in tables.values()])
    return tables


def start(server: Server, run: Run) -> int:
    server.call("/v1/config")
    return int(server.call("/v1/namespaces")["namespaces"] == [])


def load(server: Server, run: Run) -> int:
    each = Data(run.output, run.scale).scaled(LOADS)
    requests = [server.request(f"{TABLES}/{name}") for name in furnish(server)]
    exchange(server, [repeat(request, each) for request in requests])
    run.start_clock()
    return exchange(server, [repeat(request, each) for request in requests])


def commit(server: Server, run: Run) -> int:
    each = Data(run.output, run.scale).scaled(COMMITS)
    tables = furnish(server)
    exchange(server, [islice(commits, each) for commits in tables.values()])
    run.start_clock()
    exchange(server, [islice(commits, each) for commits in tables.values()])
    with run.paused():
        loaded = [server.call(f"{TABLES}/{name}")["metadata"] for name in tables]
    return sum(table["last-sequence-number"] - SNAPSHOTS - each for table in loaded)


def take_turn(launch: Launch, work: Callable[[Server, Run], int], run: Run) -> int:
    with ExitStack() as stack:
        server = stack.enter_context(launch(run))
        done = work(server, run)
        with run.paused():
            run.peak_kib = peak_kib_of(server.pid)
            stack.close()
    return done


def prepare(each: int | None, data: Data) -> Input:
    directory = data.root / "server"
    directory.mkdir(parents=True, exist_ok=True)
    runtime.compiled(directory, runtime.jars("rest"), "RestCatalog", "SyncedFiles")
    return Input(directory / "classes", CLIENTS * data.scaled(each) if each else 1)


WORKLOADS = [
    Workload(
        f"server-{work.__name__}",
        goal,
        partial(prepare, each),
        {OURS: partial(take_turn, launch_calve, work), JAVA: partial(take_turn, launch_java, work)},
        measured_files="none",
        grows_tenfold=False,
        baseline=JAVA,
    )
    for work, goal, each in [
        (start, "0.3 s", None),
        (load, "3 times, 100 MiB", LOADS),
        (commit, "2 times, 100 MiB", COMMITS),
    ]
]
