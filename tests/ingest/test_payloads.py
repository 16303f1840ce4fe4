"""JSON in envelopes, bare values, and messages that are sent to the wrong payload."""

import math
from datetime import UTC, datetime

import pytest
from services.ingest_service import CONFIG
from support.ingesting import eventually, numbered

FRAMED = b"\0\0\0\0\1\2"
EVENT = {"op": "c", "source": {}, "after": {"id": 1}}


@pytest.mark.parametrize("path", ["data.rows", "$.data.rows[*]", "/data/rows"])
def test_a_path_picks_the_rows_out_of_an_envelope(ingest, path):
    ingest.start(path=path)
    ingest.commit({"gateway": "g", "data": {"rows": numbered(1, 2)}})
    ingest.commit([{"data": [{"rows": {"id": 3}}, {"rows": None}]}, {"data": {"rows": []}}])
    ingest.commit(b'{ "s": "\\"}", "d\\u0061ta" : {"rows": [ {"id": 9007199254740993} ]} }')
    assert ingest.rows() == numbered(1, 2, 3, 9007199254740993)
    assert "no field at 'data.rows'" in ingest.refusal({"data": {"items": []}})
    assert "no object at 'data.rows'" in ingest.refusal({"data": {"rows": [1]}})


READINGS = {
    b"21.5": 21.5,
    b" -3\r\n": -3,
    b"+1.5e3": 1500,
    b"0.1\0": 0.1,
    b"\xef\xbb\xbf.5": 0.5,
    b"9007199254740992": 2**53,
    b"1.7976931348623157e308": 1.7976931348623157e308,
    b"-inf": -math.inf,
    b"9007199254740993": "9007199254740993",
    b"0.12345678901234567890123": "0.12345678901234567890123",
    b"1e999": "1e999",
    b"007": "007",
    b"21,5": "21,5",
    b"0x10": "0x10",
    b"ON\n": "ON",
    b"true": "true",
    b"2026-03-01T10:00:00Z": "2026-03-01T10:00:00Z",
    b"[ALARM] 21 \xc2\xb0C": "[ALARM] 21 °C",
    b"[1, 2]": "[1, 2]",
    b'say "a\\b"\nagain': 'say "a\\b"\nagain',
}


def test_a_bare_reading_is_a_double_only_if_it_is_one_exactly(ingest, broker):
    start = datetime.now(UTC).replace(microsecond=0)
    levels = {"n": "topic.1", "absent": "topic.5"}
    ingest.subscribe(broker.url, payload="value", message_columns=levels, topic_column="topic")
    for number, reading in enumerate([*READINGS, b"nan", b""]):
        broker.publish([reading], f"plant/{number:03}")
    ingest.drain(received=len(READINGS) + 1)
    *rows, nan = ingest.rows("n", "value", "text", "topic", "absent")
    assert rows == [
        (
            f"{n:03}",
            *((None, each) if isinstance(each, str) else (each, None)),
            f"plant/{n:03}",
            None,
        )
        for n, each in enumerate(READINGS.values())
    ]
    assert math.isnan(nan[1])
    assert all(start <= ts <= datetime.now(UTC) for (ts,) in ingest.rows("ts"))
    assert list(ingest.types().items()) == [
        *{"ts": "timestamptz", "topic": "string", "value": "double", "text": "string"}.items(),
        *{"n": "string", "absent": "string"}.items(),
    ]
    assert (ingest.letters(), ingest.metric("rows_rejected_total")) == ([], 0)


@pytest.mark.parametrize(
    ("own", "messages"),
    [
        ("json", {b"21.5": "value", b"ON": "value", FRAMED: "avro", b"\x08\1": "sparkplug"}),
        ("value", {b'{"a": 1}': "json", FRAMED: "avro", b"\x08\1": "sparkplug"}),
        ("sparkplug", {b'{"a": 1}': "json", b"21.5": "value", FRAMED: "avro"}),
        ("avro", {b'{"a": 1}': "json", b"21.5": "value", b"\x08\1": "sparkplug"}),
        ("debezium", {b'{"a": 1}': "json", b"21.5": "value", b"\x08\1": "sparkplug"}),
    ],
)
def test_a_message_of_another_payload_names_the_setting(ingest, own, messages):
    ingest.start(payload=own, schema_registry="http://127.0.0.1:9")
    for message, payload in messages.items():
        reason = ingest.refusal(
            message, topic="spBv1.0/g/NDATA/n" if payload == "sparkplug" else "a"
        )
        assert f"set payload: {payload}" in reason
        assert "CSV" not in reason
    if own in ("value", "avro"):
        assert "set payload: debezium" in ingest.refusal(EVENT)


def test_dead_letters_land_once_the_payload_is_corrected(ingest, broker, calve):
    ingest.subscribe(broker.url)
    broker.publish([b"21.5", b"ON"])
    eventually(lambda: len(ingest.letters("show")) == 2)
    arrived = sorted(datetime.fromisoformat(each["arrived_at"]) for each in ingest.letters("show"))
    ingest.subscribe(broker.url, payload="value")
    calve.run("dead-letter", "replay", CONFIG)
    assert ingest.rows("value", "text") == [(21.5, None), (None, "ON")]
    assert sorted(ts for (ts,) in ingest.rows("ts")) == arrived


def test_spooled_rows_stay_as_they_were_decoded(ingest):
    ingest.start(payload="value", buffer={"max_seconds": 3600}).post(b"7", topic="a")
    ingest.start(path="x").drain()
    assert ingest.rows("topic", "value") == [("a", 7.0)]
    assert ingest.types()["text"] == "string"
