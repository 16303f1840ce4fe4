"""What is particular to the SQL catalog on PostgreSQL."""

import socket
from contextlib import closing
from dataclasses import replace

import psycopg2
import pyarrow as pa
import pytest
from pyiceberg.catalog.sql import SqlCatalog
from services.process import HOST, free_port
from support.command import export_statement


@pytest.fixture
def database(calve, postgres_database):
    calve.options = ["--catalog", postgres_database.uri, "--set", f"warehouse={calve.warehouse}"]
    return postgres_database


@pytest.mark.parametrize("scheme", ["postgresql", "postgres", "postgresql+psycopg2"])
def test_tables_are_shared_with_pyiceberg(calve, database, scheme):
    calve.options[1] = database.uri.replace("postgresql", scheme, 1)
    calve.export("SELECT 1 AS id", table="größe.t")
    uri = database.uri.replace("postgresql", "postgresql+psycopg2", 1)
    with SqlCatalog("default", uri=uri) as theirs:
        theirs.load_table("größe.t").append(pa.table({"id": pa.array([2], pa.int32())}))
    assert calve.ids(table="größe.t") == [1, 2]


@pytest.mark.parametrize("isolation", ["read committed", "serializable"])
def test_racing_first_starts(calve, database, isolation):
    database.execute(
        f"ALTER DATABASE {database.name} SET default_transaction_isolation = '{isolation}'"
    )
    writers = [calve.start("append", "db.t") for _ in range(6)]
    for i, writer in enumerate(writers):
        writer.stdin.write(b'{"id": %d}' % i)
    for writer in writers:
        writer.stdin.close()
    for writer in writers:
        with writer:
            assert (writer.stderr.read(), writer.wait()) == (b"", 0)
    assert calve.ids() == list(range(6))


def test_read_only_database(calve, database):
    calve.export("SELECT 1 AS id")
    database.execute(f"ALTER DATABASE {database.name} SET default_transaction_read_only = on")
    statement = export_statement("SELECT 2 AS id", ifDirExists="append")
    calve.refuses("sql", statement, saying=["read-only"])
    assert calve.ids() == [1]


def test_a_statement_that_waits_too_long(calve, database):
    calve.export("SELECT 1 AS id")
    with closing(psycopg2.connect(database.uri)) as rival:
        rival.cursor().execute("LOCK iceberg_tables")
        words = ["did not answer within 0.5 s"]
        calve.refuses("scan", "db.t", "--set", "request-timeout=0.5", saying=words, status=75)


def test_wrong_ways_in(calve, postgres):
    with socket.create_server((HOST, 0)) as silent:
        for wrong, words, status in [
            (replace(postgres, password="wrong-secret"), "password authentication failed", 1),
            (replace(postgres, name="nowhere"), '"nowhere" does not exist', 1),
            (replace(postgres, port=free_port()), "refused", 75),
            (replace(postgres, port=silent.getsockname()[1]), "timeout", 75),
            (replace(postgres, password="wrong@secret"), "%40", 1),
            (replace(postgres, password="wrong/secret"), "%2F", 1),
            (replace(postgres, password="wrong%secret"), "%25", 1),
        ]:
            calve.options = ["--catalog", wrong.uri, "--set", "connect-timeout=3"]
            assert "secret" not in calve.refuses("ls", saying=[words], status=status)
