"""An ingest service in the `calve` fixture's directory. Its route "r" feeds the table db.t."""

import json
import re
import resource
import time
from contextlib import ExitStack

import pytest
from services import ingest_service, mosquitto
from services.ingest_service import CONFIG
from services.process import HOST, free_port

from support.lakes import ids_of

NEVER = {"max_seconds": 3600}
AT_ONCE = {"max_seconds": 0}


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def numbered(*ids):
    return [{"id": each} for each in ids]


def encoded(rows):
    return rows if isinstance(rows, bytes | None) else json.dumps(rows).encode()


class Ingest:
    def __init__(self, calve, stack):
        self.calve, self.port, self._stack = calve, free_port(), stack
        self.directory = calve.directory / "spool" / "routes" / "r"
        self.top = {}

    def use(self, lake):
        self.top = {"catalog": lake.address, "properties": lake.properties}
        self.table = lake.table
        return self

    table = "db.t"

    def start(self, *others, **route):
        routes = [{"name": "r", "table": self.table, "buffer": AT_ONCE, **route}, *others]
        self.config = {**self.top, "routes": routes}
        return self.restart()

    def restart(self):
        self._stack.close()
        started = ingest_service.start(self.calve.directory, self.port, self.config)
        self.process = self._stack.enter_context(started)
        return self

    def kill(self):
        self._stack.close()

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0

    def limit_files(self, size=resource.RLIM_INFINITY):
        """To the service, this is a disk that is full."""
        resource.prlimit(self.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    def send(self, rows, key=None, wait=False, route="r", headers=None, topic=None, **options):
        body = encoded(rows)
        query = "&".join(["wait=commit"] * wait + [f"topic={topic}"] * bool(topic))
        path = f"/v1/routes/{route}/rows?{query}".rstrip("?")
        headers = (headers or {}) | ({} if key is None else {"Idempotency-Key": key})
        return ingest_service.call(self.port, path, body, headers, **options)

    def post(self, rows, **options):
        answer = self.send(rows, **options)
        assert answer.status == 202, answer.text
        return answer.json

    def commit(self, rows, **options):
        answer = self.send(rows, wait=True, **options)
        assert answer.status == 200, answer.text
        return answer.json["result"]

    def get(self, path, **options):
        return ingest_service.call(self.port, path, **options)

    def health(self, route="r"):
        return self.get("/health").json["routes"][route]

    def metric(self, name, route="r"):
        return ingest_service.metric(self.port, name, route)

    def drain(self, received=0):
        eventually(lambda: self.metric("rows_received_total") >= received)
        eventually(lambda: not self.batches())

    def batches(self):
        return sorted(self.directory.glob("*.batch"))

    def letters(self, action="list", *arguments):
        return self.calve.rows("dead-letter", action, CONFIG, *arguments)

    def ids(self, table="db.t"):
        return ids_of(self.calve.pyiceberg(table))

    def rows(self, *columns, table="db.t"):
        """As PyIceberg reads them: dictionaries, or tuples of the given columns."""
        rows = self.calve.pyiceberg(table).scan().to_arrow().to_pylist()
        if not columns:
            return sorted(rows, key=lambda row: row["id"])
        return sorted((tuple(row[name] for name in columns) for row in rows), key=str)

    def types(self, table="db.t"):
        fields = self.calve.pyiceberg(table).schema().fields
        return {
            field.name: re.sub(r"\d+: | ?optional ", "", str(field.field_type)) for field in fields
        }

    def refusal(self, rows, **options):
        answer = self.send(rows, wait=True, **options)
        assert answer.status in (400, 422), answer.text
        return answer.json["error"]["message"]

    def committed(self, rows):
        eventually(lambda: self.metric("rows_committed_total") >= rows)

    def subscribe(self, url, mqtt=None, **route):
        self.start(mqtt={"url": url, "topic": "plant/#", **(mqtt or {})}, **route)
        eventually(lambda: self.health()["mqtt"] == "connected")

    def log(self):
        return (self.calve.directory / "server.log").read_text(errors="replace")


class Broker:
    def __init__(self, directory, stack):
        self.directory, self.port, self._stack = directory, free_port(), stack
        self.url = f"mqtt://{HOST}:{self.port}"

    def start(self, *settings):
        self.stop()
        self._stack.enter_context(mosquitto.start(self.directory, self.port, *settings))
        return self

    def stop(self):
        self._stack.close()

    def publish(self, rows, topic="plant/a", **options):
        mosquitto.publish(self.port, [(topic, encoded(row)) for row in rows], **options)


@pytest.fixture
def ingest(calve):
    with ExitStack() as stack:
        yield Ingest(calve, stack)


@pytest.fixture
def broker(tmp_path_factory):
    with ExitStack() as stack:
        yield Broker(tmp_path_factory.mktemp("mosquitto"), stack).start()
