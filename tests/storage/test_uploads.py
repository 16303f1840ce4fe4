"""Large files go up in parts, and an upload that fails leaves nothing behind."""

import json
import signal
import threading

import pyarrow.compute as pc
import pytest
from services.http_proxy import answer, slow_down
from support.buckets import GcsBucket, S3Bucket
from support.command import PATIENCE_SECONDS, export_statement

MIB = 1 << 20
ROWS = 20_000
# Each row takes a KiB, so 20,000 make three parts.
QUERY = "SELECT {id} AS id, repeat(md5(range::TEXT), 32) AS text FROM range({rows})"


def large_export(rows=ROWS, id="range"):
    query = QUERY.format(rows=rows, id=id)
    return export_statement(query, compression="uncompressed", rowGroupSizeMB=2)


def assert_arrived(bucket, duck):
    rows = bucket.peer_table().scan().to_arrow()
    expected = duck.sql(QUERY.format(rows=ROWS, id="range")).to_arrow_table()
    assert rows["id"] == expected["id"]
    assert pc.all(pc.equal(rows["text"], expected["text"])).as_py()


def assert_aborted(bucket):
    assert bucket.proxy.seen(bucket.is_part)
    assert bucket.data_keys() == []
    assert not bucket.proxy.seen(bucket.is_commit)
    # Azure has no such call: it discards blocks that were never committed.
    if isinstance(bucket, S3Bucket):
        assert bucket.unfinished_uploads() == []
    if isinstance(bucket, GcsBucket):
        assert bucket.proxy.seen(lambda r: r.method == "DELETE" and "upload_id" in r.query)


def test_a_large_file_goes_in_parts_and_a_throttled_part_is_resent(calve, bucket, duck):
    bucket.proxy.on(bucket.is_part, slow_down(), times=1)
    calve.run("sql", large_export())
    [file] = calve.rows("files", "db.t")
    accepted = [len(r.body) for r in bucket.proxy.seen(bucket.is_part) if r.reply.status != 503]
    assert len(accepted) == 3
    assert max(accepted) == 8 * MIB
    assert sum(accepted) == file["file_size_in_bytes"]
    assert_arrived(bucket, duck)


def test_s3_obeys_the_part_size_and_survives_lost_replies(calve, s3_bucket, duck):
    bucket = s3_bucket.use(calve, {"s3.multipart.part-size-bytes": 5 * MIB})
    bucket.proxy.lose_reply(bucket.is_part)
    bucket.proxy.lose_reply(lambda r: r.method == "POST" and "uploadId" in r.query)
    calve.run("sql", large_export())
    assert bucket.proxy.lost_replies == 2
    assert max(len(request.body) for request in bucket.proxy.seen(bucket.is_part)) == 5 * MIB
    assert bucket.unfinished_uploads() == []
    assert_arrived(bucket, duck)


def test_s3_can_report_a_failed_completion_with_status_200(calve, s3_bucket, duck):
    bucket = s3_bucket.use(calve)
    failure = answer(200, b"<Error><Code>InternalError</Code><Message>Again.</Message></Error>")
    rule = bucket.proxy.on(lambda r: r.method == "POST" and "uploadId" in r.query, failure, times=1)
    calve.run("sql", large_export())
    assert rule.uses == 1
    assert_arrived(bucket, duck)


def test_a_refused_part_aborts_the_upload(calve, bucket):
    bucket.proxy.on(
        lambda r: bucket.is_part(r) and bucket.proxy.seen(bucket.is_part)[1:], answer(403)
    )
    calve.refuses("sql", large_export())
    assert_aborted(bucket)


def test_a_query_that_fails_late_aborts_the_upload(calve, s3_bucket):
    bucket = s3_bucket.use(calve)
    late_failure = "if(range = 199_999, error('too late'), range)"
    calve.refuses("sql", large_export(200_000, id=late_failure), saying=["too late"])
    assert_aborted(bucket)


@pytest.mark.parametrize("interrupt", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_aborts_an_upload_that_hangs(calve, s3_bucket, interrupt):
    bucket, is_stuck = s3_bucket.use(calve, {"request-timeout": 3600}), threading.Event()

    def get_stuck(request, forward):
        is_stuck.set()
        bucket.proxy.hang(request, forward)

    bucket.proxy.on(lambda request: request.query.get("partNumber") == "2", get_stuck)
    with calve.start("sql", large_export()) as process:
        try:
            assert is_stuck.wait(PATIENCE_SECONDS)
            assert len(bucket.unfinished_uploads()) == 1
            process.send_signal(interrupt)
            assert process.wait(PATIENCE_SECONDS) != 0
        finally:
            process.kill()
    assert_aborted(bucket)


def test_gcs_gets_the_checksum_of_every_file(calve, gcs_bucket, duck):
    def flip_a_bit(request, forward):
        request.body = request.body.replace(b"Obj\1", b"Obj\3", 1)
        return forward(request)

    bucket = gcs_bucket.use(calve)
    bucket.proxy.on(lambda request: b"Obj\1" in request.body[:1000], flip_a_bit, times=1)
    calve.run("sql", large_export())
    assert len(bucket.proxy.seen(lambda request: request.reply.status == 400)) == 1
    assert_arrived(bucket, duck)
    # The emulator does not check that of a file in parts, but works it out.
    last = bucket.proxy.seen(bucket.is_part)[-1]
    assert last.headers["X-Goog-Hash"] == f"crc32c={json.loads(last.reply.body)['crc32c']}"
