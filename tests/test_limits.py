"""Past each limit of docs/guarantees.md there is a clear refusal, and no runaway.

Tested elsewhere: failed logins (server/test_access.py), the sizes of requests
(server/test_bad_requests.py), `max_tables` and a template's names (ingest/test_http.py), and a full
spool (ingest/test_spool.py).
"""

import gzip
import json
import os
import resource
import select
import socket
import struct
from contextlib import ExitStack

import pyarrow as pa
import pytest
from calve.catalog import load_catalog
from calve.types import FixedType
from services.listener import Listener
from services.process import HOST
from support.command import export_statement
from support.ingesting import NEVER, eventually
from support.served import SCHEMA, fresh_name
from support.spec_tables import SpecTable, column, encode, partition_by

MIB = 1 << 20
CAPS = {resource.RLIMIT_CPU: 120}
# A sanitizer maps terabytes.
if "ASAN_OPTIONS" not in os.environ:
    CAPS[resource.RLIMIT_DATA] = 6 << 30


@pytest.fixture
def refused(calve):
    def check(*arguments, saying, **options):
        return calve.refuses(*arguments, saying=[saying], limits=CAPS, **options)

    return check


def cap(process):
    for kind, most in CAPS.items():
        resource.prlimit(process.pid, kind, (most, most))


def nested(opening, core, closing, levels):
    return opening * levels + core + closing * levels


def test_json_rows(calve, refused):
    def row(levels):
        return nested(b'{"a":', b"1", b"}", levels)

    wide = json.dumps(dict.fromkeys(range(10_001), 1)).encode()
    refused("append", "db.t", stdin=b'{"a":"%s"}' % (b"x" * 70 * MIB), saying="longer than 64 MiB")
    refused("append", "db.t", stdin=wide, saying="more than 10000 different fields")
    for levels in (62, 1_000_000):
        refused("append", "db.t", stdin=row(levels), saying="more than 60 levels")
    assert not calve.location().exists()
    calve.run("append", "db.t", stdin=row(60))
    assert calve.rows("scan", "db.t") == [json.loads(row(60))]


def test_types(calve, refused):
    def declaring(kind):
        return "append", "db.t", "--columns", f"a {kind}"

    refused(*declaring(nested("list<", "int", ">", 10_000)), saying="more than 100 levels")
    for length in (MIB + 1, 2_000_000_000):
        refused(*declaring(f"fixed[{length}]"), saying="longer than 1 MiB")
    refused(*declaring("decimal(39, 0)"), saying="up to 38")
    calve.run(*declaring(nested("list<", "int", ">", 99)), stdin=b'{"a": [[null]]}')
    assert calve.rows("scan", "db.t") == [{"a": [[None]]}]


def test_a_wide_table(calve):
    """Names in another case are the slowest to match. Trying every pair would pass the cap."""
    width = 30_000
    wide = SpecTable(calve.warehouse, [column(n, f"column_{n}") for n in range(1, width + 1)])
    wide.metadata["last-column-id"] = width
    wide.add({"column_1": [0]})
    wide.publish()
    row = {f"COLUMN_{n}": n for n in range(1, width + 2)}
    calve.run("append", "db.t", "--evolve", stdin=json.dumps(row).encode(), limits=CAPS)
    [read] = calve.rows("scan", "db.t", "--filter", "column_1 = 1")
    assert list(read.values()) == list(row.values())


def test_filters(calve, refused):
    calve.run("append", "db.t", stdin=b'{"id": 1} {"id": 2}')
    assert calve.ids("--filter", nested("(", "id = 1", ")", 500)) == [1]
    refused("scan", "db.t", "--filter", "(" * 100_000, saying="more than 500 levels")
    table = load_catalog("c", type="filesystem", warehouse=str(calve.warehouse)).load_table("db.t")
    assert table.scan(f"id IN {tuple(range(2, 100_000))}").count() == 1


def test_statements(calve, refused):
    refused("sql", "-f", "/dev/zero", saying="larger than the 64 MiB")
    refused("sql", "SELECT 1" + "+1" * 2000, saying="depth limit of 1000")
    deep = "SELECT " + nested("{'a':", "1", "}", 70)
    refused("sql", export_statement(deep), saying="more than 60 levels")
    terms = ", ".join(f"bucket({n}, id)" for n in range(1, 1002))
    for over in (f"PARTITION BY {terms}", "ORDER BY id" + ", id" * 1000):
        refused("sql", export_statement("SELECT 1 AS id", over), saying="up to 1000 terms")
    assert not calve.location().exists()


def doubling(levels):
    """YAML's anchors, each of which holds the one before it twice."""
    lines = [f"k{n}: &k{n} {{a: *k{n - 1}, b: *k{n - 1}}}\n" for n in range(1, levels)]
    return "k0: &k0 1\n" + "".join(lines)


def mqtt_route(**settings):
    mqtt = {"url": f"mqtt://{HOST}:1", "topic": "a"} | settings
    return json.dumps({"routes": [{"name": "r", "table": "db.t", "mqtt": mqtt}]})


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("#" * (MIB + 1), "larger than the 1 MiB"),
        ("routes: " + "[" * 100_000, "nested too deeply"),
        ("properties: &a {b: *a}", "more than 1000 keys"),
        ("properties: &a\n" + "".join(f" k{n}: *a\n" for n in range(5000)), "more than 1000 keys"),
        ("routes: [{name: %s}]" % ("r" * 101), "up to 100 letters"),
        ("defaults: {buffer: {max_bytes: 2GiB}}", "at most 1GiB"),
        *[
            (mqtt_route(**{name: "x" * 65_536}), f"{name} is longer than MQTT's 65535 bytes")
            for name in ("topic", "client_id", "username", "password")
        ],
    ],
    ids=range(10),
)
def test_ingest_configuration(calve, refused, text, words):
    (calve.directory / "ingest.yaml").write_text(text)
    refused("dead-letter", "list", "ingest.yaml", saying=words)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("#" * (MIB + 1), "larger than the 1 MiB"),
        ("catalog: " + "[" * 100_000, "nested too deeply"),
        ("catalog: {a: &a {b: *a}}", "nested too deeply"),
        (doubling(60) + "catalog: {a: *k59}", "more than 100000 settings"),
    ],
    ids=range(4),
)
def test_catalog_configuration(calve, refused, text, words):
    (calve.directory / ".pyiceberg.yaml").write_text(text)
    refused("ls", saying=words)


@pytest.fixture
def table(calve):
    table = SpecTable(calve.warehouse, [column(1, "id")])
    table.add({"id": [1]})
    table.publish()
    return table


def test_metadata_files(calve, refused, table):
    file = calve.metadata_file()
    sound = file.read_text()
    file.write_text(f'{sound[:-1]}, "more": {nested("[", "", "]", 100_000)}}}')
    refused("scan", "db.t", saying="more than 1000 levels")
    lists = '{"type": "list", "element-id": 2, "element-required": false, "element": '
    file.write_text(sound.replace('"long"', nested(lists, '"long"', "}", 101)))
    refused("scan", "db.t", saying="more than 100 levels")
    file.write_bytes(gzip.compress(b" " * MIB) * 1025)
    refused("scan", "db.t", saying="more than 1 GiB")


def record(name, *types):
    fields = [{"name": f"f{n}", "type": each} for n, each in enumerate(types)]
    return {"type": "record", "name": name, "fields": fields}


def chain(length, copies):
    links = [record(f"r{n}", *[f"r{n - 1}"] * copies) for n in range(1, length)]
    return record("top", record("r0", "long"), *links)


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        (chain(60, copies=2), "more than 100000 types"),
        (chain(200, copies=1), "more than 100 levels"),
        (record("top", {"type": "array", "items": record("empty", "null")}), "array of nothing"),
    ],
    ids=range(3),
)
def test_avro_schemas(refused, table, schema, words):
    header = encode(
        {"type": "map", "values": "bytes"}, {"avro.schema": json.dumps(schema).encode()}
    )
    with open(table.metadata["snapshots"][0]["manifest-list"], "wb") as file:
        file.write(b"Obj\1" + header + bytes(16))
    refused("scan", "db.t", saying=words)


def only_file(table, content, **more):
    path = table.root / "only"
    path.write_bytes(content)
    return {100: str(path), 101: "parquet", 102: {}, 103: 1, 104: len(content)} | more


def list_manifest(table, file, content=0):
    manifest = table.write_avro([{0: 1, 1: 7, 2: file}])
    table.manifests.append({500: manifest, 501: 0, 502: 0, 503: 7, 515: 2, 517: content})
    table.publish()


def test_a_parquet_schema(refused, table):
    groups = (1 << 17) - 1
    # Thrift: the version, a list of 2^17 schema elements, no rows, and no row groups.
    group, leaf = b"\x35\0\x18\1a\x15\2\0", b"\x15\4\x25\0\x18\1a\0"
    footer = b"\x15\2\x19\xfc\x80\x80\x08" + group * groups + leaf + b"\x16\0\x19\x0c\0"
    content = b"PAR1" + footer + struct.pack("<I", len(footer)) + b"PAR1"
    list_manifest(table, only_file(table, content))
    refused("scan", "db.t", saying="more than 100 levels")


def test_a_deletion_vector_is_no_larger_than_its_file(refused, table):
    vector = {101: "puffin", 134: 1, 143: str(table.root / "0.parquet"), 144: 4, 145: 1 << 40}
    list_manifest(table, only_file(table, b"PFA1" * 9) | vector, content=1)
    refused("scan", "db.t", saying="cut short")


def test_arrow_columns(calve):
    kind = pa.int32()
    for _ in range(70):
        kind = pa.struct({"a": kind})
    catalog = load_catalog("c", type="filesystem", warehouse=str(calve.warehouse))
    catalog.create_namespace("db")
    with pytest.raises(ValueError, match="more than 60 levels"):
        catalog.create_table("db.t", pa.schema({"a": kind}))


def test_a_long_fixed_never_enters_a_table(calve):
    catalog = load_catalog("c", type="filesystem", warehouse=str(calve.warehouse))
    catalog.create_namespace("db")
    with pytest.raises(NotImplementedError, match="longer than 1 MiB"):
        catalog.create_table("db.t", pa.schema({"a": pa.list_(pa.binary(MIB + 1))}))
    table = catalog.create_table("db.t", pa.schema({"a": pa.binary(MIB)}))
    with pytest.raises(NotImplementedError, match="longer than 1 MiB"):
        table.update_schema().add_column("b", FixedType(MIB + 1)).commit()
    assert catalog.load_table("db.t").scan().to_arrow().column_names == ["a"]


class Answering(Listener):
    def __init__(self, reply):
        super().__init__()
        self.reply = reply

    def serve(self, client):
        while request := client.recv(MIB):
            client.sendall(self.reply(request))


def test_an_http_reply(refused):
    head = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n{" % (3 << 30)
    with Answering(lambda _: head) as server:
        catalog = f"http://{HOST}:{server.port}"
        refused("ls", "--catalog", catalog, saying="larger than 2 GiB", status=75)


@pytest.mark.parametrize(
    "result", [b"\x0c\0\0" * 1000, b"\x0b\0\0\x7f\0\0\0"], ids=["deep", "large"]
)
def test_a_thrift_reply(refused, result):
    def reply(call):
        name_ends = 8 + int.from_bytes(call[4:8])
        return b"\x80\1\0\2" + call[4 : name_ends + 4] + result

    with Answering(reply) as server:
        refused("ls", "--catalog", f"thrift://{HOST}:{server.port}", saying="does not speak Thrift")


def test_requests_to_the_catalog_server(serve, refused):
    api = serve("--warehouse", "lake").as_new("admin").in_new()
    cap(api.server.process)

    def message(path, body):
        return api.call("POST", path, body, 400)["message"]

    def creating(**members):
        return message("~/tables", {"name": "t", "schema": SCHEMA} | members)

    wide = SCHEMA | {"fields": [column(n, f"c{n}") for n in range(1, 100_002)]}
    assert "up to 100000 fields" in creating(schema=wide)
    spec = {"fields": [partition_by(1, f"bucket[{n}]", n) for n in range(1000, 2001)]}
    assert "up to 1000 terms" in creating(**{"partition-spec": spec})
    assert "1 to 255 bytes" in creating(name="t" * 256)
    assert "at most 900 bytes" in creating(location="/a" * 451)
    space = {"namespace": [fresh_name()], "properties": {"k": "v" * 1001}}
    assert "1000 in its value" in message("namespaces", space)
    change = {"requirements": [], "updates": []}
    changes = [change | {"identifier": api.identifier(f"t{n}")} for n in range(1001)]
    assert "up to 1000 tables" in message("transactions/commit", {"table-changes": changes})
    api.call("GET", "namespaces", status=400, headers={f"X-{n}": "1" for n in range(101)})
    assert api.names() == []
    refused("principal", "add", "p" * 129, "--role", "reader", saying="up to 128")


@pytest.fixture
def connect(ingest):
    """Opens a connection to the ingest service, sends some bytes, and keeps it open."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    with ExitStack() as stack:

        def send(request):
            connection = stack.enter_context(socket.create_connection((HOST, ingest.port), 120))
            connection.sendall(request)
            return connection

        yield send
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


def post_head(size, query=""):
    return f"POST /v1/routes/r/rows{query} HTTP/1.1\r\nContent-Length: {size}\r\n\r\n".encode()


def test_posts_to_the_ingest_service(ingest, connect):
    cap(ingest.start().process)
    too_large = ingest.send(b"", headers={"Content-Length": str(64 * MIB + 1)})
    assert (too_large.status, "larger than 67108864 bytes" in too_large.text) == (413, True)
    too_deep = ingest.send(nested(b'{"a":', b"1", b"}", 1_000_000))
    assert (too_deep.status, "more than 60 levels" in too_deep.text) == (400, True)
    under_way = [connect(post_head(64 * MIB)) for _ in range(5)]
    assert first_answer(under_way).startswith(b"HTTP/1.1 503")
    for connection in under_way:
        connection.close()
    eventually(lambda: ingest.send({"id": 1}, wait=True).status == 200)
    assert ingest.ids() == [1]


@pytest.mark.parametrize("kind", ["chunked", "compressed"])
def test_a_post_of_unknown_size_counts_as_it_grows(ingest, connect, kind):
    def post(number, size):
        body = b'{"id": %d}' % number + b" " * size
        if kind == "compressed":
            body = pa.compress(body, "zstd", asbytes=True)
            head = post_head(len(body))[:-2] + b"Content-Encoding: zstd\r\n\r\n"
        else:
            head = b"POST /v1/routes/r/rows HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
            body = b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body)
        return int(connect(head + body).recv(1000).split()[1])

    ingest.start()
    # One of the five is refused, and the others leave 8 MiB.
    under_way = [connect(post_head(62 * MIB)) for _ in range(5)]
    assert first_answer(under_way).startswith(b"HTTP/1.1 503")
    assert post(1, 7 * MIB) == 202
    assert post(2, 9 * MIB) == 503
    for connection in under_way:
        connection.close()
    eventually(lambda: post(3, 9 * MIB) == 202)
    assert ingest.send({"id": 4}, wait=True).status == 200
    assert ingest.ids() == [1, 3, 4]


def first_answer(connections):
    poll = select.poll()
    for connection in connections:
        poll.register(connection, select.POLLIN)
    return os.read(poll.poll(120_000)[0][0], 1000)


def test_callers_who_wait_for_a_commit(ingest, connect):
    ingest.start(buffer=NEVER)
    waiting = [connect(post_head(8, "?wait=commit") + b'{"id":1}') for _ in range(2100)]
    assert first_answer(waiting).startswith(b"HTTP/1.1 202")


@pytest.mark.memory
def test_connections(ingest, connect):
    ingest.start()
    idle = [connect(b"") for _ in range(10_001)]
    assert first_answer(idle) == b""
    idle[0].sendall(b"GET /health HTTP/1.1\r\n\r\n")
    assert idle[0].recv(1000).startswith(b"HTTP/1.1 200")


def test_a_topic_cannot_multiply_a_message(ingest, broker):
    mqtt = {"url": broker.url, "topic": "#"}
    cap(ingest.start(mqtt=mqtt, topic_column="topic").process)
    eventually(lambda: ingest.metric("mqtt_connected"))
    broker.publish([b"{}" * 100_000], topic="t" * 60_000)
    [letter] = eventually(ingest.letters)
    assert "more than 64 MiB" in str(letter)


def test_a_listing_ends_at_32_levels(calve):
    for levels in (32, 33):
        calve.run("append", "n." * levels + f"t{levels}", stdin=b'{"id": 1}')
    assert [row["table"] for row in calve.rows("ls") if row["table"]] == ["t32"]
    assert calve.ids(table="n." * 33 + "t33") == [1]


def test_ignored_fields_are_named_up_to_1000(calve):
    calve.run("append", "db.t", stdin=b'{"id": 1}')
    row = json.dumps(dict.fromkeys(["id", *range(2000)], 2)).encode()
    reply = json.loads(calve.attempt("append", "db.t", stdin=row, limits=CAPS).stdout)
    assert len(reply["result"]["ignoredFields"]) == 1000
    assert calve.ids() == [1, 2]
