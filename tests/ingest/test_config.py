import re
from pathlib import Path

import pytest
import yaml
from support.appends import types
from support.ingesting import eventually

ROUTE = "routes:\n  - name: r\n    table: db.t\n"
KAFKA = "brokers: '127.0.0.1:9'"


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (ROUTE + "    bufer: {max_rows: 5}", 4, "did you mean 'buffer'"),
        (ROUTE + "    buffer:\n      max_rows: many", 5, "whole number"),
        (ROUTE + "    buffer: {max_rows:5}", 4, "space after its colon"),
        (ROUTE + "    buffer: {max_bytes: 3 parsecs}", 4, "64MiB"),
        (ROUTE + "    timeout: 0", 4, "more than 0"),
        (ROUTE + "    on_error: ignore", 4, "continue, stop"),
        (ROUTE + "    strict: perhaps", 4, "true or false"),
        (ROUTE + "    columns: id lng", 4, "did you mean 'long'"),
        (ROUTE + "    partition_by: hour", 4, "partition_column"),
        (ROUTE + "    table: db.u", 4, "twice"),
        (ROUTE + "  - {name: R, table: db.u}", 4, "another route"),
        (ROUTE + "  - {name: ../x, table: db.u}", 4, "letters"),
        (ROUTE + "  - {name: x, table: u}", 4, "namespace.table"),
        (ROUTE + "  - {name: x, table: '{row.a}.u'}", 4, "namespace is fixed"),
        (ROUTE + "  - {name: x, table: 'db.{site}'}", 4, "{row.FIELD}"),
        (ROUTE + "  - name: x", 4, "table is missing"),
        (ROUTE + "    mqtt: {url: 'http://u:hunter2@h', topic: a}", 4, "mqtt://"),
        (
            ROUTE + "    mqtt:\n      url: mqtt://127.0.0.1\n      topic: a/#/b",
            6,
            "only as the last",
        ),
        (ROUTE + "    mqtt:\n      url: mqtt://127.0.0.1\n      topic: #", 6, "quotes"),
        (ROUTE + "token: ${NOT_SET_ANYWHERE}", 4, "NOT_SET_ANYWHERE"),
        (ROUTE + "    mqtt: {url: 'mqtt://127.0.0.1', topic: [a/+/c, 'a/b/#']}", 4, "overlaps"),
        (ROUTE + "    mqtt: {url: 'mqtt://127.0.0.1', topic: [$share/g/+, a]}", 4, "overlaps"),
        (ROUTE + "    mqtt: {url: 'mqtt://127.0.0.1', topic: $share/g}", 4, "GROUP/FILTER"),
        (ROUTE + "    mqtt: {url: 'mqtt://127.0.0.1', topic: $share/+/a}", 4, "GROUP/FILTER"),
        (ROUTE + r"""    mqtt: {url: 'mqtt://127.0.0.1', topic: "a\n"}""", 4, "line break"),
        (ROUTE + "    payload: csv", 4, "json, value, sparkplug, avro, debezium"),
        (ROUTE + "    payload: avro", 2, "schema_registry is needed"),
        (ROUTE + "    schema_registry: u:hunter2@h", 4, "http://"),
        (ROUTE + "    primary_key: id", 4, "did you mean 'key_columns'"),
        (ROUTE + "    path: a[0].b", 4, "names of fields"),
        (ROUTE + "    path: a\n    payload: value", 4, "needs payload: json"),
        (ROUTE + "    order_column: v", 4, "needs key_columns"),
        (ROUTE + "    sparkplug: {rebirth: true}", 4, "needs payload: sparkplug"),
        (ROUTE + "    message_columns: {a: topic.x}", 4, "topic.LEVEL"),
        (ROUTE + "    message_columns: {a: offset}", 2, "needs kafka"),
        (ROUTE + "    payload: value\n    time_column: ts", 2, "two columns named 'ts'"),
        (ROUTE + "    kafka: {topic: a}", 4, "brokers is missing"),
        (ROUTE + f"    kafka: {{{KAFKA}, topic: 'a.*'}}", 4, "starts with ^"),
        (ROUTE + f"    kafka: {{{KAFKA}, topic: a}}\n    payload: sparkplug", 4, "cannot carry"),
        (
            ROUTE + f"    kafka: {{{KAFKA}, topic: a, properties: {{sasl.pasword: hunter2}}}}",
            4,
            "sasl.pasword",
        ),
        (
            ROUTE + f"    kafka: {{{KAFKA}, topic: a, properties: {{enable.auto.commit: true}}}}",
            4,
            "exactly once",
        ),
        (
            ROUTE + f"    kafka: {{{KAFKA}, topic: a, properties: {{auto.offset.reset: latest}}}}",
            4,
            "exactly once",
        ),
        (ROUTE + "token:", 4, "empty"),
        (ROUTE + "catalog: ''", 4, "empty"),
        (ROUTE + "catalog: ./a\nproperties: {uri: 'sqlite:///b.db'}", 2, "another catalog"),
        (ROUTE + "catalog: ./a\nproperties: {type: filesystem, warehouse: b}", 2, "own warehouse"),
        (ROUTE + "properties: {<<: {a: b}}", 4, "not supported"),
        (ROUTE + "---\ntoken: hunter2", 5, "second document"),
        (ROUTE + "listen: 8080", 4, "HOST:PORT"),
        (ROUTE + "tls: {cert: no.pem, key: no.pem}", 4, "cannot be read"),
        (ROUTE + "catalog: localhost:8181", 2, "http://"),
        (ROUTE + "\ttimeout: 3", 4, "not tabs"),
        (ROUTE + "tls: {cert: ${CERT}}", 4, "needs quotes"),
        ("spool:\u00a0x\n" + ROUTE, 2, "no-break space"),
        ("", 1, "routes is missing"),
        (",", 1, "routes is missing"),
    ],
)
def test_a_mistake_is_named_with_its_line_before_anything_starts(calve, text, line, words):
    (calve.directory / "c.yaml").write_text(text)
    message = calve.refuses("ingest", "c.yaml", saying=[f"c.yaml, line {line}:", words])
    assert "hunter2" not in message
    assert not (calve.directory / "spool").exists()


def test_the_catalog_comes_from_the_file_alone(calve):
    (calve.directory / "c.yaml").write_text(ROUTE)
    for command in (["ingest"], ["dead-letter", "replay"]):
        calve.refuses("--catalog", "./other", *command, "c.yaml", status=2, saying=["c.yaml"])


def test_a_route_with_another_catalog_inherits_no_properties(ingest, calve):
    ingest.top = {"catalog": "sqlite:///top.db", "properties": {"warehouse": "lake"}}
    ingest.start(catalog="./warehouse").commit({"id": 1})
    assert calve.ids() == [1]


def test_a_route_changes_the_default_expiry_or_turns_it_off(ingest, calve):
    ingest.top = {"defaults": {"compact": False, "expire": {"keep_snapshots": 3, "older_than": 0}}}
    off = {"name": "off", "table": "db.off", "buffer": {"max_seconds": 0}, "expire": False}
    ingest.start(off, expire={"older_than": "0s"})
    for route in ("off", "r"):
        for number in range(20):
            ingest.commit({"id": number}, route=route)
    eventually(lambda: len(calve.rows("history", "db.t")) == 3)
    assert len(calve.rows("history", "db.off")) == 20


def test_paths_start_at_the_file_and_routes_take_the_defaults(ingest, calve):
    home = calve.directory / "etc"
    home.mkdir()
    text = f"""\ufeffListen: 127.0.0.1:{ingest.port}
        defaults: {{Buffer: {{max-seconds: 0s}}, columns: {{id: int}}, evolve: Yes}}
        routes: [{{name: r, table: db.t, description: Ünïcode}}]"""
    (home / "c.yaml").write_bytes(re.sub(r"\n +", "\r\n", text).encode())
    with calve.start("ingest", "etc/c.yaml") as process:
        try:
            assert b"taking rows" in process.stderr.readline()
            ingest.commit({"id": 1})
            ingest.commit({"id": 2, "more": 0.5})
        finally:
            process.terminate()
    calve.options = ["--catalog", home / "warehouse"]
    assert (types(calve), process.returncode) == ({"id": "int", "more": "double"}, 0)


def test_the_example_of_the_manual(ingest, broker, calve, monkeypatch):
    example = yaml.safe_load((Path(__file__).parents[2] / "examples" / "plant.yaml").read_text())
    del example["listen"]
    monkeypatch.setenv("INGEST_TOKEN", "t")
    monkeypatch.setenv("MQTT_URL", broker.url)
    ingest.config = example
    ingest.restart()
    headers = {"Authorization": "Bearer t"}
    eventually(lambda: '"connected"' in ingest.get("/health", headers=headers).text)
    reading = {"ts": "2026-03-01T10:00:00Z", "sensor": "p-7", "value": 3}
    broker.publish([reading], "plant/north/pumps")
    ingest.post(reading, route="readings", headers=headers)
    eventually(
        lambda: 'received_total{route="readings"} 2' in ingest.get("/metrics", headers=headers).text
    )
    ingest.stop()
    rows = calve.pyiceberg("plant_ops.sensor_readings").scan().to_arrow()
    assert set(rows["topic"].to_pylist()) == {"plant/north/pumps", None}
    assert rows["value"].to_pylist() == [3.0, 3.0]
