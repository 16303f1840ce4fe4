"""Tables change and are maintained in every catalog and store, and PyIceberg agrees."""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from calve.exceptions import CalveError
from calve.types import StringType
from pyiceberg.exceptions import RESTError
from support.appends import append, attempt
from support.changes import COLUMNS, EVERYTHING, MERGE_ON_READ, frame, report, tuples, usual


def create(lake, properties):
    lake.catalog.create_namespace(lake.namespace)
    return lake.catalog.create_table(lake.table, COLUMNS, properties=properties)


def exists(io, location):
    return io.new_input(location).exists()


def change(table, *steps):
    with table.transaction() as transaction:
        for step in steps:
            step(transaction)


def change_together(lake, table, *steps):
    """One by one, once the catalog has refused them together."""
    if "two snapshots" not in lake.lacks:
        return change(table, *steps)
    before = lake.peer_table().metadata_location
    with pytest.raises(CalveError, match="one instance"):
        change(table, *steps)
    assert lake.peer_table().metadata_location == before
    return [change(table, step) for step in steps]


@pytest.mark.parametrize("upgrades", [False, True])
def test_changes_and_then_maintenance(calve, lake, upgrades):
    table = create(lake, MERGE_ON_READ)
    table.append(frame(usual(range(6))))
    first = lake.peer_table()
    [oldest] = [task.file.file_path for task in first.scan().plan_files()]
    calve.run("delete", lake.table, "--filter", "id = 1")
    steps = [
        lambda each: each.update_schema().add_column("note", StringType()).commit(),
        lambda each: each.update_spec().add_identity("kind").commit(),
        lambda each: each.upsert(frame([(2, "c/d é", 0), (7, "c/d é", 0)]), ["id"]),
        lambda each: each.overwrite(frame([(8, "c/d é", 0)]), "id = 3"),
    ]
    if upgrades and "upgrade" in lake.lacks:
        calve.refuses("alter", lake.table, "--format-version", 3, saying=["catalog at"])
    elif upgrades:
        steps.insert(0, lambda each: each.upgrade_table_version(3))
    has_branch = "branches" not in lake.lacks
    if has_branch:
        steps.append(lambda each: each.delete("id = 4", branch="side"))
    else:
        calve.refuses("delete", lake.table, "--filter", "id = 4", "--branch", "side")
    change_together(lake, table, *steps)
    expected = [*usual([0, 4, 5]), *((n, "c/d é", 0) for n in (2, 7, 8))]
    expected = Counter((*row, None) for row in expected)
    assert tuples(lake.peer_table().scan().to_arrow()) == expected

    unfinished = table.transaction()
    unfinished.append(frame(usual([9])))
    stray = unfinished.table_metadata.current_snapshot().manifest_list
    deletes = "deleting" not in lake.lacks
    done = calve.attempt("maintain", lake.table, "--older-than", "0s", "--format", "jsonl")
    assert (done.returncode, "no file is deleted" in done.stderr) == (0, not deletes), done.stderr
    figures = report(map(json.loads, done.stdout.splitlines()))
    assert (figures["data files"], figures["delete files"]) == ((3, 2), (1, 0))
    snapshots = (1, 1) if "history" in lake.lacks else (4 + has_branch, 1 + has_branch)
    assert (figures["snapshots"], figures["orphan files"]) == (snapshots, (0, 0))
    assert exists(first.io, stray)
    if has_branch:
        assert calve.ids("--ref", "side", table=lake.table) == [0, 2, 5, 7, 8]
        table.manage_snapshots().remove_branch("side").commit()
    # Metadata files that the catalog does not log are orphans too.
    orphans = 3 * deletes + 7 * ("log" in lake.lacks)
    assert report(table.maintain(**EVERYTHING).to_pylist())["orphan files"] == (orphans, 0)
    assert exists(first.io, oldest) == exists(first.io, stray) == (not deletes)
    theirs = lake.peer_table()
    assert tuples(theirs.scan().to_arrow()) == tuples(table.scan().to_arrow()) == expected

    files = [task.file.file_path for task in theirs.scan().plan_files()]
    if "history" in lake.lacks:
        calve.refuses("drop", lake.table, "--purge", saying=["Nessie"])
        calve.run("drop", lake.table)
    else:
        calve.run("drop", lake.table, "--purge")
    assert not lake.catalog.table_exists(lake.table)
    # Some servers delete them in their own time.
    if deletes and "plain drop" not in lake.lacks:
        assert not any(exists(theirs.io, file) for file in files)


def test_an_overtaken_transaction_is_planned_again(lake):
    table = create(lake, MERGE_ON_READ)
    table.append(frame(usual(range(4))))
    with table.transaction() as transaction:
        transaction.upsert(frame([(1, "x", 0), (9, "x", 0)]), ["id"])
        is_one_step = "two snapshots" in lake.lacks
        (table if is_one_step else transaction).delete("id IN (2, 8)")
        table.append(frame(usual([8, 9])))
        table.delete("id = 3")
        table.maintain(older_than="0s")
    assert lake.peer_ids() == [0, 1, *[8] * is_one_step, 9]


def test_racing_upserts_leave_each_key_once(lake):
    create(lake, {})

    def work(writer):
        table = lake.catalog.load_table(lake.table)
        return table.upsert(frame([(0, "a", writer), (1 + writer, "a", 0)]), ["id"]).rows_inserted

    with ThreadPoolExecutor(3) as pool:
        assert sorted(pool.map(work, range(3))) == [1, 1, 2]
    assert lake.peer_ids() == [0, 1, 2, 3]


def test_a_type_gives_way_and_rejects_are_kept_and_an_overwrite_is_rolled_back(calve, lake):
    def seen(name=lake.table):
        return lake.peer_table(name).scan().to_arrow()

    append(calve, [{"id": 0, "v": 21}], table=lake.table)
    rows = [{"id": 1, "v": 21.5}, {"id": 2, "v": "ERR"}]
    if "two snapshots" in lake.lacks:
        assert attempt(calve, rows, "--write-key", "k", table=lake.table)[0].returncode == 1
        calve.run("alter", lake.table, "--retype", "v double")
    for _ in range(2):
        result = append(calve, rows, "--write-key", "k", table=lake.table)
    expected = {"id": [0, 1, 2], "v": [21, 21.5, None]}
    assert seen().sort_by("id").to_pydict() == expected
    assert seen(f"{lake.table}_rejects")["write_key"].to_pylist() == ["k"]
    calve.export("SELECT 'x' AS v", "PARTITION BY v", table=lake.table, ifDirExists="overwrite")
    if "rollback" in lake.lacks:
        calve.refuses(
            "rollback", lake.table, "--snapshot", result["snapshotId"], saying=["catalog"]
        )
        assert seen().to_pydict() == {"v": ["x"]}
        return
    calve.roll_back(lake.table, "--snapshot", result["snapshotId"])
    assert seen().sort_by("id").to_pydict() == expected
    assert lake.peer_table().spec().is_unpartitioned()


def test_a_second_registration_by_the_peer_is_not_purged(shared_lake, calve):
    lake = shared_lake
    calve.export("SELECT 1 AS id", table=lake.table)
    copy = f"{lake.namespace}.copy"
    try:
        lake.peer.register_table(copy, lake.peer_table().metadata_location)
    except (RESTError, NotImplementedError, ValueError):
        # The catalog itself lets no two tables share a place.
        assert not lake.peer.table_exists(copy)
        return
    calve.attempt("drop", copy, "--purge")
    assert lake.peer_ids() == [1]
