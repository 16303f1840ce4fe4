"""The fresh process of one turn. It prints its measurements as JSON."""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

from bench.workload import Command, Run
from bench.workloads import WORKLOADS


def own_peak_kib() -> int:
    # Not getrusage: its peak starts at that of the parent, which generated the data.
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def main(workload: str, name: str, source: str, output: str, scale: str, storage: str) -> None:
    contender = WORKLOADS[workload].contenders[name]
    run = Run(Path(source), Path(output), float(scale), json.loads(storage))
    run.start_clock()
    run.warms_memory = WORKLOADS[workload].is_bulky
    if isinstance(contender, Command):
        run.start_clock()
        process = subprocess.Popen(contender.arguments(run), stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            sys.exit(1)
        count, peak_kib = None, usage.ru_maxrss
    else:
        count, peak_kib = contender(run), own_peak_kib()
    seconds = time.perf_counter() - run.started
    print(json.dumps({"seconds": seconds, "peak_bytes": peak_kib * 1024, "count": count}))


if __name__ == "__main__":
    main(*sys.argv[1:])
