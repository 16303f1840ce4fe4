"""The contract of an append: its reply, its key, and what it does to a table."""

import json
import random
import re
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest
from pyiceberg.partitioning import PartitionField, PartitionSpec
from pyiceberg.schema import Schema
from pyiceberg.transforms import BucketTransform
from pyiceberg.types import LongType, NestedField, StringType
from support.appends import append, attempt, lines, refusal, types


def test_replies_to_a_first_write_a_second_and_a_replay(calve):
    _, reply = attempt(calve, [{"id": 1}, {"id": 2}], "--write-key", "a", "--function-id", "f7")
    snapshot = calve.pyiceberg().current_snapshot()
    assert snapshot.summary["maestrohub.write-key"] == "a"
    assert reply["result"] == {
        "table": "db.t",
        "committed": True,
        "created": True,
        "snapshotId": str(snapshot.snapshot_id),
        "sequenceNumber": 1,
        "rowsWritten": 2,
        "dataFiles": 1,
        "bytesWritten": calve.data_files()[0].stat().st_size,
        "parseFailures": 0,
        "snapshots": 1,
    }
    about = reply["_metadata"]
    assert list(about) == ["success", "functionId", "durationMs", "timestamp"]
    assert (about["success"], about["functionId"]) == (True, "f7")
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", about["timestamp"])

    second = append(calve, [{"id": 3}])
    assert (second["created"], second["sequenceNumber"], second["snapshots"]) == (False, 2, 2)
    assert append(calve, [{"id": 1}, {"id": 2}], "--write-key", "a") == {
        "table": "db.t",
        "committed": True,
        "created": False,
        "snapshotId": str(snapshot.snapshot_id),
        "sequenceNumber": 1,
        "rowsWritten": 0,
        "parseFailures": 0,
        "snapshots": 2,
        "alreadyCommitted": True,
    }
    append(calve, [{"id": 3}])
    assert calve.ids() == [1, 2, 3, 3]


@pytest.mark.parametrize("text", ["", "[]", " \r\n", "\ufeff[ ]\n[]"])
def test_no_rows_commit_nothing(calve, text):
    assert append(calve, text) == {
        "table": "db.t",
        "committed": False,
        "rowsWritten": 0,
        "parseFailures": 0,
    }
    assert not calve.location().exists()


def test_warns_past_ten_thousand_snapshots(calve):
    append(calve, [{"id": 0}])
    metadata = calve.metadata()
    older = [metadata["snapshots"][0] | {"snapshot-id": n} for n in range(1, 9999)]
    metadata["snapshots"][:0] = older
    calve.metadata_file().write_text(json.dumps(metadata))
    assert "warning" not in append(calve, [{"id": 1}])
    assert "expire" in append(calve, [{"id": 2}])["warning"]


def test_counts_logs_and_keeps_what_is_lost(calve):
    append(calve, [{"id": 0, "v": 0.5, "at": {"x": 1}}])
    lossy = [
        {"id": 1, "v": "ERR"},
        {"id": 2, "v": "bad", "unit": "°C"},
        {"id": 3, "unit": "K", "at": {"x": "far", "y": 1}},
    ]
    rows = json.dumps([*lossy, {"id": 4, "v": "2.5"}], indent=2)
    done, reply = attempt(calve, rows, "--rejects", "lost.jsonl")
    assert reply["result"]["parseFailures"] == 3
    assert reply["result"]["ignoredFields"] == ["unit", "at.y"]
    assert [done.stderr.count(f"'{name}'") for name in ["v", "unit", "at.x", "at.y"]] == [1] * 4
    kept = (calve.directory / "lost.jsonl").read_text().splitlines()
    assert [json.loads(row) for row in kept] == lossy
    assert calve.scan().sort_by("id")["v"].to_pylist() == [0.5, None, None, None, 2.5]


def test_strict_refuses_the_batch(calve):
    append(calve, [{"id": 0}], "--columns", "id long")
    message = refusal(calve, [{"id": 1}, {"id": 2.7}], "--strict", "--rejects", "lost.jsonl")
    assert all(word in message for word in ["line 2", "2.7", "'id'", "long"])
    assert calve.ids() == [0]
    assert len(calve.data_files()) == 1


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ('{"id": 1, "id": 2}', "twice"),
        ('{"id": 1, "m": {"5": 1, "5": 2}}', "twice"),
        ('{"id": 1, "m": {"five": 1}}', "key of the map"),
        ('{"id": 1, "": 2}', "no name"),
    ],
)
def test_a_strict_append_that_evolves_leaves_no_field_out(calve, row, cause):
    append(calve, [{"id": 0}], "--columns", "id long, m map<int, long>")
    assert cause in refusal(calve, row, "--strict", "--evolve")
    append(calve, [{"id": 3, "a": None, "b": [], "c": {}}], "--strict", "--evolve")
    assert calve.ids() == [0, 3]


def test_evolves_at_any_depth_in_the_same_commit(calve):
    append(calve, [{"id": 0, "at": {"x": 1}, "parts": [{"a": 1}]}])
    row = {"ID": 1, "at": {"y": "n"}, "parts": [{"b": True}], "row": 2, "price": "1.50"}
    result = append(calve, [row], "--evolve", "--columns", "price decimal(6,2)")
    assert "ignoredFields" not in result
    assert types(calve) == {
        "id": "long",
        "at": "struct<x: long, y: string>",
        "parts": "list<struct<a: long, b: boolean>>",
        "#row": "long",
        "price": "decimal(6, 2)",
    }
    assert calve.metadata_file().name == "v2.metadata.json"
    append(calve, [{"id": 2, "#row": 3}, {"id": 3, "row": 4}])
    read = calve.pyiceberg().scan().to_arrow().sort_by("id")
    assert read["#row"].to_pylist() == [None, 2, 3, 4]
    assert read["parts"].to_pylist()[:2] == [[{"a": 1, "b": None}], [{"a": None, "b": True}]]


@pytest.mark.parametrize(
    ("by", "files"), [("hour", 4), (None, 3), ("month", 2), ("year", 1), ("identity", 5)]
)
def test_partitions_a_new_table(calve, by, files):
    times = ["01-01T00:00", "01-01T00:01", "01-01T01:00", "01-02T00:00", "02-01T00:00"]
    flags = ["--partition-column", "ts", *(["--partition-by", by] if by else [])]
    assert append(calve, [{"ts": f"2026-{t}:00Z"} for t in times], *flags)["dataFiles"] == files
    assert str(calve.pyiceberg().spec().fields[0].transform) == (by or "day")


def test_keeps_another_engines_schema_partitioning_defaults_and_properties(calve, shared_catalog):
    table = shared_catalog.create_table(
        "db.t",
        Schema(
            NestedField(1, "id", LongType(), required=True),
            NestedField(2, "unit", StringType()),
        ),
        partition_spec=PartitionSpec(PartitionField(1, 1000, BucketTransform(4), "spread")),
        properties={"owner": "plant", "write.parquet.compression-codec": "snappy"},
    )
    # PyIceberg drops a default when it creates a table.
    path = Path(table.metadata_location.removeprefix("file://"))
    metadata = json.loads(path.read_text())
    metadata["schemas"][0]["fields"][1]["write-default"] = "bar"
    path.write_text(json.dumps(metadata))
    before = table.refresh().metadata
    rows = [{"id": 1}, {"id": 2, "unit": None}, {"id": 3, "unit": "psi"}]
    append(calve, rows, "--columns", "id string", "--partition-column", "unit")
    for bad in [{"unit": "x"}, {"id": None}, {"id": "x"}]:
        assert "required" in refusal(calve, [{"id": 4}, bad])
    after = table.refresh().metadata
    assert (after.schemas, after.partition_specs) == (before.schemas, before.partition_specs)
    assert after.properties == before.properties
    assert table.scan().to_arrow().sort_by("id")["unit"].to_pylist() == ["bar", None, "psi"]
    assert table.scan("id = 3").to_arrow()["unit"].to_pylist() == ["psi"]


def test_a_timeout_is_worth_retrying(calve):
    assert "timeout" in refusal(calve, [{"id": 1}], "--timeout", "0.000001", status=75)
    done, _ = attempt(calve, [{"id": 1}], "--timeout", "0.000001", "--retries", "2")
    assert done.stderr.count("trying again") == 2
    assert append(calve, [{"id": 1}], "--timeout", "60")["created"]


def test_racing_processes_land_each_key_once_and_the_table_stays_small(calve):
    def work(worker):
        # Two neighbours share each even key, and their rows' fields come in different orders.
        keys = [(worker // 2 if n % 2 == 0 else 10 + worker) * 100 + n for n in range(20)]
        for key in keys:
            rows = [{"key": key, "n": n} if worker % 2 else {"n": n, "key": key} for n in range(3)]
            append(calve, rows, "--write-key", key)
        return keys

    with ThreadPoolExecutor(8) as pool:
        keys = {key for some in pool.map(work, range(8)) for key in some}
    table = calve.pyiceberg()
    read = sorted((row["key"], row["n"]) for row in table.scan().to_arrow().to_pylist())
    assert read == sorted((key, n) for key in keys for n in range(3))
    assert len(table.snapshots()) == len(calve.data_files()) == len(keys) == 120
    assert len(table.current_snapshot().manifests(table.io)) < 30
    assert len(list(calve.location().glob("metadata/*.metadata.json"))) == 51
    assert (calve.location() / "metadata/version-hint.text").read_text() == "120"


def test_a_replay_after_a_kill_at_any_moment_lands_once(calve):
    chance = random.Random(4)
    start = time.monotonic()
    append(calve, [{"id": 0}], table="db.other")
    lifetime = time.monotonic() - start
    for batch in range(25):
        rows = [{"id": batch * 50 + n, "ts": f"2026-01-{n % 9 + 1:02}"} for n in range(50)]
        (calve.directory / "rows.jsonl").write_text(lines(rows))
        flags = ["rows.jsonl", "--write-key", batch, "--partition-column", "ts"]
        with calve.start("append", "db.t", *flags) as process:
            time.sleep(lifetime * chance.uniform(0.5, 1.3))
            process.kill()
        append(calve, "", *flags)
    assert sorted(calve.pyiceberg().scan().to_arrow()["id"].to_pylist()) == list(range(1250))


def test_python_readers_see_aware_and_naive_times(calve):
    append(calve, [{"instant": "2026-03-01T09:00:00+01:00", "wall": "2026-03-01 09:00"}])
    assert calve.pyiceberg().scan().to_arrow().to_pylist() == [
        {"instant": datetime(2026, 3, 1, 8, tzinfo=UTC), "wall": datetime(2026, 3, 1, 9)}
    ]


@pytest.mark.parametrize("row", [{"ts_day": "Thu"}, {"a.b": 1, "a": {"b": 2}}])
def test_refuses_a_column_that_would_stop_java_from_loading_the_table(calve, row):
    append(calve, [{"ts": "2026-01-01"}], "--partition-column", "ts")
    assert "rename" in refusal(calve, [row], "--evolve")


def test_warns_of_columns_that_differ_only_in_case(calve):
    done, reply = attempt(calve, [{"a": 1, "A": 2}])
    assert "differ only in case" in done.stderr
    assert reply["result"]["committed"]
    assert calve.scan().to_pylist() == [{"a": 1, "A": 2}]


def test_wrong_usage_is_answered_like_any_failure(calve):
    assert "--retries" in refusal(calve, "", "--retries", "many", status=2)
    assert "KEY=VALUE" in refusal(calve, "", "--set", "colour", status=2)


def test_a_locked_catalog_does_not_outlast_the_timeout(calve, shared_catalog):
    with closing(sqlite3.connect(shared_catalog.properties["uri"][len("sqlite:///") :])) as rival:
        rival.execute("BEGIN EXCLUSIVE")
        assert "timeout" in refusal(calve, [{"id": 1}], "--timeout", "0.2", status=75)
    assert append(calve, [{"id": 1}])["created"]
