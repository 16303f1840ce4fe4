"""Tables change and are maintained in every catalog and store, and PyIceberg agrees."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from calve.types import StringType
from support.appends import append
from support.changes import COLUMNS, EVERYTHING, MERGE_ON_READ, frame, report, tuples, usual


def create(lake, properties):
    lake.catalog.create_namespace(lake.namespace)
    return lake.catalog.create_table(lake.table, COLUMNS, properties=properties)


def exists(io, location):
    return io.new_input(location).exists()


@pytest.mark.parametrize("upgrades", [False, True])
def test_changes_and_then_maintenance(calve, lake, upgrades):
    table = create(lake, MERGE_ON_READ)
    table.append(frame(usual(range(6))))
    first = lake.peer_table()
    [oldest] = [task.file.file_path for task in first.scan().plan_files()]
    calve.run("delete", lake.table, "--filter", "id = 1")
    with table.transaction() as transaction:
        transaction.upgrade_table_version(2 + upgrades)
        transaction.update_schema().add_column("note", StringType()).commit()
        transaction.update_spec().add_identity("kind").commit()
        transaction.upsert(frame([(2, "c/d é", 0), (7, "c/d é", 0)]), ["id"])
        transaction.overwrite(frame([(8, "c/d é", 0)]), "id = 3")
        transaction.delete("id = 4", branch="side")
    expected = [*usual([0, 4, 5]), *((n, "c/d é", 0) for n in (2, 7, 8))]
    expected = Counter((*row, None) for row in expected)
    assert tuples(lake.peer_table().scan().to_arrow()) == expected

    unfinished = table.transaction()
    unfinished.append(frame(usual([9])))
    stray = unfinished.table_metadata.current_snapshot().manifest_list
    figures = report(calve.rows("maintain", lake.table, "--older-than", "0s"))
    assert (figures["data files"], figures["delete files"]) == ((3, 2), (1, 0))
    assert (figures["snapshots"], figures["orphan files"]) == ((5, 2), (0, 0))
    assert calve.ids("--ref", "side", table=lake.table) == [0, 2, 5, 7, 8]
    assert exists(first.io, stray)
    table.manage_snapshots().remove_branch("side").commit()
    assert report(table.maintain(**EVERYTHING).to_pylist())["orphan files"] == (3, 0)
    assert not exists(first.io, oldest) and not exists(first.io, stray)
    theirs = lake.peer_table()
    assert tuples(theirs.scan().to_arrow()) == tuples(table.scan().to_arrow()) == expected

    files = [task.file.file_path for task in theirs.scan().plan_files()]
    calve.run("drop", lake.table, "--purge")
    assert not lake.catalog.table_exists(lake.table)
    assert not any(exists(theirs.io, file) for file in files)


def test_an_overtaken_transaction_is_planned_again(lake):
    table = create(lake, MERGE_ON_READ)
    table.append(frame(usual(range(4))))
    with table.transaction() as transaction:
        transaction.upsert(frame([(1, "x", 0), (9, "x", 0)]), ["id"])
        transaction.delete("id IN (2, 8)")
        table.append(frame(usual([8, 9])))
        table.delete("id = 3")
        table.maintain(older_than="0s")
    assert lake.peer_ids() == [0, 1, 9]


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
    for _ in range(2):
        rows = [{"id": 1, "v": 21.5}, {"id": 2, "v": "ERR"}]
        result = append(calve, rows, "--write-key", "k", table=lake.table)
    expected = {"id": [0, 1, 2], "v": [21, 21.5, None]}
    assert seen().sort_by("id").to_pydict() == expected
    assert seen(f"{lake.table}_rejects")["write_key"].to_pylist() == ["k"]
    calve.export("SELECT 'x' AS v", "PARTITION BY v", table=lake.table, ifDirExists="overwrite")
    calve.run("rollback", lake.table, "--snapshot", result["snapshotId"])
    assert seen().sort_by("id").to_pydict() == expected
    assert lake.peer_table().spec().is_unpartitioned()
