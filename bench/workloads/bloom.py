"""Finding one random id among 100 million unsorted rows, with Bloom filters and without."""

from functools import partial
from pathlib import Path
from random import Random

from bench.workload import OURS, Data, Input, Run, Workload

ROWS = 100_000_000
LOOKUPS = 10
WITHOUT = "calve, no Bloom filter"
# The modulus is prime, so each row has another id.
FACTOR, MODULUS = 67_956_438_361, 2**40 + 15


def prepare(data: Data) -> Input:
    import calve

    def write(directory: Path) -> None:
        for name, enabled in ("with", "true"), ("without", "false"):
            calve.sql(
                f"""CREATE SCHEMA IF NOT EXISTS bench;
                    CREATE TABLE bench.{name}_filter (id BIGINT, n BIGINT)
                      WITH ('write.parquet.bloom-filter-enabled.column.id' = '{enabled}');
                    INSERT INTO bench.{name}_filter
                      SELECT range * {FACTOR} % {MODULUS}, range FROM range({data.scaled(ROWS)})""",
                catalog=directory,
            )

    return Input(data.once("random-ids", write), LOOKUPS)


def find(name: str, run: Run) -> int:
    import pyarrow  # noqa: F401  It would be imported on the clock otherwise.
    from calve import open_table

    rows = Random(1).sample(range(max(LOOKUPS, round(ROWS * run.scale))), LOOKUPS)
    run.start_clock()
    table = open_table(run.input / "bench" / name)
    return sum(len(table.scan(f"id = {row * FACTOR % MODULUS}").to_arrow()) for row in rows)


CONTENDERS = {OURS: partial(find, "with_filter"), WITHOUT: partial(find, "without_filter")}
WORKLOADS = [
    Workload("bloom", "20 times", prepare, CONTENDERS, baseline=WITHOUT, grows_tenfold=False)
]
