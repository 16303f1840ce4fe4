"""Data unlike lineitem, to show whether a gain is general."""

from pathlib import Path

from bench.peers import connect_duckdb
from bench.workload import Data, Input

WIDE = [
    "hash(range, {0}) % 1000 / 8",
    "(hash(range, {0}) % 90000)::INT",
    "'v' || hash(range, {0}) % 50",
]
SPARSE = ["hash(range, {0}) % 100000 / 8", "'note ' || hash(range, {0}) % 5000"]


def numbered(templates: list[str], count: int, around: str = "{1}") -> str:
    values = (around.format(n, templates[n % len(templates)].format(n)) for n in range(count))
    return ", ".join(f"{value} AS c{n}" for n, value in enumerate(values))


# The columns beside an id, and the number of rows.
SHAPES = {
    "wide": (numbered(WIDE, 300), 200_000),
    "nested": (
        """{'site': 's' || range % 40,
         'place': {'x': hash(range) % 9000 / 8, 'y': range % 77}} AS origin,
        [{'step': i, 'tag': 't' || hash(range, i) % 200} FOR i IN range(range % 6)] AS steps""",
        3_000_000,
    ),
    "long-strings": (
        "array_to_string([md5((hash(range, i) % 2000)::VARCHAR) FOR i IN range(60)], ' ') AS body",
        200_000,
    ),
    "many-nulls": (numbered(SPARSE, 20, "if(hash({0}, range) % 10 = 0, {1}, NULL)"), 3_000_000),
}


def shape_database(shape: str, data: Data) -> Input:
    """A DuckDB file with the table `source`."""
    columns, rows = SHAPES[shape][0], data.scaled(SHAPES[shape][1])

    def generate(directory: Path) -> None:
        with connect_duckdb() as connection:
            connection.execute(f"ATTACH '{directory}/shape.duckdb'")
            query = f"SELECT range AS id, {columns} FROM range({rows})"
            connection.execute(f"CREATE TABLE shape.source AS {query}")

    return Input(data.once(f"{shape}-duckdb", generate) / "shape.duckdb", rows)
