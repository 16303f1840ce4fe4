"""Queries of one field of a variant, beside the same queries of a plain column."""

from functools import partial
from pathlib import Path

from bench.workload import OURS, Data, Input, Run, Workload

ROWS = 10_000_000
REPEATS = 5
PLAIN = "calve, plain columns"
EVENTS = """SELECT range AS tick, (hash(range) % 1000000)::BIGINT AS account,
                   ['click', 'view', 'buy', 'leave'][1 + range % 7 % 4] AS kind,
                   (hash(range, 1) % 100000)::DOUBLE / 100 AS amount,
                   'page/' || range % 5000 AS page
            FROM range({rows})"""
QUERIES = [
    "SELECT sum({amount}) FROM {table}",
    "SELECT {kind}, count(*) FROM {table} GROUP BY 1",
    "SELECT count(*) FROM {table} WHERE {account} = 4242",
    "SELECT count(*) FROM {table} WHERE {tick} BETWEEN 5000 AND 6000",
]
TYPES = {"tick": "BIGINT", "account": "BIGINT", "kind": "VARCHAR", "amount": "DOUBLE"}


def prepare(data: Data) -> Input:
    import calve

    def write(directory: Path) -> None:
        calve.sql(
            f"""CREATE SCHEMA IF NOT EXISTS bench;
                CREATE TABLE bench.plain AS {EVENTS.format(rows=data.scaled(ROWS))};
                CREATE TABLE bench.shredded AS SELECT e::VARIANT AS payload FROM bench.plain e""",
            catalog=directory,
        )

    return Input(data.once("events-as-variants", write), REPEATS * len(QUERIES))


def ask(table: str, field: str, run: Run) -> int:
    import calve
    import pyarrow  # noqa: F401  It would be imported on the clock otherwise.

    fields = {name: field.format(name=name, kind=kind) for name, kind in TYPES.items()}
    queries = [query.format(table=f"bench.{table}", **fields) for query in QUERIES] * REPEATS
    calve.sql("SELECT 1", catalog=run.input)
    run.start_clock()
    return sum(len(calve.sql(query, catalog=run.input)) > 0 for query in queries)


CONTENDERS = {
    OURS: partial(ask, "shredded", 'payload."{name}"::{kind}'),
    PLAIN: partial(ask, "plain", '"{name}"'),
}
WORKLOADS = [
    Workload(
        "variant", "1.5 times the time", prepare, CONTENDERS, baseline=PLAIN, grows_tenfold=False
    )
]
