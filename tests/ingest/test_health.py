"""/health and `calve status` tell the truth, and an idle route costs nothing."""

import json
import os

from services.ingest_service import CONFIG
from support.ingesting import NEVER, eventually, numbered


def status(ingest, exit_status):
    done = ingest.calve.attempt("status", CONFIG, "--format", "jsonl")
    assert done.returncode == exit_status, done.stderr
    return json.loads(done.stdout.splitlines()[0])


def await_state(ingest, state):
    eventually(lambda: ingest.health()["state"] == state)
    assert ingest.get("/health").status == (200 if state == "ok" else 503)
    shown = status(ingest, int(state != "ok"))
    assert shown["state"] == state
    return shown["error"]


def test_a_lost_broker(ingest, broker):
    ingest.start(mqtt={"url": broker.url, "topic": "#"})
    eventually(lambda: ingest.health()["mqtt"] == "connected")
    broker.stop()
    assert str(broker.port) in await_state(ingest, "disconnected")
    broker.start()
    await_state(ingest, "ok")


def test_upkeep_that_keeps_failing(ingest, calve):
    ingest.start().commit(numbered(0))
    [first] = calve.data_files()
    first.rename(calve.scratch / "away")
    for n in range(1, 21):
        ingest.commit(numbered(n))
    assert first.name in await_state(ingest, "unmaintained")
    (calve.scratch / "away").rename(first)
    await_state(ingest, "ok")
    assert ingest.ids() == list(range(21))


def test_a_table_that_takes_no_rows(ingest, calve):
    ingest.start(compact=False, expire=False).commit(numbered(0))
    path = calve.metadata_file()
    whole = path.read_bytes()
    path.write_text("{")
    ingest.post(numbered(1))
    assert path.name in await_state(ingest, "refused")
    path.write_bytes(whole)
    ingest.commit(numbered(2))
    await_state(ingest, "ok")


def test_a_full_spool_is_logged_once(ingest):
    ingest.start(columns="id long", strict=True, max_spool_bytes=100).post([{"id": "x" * 200}])
    eventually(ingest.letters)
    assert [ingest.send(numbered(n)).status for n in range(3)] == [503] * 3
    await_state(ingest, "full")
    assert ingest.log().count("is full") == 1


def test_status_of_a_service_that_runs_and_of_one_that_does_not(ingest):
    ingest.start(columns="id long", strict=True).post([{"id": "x"}])
    eventually(ingest.letters)
    ingest.start(columns="id long").commit([{"id": "y"}])
    assert status(ingest, 0)["rejected_rows"] == 1
    ingest.start(buffer=NEVER).post(numbered(1, 2))
    running = status(ingest, 0)
    ingest.kill()
    stopped = status(ingest, 1)
    for shown, state in [(running, "ok"), (stopped, "not running")]:
        assert (shown["state"], shown["spooled_rows"], shown["dead_letters"]) == (state, 2, 1)
    assert 0 < running["lag_seconds"] < stopped["lag_seconds"]


def test_idle_routes_have_no_threads(ingest):
    ingest.start(*({"name": f"r{n}", "table": f"db.t{n}"} for n in range(100)))
    ingest.commit(numbered(1))
    eventually(lambda: len(os.listdir(f"/proc/{ingest.process.pid}/task")) < 20)
    ingest.stop()
