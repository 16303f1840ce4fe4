"""INSERT, UPDATE, DELETE and MERGE."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest
from calve.exceptions import CalveError
from support.changes import (
    MERGE_ON_READ,
    assert_rows,
    data_paths,
    frame,
    lineage,
    live_files,
    overtaken,
    reached,
    stored,
    usual,
)
from support.samples import PRIMITIVES
from support.statements import model_table, rival_frame, rows_of

SOURCE = "(VALUES (1, 'x', 1), (2, 'x', 2), (9, 'x', 9)) s(id, kind, n)"
UPSERT = f"""MERGE INTO db.t USING {SOURCE} USING (id)
             WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT"""


def test_each_statement_reports_its_counts(calve, create):
    create(range(5))
    assert calve.rows(
        "sql",
        f"""INSERT INTO db.t (id) VALUES (5), (6);
            UPDATE db.t SET n = 0 WHERE id > 3;
            DELETE FROM db.t WHERE id = 0;
            MERGE INTO db.t USING {SOURCE} ON t.id = s.id WHEN MATCHED AND s.id = 1 THEN DELETE
                WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT;
            TRUNCATE db.t""",
    ) == [
        {"Rows Inserted": 2},
        {"Rows Updated": 3},
        {"Rows Deleted": 1},
        {"Rows Inserted": 1, "Rows Updated": 1, "Rows Deleted": 1},
        {"Rows Deleted": 6},
    ]


def test_copy_from_a_file_inserts(sql, create, tmp_path):
    table = create()
    (tmp_path / "rows.csv").write_text("id,kind,n\n1,b,10\n")
    assert sql(f"COPY DB.T FROM '{tmp_path}/rows.csv'") == [(1,)]
    assert_rows(table, usual([1]))


def test_explain_draws_the_plan_and_changes_nothing(calve, create):
    table = create(range(2))
    lines = calve.run("sql", "EXPLAIN UPDATE db.t SET n = 1").decode().splitlines()
    assert "CALVE_SCAN" in [line.strip("│ ") for line in lines]
    assert_rows(table, usual(range(2)))


def test_returning(sql, create):
    create(range(3))
    assert sql("INSERT INTO db.t VALUES (7, 'z', 1) RETURNING id + n") == [(8,)]
    assert sql("UPDATE db.t SET n = n + 1 WHERE id = 2 RETURNING *") == [(2, "a", 21)]
    assert sql("DELETE FROM db.t WHERE id = 0 RETURNING kind") == [("a",)]
    done = sql(f"{UPSERT} RETURNING merge_action, id")
    assert sorted(done) == [("INSERT", 9), ("UPDATE", 1), ("UPDATE", 2)]


@pytest.mark.parametrize(
    ("statement", "mode"),
    [
        ("DELETE FROM db.t WHERE id = 1", "write.delete.mode"),
        ("DELETE FROM db.t WHERE id % 3 = 1", "write.delete.mode"),
        ("UPDATE db.t SET n = 0 WHERE id = 1", "write.update.mode"),
        (UPSERT, "write.merge.mode"),
    ],
)
def test_a_statement_follows_its_own_write_mode(sql, create, statement, mode):
    for name, properties in {
        "own": {mode: "merge-on-read"},
        "others": MERGE_ON_READ | {mode: "copy-on-write"},
    }.items():
        table = create(range(4), range(20, 21), name=f"db.{name}", properties=properties)
        before = data_paths(table)
        sql(statement.replace("db.t", f"db.{name}"))
        has_deletes = any(file.content != 0 for file in live_files(table))
        assert (has_deletes, len(before & data_paths(table))) == {
            "own": (True, 2),
            "others": (False, 1),
        }[name]


@pytest.mark.parametrize("modes", [{}, MERGE_ON_READ], ids=["rewrites", "vectors"])
def test_rows_keep_their_lineage(sql, create, modes):
    table = create(range(4), properties=modes | {"format-version": "3"})
    sql(f"UPDATE db.t SET n = 0 WHERE id = 3; DELETE FROM db.t WHERE id % 9 = 0; {UPSERT}")
    found = lineage(table)
    assert found.pop(9)[0] > 3
    assert found == {1: (1, 4), 2: (2, 4), 3: (3, 2)}
    assert sql("SELECT _row_id FROM db.t WHERE id = 3") == [(3,)]


TWICE = "(VALUES (1, 5), (1, 6)) s(id, n)"


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        (f"MERGE INTO db.t USING {TWICE} USING (id) WHEN MATCHED THEN DELETE", "two rows"),
        (f"UPDATE db.t SET n = s.n FROM {TWICE} WHERE t.id = s.id", "two rows"),
        (f"MERGE INTO db.t USING {TWICE} USING (id) WHEN MATCHED THEN ERROR 'no'", "no"),
        ("UPDATE db.t SET n = 2147483647 + id", "out of range|Overflow"),
        ("UPDATE db.t SET n = kind", "convert"),
        ("UPDATE db.t SET id = NULL WHERE id = 2", "null"),
        ("INSERT INTO db.t (kind) VALUES ('x')", "null"),
        ("INSERT INTO db.t VALUES (1)", "3 columns"),
        (
            "INSERT INTO db.t (id) SELECT if(range < 300000, 1, error('late')) FROM range(400000)",
            "late",
        ),
        ('DELETE FROM db."t$snapshots"', "only be read"),
        ("DELETE FROM db.tt", "did you mean"),
        ("BEGIN; DELETE FROM db.t WHERE id % 2 = 0; SELECT error('x'); COMMIT", "x"),
        ("BEGIN; UPDATE db.t SET n = 1", "add COMMIT"),
    ],
)
def test_a_failed_statement_changes_nothing(sql, create, style, statement, message):
    table = create(range(4), properties=style)
    sql("ALTER TABLE db.t ALTER id SET NOT NULL")
    before = table.refresh().metadata_location
    with pytest.raises(CalveError, match=message):
        sql(statement)
    assert table.refresh().metadata_location == before
    assert stored(table) == reached(table)


def test_an_update_changes_no_value_that_it_does_not_set(sql, style):
    columns = ", ".join(
        f"[{', '.join(f'({v})::{sample.sql_type}' for v in sample.values)}][range] AS {name}"
        for name, sample in PRIMITIVES.items()
    )
    nested = (
        "{'b': bool, 'l': [i32, NULL], 'm': MAP {'k': [bool]}} AS nested, [bool, true] AS flags"
    )
    properties = ", ".join(f"'{key}' = '{value}'" for key, value in (style | {"a": "b"}).items())
    rows = f"SELECT *, {nested} FROM (SELECT range AS id, {columns} FROM range(1, 20))"
    sql(f"CREATE TABLE db.t WITH ({properties}) AS {rows}")
    as_text = "SELECT COLUMNS(* EXCLUDE id)::VARCHAR FROM db.t ORDER BY id"
    before = sql(as_text)
    sql("UPDATE db.t SET id = id + 100")
    assert sql(as_text) == before
    sql("INSERT INTO db.t SELECT * REPLACE (id + 100 AS id) FROM db.t")
    assert sql(as_text) == before * 2


def test_nanoseconds_and_columns_of_nulls_pass_through_an_update(sql, catalog):
    instants = pa.array([1, 2**60 + 1], pa.timestamp("ns", "UTC"))
    rows = pa.table({"id": [1, 2], "at": instants, "nothing": pa.nulls(2)})
    table = catalog.create_table("db.t", rows.schema, properties={"format-version": "3"})
    table.append(rows)
    sql("SET TimeZone = 'Asia/Tokyo'; UPDATE db.t SET id = id + 1")
    after = table.refresh().scan().to_arrow().sort_by("id")
    assert after["at"].cast("int64").to_pylist() == [1, 2**60 + 1]
    assert after["nothing"].null_count == 2


def test_on_conflict_goes_by_the_primary_key(sql):
    sql("CREATE TABLE db.k (id INT PRIMARY KEY, n INT); INSERT INTO db.k VALUES (1, 1), (2, 2)")
    sql("INSERT OR REPLACE INTO db.k VALUES (1, 5), (3, 3)")
    sql("INSERT INTO db.k VALUES (2, 7) ON CONFLICT DO UPDATE SET n = n + excluded.n")
    sql("INSERT OR IGNORE INTO db.k VALUES (3, 0), (4, 4)")
    assert sql("FROM db.k ORDER BY id") == [(1, 5), (2, 9), (3, 3), (4, 4)]


RIVALS = {
    "appends": "INSERT INTO db.t VALUES (1, 'r', 100), (9, 'r', 900)",
    "updates": "UPDATE db.t SET n = n + 100 WHERE id < 3",
    "deletes": "DELETE FROM db.t WHERE id = 1",
}


@pytest.mark.parametrize("rival", RIVALS)
@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE db.t SET n = n + 1 WHERE id < 10",
        "DELETE FROM db.t WHERE id % 8 = 1",
        "INSERT INTO db.t SELECT max(id) + 1, 'next', count(*) FROM db.t",
        UPSERT,
    ],
    ids=["update", "delete", "insert", "merge"],
)
def test_an_overtaken_statement_runs_after_its_rival(calve, sql, create, style, rival, statement):
    table, model = create(range(5), properties=style), model_table()
    model.executemany("INSERT INTO db.t VALUES (?, ?, ?)", usual(range(5)))
    [(count,)] = model.execute(f"{RIVALS[rival]}; {statement}").fetchall()
    status, output = overtaken(
        calve, table, lambda: sql(RIVALS[rival]), "sql", statement, "--format", "csv"
    )
    assert status == 0, output
    assert sum(map(int, output.splitlines()[1].split(","))) == count
    assert_rows(table, rows_of(model))


def test_catching_up_with_an_append_gives_what_one_run_would(calve, sql, create):
    table = create(range(2))
    for statement in [
        "UPDATE db.t SET kind = now()",
        "UPDATE db.t SET kind = (SELECT random())",
        """MERGE INTO db.t USING (SELECT 1 id) USING (id) WHEN MATCHED THEN UPDATE SET kind = 'm'
           WHEN NOT MATCHED THEN ERROR WHEN NOT MATCHED BY SOURCE THEN UPDATE SET kind = 'm'""",
    ]:
        status, output = overtaken(
            calve, table, lambda: table.append(frame(usual([9]))), "sql", statement
        )
        assert status == 0, output
        assert sql("SELECT count(DISTINCT kind) FROM db.t") == [(1,)]


def test_a_transaction_with_a_setting_is_not_run_again(sql, create):
    create(range(2))
    rival = rival_frame(lambda: sql("UPDATE db.t SET n = 1"))
    script = "USE db; BEGIN; UPDATE t SET n = n + 1; FROM rival; USE memory; COMMIT"
    with pytest.raises(CalveError, match="nothing was committed"):
        sql(script, tables={"rival": rival})
    assert sql("SELECT max(n) FROM db.t") == [(1,)]


def test_a_table_that_a_transaction_leaves_as_it_is_counts_too(sql, create):
    first, second = create([1]), create([1], name="db.u")
    move = "BEGIN; DELETE FROM db.{} WHERE id = 7; INSERT INTO db.{} VALUES (7, 'b', 70)"
    rival = rival_frame(lambda: sql(move.format("u", "t") + "; COMMIT"))
    sql(move.format("t", "u") + "; FROM rival; COMMIT", tables={"rival": rival})
    assert_rows(first, usual([1]))
    assert_rows(second, usual([1, 7]))


def test_no_update_is_lost(sql, create, style):
    table = create(range(2), properties=style)
    merge = (
        "MERGE INTO db.t USING (SELECT 7 id) s USING (id) WHEN MATCHED THEN UPDATE SET n = n + 1"
    )
    scripts = [
        "UPDATE db.t SET n = n + 1 WHERE id = 0",
        "BEGIN; UPDATE db.t SET n = n + 1 WHERE id = 0; UPDATE db.t SET n = n - id % 7; END",
        f"{merge} WHEN NOT MATCHED THEN INSERT VALUES (7, 'c', 1)",
    ]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(sql, scripts * 8))
    assert_rows(table, [(0, "a", 16), (1, "b", 2), (7, "c", 8)])


def test_a_transaction_is_one_commit_over_several_tables(sql, create):
    first, second = create(range(2)), create(name="db.u")
    versions = len(first.metadata.metadata_log)
    move = "INSERT INTO db.u FROM db.t; DELETE FROM db.t; INSERT INTO db.t FROM db.u WHERE id = 1"
    sql(f"BEGIN; {move}; ROLLBACK")
    assert_rows(second, [])
    sql(f"BEGIN; {move}; COMMIT")
    assert_rows(first, usual([1]))
    assert_rows(second, usual([0, 1]))
    assert len(first.metadata.metadata_log) == versions + 1


def test_a_rival_on_one_table_holds_back_all_of_a_transaction(calve, sql, create):
    first, second = create(range(2)), create(name="db.u")
    script = "BEGIN; INSERT INTO db.u FROM db.t; UPDATE db.t SET n = 0; COMMIT"
    status, output = overtaken(calve, first, lambda: first.append(frame(usual([5]))), "sql", script)
    assert status == 0, output
    assert Counter(sql("FROM db.u")) == Counter(usual([0, 1, 5]))
    assert_rows(second, usual([0, 1, 5]))
    assert sql("SELECT count(*), max(n) FROM db.t") == [(3, 0)]


@pytest.mark.memory
def test_a_change_needs_less_memory_than_its_rows(calve):
    text = "repeat(md5(range::VARCHAR), 32)"
    calve.export(f"SELECT range AS id, {text} AS text FROM range(1000000)")
    assert calve.peak_bytes("sql", "UPDATE db.t SET id = -id") < 700 * 2**20
    [row] = calve.rows("sql", "SELECT min(id) AS least, sum(strlen(text)) AS bytes FROM db.t")
    assert row == {"least": -999999, "bytes": 1024 * 1000000}
