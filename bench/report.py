"""The results as Markdown."""

import os
import platform
import re
import subprocess
from importlib.metadata import distributions, version
from pathlib import Path

from bench.measure import Result
from bench.workload import CALVE, FLOOR, NEWEST_PEERS, ON_ONE_CORE, OURS, Workload

MIB = 1 << 20
PEERS = ["PyIceberg", "pyarrow", "Polars", "polars_iceberg", "Daft", "DuckDB"]


def heading(scale: float, runs: int) -> str:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    ours = subprocess.check_output([CALVE, "--version"], text=True).split()[-1]
    peers = ", ".join(f"{name} {version(name)}" for name in PEERS)
    newest = ", ".join(f"{d.name} {d.version}" for d in distributions(path=[str(NEWEST_PEERS)]))
    return (
        f"{models[0] if models else platform.machine()}, {len(os.sched_getaffinity(0))} cores. "
        f"Scale {scale:g}, median of {runs}.\ncalve {ours}, {peers}; "
        f"where they can, the peers have {newest}.\n\n"
        "| Workload | Contender | Seconds | Peak MiB | Written MiB | Requests | "
        "Times the baseline | Times the fastest peer | Goal |\n"
        "|---|---|--:|--:|--:|--:|--:|--:|---|"
    )


def serial_share(speed_up: float) -> str:
    """By Amdahl's law, which counts all that does not scale as serial."""
    cores = len(os.sched_getaffinity(0))
    share = max(0, (cores / speed_up - 1) / max(1, cores - 1))
    return f"{share:.0%} serial, so {1 / (share + (1 - share) / 32):.0f} times on 32 cores"


def table_rows(workload: Workload, results: dict[str, Result | None]) -> str:
    baseline = results.get(workload.baseline)
    peers = [
        each.seconds
        for name, each in results.items()
        if each and not name.startswith((OURS, FLOOR))
    ]
    lines = []
    for name, result in results.items():
        figures = ["failed", "", "", "", ""]
        if result and result.was_stopped:
            figures[0] = f"over {result.seconds:g}"
        elif result:
            over = "over " if baseline and baseline.was_stopped else ""
            figures = [
                f"{result.seconds:.4f}" if result.seconds < 0.1 else f"{result.seconds:.2f}",
                f"{result.peak_bytes / MIB:.0f}",
                f"{result.written_bytes / MIB:.1f}" if result.written_bytes else "",
                f"{round(result.requests, 1):g}" if result.requests else "",
                f"{over}{baseline.seconds / result.seconds:.2f}" if baseline else "",
            ]
        is_compared = name == OURS and len(peers) > 1
        lead = f"{min(peers) / result.seconds:.2f}" if result and is_compared else ""
        note = workload.goal if name == OURS else ""
        if name == ON_ONE_CORE and result and (ours := results.get(OURS)):
            note = serial_share(result.seconds / ours.seconds)
        cells = [workload.name, name, *figures, lead, note]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)
