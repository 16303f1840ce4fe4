import uuid
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pytest
from services.jvm import debezium
from support.avro_values import framed, record
from support.ingesting import NEVER, encoded, eventually

UNCHANGED = "__debezium_unavailable_value"


def event(op, after=None, before=None):
    return {"before": before, "after": after, "source": {"lsn": 1}, "op": op, "ts_ms": 1}


@pytest.mark.parametrize("is_one_batch", [False, True])
def test_events_are_applied_by_key(ingest, is_one_batch):
    ingest.start(
        payload="debezium", key_columns="id", **({"buffer": NEVER} if is_one_batch else {})
    )
    for each in [
        event("r", {"id": 9, "big": "gone", "n": 0}),
        event("t"),
        [event("c", {"id": n, "big": f"big {n}", "n": 0}) for n in (1, 2, 3)],
        event("u", {"id": 1, "big": UNCHANGED, "n": 1}),
        {"schema": None, "payload": event("u", {"id": 1, "big": UNCHANGED, "n": 2})},
        event("d", before={"id": 2, "big": "", "n": 0}),
        event("u", {"id": 4, "big": UNCHANGED, "n": None}, before={"id": 3}),
        {"ts_ms": 5},
        {"status": "END", "id": "1", "event_count": 2},
        {"op": "m", "message": {}},
    ]:
        ingest.post(each) if is_one_batch else ingest.commit(each)
    ingest.stop()
    assert ingest.rows() == [
        {"id": 1, "big": "big 1", "n": 2},
        {"id": 4, "big": "big 3", "n": None},
    ]
    assert ingest.letters() == []


def test_what_cannot_be_applied_is_refused(ingest):
    ingest.start(payload="debezium")
    assert "key_columns" in ingest.refusal(event("c", {"id": 1}))
    assert "MongoDB" in ingest.refusal(event("c", '{"_id": 1}'))
    ingest.start(payload="debezium", key_columns="id").commit(
        event("u", {"id": 1, "big": UNCHANGED, "n": 1})
    )
    assert "no value for its key" in ingest.refusal(event("d"))


def test_events_in_avro(ingest, schema_registry):
    def named(base, name, **more):
        return ["null", {"type": base, "connect.name": name, **more}]

    decimal = {
        "logicalType": "decimal",
        "scale": 2,
        "precision": 64,
        "connect.parameters": {"scale": "2"},
    }
    free = record("io.debezium.data.VariableScaleDecimal", scale="int", value="bytes")
    row = record(
        "shop.t.Value",
        id="int",
        day=named("int", "io.debezium.time.Date"),
        at=named("long", "io.debezium.time.MicroTimestamp"),
        price=named("bytes", "org.apache.kafka.connect.data.Decimal", **decimal),
        free=["null", free | {"connect.name": free["name"]}],
        big=["null", "bytes"],
    )
    envelope = record("shop.t.Envelope", before=["null", row], after=["null", "Value"], op="string")
    after = {"id": 1, "day": 1, "at": -1, "price": Decimal("-1.50"), "big": b"\0"}
    after["free"] = {"scale": 12, "value": b"\1"}
    ingest.start(payload="debezium", key_columns="id", schema_registry=schema_registry.url)
    for each in [
        event("c", after),
        event("c", after | {"id": 2}),
        event("u", after | {"big": UNCHANGED.encode(), "day": 2}),
        event("d", before=after | {"id": 2}),
    ]:
        ingest.commit(framed(schema_registry, envelope, each))
    moment = datetime(1969, 12, 31, 23, 59, 59, 999999)
    [stored] = ingest.rows()
    assert Decimal(str(stored.pop("free"))) == Decimal("1e-12")
    assert stored == {
        "id": 1,
        "day": date(1970, 1, 3),
        "at": moment,
        "price": Decimal("-1.50"),
        "big": b"\0",
    }


# Each has the type in PostgreSQL, a literal, and what is read.
COLUMNS = {
    "big": ("bigint", "9007199254740993", 9007199254740993),
    "r": ("real", "0.1", 0.10000000149011612),
    "inf": ("float8", "'-Infinity'", float("-inf")),
    "price": ("numeric(10, 2)", "-12345.67", Decimal("-12345.67")),
    "free": ("numeric", "3.14159265358979323846", Decimal("3.14159265358979323846")),
    "d": ("date", "'2026-03-01'", date(2026, 3, 1)),
    "tm": ("time", "'10:11:12.123456'", time(10, 11, 12, 123456)),
    "ts": ("timestamp(3)", "'1969-03-01 10:11:12.123'", datetime(1969, 3, 1, 10, 11, 12, 123000)),
    "tz": ("timestamptz", "'2026-03-01 10:00+02'", datetime(2026, 3, 1, 8, tzinfo=UTC)),
    "u": ("uuid", f"'{uuid.UUID(int=7)}'", uuid.UUID(int=7)),
    "j": ("jsonb", """'{"a":[1]}'""", '{"a": [1]}'),
    "prices": ("numeric(5, 2)[]", "'{1.5,NULL}'", [Decimal("1.50"), None]),
    "pos": ("int", "5", 5),
    "toasted": ("text", "repeat('x', 2500)", "x" * 2500),
    "toasted_bytes": ("bytea", "repeat('y', 2500)::bytea", b"y" * 2500),
    "toasted_texts": ("text[]", "ARRAY[repeat('w', 2500)]", ["w" * 2500]),
    "toasted_ints": ("int[]", "array_fill(7, ARRAY[700])", [7] * 700),
}


@pytest.mark.jvm
@pytest.mark.parametrize("schemas", [True, False])
def test_a_real_debezium_keeps_a_mirror(ingest, kafka, postgres_database, tmp_path, schemas):
    database = postgres_database
    kept = {name: each for name, each in COLUMNS.items() if schemas or name in ("big", "toasted")}
    columns = ", ".join(
        f"{name} {each[0]}" + " STORAGE EXTERNAL" * ("toasted" in name)
        for name, each in kept.items()
    )
    values = ", ".join(each[1] for each in kept.values())
    database.execute(f"CREATE TABLE t (id int PRIMARY KEY, n int NOT NULL, {columns})")
    database.execute("CREATE TABLE pairs (a text, b int, n int, PRIMARY KEY (a, b))")
    database.execute(f"INSERT INTO t SELECT i, 0, {values} FROM generate_series(1, 4) i")
    database.execute("INSERT INTO pairs VALUES ('gone', 1, 0)")
    more = {
        "skipped.operations": "none",
        "heartbeat.interval.ms": 100,
        "provide.transaction.metadata": "true",
    }
    with debezium.start(tmp_path, database, kafka, schemas, more) as connector:
        source = {"brokers": kafka.address, "topic": f"^{connector.prefix}\\..*"}
        kafka.read(connector.topic("pairs"), 1)
        ingest.start(
            table="db.{topic.2}", payload="debezium", kafka=source, buffer={"max_seconds": 1}
        )
        ingest.committed(5)
        database.execute("""
            UPDATE t SET n = 1 WHERE id < 3; UPDATE t SET id = 30 WHERE id = 3;
            DELETE FROM t WHERE id = 4;
            TRUNCATE pairs; INSERT INTO pairs VALUES ('x', 1, 0), ('x', 2, 0), ('y', 1, 0)""")
        database.execute("ALTER TABLE pairs ADD later text, ALTER n TYPE bigint")
        database.execute(
            "UPDATE pairs SET later = 'z', n = 1e12 WHERE b = 2; DELETE FROM pairs WHERE a = 'y'"
        )
        ingest.committed(19)
    stored = {"#pos" if name == "pos" else name: each[2] for name, each in kept.items()}
    assert ingest.rows() == [{"id": key, "n": n, **stored} for key, n in [(1, 1), (2, 1), (30, 0)]]
    assert ingest.rows("a", "b", "n", "later", table="db.pairs") == [
        ("x", 1, 0, None),
        ("x", 2, 10**12, "z"),
    ]
    assert (ingest.letters(), ingest.metric("rows_rejected_total")) == ([], 0)


@pytest.mark.jvm
def test_a_truncation_spares_the_other_topics_of_its_table(ingest, kafka):
    prefix = uuid.uuid4().hex
    for number, shard in enumerate(["eu", "us"]):
        insert = {"key": encoded({"id": number}), "value": encoded(event("c", {"id": number}))}
        kafka.send(kafka.create_topic(1, f"{prefix}.{shard}.t"), [insert])
    source = {"brokers": kafka.address, "topic": f"^{prefix}.*", "group": prefix}
    ingest.start(table="db.{topic.2}", payload="debezium", kafka=source).committed(2)
    kafka.send(f"{prefix}.eu.t", [encoded(event("t"))])
    assert "other topics" in eventually(ingest.letters)[0]["reason"]
    assert ingest.ids() == [0, 1]


@pytest.mark.jvm
def test_a_truncation_among_several_partitions_is_a_dead_letter(ingest, kafka):
    topic = kafka.create_topic(2)
    kafka.send(
        topic, [{"key": b'{"id": 1}', "value": encoded(event("c", {"id": 1}))}, encoded(event("t"))]
    )
    ingest.start(
        payload="debezium", kafka={"brokers": kafka.address, "topic": topic, "group": topic}
    )
    assert "several partitions" in eventually(ingest.letters)[0]["reason"]
    ingest.committed(1)
    assert ingest.ids() == [1]
