"""The fresh process of one turn. It prints its measurements as JSON."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from bench.workload import Command, Run, peak_kib_of
from bench.workloads import WORKLOADS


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
        count, peak_kib = contender(run), run.peak_kib or peak_kib_of("self")
    seconds = run.seconds or time.perf_counter() - run.started
    print(json.dumps({"seconds": seconds, "peak_bytes": peak_kib * 1024, "count": count}))


if __name__ == "__main__":
    main(*sys.argv[1:])
