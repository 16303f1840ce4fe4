"""A full topic on this machine, from the start of its consumer until every row is committed."""

import atexit
import pickle
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from bench.mirror import seconds_and_peak_kib
from bench.peers import connect_duckdb
from bench.workload import BASELINE, OURS, Data, Input, Run, Workload
from bench.workloads.ingest import BATCH_ROWS, await_commits, launch_calve
from tests.services.process import free_port

BATCHES, MESSAGES_PER_KEY, PARTITIONS = 100, 10, 4
DROPPER = Path(__file__).parents[2] / "build" / "release" / "calve_drop_kafka"
APPENDING = f"{OURS}, appending"
READINGS = """
    SELECT hash(range) % {keys} AS id,
           strftime(epoch_ms(1767225600000 + range * 25), '%Y-%m-%dT%H:%M:%S.%gZ') AS ts,
           'plant-' || id % 4 AS site,
           hash(range, 1) % 100000 / 100 AS value,
           ['C', 'bar', 'rpm'][(id % 3)::int + 1] AS unit,
           range AS seq
    FROM range({rows})"""


@dataclass(frozen=True)
class Scene:
    """What the contenders' processes are told. Totals are a count, and the sum of `seq`."""

    brokers: str
    topic: str
    totals: tuple[int, int]
    upserted_totals: tuple[int, int]

    @property
    def messages(self) -> int:
        return self.totals[0]


def scene_of(run: Run) -> Scene:
    scene: Scene = pickle.loads(run.input.read_bytes())
    return scene


def totals_of(rows: str, *extensions: str) -> tuple[int, int]:
    with connect_duckdb(*extensions) as duck:
        ((count, total),) = duck.sql(f"SELECT count(*), sum(seq) FROM {rows}").fetchall()
    return count, total


def records_of(query: str) -> Iterator[dict[str, str]]:
    with connect_duckdb() as duck:
        duck.execute(f"SELECT id::text, to_json(reading) FROM ({query}) reading")
        while rows := duck.fetchmany(BATCH_ROWS):
            yield from ({"key": key, "value": value} for key, value in rows)


filled: dict[float, Input] = {}


def full_topic(data: Data) -> Input:
    """The broker lives as long as this process, and the workloads share its topic."""
    from tests.services.jvm.kafka import Kafka

    if data.scale in filled:
        return filled[data.scale]
    stack = ExitStack()
    atexit.register(stack.close)
    directory = Path(stack.enter_context(TemporaryDirectory(dir=data.root)))
    kafka = stack.enter_context(Kafka(directory, is_tuned=True))
    rows = data.scaled(BATCHES) * BATCH_ROWS
    query = READINGS.format(rows=rows, keys=rows // MESSAGES_PER_KEY)
    topic = kafka.create_topic(PARTITIONS)
    kafka.send(topic, records_of(query), linger_ms=50)
    newest = f"(SELECT max(seq) AS seq FROM ({query}) GROUP BY id)"
    scene = Scene(kafka.address, topic, totals_of(f"({query})"), totals_of(newest))
    # The first group would pay for the broker's topic of offsets, and for its cold code.
    seconds_and_peak_kib([DROPPER, kafka.address, topic, "warm-up", rows])
    (directory / "scene").write_bytes(pickle.dumps(scene))
    return filled.setdefault(data.scale, Input(directory / "scene", rows))


def check_table(run: Run, expected: tuple[int, int]) -> int:
    """The number of messages, if DuckDB finds the totals that they must leave in the table."""
    versions = run.output.rglob("t/metadata/*.metadata.json")
    newest = max(versions, key=lambda path: int(path.name.partition("-")[0]))
    found = totals_of(f"iceberg_scan('{newest}')", "avro", "iceberg")
    if found != expected:
        raise RuntimeError(f"the table has the count and sum {found}, not {expected}")
    return scene_of(run).messages


def with_calve(upserts: bool, run: Run) -> int:
    scene, port = scene_of(run), free_port()
    source = {"brokers": scene.brokers, "topic": scene.topic, "group": run.output.name}
    route: dict[str, Any] = {"key_columns": ["id"]} if upserts else {}
    run.start_clock()
    with launch_calve(run, port, kafka=source, buffer={}, **route) as service:
        await_commits(run, service, port, scene.messages)
    return check_table(run, scene.upserted_totals if upserts else scene.totals)


def arguments_of(run: Run) -> list[object]:
    scene = scene_of(run)
    return [scene.brokers, scene.topic, run.output.name, scene.messages]


def to_nowhere(run: Run) -> int:
    run.seconds, run.peak_kib = seconds_and_peak_kib([DROPPER, *arguments_of(run)])
    return scene_of(run).messages  # It keeps nothing to count, and succeeds only at the end.


def with_python(run: Run) -> int:
    command = [sys.executable, "-m", "bench.plain_kafka", *arguments_of(run), run.output]
    run.seconds, run.peak_kib = seconds_and_peak_kib(command)
    return check_table(run, scene_of(run).totals)


WORKLOADS = [
    Workload(
        "kafka-append",
        "5 times PyIceberg, 0.7 times librdkafka",
        full_topic,
        {
            OURS: partial(with_calve, False),
            "librdkafka to nowhere": to_nowhere,
            BASELINE: with_python,
        },
        "**/*.parquet",
    ),
    Workload(
        "kafka-upsert",
        "0.5 times as fast",
        full_topic,
        {OURS: partial(with_calve, True), APPENDING: partial(with_calve, False)},
        "**/*.parquet",
        baseline=APPENDING,
    ),
]
