import random
import struct
import uuid
from datetime import UTC, date, datetime, time
from decimal import Context, Decimal

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from support.avro_values import framed, logical, record
from support.ingesting import NEVER, encoded, eventually


@pytest.fixture
def route(schema_registry):
    return {"payload": "avro", "schema_registry": schema_registry.url}


def as_float(number):
    return struct.unpack("f", struct.pack("f", number))[0]


POINT = record("a.Point", x="double")
MOMENT = datetime(1969, 12, 31, 23, 59, 59, 999000)
# Each has the type in Avro, a value, the column's type, and what is read if that is another value.
TYPES = {
    "id": ("long", -(2**63), "long"),
    "flag": ("boolean", True, "boolean"),
    "small": ("int", -5, "int"),
    "f": ("float", as_float(3.3e12), "float"),
    "d": ("double", float("-inf"), "double"),
    "s": ("string", '2026-01-01 é"\0', "string"),
    "code": ("string", "007", "string"),
    "b": ("bytes", b"\0\xff", "binary"),
    "none": ("bytes", b"", "binary"),
    "fixed": ({"type": "fixed", "name": "F", "size": 2}, b"ab", "binary"),
    "mood": ({"type": "enum", "name": "E", "symbols": ["OK", "SAD"]}, "SAD", "string"),
    "price": (
        logical("bytes", "decimal", precision=9, scale=3),
        Decimal("-0.005"),
        "decimal(9, 3)",
    ),
    "wide": (
        logical("bytes", "decimal", precision=60),
        Decimal(10**50 + 1),
        "string",
        str(10**50 + 1),
    ),
    "u": (logical("string", "uuid"), uuid.UUID(int=7), "uuid"),
    "day": (logical("int", "date"), date(1, 1, 1), "date"),
    "clock": (logical("long", "time-micros"), time(23, 59, 59, 1), "time"),
    "at": (logical("long", "timestamp-millis"), MOMENT.replace(tzinfo=UTC), "timestamptz"),
    "wall": (logical("long", "local-timestamp-micros"), MOMENT, "timestamp"),
    "absent": (["null", logical("int", "date")], None, "date"),
    "point": (POINT, {"x": 0.1}, "struct<x:double>"),
    "twin": (record("b.Point", y="int"), {"y": 1}, "struct<y:int>"),
    "points": (
        {"type": "array", "items": ["a.Point", "null"]},
        [{"x": 1}, None],
        "list<struct<x:double>>",
    ),
    "counts": ({"type": "map", "values": "int"}, {"a": 1}, "map<string, int>", [("a", 1)]),
    "either": (
        ["null", "int", "string"],
        "1",
        "struct<int:int, string:string>",
        {"int": None, "string": "1"},
    ),
}


def test_types_come_from_the_schema(ingest, schema_registry, route):
    schema = record(**{name: each[0] for name, each in TYPES.items()})
    message = framed(schema_registry, schema, {name: each[1] for name, each in TYPES.items()})
    assert ingest.start(**route).commit(message)["parseFailures"] == 0
    assert ingest.types() == {name: each[2] for name, each in TYPES.items()}
    assert ingest.rows() == [{name: (*each, each[1])[3] for name, each in TYPES.items()}]
    assert ingest.metric("rows_rejected_total") == 0


def test_random_numbers_arrive_unchanged(ingest, schema_registry, route):
    draw = random.Random(1)
    item = record("I", f="float", d="double", n=logical("bytes", "decimal", precision=38, scale=7))
    items = [
        {
            "f": as_float(draw.uniform(-1, 1) * 10 ** draw.randint(-44, 38)),
            "d": draw.uniform(-1, 1) * 10.0 ** draw.randint(-320, 308),
            "n": Decimal(draw.randint(-(10**digits), 10**digits)).scaleb(-7, Context(38)),
        }
        for digits in [*range(38)] * 50
    ]
    ingest.start(**route).commit(framed(schema_registry, {"type": "array", "items": item}, items))
    assert ingest.rows("value") == [(items,)]


@pytest.mark.parametrize("is_foreign", [False, True])
def test_the_table_evolves_with_the_schema(ingest, calve, schema_registry, route, is_foreign):
    if is_foreign:
        calve.run("sql", "CREATE TABLE db.t (id int)")
    money = logical("bytes", "decimal", precision=5, scale=2)
    first = record(id="int", f="float", old="string", p=record("P", x="int"), m=money)
    second = record(
        id="long",
        f="double",
        p=record("P", x="long", on=["null", logical("int", "date")]),
        m=money | {"precision": 9},
        new=["null", "bytes"],
    )
    ingest.start(**route)
    row = {"id": 1, "f": 0.5, "old": "o", "p": {"x": 1}, "m": Decimal("1.25")}
    ingest.commit(framed(schema_registry, first, row))
    ingest.commit(
        framed(
            schema_registry,
            second,
            row | {"id": 2, "f": 0.1, "p": {"x": 2, "on": None}, "new": None},
        )
    )
    ingest.commit(framed(schema_registry, first, row | {"id": 3}))
    assert ingest.types() == {
        "id": "long",
        "f": "double",
        "old": "string",
        "p": "struct<x:long, on:date>",
        "m": "decimal(9, 2)",
        "new": "binary",
    }
    assert ingest.rows("id", "f", "old") == [(1, 0.5, "o"), (2, 0.1, None), (3, 0.5, "o")]


def test_a_type_that_iceberg_cannot_promote_to_loses_no_value(ingest, schema_registry, route):
    ingest.start(**route).commit(
        framed(
            schema_registry, record(id="int", v="long", s="string"), {"id": 1, "v": 1, "s": "ab"}
        )
    )
    ingest.commit(framed(schema_registry, record(id="int", v="double"), {"id": 2, "v": 1.5}))
    assert ingest.rows("id", "v") == [(1, 1.0), (2, 1.5)]
    as_bytes = framed(schema_registry, record(id="int", s="bytes"), {"id": 3, "s": b"ab"})
    assert "is string, but binary" in ingest.refusal(as_bytes)


@pytest.mark.parametrize("padding", [0, 600_000])
def test_a_type_may_change_within_the_first_batch(ingest, schema_registry, route, padding):
    ingest.start(**route, buffer=NEVER)
    for kind, value in [("int", 1), ("double", 1.5)]:
        ingest.post(
            framed(schema_registry, record(v=kind, s="string"), {"v": value, "s": "x" * padding})
        )
    ingest.stop()
    assert ingest.rows("v") == [(1.0,), (1.5,)]


@pytest.mark.parametrize("order", [1, -1])
def test_bytes_and_text_in_one_batch_are_not_taken_for_each_other(
    ingest, schema_registry, route, order
):
    first, second = [("string", "1234"), ("bytes", b"hi")][::order]
    ingest.start(**route, buffer=NEVER)
    for kind, value in (first, second):
        ingest.post(framed(schema_registry, record(s=kind), {"s": value}))
    ingest.stop()
    assert (ingest.rows("s"), len(ingest.letters("show"))) == ([(first[1],)], 1)


def test_confluents_serializer_with_a_reference(ingest, schema_registry, route):
    schema_registry.login, schema_registry.omits_avro_type = ("ana", "pass word"), True
    client = SchemaRegistryClient(
        {"url": schema_registry.url, "basic.auth.user.info": "ana:pass word"}
    )
    client.register_schema("point", Schema(encoded(POINT).decode(), "AVRO"))
    references = [SchemaReference("a.Point", "point", 1)]
    serialize = AvroSerializer(
        client, Schema(encoded(record(id="int", at="a.Point")).decode(), "AVRO", references)
    )
    message = serialize({"id": 1, "at": {"x": 2}}, SerializationContext("t", MessageField.VALUE))

    answer = ingest.start(**route).send(message)
    assert (answer.status, "username and password" in answer.text) == (503, True)
    login = {"url": schema_registry.url, "username": "ana", "password": "pass word"}
    ingest.start(payload="avro", schema_registry=login)
    schema_registry.requests.clear()
    for _ in range(3):
        ingest.commit(message)
    assert ingest.rows() == [{"id": 1, "at": {"x": 2}}] * 3
    assert len(schema_registry.requests) == 2


def test_a_guid_raw_bytes_and_framed_json(ingest, schema_registry, route):
    ingest.start(**route)
    ingest.commit(
        b"\1" + schema_registry.guid(schema_registry.register("b", '"bytes"')).bytes + b"\2raw"
    )
    as_json = schema_registry.register("j", {"type": "object"}, schema_type="JSON")
    ingest.commit(b"\0" + as_json.to_bytes(4) + b'{"id": 1}')
    assert ingest.rows("id", "value") == [(1, None), (None, b"\2raw")]


def test_a_bad_message_says_what_is_wrong(ingest, schema_registry, route):
    ingest.start(**route)
    good = framed(schema_registry, record(s="string"), {"s": "abc"})
    protobuf = schema_registry.register("p", 'syntax = "proto3";', schema_type="PROTOBUF")
    for message, words in [
        (good[:-1], "ends in the middle"),
        (good + b"x", "left over"),
        (good[:-1] + b"\xff", "UTF-8"),
        (b"\0\0\0\1\0", "has no /schemas/ids/256"),
        (b"\0" + protobuf.to_bytes(4), "PROTOBUF"),
        (framed(schema_registry, record("L", next=["null", "L"]), {"next": None}), "within itself"),
    ]:
        assert words in ingest.refusal(message)


def test_messages_wait_in_the_broker_while_the_registry_is_down(
    ingest, broker, schema_registry, route
):
    messages = [framed(schema_registry, record(id="int"), {"id": n}) for n in range(3)]
    schema_registry.is_down = True
    ingest.subscribe(broker.url, **route)
    broker.publish(messages)
    eventually(lambda: "schema registry" in ingest.health().get("error", ""))
    assert ingest.health()["state"] == "disconnected"
    schema_registry.is_down = False
    ingest.drain(received=3)
    assert (ingest.ids(), ingest.letters(), ingest.health()["state"]) == ([0, 1, 2], [], "ok")
