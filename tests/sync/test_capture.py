"""Change capture from a real PostgreSQL."""

import re
import shutil
from collections import Counter
from contextlib import closing
from dataclasses import replace
from random import Random
from uuid import uuid4

import psycopg2
import pytest
from support.random_changes import LARGE, TABLES, change_randomly, create_tables
from support.sources import wait_until
from support.syncing import Mirrors

FILLED = """CREATE TABLE t (id int PRIMARY KEY, v text);
            INSERT INTO t SELECT i, 'v' || i FROM generate_series(1, 100) i"""
CHANGE = """UPDATE t SET v = v || '+' WHERE id IN (10, 20);
            DELETE FROM t WHERE id = (SELECT min(id) FROM t)"""


@pytest.fixture
def captured(mirrors, run):
    run(FILLED)
    mirrors.sync("--cdc")
    return mirrors


def captured_in_encoding(calve, postgres, encoding):
    database = replace(postgres, name=f"db_{uuid4().hex}")
    postgres.execute(f"CREATE DATABASE {database.name} TEMPLATE template0 ENCODING {encoding}")
    mirrors = Mirrors(calve, database.uri, database)
    database.execute(FILLED)
    mirrors.sync("--cdc")
    return mirrors, database


def catch_up_by_the_log(mirrors):
    report = mirrors.sync("--cdc")
    assert "read again" not in mirrors.log
    return report


@pytest.mark.parametrize(("version", "kind"), [(2, "PARQUET"), (3, "PUFFIN")])
def test_changes_become_position_deletes_in_one_commit(mirrors, run, duck, version, kind):
    run(FILLED)
    mirrors.sync("--cdc", "--format-version", version)
    assert f"created the publication {mirrors.slot()}" in mirrors.log
    assert f"created the replication slot {mirrors.slot()}" in mirrors.log
    run(CHANGE)
    run("INSERT INTO t VALUES (200, 'a'); UPDATE t SET id = 201 WHERE id = 200")
    line = catch_up_by_the_log(mirrors)["t"]
    assert (line["added"], line["removed"], line["rows"]) == (3, 3, 100)
    assert "MiB of the source's log" in mirrors.log
    mirrors.assert_equal(duck=duck)
    deletes = {file for task in mirrors.table().scan().plan_files() for file in task.delete_files}
    assert [(file.content, file.file_format, file.record_count) for file in deletes] == [
        (1, kind, 3)
    ]
    assert catch_up_by_the_log(mirrors)["t"]["result"] == "unchanged"
    assert len(mirrors.table().snapshots()) == 2

    run("UPDATE t SET v = 'many' WHERE id < 50")
    catch_up_by_the_log(mirrors)
    summary = mirrors.table().current_snapshot().summary
    assert (summary["operation"].value, summary["total-delete-files"]) == ("replace", "0")
    run(CHANGE)
    catch_up_by_the_log(mirrors)
    mirrors.assert_equal(duck=duck)


@pytest.mark.parametrize("seed", range(4))
def test_random_changes(mirrors, duck, seed):
    random = Random(seed)
    create_tables(mirrors)
    options = ["--cdc", "--format-version", 2 + seed % 2, "--partition-by", "keyed=bucket(2, id)"]
    for _ in range(6):
        change_randomly(mirrors, random, 25, definitions=0.1 if seed < 2 else 0)
        mirrors.sync(*options)
        # Reading a table again would hide a fault in applying the log.
        assert seed < 2 or "read again" not in mirrors.log
        mirrors.assert_equal(*TABLES, duck=duck)


def test_a_large_value_that_an_update_leaves_out_is_kept(mirrors, run):
    run(f"""CREATE TABLE t (id int PRIMARY KEY, n int, a text NOT NULL, b text);
            INSERT INTO t SELECT i, 0, {LARGE.format("i")}, {LARGE.format("-i")}
            FROM generate_series(1, 9) i;
            CREATE TABLE large_key (k text PRIMARY KEY, n int);
            INSERT INTO large_key VALUES (left({LARGE.format(0)}, 2500), 0)""")
    mirrors.sync("--cdc")
    run(f"""UPDATE t SET n = 1; UPDATE t SET id = -id WHERE id < 4;
            UPDATE t SET b = 'short' WHERE id = -1;
            UPDATE t SET a = {LARGE.format(0)} WHERE id = 5; UPDATE t SET id = 1 WHERE id = 5;
            UPDATE large_key SET n = 1""")
    catch_up_by_the_log(mirrors)
    mirrors.assert_equal("t", "large_key")


@pytest.mark.memory
def test_a_transaction_larger_than_memory_is_one_snapshot(mirrors, run, duck):
    run("""CREATE TABLE t (id int PRIMARY KEY, n int, body text)""")
    mirrors.sync("--cdc")
    # It takes 1.2 GB to hold its rows, and the updates take their bodies from all over it.
    run("""INSERT INTO t SELECT i, 0, repeat(md5(i::text), 32000) FROM generate_series(1, 1200) i;
           UPDATE t SET n = 1 WHERE id % 3 = 0; DELETE FROM t WHERE id % 10 = 0 OR id < 100""")
    assert mirrors.calve.peak_bytes(*mirrors.command("--cdc")) < 2**30
    writes = [s for s in mirrors.table().snapshots() if s.summary["operation"].value != "replace"]
    assert len(writes) == 1
    query = "SELECT id, n, right(body, 32), length(body) FROM {} ORDER BY id"
    seen = duck.execute(query.format(f"iceberg_scan('{mirrors.calve.metadata_file()}')")).fetchall()
    assert seen == run(query.format("t"))


def test_tables_that_the_log_cannot_serve_are_compared_and_stay_writable(mirrors, run):
    run("""CREATE TABLE bare (id int, n int);
           CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE, n int);
           CREATE UNLOGGED TABLE unlogged (id int PRIMARY KEY, n int);
           CREATE TABLE derived (id int PRIMARY KEY, n int,
                                 twice int GENERATED ALWAYS AS (n * 2) STORED);
           CREATE TABLE indexed (id int NOT NULL UNIQUE, n int);
           ALTER TABLE indexed REPLICA IDENTITY USING INDEX indexed_id_key;
           CREATE TABLE heir () INHERITS (indexed);
           CREATE TABLE parted (id int, n int) PARTITION BY LIST (id);
           CREATE TABLE parted_1 PARTITION OF parted FOR VALUES IN (1);
           ALTER TABLE parted_1 REPLICA IDENTITY FULL""")
    names = ["bare", "deferred", "unlogged", "derived", "heir", "parted"]
    report = mirrors.sync("--cdc")
    assert report["bare"]["note"].startswith(
        "mirrored by comparison, as it has no replica identity"
    )
    assert "generated column twice" in report["derived"]["note"]
    assert sorted(run("SELECT tablename FROM pg_publication_tables")) == [
        ("indexed",),
        ("parted_1",),
    ]
    run("CREATE TABLE parted_2 PARTITION OF parted FOR VALUES IN (2)")
    for name in [*names, "indexed"]:
        run(f"INSERT INTO {name} VALUES (1, 1), (2, 2); UPDATE {name} SET n = 5 WHERE id = 2")
    mirrors.sync("--cdc")
    mirrors.assert_equal(*names)
    assert mirrors.rows("indexed") == Counter([(1, 1), (2, 5)])
    assert run("SELECT tablename FROM pg_publication_tables") == [("indexed",)]


@pytest.mark.parametrize(
    "change",
    [
        "ALTER TABLE t ADD flag int DEFAULT 3",
        "ALTER TABLE t ALTER v TYPE text USING upper(v)",
        "ALTER TABLE t DROP v, ADD v text DEFAULT 'anew'",
        "ALTER TYPE mood RENAME VALUE 'ok' TO 'fine'",
        "TRUNCATE t_1",
        "ALTER TABLE t DETACH PARTITION t_1",
        "ALTER TABLE t ATTACH PARTITION spare FOR VALUES IN (3)",
        "ALTER TABLE t RENAME TO old; ALTER TABLE spare RENAME TO t",
        "ALTER PUBLICATION {} DROP TABLE t_1; UPDATE t SET v = 'unseen';"
        "ALTER PUBLICATION {} ADD TABLE t_1",
        "DROP PUBLICATION {}; UPDATE t SET v = 'unseen'",
    ],
)
def test_changes_that_the_log_does_not_show(mirrors, run, change):
    run("""CREATE TYPE mood AS ENUM ('ok');
           CREATE TABLE t (id int PRIMARY KEY, v text, m mood) PARTITION BY LIST (id);
           CREATE TABLE t_1 PARTITION OF t FOR VALUES IN (1);
           CREATE TABLE t_2 PARTITION OF t FOR VALUES IN (2);
           CREATE TABLE spare (LIKE t INCLUDING ALL);
           INSERT INTO t VALUES (1, 'a', 'ok'), (2, 'b', 'ok');
           INSERT INTO spare VALUES (3, 'c')""")
    mirrors.sync("--cdc")
    run(change.replace("{}", mirrors.slot()))
    mirrors.sync("--cdc")
    mirrors.assert_equal()
    run("UPDATE t SET v = 'later'")
    catch_up_by_the_log(mirrors)
    mirrors.assert_equal()


@pytest.mark.parametrize(
    "loss",
    [
        "pg_drop_replication_slot('{0}')",
        "pg_drop_replication_slot('{0}'), pg_create_logical_replication_slot('{0}', 'pgoutput')",
        "pg_replication_slot_advance('{0}', pg_current_wal_lsn())",
    ],
)
def test_a_lost_slot_leads_to_a_new_copy(captured, run, loss):
    run(CHANGE)
    run(f"SELECT {loss.format(captured.slot())}")
    run(CHANGE)
    captured.sync("--cdc")
    assert "is read again: the replication slot" in captured.log
    captured.assert_equal()


def test_a_restored_warehouse_or_another_writer_leaves_no_gap(captured, run):
    calve = captured.calve
    backup = shutil.copytree(calve.warehouse, calve.directory / "backup")
    first = captured.table().current_snapshot().snapshot_id

    def restore():
        shutil.rmtree(calve.warehouse)
        backup.rename(calve.warehouse)

    def delete_and_hide_it():
        calve.run("delete", "db.t", "--filter", "id = 50")
        calve.run("maintain", "db.t", "--keep-snapshots", 1, "--older-than", "0s")

    for harm in [
        restore,
        lambda: calve.roll_back("db.t", "--snapshot", first),
        lambda: calve.run("sql", "INSERT INTO db.t VALUES (0, 'theirs')"),
        delete_and_hide_it,
        lambda: calve.run("alter", "db.t", "--drop", "v"),
        lambda: calve.run("drop", "db.t"),
    ]:
        run(CHANGE)
        catch_up_by_the_log(captured)
        harm()
        captured.sync("--cdc")
        captured.assert_equal()


def test_maintenance_comments_and_new_tables_need_no_new_copy(captured, run):
    run(CHANGE)
    captured.sync("--cdc")
    captured.calve.run("maintain", "db.t", "--keep-snapshots", 1, "--older-than", "0s")
    run(
        f"{CHANGE}; COMMENT ON COLUMN t.v IS 'New';"
        "CREATE TABLE u (LIKE t INCLUDING ALL); INSERT INTO u TABLE t"
    )
    catch_up_by_the_log(captured)
    captured.assert_equal("t", "u")
    assert captured.table().schema().find_field("v").doc == "New"


def test_a_table_that_was_left_out_of_a_run_misses_nothing(captured, run):
    run(f"{CHANGE}; CREATE TABLE u (id int PRIMARY KEY)")
    captured.sync("--cdc", "--table", "u")
    captured.sync("--cdc")
    captured.assert_equal()


def test_a_commit_that_was_not_flushed_is_caught_up_with(captured, run):
    run(f"SET synchronous_commit = off; {CHANGE}")
    catch_up_by_the_log(captured)
    captured.assert_equal()


def test_the_first_copy_waits_for_an_open_transaction_and_has_it_once(mirrors, run):
    run("CREATE TABLE t (id int); ALTER TABLE t REPLICA IDENTITY FULL")
    with closing(psycopg2.connect(mirrors.source)) as slow:
        slow.cursor().execute("INSERT INTO t VALUES (1)")
        with mirrors.calve.start(*mirrors.command("--cdc")) as process:
            wait_until(lambda: run("SELECT count(*) > 0 FROM pg_locks WHERE NOT granted")[0][0])
            slow.cursor().execute("INSERT INTO t VALUES (2)")
            slow.commit()
            assert process.wait() == 0
    catch_up_by_the_log(mirrors)
    assert mirrors.rows() == Counter([(1,), (2,)])


def test_missing_rights_are_named_with_their_remedies(mirrors, run):
    user, database = f"user_{mirrors.database.name}", mirrors.database.name
    run(f"""{FILLED}; CREATE ROLE {user} LOGIN PASSWORD '{mirrors.database.password}';
            GRANT SELECT ON t TO {user}""")
    mirrors.source = mirrors.source.replace("test:", f"{user}:")
    mirrors.sync("--cdc", status=1)
    assert f"ALTER ROLE {user} REPLICATION" in mirrors.log
    run(f"ALTER ROLE {user} REPLICATION")
    mirrors.sync("--cdc", status=1)
    assert "grant the user CREATE on the database" in mirrors.log
    run(f"GRANT CREATE ON DATABASE {database} TO {user}")
    note = mirrors.sync("--cdc", status=1)["t"]["note"]
    run(note.split("have an administrator run: ")[1])
    mirrors.sync("--cdc")
    mirrors.assert_equal()


def test_the_slot_and_the_publication_are_removed(captured, run):
    assert "--remove-slot" in captured.sync(status=1)["t"]["note"]
    slot = captured.slot()
    captured.sync("--remove-slot")
    assert f"removed the replication slot and the publication {slot}" in captured.log
    assert (
        run(
            f"SELECT 1 FROM pg_replication_slots WHERE slot_name = '{slot}' "
            "UNION SELECT 1 FROM pg_publication"
        )
        == []
    )
    for way in [[], ["--cdc"]]:
        run(CHANGE)
        captured.sync(*way)
        captured.assert_equal()


def test_one_restored_mirror_is_read_again_and_a_quiet_one_is_not(captured, run):
    calve = captured.calve
    run("CREATE TABLE u (LIKE t INCLUDING ALL); CREATE TABLE quiet (id int PRIMARY KEY)")
    captured.sync("--cdc")
    backup = shutil.copytree(calve.location(), calve.directory / "backup")
    run(f"{CHANGE}; INSERT INTO u TABLE t")
    catch_up_by_the_log(captured)
    shutil.rmtree(calve.location())
    backup.rename(calve.location())
    captured.sync("--cdc")
    assert re.findall("table '(.*)' is read again", captured.log) == ["t"]
    captured.assert_equal("t", "u")


def test_a_change_that_the_source_cannot_send_does_not_block_the_log(calve, postgres):
    mirrors, database = captured_in_encoding(calve, postgres, "WIN1252")
    database.execute(f"INSERT INTO t VALUES (0, chr(129)); {CHANGE}")
    mirrors.sync("--cdc")
    assert "no equivalent in encoding" in mirrors.log
    database.execute(CHANGE)
    catch_up_by_the_log(mirrors)
    mirrors.assert_equal()
    mirrors.sync("--remove-slot")


@pytest.mark.parametrize("change", ["SET TABLE t WHERE (id < 10)", "SET (publish = 'insert')"])
def test_a_publication_that_leaves_out_changes_is_refused(captured, run, change):
    run(f"ALTER PUBLICATION {captured.slot()} {change}")
    captured.sync("--cdc", status=1)
    assert "leaves out some changes" in captured.log


def test_no_slot_is_made_if_no_table_needs_one(mirrors, run):
    run("CREATE TABLE t AS SELECT 1 AS id")
    mirrors.sync("--cdc")
    assert mirrors.log == ""
    mirrors.assert_equal()


def test_a_cursor_does_not_stand_in_for_reading_a_table_again(mirrors, run):
    run(FILLED)
    mirrors.sync("--cdc", "--cursor", "id")
    run("TRUNCATE t; INSERT INTO t SELECT i, 'new' FROM generate_series(1, 100) i")
    mirrors.sync("--cdc", "--cursor", "id")
    mirrors.assert_equal()


def test_changes_are_not_applied_by_a_key_that_was_not_unique_then(mirrors, run):
    run(f"{FILLED}; ALTER TABLE t REPLICA IDENTITY FULL")
    mirrors.sync("--cdc")
    run("""ALTER TABLE t DROP CONSTRAINT t_pkey; INSERT INTO t VALUES (1, 'twin');
           DELETE FROM t WHERE v = 'v1'; ALTER TABLE t ADD PRIMARY KEY (id)""")
    mirrors.sync("--cdc")
    mirrors.assert_equal()


def test_a_table_that_keeps_failing_does_not_hold_the_slot(calve, postgres):
    mirrors, database = captured_in_encoding(calve, postgres, "SQL_ASCII")
    database.execute("INSERT INTO t VALUES (0, chr(255))")
    [(end,)] = database.execute("SELECT pg_current_wal_lsn()")
    assert "invalid byte sequence" in mirrors.sync("--cdc", status=1)["t"]["note"]
    assert mirrors.slot(f"confirmed_flush_lsn >= '{end}'")
    mirrors.sync("--remove-slot")
