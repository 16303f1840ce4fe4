"""TPC-H's lineitem table, as Parquet, as CSV and in a DuckDB file."""

import subprocess
import sys
from pathlib import Path

from bench.peers import connect_duckdb
from bench.workload import Data, Input


def lineitem_parquet(data: Data) -> Input:
    import pyarrow.parquet as pq

    def generate(directory: Path) -> None:
        generator = str(Path(sys.executable).with_name("tpchgen-cli"))
        options = ["-s", f"{data.scale:g}", "--tables", "lineitem", "--output-dir", str(directory)]
        subprocess.run([generator, "parquet", *options], check=True, stdout=sys.stderr)

    path = data.once("lineitem", generate) / "lineitem.parquet"
    return Input(path, pq.read_metadata(path).num_rows)


def lineitem_database(data: Data) -> Input:
    source = lineitem_parquet(data)

    def load(directory: Path) -> None:
        with connect_duckdb() as connection:
            connection.execute(f"ATTACH '{directory}/tpch.duckdb'")
            connection.execute(f"CREATE TABLE tpch.lineitem AS FROM '{source.path}'")

    return Input(data.once("lineitem-duckdb", load) / "tpch.duckdb", source.expected_count)


def lineitem_csv(data: Data) -> Input:
    source = lineitem_parquet(data)

    def save(directory: Path) -> None:
        with connect_duckdb() as connection:
            connection.execute(f"COPY (FROM '{source.path}') TO '{directory}/lineitem.csv'")

    return Input(data.once("lineitem-csv", save) / "lineitem.csv", source.expected_count)
