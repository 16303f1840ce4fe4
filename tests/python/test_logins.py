"""A secret goes to the server that it is for, and nowhere else."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from calve import sql
from calve.catalog import load_catalog
from calve.catalog.rest import RestCatalog
from calve.exceptions import CalveError
from services.process import HOST


@contextmanager
def listening():
    """The address of a catalog that forbids all but its configuration, and the logins it gets."""
    logins = set()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            logins.add(self.headers["Authorization"])
            body = json.dumps({"defaults": {}, "overrides": {}}).encode()
            self.send_response(200 if self.path.startswith("/v1/config") else 403)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer((HOST, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://{HOST}:{server.server_port}", logins
        finally:
            server.shutdown()


def test_only_load_catalog_reads_the_configuration(monkeypatch):
    monkeypatch.setenv("PYICEBERG_CATALOG__LAKE__TOKEN", "hush")
    with listening() as (uri, logins):
        RestCatalog("lake", uri=uri)
        assert logins == {None}
        load_catalog("lake", uri=uri)
        assert logins == {None, "Bearer hush"}


def test_an_export_keeps_a_catalogs_login_from_another_server(calve):
    with listening() as (uri, logins), listening() as (other, other_logins):
        catalog = load_catalog("lake", uri=uri, token="hush")
        for base in (uri, other):
            target = f"icebergCatalog='rest', restUri='{base}/v1/namespaces/db/tables/t'"
            statement = f"EXPORT TO PARQUET ({target}) AS SELECT 1 AS id"
            with pytest.raises(CalveError):
                sql(statement, catalog=catalog)
            calve.refuses("sql", statement, "--catalog", uri, "--set", "token=hush")
    assert (logins, other_logins) == ({"Bearer hush"}, {None})


def test_nested_settings_are_obeyed_or_refused():
    with listening() as (uri, logins):
        basic = {"type": "basic", "basic": {"username": "a", "password": "b"}}
        load_catalog("lake", uri=uri, auth=basic)
        with pytest.raises(NotImplementedError, match="custom"):
            load_catalog("lake", uri=uri, auth={"type": "custom"})
    assert logins == {"Basic YTpi"}


def test_a_merge_key_in_the_configuration_is_refused(calve):
    (calve.directory / ".pyiceberg.yaml").write_text("catalog: {lake: {<<: {token: a}}}")
    calve.refuses("ls", "--catalog", "lake", saying=["<<"])


def test_an_address_in_place_of_a_name_is_not_repeated():
    with pytest.raises(ValueError, match="uri") as caught:
        load_catalog(f"postgresql://ana:hush@{HOST}/db")
    assert "hush" not in str(caught.value)
