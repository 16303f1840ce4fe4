"""What a route does to its tables unasked."""

import json

import pytest
from support.appends import append
from support.ingesting import eventually, numbered

HOUR_MS = 3_600_000


def let_pass(ingest, duration_ms, table="db.t"):
    """Makes the table's past so much older, while the service is down."""
    ingest.stop()
    metadata = ingest.calve.metadata(table)
    for entry in metadata["snapshots"] + metadata["snapshot-log"] + metadata["metadata-log"]:
        entry["timestamp-ms"] -= duration_ms
    ingest.calve.metadata_file(table).write_text(json.dumps(metadata))
    ingest.restart()


def snapshots(ingest, table="db.t"):
    return [each["snapshot-id"] for each in ingest.calve.metadata(table)["snapshots"]]


def feed(ingest, ids):
    for n in ids:
        ingest.commit(numbered(n))


def await_compaction(ingest):
    """Upkeep takes a table's steps in order, so all that came before this one is done."""
    known = set(snapshots(ingest))
    feed(ingest, range(100, 121))
    eventually(
        lambda: any(
            s["summary"]["operation"] == "replace" and s["snapshot-id"] not in known
            for s in ingest.calve.metadata()["snapshots"]
        )
    )


def test_it_expires_its_own_history_but_no_other_writers(ingest, calve):
    feed(ingest.start(), range(4))
    foreign = append(calve, numbered(4), "--write-key", "theirs")
    feed(ingest, range(5, 9))
    calve.run("alter", "db.t", "--tag", "kept", "--snapshot", snapshots(ingest)[0])
    old = snapshots(ingest)
    let_pass(ingest, 2 * HOUR_MS)
    feed(ingest, [9])
    eventually(lambda: len(snapshots(ingest)) < 10)
    # The tag's, the other writer's and the one before it, and the one that was current until now.
    assert snapshots(ingest)[:-1] == [old[0], old[3], old[4], old[8]]
    assert (
        append(calve, numbered(4), "--write-key", "theirs")["snapshotId"] == foreign["snapshotId"]
    )
    assert ingest.ids() == list(range(10))
    assert calve.ids("--snapshot", old[4]) == list(range(5))


def test_the_rejects_expire_too(ingest):
    ingest.start(columns="id long")
    feed(ingest, "abcd")
    let_pass(ingest, 2 * HOUR_MS, "db.t_rejects")
    feed(ingest, "e")
    eventually(lambda: len(snapshots(ingest, "db.t_rejects")) == 2)
    assert len(ingest.calve.rows("scan", "db.t_rejects")) == 5


@pytest.mark.parametrize("why", ["young", "not its table", "turned off", "property", "gc"])
def test_history_stays(ingest, calve, why):
    if why == "not its table":
        append(calve, numbered(0))
    feed(ingest.start(**({"expire": False} if why == "turned off" else {})), range(1, 6))
    settings = {
        "property": f"history.expire.max-snapshot-age-ms={3 * HOUR_MS}",
        "gc": "gc.enabled=false",
    }
    if why in settings:
        calve.run("alter", "db.t", "--property", settings[why])
    old = snapshots(ingest)
    let_pass(ingest, HOUR_MS // 2 if why == "young" else 2 * HOUR_MS)
    feed(ingest, [6])
    await_compaction(ingest)
    await_compaction(ingest)
    assert snapshots(ingest)[: len(old)] == old


def test_a_row_is_rewritten_only_into_a_file_of_a_higher_tier(ingest, calve):
    feed(ingest.start(), range(200))
    ingest.stop()
    summaries = [each["summary"] for each in calve.metadata()["snapshots"]]
    rewritten = sum(int(s["added-records"]) for s in summaries if s["operation"] == "replace")
    assert 100 < rewritten <= 3 * 200
    assert ingest.ids() == list(range(200))
