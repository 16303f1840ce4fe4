"""Gives contenders their turns, and checks what they did."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import pyarrow.parquet as pq
from pyiceberg.table import StaticTable

from bench.workload import Data, Input, Workload


@dataclass(frozen=True)
class Result:
    seconds: float
    peak_bytes: float
    written_bytes: float


class Failure(Exception):
    pass


def rows_written(output: Path) -> int:
    """The rows of the Iceberg table below `output`, or else of the bare Parquet files."""
    versions = list(output.rglob("*.metadata.json"))
    if not versions:
        return sum(pq.read_metadata(path).num_rows for path in output.rglob("*.parquet"))
    newest = max(versions, key=lambda path: int(path.name.lstrip("v").split("-")[0].split(".")[0]))
    return StaticTable.from_metadata(str(newest)).scan().count()


def take_turn(workload: Workload, contender: str, data: Data, source: Input) -> Result:
    with TemporaryDirectory(dir=data.root) as directory:
        arguments = [workload.name, contender, str(source.path), directory, str(data.scale)]
        command = [sys.executable, "-m", "bench.contender", *arguments]
        process = subprocess.run(command, capture_output=True, text=True)
        if process.returncode != 0:
            raise Failure(process.stderr.strip() or f"exit status {process.returncode}")
        answer = json.loads(process.stdout.splitlines()[-1])
        output = Path(directory)
        count = rows_written(output) if answer["count"] is None else answer["count"]
        if count != source.expected_count:
            raise Failure(f"counted {count}, not {source.expected_count}")
        files = [path for path in output.glob(workload.measured_files) if path.is_file()]
        return Result(answer["seconds"], answer["peak_bytes"], sum(f.stat().st_size for f in files))


def measure(
    workload: Workload, contenders: list[str], data: Data, runs: int
) -> dict[str, Result | None]:
    """Each contender's medians, or None if it failed. They alternate, to share any noise."""
    source = workload.prepare(data)
    turns: dict[str, list[Result]] = {name: [] for name in contenders}
    for _ in range(runs):
        for name in list(turns):
            try:
                turns[name].append(take_turn(workload, name, data, source))
            except Failure as failure:
                print(f"{workload.name}: {name} failed: {failure}", file=sys.stderr)
                del turns[name]
    return {name: medians(turns[name]) if name in turns else None for name in contenders}


def medians(results: list[Result]) -> Result:
    return Result(
        median(result.seconds for result in results),
        median(result.peak_bytes for result in results),
        median(result.written_bytes for result in results),
    )
