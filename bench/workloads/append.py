"""Appends of sensor readings, in bulk and in small keyed batches, through a SQLite catalog."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import count, islice
from pathlib import Path
from typing import Any

from bench import floors
from bench.peers import TABLE, connect_duckdb, pyiceberg_catalog, sqlite_properties
from bench.workload import BASELINE, CALVE, FLOOR, OURS, Command, Data, Input, Run, Workload

BULK_ROWS = 3_000_000
BATCH_ROWS = 500
READINGS = """
    SELECT strftime(epoch_ms(1767225600000 + range * 25), '%Y-%m-%dT%H:%M:%S.%gZ') AS ts,
           'plant-' || range % 4 AS site,
           'sensor-' || hash(range) % 500 AS sensor,
           hash(range, 1) % 100000 / 100 AS value,
           ['C', 'bar', 'rpm'][range % 3 + 1] AS unit,
           range AS sequence,
           hash(range, 2) % 50 > 0 AS good
    FROM range({rows})"""

Rows = list[dict[str, Any]]
Append = Callable[[Rows, str], object]


def readings(name: str, rows: int, data: Data, as_array: bool = False) -> Path:
    def generate(directory: Path) -> None:
        query = READINGS.format(rows=rows)
        connect_duckdb().execute(f"COPY ({query}) TO '{directory}/rows.json' (ARRAY {as_array})")

    return data.once(name, generate) / "rows.json"


def prepare_bulk(as_array: bool, data: Data) -> Input:
    rows = data.scaled(BULK_ROWS)
    return Input(readings("array" if as_array else "lines", rows, data, as_array), rows)


def bulk_with_calve(run: Run) -> list[str]:
    properties = sqlite_properties(run.output)
    catalog = ["--catalog", properties["uri"], "--set", f"warehouse={properties['warehouse']}"]
    return [CALVE, "append", TABLE, str(run.input), *catalog]


def bulk_with_pyiceberg(run: Run) -> None:
    import pyarrow as pa
    import pyarrow.json

    catalog = pyiceberg_catalog(run.output)
    # Arrow infers no time that has a fraction of a second.
    times = pa.schema([("ts", pa.timestamp("us", "UTC"))])
    options = pyarrow.json.ParseOptions(explicit_schema=times)
    run.start_clock()
    rows = pyarrow.json.read_json(run.input, parse_options=options)
    catalog.create_table(TABLE, rows.schema).append(rows)


def bulk_with_polars(run: Run) -> None:
    import polars as pl

    run.start_clock()
    frame = pl.scan_ndjson(run.input, schema_overrides={"ts": pl.Datetime("us", "UTC")})
    frame.sink_parquet(run.output / "rows.parquet", compression="zstd")


def bulk_with_daft(run: Run) -> None:
    import daft

    catalog = pyiceberg_catalog(run.output)
    run.start_clock()
    frame = daft.read_json(str(run.input))
    frame = frame.with_column("ts", frame["ts"].cast(daft.DataType.timestamp("us", "UTC")))
    frame.write_iceberg(catalog.create_table(TABLE, frame.schema().to_pyarrow_schema()))


def bulk_with_duckdb(run: Run) -> None:
    connection = connect_duckdb()
    run.start_clock()
    rows = connection.sql(f"FROM read_ndjson('{run.input}')")
    rows.write_parquet(str(run.output / "rows.parquet"), compression="zstd")


def prepare_batches(appends: int, data: Data) -> Input:
    rows = appends * data.scaled(BATCH_ROWS)
    return Input(readings(f"batches-{appends}", rows, data), rows)


def calve_appender(run: Run) -> Append:
    from calve.catalog import load_catalog

    catalog = load_catalog(
        "default", type="sql", **{**sqlite_properties(run.output), **run.storage}
    )
    return lambda rows, key: catalog.append_rows(TABLE, rows, write_key=key)


def pyiceberg_appender(run: Run) -> Append:
    import pyarrow as pa
    from pyiceberg.exceptions import NoSuchTableError

    catalog = pyiceberg_catalog(run.output, **run.storage)

    def append(rows: Rows, key: str) -> None:
        batch = pa.Table.from_pylist(rows)
        batch = batch.set_column(0, "ts", batch["ts"].cast(pa.timestamp("us", "UTC")))
        try:
            table = catalog.load_table(TABLE)
        except NoSuchTableError:
            table = catalog.create_table(TABLE, batch.schema)
        if all(s.summary and s.summary["write-key"] != key for s in table.snapshots()):
            table.append(batch, snapshot_properties={"write-key": key})

    return append


def append_batches(appender: Callable[[Run], Append], only_last: bool, run: Run) -> None:
    append, size = appender(run), Data(run.output, run.scale).scaled(BATCH_ROWS)
    with run.input.open() as lines:
        for number in count():
            # Making the batches is not the contender's work.
            with run.paused():
                rows = [json.loads(line) for line in islice(lines, size)]
            if not rows:
                return
            if only_last or number == 0:
                run.start_clock()
            append(rows, f"batch-{number}")


def batches(name: str, goal: str, appends: int, only_last: bool, measured_files: str) -> Workload:
    contenders = {
        OURS: partial(append_batches, calve_appender, only_last),
        BASELINE: partial(append_batches, pyiceberg_appender, only_last),
    }
    prepare = partial(prepare_batches, appends)
    return Workload(name, goal, prepare, contenders, measured_files, grows_tenfold=appends == 200)


TWO_HUNDRED = batches("append-200", "30 times", 200, False, "**/*")
WORKLOADS = [
    Workload(
        "append-lines",
        "5 and 3 times, 256 MiB",
        partial(prepare_bulk, False),
        {
            OURS: Command(bulk_with_calve),
            BASELINE: bulk_with_pyiceberg,
            "Daft": bulk_with_daft,
            "Polars (bare Parquet)": bulk_with_polars,
            "DuckDB (bare Parquet)": bulk_with_duckdb,
            FLOOR: partial(floors.write, floors.read_file, Command(bulk_with_calve)),
        },
        measured_files="**/*.parquet",
        has_newest_peers=True,
        is_bulky=True,
    ),
    Workload(
        "append-array", "512 MiB", partial(prepare_bulk, True), {OURS: Command(bulk_with_calve)}
    ),
    replace(
        TWO_HUNDRED,
        contenders={**TWO_HUNDRED.contenders, FLOOR: partial(floors.commits, 200, BATCH_ROWS)},
        has_newest_peers=True,
    ),
    replace(
        batches("append-2000", "", 2000, False, "**/*"),
        contenders={OURS: partial(append_batches, calve_appender, False)},
    ),
    batches("append-1000th", "30 times, a quarter of the metadata", 1000, True, "**/metadata/*"),
]
