"""Ctrl-C, and streams that are left behind. Each runs in a process of its own."""

import signal
import subprocess
import sys

import pytest

PRELUDE = """
import itertools, sys, pyarrow as pa, calve
from calve.catalog import load_catalog
table = load_catalog("lake", uri=sys.argv[1]).load_table("shop.orders")
batch = pa.record_batch({"id": range(1000), "city": ["x"] * 1000})
endless = pa.RecordBatchReader.from_batches(batch.schema, itertools.repeat(batch))
"""
# The thread gets to speak only if the work has released the GIL.
INTERRUPTED = """
import threading
calve.sql("SELECT 1")
threading.Timer(0.3, lambda: print("working", flush=True)).start()
try:
    {}
except KeyboardInterrupt:
    print("stopped", table.refresh().scan(limit=1).count())
"""


def interrupt(work, settings):
    command = [sys.executable, "-c", PRELUDE + INTERRUPTED.format(work), settings["uri"]]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        try:
            assert child.stdout.readline() == "working\n"
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=60)[0] == "stopped 1\n"
        finally:
            child.kill()
    assert child.returncode == 0


@pytest.mark.parametrize(
    "work",
    ["table.append(endless)", "calve.sql('SELECT sum(hash(range)) FROM range(10000000000000)')"],
)
def test_ctrl_c_stops_endless_work(work, orders, settings):
    interrupt(work, settings)
    assert orders.refresh().scan().count() == 300


@pytest.mark.parametrize("read", ["to_arrow()", "to_arrow_batch_reader().read_all()", "count()"])
def test_ctrl_c_stops_a_scan(read, orders, settings):
    interrupt(f"any(table.scan('id != 5').{read} is None for _ in itertools.count())", settings)


def test_streams_may_be_left_unfinished(orders, settings):
    script = """
import duckdb
for _ in range(20):
    table.scan().__arrow_c_stream__()
    next(table.scan().to_arrow_batch_reader())
    duckdb.connect().from_arrow(table.scan()).limit(1).fetchall()
kept = table.scan().to_arrow_batch_reader()
next(kept)
"""
    command = [sys.executable, "-c", PRELUDE + script, settings["uri"]]
    ended = subprocess.run(command, capture_output=True, timeout=60)
    assert (ended.returncode, ended.stderr) == (0, b"")


def test_a_query_stops_whenever_the_interrupt_comes():
    script = """
import calve, signal
calve.sql("SELECT 1")
signal.signal(signal.SIGALRM, signal.default_int_handler)
for turn in range(100):
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.01 + turn / 10_000)
        calve.sql("SELECT sum(hash(range)) FROM range(10000000000000)")
    except KeyboardInterrupt:
        print(turn)
"""
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=120)
    assert (ended.returncode, len(ended.stdout.split())) == (0, 100)
