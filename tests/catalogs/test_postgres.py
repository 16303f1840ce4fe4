"""What is particular to the SQL catalog on PostgreSQL."""

import socket
from dataclasses import replace

import pytest
from pyiceberg.catalog.sql import SqlCatalog
from services.process import HOST, refusing_port
from services.tcp_proxy import Exchange
from support.appends import append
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
