"""The consumer that one would write in Python: Arrow parses a batch, and PyIceberg appends it."""

import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.json
from confluent_kafka import Consumer, KafkaException

from bench.peers import TABLE, pyiceberg_catalog

BATCH_ROWS = 100_000
# Small polls keep the messages in the processor's cache, and the fetcher busy.
POLL_ROWS = 1000
SETTINGS = {
    "isolation.level": "read_committed",
    "auto.offset.reset": "earliest",
    "enable.auto.commit": False,
    # By default, a full queue stops fetching for a second.
    "fetch.queue.backoff.ms": 10,
    "fetch.wait.max.ms": 10,
}


def take(consumer: Consumer, count: int) -> bytes:
    lines: list[bytes] = []
    while len(lines) < count:
        for message in consumer.consume(min(POLL_ROWS, count - len(lines)), 1):
            if message.error():
                raise KafkaException(message.error())
            lines.append(message.value() or b"")
    return b"\n".join(lines)


def main(brokers: str, topic: str, group: str, messages: str, directory: str) -> None:
    consumer = Consumer({"bootstrap.servers": brokers, "group.id": group, **SETTINGS})
    consumer.subscribe([topic])
    catalog, table = pyiceberg_catalog(Path(directory)), None
    # Arrow infers no time that has a fraction of a second.
    times = pa.schema([("ts", pa.timestamp("us", "UTC"))])
    options = pyarrow.json.ParseOptions(explicit_schema=times)
    for left in range(int(messages), 0, -BATCH_ROWS):
        lines = pa.BufferReader(take(consumer, min(left, BATCH_ROWS)))
        rows = pyarrow.json.read_json(lines, parse_options=options)
        table = table or catalog.create_table(TABLE, rows.schema)
        table.append(rows)
        consumer.commit(asynchronous=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
