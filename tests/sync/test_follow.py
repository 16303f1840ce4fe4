"""Change capture as a service, with kills and restarts of either side."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from random import Random

import psycopg2
import pytest
from services.postgres import Server
from support.random_changes import TABLES, change_randomly, create_tables
from support.sources import wait_until
from support.syncing import Mirrors

ACCOUNTS = """CREATE TABLE t (id int PRIMARY KEY, balance int);
              INSERT INTO t SELECT i, 0 FROM generate_series(1, {}) i"""


@contextmanager
def meanwhile(work):
    """Repeats the work on another thread, also while the source is down."""
    done = threading.Event()

    def repeat():
        while not done.wait(0.005):
            with suppress(psycopg2.OperationalError, psycopg2.InterfaceError):
                work()

    with ThreadPoolExecutor(1) as pool:
        outcome = pool.submit(repeat)
        try:
            yield
        finally:
            done.set()
        outcome.result()


@pytest.fixture
def server(tmp_path):
    (tmp_path / "postgres").mkdir()
    with Server(tmp_path / "postgres") as own:
        yield own


def test_it_follows_rows_definitions_and_new_tables(mirrors, run):
    run(ACCOUNTS.format(10))
    with mirrors.following("--cdc") as service:
        service.wait_for("ok")
        run("UPDATE t SET balance = 1 WHERE id < 3")
        wait_until(lambda: service.metric('rows_removed_total{table="t"}') == 2)
        mirrors.assert_equal()
        run("ALTER TABLE t ADD flag int DEFAULT 1; CREATE TABLE bare AS SELECT 1 AS id")
        wait_until(lambda: mirrors.is_equal() and mirrors.is_equal("bare"))
        run("DELETE FROM t WHERE id = 1; UPDATE bare SET id = 2")
        wait_until(lambda: mirrors.is_equal() and mirrors.is_equal("bare"))
        health = service.health()
        assert (health["status"], health["tables"]["bare"]["rows"]) == ("ok", 1)
        assert service.metric("slot_bytes") >= 0
    assert any("mirrored by comparison" in line for line in service.log)


def test_a_second_process_is_refused(mirrors, run):
    run(ACCOUNTS.format(10))
    with mirrors.following("--cdc") as service:
        service.wait_for("ok")
        rivals = [["--cdc"], ["--cdc", "--follow"], ["--remove-slot"]]
        with ThreadPoolExecutor() as pool:
            for result in pool.map(
                lambda way: mirrors.calve.attempt(*mirrors.command(*way)), rivals
            ):
                assert result.returncode == 1
                assert "another process is syncing to 'db'" in result.stderr
        run("DELETE FROM t WHERE id = 1")
        wait_until(mirrors.is_equal)


def test_the_slot_moves_on_while_its_tables_are_quiet(mirrors, run):
    def write_elsewhere():
        run("INSERT INTO other.busy SELECT generate_series(1, 1000)")
        [(end,)] = run("SELECT pg_current_wal_lsn()")
        return lambda: mirrors.slot(f"confirmed_flush_lsn >= '{end}'")

    run(f"{ACCOUNTS.format(10)}; CREATE SCHEMA other; CREATE TABLE other.busy (id int)")
    mirrors.sync("--cdc")
    has_moved = write_elsewhere()
    mirrors.sync("--cdc")
    assert has_moved()
    with mirrors.following("--cdc") as service:
        service.wait_for("ok")
        wait_until(write_elsewhere())
    mirrors.sync("--cdc")
    assert "read again" not in mirrors.log
    assert len(mirrors.table().snapshots()) == 1


@pytest.mark.parametrize("key", ["", "ALTER TABLE t DROP CONSTRAINT t_pkey, REPLICA IDENTITY FULL"])
def test_upkeep_compacts_beside_changes_and_no_snapshot_has_half_a_transaction(
    mirrors, run, duck, key
):
    random, rows = Random(0), 200_000
    run(f"{ACCOUNTS.format(rows)}; {key}; CREATE INDEX ON t (id)")

    def transfer():
        first = random.randrange(1, rows - 2000)
        run(f"""UPDATE t SET balance = balance + 1 WHERE id BETWEEN {first} AND {first + 499};
                UPDATE t SET balance = balance - 500 WHERE id = {first + 1000}""")

    def has_rewritten_the_copy():
        summaries = [snapshot.summary for snapshot in mirrors.table().snapshots()]
        return any(
            s["operation"].value == "replace" and int(s["added-records"]) > rows / 2
            for s in summaries
        )

    with mirrors.following("--cdc") as service:
        service.wait_for("ok")
        with meanwhile(transfer):
            wait_until(lambda: time.sleep(0.5) or has_rewritten_the_copy())
    assert not any("read again" in line or "put off" in line for line in service.log)
    mirrors.sync("--cdc")
    mirrors.assert_equal()
    table = f"'{mirrors.calve.metadata_file()}'"
    for snapshot in mirrors.table().snapshots():
        scan = f"iceberg_scan({table}, snapshot_from_id = {snapshot.snapshot_id})"
        assert duck.execute(f"SELECT count(*), sum(balance) FROM {scan}").fetchall() == [(rows, 0)]


@pytest.mark.parametrize("seed", range(2))
def test_kills_and_restarts_of_either_side_lose_and_double_nothing(calve, server, duck, seed):
    mirrors, random, writes = (
        Mirrors(calve, server.database.uri, server.database),
        Random(seed),
        Random(seed),
    )
    create_tables(mirrors)
    log = []
    with meanwhile(lambda: change_randomly(mirrors, writes, 1, definitions=0.02 * seed)):
        for _ in range(10):
            with mirrors.following("--cdc", "--format-version", 2 + seed) as service:
                time.sleep(random.random())
                if random.random() < 0.3:
                    server.restart(crash=random.random() < 0.5)
                    time.sleep(random.random())
                service.kill()
            log += service.log
    mirrors.sync("--cdc")
    assert seed > 0 or "read again" not in "".join([*log, mirrors.log])
    mirrors.assert_equal(*TABLES, duck=duck)


def test_it_lets_the_source_stop_and_reconnects(calve, server):
    mirrors = Mirrors(calve, server.database.uri, server.database)
    server.database.execute(ACCOUNTS.format(10))
    with mirrors.following("--cdc", interval=3600) as service:
        service.wait_for("ok")
        server.database.execute("DELETE FROM t WHERE id = 1")
        wait_until(lambda: service.metric("lag_seconds") > 0)
        server.stop()
        service.wait_for("retrying")
        assert (service.health()["status"], service.metric("healthy")) == ("failing", 0)
        server.start()
        service.wait_for("ok")
    mirrors.sync("--cdc")
    mirrors.assert_equal()


def test_a_slot_that_the_source_has_given_up_and_a_missing_wal_level(calve, server):
    mirrors, run = Mirrors(calve, server.database.uri, server.database), server.database.execute
    server.settings |= {"max_slot_wal_keep_size": "1MB"}
    server.restart()
    run(ACCOUNTS.format(10))
    mirrors.sync("--cdc")
    while mirrors.slot("wal_status") != "lost":
        for statement in [
            "UPDATE t SET balance = balance + 1",
            "SELECT pg_switch_wal()",
            "CHECKPOINT",
        ]:
            run(statement)
    mirrors.sync("--cdc")
    assert "is lost" in mirrors.log
    mirrors.assert_equal()
    mirrors.sync("--remove-slot")
    server.settings |= {"wal_level": "replica"}
    server.restart()
    calve.refuses(*mirrors.command("--cdc"), saying=["ALTER SYSTEM SET wal_level = logical"])


def test_a_transaction_with_a_new_partition_is_not_half_visible(mirrors, run):
    run("""CREATE TABLE t (id int PRIMARY KEY, balance int) PARTITION BY LIST (id);
           CREATE TABLE t_1 PARTITION OF t FOR VALUES IN (1); INSERT INTO t VALUES (1, 0)""")
    with mirrors.following("--cdc") as service:
        service.wait_for("ok")
        run("CREATE TABLE t_2 PARTITION OF t FOR VALUES IN (2)")
        run("UPDATE t SET balance = -40; INSERT INTO t VALUES (2, 40)")
        wait_until(mirrors.is_equal)
    assert len(mirrors.table().snapshots()) == 2


def test_a_table_that_is_truncated_all_the_time_does_not_hold_the_slot(mirrors, run):
    run(f"{ACCOUNTS.format(10)}; CREATE TABLE staging (id int PRIMARY KEY)")
    with (
        mirrors.following("--cdc") as service,
        meanwhile(lambda: time.sleep(0.1) or run("TRUNCATE staging")),
    ):
        wait_until(mirrors.is_equal)
        run("DELETE FROM t WHERE id = 1")
        [(end,)] = run("SELECT pg_current_wal_lsn()")
        wait_until(lambda: mirrors.slot(f"confirmed_flush_lsn >= '{end}'"))
        mirrors.assert_equal()
    assert not any("table 't' is read again" in line for line in service.log)


def test_another_server_cannot_take_the_mirrors_of_its_namesake(mirrors, run, server):
    run(ACCOUNTS.format(10))
    mirrors.sync()
    server.database.execute(f"CREATE DATABASE {mirrors.database.name}")
    staging = replace(server.database, name=mirrors.database.name)
    staging.execute(ACCOUNTS.format(1))
    other = Mirrors(mirrors.calve, staging.uri, staging)
    for way in [[], ["--cdc"]]:
        assert "of another server" in other.sync(*way, status=1)["t"]["note"]
    mirrors.assert_equal()
    assert other.counts("--adopt") == (0, 9)
