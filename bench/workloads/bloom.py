"""Finding one random id among 100 million unsorted rows, with Bloom filters and without."""

from functools import partial
from pathlib import Path
from random import Random

from bench.workload import OURS, Data, Input, Run, Workload

ROWS = 100_000_000
LOOKUPS = 10
WITHOUT = "calve, no Bloom filter"
# An odd factor gives each row number another id.
ID = "((range::HUGEINT * 6364136223846793005) % 9223372036854775808)::BIGINT"


def id_of(row: int) -> int:
    return row * 6364136223846793005 % 2**63


def prepare(data: Data) -> Input:
    import calve

    def write(directory: Path) -> None:
        for name, enabled in ("with", "true"), ("without", "false"):
            calve.sql(
                f"""CREATE SCHEMA IF NOT EXISTS bench;
                    CREATE TABLE bench.{name}_filter (id BIGINT, n BIGINT)
                      WITH ('write.parquet.bloom-filter-enabled.column.id' = '{enabled}');
                    INSERT INTO bench.{name}_filter
                      SELECT {ID}, range FROM range({data.scaled(ROWS)})""",
                catalog=directory,
            )

    return Input(data.once("random-ids", write), LOOKUPS)


def find(name: str, run: Run) -> int:
    import pyarrow  # noqa: F401  It would be imported on the clock otherwise.
    from calve import open_table

    rows = Random(1).sample(range(max(LOOKUPS, round(ROWS * run.scale))), LOOKUPS)
    run.start_clock()
    table = open_table(run.input / "bench" / name)
    return sum(len(table.scan(f"id = {id_of(row)}").to_arrow()) for row in rows)


CONTENDERS = {OURS: partial(find, "with_filter"), WITHOUT: partial(find, "without_filter")}
WORKLOADS = [Workload("bloom", "20 times", prepare, CONTENDERS, baseline=WITHOUT)]
