"""The record of changes, and unregistering a table."""

import sqlite3
import time
import uuid
from contextlib import closing
from pathlib import Path

from support.served import add_snapshot, new_view, set_properties


def test_every_change_is_recorded_once_without_values(calve, serve):
    anyone = serve("--warehouse", "lake", directory=calve.directory)
    api = anyone.logged_in(anyone.server.add("ana", "admin")).in_new("db")
    location = api.create()["metadata"]["location"]
    key = {"Idempotency-Key": str(uuid.uuid4())}
    updates = add_snapshot(location, 1)
    for _ in range(2):
        api.commit(*updates, set_properties(password="hunter2"), headers=key)
    api.create(status=409)
    api.rename("t", "u")
    api.call("POST", "~/views", new_view("v"))
    api.call("DELETE", "~/views/v")
    api.call("DELETE", "~/tables/u")
    api.call("DELETE", "~")
    records = calve.rows("audit", "--state", "state.db")[::-1]
    assert [(r["action"], r["name"]) for r in records] == [
        ("add principal", "ana"),
        ("create namespace", "db"),
        ("create table", "db.t"),
        ("commit", "db.t"),
        ("rename", "db.t"),
        ("rename", "db.u"),
        ("create view", "db.v"),
        ("drop view", "db.v"),
        ("drop table", "db.u"),
        ("drop namespace", "db"),
    ]
    assert {(r["principal"], r["address"]) for r in records[1:]} == {("ana", "127.0.0.1")}
    assert (records[3]["snapshot_id"], "hunter2" in str(records)) == ("1", False)
    assert len(calve.rows("audit", "db.t", "--state", "state.db", "--limit", 2)) == 2


def test_a_version_2_state_opens_and_old_records_are_deleted(calve, serve):
    dump = Path(__file__).parents[1] / "fixtures" / "state-2.sql"
    with closing(sqlite3.connect(calve.directory / "state.db", autocommit=True)) as state:
        state.executescript(dump.read_text())
        [stored] = calve.rows("audit", "--state", "state.db")
        assert (stored["action"], stored["detail"]) == ("add principal", "reader of sales")
        for days in range(1200):
            time_ms = int((time.time() - (days + 0.5) * 86400) * 1000)
            row = "INSERT INTO calve_audit VALUES (?, '', '', '', 'old', '[\"db\"]', 't', '', '')"
            state.execute(row, [time_ms])

    def kept():
        return len(calve.rows("audit", "db.t", "--state", "state.db", "--limit", 9999))

    assert kept() == 1200
    serve("--warehouse", "lake", "--anonymous", "writer", directory=calve.directory).in_new()
    assert kept() == 90


def test_unregister_gives_the_last_version_and_leaves_the_files(api):
    api.create()
    last = api.commit(set_properties(a="b"))
    api.as_new("reader").call("POST", "~/tables/t/unregister", status=403)
    key = {"Idempotency-Key": str(uuid.uuid4())}
    for _ in range(2):
        assert api.call("POST", "~/tables/t/unregister", headers=key) == last
    assert api.names() == []
    api.call("POST", "~/tables/t/unregister", status=404)
    assert api.register("u", last["metadata-location"])["metadata"] == last["metadata"]
