"""SQL on TPC-H tables that PyIceberg wrote, beside DuckDB with its Iceberg extension.

Both run in this process with their default settings, and take turns. DuckDB keeps its connection
and its caches from one query to the next. The answers must be equal."""

import math
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from statistics import geometric_mean, median
from typing import TYPE_CHECKING, Any

from bench.peers import connect_duckdb, pyiceberg_catalog, sqlite_properties
from bench.workload import Data

if TYPE_CHECKING:
    import pyarrow as pa

TURNS = 5
DASHBOARD = {
    "count": "SELECT count(*) FROM lineitem",
    "min and max": "SELECT min(l_shipdate), max(l_shipdate) FROM lineitem",
    "first look": "SELECT * FROM lineitem LIMIT 10",
    "newest ten": "SELECT * FROM orders ORDER BY o_orderdate DESC, o_orderkey LIMIT 10",
    "join on few keys": """
        SELECT o_orderkey, o_orderdate, sum(l_extendedprice)
        FROM orders JOIN lineitem ON l_orderkey = o_orderkey
        WHERE o_orderkey IN (7, 32, 4000) GROUP BY ALL ORDER BY ALL""",
    "key from a subquery": """
        SELECT * FROM lineitem WHERE l_orderkey = (SELECT max(o_orderkey) FROM orders)
        ORDER BY l_linenumber""",
    "groups of strings": """
        SELECT l_shipmode, l_shipinstruct, count(*) FROM lineitem GROUP BY ALL ORDER BY ALL""",
}


def write_tables(directory: Path, scale: float) -> None:
    import pyarrow.parquet as pq

    generator = Path(sys.executable).with_name("tpchgen-cli")
    options = ["-s", f"{scale:g}", "--output-dir", str(directory)]
    subprocess.run([generator, "parquet", *options], check=True, stdout=sys.stderr)
    catalog = pyiceberg_catalog(directory)
    for path in directory.glob("*.parquet"):
        rows = pq.read_table(path)
        catalog.create_table(f"bench.{path.stem}", rows.schema).append(rows)
        path.unlink()


def are_equal(ours: "pa.Table", theirs: "pa.Table") -> bool:
    def same(a: Any, b: Any) -> bool:
        return math.isclose(a, b) if isinstance(a, float) else bool(a == b)

    return ours.shape == theirs.shape and all(
        same(a, b)
        for left, right in zip(ours.columns, theirs.columns, strict=True)
        for a, b in zip(left.to_pylist(), right.to_pylist(), strict=True)
    )


def seconds_of(run: Callable[[str], object], query: str) -> float:
    start = time.perf_counter()
    run(query)
    return time.perf_counter() - start


def compare(data: Data, queries: Mapping[str, str]) -> None:
    import calve
    from calve.catalog import load_catalog

    directory = data.once("tpch", lambda directory: write_tables(directory, data.scale))
    catalog = load_catalog("default", **sqlite_properties(directory))
    duckdb = connect_duckdb("avro", "iceberg")
    for name in catalog.list_tables("bench"):
        location = catalog.load_table(name).metadata_location
        duckdb.execute(f"CREATE VIEW {name[-1]} AS FROM iceberg_scan('{location}')")

    def ours(query: str) -> "pa.Table":
        return calve.sql(f"USE bench; {query}", catalog=catalog)

    def theirs(query: str) -> "pa.Table":
        return duckdb.execute(query).to_arrow_table()

    print("| Query | calve, ms | DuckDB, ms | Speed |\n|---|--:|--:|--:|")
    speeds = []
    for label, query in queries.items():
        if not are_equal(ours(query), theirs(query)):
            raise AssertionError(f"the answers to '{label}' differ")
        turns = [(seconds_of(ours, query), seconds_of(theirs, query)) for _ in range(TURNS)]
        calve_ms, duckdb_ms = (1000 * median(times) for times in zip(*turns, strict=True))
        speeds.append(duckdb_ms / calve_ms)
        print(f"| {label} | {calve_ms:.1f} | {duckdb_ms:.1f} | {speeds[-1]:.2f} |", flush=True)
    print(f"| geometric mean | | | {geometric_mean(speeds):.2f} |")
    print(f"| the worst | | | {min(speeds):.2f} |")


def tpch(data: Data) -> None:
    queries = connect_duckdb("tpch").execute("FROM tpch_queries()").fetchall()
    compare(data, {f"Q{number}": query for number, query in queries})


def dashboard(data: Data) -> None:
    compare(data, DASHBOARD)


REPORTS = {"sql-tpch": tpch, "sql-dashboard": dashboard}
