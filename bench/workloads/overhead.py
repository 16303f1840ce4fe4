"""What calve costs apart from its rows: starting, and each column."""

import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from statistics import median

from bench.peers import TABLE
from bench.workload import CALVE, FLOOR, OURS, Data, Input, Run, Workload

STARTS = 21
ROWS = 1000
FEW_COLUMNS = 500
A_TENTH = "calve, a tenth of the columns"


def start(command: list[str], run: Run) -> int:
    times = []
    for _ in range(STARTS):
        started = time.perf_counter()
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        times.append(time.perf_counter() - started)
    run.seconds = median(times)
    return 0


def write_and_read(columns: int, run: Run) -> int:
    import pyarrow as pa
    from calve.catalog import load_catalog

    kinds = [pa.array(range(ROWS)), pa.array(f"v{row % 50}" for row in range(ROWS))]
    rows = pa.table({f"c{n}": kinds[n % 2] for n in range(columns)})
    catalog = load_catalog("default", type="filesystem", warehouse=str(run.output))
    catalog.create_namespace("bench")
    run.start_clock()
    catalog.create_table(TABLE, rows.schema).append(rows)
    return len(catalog.load_table(TABLE).scan().to_arrow())


def no_input(count: int, data: Data) -> Input:
    return Input(data.root, count)


# A program that does nothing, but has to load Arrow first.
LOAD_ARROW = ["env", f"LD_PRELOAD={Path(sys.prefix, 'lib/libparquet.so')}", "true"]
WORKLOADS = [
    Workload(
        "start",
        "15 ms",
        partial(no_input, 0),
        {OURS: partial(start, [CALVE, "--version"]), FLOOR: partial(start, LOAD_ARROW)},
        grows_tenfold=False,
    ),
    Workload(
        "columns",
        "0.091 times",
        partial(no_input, ROWS),
        {
            OURS: partial(write_and_read, 10 * FEW_COLUMNS),
            A_TENTH: partial(write_and_read, FEW_COLUMNS),
        },
        grows_tenfold=False,
        baseline=A_TENTH,
    ),
]
