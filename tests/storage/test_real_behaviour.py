"""What the clouds do and their emulators do not. The proxy plays it."""

import json
import re
from urllib.parse import quote

import pyarrow as pa
import pytest
from pyiceberg.catalog.sql import SqlCatalog
from services.http_proxy import HttpProxy, Reply, answer, everything
from support.appends import append, attempt
from support.buckets import call
from support.changes import EVERYTHING_FLAGS
from support.command import export_statement
from support.lakes import filesystem_lake_in

TWO_PARTS = export_statement(
    "SELECT repeat(md5(range::TEXT), 32) AS text FROM range(9000)", compression="uncompressed"
)


def xml_error(status, code):
    return answer(status, f"<Error><Code>{code}</Code></Error>".encode())


def gcs_error(status, reason):
    return answer(status, json.dumps({"error": {"errors": [{"reason": reason}]}}).encode())


@pytest.mark.parametrize(
    ("store", "failure"),
    [
        ("s3", xml_error(409, "ConditionalRequestConflict")),
        ("s3", xml_error(409, "OperationAborted")),
        ("s3", xml_error(400, "RequestTimeout")),
        ("s3", xml_error(400, "BadDigest")),
        ("s3", xml_error(400, "IncompleteBody")),
        ("s3", xml_error(400, "ThrottlingException")),
        ("gcs", gcs_error(409, "conflict")),
        ("gcs", gcs_error(403, "userRateLimitExceeded")),
    ],
)
def test_some_failures_pass_although_their_status_blames_the_client(calve, request, store, failure):
    bucket = request.getfixturevalue(f"{store}_bucket").use(calve)
    bucket.proxy.on(bucket.is_commit, failure, times=1)
    append(calve, [{"id": 1}], "--retries", "0")
    assert len(bucket.proxy.seen(bucket.is_commit)) == 2
    assert bucket.peer_ids() == [1]


@pytest.mark.parametrize(
    "failure",
    [xml_error(200, "InternalError"), answer(200), answer(200, b"<ListBucketResult><Conte")],
    ids=["an error", "nothing", "half"],
)
def test_an_s3_listing_can_fail_after_its_status_200(calve, s3_bucket, failure):
    bucket = s3_bucket.use(calve, {"max-retries": 1})
    append(calve, [{"id": 1}])
    bucket.proxy.on(bucket.is_listing, failure, times=3)
    calve.refuses("scan", "db.t", status=75)
    assert calve.ids() == [1]


def test_an_s3_completion_can_end_after_its_keep_alive_spaces(calve, s3_bucket):
    bucket = s3_bucket.use(calve)
    spaces = answer(200, b'<?xml version="1.0" encoding="UTF-8"?>\n   ')
    rule = bucket.proxy.on(lambda r: r.method == "POST" and "uploadId" in r.query, spaces, times=1)
    calve.run("sql", TWO_PARTS)
    assert rule.uses == 1
    assert bucket.peer_table().scan().to_arrow().num_rows == 9000


def test_an_s3_completion_that_keeps_failing_is_worth_repeating(calve, s3_bucket):
    bucket = s3_bucket.use(calve, {"max-retries": 1})
    failure = xml_error(200, "InternalError")
    bucket.proxy.on(lambda r: r.method == "POST" and "uploadId" in r.query, failure)
    calve.refuses("sql", TWO_PARTS, saying=["InternalError"], status=75)
    assert bucket.data_keys() == []
    assert bucket.unfinished_uploads() == []


@pytest.mark.parametrize(
    ("store", "gone"),
    [("s3", xml_error(404, "NoSuchUpload")), ("gcs", answer(404)), ("gcs", answer(410))],
)
def test_an_upload_that_the_store_has_ended_is_worth_repeating(calve, request, store, gone):
    bucket = request.getfixturevalue(f"{store}_bucket").use(calve)
    bucket.proxy.on(bucket.is_part, gone)
    calve.refuses("sql", TWO_PARTS, saying=["ended the upload"], status=75)
    assert bucket.data_keys() == []


def test_gcs_can_keep_none_or_only_some_of_a_part(calve, gcs_bucket):
    def keep_the_first_mib(request, forward):
        request.body = request.body[: 1 << 20]
        request.headers.replace_header("Content-Length", str(1 << 20))
        request.headers.replace_header("Content-Range", f"bytes 0-{(1 << 20) - 1}/*")
        return forward(request)

    bucket = gcs_bucket.use(calve)
    bucket.proxy.on(bucket.is_part, answer(308), times=1)
    bucket.proxy.on(bucket.is_part, keep_the_first_mib, times=1)
    calve.run("sql", TWO_PARTS)
    ranges = [request.headers["Content-Range"] for request in bucket.proxy.seen(bucket.is_part)]
    assert [int(re.search(r"\d+", text)[0]) >> 20 for text in ranges] == [0, 0, 1, 8]
    assert bucket.peer_table().scan().to_arrow().num_rows == 9000


def test_a_gcs_upload_that_never_advances_is_worth_repeating(calve, gcs_bucket):
    bucket = gcs_bucket.use(calve, {"max-retries": 1})
    bucket.proxy.on(bucket.is_part, answer(308))
    calve.refuses("sql", TWO_PARTS, saying=["no progress"], status=75)
    assert len(bucket.proxy.seen(bucket.is_part)) == 2


def test_a_page_can_be_empty_and_yet_not_the_last(calve, bucket):
    pages = {
        "continuation-token": "<ListBucketResult><IsTruncated>true</IsTruncated>"
        "<NextContinuationToken>a+/=</NextContinuationToken></ListBucketResult>",
        "marker": "<EnumerationResults><Blobs/><NextMarker>a+/=</NextMarker></EnumerationResults>",
        "pageToken": '{"kind": "storage#objects", "nextPageToken": "a+/="}',
    }
    append(calve, [{"id": 1}])
    token = bucket.page_token_parameter
    bucket.proxy.on(
        lambda request: bucket.is_listing(request) and request.query.get(token) != "a+/=",
        answer(200, pages[token].encode()),
    )
    bucket.proxy.on(bucket.is_listing, bucket.changing({token: None}))
    assert calve.ids() == [1]


def test_sts_throttles_with_status_400(calve, s3_bucket, minio):
    with HttpProxy(minio.port) as sts:
        body = b"<ErrorResponse><Error><Code>Throttling</Code></Error></ErrorResponse>"
        sts.on(everything, answer(400, body), times=2)
        calve.environment["AWS_ENDPOINT_URL_STS"] = sts.url
        s3_bucket.use(calve, {"s3.role-arn": "arn:aws:iam::000000000000:role/any"})
        append(calve, [{"id": 1}])
    assert [request.reply.status for request in sts.requests] == [400, 400, 200]


def test_an_immutable_container_is_not_worth_retrying(calve, azure_bucket):
    bucket = azure_bucket.use(calve)
    bucket.proxy.on(bucket.is_write, xml_error(409, "BlobImmutableDueToPolicy"))
    done, reply = attempt(calve, [{"id": 1}])
    assert done.returncode == 1
    assert "BlobImmutableDueToPolicy" in reply["error"]["message"]


def test_azure_encodes_the_names_that_xml_cannot_hold(calve, azure_bucket):
    def encode_names(request, forward):
        reply = forward(request)
        reply.body = re.sub(
            "<Name>(.*?)</Name>",
            lambda name: f'<Name Encoded="true">{quote(name[1], safe="")}</Name>',
            reply.body.decode(),
        ).encode()
        return reply

    bucket = azure_bucket.use(calve)
    append(calve, [{"id": 1}], table="db.é")
    bucket.proxy.on(bucket.is_listing, encode_names)
    assert [row["table"] for row in calve.rows("ls", "db")] == ["é"]


def test_a_hierarchical_namespace_deletes_a_directory_only_without_its_slash(azure_bucket):
    def delete(request, forward):
        if request.path.endswith("/"):
            return Reply(400, headers={"x-ms-error-code": "InvalidUri"})
        request.target += "/"
        azure_bucket.authorize(request)
        return forward(request)

    catalog = filesystem_lake_in(azure_bucket).catalog
    catalog.create_namespace("db")
    azure_bucket.proxy.on(lambda request: request.method == "DELETE", delete)
    catalog.drop_namespace("db")
    assert azure_bucket.keys() == []


def test_no_name_that_we_choose_ends_in_a_dot_which_azure_would_drop(calve, azure_bucket):
    bucket = azure_bucket.use(calve, {"warehouse": azure_bucket.root}, root="sqlite:///c.db")
    flags = ["--partition-column", "firm", "--partition-by", "identity"]
    append(calve, [{"id": 1, "firm": "Acme Inc."}], *flags, table='db."etc."')
    assert calve.ids(table='db."etc."') == [1]
    assert "./" not in " ".join(bucket.keys())

    bucket.use(calve, root=f"{bucket.root}/lake.")
    calve.refuses("sql", export_statement("SELECT 1 AS id"), saying=["dot"])


def test_a_file_whose_dot_azure_has_dropped_is_no_orphan(calve, azure_bucket):
    bucket, uri = azure_bucket, f"sqlite:///{calve.directory}/c.db"
    rows = pa.table({"id": [1], "firm": ["Inc."]})
    with SqlCatalog("default", uri=uri, warehouse=bucket.root, **bucket.peer_properties) as theirs:
        theirs.create_namespace("db")
        with theirs.create_table_transaction("db.t", rows.schema) as change:
            change.update_spec().add_identity("firm").commit()
            change.append(rows)
    [written] = bucket.data_keys()
    kept = written.replace("Inc./", "Inc/")
    for key in (kept, kept.replace(".parquet", "-orphan.parquet")):
        bucket.write(key, bucket.read(written))
    call("DELETE", f"{bucket.url}/{quote(written)}?{bucket.sas_token}")

    bucket.use(calve, root=uri)
    assert calve.attempt("maintain", "db.t", *EVERYTHING_FLAGS).returncode == 0
    assert bucket.data_keys() == [kept]
