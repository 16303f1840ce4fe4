"""An export, a scan and small appends on MinIO, with 20 ms added to each request."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from bench import floors
from bench.lineitem import lineitem_database
from bench.peers import TABLE, connect_duckdb, pyiceberg_catalog
from bench.workload import BASELINE, FLOOR, OURS, Command, Data, Function, Input, Run, Workload
from bench.workloads import append, export

SMALL_FILES = 500
ROWS_PER_FILE = 1000
APPENDS = 50


def prepare_small_files(data: Data) -> Input:
    """A file that holds the location of a table that PyIceberg wrote."""
    files = data.scaled(SMALL_FILES)
    readings = append.READINGS.format(rows=files * ROWS_PER_FILE)
    query = f"SELECT *, sequence // {ROWS_PER_FILE} AS batch FROM ({readings})"
    rows = connect_duckdb().sql(query).to_arrow_table()
    with TemporaryDirectory() as directory:
        catalog = pyiceberg_catalog(Path(directory), **data.storage)
        with catalog.create_table_transaction(TABLE, rows.schema) as change:
            change.update_spec().add_identity("batch").commit()
            change.append(rows)
        pointer = data.root / "small-files.location"
        pointer.write_text(catalog.load_table(TABLE).metadata_location)
    return Input(pointer, len(rows))


def scan_with_calve(run: Run) -> int:
    import pyarrow  # noqa: F401  It would be imported on the clock otherwise.
    from calve.table import StaticTable

    run.start_clock()
    table = StaticTable.from_metadata(run.input.read_text(), dict(run.storage))
    return len(table.scan().to_arrow())


def scan_with_pyiceberg(run: Run) -> int:
    import pyiceberg.io.pyarrow  # noqa: F401  It would be imported on the clock otherwise.
    from pyiceberg.table import StaticTable

    run.start_clock()
    table = StaticTable.from_metadata(run.input.read_text(), dict(run.storage))
    return len(table.scan().to_arrow())


def upload(run: Run) -> int:
    """The floor of an export, with the bucket in place of the disk."""
    from pyiceberg.io import load_file_io

    io = load_file_io(dict(run.storage), run.storage["warehouse"])

    def store(_: Path, parts: Iterable[bytes]) -> None:
        with io.new_output(f"{run.storage['warehouse']}/floor").create(overwrite=True) as file:
            for part in parts:
                file.write(part)

    locally = Command(lambda _: export.with_calve(False, replace(run, storage={})))
    return floors.write(floors.scan_database, locally, run, store)


def filesystem_appender(run: Run) -> append.Append:
    from calve.catalog import load_catalog

    catalog = load_catalog("default", type="filesystem", **run.storage)
    return lambda rows, key: catalog.append_rows(TABLE, rows, write_key=key)


def small_appends() -> Workload:
    """Through SQLite, and with calve also through the filesystem catalog in the bucket."""
    local = append.batches(f"s3-append-{APPENDS}", "requests per append", APPENDS, False, "**/*")
    in_bucket = partial(append.append_batches, filesystem_appender, False)
    contenders: dict[str, Command | Function] = {
        **local.contenders,
        "calve (filesystem catalog)": in_bucket,
    }
    return replace(local, contenders=contenders, is_on_s3=True, steps=APPENDS)


WORKLOADS = [
    Workload(
        "s3-export",
        "3 and 1.5 times, 512 MiB",
        lineitem_database,
        {
            OURS: Command(partial(export.with_calve, False)),
            BASELINE: partial(export.with_pyiceberg, False),
            "Polars": partial(export.with_polars, False),
            FLOOR: upload,
        },
        has_newest_peers=True,
        is_bulky=True,
        is_on_s3=True,
    ),
    Workload(
        "s3-small-files",
        "2 times",
        prepare_small_files,
        {OURS: scan_with_calve, BASELINE: scan_with_pyiceberg},
        grows_tenfold=False,
        is_on_s3=True,
    ),
    small_appends(),
]
