"""How closely `calve sync --cdc` follows PostgreSQL, and what one small commit costs it."""

import os
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psycopg2
from pyiceberg.manifest import ManifestContent
from pyiceberg.table import StaticTable

from bench.mirror import (
    NARROW_COLUMNS,
    ORDER_COLUMNS,
    Source,
    check_mirror,
    newest_version,
    seconds_and_peak_kib,
    serving,
    source_totals,
    sync_command,
)
from bench.workload import Data, peak_kib_of
from tests.services.postgres import Database

# Long enough for the first copy to be compacted while the changes go on.
ROWS, SECONDS, TRANSACTIONS_A_SECOND, CHANGES = 5_000_000, 240, 50, 200
PATIENCE_SECONDS = 120
KEYS = {"bigint": "n", "uuid": "md5(n::text)::uuid"}
SIZES = [("bigint", 10**7), ("bigint", 10**8), ("uuid", 10**6), ("uuid", 10**7)]
TURNS = 3


@contextmanager
def mirrored(data: Data, source: Source) -> Iterator[tuple[Database, Path]]:
    """The source and the lake after the first copy. They must be equal at the end."""
    with (
        TemporaryDirectory(dir=data.root) as directory,
        serving(Path(directory), source.create) as database,
    ):
        lake = Path(directory, "lake")
        seconds_and_peak_kib(sync_command(database, lake, "--cdc"))
        os.sync()
        yield database, lake
        check_mirror(lake, source_totals(database))


@contextmanager
def follower(database: Database, lake: Path) -> Iterator[subprocess.Popen[bytes]]:
    command = sync_command(database, lake, "--cdc", "--follow")
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as calve:
        try:
            yield calve
            calve.terminate()
            calve.wait(timeout=30)
        finally:
            calve.kill()


def wait_for_stream(database: Database) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    streams = "SELECT 1 FROM pg_stat_replication WHERE state IN ('catchup', 'streaming')"
    while not database.execute(streams):
        if time.monotonic() > deadline:
            raise RuntimeError("calve did not start to follow")
        time.sleep(0.05)


def write_steadily(database: Database, source: Source, transactions: int) -> list[float]:
    """The time of each commit."""
    commits, start = [], time.monotonic()
    with closing(psycopg2.connect(database.uri)) as connection:
        connection.autocommit = True
        for number in range(transactions):
            time.sleep(max(0, start + number / TRANSACTIONS_A_SECOND - time.monotonic()))
            connection.cursor().execute(source.transaction(number, CHANGES))
            commits.append(time.monotonic())
    return commits


def new_greatest_key(version: Path, known_manifests: set[str]) -> int:
    """From the bounds in new manifests alone, as a scan would take the cores from calve."""
    table, greatest = StaticTable.from_metadata(str(version)), 0
    snapshot, key = table.current_snapshot(), table.schema().find_field("id").field_id
    for manifest in snapshot.manifests(table.io) if snapshot else []:
        if (
            manifest.content is ManifestContent.DATA
            and manifest.manifest_path not in known_manifests
        ):
            known_manifests.add(manifest.manifest_path)
            for entry in manifest.fetch_manifest_entry(table.io):
                bound = int.from_bytes(entry.data_file.upper_bounds[key], "little")
                greatest = max(greatest, bound)
    return greatest


def watch(
    lake: Path, source: Source, transactions: int, calve: subprocess.Popen[bytes]
) -> list[float]:
    """The time at which each transaction's inserts were first in the table."""
    sightings: list[float] = []
    known_manifests: set[str] = set()
    last_version, start = None, time.monotonic()
    while len(sightings) < transactions:
        version, now = newest_version(lake, "t"), time.monotonic()
        if version != last_version:
            last_version = version
            seen = source.transactions_up_to(new_greatest_key(version, known_manifests), CHANGES)
            sightings += [now] * (seen - len(sightings))
        if calve.poll() is not None or now - (sightings or [start])[-1] > PATIENCE_SECONDS:
            raise RuntimeError(f"calve stopped following after {len(sightings)} transactions")
        time.sleep(0.025)
    return sightings


def delay(data: Data) -> None:
    source = Source(data.scaled(ROWS), ORDER_COLUMNS)
    transactions = data.scaled(SECONDS) * TRANSACTIONS_A_SECOND
    with mirrored(data, source) as (database, lake), ThreadPoolExecutor() as pool:
        with follower(database, lake) as calve:
            wait_for_stream(database)
            writer = pool.submit(write_steadily, database, source, transactions)
            sightings = watch(lake, source, transactions, calve)
            peak_kib = peak_kib_of(calve.pid)
        commits = writer.result()
    delays = sorted(seen - commit for seen, commit in zip(sightings, commits, strict=True))
    rate = (transactions - 1) * CHANGES / (commits[-1] - commits[0])
    print("| Changes a second | Median delay | 99th percentile | Maximum | Peak MiB | Goal |")
    print("|--:|--:|--:|--:|--:|---|")
    print(
        f"| {rate:.0f} | {median(delays):.2f} | {delays[len(delays) * 99 // 100]:.2f} "
        f"| {delays[-1]:.2f} | {peak_kib / 1024:.0f} | 99th percentile under 5 s, 1 GiB |"
    )


def commit_cost(data: Data) -> None:
    print("| Key | Rows | Seconds with no change | With 1,000 changes | Peak MiB |")
    print("|---|--:|--:|--:|--:|", flush=True)
    for key, rows in SIZES:
        source, idle, busy = Source(data.scaled(rows), NARROW_COLUMNS, KEYS[key]), [], []
        with mirrored(data, source) as (database, lake):
            command = sync_command(database, lake, "--cdc")
            for turn in range(TURNS):
                idle.append(seconds_and_peak_kib(command))
                database.execute(source.transaction(turn, 1_000))
                busy.append(seconds_and_peak_kib(command))
        seconds = " | ".join(f"{median(each for each, _ in runs):.2f}" for runs in (idle, busy))
        peak_kib = max(each for _, each in idle + busy)
        print(f"| {key} | {source.rows:,} | {seconds} | {peak_kib / 1024:.0f} |", flush=True)


REPORTS = {"sync-delay": delay, "sync-commit-cost": commit_cost}
