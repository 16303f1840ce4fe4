"""A commit lands, and its reply never arrives."""

import json

import pytest
from support.appends import append, attempt


@pytest.fixture(params=["create", "commit"])
def earlier_ids(request, calve, remote_lake):
    """What the table held before; nothing if the write in question creates it."""
    if request.param == "create":
        return []
    append(calve, [{"id": 0}], table=remote_lake.table)
    return [0]


def test_a_lost_reply_is_looked_into_and_counts_once(calve, remote_lake, earlier_ids):
    lake = remote_lake
    lake.proxy.lose_reply(lake.commit)
    result = append(calve, [{"id": 1}], table=lake.table)
    assert lake.proxy.lost_replies == 1
    assert result["rowsWritten"] == 1
    assert result["snapshotId"] == str(lake.peer_table().current_snapshot().snapshot_id)
    assert lake.peer_ids() == [*earlier_ids, 1]


def test_a_retry_that_finds_its_own_commit_reports_what_that_lost(calve, remote_lake):
    lake = remote_lake
    append(calve, [{"id": 0}], table=lake.table)
    (calve.directory / "rows.json").write_text('{"id": 1, "extra": 2}')
    lake.proxy.lose_reply(lake.commit, then_go_down=True)
    flags = ["--retries", 50, "--set", "max-retries=0", "--rejects", "lost.jsonl"]
    with calve.start("append", lake.table, "rows.json", *flags) as process:
        assert b"trying again" in process.stderr.readline()
        lake.proxy.heal()
        result = json.loads(process.communicate()[0])["result"]
    assert (result["alreadyCommitted"], result["ignoredFields"]) == (True, ["extra"])
    assert lake.peer_ids() == [0, 1]
    assert (calve.directory / "lost.jsonl").read_text().count("extra") == 1


def test_a_lost_reply_to_the_rejects_doubles_neither_them_nor_the_rows(calve, remote_lake):
    lake = remote_lake
    append(calve, [{"id": 0}], table=lake.table)
    (calve.directory / "rows.json").write_text('{"id": 1, "extra": 2}')
    lake.proxy.lose_reply(lake.commit, then_go_down=True)
    flags = ["--retries", 50, "--set", "max-retries=0"]
    with calve.start("append", lake.table, "rows.json", *flags) as process:
        assert b"could not be kept" in process.stderr.readline()
        lake.proxy.heal()
        assert json.loads(process.communicate()[0])["result"]["ignoredFields"] == ["extra"]
    assert lake.peer_ids() == [0, 1]
    rejects = lake.peer_table(f"{lake.table}_rejects").scan().to_arrow()
    assert [json.loads(row) for row in rejects["payload"].to_pylist()] == [{"id": 1, "extra": 2}]


def test_after_an_outage_the_write_key_finds_the_commit(calve, remote_lake, earlier_ids):
    lake, flags = remote_lake, ["--write-key", "k", "--set", "max-retries=0"]
    lake.proxy.lose_reply(lake.commit, then_go_down=True)
    done, reply = attempt(calve, [{"id": 1}], *flags, table=lake.table)
    assert lake.proxy.lost_replies == 1
    assert done.returncode == 75, done.stderr
    assert (reply["error"]["kind"], reply["error"]["retryable"]) == ("commit_unknown", True)
    lake.proxy.heal()
    assert append(calve, [{"id": 1}], *flags, table=lake.table)["alreadyCommitted"]
    assert lake.peer_ids() == [*earlier_ids, 1]
