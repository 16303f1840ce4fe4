"""Runs the examples of each page in order, after the README's, and follows its links.

A `sh` block runs in bash, and one that ends with `&` starts a service. A `sql` block goes to
`calve sql`. A `text` block must be in the output before it, and a `json` block have its fields.
In the README and the guides, a `text` block is the whole output, with `…` for what varies.
A `console` block holds commands after `$ `, and then the message with which the last one fails.
The `yaml` recipes need JVMs, and are run by engines/test_hosted_catalogs.py.
"""

import io
import json
import os
import re
import shutil
import sqlite3
import subprocess
from contextlib import ExitStack, closing, redirect_stdout
from decimal import Decimal
from importlib.resources import files
from pathlib import Path

import pytest
import requests
from services.process import HOST, PREFIX, accepts_connections, free_port, running
from support.command import BINARY, PATIENCE_SECONDS, export_statement
from support.peers import connect_duckdb
from support.sources import adbc_driver

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
GUIDES = sorted(ROOT.glob("docs/guides/*.md"))
REFERENCE = sorted(ROOT.glob("docs/*.md"))
PAGES = [README, *GUIDES, *REFERENCE]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)
# Building and installing are tested by `make test-packages`.
BUILDS = re.compile(r"make |micromamba |build/")


def examples_of(page):
    blocks = BLOCK.findall(page.read_text())
    return [
        (language, code)
        for language, code in blocks
        if language not in ("cmake", "cpp", "yaml") and not BUILDS.match(code)
    ]


def fields_of(document):
    return {key: sorted(member) for key, member in document.items()}


def assert_shows(shown, output):
    """`shown` is all of `output`, and each `…` in it stands for a part of one line."""
    pattern = ".+".join(map(re.escape, shown.rstrip("\n").split("…")))
    assert re.fullmatch(pattern, output.rstrip("\n")), f"shown:\n{shown}\nprinted:\n{output}"


def bash(code):
    return subprocess.run(
        ["bash", "-euo", "pipefail", "-c", code],
        capture_output=True,
        text=True,
        timeout=PATIENCE_SECONDS,
    )


class Reader:
    """Someone who pastes examples, with our servers in place of the addresses in them."""

    def __init__(self, calve, monkeypatch, service):
        self.calve, self.monkeypatch, self.service = calve, monkeypatch, service
        self.port, self.output, self.variables = free_port(), "", {}
        self.page = README
        self.service_is_ready = lambda: accepts_connections(self.port)
        self.stand_ins = {
            f"{HOST}:8080": f"{HOST}:{self.port}",
            f"{HOST}:8181": f"{HOST}:{self.port}",
            "calve serve": f"calve serve --listen {HOST}:{self.port}",
            "https://login.example.com": f"http://{HOST}:1",
        }
        shutil.copytree(ROOT / "examples", "examples")
        config = Path("examples/plant.yaml")
        config.write_text(self.adapted(config.read_text()))
        self.export(HOME=calve.directory, PATH=f"{BINARY.parent}:{os.environ['PATH']}")

    def export(self, **variables):
        for name, value in variables.items():
            self.monkeypatch.setenv(name, str(value))

    def adapted(self, code):
        ours = "|".join(map(re.escape, self.stand_ins))
        for address in re.findall(r"\b(?:https?|mqtts?|postgresql|thrift)://\S+", code):
            assert re.search(ours, address), f"{address} needs a stand-in"
        return re.sub(ours, lambda found: self.stand_ins[found[0]], code)

    def follow(self, page):
        self.page = page
        for language, code in examples_of(page):
            getattr(self, language)(self.adapted(code))

    def sh(self, code):
        if background := re.search(r"^(.*) &( +#.*)?\n\Z", code, re.M):
            self.sh(code[: background.start()])
            self.service.close()
            command = ["bash", "-c", f"exec {background[1]}"]
            self.service.enter_context(
                running(command, self.calve.directory, self.service_is_ready)
            )
            return
        done = bash(code)
        errors = re.sub(r"calve: the current snapshot is now \d+\n", "", done.stderr)
        assert (done.returncode, errors) == (0, ""), code
        self.output = done.stdout
        for assignments in re.findall(r"^export (.*)", code, re.M):
            self.export(**dict(each.split("=", 1) for each in assignments.split()))
        if "client_secret" in self.output:
            self.stand_ins["THE_SECRET"] = self.output.split()[-1]

    def console(self, session):
        *commands, last, message = (line.removeprefix("$ ") for line in session.splitlines())
        self.sh("\n".join(commands))
        done = bash(last)
        assert (done.returncode, done.stdout) == (1, ""), last
        assert_shows(message, done.stderr)

    def sql(self, code):
        if not code.startswith("-- In DuckDB"):
            self.output = self.calve.run("sql", stdin=code.encode()).decode()
            return
        [httpfs] = files("duckdb_extension_httpfs").glob("extensions/*/httpfs.duckdb_extension")
        with connect_duckdb() as duck:
            assert duck.execute(f"LOAD '{httpfs}'; {code}").fetchall()

    def python(self, code):
        with redirect_stdout(io.StringIO()) as printed:
            exec(code, self.variables)
        self.output = printed.getvalue()

    def text(self, expected):
        if self.page in REFERENCE:
            assert expected in self.output
        else:
            assert_shows(expected, self.output)

    def json(self, expected):
        assert fields_of(json.loads(expected)) == fields_of(json.loads(self.output))


@pytest.fixture
def reader(calve, monkeypatch):
    monkeypatch.chdir(calve.directory)
    with ExitStack() as service:
        reader = Reader(calve, monkeypatch, service)
        reader.follow(README)
        yield reader


@pytest.fixture
def a_catalog(reader, serve):
    server = serve("--warehouse", "lake", "--name", "analytics").server
    secret = server.add("loader", "writer").partition(":")[2]
    reader.stand_ins |= {"https://catalog.example.com": server.uri, "THE_SECRET": secret}


@pytest.fixture
def a_bucket(reader, minio):
    reader.stand_ins["s3://lake"] = f"s3://{minio.new_bucket()}"
    reader.stand_ins[f"http://{HOST}:9000"] = minio.endpoint
    reader.export(
        AWS_ENDPOINT_URL=minio.endpoint,
        AWS_ACCESS_KEY_ID=minio.access_key,
        AWS_SECRET_ACCESS_KEY=minio.secret_key,
    )


@pytest.fixture
def a_broker(reader, broker):
    reader.stand_ins[f"mqtt://{HOST}:1883"] = broker.url
    reader.stand_ins["mosquitto_pub -p 1883"] = f"{PREFIX}/bin/mosquitto_pub -p {broker.port}"


@pytest.fixture
def databases(reader, postgres_database):
    items = "CREATE TABLE items AS SELECT 1 AS id, 1 AS updated_at"
    postgres_database.execute(items)
    with closing(sqlite3.connect("shop.db")) as database:
        database.execute(items)
    settings = postgres_database.odbc.partition(";Pwd")[0]
    settings = settings.replace("Server=", "Servername=").replace("Uid=", "Username=")
    Path("odbc.ini").write_text("[shop]\n" + settings.replace(";", "\n") + "\n")
    reader.export(ODBCINI=Path("odbc.ini").resolve(), DB_PASSWORD=postgres_database.password)
    reader.stand_ins["postgresql://ana@db.example.com/shop"] = postgres_database.uri
    reader.stand_ins["/opt/libadbc_driver_sqlite.so"] = str(adbc_driver("sqlite"))


NEEDS = {
    "catalogs": ["a_catalog", "a_bucket"],
    "export": ["a_catalog", "databases"],
    "ingest": ["a_broker"],
    "server": ["a_bucket"],
    "sync": ["databases"],
}


@pytest.mark.parametrize("page", [*filter(examples_of, REFERENCE)], ids=lambda page: page.stem)
def test_examples(page, request):
    if page.stem == "python":
        request.getfixturevalue("local_ray")  # Before the reader's HOME hides Ray's token.
    reader = request.getfixturevalue("reader")
    for fixture in NEEDS.get(page.stem, []):
        request.getfixturevalue(fixture)
    reader.follow(page)


def follow_guide(reader, name):
    reader.follow(ROOT / "docs" / "guides" / f"{name}.md")


def columns_of(calve, table, *names):
    """Those columns as PyIceberg reads them, in sorted rows."""
    rows = calve.pyiceberg(table).scan().to_arrow().to_pylist()
    return sorted(tuple(row[name] for name in names) for row in rows)


def test_guides_each_have_a_test():
    for guide in GUIDES:
        assert f"test_guides_{guide.stem.replace('-', '_')}" in globals(), guide.name


def test_guides_export_a_database(reader, calve, postgres_database):
    reader.stand_ins["postgresql://ana@db.example.com/shop"] = postgres_database.uri
    reader.stand_ins["psql "] = f"{PREFIX}/bin/psql "
    follow_guide(reader, "export-a-database")
    assert columns_of(calve, "billing.invoices", "id", "amount", "paid") == [
        (1, Decimal("120.50"), True),
        (3, Decimal("74.25"), True),
        (4, Decimal("910.00"), False),
    ]
    assert columns_of(calve, "reports.unpaid", "customer", "owed") == [("North Cycles", 910)]
    assert not calve.location("reports.terms").exists()


def test_guides_load_a_folder(reader, calve):
    follow_guide(reader, "load-a-folder")
    query = "FROM 'inbox/*/2026-03-03.csv'"
    repeat = {"table": "retail.sales", "ifDirExists": "append", "writeKey": "sales-2026-03-03"}
    assert calve.export(query, **repeat) == 0
    assert columns_of(calve, "retail.sales", "store", "sku", "amount") == [
        ("north", "007", 12.25),
        ("north", "007", 24.5),
        ("north", "012", 80),
        ("south", "012", 80),
        ("south", "031", 1234.5),
    ]


@pytest.mark.usefixtures("a_broker")
def test_guides_stream_sensor_readings(reader, calve):
    def has_subscribed():
        if not accepts_connections(reader.port):
            return False
        login = {"Authorization": f"Bearer {os.environ['INGEST_TOKEN']}"}
        metrics = requests.get(f"http://{HOST}:{reader.port}/metrics", headers=login).text
        return bool(re.search(r"^calve_ingest_mqtt_connected\S* 1", metrics, re.M))

    # The broker keeps no message for a service that has not subscribed yet.
    reader.service_is_ready = has_subscribed
    follow_guide(reader, "stream-sensor-readings")
    assert columns_of(calve, "plant_ops.sensor_readings", "sensor", "value", "topic") == [
        ("press-1", 4.2, "plant/north"),
        ("press-2", 5.1, None),
    ]


def test_guides_read_a_vendors_catalog(reader, calve, serve):
    vendor = calve.directory / "vendor"
    load = export_statement("FROM 'examples/orders.csv'", table="sales.orders")
    calve.run("sql", load, "--catalog", vendor)
    server = serve("--catalog", vendor, "--name", "analytics").server
    secret = server.add("reporting", "reader", "sales").partition(":")[2]
    reader.stand_ins |= {"https://catalog.example.com": server.uri, "THE_SECRET": secret}
    follow_guide(reader, "read-a-vendors-catalog")
    assert sorted(reader.variables["large"]["id"]) == [1, 4]


def test_guides_share_with_a_team(reader, calve):
    follow_guide(reader, "share-with-a-team")
    assert calve.ids(table="finance.orders") == [1, 2, 3, 4, 5]
    assert calve.rows("principal", "list") == []


def test_guides_undo_a_bad_load(reader, calve):
    follow_guide(reader, "undo-a-bad-load")
    assert columns_of(calve, "books.orders", "id", "total") == columns_of(
        calve, "shop.orders", "id", "total"
    )
    assert list(calve.metadata("books.orders")["refs"]) == ["main"]


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.M)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_links_resolve_and_the_readme_lists_every_page():
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)(.*?)\)", BLOCK.sub("", page.read_text())):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            assert target.exists(), (page.name, link)
            assert not anchor or anchor in anchors_of(target), (page.name, link)
        assert page == README or f"]({page.relative_to(ROOT)}) |" in README.read_text()


def test_the_make_targets_exist():
    targets = re.findall(r"^\.PHONY: (.*)", (ROOT / "Makefile").read_text(), re.M)
    for page in PAGES:
        named = re.findall(r"`make ([a-z-]+)", page.read_text())
        assert set(named) <= set(" ".join(targets).split()), page.name
