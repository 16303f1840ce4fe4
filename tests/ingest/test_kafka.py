import json
import random
import signal
import threading
import time
from contextlib import ExitStack
from datetime import UTC, datetime

import pytest
from pyiceberg.table import StaticTable
from services.ingest_service import CONFIG
from support.avro_values import framed, record
from support.command import Calve
from support.ingesting import NEVER, Ingest, encoded, eventually
from support.lakes import ids_of

pytestmark = pytest.mark.jvm
# So that the group soon notices a process that has died.
QUICK = {"session.timeout.ms": 2000, "heartbeat.interval.ms": 200}


class Topic:
    """A new topic, and a group of the same name."""

    def __init__(self, kafka, partitions=3):
        self.kafka, self.partitions = kafka, partitions
        self.name = kafka.create_topic(partitions)

    def source(self, properties=QUICK, **settings):
        usual = {"brokers": self.kafka.address, "topic": self.name, "group": self.name}
        return usual | {"properties": properties} | settings

    def send(self, ids, **fields):
        rows = [
            {"value": encoded({"id": n, **fields}), "partition": n % self.partitions} for n in ids
        ]
        self.kafka.send(self.name, rows)

    def await_no_lag(self):
        eventually(lambda: self.kafka.group_offsets(self.name) == self.kafka.end_offsets(self.name))


@pytest.fixture
def topic(kafka):
    kafka.start()
    return Topic(kafka)


@pytest.fixture
def other(ingest, tmp_path_factory):
    """A second machine, with the same catalog."""
    with ExitStack() as stack:
        second = Ingest(Calve(tmp_path_factory.mktemp("other")), stack)
        second.top = {"catalog": str(ingest.calve.warehouse)}
        yield second


def stopped_because(ingest):
    eventually(lambda: ingest.health()["state"] == "stopped")
    return ingest.health()["error"]


def test_the_tables_offsets_decide_where_to_resume(ingest, calve, topic):
    topic.send(range(10))
    ingest.start(kafka=topic.source())
    topic.await_no_lag()
    stored = json.loads(calve.pyiceberg().properties[f"calve.kafka.r:{topic.name}"])
    assert stored["offsets"] == {"0": 4, "1": 3, "2": 3}
    assert (ingest.batches(), ingest.health()["kafka"]) == ([], "connected")
    eventually(lambda: ingest.metric("kafka_lag_records") == 0)
    ingest.stop()

    topic.send(range(10, 20))
    ingest.start(kafka=topic.source(group=f"{topic.name}-new"), buffer=NEVER)
    eventually(lambda: ingest.health()["lagRecords"] == 10)
    ingest.post({"id": 20})
    ingest.stop()
    assert ingest.ids() == list(range(21))

    ingest.start(name="renamed", kafka=topic.source(group=f"{topic.name}-new"))
    topic.send([21])
    eventually(lambda: ingest.ids() == list(range(22)))
    ingest.start(table="db.again", kafka=topic.source()).committed(21)
    assert ingest.ids("db.again") == [*range(20), 21]


def test_only_committed_transactions_are_read(ingest, kafka, topic):
    producer = kafka.producer(transactional_id=topic.name)
    producer.init_transactions(60)
    ingest.start(kafka=topic.source())
    for number, end in enumerate([producer.abort_transaction, producer.commit_transaction] * 2):
        producer.begin_transaction()
        for partition in range(3):
            producer.produce(topic.name, encoded({"id": number}), partition=partition)
        producer.flush(60)
        time.sleep(0.3)
        end()
    ingest.committed(6)
    topic.await_no_lag()
    # Retention takes the last markers too, which is no loss.
    ingest.stop()
    for (_, partition), end in kafka.end_offsets(topic.name).items():
        kafka.delete_records(topic.name, partition, end)
    topic.send([4])
    ingest.restart().committed(1)
    assert ingest.ids() == [1, 1, 1, 3, 3, 3, 4]


def test_a_records_fields_become_columns(ingest, kafka, topic):
    headers = [("trace", b"t-1"), ("raw", b"\xff"), ("none", None)]
    first = {
        "value": b'{"id": 1}\n{ "id": 2 }',
        "key": b"007",
        "headers": headers,
        "timestamp": 1500,
    }
    kafka.send(
        topic.name,
        [first | {"partition": 2}, {"value": b' {"id": 3} ', "key": b"\0\1", "partition": 2}],
    )
    columns = {
        name: name for name in ("key", "partition", "offset", "timestamp", "headers", "topic")
    }
    ingest.start(
        kafka=topic.source(), message_columns=columns | {"trace": "header.trace"}
    ).committed(3)
    one, two, three = ingest.rows()
    assert (
        one
        == two | {"id": 1}
        == {
            "id": 1,
            "key": "007",
            "partition": 2,
            "offset": 0,
            "topic": topic.name,
            "trace": "t-1",
            "timestamp": datetime.fromtimestamp(1.5, UTC),
            "headers": [("trace", "t-1"), ("raw", "hex:ff"), ("none", None)],
        }
    )
    assert (three["key"], three["offset"], three["headers"], three["trace"]) == (
        "hex:0001",
        1,
        [],
        None,
    )


def test_bad_records_become_dead_letters_once(ingest, calve, kafka):
    topic = Topic(kafka, 1)
    change = {"op": "c", "source": {}, "after": {"id": 0}}
    kafka.send(topic.name, [b"21.5", encoded(change), b"", None])
    route = {"kafka": topic.source(), "columns": "id long, v long"}
    ingest.start(**route, strict=True)
    topic.await_no_lag()
    reasons = [each["reason"] for each in ingest.letters("show")]
    assert [each.split("set payload: ")[1].split()[0] for each in reasons] == [
        "value",
        "debezium",
    ]

    halves = [b'{"id": 9, "v":', b"1}"]
    ingest.kill()
    kafka.send(topic.name, [b'{"id": 1}', *halves, b'{"id": 2, "v": "?"}', b'{"id": 3}'])
    ingest.restart()
    topic.await_no_lag()
    assert ingest.ids() == [1, 3]
    assert [each["offset"] for each in ingest.letters("show")] == [0, 1, 5, 6, 7]
    ingest.start(**route)
    for _ in range(2):
        assert calve.attempt("dead-letter", "replay", CONFIG).returncode == 1
    assert ingest.ids() == [1, 2, 3]
    assert [each["offset"] for each in ingest.letters("show")] == [0, 1, 5, 6]


def test_the_first_rows_define_a_table_that_had_only_bad_records(ingest, calve, topic):
    route = {"key_columns": "id", "partition_column": "at", "columns": "at timestamptz_ns"}
    topic.kafka.send(topic.name, [b"bad"])
    ingest.start(kafka=topic.source(), **route)
    eventually(ingest.letters)
    topic.send([1, 1], at="2026-03-01T10:00:00Z")
    ingest.committed(2)
    ingest.stop()
    table = calve.pyiceberg()
    assert (table.format_version, table.schema().identifier_field_names()) == (3, {"id"})
    assert (table.schema().column_names, [each.name for each in table.spec().fields]) == (
        ["at", "id"],
        ["at_day"],
    )
    assert (ids_of(table), table.properties["write.merge.mode"]) == ([1], "merge-on-read")


def test_malformed_records_never_join_into_a_row(ingest, kafka):
    topic = Topic(kafka, 1)
    bad = [
        b'{"id": 7, "s": "}',
        b'{"}',
        b'{"id": 8, "l": [}',
        b"{]}",
        b'{"id": 9,}',
        b'{"id": 9}}',
        b'{"id": 9} x}',
        b'{"id": "\xff"}',
    ]
    kafka.send(topic.name, [b'{"id": 1}', *bad, b'{"id": 2}'])
    ingest.start(kafka=topic.source(), buffer={"max_seconds": 1})
    topic.await_no_lag()
    assert (ingest.rows(), [each["offset"] for each in ingest.letters("show")]) == (
        [{"id": 1}, {"id": 2}],
        [*range(1, 9)],
    )


def test_a_record_that_would_spoil_the_schema_stops_no_other(ingest, kafka):
    topic = Topic(kafka, 1)
    ingest.start(kafka=topic.source(), evolve=True).commit({"id": 0, "a": {"b": 1}})
    kafka.send(topic.name, map(encoded, [{"id": 1, "a.b": 1}, {"id": 2}]))
    topic.await_no_lag()
    assert (ingest.ids(), len(ingest.letters("show"))) == ([0, 2], 1)


def test_a_table_that_refuses_most_records_still_gets_the_rest(ingest, kafka):
    topic = Topic(kafka, 1)
    kafka.send(topic.name, [encoded({"id": n, "v": "?" if n % 1000 else 0}) for n in range(7000)])
    ingest.start(
        kafka=topic.source(), columns="id long, v long", strict=True, buffer={"max_seconds": 2}
    )
    topic.await_no_lag()
    assert ingest.ids() == list(range(0, 7000, 1000))
    assert sum(each["messages"] for each in ingest.letters()) == 6993


@pytest.mark.parametrize("form", ["text", "json", "avro", "column"])
def test_a_tombstone_deletes_its_key(ingest, kafka, topic, schema_registry, form):
    def key(name):
        if form == "avro":
            return framed(schema_registry, record("K", id="string"), {"id": name}, "t-key")
        return encoded({"id": name}) if form == "json" else name.encode()

    def value(name, n):
        if form == "avro":
            return framed(schema_registry, record(id="string", n="int"), {"id": name, "n": n})
        return encoded({"n": n} if form == "column" else {"id": name, "n": n})

    route = {
        "avro": {"payload": "avro", "schema_registry": schema_registry.url},
        "column": {"message_columns": {"id": "key"}},
    }
    ingest.start(kafka=topic.source(), key_columns="id", **route.get(form, {}))
    kafka.send(
        topic.name,
        [{"key": key(name), "value": value(name, 1)} for name in ("a", "12", "007", "d")],
    )
    ingest.committed(4)
    changes = [("12", None), ("a", value("a", 2)), ("007", None), ("never", None)]
    kafka.send(topic.name, [{"key": key(name), "value": each} for name, each in changes])
    topic.await_no_lag()
    assert (ingest.rows("id", "n"), ingest.letters()) == ([("a", 2), ("d", 1)], [])


def test_a_pattern_and_a_list_feed_a_table_for_each_topic(ingest, kafka, topic):
    def add(name, reading):
        kafka.send(
            kafka.create_topic(2, f"{topic.name}.{name}"), [{"value": reading, "timestamp": 2000}]
        )

    add("heat", b"21.5")
    add("other", b"0")
    source = topic.source(topic=[f"^{topic.name}\\.(heat|late)$", f"{topic.name}.pump"])
    source["properties"] = QUICK | {"topic.metadata.refresh.interval.ms": 500}
    ingest.start(table="db.{topic.1}", payload="value", kafka=source).committed(1)
    assert "has no topic" in ingest.health()["error"]
    add("pump", b"ON")
    add("late", b"1")
    ingest.committed(3)
    eventually(lambda: ingest.health()["state"] == "ok")
    kafka.send(f"{topic.name}.heat", [b"22"])
    ingest.committed(4)
    ingest.stop()
    assert ingest.rows("value", table="db.heat") == [(21.5,), (22,)]
    assert ingest.rows("text", "ts", table="db.pump") == [("ON", datetime.fromtimestamp(2, UTC))]
    assert {path.name for path in ingest.calve.location("db").iterdir()} == {
        "heat",
        "pump",
        "late",
        "r_offsets",
    }


@pytest.mark.parametrize("is_running", [False, True])
def test_a_topic_made_anew_stops_the_route(ingest, kafka, topic, is_running):
    topic.send(range(3))
    ingest.start(kafka=topic.source()).committed(3)
    ingest.process.send_signal(signal.SIGSTOP) if is_running else ingest.stop()
    kafka.delete_topic(topic.name)
    kafka.create_topic(3, topic.name)
    topic.send(range(10, 19))
    ingest.process.send_signal(signal.SIGCONT) if is_running else ingest.restart()
    assert "made anew" in stopped_because(ingest)
    assert ingest.ids() == [0, 1, 2]
    ingest.start(kafka=topic.source(on_lost_records="continue")).committed(9)
    ingest.start(kafka=topic.source())
    topic.send([19])
    ingest.committed(1)
    assert ingest.ids() == [0, 1, 2, *range(10, 20)]


def test_offsets_that_retention_has_removed_stop_the_route(ingest, calve, kafka, topic):
    topic.send([0])
    ingest.start(kafka=topic.source())
    topic.await_no_lag()
    ingest.stop()
    # The route has never had a record from this partition.
    topic.send([1, 4, 7])
    kafka.delete_records(topic.name, 1, 2)
    assert f"offsets 0 to 1 of partition 1 of '{topic.name}'" in stopped_because(ingest.restart())
    assert calve.attempt("status", CONFIG).returncode == 1
    ingest.start(kafka=topic.source(on_lost_records="continue")).committed(1)
    assert (ingest.ids(), "retention has removed" in ingest.log()) == ([0, 7], True)

    ingest.stop()
    name = f"calve.kafka.r:{topic.name}"
    calve.run(
        "alter",
        "db.t",
        "--property",
        f"{name}=" + calve.pyiceberg().properties[name].replace('"1":3', '"1":9'),
    )
    assert "ends at offset 3, and the route was at 9" in stopped_because(ingest.restart())


@pytest.mark.parametrize(
    "properties",
    [
        QUICK,
        QUICK | {"partition.assignment.strategy": "cooperative-sticky"},
        {"group.protocol": "consumer"},
    ],
    ids=["eager", "cooperative", "consumer"],
)
def test_processes_share_the_partitions(ingest, other, kafka, topic, properties):
    def await_members(count):
        eventually(
            lambda: (
                len(shares := kafka.group_assignments(topic.name)) == count
                and all(shares)
                and sum(map(len, shares)) == 3
            )
        )

    route = {"kafka": topic.source(properties), "buffer": NEVER}
    topic.send(range(30))
    ingest.start(**route)
    eventually(lambda: ingest.health()["lagRecords"] == 30)
    other.start(**route)
    await_members(2)
    topic.send(range(30, 60))
    eventually(lambda: ingest.health()["lagRecords"] + other.health()["lagRecords"] == 30)
    other.stop()
    await_members(1)
    topic.send(range(60, 90))
    eventually(lambda: ingest.metric("rows_committed_total") + ingest.health()["lagRecords"] > 60)
    ingest.stop()
    ingest.start(kafka=route["kafka"])
    topic.await_no_lag()
    assert ingest.ids() == list(range(90))
    assert "reads again" not in other.log()


def test_a_process_that_has_lost_its_partitions_cannot_commit(ingest, other, calve, kafka, topic):
    topic.send(range(9))
    ingest.start(kafka=topic.source(), buffer={"max_seconds": 3})
    eventually(lambda: ingest.health()["lagRecords"] == 9)
    ingest.process.send_signal(signal.SIGSTOP)
    other.start(kafka=topic.source(), buffer=NEVER)
    eventually(lambda: other.health()["lagRecords"] == 9)
    ingest.process.send_signal(signal.SIGCONT)
    eventually(lambda: "to others" in ingest.log())
    other.committed(9)
    assert (ingest.ids(), ingest.metric("rows_committed_total")) == (list(range(9)), 0)


@pytest.mark.parametrize("is_keyed", [False, True])
def test_each_record_lands_once_through_kills_and_outages(
    ingest, other, kafka, topic, s3_bucket, is_keyed
):
    draw, count, sent = random.Random(is_keyed), 4000, threading.Event()
    ingest.top = other.top = {"catalog": s3_bucket.root, "properties": s3_bucket.properties}
    route = {"kafka": topic.source(), "buffer": {"max_seconds": 0.05}}
    route |= {"key_columns": "k"} if is_keyed else {}

    def produce():
        for first in range(0, count, 100):
            rows = [
                encoded({"id": n, "k": n % 300}) if n % 97 else b"bad %d" % n
                for n in range(first, first + 100)
            ]
            kafka.send(
                topic.name,
                [{"value": row, "partition": (first + n) % 3} for n, row in enumerate(rows)],
            )
            time.sleep(0.4)
        sent.set()

    machines = [ingest.start(**route), other.start(**route)]
    threading.Thread(target=produce, daemon=True).start()
    while not sent.wait(draw.uniform(0.5, 3)):
        s3_bucket.proxy.is_down = draw.random() < 0.25
        if draw.random() < 0.6:
            draw.choice(machines).restart()
    s3_bucket.proxy.heal()
    topic.await_no_lag()
    good = [n for n in range(count) if n % 97]
    assert ids_of(
        StaticTable.from_metadata(s3_bucket.root + "/db/t", s3_bucket.peer_properties)
    ) == (sorted({n % 300: n for n in good}.values()) if is_keyed else good)
    bad = sorted(f"bad {n}" for n in range(0, count, 97))
    eventually(
        lambda: sorted(row["payload"] for each in machines for row in each.letters("show")) == bad
    )


def test_the_route_outlasts_its_broker(ingest, kafka, topic):
    topic.send(range(3))
    ingest.start(kafka=topic.source()).committed(3)
    kafka.kill()
    eventually(lambda: ingest.health()["state"] == "disconnected")
    assert f"cannot use Kafka at {kafka.address}" in ingest.health()["error"]
    ingest.stop()
    ingest.restart()
    kafka.start()
    topic.send(range(3, 6))
    ingest.committed(3)
    eventually(lambda: ingest.health()["state"] == "ok")
    assert ingest.ids() == list(range(6))


def test_records_stay_in_kafka_while_the_table_takes_none(ingest, calve, topic):
    ingest.start(key_columns="id").commit({"id": 0, "k": 0})
    topic.send([1], k=1)
    ingest.start(kafka=topic.source(), key_columns="k")
    eventually(lambda: ingest.health()["state"] == "refused")
    ingest.start(kafka=topic.source(), key_columns="id").committed(1)
    assert (ingest.ids(), ingest.letters()) == ([0, 1], [])


def test_tls_and_sasl(ingest, kafka, topic):
    trust = QUICK | {"ssl.ca.location": str(kafka.ca_file)}
    sasl = trust | {
        "security.protocol": "SASL_SSL",
        "sasl.username": kafka.user,
        "sasl.password": kafka.password,
    }
    certificate = {
        "ssl.certificate.location": str(kafka.cert_file),
        "ssl.key.location": str(kafka.key_file),
    }
    for number, (address, properties) in enumerate(
        [
            (kafka.mutual_tls_address, trust | certificate | {"security.protocol": "ssl"}),
            (kafka.sasl_address, sasl | {"sasl.mechanism": "PLAIN"}),
            (kafka.sasl_address, sasl | {"sasl.mechanism": "SCRAM-SHA-256"}),
        ]
    ):
        topic.send([number])
        ingest.start(kafka=topic.source(properties, brokers=address)).committed(1)
        ingest.stop()
    assert ingest.ids() == [0, 1, 2]
    for address, properties, words in [
        (kafka.tls_address, {"security.protocol": "ssl"}, "certificate verify failed"),
        (
            kafka.sasl_address,
            sasl | {"sasl.mechanism": "PLAIN", "sasl.password": "hunter2"},
            "Invalid username or password",
        ),
    ]:
        ingest.start(kafka=topic.source(properties, brokers=address))
        assert words in eventually(lambda: ingest.health().get("error"))
        assert "hunter2" not in ingest.log()
