"""A PostgreSQL source that changes, and the ways to make and check its mirror."""

import re
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.peers import connect_duckdb
from bench.workload import CALVE
from tests.services.postgres import SETTINGS, Database, Server
from tests.services.process import PREFIX

NAMESPACE = "mirror"
# No vacuum or checkpoint is to start on some contender's clock.
TUNING = {
    "shared_buffers": "1GB",
    "maintenance_work_mem": "1GB",
    "max_wal_size": "32GB",
    "checkpoint_timeout": "1d",
    "autovacuum": "off",
}
# A prime. Its multiples, modulo the number of rows, hit each row once and far from the last.
STRIDE = 2_654_435_761
# A child's peak memory starts at that of its parent, so the parent is a small one.
STOPWATCH = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print("", time.perf_counter() - start, usage.ru_maxrss)
sys.exit(status != 0)
"""
ORDER_COLUMNS = """
    (n * 7919 % 1000000)::int customer,
    (ARRAY['open', 'paid', 'shipped', 'returned'])[n % 4 + 1] status,
    (n * 104729 % 5000000 / 100.0)::numeric(12, 2) amount,
    date '2020-01-01' + (n / 3000)::int ordered_on,
    timestamptz '2020-01-01Z' + n * interval '28.7 seconds' changed_at,
    n % 7 = 0 is_gift,
    md5(n::text) note"""
NARROW_COLUMNS = "(n * 104729 % 5000000)::int amount"


@dataclass(frozen=True)
class Source:
    """The table `t`. Its key and other columns are expressions of the row's number, `n`."""

    rows: int
    columns: str
    key: str = "n"

    def select(self, start: int, count: int) -> str:
        # In FROM, generate_series would first spill all its numbers to disk.
        numbers = f"SELECT generate_series({start}::bigint, {start + count - 1}) n"
        return f"SELECT {self.key} id, {self.columns} FROM ({numbers}) numbers"

    def create(self, database: Database) -> None:
        database.execute(f"CREATE TABLE t AS {self.select(0, self.rows)}")
        database.execute("ALTER TABLE t ADD PRIMARY KEY (id); ANALYZE t")

    def scattered(self, start: int, count: int) -> str:
        series = f"generate_series({start}::bigint, {start + count - 1}) k"
        numbers = f"SELECT k * {STRIDE} % {self.rows} n FROM {series}"
        return f"id = ANY(ARRAY(SELECT {self.key} FROM ({numbers}) numbers))"

    def transaction(self, number: int, changes: int) -> str:
        """Two fifths inserts, two fifths updates and a fifth deletes. No row is changed twice."""
        fifth = changes // 5
        hit = 3 * fifth * number
        return f"""
            INSERT INTO t {self.select(self.rows + 2 * fifth * number, 2 * fifth)};
            UPDATE t SET amount = amount + 1 WHERE {self.scattered(hit, 2 * fifth)};
            DELETE FROM t WHERE {self.scattered(hit + 2 * fifth, fifth)}"""

    def transactions_up_to(self, key: int, changes: int) -> int:
        """How many transactions a table has had whose greatest number is `key`."""
        return (key + 1 - self.rows) // (2 * (changes // 5))


@contextmanager
def serving(directory: Path, fill: Callable[[Database], None]) -> Iterator[Database]:
    """A server that was filled without a write-ahead log, which is faster."""
    with Server(directory, PREFIX, **TUNING, wal_level="minimal", max_wal_senders=0) as server:
        fill(server.database)
        server.settings |= SETTINGS
        server.restart()
        yield server.database


def sync_command(database: Database, lake: Path, *options: str) -> list[str]:
    return [CALVE, "sync", database.uri, "--to", NAMESPACE, "--catalog", str(lake), *options]


def seconds_and_peak_kib(command: Sequence[object]) -> tuple[float, int]:
    output = subprocess.check_output([sys.executable, "-SIc", STOPWATCH, *map(str, command)])
    seconds, peak_kib = output.split()[-2:]
    return float(seconds), int(peak_kib)


def newest_version(lake: Path, table: str) -> Path:
    versions = (lake / NAMESPACE / table / "metadata").glob("*.metadata.json")
    return max(versions, key=lambda path: int(re.findall(r"\d+", path.name)[0]))


def count_and_sum(rows: list[tuple[Any, ...]]) -> tuple[int, int]:
    ((count, total),) = rows
    return count, int(total * 100)


def source_totals(database: Database, table: str = "t", column: str = "amount") -> tuple[int, int]:
    return count_and_sum(database.execute(f"SELECT count(*), sum({column}) FROM {table}"))


def check_mirror(
    lake: Path, expected: tuple[int, int], table: str = "t", column: str = "amount"
) -> int:
    """The number of rows, if DuckDB finds the count and sum that the source has."""
    scan = f"iceberg_scan('{newest_version(lake, table)}')"
    with connect_duckdb("avro", "iceberg") as duck:
        found = count_and_sum(duck.sql(f"SELECT count(*), sum({column}) FROM {scan}").fetchall())
    if found != expected:
        raise RuntimeError(f"the mirror of {table} has the count and sum {found}, not {expected}")
    return found[0]
