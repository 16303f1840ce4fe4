"""A sync that reads only newer rows."""

from contextlib import closing
from random import Random

import psycopg2
import pytest

CURSOR = ["--cursor", "at"]


@pytest.fixture(autouse=True)
def table(mirrors, run):
    run("""CREATE TABLE t (id int PRIMARY KEY, v int, at timestamptz DEFAULT now());
           INSERT INTO t SELECT i, 0, '2026-01-01'::date + i FROM generate_series(1, 100) i""")
    mirrors.sync(*CURSOR)


def test_older_rows_are_not_read_and_deletes_are_found(mirrors, run):
    run("""UPDATE t SET v = 1 WHERE id = 5; UPDATE t SET v = 2, at = now() WHERE id = 6;
           DELETE FROM t WHERE id = 7; INSERT INTO t VALUES (0, 0, NULL), (101, 0, now())""")
    assert mirrors.counts(*CURSOR) == (3, 2)
    # Its cursor has not moved, so only a full comparison sees the change to row 5.
    assert [line["row"] for line in mirrors.lines("--verify", status=1)] == ["id = 5"]
    assert mirrors.counts() == (1, 1)
    before = mirrors.calve.metadata_file()
    assert mirrors.counts(*CURSOR) == (0, 0)
    assert mirrors.calve.metadata_file() == before


def test_a_transaction_that_commits_late_is_not_missed(mirrors, run):
    with closing(psycopg2.connect(mirrors.source)) as slow:
        slow.cursor().execute(
            "UPDATE t SET v = 1, at = now() WHERE id = 1; INSERT INTO t VALUES (0)"
        )
        run("UPDATE t SET v = 2, at = now() + '1 day' WHERE id = 2")
        assert mirrors.counts(*CURSOR) == (1, 1)
        slow.commit()
    assert mirrors.counts(*CURSOR) == (2, 1)
    mirrors.assert_equal()


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE t SET v = 1 WHERE id = 100",
        "ALTER TABLE t ADD flag int DEFAULT 1",
        "ALTER TABLE t ALTER v TYPE int USING id",
        "UPDATE t SET at = 'infinity' WHERE id = 1",
        "TRUNCATE t",
    ],
)
def test_changes_that_move_no_cursor_past_the_last(mirrors, run, change):
    run(change)
    mirrors.sync(*CURSOR)
    mirrors.sync("--verify")


def test_rows_that_another_writer_changed_are_mended(mirrors):
    mirrors.calve.run("sql", "UPDATE db.t SET v = 9 WHERE id = 3")
    assert mirrors.counts(*CURSOR) == (1, 1)
    mirrors.assert_equal()


def test_a_table_without_the_cursor_or_a_key_is_read_in_full(mirrors, run):
    run("CREATE TABLE bare AS TABLE t; CREATE TABLE plain (id int PRIMARY KEY, at text)")
    mirrors.sync(*CURSOR)
    run("UPDATE bare SET v = 1 WHERE id = 1")
    report = mirrors.sync(*CURSOR)
    assert report["bare"]["note"] == "read in full, as it has no key"
    assert report["plain"]["note"].startswith("read in full, as it has no time")
    mirrors.assert_equal("bare")


def test_random_changes_with_cursors_in_any_order(mirrors, run):
    random = Random(0)
    for _ in range(12):
        for _ in range(random.randrange(5)):
            id_ = random.randrange(130)
            at = f"'2026-01-01'::timestamptz + '{random.random() * 200} days'"
            upsert = f"""INSERT INTO t VALUES ({id_}, 0, {random.choice([at, at, "NULL"])})
                         ON CONFLICT (id) DO UPDATE SET v = t.v + 1, at = excluded.at"""
            run(random.choice([upsert, upsert, f"DELETE FROM t WHERE id = {id_}"]))
        mirrors.sync(*CURSOR)
        mirrors.assert_equal()
