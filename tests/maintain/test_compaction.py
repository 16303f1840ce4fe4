"""What `calve maintain` rewrites, and what it says."""

import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.changes import (
    EVERYTHING,
    EVERYTHING_FLAGS,
    MERGE_ON_READ,
    assert_rows,
    data_paths,
    frame,
    head,
    lineage,
    live_files,
    local,
    overtaken,
    peer,
    reached,
    read_with_calve,
    read_with_duckdb,
    report,
    running,
    stored,
    usual,
    wait_until,
)
from support.equality_deletes import delete_keys
from support.samples import NESTED, PRIMITIVES, query_of
from support.values import differences

PAIRS = [(n, n + 1) for n in range(0, 12, 2)]
WITH_EQUALITY_DELETES = [read_with_calve, read_with_duckdb]


def needs(calve):
    return [row["value"] for row in calve.rows("describe", "db.t") if row["name"] == "needs"]


def test_small_files_and_deletes_become_one_file_in_each_partition(calve, create, style):
    table = create(range(20, 24), *PAIRS, by="kind", properties=style)
    table.delete("id IN (20, 3)")
    before, earlier = live_files(table), head(table)
    assert "13 files to compact" in needs(calve)[0]
    rows = calve.rows("maintain", "db.t")
    after = live_files(table)
    assert sorted((file.partition[0], file.content) for file in after) == [("a", 0), ("b", 0)]
    assert rows[0] == {
        "what": "data files",
        "before": 13,
        "after": 2,
        "bytes_before": sum(file.file_size_in_bytes for file in before if file.content == 0),
        "bytes_after": sum(path.stat().st_size for path in data_paths(table)),
    }
    assert report(rows)["delete files"] == (len(before) - 13, 0)
    assert table.current_snapshot().summary.operation.value == "replace"
    for snapshot in (None, earlier):
        assert_rows(table, usual({*range(12), 21, 22, 23} - {3}), snapshot)

    assert needs(calve) == []
    healthy = stored(table)
    assert calve.rows("maintain", "db.t", "--dry-run") == []
    calve.run("maintain", "db.t")
    assert stored(table) == healthy


def test_an_empty_table_is_healthy(calve, create):
    table = create()
    before = stored(table)
    assert set(report(table.maintain(**EVERYTHING).to_pylist()).values()) == {(0, 0)}
    assert (len(table.maintain(dry_run=True)), needs(calve), stored(table)) == (0, [], before)


def test_every_type_survives(calve):
    query = query_of(PRIMITIVES | NESTED)
    for half in (0, 1):
        calve.export(f"FROM ({query}) WHERE id % 2 = {half}", ifDirExists="append", formatVersion=3)
    before = calve.scan()
    assert report(calve.rows("maintain", "db.t"))["data files"] == (2, 1)
    assert differences(calve.scan(), before) == []


def test_the_sort_order_and_the_lineage_are_kept(calve, create):
    table = create([0, 3], properties=MERGE_ON_READ | {"format-version": "3"})
    calve.run("alter", "db.t", "--order-by", "n DESC")
    for ids in ([1, 4, 6], [2, 5]):
        table.append(frame(usual(ids)))
    table.upsert(frame([(4, "a", 99)]), ["id"])
    before = lineage(table)
    table.maintain()
    [file] = live_files(table)
    assert pq.read_table(local(file.file_path))["id"].to_pylist() == [4, 6, 5, 3, 2, 1, 0]
    assert file.sort_order_id == table.sort_order().order_id
    assert lineage(table) == before


@pytest.mark.parametrize("text", ["'x'", "md5(range::TEXT)", "repeat(range::TEXT, 40)"])
def test_files_of_the_target_size_are_left_alone(calve, catalog, text):
    target = 200_000
    for first in range(0, 150_000, 50_000):
        query = (
            f"SELECT hash(range) % 99999 AS id, {text} AS s FROM range({first}, {first + 50_000})"
        )
        calve.export(query, ifDirExists="append")
    table = catalog.load_table("db.t")
    calve.run("alter", "db.t", "--property", f"write.target-file-size-bytes={target}")
    table.delete("id < 9")
    table.maintain()
    assert len(data_paths(table)) > 1
    assert max(path.stat().st_size for path in data_paths(table)) < 1.3 * target
    assert len(table.maintain(dry_run=True)) == 0


def test_manifests_are_merged_without_touching_the_files(calve, create):
    table = create(*([n] for n in range(8)), by="id")
    files = data_paths(table)
    assert needs(calve) == ["run calve maintain: 8 manifests to merge"]
    assert report(calve.rows("maintain", "db.t"))["manifests"] == (8, 1)
    assert data_paths(table) == files
    entries = peer(table).inspect.entries()
    assert sorted(entries["sequence_number"].to_pylist()) == list(range(1, 9))
    assert_rows(table, usual(range(8)))


def test_equality_deletes_are_applied_and_then_go(create, shared_catalog):
    table = create(*PAIRS)
    delete_keys(shared_catalog.load_table("db.t"), pa.table({"id": [1, 2]}))
    table.append(frame(usual([1])))
    table.maintain(**EVERYTHING)
    assert_rows(table, usual({*range(12)} - {2}))
    assert len(list(local(table.location()).glob("data/*"))) == 1


def test_an_equality_delete_that_overtakes_it_hits_the_new_file(calve, create, shared_catalog):
    table = create(*PAIRS)

    def rival():
        delete_keys(shared_catalog.load_table("db.t"), pa.table({"id": [1, 2]}))
        table.append(frame(usual([1])))

    status, output = overtaken(calve, table, rival, "maintain", "db.t")
    assert status == 0, output
    assert sorted(file.record_count for file in live_files(table)) == [1, 2, 12]
    assert_rows(table, usual({*range(12)} - {2}), readers=WITH_EQUALITY_DELETES)


RIVALS = {
    "append": (lambda t: t.append(frame(usual([12]))), usual(range(13))),
    "delete": (lambda t: t.delete("id IN (0, 2, 3)"), usual([1, *range(4, 12)])),
    "upsert": (
        lambda t: t.upsert(frame([(0, "x", 1)]), ["id"]),
        [(0, "x", 1), *usual(range(1, 12))],
    ),
    "rollback": (
        lambda t: t.manage_snapshots().rollback_to_snapshot(t.snapshots()[1].snapshot_id).commit(),
        usual(range(4)),
    ),
    "maintain": (lambda t: t.maintain(), usual(range(12))),
    "drop a column": (
        lambda t: t.update_schema().delete_column("n").commit(),
        [row[:2] for row in usual(range(12))],
    ),
}


@pytest.mark.parametrize("rival", RIVALS)
def test_when_it_is_overtaken_it_plans_again(calve, create, style, rival):
    table = create(*PAIRS, properties=style)
    change, expected = RIVALS[rival]
    status, output = overtaken(calve, table, lambda: change(table), "maintain", "db.t")
    assert status == 0, output
    assert_rows(table, expected)
    assert len(live_files(table)) == (2 if rival == "append" else 1)
    assert stored(table) == reached(table)


def test_a_dry_run_says_what_would_go_and_changes_nothing(calve, create):
    table = create(*PAIRS, properties=MERGE_ON_READ)
    table.delete("id = 1")
    (local(table.location()) / "data/stray.parquet").write_text("12345")
    before, snapshots = stored(table), {str(s.snapshot_id) for s in table.snapshots()}
    rows = table.maintain(**EVERYTHING, dry_run=True).to_pylist()
    assert stored(table) == before

    def named(*actions):
        return {row["what"] for row in rows if row["action"] in actions}

    assert named("compact") == {file.file_path for file in live_files(table)}
    assert named("expire snapshot") == snapshots
    doomed = {local(path): local(path).stat().st_size for path in named("delete", "delete orphan")}
    assert doomed == {
        local(r["what"]): r["bytes"] for r in rows if r["action"].startswith("delete")
    }
    done = table.maintain(**EVERYTHING).to_pylist()
    assert before - stored(table) == doomed.keys()
    assert sum(row["bytes_before"] for row in done[-2:]) == sum(doomed.values())


def test_it_can_be_killed_at_any_moment(calve, create):
    """Each run is killed a few changes to the directory later than the one before."""
    table = create(by="kind", properties=MERGE_ON_READ)
    rng, ids, kills = random.Random(1), [], 0
    for turn in range(12):
        for first in range(100 * turn, 100 * turn + 40, 4):
            table.append(frame(usual(range(first, first + 4))))
        table.delete(f"id = {100 * turn}")
        ids += range(100 * turn + 1, 100 * turn + 40)
        before, changes = stored(table), 1 + turn + rng.randrange(3) * (turn // 4) ** 2
        with running(calve, "maintain", "db.t", *EVERYTHING_FLAGS) as process:
            wait_until(
                lambda: len(stored(table) ^ before) >= changes or process.poll() is not None,  # noqa: B023
                process,
            )
        kills += process.returncode == -9
        assert all(path.exists() for path in reached(table))
        assert_rows(table, usual(ids), readers=[read_with_calve])
    assert kills > 3
    table.maintain(**EVERYTHING)
    table.append(frame(usual([-1])))
    table.maintain(**EVERYTHING)
    assert stored(table) == reached(table)
    assert_rows(table, usual([-1, *ids]))
