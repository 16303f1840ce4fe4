"""Runs `calve sync`, and compares what other readers see with what PostgreSQL has."""

import json
import math
import re
import signal
import threading
from collections import Counter
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from uuid import UUID

import psycopg2
import pytest
from services.ingest_service import call

from support.sources import wait_until


def plain(value):
    """A value as all readers agree on it, and fit for a Counter."""
    if isinstance(value, list):
        return tuple(map(plain, value))
    if isinstance(value, memoryview):
        return bytes(value)
    if isinstance(value, UUID):
        return str(value)
    if isinstance(value, datetime) and value.tzinfo:
        return value.astimezone(UTC)
    return "NaN" if isinstance(value, float) and math.isnan(value) else value


def counted(rows):
    return Counter(tuple(map(plain, row)) for row in rows)


def counted_arrow(rows):
    return counted(zip(*(column.to_pylist() for column in rows.columns), strict=True))


class Mirrors:
    """The namespace `db`, as the target of one source."""

    def __init__(self, calve, source, database=None):
        self.calve, self.source, self.database = calve, source, database
        self.namespace, self.log = "db", ""

    def command(self, *options):
        return ["sync", self.source, "--to", self.namespace, *options]

    def lines(self, *options, status=0):
        result = self.calve.attempt(*self.command(*options), "--format", "jsonl")
        self.log = result.stderr
        assert result.returncode == status, result.stderr
        return [json.loads(line) for line in result.stdout.splitlines()]

    def sync(self, *options, status=0):
        """The report's lines, by table."""
        return {line["table"]: line for line in self.lines(*options, status=status)}

    def counts(self, *options, table="t"):
        line = self.sync(*options)[table]
        return line["added"], line["removed"]

    def table(self, name="t"):
        return self.calve.pyiceberg(f"db.{name}")

    def rows(self, name="t", columns=("*",)):
        rows = self.table(name).scan(selected_fields=columns).to_arrow()
        return counted_arrow(rows if "*" in columns else rows.select(columns))

    def source_rows(self, name="t"):
        """The source's columns and rows."""
        with closing(psycopg2.connect(self.database.uri)) as connection:
            cursor = connection.cursor()
            cursor.execute(f'SELECT * FROM "{name}"')
            return [column.name for column in cursor.description], counted(cursor)

    def is_equal(self, name="t"):
        columns, expected = self.source_rows(name)
        if not list(self.calve.location(f"db.{name}").glob("metadata/v*.json")):
            return False
        has_columns = set(columns) <= set(self.table(name).schema().column_names)
        return has_columns and self.rows(name, columns) == expected

    def assert_equal(self, *names, duck=None):
        for name in names or ["t"]:
            columns, expected = self.source_rows(name)
            assert self.rows(name, columns) == expected
            if duck:
                listed = ", ".join(f'"{column}"' for column in columns)
                query = (
                    f"SELECT {listed} FROM iceberg_scan('{self.calve.metadata_file(f'db.{name}')}')"
                )
                assert counted_arrow(duck.execute(query).to_arrow_table()) == expected

    def slot(self, column="slot_name"):
        query = f"SELECT {column} FROM pg_replication_slots WHERE database = current_database()"
        [(value,)] = self.database.execute(f"{query} AND NOT temporary")
        return value

    @contextmanager
    def following(self, *options, interval=0.1):
        """A running `--follow`. It must end cleanly on SIGTERM, unless the test has killed it."""
        command = self.command("--follow", "--interval", interval, *options)
        with self.calve.start(*command) as process:
            service = Service(process)
            try:
                yield service
                if process.poll() is None:
                    process.send_signal(signal.SIGTERM)
                    assert process.wait(timeout=30) == 0, service.log
            finally:
                process.kill()
                service.reader.join()


class Service:
    def __init__(self, process):
        self.process = process
        self.log = [process.stderr.readline().decode()]
        self.port = int(re.search(r":(\d+)/health", self.log[0])[1])
        self.reader = threading.Thread(target=self.read_log)
        self.reader.start()

    def read_log(self):
        for line in self.process.stderr:
            self.log.append(line.decode())

    def health(self):
        return call(self.port, "/health").json

    def metric(self, name):
        return float(
            re.findall(rf"^calve_sync_{name} (.*)", call(self.port, "/metrics").text, re.M)[0]
        )

    def wait_for(self, state):
        wait_until(lambda: self.health()["state"] == state)

    def kill(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture
def mirrors(calve, postgres_database):
    yield Mirrors(calve, postgres_database.uri, postgres_database)
    # A database cannot be dropped while its slot is read.
    busy = "SELECT FROM pg_replication_slots WHERE database = current_database() AND active"
    wait_until(lambda: postgres_database.execute(f"SELECT NOT EXISTS ({busy})") == [(True,)])


@pytest.fixture
def run(postgres_database):
    """Runs statements in the source of `mirrors`."""
    return postgres_database.execute
