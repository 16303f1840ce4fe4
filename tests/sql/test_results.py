"""A result keeps its order and its failure, however many threads make it."""

import subprocess

import pytest
from support.command import BINARY, PATIENCE_SECONDS

ROWS = 1_500_000


@pytest.fixture(scope="module")
def source(tmp_path_factory, duck):
    """Thirteen row groups, with text that DuckDB keeps in a dictionary."""
    path = tmp_path_factory.mktemp("results") / "source.duckdb"
    rows = f"SELECT range AS id, nullif('tag ' || range % 7, 'tag 3') AS tag FROM range({ROWS})"
    duck.execute(f"ATTACH '{path}' AS source; CREATE TABLE source.t AS {rows}; DETACH source")
    return path


def run(source, threads, query, directory):
    command = [BINARY, "sql", query, "--source", source, "--format", "csv"]
    environment = {"CALVE_THREADS": str(threads)}
    return subprocess.run(
        command,
        env=environment,
        cwd=directory,
        capture_output=True,
        text=True,
        timeout=PATIENCE_SECONDS,
    )


@pytest.mark.parametrize("threads", [1, 2, 16])
@pytest.mark.parametrize(
    "query, ids",
    [
        ("FROM t", range(ROWS)),
        (
            "FROM t WHERE id // 200000 IN (1, 6)",
            [*range(200_000, 400_000), *range(1_200_000, 1_400_000)],
        ),
        ("FROM t WHERE id >= 900000 UNION ALL FROM t", [*range(900_000, ROWS), *range(ROWS)]),
        ("FROM t ORDER BY id DESC", range(ROWS - 1, -1, -1)),
        ("FROM t LIMIT 400000 OFFSET 300000", range(300_000, 700_000)),
    ],
    ids=["scan", "gaps", "union", "sorted", "limit"],
)
def test_rows_come_in_order(source, threads, query, ids, tmp_path):
    lines = run(source, threads, query, tmp_path).stdout.splitlines()
    is_same = lines[1:] == [f"{n}," if n % 7 == 3 else f"{n},tag {n % 7}" for n in ids]
    assert is_same, f"{len(lines)} lines"


@pytest.mark.parametrize("threads", [1, 2, 16])
def test_a_late_failure_has_its_cause(source, threads, tmp_path):
    query = "SELECT if(id = 1400000, error('the real cause'), id) FROM t"
    outcome = run(source, threads, query, tmp_path)
    assert outcome.returncode != 0 and "the real cause" in outcome.stderr


@pytest.mark.parametrize("threads", [2, 4])
def test_a_limit_that_ends_some_tasks_early_leaves_none_waiting(source, threads, tmp_path):
    wide = "SELECT id, repeat('x', 100) FROM t"
    query = f"""SET preserve_insertion_order = false;
        ({wide} WHERE id < 3 ORDER BY id) UNION ALL ({wide} LIMIT 400000)"""
    for _ in range(3):
        assert run(source, threads, query, tmp_path).stdout.count("\n") == 1 + 400_003
