"""Debezium's connector for PostgreSQL, which writes to Kafka as it would in Kafka Connect."""

import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..postgres import Database
from ..process import HOST
from .kafka import Kafka
from .runtime import compiled, jars, java, running_jvm

SETTINGS = {
    "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
    "plugin.name": "pgoutput",
    "offset.storage": "org.apache.kafka.connect.storage.MemoryOffsetBackingStore",
    "poll.interval.ms": 20,
}
IS_STREAMING = """
    SELECT 1 FROM pg_replication_slots JOIN pg_stat_replication ON pid = active_pid
    WHERE slot_name = %s AND state = 'streaming'"""
IS_ACTIVE = "SELECT 1 FROM pg_replication_slots WHERE slot_name = %s AND active"
DROP_SLOT = """
    SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = %s"""


@dataclass(frozen=True)
class Debezium:
    prefix: str

    def topic(self, table: str, schema: str = "public") -> str:
        """It gets one partition with its first event, unless it was created before."""
        return f"{self.prefix}.{schema}.{table}"


@contextmanager
def start(
    directory: Path,
    database: Database,
    kafka: Kafka,
    schemas: bool = True,
    properties: Mapping[str, object] | None = None,
) -> Iterator[Debezium]:
    """Yields once it has read the snapshot and follows changes. Each start is a new connector."""
    name = f"debezium_{uuid.uuid4().hex[:12]}"
    settings = {
        **SETTINGS,
        **dict.fromkeys(["name", "topic.prefix", "slot.name", "publication.name"], name),
        "database.hostname": HOST,
        "database.port": database.port,
        "database.dbname": database.name,
        "database.user": database.user,
        "database.password": database.password,
        **(properties or {}),
    }
    lines = [f"{key}={value}\n".replace("\\", "\\\\") for key, value in settings.items()]
    home, slot = directory / name, [settings["slot.name"]]
    home.mkdir()
    (home / "connector.properties").write_text("".join(lines))
    launcher = [*java(compiled(home, jars("debezium"), "Debezium")), "-Djava.io.tmpdir=."]
    try:
        with running_jvm(
            [*launcher, "Debezium", "connector.properties", kafka.address, schemas],
            home,
            ready=lambda: bool(database.execute(IS_STREAMING, slot)),
        ):
            yield Debezium(str(settings["topic.prefix"]))
    finally:
        # A database cannot be dropped while one of its slots is in use.
        while database.execute(IS_ACTIVE, slot):
            time.sleep(0.01)
        database.execute(DROP_SLOT, slot)
