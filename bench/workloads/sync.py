"""`calve sync` from PostgreSQL on this machine: the first copy, and a backlog of changes."""

import atexit
import os
import pickle
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.mirror import (
    NAMESPACE,
    ORDER_COLUMNS,
    Source,
    check_mirror,
    seconds_and_peak_kib,
    serving,
    source_totals,
    sync_command,
)
from bench.workload import OURS, Data, Input, Run, Workload, peak_kib_of
from bench.workloads.postgres import load
from tests.services.postgres import Database
from tests.services.process import PREFIX

# The primary key of each table, and a column to sum.
TPCH = {
    "lineitem": ("l_orderkey, l_linenumber", "l_extendedprice"),
    "orders": ("o_orderkey", "o_totalprice"),
    "partsupp": ("ps_partkey, ps_suppkey", "ps_supplycost"),
    "part": ("p_partkey", "p_retailprice"),
    "customer": ("c_custkey", "c_acctbal"),
    "supplier": ("s_suppkey", "s_acctbal"),
    "nation": ("n_nationkey", "n_regionkey"),
    "region": ("r_regionkey", "r_regionkey"),
}
ROWS, TRANSACTIONS, CHANGES = 5_000_000, 5_000, 1_000


@dataclass(frozen=True)
class Scene:
    """What the contenders' processes are told."""

    database: Database
    totals: dict[str, tuple[int, int]]
    slot: str = ""
    end_position: str = ""

    def save(self, directory: Path) -> Input:
        (directory / "scene").write_bytes(pickle.dumps(self))
        return Input(directory / "scene", sum(count for count, _ in self.totals.values()))


def scene_of(run: Run) -> Scene:
    scene: Scene = pickle.loads(run.input.read_bytes())
    return scene


def lasting_server(data: Data, fill: Callable[[Database], None]) -> tuple[Path, Database]:
    """It lives as long as this process."""
    stack = ExitStack()
    atexit.register(stack.close)
    directory = Path(stack.enter_context(TemporaryDirectory(dir=data.root)))
    return directory, stack.enter_context(serving(directory, fill))


def time_command(run: Run, command: list[str]) -> None:
    run.start_clock()
    run.seconds, run.peak_kib = seconds_and_peak_kib(command)


def tpch_server(data: Data) -> Input:
    def generate(directory: Path) -> None:
        generator = str(Path(sys.executable).with_name("tpchgen-cli"))
        options = ["-s", f"{data.scale:g}", "--output-dir", str(directory)]
        subprocess.run([generator, "parquet", *options], check=True, stdout=sys.stderr)

    def fill(database: Database) -> None:
        for table, (key, _) in TPCH.items():
            load(database.uri, data.once("tpch-parquet", generate) / f"{table}.parquet")
            database.execute(f"ALTER TABLE {table} ADD PRIMARY KEY ({key}); ANALYZE {table}")

    directory, database = lasting_server(data, fill)
    totals = {table: source_totals(database, table, TPCH[table][1]) for table in TPCH}
    return Scene(database, totals).save(directory)


def check_tpch(run: Run) -> int:
    totals = scene_of(run).totals
    return sum(check_mirror(run.output, totals[table], table, TPCH[table][1]) for table in TPCH)


def copy_with_calve(run: Run) -> int:
    time_command(run, sync_command(scene_of(run).database, run.output))
    return check_tpch(run)


def copy_to_nowhere(run: Run) -> int:
    log = run.output / "counts"
    copies = [rf"--command=\copy {table} TO /dev/null (FORMAT binary)" for table in TPCH]
    psql = [f"{PREFIX}/bin/psql", "--no-psqlrc", f"--output={log}", scene_of(run).database.uri]
    time_command(run, [*psql, *copies])
    return sum(int(line.removeprefix("COPY")) for line in log.read_text().splitlines())


def copy_with_dlt(run: Run) -> int:
    os.environ.update(RUNTIME__DLTHUB_TELEMETRY="false", DO_NOT_TRACK="1")
    import connectorx  # noqa: F401  These would be imported on the clock otherwise.
    import dlt
    import dlt.common.libs.pyiceberg
    from dlt.sources.sql_database import sql_database

    uri = scene_of(run).database.uri.replace("postgresql:", "postgresql+psycopg2:")
    with TemporaryDirectory(dir=run.output) as state:
        lake = dlt.destinations.filesystem(str(run.output))
        pipeline = dlt.pipeline("bench", state, destination=lake, dataset_name=NAMESPACE)
        run.start_clock()
        source = sql_database(uri, backend="connectorx")
        pipeline.run(source, table_format="iceberg", loader_file_format="parquet")
        run.seconds, run.peak_kib = time.perf_counter() - run.started, peak_kib_of("self")
    return check_tpch(run)


def backlog_server(data: Data) -> Input:
    """Keeps the mirror and the slot as they were before the changes, for every turn to copy."""
    import psycopg2

    source = Source(data.scaled(ROWS), ORDER_COLUMNS)
    directory, database = lasting_server(data, source.create)
    seconds_and_peak_kib(sync_command(database, directory / "lake", "--cdc"))
    shutil.copytree(directory / "lake", directory / "kept")
    ((slot,),) = database.execute("SELECT slot_name FROM pg_replication_slots")
    database.execute("SELECT pg_copy_logical_replication_slot(%s, 'kept')", [slot])
    with closing(psycopg2.connect(database.uri)) as connection:
        connection.autocommit = True
        for number in range(data.scaled(TRANSACTIONS)):
            connection.cursor().execute(source.transaction(number, CHANGES))
    ((end,),) = database.execute("SELECT pg_current_wal_lsn()")
    return Scene(database, {"t": source_totals(database)}, slot, end).save(directory)


def rewind_slot(scene: Scene) -> None:
    scene.database.execute("SELECT pg_drop_replication_slot(%s)", [scene.slot])
    scene.database.execute("SELECT pg_copy_logical_replication_slot('kept', %s)", [scene.slot])


def catch_up_with_calve(run: Run) -> int:
    # Not in the turn's own directory, as a table's files name each other by absolute paths.
    scene, lake = scene_of(run), run.input.with_name("lake")
    shutil.rmtree(lake)
    shutil.copytree(run.input.with_name("kept"), lake)
    os.sync()
    rewind_slot(scene)
    time_command(run, sync_command(scene.database, lake, "--cdc"))
    return check_mirror(lake, scene.totals["t"])


def receive_to_nowhere(run: Run) -> int:
    scene = scene_of(run)
    rewind_slot(scene)
    receive = [f"{PREFIX}/bin/pg_recvlogical", "--start", "--no-loop", "--file=/dev/null"]
    stream = [f"--dbname={scene.database.uri}", f"--slot={scene.slot}"]
    plugin = ["--option=proto_version=1", f"--option=publication_names={scene.slot}"]
    time_command(run, [*receive, *stream, *plugin, f"--endpos={scene.end_position}"])
    return scene.totals["t"][0]  # It keeps nothing to count, and succeeds only at the end.


WORKLOADS = [
    Workload(
        "sync-first-copy",
        "5 times dlt, 0.77 times COPY, 1 GiB",
        tpch_server,
        {OURS: copy_with_calve, "COPY to nowhere": copy_to_nowhere, "dlt": copy_with_dlt},
        is_bulky=True,
        baseline="dlt",
    ),
    Workload(
        "sync-backlog",
        "0.67 times as fast, 1 GiB",
        backlog_server,
        {OURS: catch_up_with_calve, "pg_recvlogical": receive_to_nowhere},
        grows_tenfold=False,
        baseline="pg_recvlogical",
    ),
]
