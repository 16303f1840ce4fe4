import json
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone

import pyarrow as pa
import pytest
import requests
from services.process import HOST
from support.appends import types
from support.certificates import self_signed
from support.ingesting import NEVER, eventually, numbered


def added(calve, table="db.t"):
    history = calve.rows("history", table)
    return [each["added_records"] for each in history if each["operation"] == "append"]


@pytest.mark.parametrize(
    "body",
    [
        b'[{"id": 1},\n {"id": 2}]',
        b'{"id": 1}\n{"id": 2}',
        b'\xef\xbb\xbf\xef\xbb\xbf[{"id": 1}, {"id": 2}]',
        b'\xef\xbb\xbf{"id": 1}\r\n\r\n{"ID": 2}\r\n',
    ],
)
def test_it_takes_what_append_takes(ingest, body):
    ingest.start(buffer={"max_rows": 5, **NEVER})
    assert ingest.post(body) == ingest.post(body) == {"accepted": True, "rows": 2}
    assert ingest.commit({"id": 3})["rowsWritten"] == 5
    assert ingest.ids() == [1, 1, 2, 2, 3]


def test_waiting_gives_the_reply_of_an_append(ingest, calve):
    ingest.start(columns="id int, ts timestamptz", partition_column="ts", function_id="f")
    reply = ingest.send([{"id": "x", "ts": "2026-03-01T10:00:00Z"}], wait=True).json
    assert reply["_metadata"] | {"functionId": "f", "success": True} == reply["_metadata"]
    table = calve.pyiceberg()
    wanted = {"table": "db.t", "committed": True, "created": True, "parseFailures": 1}
    wanted["snapshotId"] = str(table.current_snapshot().snapshot_id)
    assert reply["result"] | wanted == reply["result"]
    assert str(table.spec().fields[0].transform) == "day"
    assert ingest.commit({"id": 1, "more": 2})["ignoredFields"] == ["more"]
    assert ingest.commit([])["committed"] is False


def test_a_batch_closes_by_rows_and_keeps_the_order(ingest, calve):
    ingest.start(buffer={"max_rows": 4, **NEVER})
    for first in range(0, 10, 2):
        ingest.post(numbered(first, first + 1))
    eventually(lambda: ingest.metric("rows_committed_total") == 8)
    assert added(calve) == [4, 4]
    assert calve.ids("--snapshot", calve.rows("history", "db.t")[0]["snapshot_id"]) == [0, 1, 2, 3]
    assert (ingest.metric("spool_rows"), ingest.metric("rows_received_total")) == (2, 10)
    assert ingest.metric("spool_bytes") == ingest.batches()[0].stat().st_size
    assert ingest.metric("lag_seconds") > 0
    ingest.stop()
    assert (added(calve), ingest.batches()) == ([4, 4, 2], [])


@pytest.mark.parametrize("buffer", [{"max_bytes": "2KiB", **NEVER}, {"max_seconds": 1.5}])
def test_a_batch_closes_by_bytes_or_age(ingest, calve, buffer):
    ingest.start(buffer=buffer)
    ingest.post({"id": 1, "text": "x" * 1500})
    assert ingest.commit({"id": 2, "text": "x" * 1500})["rowsWritten"] == 2


def test_large_and_small_messages_keep_their_order(ingest, calve):
    sizes = [1, 9000, 2, 9000, 9000, 90_000, 3]
    ingest.start(buffer={"max_rows": sum(sizes), **NEVER})
    for number, size in enumerate(sizes):
        ingest.post(numbered(*range(sum(sizes[:number]), sum(sizes[:number]) + size)))
    ingest.drain()
    assert calve.pyiceberg().scan().to_arrow()["id"].to_pylist() == list(range(sum(sizes)))


def test_a_stop_answers_those_who_wait(ingest):
    ingest.start(buffer=NEVER)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(ingest.commit, {"id": 1})
        eventually(ingest.batches)
        ingest.stop()
        assert waiting.result()["rowsWritten"] == 1


def test_a_key_lands_once_across_restarts(ingest, calve):
    ingest.start(buffer=NEVER)
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: ingest.post({"id": 1}, key="a"), range(24)))
    assert sum("duplicate" not in answer for answer in answers) == 1
    for _ in range(2):  # With the key in its batch, and then after that has gone.
        assert ingest.restart().post({"id": 1}, key="a")["duplicate"]
        ingest.drain()
    result = ingest.commit({"id": 1}, key="a")
    assert (result["alreadyCommitted"], result["rowsWritten"]) == (True, 0)
    assert result["snapshotId"] == str(calve.metadata()["current-snapshot-id"])
    other = ingest.send({"id": 2}, key="a")
    assert other.status == 422
    assert "other rows" in other.json["error"]["message"]
    ingest.stop()
    assert ingest.ids() == [1]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b'{"id": 1}\n{"id": ', "line 2"),
        (b'{"id": 1} {', "line 1"),
        (b"id,value\n1,2", "expected a JSON object"),
        (b"[1, 2]", "must be a JSON object"),
        (b'{"id": "\xff"}', "not UTF-8"),
        (b'{"id":' * 100 + b"1" + b"}" * 100, "nested"),
    ],
)
def test_what_is_not_rows_is_refused_whole(ingest, body, words):
    answer = ingest.start().send(body, key="k")
    assert (answer.status, answer.json["error"]["retryable"]) == (400, False)
    assert words in answer.json["error"]["message"]
    ingest.commit({"id": 7}, key="k")
    assert ingest.ids() == [7]


def test_wrong_requests_say_what_is_wrong(ingest):
    ingest.start()
    assert ingest.send({}, route="other").status == 404
    assert ingest.get("/v1/routes/r/rows").status == 405
    assert ingest.get("/v1/routes/r/rows?wait=long", body=b"{}").status == 400
    assert ingest.send({"id": 1}, key="").status == 400
    assert ingest.send(b"", headers={"Content-Length": str(65 << 20)}).status == 413
    assert ingest.batches() == []


def test_a_token_and_tls_guard_all_but_health(ingest, calve, monkeypatch):
    certificate, key = self_signed(calve.directory)
    monkeypatch.setenv("INGEST_TOKEN", "s3cret: {x}")
    ingest.top = {"token": "${INGEST_TOKEN}", "tls": {"cert": certificate.name, "key": key.name}}
    ingest.start()

    def ask(path, token=None, method="POST"):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        url = f"https://{HOST}:{ingest.port}{path}"
        body = {"id": 1} if method == "POST" else None
        return requests.request(method, url, json=body, headers=headers, verify=certificate)

    rows = "/v1/routes/r/rows?wait=commit"
    assert [ask(rows, token).status_code for token in (None, "s3cret", "s3cret: {x}")] == [
        401,
        401,
        200,
    ]
    assert ask("/metrics", method="GET").status_code == 401
    assert ask("/health", method="GET").json() == {"status": "ok"}
    assert ingest.ids() == [1]
    assert "s3cret" not in ingest.log()


def test_the_time_of_arrival_becomes_a_column(ingest, calve):
    ingest.start(time_column="arrived").commit([{"id": 1}, {}])
    assert types(calve)["arrived"] == "timestamptz"
    first, second = calve.pyiceberg().scan().to_arrow()["arrived"].to_pylist()
    assert first == second
    assert abs(datetime.now(timezone.utc) - first) < timedelta(minutes=1)


def test_a_field_names_the_table_and_stays_a_name(ingest, calve):
    ingest.start(table="db.of_{row.site}", max_tables=5)
    sites = ["North", "north", "../../x", "a.b", "Köln", 7]
    rows = [{"id": number, "site": site} for number, site in enumerate(sites)]
    assert len(ingest.send(rows, wait=True).json["results"]) == 5
    tables = {path.name: ingest.ids(f"db.{path.name}") for path in calve.location("db").iterdir()}
    wanted = {"north": [0, 1], "______x": [2], "a_b": [3], "kc3b6ln": [4], "7": [5]}
    assert tables == {f"of_{name}": ids for name, ids in wanted.items()}
    assert [path.name for path in calve.warehouse.iterdir()] == ["db"]

    ingest.restart()
    for row, words in [
        ({"site": "sixth"}, "max_tables"),
        ({}, "'site'"),
        ({"site": "x" * 200}, "longer"),
    ]:
        answer = ingest.send([{"id": 8, "site": "north"}, row])
        assert answer.status == 400
        assert words in answer.text
    ingest.commit({"id": 9, "site": "north"})
    assert ingest.ids("db.of_north") == [0, 1, 9]


def test_tables_are_compacted_and_their_snapshots_expire(ingest, calve):
    ingest.start(expire={"older_than": "0s", "keep_snapshots": 3})
    for number in range(22):
        ingest.commit({"id": number})
    eventually(lambda: len(calve.metadata()["snapshots"]) < 10)
    # A first round of upkeep may have expired snapshots before there were enough files to compact.
    eventually(lambda: len(calve.rows("files", "db.t")) < 10)
    assert ingest.ids() == list(range(22))


def test_metrics_are_in_the_format_of_prometheus(ingest):
    ingest.start().commit({"id": 1})
    lines = ingest.get("/metrics").text.splitlines()
    assert all(
        re.fullmatch(r'# (HELP|TYPE) .*|\w+\{(\w+="[^"]*",?)+\} [\d.e+-]+', x) for x in lines
    )
    assert 'calve_ingest_requests_total{route="r",status="200"} 1' in lines
    assert json.loads(ingest.get("/health").text)["routes"]["r"]["state"] == "ok"


@pytest.mark.parametrize("codec", ["gzip", "zstd"])
def test_a_compressed_post_is_taken_whole_or_not_at_all(ingest, codec):
    body = b"".join(pa.compress(b'{"id": %d}\n' % n, codec, asbytes=True) for n in (1, 2))
    headers = {"Content-Encoding": codec}
    ingest.start()
    for size in range(len(body)):
        if size != len(body) // 2:
            assert ingest.send(body[:size], headers=headers).status == 400
    assert ingest.send(body, headers={"Content-Encoding": "br"}).status == 415
    ingest.commit(body, headers=headers)
    assert ingest.ids() == [1, 2]
