"""What is particular to Nessie. It is also in the suite of all catalogs."""

import time
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest
from calve import exceptions
from calve.schema import Schema
from calve.types import LongType, NestedField, StructType
from services.front.replies import error_reply
from support.appends import append, attempt
from support.command import export_statement
from support.engines import SparkEngine, spark_storage
from support.lakes import as_options, ids_of

pytestmark = pytest.mark.jvm

HARSH = ["--keep-snapshots=1", "--older-than=0s", "--orphans-older-than=0s"]


@pytest.fixture(params=["nessie_with_keys", "nessie_signing"])
def lake(request, calve):
    return request.getfixturevalue(request.param).use(calve)


def test_iceberg_branches_and_tags_are_refused_by_name(calve, lake):
    to_branch = export_statement(
        "SELECT 2 AS id", table=lake.table, ifDirExists="append", branch="b"
    )
    calve.refuses("sql", to_branch, saying=["branches or tags", "'b'", "Nessie"])
    assert not lake.catalog.table_exists(lake.table)
    append(calve, [{"id": 1}], table=lake.table)
    for command in [
        ("sql", to_branch),
        ("delete", lake.table, "--filter", "id = 1", "--branch", "b"),
        ("alter", lake.table, "--tag", "b"),
        ("alter", lake.table, "--branch", "b"),
    ]:
        calve.refuses(*command, saying=["branches or tags", "'b'"])
    assert lake.peer_ids() == [1]


def test_other_references_outlive_maintenance_and_purges(calve, lake, nessie):
    append(calve, [{"id": 1}], table=lake.table)
    calve.run("alter", lake.table, "--property", "gc.enabled=true")
    others = [nessie.new_reference(lake.branch, kind) for kind in ("BRANCH", "TAG")]
    calve.export("SELECT 2::BIGINT AS id", table=lake.table, ifDirExists="overwrite")
    assert "Nessie" in calve.attempt("maintain", lake.table, *HARSH).stderr
    calve.refuses("drop", lake.table, "--purge", saying=["Nessie"])
    for other in others:
        peer = nessie.pyiceberg(other, lake.properties["warehouse"])
        assert ids_of(peer.load_table(lake.table)) == [1]
    assert lake.peer_ids() == [2]


def test_a_hash_is_read_only(calve, lake):
    append(calve, [{"id": 1}], table=lake.table)
    calve.options[1] += "@" + lake.peer_table().properties["nessie.commit.id"]
    assert calve.ids(table=lake.table) == [1]
    for command in [("delete", lake.table, "--filter", "id = 1"), ("drop", lake.table)]:
        calve.refuses(*command, saying=["read-only"])
    assert attempt(calve, [{"id": 3}], table=f"{lake.table}2")[0].returncode == 1
    assert lake.peer_ids() == [1]


def test_a_registered_table_brings_its_keys(calve, lake, nessie):
    append(calve, [{"id": 0}], table=lake.table)
    root = lake.peer_table().location().rpartition("/")[0]
    own, calve.options = calve.options, ["--catalog", root, *as_options(nessie.storage)]
    for number in (1, 2):
        append(calve, [{"id": number}], "--write-key", number)
    calve.options, name = own, f"{lake.table}2"
    calve.run("register", name, f"{root}/db/t/metadata/v2.metadata.json")
    assert append(calve, [{"id": 1}], "--write-key", 1, table=name)["alreadyCommitted"]


def test_a_table_with_the_object_storage_layout_takes_writes(calve, lake):
    append(calve, [{"id": 1}], table=lake.table)
    calve.run("alter", lake.table, "--property", "write.object-storage.enabled=true")
    append(calve, [{"id": 2}], table=lake.table)
    assert calve.ids(table=lake.table) == lake.peer_ids() == [1, 2]


def test_racers_keep_their_first_rejects(calve, lake):
    append(calve, [{"id": 1}], table=lake.table)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: append(calve, [{"id": "x"}], table=lake.table), range(4)))
    assert len(lake.peer_table(f"{lake.table}_rejects").scan().to_arrow()) == 4


def test_a_wrong_warehouse_is_named(calve, lake):
    calve.options += ["--set", "warehouse=other", "--set", "max-retries=0"]
    calve.refuses("ls", saying=["no warehouse 'other'"])


def test_what_nessie_refuses_is_not_called_unknown(calve, lake):
    v3 = export_statement("SELECT 1 AS id", table=lake.table, formatVersion=3)
    calve.refuses("sql", v3, saying=["format version 2, not 3"])
    append(calve, [{"id": 1}], table=lake.table)
    message = calve.refuses("alter", lake.table, "--format-version", 3, saying=["refused"])
    assert "may or may not" not in message


@pytest.mark.parametrize("status", [409, 504])
def test_a_commit_that_a_rival_has_hidden_is_found(calve, lake, status):
    def land_and_be_overtaken(request, forward):
        assert forward(request).status == 200
        lake.catalog.load_table(lake.table).append(pa.table({"id": [3]}))
        return error_reply(status, "CommitFailedException", "A gateway sent it twice")

    append(calve, [{"id": 1}], table=lake.table)
    lake.proxy.on(lake.commit, land_and_be_overtaken, times=1)
    assert append(calve, [{"id": 2}], table=lake.table)["sequenceNumber"] == 2
    assert lake.peer_ids() == [1, 2, 3]


def test_the_last_thousand_keys_are_kept(calve, lake):
    append(calve, [{"id": 1}], "--write-key", "oldest", table=lake.table)
    append(calve, [{"id": 2}], "--write-key", "second", table=lake.table)
    others = "".join(f",{n}:0:key{n}" for n in range(1, 998))
    recent = lake.peer_table().properties["calve.recent-writes"] + others
    lake.peer_table().transaction().set_properties(
        {"calve.recent-writes": recent}
    ).commit_transaction()
    for key, is_replay in [
        ("thousandth", None),
        ("oldest", True),
        ("more", None),
        ("second", True),
    ]:
        result = append(calve, [{"id": 3}], "--write-key", key, table=lake.table)
        assert result.get("alreadyCommitted") == is_replay
    assert lake.peer_table().properties["calve.recent-writes"].count(",") == 999
    assert "alreadyCommitted" not in append(
        calve, [{"id": 1}], "--write-key=oldest", table=lake.table
    )


def test_identifier_columns_and_new_partition_fields_get_sound_ids(lake):
    point = NestedField(1, "point", StructType(NestedField(3, "x", LongType())))
    schema = Schema(
        point, NestedField(2, "id", LongType(), required=True), identifier_field_ids=[2]
    )
    lake.catalog.create_namespace(lake.namespace)
    lake.catalog.create_table(lake.table, schema).update_spec().add_identity("id").commit()
    theirs = lake.peer_table()
    assert theirs.schema().identifier_field_names() == {"id"}
    assert [field.field_id for field in theirs.spec().fields] == [1000]


def test_a_write_that_names_another_place_can_be_repeated(calve, lake):
    asked = {"table": lake.table, "ifDirExists": "append", "directory": "s3://elsewhere/t"}
    first = calve.attempt("sql", export_statement("SELECT 1 AS id", **asked))
    assert (first.returncode, "not in s3://elsewhere/t" in first.stderr) == (0, True)
    calve.export("SELECT 2 AS id", **asked)
    assert lake.peer_ids() == [1, 2]


def test_history_is_refused_by_name(calve, lake):
    first = append(calve, [{"id": 1}], table=lake.table)["snapshotId"]
    then = int(time.time() * 1000)
    append(calve, [{"id": 2}], table=lake.table)
    for choice in [("--snapshot", first), ("--since", first), ("--as-of", then)]:
        calve.refuses("scan", lake.table, *choice, saying=["only the newest"])
    with pytest.raises(exceptions.UnsupportedError, match="only the newest"):
        lake.catalog.load_table(lake.table).incremental_append_scan().to_arrow()


def test_a_signer_that_has_expired_is_replaced(calve, nessie_signing):
    lake = nessie_signing.use(calve)
    append(calve, [{"id": 1}], table=lake.table)
    refusal = error_reply(403, "ForbiddenException", "The signer's token has expired")
    lake.proxy.on(lambda request: "s3sign" in request.path, lambda *_: refusal, times=1)
    assert calve.ids(table=lake.table) == [1]


def test_own_keys_spare_the_signatures(calve, nessie_signing, nessie):
    lake = nessie_signing
    lake.properties |= nessie.storage
    lake.use(calve)
    append(calve, [{"id": 1}], table=lake.table)
    assert not lake.proxy.seen(lambda request: "s3sign" in request.path)


def test_spark_reads_it_and_a_key_outlives_its_commit(
    calve, nessie_with_keys, nessie, spark, minio
):
    lake = nessie_with_keys.use(calve)
    rows = [{"point": {"x": 1, "y": 2}, "id": 1}]
    append(calve, rows, "--write-key", "k", table=lake.table)
    engine = SparkEngine(
        spark, spark_storage(minio) | {"type": "rest", "uri": f"{nessie.url}/iceberg/{lake.branch}"}
    )
    table = f"{engine.catalog}.{lake.table}"
    engine.run(f"INSERT INTO {table} SELECT point, point.y FROM {table}")
    assert append(calve, rows, "--write-key", "k", table=lake.table)["alreadyCommitted"]
    assert calve.ids(table=lake.table) == [1, 2]


def test_our_server_in_front_passes_nessies_ids_on(calve, nessie_with_keys, serve):
    lake = nessie_with_keys
    settings = {key: value for key, value in lake.properties.items() if key.startswith("s3.")}
    server = serve("--catalog", lake.address, *as_options(settings), "--anonymous", "admin").server
    calve.options = ["--catalog", server.uri, *as_options(settings)]
    rows = [{"point": {"x": 1, "y": 2}, "id": 3}]
    for key in ("k", "other", "k"):
        append(calve, rows, "--write-key", key, table=lake.table)
    assert lake.peer_table().scan().to_arrow().to_pylist() == rows * 2


def test_a_rival_may_create_the_table_before_signing_is_asked_for(calve, nessie_signing):
    lake = nessie_signing.use(calve)

    def asks_to_sign(request):
        access = request.headers.get("X-Iceberg-Access-Delegation")
        return request.path.endswith("/tables") and access == "remote-signing"

    def create_first(request, forward):
        calve.export("SELECT 1 AS id", table=lake.table)
        return forward(request)

    lake.proxy.on(asks_to_sign, create_first, times=1)
    calve.export("SELECT 2 AS id", table=lake.table, ifDirExists="append")
    assert lake.peer_ids() == [1, 2]
