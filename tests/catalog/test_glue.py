"""What is particular to AWS Glue."""

import json
import re
from contextlib import suppress

import pyarrow as pa
import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from pyiceberg.exceptions import NoSuchPropertyException
from services.http_proxy import answer, drop_reply, everything
from support.appends import append, attempt

TABLE_INPUT = ["Name", "StorageDescriptor", "TableType", "Parameters"]


@pytest.fixture
def lake(calve, glue_on_s3):
    return glue_on_s3.use(calve)


def entry(lake):
    return lake.peer.glue.get_table(DatabaseName=lake.namespace, Name="t")["Table"]


def current_columns(lake):
    columns = entry(lake)["StorageDescriptor"]["Columns"]
    current = [c for c in columns if c["Parameters"]["iceberg.field.current"] == "true"]
    return {column["Name"]: column["Type"] for column in current}


def calls(name):
    return lambda request: request.headers["X-Amz-Target"] == f"AWSGlue.{name}"


def error(kind, status=400):
    return answer(status, json.dumps({"__type": kind, "Message": "Not this time."}).encode())


def test_athena_finds_the_columns_and_the_metadata(calve, lake):
    query = """SELECT 1 AS i, 1::BIGINT AS l, 1::FLOAT AS f, 1::DOUBLE AS d, true AS b, 'x' AS s,
               1::DECIMAL(9, 2) AS n, DATE '2026-01-01' AS day, TIME '01:02' AS t, uuid() AS u,
               now() AS tz, now()::TIMESTAMP AS ts, 'x'::BLOB AS raw, [1] AS list,
               MAP {'k': 1} AS map, {'a': 1, 'b': ['x']} AS struct"""
    calve.export(query, table=lake.table)
    ours, table = entry(lake), lake.peer_table()
    assert ours["TableType"] == "EXTERNAL_TABLE"
    assert ours["Parameters"]["table_type"] == "ICEBERG"
    assert ours["Parameters"]["metadata_location"] == table.metadata_location
    assert ours["StorageDescriptor"]["Location"] == table.location()

    lake.peer.create_table(f"{lake.namespace}.theirs", table.schema())
    theirs = lake.peer.glue.get_table(DatabaseName=lake.namespace, Name="theirs")["Table"]
    assert ours["StorageDescriptor"]["Columns"] == theirs["StorageDescriptor"]["Columns"]


def test_a_commit_refreshes_the_columns_and_keeps_the_rest(calve, lake):
    append(calve, [{"id": 1}], table=lake.table)
    first = entry(lake)
    edited = {key: first[key] for key in TABLE_INPUT} | {"Description": "ours", "Owner": "ops"}
    edited["StorageDescriptor"]["Columns"][0]["Comment"] = "the key"
    edited["Parameters"]["classification"] = "secret"
    lake.peer.glue.update_table(DatabaseName=lake.namespace, TableInput=edited)

    append(calve, [{"id": 2, "note": "x"}], "--evolve", table=lake.table)
    second = entry(lake)
    assert current_columns(lake) == {"id": "bigint", "note": "string"}
    assert (second["Description"], second["Owner"]) == ("ours", "ops")
    assert second["StorageDescriptor"]["Columns"][0]["Comment"] == "the key"
    parameters = second["Parameters"]
    assert parameters["classification"] == "secret"
    assert parameters["previous_metadata_location"] == first["Parameters"]["metadata_location"]

    calve.export("SELECT 1.5::DOUBLE AS x", table=lake.table, ifDirExists="overwrite")
    assert current_columns(lake) == {"x": "double"}


def test_names_and_comments_are_cut_to_what_glue_takes(lake):
    doc = {"doc": "one\r\ntwo " + "é" * 300}
    fields = [pa.field("é" * 200, pa.int64(), metadata=doc), ("a\nb", pa.struct({"c\n": "int32"}))]
    lake.catalog.create_namespace(lake.namespace)
    lake.catalog.create_table(lake.table, pa.schema(fields))
    assert current_columns(lake) == {"é" * 127: "bigint", "a b": "struct<c :int>"}
    assert entry(lake)["StorageDescriptor"]["Columns"][0]["Comment"] == "one  two " + "é" * 123
    assert lake.peer_table().schema().column_names[0] == "é" * 200


def test_changing_a_databases_properties_keeps_the_rest(lake):
    rest = {"Description": "ours", "LocationUri": "s3://a/b", "CreateTableDefaultPermissions": []}
    lake.peer.glue.create_database(DatabaseInput={"Name": lake.namespace, **rest})
    lake.catalog.update_namespace_properties(lake.namespace, updates={"team": "a"})
    [update] = lake.proxy.seen(calls("UpdateDatabase"))
    changed = {"Name": lake.namespace, "Parameters": {"team": "a"}}
    assert json.loads(update.body)["DatabaseInput"] == rest | changed


def test_a_conflict_of_a_repeated_request_leaves_the_outcome_open(calve, lake):
    def go_down(request, forward):
        lake.proxy.is_down = True
        return forward(request)

    append(calve, [{"id": 0}], table=lake.table)
    # libcurl sends a request again if a connection that it has kept gives no reply.
    lake.proxy.on(calls("UpdateTable"), drop_reply, times=1)
    lake.proxy.on(lambda _: len(lake.proxy.seen(calls("UpdateTable"))) == 2, go_down)
    _, reply = attempt(calve, [{"id": 1}], "--set", "max-retries=0", table=lake.table)
    assert b"ConcurrentModification" in lake.proxy.seen(calls("UpdateTable"))[1].reply.body
    assert reply["error"]["kind"] == "commit_unknown"
    assert lake.peer_ids() == [0, 1]


def test_a_stale_version_id_makes_the_commit_start_again(calve, lake):
    append(calve, [{"id": 0}], table=lake.table)

    def let_pyiceberg_in_first(request, forward):
        lake.peer_table().append(pa.table({"id": [1]}))
        return forward(request)

    lake.proxy.on(calls("UpdateTable"), let_pyiceberg_in_first, times=1)
    append(calve, [{"id": 2}], table=lake.table)
    updates = lake.proxy.seen(calls("UpdateTable"))
    assert [request.reply.status for request in updates] == [400, 200]
    assert [json.loads(request.body)["VersionId"] for request in updates] == ["1", "2"]
    assert lake.peer_ids() == [0, 1, 2]


def test_tables_of_other_kinds_are_left_alone(calve, lake):
    lake.catalog.create_namespace(lake.namespace)
    hive_table = {"Name": "t", "Parameters": {"classification": "csv"}}
    lake.peer.glue.create_table(DatabaseName=lake.namespace, TableInput=hive_table)
    assert lake.catalog.list_tables(lake.namespace) == []
    assert calve.attempt("append", lake.table, stdin=b'{"id": 1}').returncode == 1
    calve.refuses("scan", lake.table, saying=["Iceberg"])
    assert entry(lake)["Parameters"] == hive_table["Parameters"]


def test_listings_are_followed_from_page_to_page(calve, lake):
    def one_at_a_time(request, forward):
        start = int(json.loads(request.body).get("NextToken", 0))
        reply = forward(request)
        [(name, entries)] = json.loads(reply.body).items()
        more = {"NextToken": str(start + 1)} if entries[start + 1 :] else {}
        reply.body = json.dumps({name: entries[start : start + 1]} | more).encode()
        return reply

    for name in ("a", "b"):
        append(calve, [{"id": 1}], table=f"{lake.namespace}.{name}")
    lake.peer.create_namespace(f"{lake.namespace}2")
    lake.proxy.on(lambda r: calls("GetTables")(r) or calls("GetDatabases")(r), one_at_a_time)
    assert lake.catalog.list_tables(lake.namespace) == lake.peer.list_tables(lake.namespace)
    assert sorted(lake.catalog.list_namespaces()) == sorted(lake.peer.list_namespaces())


def test_a_server_that_is_not_glue_hides_no_table(calve, lake):
    lake.proxy.on(everything, answer(200, b"<html>Welcome</html>"))
    calve.refuses("ls", saying=["address"])


@pytest.mark.parametrize("kind", ["OperationTimeout", "FederationSourceRetryable"])
def test_a_read_that_fails_in_passing_is_retried(calve, lake, kind):
    append(calve, [{"id": 0}], table=lake.table)
    lake.proxy.on(calls("GetTable"), error(f"{kind}Exception"), times=1)
    assert calve.ids(table=lake.table) == [0]


@pytest.mark.parametrize("kind", ["Throttling", "ResourceNotReady"])
def test_what_is_turned_away_is_retried(calve, lake, kind):
    append(calve, [{"id": 0}], table=lake.table)
    for name in ("GetTable", "UpdateTable"):
        lake.proxy.on(calls(name), error(f"{kind}Exception"), times=2)
    append(calve, [{"id": 1}], table=lake.table)
    assert len(lake.proxy.seen(calls("UpdateTable"))) == 3
    assert lake.peer_ids() == [0, 1]


def test_refusals_name_their_cause(calve, lake, glue):
    for kind, naming in [
        ("InvalidSignatureException", "secret|credential"),
        ("UnrecognizedClientException", "key|credential"),
        ("AccessDeniedException", "Not this time"),
    ]:
        lake.proxy.heal()
        lake.proxy.on(everything, error(kind))
        message = calve.refuses("scan", lake.table)
        assert re.search(naming, message), message
        assert glue.secret_key not in message


def test_the_catalog_id_goes_with_every_call(calve, lake):
    append(calve, [{"id": 1}], "--set", "glue.id=123456789012", table=lake.table)
    sent = {json.loads(request.body).get("CatalogId") for request in lake.proxy.requests}
    assert sent == {"123456789012"}


def assert_signed(request, credentials):
    """moto takes any signature, so botocore computes it again."""
    given = dict(re.findall(r"(\w+)=([^, ]+)", request.headers["Authorization"]))
    assert re.fullmatch(
        rf"{credentials.access_key}/\d+/us-east-1/glue/aws4_request", given["Credential"]
    )
    headers = {name: request.headers[name] for name in given["SignedHeaders"].split(";")}
    url = f"http://{request.headers['Host']}{request.target}"
    copy = AWSRequest(request.method, url, headers, request.body)
    copy.context["timestamp"] = request.headers["X-Amz-Date"]
    signer = SigV4Auth(credentials, "glue", "us-east-1")
    text = signer.string_to_sign(copy, signer.canonical_request(copy))
    assert signer.signature(text, copy) == given["Signature"]


@pytest.mark.parametrize("source", ["environment", "profile"])
def test_an_export_statement_names_glue_and_the_chain_logs_in(calve, lake, minio, source):
    if source == "environment":
        calve.environment["AWS_ACCESS_KEY_ID"] = minio.access_key
        calve.environment["AWS_SECRET_ACCESS_KEY"] = minio.secret_key
    else:
        profiles = calve.directory / "credentials"
        profiles.write_text(
            "[default]\naws_access_key_id = wrong\naws_secret_access_key = wrong\n"
            f"[lake]\naws_access_key_id = {minio.access_key}\n"
            f"aws_secret_access_key = {minio.secret_key}\n"
        )
        calve.environment |= {"AWS_SHARED_CREDENTIALS_FILE": str(profiles), "AWS_PROFILE": "lake"}
    calve.environment["AWS_ENDPOINT_URL_S3"] = minio.endpoint
    calve.options = ["--set", f"glue.endpoint={lake.proxy.url}"]

    directory = f"s3://{minio.new_bucket()}/tables/parcels"
    statement = f"""EXPORT TO PARQUET(icebergCatalog='glue', glueDB='{lake.namespace}',
                    glueTable='t', directory='{directory}') AS SELECT range AS id FROM range(3);"""
    assert calve.rows("sql", statement) == [{"Rows Exported": 3}]
    assert lake.peer_table().location() == directory
    assert lake.peer_ids() == [0, 1, 2]
    for request in lake.proxy.requests:
        assert_signed(request, Credentials(minio.access_key, minio.secret_key))


@pytest.mark.parametrize("moment", ["UpdateTable", "CreateTable", "DeleteTable"])
def test_a_rename_loses_no_commit_of_a_rival(calve, lake, moment):
    def commit_first(request, forward):
        with suppress(NoSuchPropertyException):
            rival.append(pa.table({"id": [2]}))
            landed.append(2)
        return forward(request)

    append(calve, [{"id": 1}], table=lake.table)
    rival, landed = lake.peer_table(), []
    lake.proxy.on(calls(moment), commit_first, times=1)
    calve.run("rename", lake.table, "new")
    assert landed == [2] * (moment == "UpdateTable")
    assert lake.peer_ids(f"{lake.namespace}.new") == [1, *landed]
    assert lake.peer.list_tables(lake.namespace) == [(lake.namespace, "new")]


@pytest.mark.parametrize("moment", ["UpdateTable", "CreateTable"])
def test_a_rename_that_is_cut_short_goes_on_when_repeated(calve, lake, moment):
    new = f"{lake.namespace}.new"
    append(calve, [{"id": 1}], table=lake.table)
    lake.proxy.lose_reply(calls(moment), then_go_down=True)
    calve.refuses("rename", lake.table, new, "--set", "max-retries=0", status=75)
    lake.proxy.heal()
    # Later releases must finish it too.
    assert entry(lake)["Parameters"].keys() == {"calve.renamed-to", "calve.renamed-at"}
    calve.refuses("scan", lake.table, saying=[f"calve rename {lake.table} {new}"], status=75)
    calve.run("rename", lake.table, new)
    assert (lake.peer_ids(new), lake.catalog.table_exists(lake.table)) == ([1], False)


@pytest.mark.parametrize("kind", ["AccessDeniedException", "AlreadyExistsException"])
def test_a_refused_rename_leaves_the_table_as_it_was(calve, lake, kind):
    append(calve, [{"id": 1}], table=lake.table)
    lake.proxy.on(calls("CreateTable"), error(kind))
    calve.refuses("rename", lake.table, "new")
    append(calve, [{"id": 2}], table=lake.table)
    assert lake.peer_ids() == [1, 2]


def test_a_rename_that_has_made_its_copy_makes_no_second(calve, lake):
    append(calve, [{"id": 1}], table=lake.table)
    lake.proxy.on(calls("DeleteTable"), error("AccessDeniedException"), times=1)
    calve.refuses("rename", lake.table, "new")
    calve.run("rename", f"{lake.namespace}.new", "final")
    calve.run("rename", lake.table, "new")
    assert lake.peer.list_tables(lake.namespace) == [(lake.namespace, "final")]
