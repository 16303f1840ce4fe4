import json
import socket
import subprocess
import time
from contextlib import contextmanager

import pytest
from services.ingest_service import CONFIG
from services.mosquitto import packet
from services.process import HOST, PREFIX, free_port
from services.tcp_proxy import TcpProxy
from support.certificates import self_signed
from support.ingesting import NEVER, eventually, numbered


@contextmanager
def played_broker(ingest, terms=b"", mqtt=None, **route):
    """The service's connection, once accepted on those terms, for what Mosquitto never does."""
    with socket.create_server((HOST, 0)) as server:
        url = f"mqtt://{HOST}:{server.getsockname()[1]}"
        ingest.start(mqtt={"url": url, "topic": "#", **(mqtt or {})}, **route)
        with server.accept()[0] as client:
            client.recv(1000)
            client.sendall(packet(0x20, bytes([0, 0, len(terms)]) + terms))
            yield client


class OldBroker(TcpProxy):
    """Refuses MQTT 5, as a broker of version 3.1.1 does."""

    def serve(self, client):
        if b"MQTT\5" not in client.recv(20, socket.MSG_PEEK):
            return super().serve(client)
        client.recv(1000)
        client.sendall(b"\x20\2\0\1")


@pytest.mark.parametrize("qos", [0, 1])
def test_topics_and_arrival_become_columns(ingest, broker, calve, qos):
    mqtt = {"topic": ["plant/+/heat", "yard/#"], "qos": qos}
    ingest.subscribe(broker.url, mqtt, topic_column="topic", time_column="at")
    broker.publish(numbered(0), "plant/a/cold", qos=qos)
    broker.publish([numbered(1, 2)], 'plant/"a"/heat', qos=qos)
    by_its_own_client = [PREFIX / "bin" / "mosquitto_pub", "-h", HOST, "-p", str(broker.port)]
    subprocess.run([*by_its_own_client, "-t", "yard/x/y", "-q", "2", "-m", '{"id":3}'], check=True)
    ingest.drain(received=3)
    rows = calve.pyiceberg().scan().to_arrow().sort_by("id")
    assert rows["topic"].to_pylist() == ['plant/"a"/heat'] * 2 + ["yard/x/y"]
    assert (str(rows["at"].type), rows["at"].null_count) == ("timestamp[us, tz=UTC]", 0)


@pytest.mark.parametrize("version", ["5", "3.1.1"])
def test_the_session_outlives_the_service_and_the_broker(ingest, broker, version):
    with (TcpProxy if version == "5" else OldBroker)(broker.port) as proxy:
        broker.publish(numbered(0), "plant/last", retain=True)
        ingest.subscribe(f"mqtt://{HOST}:{proxy.port}")
        ingest.drain(received=1)
        ingest.stop()
        broker.publish(numbered(*range(1, 500)))
        ingest.restart().drain(received=499)
        # Its answer shows that the broker has read the acknowledgements.
        broker.publish([b""])
        broker.stop()
        eventually(lambda: ingest.health()["mqtt"] == "connecting")
        broker.start().publish(numbered(500))
        ingest.drain(received=500)
    assert ingest.ids() == list(range(501))
    assert "has not kept the session" not in ingest.log()


def test_a_session_that_the_broker_has_lost_is_reported_and_begun_anew(ingest, broker):
    ingest.subscribe(broker.url)
    ingest.stop()
    broker.stop()
    (broker.directory / "mosquitto.db").unlink()
    broker.start()
    ingest.subscribe(broker.url)
    assert "has not kept the session" in ingest.log()
    broker.publish(numbered(1))
    ingest.drain(received=1)


def test_a_token_goes_as_a_password_without_a_user_name(ingest):
    with socket.create_server((HOST, 0)) as server:
        url = f"mqtt://{HOST}:{server.getsockname()[1]}"
        ingest.start(mqtt={"url": url, "topic": "#", "password": "token"})
        with server.accept()[0] as client:
            hello = client.recv(1000)
    assert b"MQTT\5\x40" in hello
    assert hello.endswith(b"\0\5token")


@pytest.mark.parametrize(
    ("sent", "words"),
    [
        (b"\x32\x08\0\1a\0\0\0{}", "a message without an id"),
        (b"\xd1\0", "a subscriber never gets"),
        (b"\xb0\4\0\2\0\x87", "refused to drop a removed topic"),
    ],
    ids=["id 0", "reserved flags", "unsubscribe refused"],
)
def test_a_wrong_or_refusing_packet_is_reported(ingest, sent, words):
    with played_broker(ingest) as client:
        client.sendall(sent)
        eventually(lambda: words in ingest.log())


def test_a_session_that_the_broker_shortens_is_reported(ingest):
    terms = b"\x13\0\x3c" + b"\x1f\0\2ok" + b"\x11" + (3600).to_bytes(4)
    with played_broker(ingest, terms):
        eventually(lambda: "keeps messages for only 3600 s" in ingest.log())


def test_the_broker_is_pinged_while_a_message_trickles_in(ingest):
    with played_broker(ingest, mqtt={"keep_alive": 1}) as client:
        payload = json.dumps({"id": 1, "text": "x" * 100_000}).encode()
        message = packet(0x32, b"\0\1a\0\7\0" + payload)
        for start in range(0, len(message), 5000):
            client.sendall(message[start : start + 5000])
            time.sleep(0.1)
        heard, acknowledgement = b"", b"\x40\2\0\7"
        while not heard.endswith(acknowledgement) and (byte := client.recv(1)):
            heard += byte
        assert heard.endswith(b"\xc0\0" * 2 + acknowledgement)
        ingest.drain(received=1)
    assert ingest.ids() == [1]


def test_a_topic_that_is_not_text_spoils_no_other_message(ingest):
    with played_broker(ingest, topic_column="topic") as client:
        for number, topic in enumerate([b"a", b"\xff", b"b"], 1):
            client.sendall(packet(0x30, b'\0\1%b\0{"id": %d}' % (topic, number)))
        ingest.drain(received=2)
    assert ingest.ids() == [1, 3]
    assert [each["topic"] for each in ingest.letters("show")] == ["hex:ff"]


def test_a_batch_of_messages_closes_at_its_size(ingest, broker, calve):
    ingest.subscribe(broker.url, buffer={"max_rows": 100, **NEVER})
    broker.publish(numbered(*range(300)))
    ingest.drain(received=300)
    assert [each["added_records"] for each in calve.rows("history", "db.t")] == [100] * 3


def test_a_message_is_acknowledged_only_once_it_is_spooled(ingest, broker):
    ingest.subscribe(broker.url)
    ingest.limit_files(0)
    broker.publish(numbered(1, 2, 3))
    eventually(lambda: ingest.health()["state"] == "full")
    ingest.restart().drain(received=3)
    assert ingest.ids() == [1, 2, 3]


def test_a_full_spool_leaves_messages_with_the_broker(ingest, broker, s3_bucket):
    ingest.top = {"catalog": s3_bucket.root, "properties": s3_bucket.properties}
    s3_bucket.proxy.is_down = True
    ingest.subscribe(
        broker.url, {"keep_alive": 1}, max_spool_bytes="8KiB", buffer={"max_rows": 100}
    )
    broker.publish(numbered(*range(1000)))
    eventually(lambda: ingest.health()["state"] == "full" and ingest.health()["lagSeconds"] > 2.5)
    assert ingest.metric("spool_rows") < 400
    s3_bucket.proxy.heal()
    eventually(lambda: ingest.metric("rows_received_total") >= 1000)
    ingest.stop()
    assert s3_bucket.peer_ids() == list(range(1000))
    assert "connect again" not in ingest.log()


def test_bad_payloads_and_topics_are_kept_and_never_stop_the_route(ingest, broker, calve):
    route = {"table": "db.{topic.1}", "on_error": "stop"}
    ingest.subscribe(broker.url, max_tables=2, **route)
    broker.publish([b"21.5", {"id": 1}, b"\xff\x00", b"", b'{"id": '])
    broker.publish(numbered(2), "plant/..")
    broker.publish(numbered(3), "plant/third")
    broker.publish(numbered(4), "plant")
    broker.publish(numbered(5))
    ingest.drain(received=3)
    assert (ingest.ids("db.a"), ingest.ids("db.__")) == ([1, 5], [2])
    payloads = ["21.5", "hex:ff00", '{"id": ', '{"id": 3}', '{"id": 4}']
    assert [each["payload"] for each in ingest.letters("show")] == payloads

    ingest.subscribe(broker.url, max_tables=3, **route)
    assert calve.attempt("dead-letter", "replay", CONFIG).returncode == 1
    assert ingest.ids("db.third") == [3]
    assert len(ingest.letters("show")) == 4


def test_a_user_name_and_tls(ingest, broker):
    certificate, key = self_signed(broker.directory)
    secure, login = free_port(), ["ana", "pass word+!"]
    add_user = [PREFIX / "bin" / "mosquitto_passwd", "-c", "-b", "users", *login]
    subprocess.run(add_user, cwd=broker.directory, check=True)
    tls = [f"listener {secure} {HOST}", f"certfile {certificate}", f"keyfile {key}"]
    broker.start("password_file users", *tls)
    mqtt = {"url": f"mqtts://{HOST}:{secure}", "topic": "#", "username": "ana"}
    mqtt |= {"password": login[1], "ca_file": str(certificate)}
    for change, words in [
        ({"ca_file": None}, "certificate"),
        ({"password": "hunter2"}, "password"),
    ]:
        ingest.start(mqtt=mqtt | change)
        eventually(lambda words=words: words in ingest.log())
        assert ingest.health()["mqtt"] == "connecting"
    in_url = {"url": f"mqtts://ana:pass%20word+!@{HOST}:{secure}"}
    ingest.subscribe(in_url["url"], mqtt | in_url | {"username": None, "password": None})
    broker.publish([{"id": 1, "text": "x" * 300_000}], login=login)
    ingest.drain(received=1)
    assert ingest.ids() == [1]
    assert "hunter2" not in ingest.log()


def test_replays_under_changing_settings_lose_no_row(ingest, broker, calve):
    route = {"table": "db.{row.k}", "columns": "id long, v long", "buffer": {"max_seconds": 0.3}}
    ingest.subscribe(broker.url, max_tables=1, strict=True, **route)
    first = [{"id": 1, "k": "a", "v": "bad"}, {"id": 2, "k": "z", "v": 0}]
    broker.publish([first, [{"id": 3, "k": "a", "v": 0}, {"id": 4, "k": "c", "v": "bad"}]])
    eventually(lambda: len(ingest.letters("show")) == 2)
    ingest.start(strict=True, **route)
    assert calve.attempt("dead-letter", "replay", CONFIG).returncode == 1
    assert (ingest.ids("db.a"), ingest.ids("db.z")) == ([3], [2])
    ingest.start(**route)
    assert calve.attempt("dead-letter", "replay", CONFIG).returncode == 0
    assert [ingest.ids(f"db.{name}") for name in "acz"] == [[1, 3], [4], [2]]


@pytest.mark.parametrize("version", ["5", "3.1.1"])
def test_a_changed_filter_takes_the_place_of_the_old(ingest, broker, version):
    with (TcpProxy if version == "5" else OldBroker)(broker.port) as proxy:
        url = f"mqtt://{HOST}:{proxy.port}"
        broker.publish(numbered(0), "yard", retain=True)
        ingest.subscribe(url, {"topic": ["plant/+", "old"]})
        ingest.stop()
        ingest.subscribe(url, {"topic": ["plant/#", "yard"]})
        for number, topic in enumerate(["old", "plant/a", "plant/a/b"], 1):
            broker.publish(numbered(number), topic)
        eventually(lambda: ingest.metric("rows_received_total") >= 3)
        ingest.stop()
    assert ingest.ids() == [0, 2, 3]


@pytest.mark.parametrize(("terms", "counts"), [(b"", [8, 8, 4]), (b"\x27\0\0\0\x40", [5] * 4)])
def test_many_topics_go_in_packets_that_the_broker_takes(ingest, terms, counts):
    topics = [f"plant/{number}" for number in range(10, 30)]
    with played_broker(ingest, terms, {"topic": topics}) as client, client.makefile("rb") as sent:
        bodies = [sent.read(sent.read(2)[1]) for _ in counts]
        assert [body.count(b"plant/") for body in bodies] == counts
        for body, count in zip(bodies, counts, strict=True):
            assert ingest.health()["mqtt"] == "connecting"
            client.sendall(packet(0x90, body[:3] + b"\1" * count))
        eventually(lambda: ingest.health()["mqtt"] == "connected")
