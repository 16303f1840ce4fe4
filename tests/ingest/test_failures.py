"""timeout, retry_on_timeout, retry_on_fail and on_error, and the dead letters."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from services.http_proxy import answer, everything
from services.ingest_service import CONFIG
from support.appends import append
from support.ingesting import NEVER, eventually, numbered
from support.lakes import filesystem_lake_in


@pytest.fixture
def lake(ingest, s3_bucket):
    lake = filesystem_lake_in(s3_bucket)
    ingest.use(lake)
    return lake


def break_store(proxy, fault):
    proxy.on(everything, proxy.hang if fault == "timeout" else answer(500))


@pytest.mark.parametrize(("fault", "other"), [("timeout", "fail"), ("fail", "timeout")])
def test_an_outage_is_waited_out(ingest, lake, fault, other):
    break_store(lake.proxy, fault)
    ingest.start(timeout=1 if fault == "timeout" else 30, **{f"retry_on_{other}": False})
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(ingest.commit, {"id": 0})
        eventually(lambda: ingest.metric("failures_total") >= 2)
        assert (ingest.get("/health").status, ingest.health()["state"]) == (200, "retrying")
        for number in range(1, 5):
            ingest.post({"id": number})
        # Age closes no batch while others wait.
        assert len(ingest.batches()) == 2
        assert not waiting.done()
        lake.proxy.heal()
        assert waiting.result()["committed"]
    ingest.drain()
    assert lake.peer_ids() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(("fault", "kind"), [("timeout", "timeout"), ("fail", "unavailable")])
def test_without_retries_a_failure_is_told_at_once(ingest, lake, fault, kind):
    break_store(lake.proxy, fault)
    ingest.start(timeout=2, **{f"retry_on_{fault}": False})
    told = ingest.send({"id": 1}, wait=True)
    assert (told.status, told.json["error"]["kind"]) == (503, kind)
    assert "safe in the spool" in told.json["error"]["message"]
    assert (ingest.get("/health").status, ingest.health()["state"]) == (503, "failing")
    lake.proxy.heal()
    assert (ingest.metric("failures_total"), ingest.metric("spool_rows")) == (1, 1)
    ingest.commit({"id": 2})
    assert (lake.peer_ids(), ingest.get("/health").status) == ([1, 2], 200)


def test_a_stop_in_an_outage_leaves_the_rows_spooled(ingest, lake):
    lake.proxy.is_down = True
    ingest.start().post({"id": 1})
    ingest.stop()
    assert "the spool keeps 1 row of route 'r'" in ingest.log()
    lake.proxy.heal()
    ingest.restart().drain()
    assert lake.peer_ids() == [1]


def test_one_bad_message_is_set_aside_alone_and_replays_once(ingest, calve):
    ingest.start(columns="id long, value double not null", buffer={"max_rows": 6, **NEVER})
    with ThreadPoolExecutor() as pool:
        good = pool.submit(ingest.send, {"id": 1, "value": 1}, wait=True)
        bad = pool.submit(ingest.send, [{"id": 2, "value": 2}, {"id": 3}], key="bad", wait=True)
        for number in (4, 5, 6):
            ingest.post({"id": number, "value": None if number == 5 else 0})
    assert (good.result().status, bad.result().status) == (200, 422)
    assert "'value' is required" in bad.result().text
    assert ingest.send([{"id": 2, "value": 2}, {"id": 3}], key="bad", wait=True).status == 422
    assert ingest.ids() == [1, 4, 6]
    [letter] = ingest.letters()
    assert (letter["route"], letter["messages"], letter["rows"]) == ("r", 2, 3)
    assert '{"id": 5, "value": null}' in [
        each["payload"] for each in ingest.letters("show", letter["id"])
    ]
    calve.refuses("dead-letter", "replay", CONFIG, letter["id"], saying=["stays", "required"])

    calve.run("alter", "db.t", "--make-optional", "value")
    shutil.copytree(ingest.directory / "dead", calve.directory / "copy")
    assert ingest.letters("replay", letter["id"])[0]["rows_committed"] == 3
    assert (ingest.letters(), ingest.health()["deadLetters"]) == ([], 0)
    # As if the replay had been killed before it could delete the letter, long ago.
    shutil.copytree(calve.directory / "copy", ingest.directory / "dead", dirs_exist_ok=True)
    append(calve, numbered(7))
    calve.run("maintain", "db.t", "--older-than", "0s")
    ingest.letters("replay")
    assert ingest.ids() == [1, 2, 3, 4, 5, 6, 7]


def test_a_bad_message_does_not_shape_a_new_table(ingest, calve):
    ingest.start(partition_column="ts", buffer={"max_rows": 3, **NEVER})
    for number, ts in enumerate(["2026-01-01T00:00:00Z", "soon", "2026-01-02T00:00:00Z"]):
        ingest.post({"id": number, "ts": ts})
    ingest.drain()
    assert ingest.ids() == [0, 2]
    calve.refuses("dead-letter", "drop", CONFIG, status=2, saying=["--all"])
    calve.refuses("dead-letter", "drop", CONFIG, "r-9.9", saying=["no dead letter"])
    calve.run("dead-letter", "drop", CONFIG, ingest.letters()[0]["id"])
    assert ingest.letters() == []


def test_a_refused_batch_goes_whole_and_splits_on_replay(ingest, lake, calve):
    ingest.start(columns="id long not null", buffer={"max_rows": 2, **NEVER})
    lake.proxy.on(everything, answer(403))
    ingest.post({"id": 1})
    assert ingest.send({"id": None}, wait=True).status == 422
    lake.proxy.heal()
    ingest.commit(numbered(2, 3))
    assert calve.attempt("dead-letter", "replay", CONFIG).returncode == 1
    assert lake.peer_ids() == [1, 2, 3]
    assert [each["payload"] for each in ingest.letters("show")] == ['{"id": null}']


def test_a_dead_letter_that_had_landed_is_not_written_again(ingest, lake):
    ingest.start()
    lake.proxy.lose_reply(lake.commit, then_go_down=True)
    ingest.post({"id": 1})
    eventually(lambda: ingest.metric("failures_total"))
    lake.proxy.on(everything, answer(403))
    lake.proxy.is_down = False
    eventually(ingest.letters)
    lake.proxy.heal()
    ingest.letters("replay")
    assert (lake.peer_ids(), ingest.letters()) == ([1], [])


def test_stop_keeps_the_batch_and_halts_only_that_route(ingest):
    other = {"name": "other", "table": "db.u", "buffer": {"max_seconds": 0}}
    ingest.start(other, on_error="stop", columns="id long", strict=True)
    told = ingest.send({"id": "x"}, wait=True)
    assert (told.status, told.json["error"]["retryable"]) == (503, False)
    ingest.post({"id": 1})
    assert (ingest.get("/health").status, ingest.health()["state"]) == (503, "stopped")
    assert ingest.commit({"id": 2}, route="other")["committed"]
    assert (ingest.letters(), ingest.metric("spool_rows")) == ([], 2)
    ingest.stop()
    ingest.start(columns="id long").drain()
    assert ingest.calve.pyiceberg().scan().count() == 2


def test_a_letter_counts_only_once_the_rest_of_its_batch_has_landed(ingest, lake):
    ingest.start(columns="id long not null", buffer={"max_rows": 2, **NEVER})
    lake.proxy.on(lake.commit, answer(500))
    ingest.post({"id": None})
    ingest.post({"id": 1})
    eventually(lambda: list(ingest.directory.glob("dead/*.letter")))
    ingest.kill()
    assert ingest.letters() == []
    lake.proxy.heal()
    # Now the table would take the first message too, but that has been decided.
    ingest.start(columns="id long").drain()
    assert (lake.peer_ids(), len(ingest.letters())) == ([1], 1)


def test_of_two_messages_that_clash_the_later_is_set_aside(ingest):
    ingest.start(buffer={"max_rows": 4, **NEVER})
    for number, more in enumerate([{}, {"w": {"a": 1}}, {"w.a": 1}, {}]):
        ingest.post({"id": number, **more})
    ingest.drain()
    assert (ingest.ids(), len(ingest.letters("show"))) == ([0, 1, 3], 1)


def test_a_key_of_dropped_rows_is_not_reported_as_committed(ingest, calve):
    ingest.start(columns="id long not null").commit({"id": 1})
    assert ingest.send({}, key="k", wait=True).status == 422
    calve.run("dead-letter", "drop", CONFIG, "--all")
    again = ingest.send({}, key="k", wait=True)
    assert (again.status, "dropped" in again.text) == (422, True)
