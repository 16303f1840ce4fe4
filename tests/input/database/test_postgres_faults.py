"""Queries that break off, Ctrl-C and wrong addresses, through libpq, ODBC and ADBC."""

import re
import signal
import socket
import time
from dataclasses import replace
from pathlib import Path

import pytest
from services.process import HOST, free_port
from services.tcp_proxy import TcpProxy
from support.command import PATIENCE_SECONDS, export_statement
from support.sources import adbc_driver, address_of, refuses_export, wait_until

SLEEPERS = (
    "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()"
)
SLEEPS_MIDWAY = (
    "SELECT i AS id, CASE WHEN i = 300000 THEN pg_sleep(600)::text END AS nothing "
    "FROM generate_series(1, 400000) i"
)
SLEEPS_AT_ONCE = "SELECT 1 AS id FROM pg_sleep(600)"


def ending_of(calve, database, query, disturb):
    """The status and message of an export that is disturbed while the server sleeps."""
    with calve.start("sql", export_statement(query)) as process:
        try:
            wait_until(lambda: process.poll() is not None or database.execute(SLEEPERS))
            disturb(process)
            message = process.communicate(timeout=PATIENCE_SECONDS)[1].decode()
        finally:
            process.kill()
    assert message.count("\n") == 1
    assert not list(calve.warehouse.rglob("*.metadata.json"))
    return process.returncode, message


def test_an_error_in_a_late_row(calve, database):
    query = "SELECT 1 / (1000000 - i) AS n FROM generate_series(1, 1000001) i"
    refuses_export(calve, query, saying=["division by zero"])


def test_a_wrong_query(calve, database):
    refuses_export(calve, "SELECT * FROM nowhere", saying=['"nowhere" does not exist'])


@pytest.mark.parametrize("way", ["odbc"])
@pytest.mark.parametrize(
    ("second", "words"), [("SELECT 2 AS id", "several sets of rows"), ("SELECT 1 / 0", "by zero")]
)
def test_what_follows_the_first_set_of_rows_is_not_overlooked(calve, database, second, words):
    calve.options[1] += ";FetchRefcursors=1"
    database.execute(
        f"""CREATE PROCEDURE report(INOUT a refcursor, INOUT b refcursor) LANGUAGE plpgsql AS
            $$ BEGIN OPEN a FOR SELECT 1 AS id; OPEN b FOR {second}; END $$"""
    )
    calve.refuses("sql", "BEGIN; CALL report(NULL, NULL)", saying=[words])


def test_the_server_ends_the_session(calve, database):
    def terminate(_):
        database.execute(f"SELECT pg_terminate_backend(pid) FROM ({SLEEPERS}) s")

    status, message = ending_of(calve, database, SLEEPS_MIDWAY, terminate)
    assert status == 75, message


def test_the_connection_drops(calve, database, way):
    with TcpProxy(database.port) as proxy:
        calve.options = ["--source", address_of(replace(database, port=proxy.port), way)]
        status, message = ending_of(calve, database, SLEEPS_MIDWAY, lambda _: proxy.__exit__())
    assert status == 75, message


@pytest.mark.parametrize("query", [SLEEPS_AT_ONCE, SLEEPS_MIDWAY], ids=["at once", "midway"])
def test_ctrl_c_cancels_the_query(calve, database, way, query):
    ending = ending_of(calve, database, query, lambda process: process.send_signal(signal.SIGINT))
    assert ending == (130, "calve: interrupted\n")
    # psqlodbc ignores a cancel while it fetches.
    if (way, query) != ("odbc", SLEEPS_MIDWAY):
        wait_until(lambda: not database.execute(SLEEPERS))


@pytest.mark.parametrize(
    "query",
    [
        "SELECT repeat(md5(i::text), 100) AS t FROM generate_series(1, 125000) i",
        "SELECT repeat(md5(i::text), 50000) AS t, i * 0.5 AS n FROM generate_series(1, 250) i",
    ],
    ids=["many rows", "long rows and no scale"],
)
@pytest.mark.memory
def test_400_megabytes_in_bounded_memory(calve, database, query):
    with calve.start("sql", export_statement(query)) as process:
        peak_kib = 0
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak_kib = max([peak_kib, *map(int, re.findall(r"VmHWM:\s*(\d+)", status))])
            time.sleep(0.02)
        assert process.returncode == 0, process.stderr.read()
    assert 0 < peak_kib < 350 * 1024


def test_wrong_ways_in(calve, postgres, way):
    with socket.create_server((HOST, 0)) as silent:
        for wrong, words, status in [
            (replace(postgres, password="wrong-secret"), "password authentication failed", 1),
            (replace(postgres, password="secret1%secret2"), "", 1),
            (replace(postgres, name="nowhere"), '"nowhere" does not exist', 1),
            (replace(postgres, port=free_port()), "refused", 75),
            (replace(postgres, port=silent.getsockname()[1]), "", 75),
        ]:
            calve.options = ["--source", address_of(wrong, way), "--set", "connect-timeout=3"]
            assert "secret" not in calve.refuses("sql", "SELECT 1", saying=[words], status=status)


def test_a_password_from_the_environment(calve, postgres, way):
    user, password = f"odd_{way}", "a;b}{+ %41&=é'"
    postgres.execute(f"CREATE USER {user} PASSWORD %s", [password])
    calve.environment["SECRET" if way == "odbc" else "PGPASSWORD"] = password
    account = replace(postgres, user=user, password="${SECRET}" if way == "odbc" else "")
    calve.environment["ADDRESS"] = account.uri
    address = address_of(account, way)
    if way == "adbc":
        address = f"adbc:{adbc_driver('postgresql')}?uri=${{ADDRESS}}"
    assert calve.rows("sql", "SELECT user::text AS u", "--source", address) == [{"u": user}]


def test_an_odbc_variable_in_braces(calve, postgres):
    calve.environment["SECRET"] = postgres.password
    address = address_of(replace(postgres, password="{${SECRET}}"), "odbc") + ";ReadOnly=0"
    assert calve.rows("sql", "SELECT 1 AS n", "--source", address) == [{"n": 1}]


@pytest.mark.parametrize(
    ("address", "words"),
    [
        ("mysql://me:secret@127.0.0.1/db", "odbc:CONNECTION-STRING"),
        ("Driver=x;Pwd=secret", "odbc:CONNECTION-STRING"),
        ("odbc:Driver=/nowhere/driver.so;Pwd=secret", "/nowhere/driver.so"),
        ("odbc:DSN=x;Pwd=${NOT_SET}", "NOT_SET"),
        ("adbc:nowhere?password=secret", "nowhere"),
        ("adbc:nowhere?password=a&secret", "NAME=VALUE"),
        ("missing.db", "missing.db"),
    ],
)
def test_wrong_addresses(calve, address, words):
    assert "secret" not in calve.refuses("sql", "SELECT 1", "--source", address, saying=[words])
