"""WebHDFS as a store, against a Hadoop mini cluster."""

import pytest
from services.http_proxy import HttpProxy, Reply, everything
from services.process import HOST, free_port
from support.appends import append
from support.buckets import as_options
from support.changes import EVERYTHING_FLAGS
from support.command import export_statement
from support.lakes import ids_of, newest_version
from support.samples import PRIMITIVES, query_of
from support.values import differences

pytestmark = pytest.mark.jvm


@pytest.fixture
def proxy(hdfs):
    """Stands before the name node."""
    with HttpProxy(hdfs.port) as server:
        yield server


@pytest.fixture
def root(calve, hdfs, proxy):
    """The directory that the `calve` fixture then uses as its catalog."""
    location = hdfs.new_location().replace(f":{hdfs.port}/", f":{proxy.port}/")
    calve.options = ["--catalog", location, *as_options(hdfs.properties)]
    return location


def test_a_large_file_arrives_whole_and_is_read_in_ranges(calve, hdfs, proxy, root):
    calve.export("SELECT range AS id, unhex(sha256(range::VARCHAR)) AS noise FROM range(900000)")
    assert ids_of(newest_version(f"{root}/db/t", hdfs.peer_properties)) == list(range(900000))
    proxy.requests.clear()
    assert calve.rows("sql", "SELECT max(id) AS n FROM db.t") == [{"n": 899999}]
    reads = proxy.seen(lambda r: r.path.endswith(".parquet") and r.query["op"] == "OPEN")
    assert 0 < sum(int(request.query["length"]) for request in reads) < 10**7
    intact = "SELECT count(*) AS n FROM db.t WHERE noise = unhex(sha256(id::VARCHAR))"
    assert calve.rows("sql", intact) == [{"n": 900000}]


def test_partition_values_make_valid_paths(calve, duck, hdfs, root):
    query = query_of({name: PRIMITIVES[name] for name in ("text", "ts")}, rows=14)
    calve.export(query, "PARTITION BY text, ts")
    theirs = newest_version(f"{root}/db/t", hdfs.peer_properties).scan().to_arrow()
    for actual in (calve.scan(), theirs):
        assert differences(actual, duck.sql(query).to_arrow_table()) == []


def test_a_failed_export_leaves_no_file(calve, hdfs, root):
    query = """SELECT if(range < 900000, range, error('broken')) AS id,
                      unhex(sha256(range::VARCHAR)) AS noise FROM range(1000000)"""
    calve.refuses("sql", export_statement(query, rowGroupSizeMB=1), saying=["broken"])
    assert hdfs.files(root) == []


def test_a_busy_name_node_is_asked_again(calve, proxy, root):
    for operation in ("CREATE", "OPEN"):
        proxy.on(lambda r, op=operation: r.query["op"] == op, lambda *_: Reply(503), times=2)
    append(calve, [{"id": 1}])
    assert calve.ids() == [1]
    assert len(proxy.seen(lambda request: request.reply.status == 503)) == 4


def test_a_location_without_a_host_is_served_by_the_given_name_node(calve, hdfs):
    location = hdfs.new_location()
    calve.options = ["--catalog", location.replace(hdfs.root, "hdfs://")]
    calve.refuses("scan", "db.t", saying=["hdfs.webhdfs-uri"])
    calve.options += as_options(
        hdfs.properties | {"hdfs.webhdfs-uri": f"http://{HOST}:{hdfs.port}"}
    )
    for n in range(2):
        calve.export(f"SELECT {n} AS id", ifDirExists="overwrite")
    assert calve.attempt("maintain", "db.t", *EVERYTHING_FLAGS).returncode == 0
    assert calve.ids() == [1]
    assert len(hdfs.files(f"{location}/db/t/data")) == 1


def test_a_user_without_permission_is_named(calve, root):
    calve.options = ["--catalog", root, "--set", "hdfs.user=stranger"]
    calve.refuses("sql", export_statement("SELECT 1 AS id"), saying=["stranger"])


def test_a_refused_delegation_token_stays_unseen(calve, proxy, root):
    proxy.on(everything, lambda *_: Reply(401))
    calve.options += ["--set", "hdfs.delegation-token=hush"]
    assert "hush" not in calve.refuses("scan", "db.t")
    assert {request.query["delegation"] for request in proxy.requests} == {"hush"}


def test_a_wrong_address_is_named(calve):
    address = f"{HOST}:{free_port()}"
    calve.options = ["--catalog", f"webhdfs://{address}/lake", "--set", "max-retries=0"]
    calve.refuses("scan", "db.t", saying=[address], status=75)
