"""The Hive Metastore's locks and table entries, and exports that name it."""

import pyarrow as pa
import pytest
from calve import exceptions
from calve.catalog import load_catalog
from hive_metastore.ttypes import (
    ClientCapability,
    InvalidOperationException,
    LockComponent,
    LockLevel,
    LockRequest,
    LockType,
    MetaException,
    UnlockRequest,
)
from services.jvm.hive_front import HiveFront
from services.process import HOST, free_port
from services.tcp_proxy import Exchange, TcpProxy
from support.appends import append, attempt
from support.buckets import as_options
from support.lakes import ids_of

pytestmark = pytest.mark.jvm

ALTER = "alter_table_with_environment_context"


@pytest.fixture
def peer(calve, metastore, minio):
    """PyIceberg on the metastore, which the `calve` fixture then uses too."""
    properties = minio.properties | {"warehouse": f"s3://{minio.new_bucket()}"}
    calve.options = ["--catalog", metastore.uri, *as_options(properties)]
    return metastore.pyiceberg(**properties)


@pytest.fixture
def client(metastore):
    with metastore.client() as connection:
        yield connection


@pytest.fixture
def front(calve, peer, metastore):
    with HiveFront(metastore) as server:
        calve.options[1] = server.uri
        yield server


@pytest.fixture
def release(calve, peer, metastore, client):
    """Another writer holds the lock of db.t, whose id is 0, until this function is called."""
    append(calve, [{"id": 0}])
    table = LockComponent(LockType.EXCLUSIVE, LockLevel.TABLE, "db", "t", isTransactional=True)
    held = client.lock(LockRequest([table], user="other", hostname="localhost")).lockid

    def unlock():
        if held in metastore.lock_ids():
            client.unlock(UnlockRequest(held))

    yield unlock
    unlock()


@pytest.mark.parametrize("store", ["webhdfs", "s3"])
def test_an_export_names_the_metastore_and_a_directory(request, calve, metastore, minio, store):
    if store == "s3":
        directory, ours, theirs = f"s3://{minio.new_bucket()}/a/users", *[minio.properties] * 2
    else:
        hdfs = request.getfixturevalue("hdfs")
        directory, ours, theirs = f"{hdfs.new_location()}/users", {}, hdfs.peer_properties
        calve.environment["HADOOP_USER_NAME"] = hdfs.properties["hdfs.user"]
    calve.options = as_options(ours)
    for count in (3, 2):
        script = f"""CREATE TABLE logins AS SELECT range AS id FROM range({count});
            EXPORT TO PARQUET(icebergCatalog='hms', hmsDB='site', hmsTable='users',
                hmsUri='{metastore.uri}', directory='{directory}', ifDirExists='overwrite')
            AS SELECT * FROM logins;"""
        assert calve.rows("sql", script)[-1] == {"Rows Exported": count}
        table = metastore.pyiceberg(**theirs).load_table("site.users")
        assert (table.location(), ids_of(table)) == (directory, list(range(count)))
    [task] = table.scan().plan_files()
    assert task.file.file_path.startswith(f"{directory}/data/")
    calve.options += ["--catalog", metastore.uri]
    assert calve.ids(table="site.users") == [0, 1]


def test_a_held_lock_times_out(calve, peer, release):
    done, reply = attempt(calve, [{"id": 1}], "--retries", "0", "--set", "lock-timeout=1")
    assert (done.returncode, reply["error"]["retryable"]) == (75, True)
    assert "lock" in reply["error"]["message"]
    assert calve.ids() == [0]


def test_a_writer_waits_for_a_held_lock(calve, peer, metastore, release):
    held = metastore.lock_ids()
    (calve.directory / "rows.json").write_text('{"id": 1}')
    with calve.start("append", "db.t", "rows.json") as writer:
        while metastore.lock_ids() == held:
            assert writer.poll() is None
        assert calve.ids() == [0]
        release()
        assert writer.wait() == 0
    assert ids_of(peer.load_table("db.t")) == [0, 1]


@pytest.mark.parametrize("owner", ["catalog", "table"])
def test_locks_can_be_turned_off(calve, peer, request, owner):
    off = {"engine.hive.lock-enabled": "false"}
    peer.create_namespace("db")
    peer.create_table(
        "db.t", pa.schema({"id": pa.int64()}), properties=off if owner == "table" else {}
    )
    calve.options += as_options({"lock-timeout": 1} | (off if owner == "catalog" else {}))
    request.getfixturevalue("release")
    append(calve, [{"id": 1}])
    assert ids_of(peer.load_table("db.t")) == [0, 1]


@pytest.mark.parametrize("call", [rb"alter_table", rb"\0\x04lock"], ids=["alter_table", "lock"])
def test_a_lost_reply_leaves_no_lock(calve, peer, metastore, call):
    append(calve, [{"id": 0}])
    with TcpProxy(metastore.port) as proxy:
        calve.options[1] = f"thrift://{HOST}:{proxy.port}"
        proxy.lose_reply(Exchange(call))
        append(calve, [{"id": 1}], "--set", "lock-timeout=5")
    assert proxy.lost_replies == 1
    assert ids_of(peer.load_table("db.t")) == [0, 1]


def test_a_commit_that_arrives_after_its_lock_has_gone_undoes_no_other(calve, peer, metastore):
    append(calve, [{"id": 0}])
    with TcpProxy(metastore.port) as proxy:
        calve.options[1] = f"thrift://{HOST}:{proxy.port}"
        proxy.hold_request(rb"alter_table")
        done, _ = attempt(calve, [{"id": 1}], "--retries", "0", "--set", "hive.request-timeout=3")
        assert done.returncode == 75
        append(calve, [{"id": 2}])
        proxy.deliver()
    assert ids_of(peer.load_table("db.t")) == [0, 2]


def test_a_commit_updates_the_entry_and_keeps_what_others_put_there(calve, peer, client):
    append(calve, [{"id": 0}])
    before = client.get_table("db", "t")
    before.parameters["steward"], before.owner, before.retention = "Zoë", "someone", 7
    before.sd.serdeInfo.parameters = {"quirk": "kept"}
    client.alter_table("db", "t", before)
    append(calve, [{"id": 1, "tags": ["a"], "at": {"x": 1.5}}], "--evolve")
    after = client.get_table("db", "t")
    assert (after.parameters["steward"], after.owner, after.retention) == ("Zoë", "someone", 7)
    assert after.sd.serdeInfo.parameters == {"quirk": "kept"}
    assert (after.tableType, after.parameters["table_type"]) == ("EXTERNAL_TABLE", "ICEBERG")
    assert after.parameters["previous_metadata_location"] == before.parameters["metadata_location"]
    columns = {column.name: column.type for column in after.sd.cols}
    assert columns == {"id": "bigint", "tags": "array<string>", "at": "struct<x:double>"}


def test_copies_of_the_tables_properties_follow_them(calve, peer, client):
    append(calve, [{"id": 0}])
    table = load_catalog("hive", **peer.properties).load_table("db.t")
    table.transaction().set_properties(team="a", tier="1").commit_transaction()
    entry = client.get_table("db", "t")
    entry.parameters |= {"team": "a", "tier": "1", "external.table.purge": "TRUE"}
    client.alter_table("db", "t", entry)
    with table.transaction() as change:
        change.set_properties({"team": "b", "gc.enabled": "false"}).remove_properties("tier")
    parameters = client.get_table("db", "t").parameters
    assert (parameters["team"], parameters["external.table.purge"]) == ("b", "false")
    assert "tier" not in parameters


def test_a_location_that_the_metastore_does_not_change_is_reported(peer):
    catalog = load_catalog("hive", **peer.properties)
    catalog.create_namespace("db")
    with pytest.raises(exceptions.UnsupportedError, match="kept its location"):
        catalog.update_namespace_properties("db", updates={"location": "s3://other/db"})


def test_a_lock_that_has_timed_out_is_taken_again(calve, peer, client, front):
    def time_out(heartbeat, request):
        del front.changes["heartbeat"]
        client.unlock(UnlockRequest(request.lockid))
        heartbeat(request)

    append(calve, [{"id": 0}])
    front.changes["heartbeat"], front.calls = time_out, []
    append(calve, [{"id": 1}])
    steps = [call for call in front.calls if call in ("lock", "heartbeat", ALTER)]
    assert steps == ["lock", "heartbeat", "lock", "heartbeat", ALTER]
    assert ids_of(peer.load_table("db.t")) == [0, 1]


def test_a_call_that_the_metastore_repeats_by_itself_counts_once(calve, peer, front):
    def twice(call, *arguments):
        call(*arguments)
        call(*arguments)

    front.changes = {"create_table": twice, ALTER: twice}
    for n in range(2):
        assert append(calve, [{"id": n}])["rowsWritten"] == 1
    assert ids_of(peer.load_table("db.t")) == [0, 1]


def test_what_hive_3_and_4_demand(calve, front):
    def meet_an_insert_only_table(call, request):
        known, request.capabilities = request.capabilities, None
        if not known or ClientCapability.INSERT_ONLY_TABLES not in known.values:
            raise MetaException("Your client does not appear to support insert-only tables.")
        return call(request)

    front.unknown_calls = {"get_table", "get_table_objects_by_name"}
    front.changes = {f"{name}_req": meet_an_insert_only_table for name in front.unknown_calls}
    for n in range(2):
        append(calve, [{"id": n}])
    assert [row["table"] for row in calve.rows("ls", "db")] == ["t"]


def test_a_metastore_that_is_too_old_is_not_worth_retrying(calve, front):
    front.unknown_calls = {"get_table_req"}
    calve.refuses("scan", "db.t", saying=["get_table_req", "too old"])


def test_the_setting_that_forbids_new_columns_is_named(calve, front):
    def refuse(*_):
        raise InvalidOperationException("The following columns have types incompatible with ...")

    append(calve, [{"id": 0}])
    front.changes[ALTER] = refuse
    done, reply = attempt(calve, [{"id": 1}])
    assert done.returncode == 1
    assert "disallow.incompatible.col.type.changes" in reply["error"]["message"]


def test_a_plain_hive_table_is_left_alone(calve, peer, client):
    append(calve, [{"id": 0}])
    plain = client.get_table("db", "t")
    plain.tableName, plain.parameters = "plain", {"EXTERNAL": "TRUE"}
    client.create_table(plain)
    assert [row["table"] for row in calve.rows("ls", "db")] == ["t"]
    calve.refuses("scan", "db.plain", saying=["db.plain", "Iceberg"])
    assert attempt(calve, [{"id": 1}], table="db.plain")[0].returncode == 1
    assert "metadata_location" not in client.get_table("db", "plain").parameters


def test_a_wrong_address_is_named(calve):
    address = f"{HOST}:{free_port()}"
    calve.options = ["--catalog", f"thrift://{address}", "--set", "max-retries=0"]
    calve.refuses("ls", saying=[address], status=75)
