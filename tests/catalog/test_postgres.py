"""What is particular to the SQL catalog on PostgreSQL."""

import socket
from contextlib import closing
from dataclasses import replace

import psycopg2
import pytest
from pyiceberg.catalog.sql import SqlCatalog
from services.process import HOST, refusing_port
from services.tcp_proxy import Exchange
from support.appends import append
from support.command import export_statement
from support.lakes import ids_of


def use(calve, uri, *settings):
    options = [word for setting in settings for word in ("--set", setting)]
    calve.options = ["--catalog", uri, "--set", f"warehouse={calve.warehouse}", *options]


def test_pyiceberg_takes_the_tables_that_we_create_in_an_empty_database(calve, postgres_database):
    uri = postgres_database.uri.replace("postgresql:", "postgresql+psycopg2:")
    use(calve, uri, "name=lake")
    append(calve, [{"id": 1}])
    with SqlCatalog("lake", uri=uri, init_catalog_tables="false") as theirs:
        assert ids_of(theirs.load_table("db.t")) == [1]
    use(calve, uri)
    assert calve.rows("ls") == []


def test_a_connection_that_broke_is_opened_again(sql_on_postgres):
    lake = sql_on_postgres
    lake.catalog.append_rows(lake.table, {"id": 1})
    lake.proxy.lose_reply(Exchange(rb"SELECT"))
    assert ids_of(lake.catalog.load_table(lake.table)) == [1]
    assert lake.proxy.lost_replies == 1


@pytest.mark.parametrize(
    ("change", "naming"),
    [({"password": "the-wrong-secret"}, "password"), ({"name": "misspelt"}, "misspelt")],
)
def test_a_wrong_login_is_named(calve, postgres, change, naming):
    wrong = replace(postgres, **change)
    use(calve, wrong.uri)
    assert wrong.password not in calve.refuses("ls", saying=[naming])


def test_a_wrong_address_is_named(calve, postgres):
    with refusing_port() as port:
        use(calve, replace(postgres, port=port).uri, "max-retries=0")
        assert postgres.password not in calve.refuses("ls", status=75, saying=[HOST, str(port)])


def test_a_server_that_hangs_is_named(calve, postgres):
    with socket.create_server((HOST, 0)) as silent:
        port = silent.getsockname()[1]
        use(calve, replace(postgres, port=port).uri, "connect-timeout=0.3", "request-timeout=0.3")
        assert postgres.password not in calve.refuses("ls", status=75, saying=[HOST, str(port)])


@pytest.mark.parametrize("isolation", ["read committed", "serializable"])
def test_racing_first_starts(calve, postgres_database, isolation):
    use(calve, postgres_database.uri)
    postgres_database.execute(
        f"ALTER DATABASE {postgres_database.name} SET default_transaction_isolation = '{isolation}'"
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


def test_read_only_database(calve, postgres_database):
    use(calve, postgres_database.uri)
    calve.export("SELECT 1 AS id")
    postgres_database.execute(
        f"ALTER DATABASE {postgres_database.name} SET default_transaction_read_only = on"
    )
    statement = export_statement("SELECT 2 AS id", ifDirExists="append")
    calve.refuses("sql", statement, saying=["read-only"])
    assert calve.ids() == [1]


def test_a_statement_that_waits_too_long(calve, postgres_database):
    use(calve, postgres_database.uri)
    calve.export("SELECT 1 AS id")
    with closing(psycopg2.connect(postgres_database.uri)) as rival:
        rival.cursor().execute("LOCK iceberg_tables")
        words = ["did not answer within 0.5 s"]
        calve.refuses("scan", "db.t", "--set", "request-timeout=0.5", saying=words, status=75)


@pytest.mark.parametrize(("mark", "spelling"), [("@", "%40"), ("/", "%2F"), ("%", "%25")])
def test_a_password_that_breaks_the_uri_stays_hidden(calve, postgres, mark, spelling):
    use(calve, replace(postgres, password=f"secret{mark}secret").uri)
    assert "secret" not in calve.refuses("ls", saying=[spelling])


def test_the_short_scheme(calve, postgres_database):
    use(calve, postgres_database.uri.replace("postgresql:", "postgres:"))
    append(calve, [{"id": 1}])
    assert calve.ids() == [1]
