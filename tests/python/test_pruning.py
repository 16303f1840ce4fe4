"""For random tables, layouts and filters, a pruned scan equals filtering all the rows."""

import math
import operator
import random
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from calve import expressions as e
from calve.partitioning import PartitionField, PartitionSpec
from calve.transforms import parse_transform

LONG = "a" * 16
WORDS = ["", "a", "ab", "abc", "b", "é", "éa", LONG, LONG + "b", LONG + "c", "\U0010ffff" * 17]
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

# The type, the values and the partition transforms of each column.
COLUMNS = {
    "i": (
        pa.int32(),
        [*range(-12, 13), -(2**31) + 10, 2**31 - 1],
        "identity bucket[3] truncate[10]",
    ),
    "x": (pa.float64(), [-math.inf, -1.5, -0.0, 0.0, 0.1, 3.0, math.inf, math.nan], "identity"),
    "s": (pa.string(), WORDS, "identity bucket[2] truncate[1] truncate[2]"),
    "m": (pa.decimal128(9, 2), [Decimal(n) / 4 for n in range(-9, 9)], "bucket[2] truncate[100]"),
    "d": (pa.date32(), [date(1970, 1, 1) + timedelta(n) for n in (-366, -1, 0, 31)], "year month"),
    "t": (
        pa.timestamp("us", "UTC"),
        [EPOCH + timedelta(minutes=30 * n) for n in range(-5, 5)],
        "day hour",
    ),
    "b": (pa.bool_(), [False, True], "identity"),
}
SCHEMA = pa.schema({name: kind for name, (kind, _, _) in COLUMNS.items()} | {"n": pa.int64()})
COMPARISONS = [
    ("=", e.EqualTo, operator.eq),
    ("!=", e.NotEqualTo, operator.ne),
    ("<", e.LessThan, operator.lt),
    ("<=", e.LessThanOrEqual, operator.le),
    (">", e.GreaterThan, operator.gt),
    (">=", e.GreaterThanOrEqual, operator.ge),
]


def rank(value):
    """NaN equals itself and is above every number."""
    return (1, 0) if value != value else (0, value)


def spell(value):
    if isinstance(value, date):
        return f"'{value.isoformat()}'"
    plain = isinstance(value, int | Decimal) or (isinstance(value, float) and math.isfinite(value))
    return str(value) if plain else f"'{value}'"


def random_predicate(rng):
    """As text, as an object, and as a function of a row that gives None for unknown."""
    name = rng.choice(list(COLUMNS))
    values = COLUMNS[name][1] + ([1.5, -0.5, 2**40] if name == "i" else [])

    def unless_null(test):
        return lambda row: None if row[name] is None else test(row[name])

    kind = rng.randrange(6)
    if kind == 0:
        return f"{name} IS NULL", e.IsNull(name), lambda row: row[name] is None
    if kind == 1:
        members = rng.choices(values, k=3)
        text = f"{name} IN ({', '.join(map(spell, members))})"
        return text, e.In(name, members), unless_null(lambda v: rank(v) in map(rank, members))
    value = rng.choice(values)
    if kind < 4 and name == "s":
        test = unless_null(lambda v: v.startswith(value))
        return f"s LIKE '{value}%'", e.StartsWith(name, value), test
    if kind == 2 and name == "x":
        return "x IS NAN", e.IsNaN(name), unless_null(math.isnan)
    sign, build, compare = rng.choice(COMPARISONS)
    test = unless_null(lambda v: compare(rank(v), rank(value)))
    return f"{name} {sign} {spell(value)}", build(name, value), test


def random_filter(rng, depth):
    kind = rng.randrange(5) if depth else 4
    if kind > 2:
        return random_predicate(rng)
    text, built, test = random_filter(rng, depth - 1)
    if kind == 0:
        negated = rng.choice([e.Not, operator.invert])(built)
        return f"NOT ({text})", negated, lambda row: {True: False, False: True}.get(test(row))
    other_text, other_built, other_test = random_filter(rng, depth - 1)
    word, join, decisive = ("AND", e.And, False) if kind == 1 else ("OR", e.Or, True)

    def joined(row):
        sides = (test(row), other_test(row))
        return decisive if decisive in sides else None if None in sides else not decisive

    return f"({text}) {word} ({other_text})", join(built, other_built), joined


def random_rows(rng, first):
    """Runs of few values, so that statistics have something to tell."""
    rows = []
    for _ in range(rng.randint(1, 6)):
        pools = {
            name: rng.choices([*values, None, None], k=rng.randint(1, 2))
            for name, (_, values, _) in COLUMNS.items()
        }
        for _ in range(rng.randint(1, 30)):
            row = {name: rng.choice(pool) for name, pool in pools.items()}
            rows.append(row | {"n": first + len(rows)})
    return rows


def write_with_calve(rng, catalog, parts):
    fields = [
        PartitionField(
            SCHEMA.names.index(name) + 1,
            1000 + position,
            parse_transform(rng.choice(COLUMNS[name][2].split())),
            f"by_{name}",
        )
        for position, name in enumerate(rng.sample(list(COLUMNS), rng.randint(0, 2)))
    ]
    properties = {
        "write.parquet.row-group-limit": rng.choice([7, 40, 1000]),
        "write.parquet.page-row-limit": rng.choice([3, 16]),
        "write.metadata.metrics.default": rng.choice(["truncate(16)", "truncate(1)", "counts"]),
    }
    table = catalog.create_table(
        "shop.t", SCHEMA, None, PartitionSpec(*fields), properties=properties
    )
    for part in parts:
        table.append(part)


def write_with_pyarrow(rng, their_catalog, parts, directory):
    paths = [str(directory / f"{number}.parquet") for number in range(len(parts))]
    for part, path in zip(parts, paths, strict=True):
        pq.write_table(
            part,
            path,
            row_group_size=rng.choice([7, 40, 1000]),
            max_rows_per_page=rng.choice([3, 16]),
            use_dictionary=rng.random() < 0.5,
            write_page_index=True,
            store_decimal_as_integer=True,
        )
    their_catalog.create_table("shop.t", SCHEMA).add_files(paths)


@pytest.mark.parametrize("seed", range(18))
def test_pruned_scan_equals_filtering_all_rows(seed, catalog, their_catalog, tmp_path):
    rng = random.Random(seed)
    rows, parts = [], []
    for _ in range(rng.randint(2, 4)):
        some = random_rows(rng, len(rows))
        rows += some
        parts.append(pa.Table.from_pylist(some, SCHEMA))
    if seed % 3:
        write_with_calve(rng, catalog, parts)
    else:
        write_with_pyarrow(rng, their_catalog, parts, tmp_path)
    table = catalog.load_table("shop.t")

    planned = set()
    for _ in range(60):
        text, built, test = random_filter(rng, 3)
        expected = [row["n"] for row in rows if test(row)]
        assert sorted(table.scan(text).to_arrow()["n"].to_pylist()) == expected, text
        scan = table.scan(built, selected_fields=("n",))
        assert sorted(scan.to_arrow()["n"].to_pylist()) == expected, built
        assert scan.count() == len(expected), built
        planned.add(len(scan.plan_files()))
    assert len(planned) > 1, "no filter pruned a file"
