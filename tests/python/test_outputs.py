"""Where a scan's rows can go."""

import math
import os
import shutil
import subprocess
import sys
from uuid import UUID

import calve
import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
from calve.expressions import AlwaysTrue, LessThan


def test_import_leaves_the_extras_out():
    script = (
        "import sys, calve, calve.catalog, calve.expressions\n"
        "print({'pandas', 'polars', 'duckdb', 'ray'} & set(sys.modules), calve.__version__[0])"
    )
    assert subprocess.check_output([sys.executable, "-c", script]) == b"set() 0\n"


def test_each_output_has_its_type_and_obeys_the_limit(orders):
    scan = orders.scan("id >= 50", selected_fields=("id",), limit=100)
    outputs = {
        pa.Table: scan.to_arrow(),
        pd.DataFrame: scan.to_pandas(),
        pl.DataFrame: scan.to_polars(),
    }
    for kind, rows in outputs.items():
        assert isinstance(rows, kind)
        assert rows.shape == (100, 1)
    reader = scan.to_arrow_batch_reader()
    assert isinstance(reader, pa.RecordBatchReader)
    assert sum(len(batch) for batch in reader) == 100
    assert orders.to_polars().select(pl.sum("id")).collect().item() == sum(range(300))


def test_a_scan_is_a_stream_many_times(orders):
    scan = orders.scan("id < 150")
    assert pa.table(scan) == scan.to_arrow()
    assert pl.DataFrame(scan).height == 150
    assert duckdb.connect().from_arrow(scan).sum("id").fetchall() == [(sum(range(150)),)]


def test_a_scan_without_columns_has_rows(orders):
    assert orders.scan(selected_fields=()).to_arrow().shape == (300, 0)


def test_duckdb_queries_the_table_many_times(catalog):
    tokens = pa.array([UUID(int=n).bytes for n in range(4)], pa.uuid())
    numbers = [1.0, 3.0, math.nan, None]
    rows = pa.table({"x": numbers, "token": tokens, 'a "b"': [{"y": x} for x in numbers]})
    table = catalog.create_table("shop.t", rows.schema)
    table.append(rows)
    connection = table.scan().to_duckdb(table_name="my table")
    counts = {
        "": 4,
        "WHERE x > 2": 2,
        "WHERE x = 'nan'": 1,
        "WHERE x != 3": 2,
        'WHERE "a ""b""".y > 2': 2,
        f"WHERE token = '{UUID(int=2)}'": 1,
        'a JOIN "my table" b USING (x)': 3,
        'a JOIN "my table" b USING (token)': 4,
    }
    for rest, count in counts.items():
        assert connection.sql(f'SELECT count(*) FROM "my table" {rest}').fetchone() == (count,), (
            rest
        )
    assert table.scan("x = 1").to_duckdb("my table", connection) is connection
    assert connection.sql('SELECT x FROM "my table"').fetchall() == [(1.0,)]


def test_a_task_says_what_is_left_of_the_filter(orders):
    tasks = orders.scan("id < 150").plan_files()
    assert {task.residual for task in tasks} == {AlwaysTrue(), LessThan("id", 150)}
    assert [task.delete_files for task in tasks] == [set(), set()]


def test_ray_reads_on_its_workers(orders, local_ray, tmp_path, monkeypatch):
    copy = shutil.move(orders.location().removeprefix("file://"), tmp_path / "copy")
    table = calve.open_table(copy / "metadata" / os.path.basename(orders.metadata_location), True)
    monkeypatch.delattr(calve._core, "read_share")
    dataset = table.scan("id >= 50 AND city != 'city 0'").to_ray()
    assert sorted(row["id"] for row in dataset.take_all()) == [n for n in range(50, 300) if n % 7]
    assert table.scan(limit=120).to_ray().count() == 120
    empty = table.scan("id < 0").to_ray()
    assert (empty.count(), empty.schema().names) == (0, ["id", "city"])
