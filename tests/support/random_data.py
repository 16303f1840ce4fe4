"""Random nested tables, with the runs, repeats and extremes that encoders treat specially."""

import math
from decimal import Decimal

import pyarrow as pa


def whole(random, least, most):
    anywhere = random.randint(least, most)
    return random.choice([least, most, anywhere, anywhere >> random.randrange(64)])


def real(random):
    return random.choice([math.nan, math.inf, 0.0, -0.0, *[random.uniform(-1e9, 1e9)] * 6])


def text(random):
    length = random.choices([0, 3, 20, 3000], [5, 50, 50, 1])[0]
    return random.choice(["", "common prefix "]) + "".join(random.choices("abc é日🐮", k=length))


def decimals(precision, scale):
    most = 10**precision - 1
    return lambda random: Decimal(f"{whole(random, -most, most)}e-{scale}")


LEAVES = {
    pa.bool_(): lambda random: random.random() < 0.5,
    pa.int32(): lambda random: whole(random, -(2**31), 2**31 - 1),
    pa.int64(): lambda random: whole(random, -(2**63), 2**63 - 1),
    pa.float32(): real,
    pa.float64(): real,
    pa.string(): text,
    pa.binary(): lambda random: random.randbytes(random.randrange(30)),
    pa.binary(5): lambda random: random.randbytes(5),
    pa.date32(): lambda random: whole(random, -700_000, 2_900_000),
    pa.time64("us"): lambda random: whole(random, 0, 86_399_999_999),
    pa.timestamp("us"): lambda random: whole(random, -(2**55), 2**57),
    pa.timestamp("us", "UTC"): lambda random: whole(random, -(2**55), 2**57),
    **{pa.decimal128(p, s): decimals(p, s) for p, s in [(3, 1), (9, 2), (18, 0), (22, 4), (38, 9)]},
}


def random_field(random, name, depth):
    shape = random.choice(["leaf", "leaf", "list", "struct", "map"]) if depth else "leaf"
    if shape == "leaf":
        kind = random.choice(list(LEAVES))
    elif shape == "list":
        kind = pa.list_(random_field(random, "element", depth - 1))
    elif shape == "struct":
        names = "abc"[: random.randint(1, 3)]
        kind = pa.struct([random_field(random, child, depth - 1) for child in names])
    else:
        key = random.choice([pa.string(), pa.int32()])
        kind = pa.map_(key, random_field(random, "value", depth - 1))
    return pa.field(name, kind, nullable=random.random() < 0.7)


def value_maker(random, field):
    kind = field.type
    if pa.types.is_struct(kind):
        children = {child.name: value_maker(random, child) for child in kind}

        def fresh():
            return {name: make() for name, make in children.items()}
    elif pa.types.is_map(kind):
        key, item = value_maker(random, kind.key_field), value_maker(random, kind.item_field)

        def fresh():
            return list({key(): item() for _ in range(random.randrange(3))}.items())
    elif pa.types.is_list(kind):
        element = value_maker(random, kind.value_field)

        def fresh():
            return [element() for _ in range(random.randrange(4))]
    else:
        pool = [LEAVES[kind](random) for _ in range(random.choice([0, 0, 1, 2, 300]))]

        def fresh():
            return random.choice(pool) if pool else LEAVES[kind](random)

    nulls = random.choices([0, 0.02, 0.4, 0.98, 1], [4, 4, 4, 1, 1])[0] if field.nullable else 0
    repeats = random.choice([0, 0, 0.95])
    last = []

    def make():
        if not last or random.random() >= repeats:
            last[:] = [None if random.random() < nulls else fresh()]
        return last[0]

    return make


def random_table(random, rows, columns=6):
    """The column `id` numbers the rows."""
    fields = [random_field(random, f"c{i}", depth=3) for i in range(columns)]
    arrays = [pa.array(range(rows), pa.int64())]
    for field in fields:
        make = value_maker(random, field)
        arrays.append(pa.array([make() for _ in range(rows)], field.type))
    return pa.table(arrays, schema=pa.schema([("id", pa.int64()), *fields]))
