"""An export that fails, is stopped or is raced leaves a whole table."""

import resource
import signal
import time

import pytest
from support.command import PATIENCE_SECONDS, export_statement

NOISE = "SELECT range AS id, md5(range::VARCHAR) AS text FROM range({})"


@pytest.fixture(params=["fail", "append", "overwrite"])
def mode(request, calve):
    """A mode, with a table of one row in place unless the export is to create it."""
    if request.param != "fail":
        calve.export(NOISE.format(1))
    return request.param


def files_of(calve, pattern="*.*"):
    return {path: path.read_bytes() for path in calve.warehouse.rglob(pattern)}


def check_retry(calve, statement, mode, rows):
    calve.run("sql", statement)
    assert calve.pyiceberg().scan().to_arrow().num_rows == rows + (mode == "append")


def set_length(calve, rows):
    """The same statement can so be endless, and then short."""
    (calve.directory / "rows.txt").write_text(str(rows))


SET_LENGTH = "SET VARIABLE n = (SELECT content::BIGINT FROM read_text('rows.txt'));"


def test_a_query_that_fails_midway(calve, mode):
    before = files_of(calve)
    query = NOISE.format("getvariable('n')") + " WHERE if(range = 400000, error('boom'), true)"
    statement = SET_LENGTH + export_statement(query, ifDirExists=mode, fileSizeMB=1)
    set_length(calve, 500000)
    calve.refuses("sql", statement, saying=["boom"])
    assert files_of(calve) == before
    set_length(calve, 10)
    check_retry(calve, statement, mode, 10)


@pytest.mark.parametrize(("rows", "room"), [(100000, 500000), (1, 1500)], ids=["data", "manifest"])
def test_a_full_disk(calve, mode, rows, room):
    before = files_of(calve)
    statement = export_statement(NOISE.format(rows), ifDirExists=mode)
    result = calve.attempt("sql", statement, limits={resource.RLIMIT_FSIZE: room})
    assert result.returncode in (1, 75)
    assert str(calve.location()) in result.stderr
    assert files_of(calve) == before
    check_retry(calve, statement, mode, rows)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_export(calve, mode, stop):
    pattern = "*.metadata.json" if stop == signal.SIGKILL else "*.*"
    before, old_files = files_of(calve, pattern), len(calve.data_files())
    query = NOISE.format("getvariable('n')")
    statement = SET_LENGTH + export_statement(query, ifDirExists=mode, fileSizeMB=1)
    set_length(calve, 10**9)
    with calve.start("sql", statement) as process:
        try:
            while len(calve.data_files()) < old_files + 2:
                assert process.poll() is None
                time.sleep(0.01)
            process.send_signal(stop)
            assert process.wait(PATIENCE_SECONDS) in (-stop, 128 + stop)
        finally:
            process.kill()
    assert files_of(calve, pattern) == before
    set_length(calve, 10)
    check_retry(calve, statement, mode, 10)


def race(calve, statements):
    processes = [calve.start("sql", statement) for statement in statements]
    errors = [process.communicate(timeout=PATIENCE_SECONDS)[1] for process in processes]
    return [(p.returncode, error) for p, error in zip(processes, errors, strict=True)]


@pytest.mark.parametrize("catalog", ["warehouse", "sqlite:///catalog.db"])
def test_eight_racing_appends_all_land_once(calve, catalog):
    calve.options = ["--catalog", catalog]
    if catalog != "warehouse":
        calve.options += ["--set", f"warehouse={calve.warehouse}"]

    def script(writer):
        # Whoever creates the table decides its field ids, so the writers disagree on the order.
        columns = ["{0} AS id", "-{0} AS minus"][:: 1 if writer % 2 else -1]
        queries = ["SELECT " + ", ".join(columns).format(writer * 5 + i) for i in range(5)]
        return ";".join(export_statement(query, ifDirExists="append") for query in queries)

    assert race(calve, map(script, range(8))) == [(0, b"")] * 8
    rows = calve.scan().sort_by("id").to_pylist()
    assert rows == [{"id": i, "minus": -i} for i in range(40)]
    assert [row["total_records"] for row in calve.rows("history", "db.t")] == [*range(1, 41)]
    assert len(list(calve.warehouse.rglob("*.parquet"))) == 40


def test_racing_with_one_key_makes_one_snapshot(calve):
    statement = export_statement(NOISE.format(20000), ifDirExists="append", writeKey="k")
    assert race(calve, [statement] * 8) == [(0, b"")] * 8
    assert (len(calve.metadata()["snapshots"]), len(calve.data_files())) == (1, 1)


def test_of_racing_creators_one_wins(calve):
    results = race(calve, [export_statement(NOISE.format(20000))] * 8)
    assert sorted(status for status, _ in results) == [0] + [1] * 7
    assert calve.pyiceberg().scan().count() == 20000
    assert len(calve.data_files()) == 1
