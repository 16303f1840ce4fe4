import shutil

import pytest
from services.ingest_service import CONFIG
from support.appends import append
from support.ingesting import NEVER, eventually, numbered


@pytest.fixture
def spooled(ingest):
    """A killed service's batch of three messages, and where each of them ends."""
    ingest.start(buffer=NEVER)
    ends = []
    for number in (1, 2, 3):
        ingest.post({"id": number}, key=str(number))
        ends.append(ingest.batches()[0].stat().st_size)
    ingest.kill()
    return ingest.batches()[0], ends


@pytest.mark.parametrize("kept", [1, 16, 30])
def test_a_torn_tail_is_cut(ingest, spooled, kept):
    batch, ends = spooled
    batch.write_bytes(batch.read_bytes()[: ends[1] + kept])
    ingest.restart().drain()
    assert (ingest.ids(), ingest.letters()) == ([1, 2], [])
    assert f"{kept} bytes" in ingest.log()
    assert "duplicate" not in ingest.post({"id": 3}, key="3")


@pytest.mark.parametrize("message", [0, 1, 2])
@pytest.mark.parametrize("part", ["size", "rows"])
def test_damage_is_set_aside_and_spares_its_neighbours(ingest, spooled, calve, message, part):
    batch, ends = spooled
    damaged = bytearray(batch.read_bytes())
    damaged[[0, *ends][message] + 6 if part == "size" else ends[message] - 2] ^= 0x04
    batch.write_bytes(damaged)
    ingest.restart().drain()
    assert ingest.ids() == [n for n in (1, 2, 3) if n != message + 1]
    assert "is damaged" in ingest.log()
    assert ingest.health()["deadLetters"] == 1
    [shown] = ingest.letters("show")
    assert (
        bytes.fromhex(shown["payload"].removeprefix("hex:"))
        == damaged[[0, *ends][message] : ends[message]]
    )
    calve.refuses("dead-letter", "replay", CONFIG, saying=["is damaged"])


def test_a_spool_has_one_owner_and_a_version(ingest, calve):
    ingest.start()
    calve.refuses("ingest", CONFIG, saying=["in use"])
    ingest.kill()
    marker = calve.directory / "spool" / "format"
    marker.write_text(marker.read_text().replace("calve-spool 2", "calve-spool 3"))
    calve.refuses("ingest", CONFIG, saying=["version 3", "newer"])


def test_a_batch_lands_once_even_after_its_snapshot_has_expired(ingest, spooled, calve):
    spool, copy = calve.directory / "spool", calve.directory / "copy"
    shutil.copytree(spool, copy)
    ingest.restart().drain()
    ingest.post({"id": 4})
    ingest.stop()
    append(calve, numbered(5))
    calve.run("maintain", "db.t", "--older-than", "0s")
    assert len(calve.metadata()["snapshots"]) == 1

    shutil.rmtree(spool)
    copy.rename(spool)
    # The copy gives the next batch a number that the table has seen.
    ingest.restart().post({"id": 6})
    ingest.stop()
    assert ingest.ids() == [1, 2, 3, 4, 5, 6]


def test_a_full_spool_turns_rows_away_and_spares_other_routes(ingest, s3_bucket):
    remote = {"catalog": s3_bucket.root, "properties": s3_bucket.properties}
    s3_bucket.proxy.is_down = True
    ingest.start(
        {"name": "other", "table": "db.u", "buffer": {"max_seconds": 0}},
        max_spool_bytes="4KiB",
        **remote,
    )
    answers = [ingest.send({"id": n, "text": "x" * 1000}, key=str(n)) for n in range(6)]
    assert [answer.status for answer in answers] == [202] * 4 + [503] * 2
    assert answers[-1].headers["Retry-After"] == "1"
    assert (ingest.get("/health").status, ingest.health()["state"]) == (503, "full")
    assert ingest.post({"id": 0, "text": "x" * 1000}, key="0")["duplicate"]
    assert ingest.commit({"id": 9}, route="other")["rowsWritten"] == 1
    s3_bucket.proxy.heal()
    ingest.drain()
    ingest.commit({"id": 5}, key="5")
    assert s3_bucket.peer_ids() == [0, 1, 2, 3, 5]


def test_a_full_disk_refuses_rows_whole(ingest):
    ingest.start(buffer=NEVER).post({"id": 1})
    ingest.limit_files(ingest.batches()[0].stat().st_size + 100)
    assert ingest.send(numbered(*range(100, 200))).status == 503
    assert ingest.send({"id": 2}, key="needs room").status == 503
    eventually(lambda: ingest.metric("failures_total"))
    ingest.limit_files()
    ingest.post({"id": 2}, key="needs room")
    ingest.restart().drain()
    assert (ingest.ids(), ingest.letters()) == ([1, 2], [])


def test_rows_of_a_route_that_was_removed_are_kept(ingest, spooled):
    ingest.start(name="renamed").kill()
    assert "rows of a route 'r'" in ingest.log()
    ingest.start().drain()
    assert ingest.ids() == [1, 2, 3]
