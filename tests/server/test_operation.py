"""Starting, watching and stopping the server."""

import json
import re
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from http.client import HTTPConnection
from pathlib import Path

import psycopg2
import pytest
import requests
from services.process import HOST, accepts_connections
from services.tcp_proxy import TcpProxy
from support.served import SCHEMA, Api, fresh_name, set_properties


def connect(api):
    return socket.create_connection((HOST, api.server.port), timeout=120)


def stop(server):
    server.process.terminate()
    assert server.process.wait(120) == 0


def test_the_first_start_says_how_to_add_a_principal(serve):
    first = serve("--warehouse", "lake").server
    first.add("ana", "admin")
    stop(first)
    assert "calve principal add" in first.log()
    second = serve("--warehouse", "lake", directory=first.directory)
    second.call("GET", "/health")
    stop(second.server)
    assert (first.log().count("serving"), first.log().count("calve principal add")) == (2, 1)


def test_wrong_options(calve, api):
    calve.refuses("serve", "--listen", f"{HOST}:{api.server.port}", saying=["taken"])
    calve.refuses("serve", "--listen", "8181", saying=["HOST:PORT"], status=2)
    calve.refuses("serve", "--warehouse", "a", "--catalog", "b", saying=["either"], status=2)
    calve.refuses("serve", "--tls-cert", "a", saying=["--tls-key"], status=2)
    calve.refuses("serve", "--tls-cert", "a", "--tls-key", "b", saying=["PEM"])


def test_tls(serve, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    making = f"req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:{HOST}"
    openssl = [Path(sys.executable).with_name("openssl"), *making.split()]
    subprocess.run([*openssl, "-out", certificate, "-keyout", key], check=True, capture_output=True)
    api = serve("--tls-cert", certificate, "--tls-key", key, "--anonymous", "writer")
    url = f"https://{HOST}:{api.server.port}/v1/namespaces"
    with connect(api):  # It never shakes hands.
        with pytest.raises(requests.ConnectionError):
            api.send("GET", "/health")
        assert requests.post(url, json={"namespace": ["a"]}, verify=certificate).ok
        assert requests.get(url, verify=certificate).json()["namespaces"] == [["a"]]
    stop(api.server)


def test_health_follows_the_state(serve, postgres_database):
    with TcpProxy(postgres_database.port) as proxy:
        api = serve("--warehouse", "lake", state=replace(postgres_database, port=proxy.port).uri)
        reader = api.as_new("reader")
        proxy.is_down = True
        postgres_database.execute(
            "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity "
            "WHERE datname = current_database() AND pid <> pg_backend_pid()"
        )
        errors = [reader.call("GET", path, status=503) for path in ("/health", "namespaces")]
        proxy.is_down = False
        assert api.call("GET", "/health") == {"status": "ok"}
        assert reader.call("GET", "namespaces")["namespaces"] == []
    assert postgres_database.password not in json.dumps(errors) + api.server.log()


def test_a_crowd_shares_a_few_connections_to_postgres(serve, postgres_database):
    api = serve("--warehouse", "lake", state=postgres_database.uri).as_new("reader")
    request = f"GET /v1/namespaces HTTP/1.1\r\nAuthorization: Bearer {api.token}\r\n\r\n".encode()
    waiting = (
        "SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = 'calve_tokens'::regclass"
    )
    with ExitStack() as stack, closing(psycopg2.connect(postgres_database.uri)) as holder:
        cursor = holder.cursor()
        cursor.execute("LOCK TABLE calve_tokens")
        # More than PostgreSQL admits.
        crowd = [stack.enter_context(connect(api)) for _ in range(150)]
        for each in crowd:
            each.sendall(request)
        for _ in range(1000):
            cursor.execute(waiting)
            if cursor.fetchone()[0] >= 16:
                break
            time.sleep(0.05)
        time.sleep(0.3)
        cursor.execute(waiting)
        assert cursor.fetchone() == (16,)
        holder.rollback()
        assert {each.recv(12) for each in crowd} == {b"HTTP/1.1 200"}


def test_a_failed_write_to_the_state_is_never_answered_as_a_commit(serve):
    """Writes that share a transaction with it fail too, or land."""
    api = serve("--warehouse", "lake").as_new("writer").in_new("db")
    names = ["bad", "a", "b", "c"]
    for name in names:
        api.create(name)
    with closing(sqlite3.connect(api.server.directory / "state.db", autocommit=True)) as state:
        state.execute(
            "CREATE TRIGGER fail BEFORE UPDATE ON iceberg_tables WHEN old.table_name = 'bad' "
            "BEGIN SELECT RAISE(ABORT, 'broken'); END"
        )

    def answered_keys(name):
        caller = Api(api.server, api.token)
        bodies = {str(i): {"updates": [set_properties(**{str(i): "x"})]} for i in range(25)}
        return {
            key for key, body in bodies.items() if caller.send("POST", f"~/tables/{name}", body).ok
        }

    with ThreadPoolExecutor(4) as pool:
        answered = list(pool.map(answered_keys, names))
    assert answered[0] == set()
    assert answered == [set(filter(str.isdigit, api.metadata(n)["properties"])) for n in names]
    api.commit(set_properties(after="x"), name="a")


def test_a_state_of_a_later_version_is_refused(calve):
    calve.rows("principal", "add", "ana", "--role", "reader")
    with closing(sqlite3.connect(calve.directory / "calve-state.db", autocommit=True)) as state:
        assert state.execute("SELECT version FROM calve_state").fetchall() == [(2,)]
        state.execute("INSERT INTO calve_state VALUES (3)")
    calve.refuses("serve", "--listen", f"{HOST}:0", saying=["version 3", "newer calve"])


def test_metrics_and_the_access_log(serve):
    anyone = serve("--warehouse", "lake")
    api = anyone.logged_in(anyone.server.add("ana", "writer")).in_new("db")
    for name in "ab":
        api.load(name, status=404)
    anyone.load(status=401)
    reply = api.send("GET", "/metrics")
    assert reply.headers["Content-Type"].startswith("text/plain; version=0.0.4")
    lines = reply.text.splitlines()
    assert all(
        re.fullmatch(r'# (HELP|TYPE) .*|\w+\{(\w+="[^"]*",?)+\} \S+', each) for each in lines
    )
    route = 'route="GET /v1/namespaces/{namespace}/tables/{table}"'
    assert {
        f'calve_requests_total{{{route},status="404"}} 2',
        'calve_requests_total{route="other",status="401"} 1',
        f'calve_request_duration_seconds_bucket{{le="+Inf",{route}}} 2',
        f"calve_request_duration_seconds_count{{{route}}} 2",
    } <= set(lines)
    log = re.findall(r'(?m)^\d{4}-\S+Z 127\.0\.0\.1 (\S+) (\w+) "(.*)" (\d+) ', api.server.log())
    assert log[0] == ("ana", "POST", "/v1/oauth/tokens", "200")
    assert log[3:5] == [
        ("ana", "GET", "/v1/default/namespaces/db/tables/b", "404"),
        ("-", "GET", "/v1/default/namespaces/db/tables/t", "401"),
    ]


def test_a_connection_serves_many_requests(api):
    """Java's DELETE has no Content-Length."""
    api.create()
    path = f"/v1/namespaces/{api.namespace}"
    with closing(HTTPConnection(HOST, api.server.port, timeout=120)) as connection:
        for method, rest, status in [("DELETE", "/tables/t", 204), ("GET", "", 200)]:
            connection.request(
                method, path + rest, headers={"Authorization": f"Bearer {api.token}"}
            )
            reply = connection.getresponse()
            assert (reply.status, reply.will_close) == (status, False)
            reply.read()


def open_laggards(stack, api, each):
    """Connections that say nothing, stop in a header, or stop in a body."""
    login = b"POST /v1/oauth/tokens HTTP/1.1\r\nContent-Length: 99\r\n\r\ngrant"
    for text in [b"", b"GET /health HTTP/1.1\r\nHo", login] * each:
        stack.enter_context(connect(api)).sendall(text)


def test_idle_and_slow_connections_starve_nobody(api):
    with ExitStack() as stack:
        open_laggards(stack, api, 100)
        slow = stack.enter_context(connect(api))
        slow.sendall(b"GET /health HTTP/1.1\r\n")
        newcomer = api.as_new("writer")
        newcomer.create()
        assert newcomer.names() == ["t"]
        # So the newcomer did not have to wait for the slow ones to be dropped.
        slow.sendall(b"\r\n")
        assert slow.recv(12) == b"HTTP/1.1 200"


def test_sigterm_finishes_what_has_begun(serve, s3_bucket):
    settings = s3_bucket.properties | {"vending.enabled": "false"}
    options = ["--warehouse", s3_bucket.root, "--anonymous", "writer"]
    api = serve(*options, properties=settings).in_new("db")

    def signal_and_go_on(request, forward):
        api.server.process.terminate()
        while accepts_connections(api.server.port):
            pass
        # Longer than a slow client is waited for.
        time.sleep(3.5)
        return forward(request)

    s3_bucket.proxy.on(s3_bucket.is_write, signal_and_go_on, times=1)
    with ExitStack() as stack:
        open_laggards(stack, api, 1)
        reply = api.send("POST", "~/tables", {"name": "t", "schema": SCHEMA})
        assert (reply.status_code, reply.headers["Connection"]) == (200, "close")
        assert api.server.process.wait(120) == 0
    assert serve(*options, properties=settings, directory=api.server.directory).names() == ["t"]


@pytest.mark.parametrize("options", [["--warehouse", "lake"], []], ids=["own", "fronted"])
def test_answered_commits_survive_a_kill(serve, options):
    api = serve(*options).as_new("writer").in_new("db")
    answered, enough = [], threading.Event()

    def keep_committing(name):
        caller = Api(api.server, api.token)
        with suppress(requests.RequestException):
            while True:
                caller.commit(set_properties(**{(key := fresh_name()): "x"}), name=name)
                answered.append(key)
                if len(answered) >= 40:
                    enough.set()

    for name in "ab":
        api.create(name)
    with ThreadPoolExecutor(4) as pool:
        writers = pool.map(keep_committing, "abab")
        enough.wait(120)
        api.server.process.kill()
        list(writers)
    again = Api(serve(*options, directory=api.server.directory).server, api.token)
    kept = again.metadata("a")["properties"] | again.metadata("b")["properties"]
    assert len(answered) >= 40
    assert set(answered) <= set(kept)
    again.commit(set_properties(after="x"), name="a")
