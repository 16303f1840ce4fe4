"""The old snapshot and the changes since give the new one."""

from collections import Counter
from datetime import UTC, datetime
from random import Random

import pyarrow as pa
import pytest
from calve import sql, types
from calve.exceptions import InvalidError
from support.changes import MERGE_ON_READ, frame, head, local, tuples, usual
from support.equality_deletes import delete_keys
from support.statements import random_statement


def changes(table, *ends):
    return sorted(tuples(table.refresh().changes(*ends).read_all()).elements(), key=repr)


def sides(changed):
    removed = Counter(row[1:] for row in changed if row[0] in ("DELETE", "UPDATE_BEFORE"))
    return removed, Counter(row[1:] for row in changed) - removed


@pytest.mark.parametrize("seed", range(3))
def test_between_any_two_snapshots_of_a_random_history(
    catalog, shared_catalog, create, style, seed
):
    random, table = Random(seed), create(range(30), properties=style)
    states = {}
    for _ in range(16):
        draw = random.random()
        if draw < 0.15:
            table.maintain()
        elif draw < 0.22 and states:
            table.manage_snapshots().set_current_snapshot(random.choice(list(states))).commit()
        elif draw < 0.4 and table.format_version == 2:
            keys = pa.table({"id": random.sample(range(40), 4)})
            delete_keys(shared_catalog.load_table("db.t"), keys)
        else:
            sql(random_statement(random), catalog=catalog)
        states[head(table)] = tuples(table.refresh().scan().to_arrow())
    for _ in range(25):
        since, until = random.choices(list(states), k=2)
        old, new = states[since], states[until]
        assert sides(changes(table, since, until)) == (old - new, new - old)


def test_updates_pair_by_lineage(catalog, create):
    table = create([1, 1, 2, 3], properties={"format-version": 3})
    start = head(table)
    sql("UPDATE db.t SET id = 9 WHERE _pos = 0; DELETE FROM db.t WHERE id = 2", catalog=catalog)
    table.append(frame(usual([4])))
    rows = [tuple(row.values()) for row in table.changes(start).read_all().to_pylist()]
    before = rows.index(("UPDATE_BEFORE", 1, "b", 10))
    assert rows[before + 1] == ("UPDATE_AFTER", 9, "b", 10)
    assert sorted(rows[:before] + rows[before + 2 :]) == [
        ("DELETE", 2, "a", 20),
        ("INSERT", 4, "a", 40),
    ]


def test_updates_pair_by_identifier_fields_and_else_not_at_all(create):
    table = create([1, 2])
    start = head(table)
    table.overwrite(frame([(1, "new", 10), *usual([2])]))
    assert changes(table, start) == [("DELETE", 1, "b", 10), ("INSERT", 1, "new", 10)]
    with table.update_schema(allow_incompatible_changes=True) as update:
        update.update_column("id", required=True).set_identifier_fields("id")
        update.add_column("later", types.LongType(), required=True)
    assert changes(table, start) == [
        ("UPDATE_AFTER", 1, "new", 10, None),
        ("UPDATE_BEFORE", 1, "b", 10, None),
    ]


def test_only_changed_files_are_read_and_none_that_a_compaction_moved(create):
    table = create(*(range(n, n + 5) for n in range(0, 30, 5)), properties=MERGE_ON_READ)
    start = head(table)
    files = [task.file.file_path for task in table.scan("id >= 5").plan_files()]
    table.delete("id = 1")
    table.maintain()
    files += [task.file.file_path for task in table.scan().plan_files()]
    table.append(frame(usual([30])))
    for file in files:
        local(file).unlink()
    assert changes(table, start) == [("DELETE", 1, "b", 10), ("INSERT", 30, "a", 300)]


def test_the_command_and_sql_take_an_id_a_tag_or_a_time(calve, create):
    table = create([1])
    first, moment = head(table), table.current_snapshot().timestamp_ms
    calve.run("alter", "db.t", "--tag", "seen")
    table.append(frame(usual([2])))
    then = datetime.fromtimestamp(moment / 1000, UTC)
    second = [{"_change_type": "INSERT", "id": 2, "kind": "a", "n": 20}]
    for since in first, "seen", then.isoformat():
        assert calve.rows("changes", "db.t", "--since", since) == second
    for at in f"VERSION => {first}", "VERSION => 'seen'", f"TIMESTAMP => '{then}'":
        assert calve.rows("sql", f'FROM db."t$changes" AT ({at})') == second
    assert changes(table, then) == [("INSERT", 2, "a", 20)]
    assert changes(table, "2020-01-01", "seen") == [("INSERT", 1, "b", 10)]
    assert changes(table, "main") == []
    calve.refuses("changes", "db.t", "--since", first ^ 1, saying=["snapshot"])
    calve.refuses("changes", "db.t", "--since", "sen", saying=["did you mean 'seen'"])
    calve.refuses("sql", 'FROM db."t$changes"', saying=["since when"])
    calve.run("alter", "db.t", "--drop-ref", "seen")
    table.maintain(keep_snapshots=1, older_than="0s")
    with pytest.raises(InvalidError, match="no snapshot as old"):
        table.changes("2020-01-01")
