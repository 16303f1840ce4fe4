"""Reads are ranged, coalesced and concurrent, and listings are followed to their end."""

import threading

from support.appends import append
from support.command import PATIENCE_SECONDS


def data_reads(bucket):
    """The sizes of the replies since the last call."""
    sizes = [len(request.reply.body) for request in bucket.proxy.seen(bucket.is_data_read)]
    bucket.proxy.requests.clear()
    return sizes


def test_a_scan_fetches_only_its_columns_and_neighbours_together(calve, bucket):
    columns = ", ".join(f"(hash(range, {n}) >> 1)::BIGINT AS c{n}" for n in range(30))
    calve.export(f"SELECT {columns} FROM range(30000)", compression="uncompressed")
    [file] = calve.rows("files", "db.t")
    size, expected = file["file_size_in_bytes"], bucket.peer_table().scan().to_arrow()

    assert calve.scan("--select", "c7") == expected.select(["c7"])
    reads = data_reads(bucket)
    assert len(reads) <= 2
    assert sum(reads) < size / 8

    assert calve.scan("--select", "c1,c20") == expected.select(["c1", "c20"])
    assert sum(data_reads(bucket)) < size / 6

    assert calve.scan() == expected
    reads = data_reads(bucket)
    assert len(reads) <= 4
    assert sum(reads) < size * 1.1


def test_small_files_take_one_request_each_and_several_go_at_once(calve, bucket):
    calve.export("SELECT range AS id FROM range(16)", "PARTITION BY id")
    eight_at_once = threading.Barrier(8)

    def wait_for_others(request, forward):
        eight_at_once.wait(PATIENCE_SECONDS / 4)
        return forward(request)

    bucket.proxy.on(bucket.is_data_read, wait_for_others, times=8)
    bucket.proxy.requests.clear()
    assert calve.ids() == list(range(16))
    assert not eight_at_once.broken
    assert len(bucket.proxy.seen(lambda r: bucket.key_of(r).endswith(".parquet"))) == 16


def test_listings_are_followed_from_page_to_page(calve, bucket):
    for n in range(5):
        append(calve, [{"id": n}])
    metadata = bucket.read("db/t/metadata/v1.metadata.json")
    for name in "abcd":
        bucket.write(f"db/{name}/metadata/v1.metadata.json", metadata)
    bucket.write("db/t/metadata/version-hint.text", b"")
    bucket.proxy.on(bucket.is_listing, bucket.changing({bucket.page_size_parameter: 2}))
    assert calve.ids() == list(range(5))
    assert [row["table"] for row in calve.rows("ls", "db")] == list("abcdt")
    assert bucket.proxy.seen(lambda request: request.query.get(bucket.page_token_parameter))


def test_a_shortened_file_is_named(calve, bucket):
    calve.export("SELECT range AS id FROM range(100)")
    [key] = bucket.data_keys()
    bucket.write(key, bucket.read(key)[:100])
    calve.refuses("scan", "db.t", saying=[key])
