"""Measures calve beside its peers, prints a Markdown table, and draws build/bench/chart.svg."""

import argparse
import sys
from pathlib import Path

from bench import following, lasting, queries
from bench.chart import chart
from bench.measure import measure
from bench.report import heading, table_rows
from bench.workload import OURS, Data
from bench.workloads import WORKLOADS

REPORTS = queries.REPORTS | lasting.REPORTS | following.REPORTS


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    names = [*WORKLOADS, *REPORTS]
    parser.add_argument("workload", nargs="*", help=f"any of, or the start of: {', '.join(names)}")
    parser.add_argument("--runs", type=int, default=3, help="turns per contender (3)")
    parser.add_argument("--scale", type=float, default=1, help="size of the data; 0.01 for a trial")
    parser.add_argument("--only-calve", action="store_true", help="leave out the peers")
    parser.add_argument("--tenfold", action="store_true", help="ten times the rows, calve only")
    options = parser.parse_args()
    for start in options.workload:
        if not any(name.startswith(start) for name in names):
            parser.error(f"there is no workload '{start}'")

    root = Path(__file__).resolve().parent.parent / "build" / "bench"
    data = Data(root, options.scale * (10 if options.tenfold else 1))
    starts = tuple(start for start in options.workload if start not in WORKLOADS)
    print(heading(data.scale, options.runs), flush=True)
    failed, everything = False, {}
    for name, workload in WORKLOADS.items():
        wanted = not options.workload or name in options.workload or name.startswith(starts)
        if not wanted or (options.tenfold and not workload.grows_tenfold):
            continue
        contenders = [OURS] if options.tenfold or options.only_calve else list(workload.contenders)
        results = everything[name] = measure(workload, contenders, data, options.runs)
        print(table_rows(workload, results), flush=True)
        failed = failed or None in results.values()
    root.mkdir(parents=True, exist_ok=True)
    if everything:
        (root / "chart.svg").write_text(chart(everything))
    for name, report in REPORTS.items():
        if not options.tenfold and (not options.workload or name.startswith(starts)):
            print(f"\n{name}\n", flush=True)
            report(data)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
