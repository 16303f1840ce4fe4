"""Messages come from pysparkplug, and from its protocol buffer classes where it has no encoder."""

import gzip
import json
import queue
import zlib
from contextlib import contextmanager
from datetime import UTC, datetime

import paho.mqtt.client as mqtt
import pysparkplug as sp
import pytest
from pysparkplug import DataType
from pysparkplug._protobuf import Payload
from services.ingest_service import CONFIG
from services.process import HOST
from support.ingesting import NEVER, eventually

START = 1_772_359_200_000
ROUTE = {"payload": "sparkplug", "mqtt": {"topic": "spBv1.0/#"}}


def at(offset_ms):
    return datetime.fromtimestamp((START + offset_ms) / 1000, UTC)


def metric(name, datatype, value, **more):
    return sp.Metric(
        **{"timestamp": START, "name": name, "datatype": datatype, "value": value} | more
    )


def by_alias(alias, datatype, value):
    return metric(None, datatype, value, alias=alias, timestamp=None)


class Node:
    """Publishes as the node g/n and its device d, and numbers its messages."""

    def __init__(self, broker):
        self.broker, self.seq = broker, 0

    def send(self, kind, payload):
        self.broker.publish([payload], f"spBv1.0/g/{kind}/n" + "/d" * (kind[0] == "D"), qos=0)

    def next(self):
        self.seq = (self.seq + 1) % 256
        return self.seq

    def be_born(self, *metrics, bd_seq=0):
        self.seq = 0
        self.send(
            "NBIRTH", sp.NBirth(START, 0, (metric("bdSeq", DataType.INT64, bd_seq),)).encode()
        )
        self.send("DBIRTH", sp.DBirth(START, self.next(), metrics).encode())

    def report(self, *metrics):
        self.send("DDATA", sp.DData(START + 1000, self.next(), metrics).encode())

    def die(self, bd_seq):
        self.send("NDEATH", sp.NDeath(START, metric("bdSeq", DataType.INT64, bd_seq)).encode())


@pytest.fixture
def node(broker):
    return Node(broker)


@contextmanager
def listening(broker, topic):
    heard, client = queue.Queue(), mqtt.Client()
    client.on_message = lambda _, __, message: heard.put(message)
    client.on_subscribe = lambda *_: heard.put(None)
    client.connect(HOST, broker.port)
    client.subscribe(topic, qos=1)
    client.loop_start()
    try:
        assert heard.get(timeout=60) is None
        yield heard
    finally:
        client.disconnect()
        client.loop_stop()


def data_of(ingest):
    rows = ingest.rows("message", "metric", "value")
    return [(name, value) for message, name, value in rows if message == "DDATA"]


# Each has a value, and its columns `value` and `text`.
VALUES = {
    "Int8": (DataType.INT8, -128, -128, None),
    "Int16": (DataType.INT16, -12, -12, None),
    "Int32": (DataType.INT32, -12, -12, None),
    "Int64": (DataType.INT64, -(2**53) - 1, None, "-9007199254740993"),
    "UInt8": (DataType.UINT8, 255, 255, None),
    "UInt32": (DataType.UINT32, 2**32 - 12, 4294967284, None),
    "UInt64": (DataType.UINT64, 2**64 - 1, None, "18446744073709551615"),
    "Float": (DataType.FLOAT, 21.3, 21.299999237060547, None),
    "Double": (DataType.DOUBLE, -1e300, -1e300, None),
    "Boolean": (DataType.BOOLEAN, True, 1, None),
    "String": (DataType.STRING, "12", None, "12"),
    "Text": (DataType.TEXT, None, None, None),
    "DateTime": (DataType.DATETIME, at(5), START + 5, "2026-03-01T10:00:00.005000Z"),
    "Bytes": (DataType.BYTES, b"\0\xff", None, "00ff"),
    "Int16Array": (DataType.INT16_ARRAY, [-2, 258], None, "[-2,258]"),
    "UInt64Array": (DataType.UINT64_ARRAY, [2**64 - 1], None, "[18446744073709551615]"),
    "FloatArray": (DataType.FLOAT_ARRAY, [1.5, -2], None, "[1.5,-2.0]"),
    "StringArray": (DataType.STRING_ARRAY, ["é", "b"], None, '["é","b"]'),
    "DateTimeArray": (DataType.DATETIME_ARRAY, [at(0)], None, '["2026-03-01T10:00:00Z"]'),
}


def test_aliases_and_types_survive_a_kill(ingest, broker, node):
    ingest.subscribe(broker.url, **ROUTE)
    numbered = list(enumerate(VALUES.items()))
    node.be_born(*(metric(name, *each[:2], alias=n) for n, (name, each) in numbered))
    ingest.drain(received=1 + len(VALUES))
    ingest.subscribe(broker.url, **ROUTE)
    node.report(*(by_alias(n, *each[:2]) for n, (_, each) in numbered))
    ingest.drain(received=len(VALUES))
    columns = [
        "message",
        "ts",
        "group",
        "node",
        "device",
        "metric",
        "type",
        "value",
        "text",
        "quality",
    ]
    assert set(ingest.rows(*columns)) == {
        ("NBIRTH", at(0), "g", "n", None, "bdSeq", "Int64", 0, None, 192),
        *(
            (message, time, "g", "n", "d", name, name, *each[2:], 192)
            for message, time in [("DBIRTH", at(0)), ("DDATA", at(1000))]
            for name, each in VALUES.items()
        ),
    }
    assert (ingest.letters(), ingest.metric("rows_rejected_total")) == ([], 0)


@pytest.mark.parametrize("compress", [None, zlib.compress, gzip.compress])
def test_what_other_encoders_send(ingest, compress):
    def send(kind, **fields):
        body = Payload(timestamp=START, **fields).SerializeToString()
        if compress:
            body = Payload(uuid="SPBV1.0_COMPRESSED", body=compress(body)).SerializeToString()
        ingest.commit(body, topic=f"spBv1.0/g/{kind}/n")

    def motor(*members, **more):
        return {"name": "motor", "template_value": {"metrics": members, **more}}

    ingest.start(payload="sparkplug")
    speed = {"name": "speed", "datatype": 2, "int_value": 1}
    definition = motor(speed, is_definition=True) | {"name": "Motor", "datatype": 19}
    send(
        "NBIRTH", seq=0, metrics=[definition, motor(speed, template_ref="Motor") | {"datatype": 19}]
    )
    values = [{"type": 3, "int_value": 0x80000203}, {"type": 12, "string_value": "rpm"}]
    rows = [{"elements": [{"int_value": 2**32 - 1}, {}]}]
    metrics = [
        motor({"name": "speed", "int_value": 2**32 - 5}) | {"is_historical": True},
        {"name": "wide", "datatype": 7, "long_value": 2**32 - 1, "is_transient": True},
        {
            "name": "bad",
            "double_value": 0,
            "properties": {"keys": ["Quality", "unit"], "values": values},
        },
        {"name": "bits", "datatype": 32, "bytes_value": b"\x09\0\0\0\xa0\xff"},
        {"name": "set", "dataset_value": {"columns": ["a", "b"], "types": [1, 12], "rows": rows}},
    ]
    send("NDATA", seq=1, metrics=metrics)
    table = ingest.calve.pyiceberg().scan().to_arrow().to_pylist()
    births = {row["metric"]: row for row in table if row["message"] == "NBIRTH"}
    assert json.loads(births["Motor"]["text"])["metrics"] == {
        "speed": {"type": "Int16", "value": 1}
    }
    assert births["motor/speed"]["value"] == 1
    data = {row["metric"]: row for row in table if row["message"] == "NDATA"}
    assert (data["motor/speed"]["value"], data["motor/speed"]["is_historical"]) == (-5, True)
    assert (data["wide"]["value"], data["wide"]["is_transient"]) == (2**32 - 1, True)
    assert (data["bad"]["quality"], data["bad"]["properties"]) == (
        0x80000203 - 2**32,
        '{"unit":"rpm"}',
    )
    assert json.loads(data["bits"]["text"]) == [True, False, True, *[False] * 5, True]
    assert json.loads(data["set"]["text"])["rows"] == [[-1, None]]
    assert len(data) == 5


def test_data_waits_for_its_birth_and_lands_once(ingest, broker, node):
    with listening(broker, "spBv1.0/+/NCMD/#") as heard:
        ingest.subscribe(broker.url, **ROUTE)
        node.report(
            by_alias(1, DataType.INT32, -1),
            by_alias(2, DataType.INT32, -2),
            metric("named", DataType.DOUBLE, 0.5),
        )
        node.report(metric("untyped", DataType.INT32, -3))
        eventually(lambda: len(ingest.letters("show")) == 2)
        assert data_of(ingest) == [("named", 0.5)]
        ingest.subscribe(broker.url, **ROUTE)
        node.be_born(metric("a", DataType.INT32, 0, alias=1), metric("untyped", DataType.INT32, 0))
        eventually(lambda: len(data_of(ingest)) == 3 and len(ingest.letters("show")) == 1)
        node.be_born(metric("b", DataType.INT32, 0, alias=2))
        eventually(lambda: len(data_of(ingest)) == 4 and not ingest.letters())
        ingest.stop()
        assert heard.empty()
    assert data_of(ingest) == [("a", -1), ("b", -2), ("named", 0.5), ("untyped", -3)]
    assert ingest.rows("message", "ts").count(("DDATA", at(1000))) == 2


def test_a_death_belongs_to_its_birth(ingest, broker, node):
    ingest.subscribe(broker.url, **ROUTE)
    node.be_born(metric("old", DataType.INT32, 0, alias=1), bd_seq=5)
    node.die(4)
    node.report(by_alias(1, DataType.INT32, 1))
    node.die(5)
    node.report(by_alias(1, DataType.INT32, 2))  # The sequence shows that it lives.
    node.die(5)
    ingest.drain(received=7)
    # calve misses the next birth, which gives the alias to another metric.
    ingest.subscribe(broker.url, **ROUTE)
    node.report(by_alias(1, DataType.INT32, 3))
    eventually(ingest.letters)
    node.be_born(metric("new", DataType.INT32, 0, alias=1), bd_seq=6)
    node.send("DDEATH", sp.DDeath(START + 7, node.next()).encode())
    eventually(lambda: not ingest.letters())
    assert data_of(ingest) == [("new", 3), ("old", 1), ("old", 2)]
    rows = ingest.rows("message", "value", "is_historical", "ts")
    deaths = [row for row in rows if row[0] == "NDEATH"]
    assert [row[1:3] for row in deaths] == [(4, True), (5, False), (5, False)]
    assert all(row[3] > at(1000) for row in deaths)
    assert ("DDEATH", None, False, at(7)) in rows


@pytest.mark.parametrize("kind", ["NDEATH", "DDEATH"])
def test_a_birth_after_a_death_explains_earlier_data_only_on_request(
    ingest, broker, node, calve, kind
):
    ingest.subscribe(broker.url, **ROUTE, buffer=NEVER)
    node.report(by_alias(1, DataType.INT32, 1))
    node.die(0) if kind == "NDEATH" else node.send(kind, sp.DDeath(START, node.next()).encode())
    eventually(lambda: ingest.metric("rows_received_total") == 1)
    ingest.subscribe(broker.url, **ROUTE)
    node.report(by_alias(1, DataType.INT32, 2))
    node.send("DBIRTH", sp.DBirth(START, 9, (metric("a", DataType.INT32, 0, alias=1),)).encode())
    ingest.committed(3)
    node.be_born(metric("a", DataType.INT32, 0, alias=1))
    ingest.committed(5)
    ingest.stop()
    assert data_of(ingest) == [("a", 2)]
    calve.run("dead-letter", "replay", CONFIG)
    assert data_of(ingest) == [("a", 1), ("a", 2)]


def test_text_that_is_not_utf8_spoils_no_metric(ingest):
    metrics = (metric("a??", DataType.STRING, "??", alias=1), metric("b", DataType.INT8, 1))
    birth = sp.NBirth(START, 0, metrics).encode().replace(b"??", b"\xb0C")
    ingest.start(payload="sparkplug").commit(birth, topic="spBv1.0/g/NBIRTH/n")
    assert ingest.rows("metric", "text") == [("b", None), ("hex:61b043", "hex:b043")]
    unknown = sp.NData(START, 1, (by_alias(2, DataType.INT8, 1),)).encode()
    assert ingest.send(unknown, wait=True, topic="spBv1.0/g/NDATA/n").status == 202


def test_a_value_of_another_kind_is_not_given_the_old_name(ingest, broker, node):
    ingest.subscribe(broker.url, **ROUTE)
    node.be_born(metric("old", DataType.FLOAT, 0, alias=1))
    node.report(by_alias(1, DataType.STRING, "x"))
    assert "no birth of g/n/d explains" in eventually(ingest.letters)[0]["reason"]
    assert data_of(ingest) == []


@pytest.mark.parametrize("cause", ["alias", "gap"])
def test_a_rebirth_is_requested_if_that_is_set(ingest, broker, node, cause):
    with listening(broker, "spBv1.0/+/NCMD/#") as heard:
        ingest.subscribe(broker.url, **ROUTE, sparkplug={"rebirth": True})
        node.be_born(metric("a", DataType.INT32, 0, alias=1))
        for _ in range(300):
            node.report(by_alias(1, DataType.INT32, 0))
        ingest.drain(received=302)
        assert heard.empty()
        for _ in range(3):
            node.seq += cause == "gap"
            node.report(by_alias(1 if cause == "gap" else 2, DataType.INT32, 0))
        request = heard.get(timeout=60)
        ingest.stop()
        assert heard.empty()
    [asked] = sp.NCmd.decode(request.payload).metrics
    assert (request.topic, asked.name, asked.value) == (
        "spBv1.0/g/NCMD/n",
        "Node Control/Rebirth",
        True,
    )
    assert not any("CMD" in kind for (kind,) in ingest.rows("message"))


@pytest.mark.parametrize("topic", ["spBv1.0/#", "spBv1.0/g/#"])
def test_the_state_of_a_primary_host(ingest, broker, topic):
    route = ROUTE | {"mqtt": {"topic": topic}, "sparkplug": {"primary_host": "h"}}

    def state():
        return sp.State.decode(heard.get(timeout=60).payload)

    with listening(broker, "spBv1.0/STATE/h") as heard:
        ingest.subscribe(broker.url, **route)
        birth = state()
        assert birth.online
        broker.publish([{"online": False, "timestamp": 1}], "spBv1.0/STATE/h")
        assert [state().online, state()] == [False, birth]
        ingest.kill()
        assert state() == sp.State(birth.timestamp, False)
        ingest.subscribe(broker.url, **route)
        assert state().online
        ingest.stop()
    with listening(broker, "spBv1.0/STATE/h") as heard:
        assert not state().online
    assert ingest.letters() == []


def test_an_edge_node_of_pysparkplug(ingest, broker):
    keyed = {"key_columns": ["node", "device", "metric"], "table": "db.{topic.1}"}
    ingest.subscribe(broker.url, **ROUTE, **keyed)
    edge = sp.EdgeNode("Plant", "n", [metric("heat", DataType.INT16, 1)])
    edge.register(sp.Device("d", [metric("heat", DataType.INT16, 2)]))
    edge.connect(HOST, port=broker.port)
    ingest.drain(received=3)
    edge.update_device("d", [metric("heat", DataType.INT16, -7, timestamp=START + 1)])
    ingest.drain(received=4)
    edge.disconnect()
    assert {("d", "heat", -7), (None, "heat", 1)} < set(
        ingest.rows("device", "metric", "value", table="db.plant")
    )


def test_what_a_json_route_set_aside_is_replayed_with_its_births(ingest, broker, node, calve):
    ingest.subscribe(broker.url, ROUTE["mqtt"])
    node.report(by_alias(1, DataType.INT32, -1))
    eventually(ingest.letters)
    node.be_born(metric("a", DataType.INT32, 0, alias=1))
    eventually(lambda: len(ingest.letters("show")) == 3)
    ingest.subscribe(broker.url, **ROUTE)
    assert calve.attempt("dead-letter", "replay", CONFIG).returncode == 0
    assert data_of(ingest) == [("a", -1)]
