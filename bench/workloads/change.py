"""Upserts, compaction, and scans with deletes, all on lineitem."""

import json
import os
import resource
import shutil
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from bench.lineitem import lineitem_parquet
from bench.peers import TABLE, pyiceberg_catalog, sqlite_properties
from bench.workload import BASELINE, CALVE, OURS, Command, Data, Input, Run, Workload, peak_kib_of
from bench.workloads import read

if TYPE_CHECKING:
    import pyarrow as pa
    from calve.table import Table

KEYS = ["l_orderkey", "l_linenumber"]
UPSERTED_ROWS = 10_000
DEEP_STACK_BYTES = 512 << 20
SMALL_FILES = 1000
SPARK = "Spark"
SPARK_WARM_UPS = 2
WITHOUT_DELETES = "calve, no deletes"
# Quantities are spread evenly from 1 to 50.
A_TENTH = "l_quantity <= 5"


def fork(metadata: Path, warehouse: Path, **properties: str) -> Path:
    """Another table with the same snapshots. It cannot delete their files, which lie outside."""
    location = warehouse.joinpath(*TABLE.split("."))
    document = json.loads(metadata.read_text()) | {"location": str(location), "metadata-log": []}
    document["properties"] = document.get("properties", {}) | properties
    first = location / "metadata/v1.metadata.json"
    first.parent.mkdir(parents=True)
    first.write_text(json.dumps(document))
    first.with_name("version-hint.text").write_text("1")
    return first


def calve_table(warehouse: Path) -> "Table":
    import pyarrow  # noqa: F401  It would be imported on the clock otherwise.
    from calve.catalog import load_catalog

    return load_catalog("default", type="filesystem", warehouse=str(warehouse)).load_table(TABLE)


def prepare_upsert(data: Data) -> Input:
    """Half of the rows change ones from all over the table, and half are new."""
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.parquet as pq
    from calve import open_table

    table, half = read.prepare(False, data), data.scaled(UPSERTED_ROWS // 2)

    def write(directory: Path) -> None:
        every_nth = range(0, table.expected_count, table.expected_count // half)[:half]
        old = open_table(table.path).scan().to_arrow().take(pa.array(every_nth))

        def with_column(name: str, values: "pa.Array") -> "pa.Table":
            field = old.schema.field(name)
            return old.set_column(old.column_names.index(name), field, values.cast(field.type))

        changed = with_column("l_comment", pc.utf8_upper(old["l_comment"]))
        new = with_column("l_linenumber", pc.add(old["l_linenumber"], 10))
        pq.write_table(pa.concat_tables([changed, new]), directory / "rows.parquet")
        shutil.copy(table.path, directory / "table.json")

    return Input(data.once("upsert", write), table.expected_count + half)


def restart_with_deep_stacks() -> None:
    """PyIceberg's filter for so many keys of two columns overflows the usual 8 MiB."""
    soft, hard = resource.getrlimit(resource.RLIMIT_STACK)
    if soft != DEEP_STACK_BYTES:
        resource.setrlimit(resource.RLIMIT_STACK, (DEEP_STACK_BYTES, hard))
        os.execv(sys.executable, sys.orig_argv)


def upsert(ours: bool, mode: str, run: Run) -> int:
    import pyarrow.parquet as pq
    from calve.catalog import load_catalog

    if not ours:
        restart_with_deep_stacks()
    first = fork(run.input / "table.json", run.output, **{"write.merge.mode": mode})
    catalog = load_catalog("default", **sqlite_properties(run.output))
    catalog.create_namespace("bench")
    own = catalog.register_table(TABLE, str(first))
    table = own if ours else pyiceberg_catalog(run.output).load_table(TABLE)
    rows = pq.read_table(run.input / "rows.parquet")
    run.start_clock()
    result = table.upsert(rows, join_cols=KEYS)
    with run.paused():
        assert result.rows_updated == result.rows_inserted == len(rows) // 2
        return own.refresh().scan().count()


def prepare_small_files(data: Data) -> Input:
    import pyarrow.parquet as pq
    from calve.catalog import load_catalog

    source = lineitem_parquet(data)

    def write(directory: Path) -> None:
        file = pq.ParquetFile(source.path)
        catalog = load_catalog("default", type="filesystem", warehouse=str(directory))
        table = catalog.create_table(TABLE, file.schema_arrow)
        for batch in file.iter_batches(-(-source.expected_count // SMALL_FILES)):
            table.append(batch)
        shutil.copy(table.metadata_location, directory / "table.json")

    return Input(data.once("lineitem-small-files", write) / "table.json", source.expected_count)


def compact_with_calve(run: Run) -> list[str]:
    with run.paused():
        fork(run.input, run.output)
    return [CALVE, "maintain", TABLE, "--catalog", str(run.output)]


def only_child(process: int) -> int:
    lists = Path(f"/proc/{process}/task").glob("*/children")
    [child] = [int(child) for each in lists for child in each.read_text().split()]
    return child


def compact_with_spark(run: Run) -> None:
    from tests.services.jvm import spark

    # The tests' settings favour a quick start.
    settings = {
        "spark.master": "local[*]",
        "spark.driver.memory": "4g",
        "spark.driver.extraJavaOptions": "-Djava.net.preferIPv4Stack=true",
    }
    with ExitStack() as stack:
        session = stack.enter_context(spark.start(run.output, settings))
        catalog = session.attach({"type": "hadoop", "warehouse": str(run.output)})
        for _ in range(SPARK_WARM_UPS + 1):
            shutil.rmtree(run.output / "bench", ignore_errors=True)
            fork(run.input, run.output)
            run.start_clock()
            session.sql(f"CALL {catalog}.system.rewrite_data_files('{TABLE}')")
        with run.paused():
            # The JVM, which Spark's Python driver has started.
            run.peak_kib = peak_kib_of(only_child(only_child(os.getpid())))
            stack.close()


def prepare_deletes(kind: str, data: Data) -> Input:
    from calve import open_table

    from tests.support.equality_deletes import delete_keys

    source = read.prepare(False, data)
    doomed = open_table(source.path).scan(A_TENTH, selected_fields=tuple(KEYS))

    def write(directory: Path) -> None:
        first = fork(source.path, directory, **{"write.delete.mode": "merge-on-read"})
        if kind == "equality":
            table = pyiceberg_catalog(directory).register_table(TABLE, str(first))
            delete_keys(table, doomed.to_arrow())
            last = table.metadata_location
        else:
            with (ours := calve_table(directory)).transaction() as transaction:
                transaction.upgrade_table_version(3 if kind == "vector" else 2)
                transaction.delete(A_TENTH)
            last = ours.metadata_location
        shutil.copy(last, directory / "with.metadata.json")
        shutil.copy(first, directory / "without.metadata.json")

    return Input(data.once(f"lineitem-{kind}", write), source.expected_count - doomed.count())


def scan(version: str, run: Run) -> int:
    import pyarrow  # noqa: F401  It would be imported on the clock otherwise.
    from calve import open_table

    run.start_clock()
    table = open_table(run.input / f"{version}.metadata.json")
    rows = sum(map(len, table.scan().to_arrow_batch_reader()))
    with run.paused():
        return rows - table.scan(A_TENTH).count()


WORKLOADS = [
    Workload(
        "upsert",
        "20 times, 1 GiB",
        prepare_upsert,
        {
            OURS: partial(upsert, True, "copy-on-write"),
            "calve, merge on read": partial(upsert, True, "merge-on-read"),
            BASELINE: partial(upsert, False, "copy-on-write"),
        },
        is_bulky=True,
        patience_seconds=100,
    ),
    Workload(
        "compact",
        "3 times, 1 GiB",
        prepare_small_files,
        {OURS: Command(compact_with_calve), SPARK: compact_with_spark},
        measured_files="bench/**/*",
        baseline=SPARK,
    ),
    *(
        Workload(
            f"deletes-{kind}",
            "0.67 times the speed without, 1 GiB",
            partial(prepare_deletes, kind),
            {OURS: partial(scan, "with"), WITHOUT_DELETES: partial(scan, "without")},
            baseline=WITHOUT_DELETES,
        )
        for kind in ("position", "vector", "equality")
    ),
]
