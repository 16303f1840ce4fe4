"""Damage is refused by name, is never built on, and has a way out."""

import gzip
import json
import os

import pyarrow as pa
import pytest
from calve.catalog import load_catalog
from pyiceberg.manifest import write_manifest_list
from support.appends import append
from support.changes import EVERYTHING_FLAGS, MERGE_ON_READ, frame, local, usual
from support.command import export_statement


def cut_after_header(path):
    data = path.read_bytes()
    os.truncate(path, data.index(data[-16:]) + 16)


HARMS = {
    "missing": lambda path: path.unlink(),
    "halved": lambda path: os.truncate(path, path.stat().st_size // 2),
    "empty": lambda path: os.truncate(path, 0),
}
AVRO_HARMS = HARMS | {"cut between blocks": cut_after_header}


@pytest.fixture
def four(calve):
    """Four appends of one row each."""
    for n in range(4):
        append(calve, [{"id": n}], "--write-key", f"k{n}")
    return calve.pyiceberg()


def assert_refused(calve, path, *commands):
    before = calve.data_files()
    for command in [("scan", "db.t"), ("maintain", "db.t", "--older-than", "0s"), *commands]:
        calve.refuses(*command, stdin=b'{"id": 9}', saying=[path.name, "calve repair"])
    assert set(before) <= set(calve.data_files())


def repair(calve):
    """The remedies. They are first only shown."""
    shown = calve.attempt("repair", "db.t", "--format", "jsonl")
    assert (shown.returncode, "--apply" in shown.stderr) == (1, True), shown.stderr
    applied = calve.rows("repair", "db.t", "--apply")
    assert applied == [json.loads(line) for line in shown.stdout.splitlines()]
    assert calve.rows("repair", "db.t") == []
    return " ".join(row["remedy"] for row in applied)


def assert_lives_on(calve, ids):
    append(calve, [{"id": 9}])
    assert calve.attempt("maintain", "db.t", *EVERYTHING_FLAGS).returncode == 0
    assert calve.ids() == [*ids, 9]
    assert sorted(calve.pyiceberg().scan().to_arrow()["id"].to_pylist()) == [*ids, 9]


@pytest.mark.parametrize("harm", AVRO_HARMS)
def test_the_manifest_list_of_a_delete(calve, four, harm):
    calve.run("delete", "db.t", "--filter", "id = 0")
    path = local(calve.pyiceberg().current_snapshot().manifest_list)
    AVRO_HARMS[harm](path)
    assert_refused(calve, path, ("append", "db.t"))
    assert "undo the delete" in repair(calve)
    assert_lives_on(calve, [0, 1, 2, 3])


@pytest.mark.parametrize("harm", AVRO_HARMS)
@pytest.mark.parametrize("lost", [0, 1])
def test_a_manifest_costs_only_its_own_rows(calve, four, harm, lost):
    snapshot = four.snapshots()[lost]
    [own] = [m for m in snapshot.manifests(four.io) if m.added_snapshot_id == snapshot.snapshot_id]
    AVRO_HARMS[harm](local(own.manifest_path))
    assert_refused(calve, local(own.manifest_path))
    assert f"added 1 rows and deleted none (write key k{lost})" in repair(calve)
    append(calve, [{"id": 3}], "--write-key", "k3")
    append(calve, [{"id": lost}], "--write-key", f"k{lost}")
    assert_lives_on(calve, [0, 1, 2, 3])


@pytest.mark.parametrize("harm", HARMS)
def test_a_data_file(calve, four, harm):
    [task] = four.scan(row_filter="id = 2").plan_files()
    HARMS[harm](local(task.file.file_path))
    assert_refused(calve, local(task.file.file_path))
    assert "lose its 1 rows" in repair(calve)
    assert_lives_on(calve, [0, 1, 3])


def test_a_delete_file(calve, create):
    table = create(range(4), properties=MERGE_ON_READ)
    table.delete("id = 1")
    [task] = table.scan().plan_files()
    [deletes] = task.delete_files
    local(deletes.file_path).unlink()
    assert "undoes its 1 deletes" in repair(calve)
    assert calve.ids() == [0, 1, 2, 3]


@pytest.mark.parametrize("harm", HARMS)
def test_the_newest_metadata_file(calve, four, harm):
    path = calve.metadata_file()
    HARMS[harm](path)
    assert_refused(calve, path, ("append", "db.t"), ("scan", calve.location()))
    assert calve.rows("ls") == [{"namespace": "db", "table": "t"}]
    assert "v3.metadata.json" in repair(calve)
    assert_lives_on(calve, [0, 1, 2])


def test_broken_json_within_an_old_snapshot(calve, four):
    path = calve.metadata_file()
    path.write_text(path.read_text().replace('"engine-name":"calve"', '"engine-name":calve', 1))
    assert_refused(calve, path, ("append", "db.t"))


def test_a_table_that_has_lost_all_its_metadata_is_not_made_anew(calve):
    append(calve, [{"id": 1}])
    path = calve.metadata_file()
    path.unlink()
    assert_refused(calve, path, ("append", "db.t"))
    calve.refuses("repair", "db.t", "--apply", saying=["no earlier metadata file"])
    calve.run("drop", "db.t")
    append(calve, [{"id": 2}])
    assert calve.ids() == [2]


def test_an_old_snapshot_and_its_tag(calve, four):
    old = four.snapshots()[1]
    calve.run("alter", "db.t", "--tag", "old", "--snapshot", old.snapshot_id)
    local(old.manifest_list).unlink()
    assert "remove the ref 'old'" in repair(calve)
    assert_lives_on(calve, [0, 1, 2, 3])


def test_a_table_is_not_emptied_for_want_of_history(calve, four):
    calve.run("maintain", "db.t", "--older-than", "0s")
    cut_after_header(local(calve.pyiceberg().current_snapshot().manifest_list))
    calve.refuses("repair", "db.t", "--apply", saying=["no earlier snapshot is whole"])


@pytest.mark.parametrize("kept", [0, 1])
def test_a_list_that_pyiceberg_wrote(calve, create, shared_catalog, kept):
    create()
    theirs = shared_catalog.load_table("db.t")
    for n in range(4):
        theirs.append(frame(usual([n])))
    theirs.delete("id = 0")
    path = local(theirs.current_snapshot().manifest_list)
    snapshot = theirs.current_snapshot()
    manifests = snapshot.manifests(theirs.io)[:kept]
    path.unlink()
    ids = snapshot.snapshot_id, snapshot.parent_snapshot_id, snapshot.sequence_number
    with write_manifest_list(2, theirs.io.new_output(str(path)), *ids, "null") as writer:
        writer.add_manifests(manifests)
    more = export_statement("SELECT 9 AS id", ifDirExists="append")
    assert_refused(calve, path, ("sql", more))
    repair(calve)
    assert calve.ids() == [0, 1, 2, 3]


def test_a_list_in_doubt_is_read_but_not_built_on(calve, create, shared_catalog):
    create()
    theirs = shared_catalog.load_table("db.t")
    for n in range(2):
        theirs.append(frame(usual([n])))
    path = local(theirs.metadata_location)
    metadata = json.loads(path.read_text())
    for snapshot in metadata["snapshots"]:
        snapshot["summary"]["total-data-files"] = "5"
    path.write_text(json.dumps(metadata))
    assert calve.ids() == [0, 1]

    del metadata["snapshots"][0], metadata["snapshot-log"][0]
    path.write_text(json.dumps(metadata))
    assert "summary is wrong" in calve.attempt("scan", "db.t").stderr
    for command in [("append", "db.t"), ("maintain", "db.t", *EVERYTHING_FLAGS)]:
        done = calve.attempt(*command, stdin=b'{"id": 9}')
        assert (done.returncode, "calve repair" in done.stderr) == (1, True)
    assert b"as it is" in calve.attempt("repair", "db.t", "--apply").stdout
    append(calve, [{"id": 9}])
    assert calve.ids() == [0, 1, 9]


def test_of_two_files_with_one_version_the_wrong_one_is_moved_away(calve, four):
    earlier = calve.metadata_file()
    append(calve, [{"id": 4}])
    calve.metadata_file().write_text("{")
    rival = earlier.with_name(f"{earlier.name}.gz")
    rival.write_bytes(gzip.compress(earlier.read_bytes()))
    calve.refuses("repair", "db.t", "--apply", saying=[rival.name, "move the wrong one"])
    rival.unlink()
    repair(calve)
    assert calve.ids() == [0, 1, 2, 3]


def test_a_slow_writer_does_not_commit_behind_a_repair(calve, four):
    table = load_catalog("c", type="filesystem", warehouse=calve.warehouse).load_table("db.t")
    with table.transaction() as slow:
        slow.append(pa.table({"id": [7]}))
        append(calve, [{"id": 5}])
        calve.metadata_file().unlink()
        repair(calve)
    assert calve.ids() == [0, 1, 2, 3, 7]


def test_the_footer_of_a_deletion_vector(calve, create):
    table = create(range(4), properties=MERGE_ON_READ | {"format-version": "3"})
    table.delete("id = 1")
    [path] = local(table.location()).rglob("*.puffin")
    os.truncate(path, path.stat().st_size - 20)
    assert b"calve maintain" in calve.attempt("repair", "db.t").stdout
    calve.run("maintain", "db.t")
    assert (calve.rows("repair", "db.t"), calve.ids()) == ([], [0, 2, 3])


def test_a_damaged_registration_keeps_its_files_and_adopts_no_others(calve, create, shared_catalog):
    copy = shared_catalog.register_table("db.copy", create([1]).metadata_location)
    copy.append(frame(usual([2])))
    local(copy.metadata_location).write_text("{")
    calve.refuses("drop", "db.t", "--purge", saying=["db.copy"])
    calve.refuses("repair", "db.copy", "--apply", saying=["another registration"])
