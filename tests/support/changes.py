"""Small tables to change, and what calve, PyIceberg and DuckDB each make of them."""

import sqlite3
import time
from collections import Counter
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path

import pyarrow as pa
from pyiceberg.table import StaticTable

from support.peers import connect_duckdb

COLUMNS = pa.schema({"id": pa.int64(), "kind": pa.string(), "n": pa.int32()})
MERGE_ON_READ = dict.fromkeys(
    ["write.delete.mode", "write.update.mode", "write.merge.mode"], "merge-on-read"
)
STYLES = {
    "rewrites-v2": {},
    "rewrites-v3": {"format-version": "3"},
    "position-deletes": MERGE_ON_READ,
    "deletion-vectors": MERGE_ON_READ | {"format-version": "3"},
}
EVERYTHING = {"older_than": "0s", "orphans_older_than": "0s"}
EVERYTHING_FLAGS = ["--older-than", "0s", "--orphans-older-than", "0s"]

duck = cache(connect_duckdb)


def usual(ids):
    return [(n, "ab"[n % 2], n * 10) for n in ids]


def frame(rows):
    return pa.Table.from_pylist([dict(zip(COLUMNS.names, r, strict=True)) for r in rows], COLUMNS)


def tuples(rows):
    return Counter(zip(*(column.to_pylist() for column in rows.columns), strict=True))


def peer(table):
    return StaticTable.from_metadata(table.metadata_location)


def read_with_calve(table, snapshot_id=None):
    return table.scan(snapshot_id=snapshot_id).to_arrow()


def read_with_pyiceberg(table, snapshot_id=None):
    return peer(table).scan(snapshot_id=snapshot_id).to_arrow()


def read_with_duckdb(table, snapshot_id=None):
    at = "" if snapshot_id is None else f", snapshot_from_id = {snapshot_id}"
    return duck().sql(f"FROM iceberg_scan('{table.metadata_location}'{at})").to_arrow_table()


READERS = (read_with_calve, read_with_pyiceberg, read_with_duckdb)


def assert_rows(table, expected, snapshot_id=None, readers=READERS):
    table.refresh()
    for read in readers:
        assert tuples(read(table, snapshot_id)) == Counter(expected), read.__name__


def head(table):
    return table.refresh().current_snapshot().snapshot_id


def lineage(table):
    """By id: the row's id, and the sequence number of its last change."""
    columns = ("id", "_row_id", "_last_updated_sequence_number")
    rows = tuples(table.refresh().scan(selected_fields=columns).to_arrow())
    return {key: (row_id, changed) for key, row_id, changed in rows}


def local(location):
    return Path(location.removeprefix("file://"))


def live_files(table, snapshot=None):
    """The data and delete files of a snapshot, by PyIceberg's reading."""
    theirs = peer(table.refresh())
    manifests = (snapshot or theirs.current_snapshot()).manifests(theirs.io)
    return [entry.data_file for m in manifests for entry in m.fetch_manifest_entry(theirs.io)]


def data_paths(table):
    return {local(file.file_path) for file in live_files(table) if file.content == 0}


def reached(table):
    """All files that the table's metadata leads to, by PyIceberg's reading."""
    theirs = peer(table.refresh())
    files = {table.metadata_location, *(e.metadata_file for e in theirs.metadata.metadata_log)}
    files |= {snapshot.manifest_list for snapshot in theirs.snapshots()}
    listed = {m.manifest_path: m for s in theirs.snapshots() for m in s.manifests(theirs.io)}
    for path, manifest in listed.items():
        files |= {path, *(e.data_file.file_path for e in manifest.fetch_manifest_entry(theirs.io))}
    return set(map(local, files))


def stored(table):
    files = local(table.location()).rglob("*")
    return {path for path in files if path.is_file() and path.name != "version-hint.text"}


def report(rows):
    """The figures of a maintenance's report, by what they count."""
    return {row["what"]: (row["before"], row["after"]) for row in rows}


def overtaken(calve, table, rival, *arguments):
    """Runs a command that does all its work, and then finds that `rival()` has committed first.

    The rival's commits are made beforehand, and held back in an open transaction of the catalog.
    """
    before = table.refresh().metadata_location
    rival()
    after = table.refresh().metadata_location
    versions = set(local(after).parent.glob("*.metadata.json"))
    point_at = "UPDATE iceberg_tables SET metadata_location = ? WHERE table_name = 't'"
    with closing(sqlite3.connect(calve.directory / "catalog.db")) as database:
        with database:
            database.execute(point_at, [before])
        database.execute(point_at, [after])
        with running(calve, *arguments) as process:
            wait_until(lambda: set(local(after).parent.glob("*.metadata.json")) - versions, process)
            database.commit()
            output, errors = process.communicate(timeout=60)
    return process.returncode, (output + errors).decode()


@contextmanager
def running(calve, *arguments):
    with calve.start(*arguments) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition, process):
    deadline = time.monotonic() + 60
    while not condition():
        assert process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.002)
