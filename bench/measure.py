"""Gives contenders their turns, and checks what they did."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

import pyarrow.parquet as pq
from pyiceberg.table import StaticTable

from bench.store import Store, start_store
from bench.workload import FLOOR, NEWEST_PEERS, ON_ONE_CORE, OURS, Data, Input, Workload


@dataclass(frozen=True)
class Result:
    seconds: float
    peak_bytes: float
    written_bytes: float
    requests: float = 0
    was_stopped: bool = False


class Failure(Exception):
    pass


def rows_in_table(versions: list[str], properties: dict[str, str]) -> int:
    """The rows of the newest of a table's metadata files."""
    newest = max(versions, key=lambda path: int(re.findall(r"/v?(\d+)[^/]*$", path)[0]))
    return StaticTable.from_metadata(newest, properties).scan().count()


def rows_written(output: Path) -> int:
    """The rows of the Iceberg table below `output`, or else of the bare Parquet files."""
    versions = [str(path) for path in output.rglob("*.metadata.json")]
    if not versions:
        return sum(pq.read_metadata(path).num_rows for path in output.rglob("*.parquet"))
    return rows_in_table(versions, {})


def run_contender(
    workload: Workload, name: str, data: Data, source: Input, output: str, storage: dict[str, str]
) -> Any:
    arguments = [str(source.path), output, str(data.scale), json.dumps(storage)]
    command = [sys.executable, "-m", "bench.contender", workload.name, name, *arguments]
    # The contender called DuckDB needs the Iceberg extension.
    is_newest = (
        workload.has_newest_peers and not name.startswith((OURS, FLOOR)) and name != "DuckDB"
    )
    environment = os.environ | ({"PYTHONPATH": str(NEWEST_PEERS)} if is_newest else {})
    if name == ON_ONE_CORE:
        command = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0))), *command]
    process = subprocess.run(
        command, capture_output=True, text=True, timeout=workload.patience_seconds, env=environment
    )
    if process.returncode != 0:
        raise Failure(process.stderr.strip() or f"exit status {process.returncode}")
    return json.loads(process.stdout.splitlines()[-1])


def check_count(count: int, source: Input) -> None:
    if count != source.expected_count:
        raise Failure(f"counted {count}, not {source.expected_count}")


def take_turn(
    outputs: str, workload: Workload, contender: str, data: Data, source: Input
) -> Result:
    output = Path(mkdtemp(dir=outputs))
    os.sync()  # What the one before left unsynced would be written on this one's clock.
    answer = run_contender(workload, contender, data, source, str(output), {})
    check_count(rows_written(output) if answer["count"] is None else answer["count"], source)
    files = [path for path in output.glob(workload.measured_files) if path.is_file()]
    return Result(answer["seconds"], answer["peak_bytes"], sum(f.stat().st_size for f in files))


def take_turn_on_s3(
    store: Store, workload: Workload, contender: str, data: Data, source: Input
) -> Result:
    with TemporaryDirectory(dir=data.root) as directory, store.distant_bucket() as bucket:
        answer = run_contender(workload, contender, data, source, directory, bucket.properties)
    sizes, count = store.file_sizes(bucket.name), answer["count"]
    if count is None:
        versions = [path for path in sizes if path.endswith(".metadata.json")]
        count = rows_in_table(versions, store.minio.properties) if versions else 0
    check_count(count, source)
    requests = bucket.proxy.requests / (workload.steps or 1)
    return Result(answer["seconds"], answer["peak_bytes"], sum(sizes.values()), requests)


def measure(
    workload: Workload, contenders: list[str], data: Data, runs: int
) -> dict[str, Result | None]:
    """Each contender's medians, or None if it failed."""
    if not workload.is_on_s3:
        data.root.mkdir(parents=True, exist_ok=True)
        # All outputs stay to the end: ext4 is slow to create files just after many were deleted.
        with TemporaryDirectory(dir=data.root) as outputs:
            return alternate(partial(take_turn, outputs), workload, contenders, data, runs)
    with start_store(data.root) as store:
        data = replace(data, storage=store.nearby_warehouse())
        return alternate(partial(take_turn_on_s3, store), workload, contenders, data, runs)


def alternate(
    turn: Callable[[Workload, str, Data, Input], Result],
    workload: Workload,
    contenders: list[str],
    data: Data,
    runs: int,
) -> dict[str, Result | None]:
    """The contenders take turns, to share any noise."""
    source = workload.prepare(data)
    turns: dict[str, list[Result]] = {name: [] for name in contenders}
    stopped = {}
    for _ in range(runs):
        for name in list(turns):
            try:
                turns[name].append(turn(workload, name, data, source))
            except subprocess.TimeoutExpired as late:
                stopped[name] = Result(late.timeout, 0, 0, was_stopped=True)
                del turns[name]
            except Failure as failure:
                print(f"{workload.name}: {name} failed: {failure}", file=sys.stderr)
                del turns[name]
    return {
        name: medians(turns[name]) if name in turns else stopped.get(name) for name in contenders
    }


def medians(results: list[Result]) -> Result:
    return Result(
        median(result.seconds for result in results),
        median(result.peak_bytes for result in results),
        median(result.written_bytes for result in results),
        median(result.requests for result in results),
    )
