"""A random table, split over files in any order, loads with every value equal."""

import csv
import io
import json
import os
import random
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.command import export_statement
from support.files import save

SEEDS = range(int(os.environ.get("CALVE_FILE_SEEDS", "30")))
TEXTS = ["a", "Roe, Jo", 'say "hi"', "two\nlines", "#N/A", "'s", "é🧊", "a;b", "00421", "x ", "\\"]
START = datetime(2026, 1, 1)

# Each family's later makers need a wider type than its earlier ones.
FAMILIES = [
    [lambda r: r.randrange(-999, 999), lambda r: r.randrange(8000) / 8, lambda r: r.random()],
    [lambda r: r.randrange(2**62), lambda r: Decimal(r.randrange(10**25)).scaleb(-r.randrange(5))],
    [
        lambda r: (START + timedelta(r.randrange(400))).date(),
        lambda r: START + timedelta(microseconds=r.randrange(10**13)),
    ],
    [lambda r: START.replace(tzinfo=timezone(timedelta(minutes=r.randrange(-600, 600))))],
    [lambda r: r.random() < 0.5],
    [lambda r: r.choice(TEXTS) + "x", lambda r: "_" + r.choice(TEXTS)],
]


def random_parts(chance):
    families = {f"c{n}": chance.choice(FAMILIES) for n in range(chance.randrange(1, 7))}
    parts, count = [], 0
    for _ in range(chance.randrange(1, 5)):
        makers = {name: chance.choice([*family, None]) for name, family in families.items()}
        names = ["id", *chance.sample(sorted(makers), chance.randrange(1, len(makers) + 1))]
        chance.shuffle(names)
        rows = []
        for _ in range(chance.choice([1, 3, 40])):
            row = {
                n: make(chance) if make and chance.random() < 0.9 else None
                for n, make in makers.items()
            }
            count += 1
            rows.append({name: row.get(name, count) for name in names})
        parts.append(rows)
    chance.shuffle(parts)
    return parts


def as_csv(rows, chance):
    out = io.StringIO()
    style = {"delimiter": chance.choice(",\t|"), "lineterminator": chance.choice(["\n", "\r\n"])}
    writer = csv.DictWriter(out, rows[0], **style)
    writer.writeheader()
    writer.writerows(rows)
    return out.getvalue()


def as_json(rows, _):
    def spelled(value):
        return str(value) if isinstance(value, Decimal) else json.dumps(value, default=str)

    return "\n".join(
        "{" + ",".join(f'"{k}":{spelled(v)}' for k, v in r.items()) + "}" for r in rows
    )


def as_parquet(rows, _):
    def column(name):
        values = [row[name] for row in rows]
        is_instant = any(getattr(value, "tzinfo", None) for value in values)
        return pa.array(values, pa.timestamp("us", "UTC") if is_instant else None)

    out = io.BytesIO()
    pq.write_table(pa.table({name: column(name) for name in rows[0]}), out, row_group_size=7)
    return out.getvalue()


WRITERS = {"csv": as_csv, "jsonl": as_json, "parquet": as_parquet}


def comparable(value):
    if type(value) is date:
        return datetime(value.year, value.month, value.day)
    return Decimal(repr(value)) if isinstance(value, float) else value


def values_of(rows):
    return {
        (row["id"], name): comparable(value)
        for row in rows
        for name, value in row.items()
        if value is not None
    }


@pytest.mark.parametrize("ending", WRITERS)
@pytest.mark.parametrize("seed", SEEDS)
def test_as_a_pattern_and_file_by_file(calve, seed, ending):
    chance = random.Random(seed)
    parts = random_parts(chance)
    rest = chance.choice(["", " WHERE id > 0"])
    script = [export_statement(f"FROM 'in/*.{ending}'{rest}")]
    for number, rows in enumerate(parts):
        path = save(calve, f"in/{number}.{ending}", WRITERS[ending](rows, chance))
        # Parquet declares its types, so they do not give way.
        if ending != "parquet":
            options = {"table": "db.grown", "ifDirExists": "append", "evolve": "true"}
            script.append(export_statement(f"FROM '{path}'{rest}", **options))
    done = calve.attempt("sql", ";".join(script))
    assert done.returncode == 0, done.stderr
    for table in ["db.t", "db.grown"][: len(script)]:
        found = calve.pyiceberg(table).scan().to_arrow().to_pylist()
        assert len(found) == sum(map(len, parts))
        assert values_of(found) == values_of(row for rows in parts for row in rows)
