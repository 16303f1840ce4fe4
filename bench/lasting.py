"""What shows only over time: ingest after many commits, and work beside a steady writer."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.workload import CALVE, Data

COMMITS = FILES = 100_000
ROUTES = 500
APPENDER = """
import itertools, sys, time
from calve.catalog import load_catalog
catalog = load_catalog("lake", type="filesystem", warehouse=sys.argv[1])
start = time.monotonic()
for n in itertools.count(1):
    catalog.append_rows("db.t", [{"id": 10**9 + n, "part": 0, "n": 0}])
    print(flush=True)
    time.sleep(max(0, start + n / 20 - time.monotonic()))
"""


def steady_ingest(data: Data) -> None:
    program = data.root.parent / "release" / "calve_steady_ingest"
    with TemporaryDirectory(dir=data.root) as directory:
        subprocess.run([program, directory, str(data.scaled(COMMITS))], check=True)


def seconds_of(*arguments: str) -> float:
    start = time.perf_counter()
    subprocess.run([CALVE, *arguments], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


@contextmanager
def appender(lake: str) -> Iterator[Path]:
    """Gives a file that has a byte for each append."""
    log = Path(lake, "appends")
    with log.open("wb") as out:
        process = subprocess.Popen([sys.executable, "-c", APPENDER, lake], stdout=out)
    try:
        while not log.stat().st_size and process.poll() is None:
            time.sleep(0.01)
        yield log
    finally:
        process.kill()
        process.wait()


def rivals(data: Data) -> None:
    files = data.scaled(FILES)

    def work(name: str, key: int) -> list[str]:
        upsert = "EXPORT TO PARQUET (table='db.t', ifDirExists='upsert', keyColumns='id') AS"
        return {
            "delete": ["delete", "db.t", "--filter", f"id = {key}"],
            "upsert": ["sql", f"{upsert} SELECT {key + 2}::BIGINT id, -1::BIGINT n"],
            "maintain": ["maintain", "db.t"],
        }[name]

    print("| Work | Seconds alone | Beside the appender | Appends a second |\n|---|--:|--:|--:|")
    with TemporaryDirectory(dir=data.root) as lake:
        rows = f"SELECT range id, range % {files} part, range n FROM range({3 * files})"
        export = f"EXPORT TO PARQUET (table='db.t') OVER (PARTITION BY part) AS {rows}"
        seconds_of("sql", export, "--catalog", lake)
        for name in ("delete", "upsert", "maintain"):
            alone = seconds_of(*work(name, files + 1), "--catalog", lake)
            with appender(lake) as log:
                before = log.stat().st_size
                beside = seconds_of(*work(name, files + 2), "--catalog", lake)
                rate = (log.stat().st_size - before) / beside
            print(f"| {name} | {alone:.2f} | {beside:.2f} | {rate:.0f} |", flush=True)


def idle_routes(data: Data) -> None:
    def cpu_seconds(process: int) -> float:
        fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    routes = "".join(f"  - {{name: r{n}, table: db.t{n}}}\n" for n in range(ROUTES))
    with TemporaryDirectory(dir=data.root) as directory:
        config = Path(directory, "ingest.yaml")
        config.write_text(f"listen: 127.0.0.1:0\nroutes:\n{routes}")
        with subprocess.Popen([CALVE, "ingest", config], stderr=subprocess.PIPE) as service:
            assert service.stderr
            service.stderr.readline()
            before = cpu_seconds(service.pid)
            time.sleep(10)
            load = (cpu_seconds(service.pid) - before) / 10
            threads = len(os.listdir(f"/proc/{service.pid}/task"))
            start = time.perf_counter()
            service.terminate()
        stopping = time.perf_counter() - start
    print(
        f"{ROUTES} idle routes: {load:.1%} of a core, {threads} threads, {stopping:.2f} s to stop"
    )


REPORTS = {"lasting-ingest": steady_ingest, "lasting-rivals": rivals, "lasting-idle": idle_routes}
