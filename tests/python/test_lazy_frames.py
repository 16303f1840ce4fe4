"""to_polars and to_daft give what the library itself would, and read only what a query needs."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from random import Random

import daft
import polars as pl
import pyarrow as pa
import pytest
from calve.catalog import load_catalog
from support.changes import COLUMNS, STYLES, frame, local, tuples, usual
from support.served import client_properties, fresh_name

START = datetime(2025, 3, 1, tzinfo=UTC)
VALUES = {
    "n": [-1, 0, 1, 2, 2**40],
    "text": ["", "a", "ab", "b", "é"],
    "real": [-1.5, -0.0, 0.0, 0.1, float("inf"), float("nan")],
    "single": [-1.5, 0.0, 0.1, 2.0],
    "day": [date(1969, 12, 31), date(2025, 3, 1), date(2025, 3, 2)],
    "at": [START + timedelta(microseconds=n) for n in (-1, 0, 1, 10**11)],
    "price": [Decimal(text) for text in ("-0.01", "0.00", "1.25")],
    "flag": [False, True],
}
TYPES = {"single": pa.float32(), "price": pa.decimal128(9, 2)}


@pytest.fixture
def mixed(catalog):
    """A table of small files, which filters can prune, and its rows."""
    random = Random(1)
    columns = {
        name: pa.array(random.choices([*values, None], k=60), TYPES.get(name))
        for name, values in VALUES.items()
    }
    rows = pa.table({"id": range(60)} | columns)
    table = catalog.create_table("shop.mixed", rows.schema)
    for batch in rows.to_batches(3):
        table.append(batch)
    return table, rows


def random_predicate(random, col, depth=2):
    if depth and random.random() < 0.6:
        left, right = (random_predicate(random, col, depth - 1) for _ in "lr")
        return random.choice([left & right, left | right, ~left])
    name = random.choice(list(VALUES))
    column, (value, other) = col(name), random.choices(VALUES[name], k=2)
    if name == "n" and random.random() < 0.3:
        value, other = value + 0.5, other + 0.5
    if name == "real" and random.random() < 0.3:
        value = 0
    tests = [column == value, column != value, column.is_null(), column < value, column >= value]
    if name in ("n", "text", "day") and not isinstance(value, float):
        tests.append(column.is_in([value, other]))
    return random.choice([*tests, column > value, column <= value])


def test_polars_gets_the_rows_that_it_would_choose_itself(mixed):
    table, rows = mixed
    random = Random(2)
    for _ in range(300):
        test = random_predicate(random, pl.col)
        ours, theirs = (
            sorted(source.filter(test).select("id").collect()["id"])
            for source in (table.to_polars(), pl.LazyFrame(rows))
        )
        assert ours == theirs, test


def test_daft_gets_the_rows_that_it_would_choose_itself(mixed):
    table, rows = mixed
    random = Random(3)
    for _ in range(150):
        test = random_predicate(random, daft.col)
        ours, theirs = (
            sorted(source.where(test).select("id").to_pydict()["id"])
            for source in (table.to_daft(), daft.from_arrow(rows))
        )
        assert ours == theirs, test


def test_daft_keeps_its_own_meaning_of_mixed_types_and_structs(catalog):
    noon = datetime(2025, 3, 1, 12)
    rows = pa.table({"at": [noon], "day": [noon.date()], "n": [2**53 + 1], "s": [{"x": 1}]})
    table = catalog.create_table("shop.t", rows.schema)
    table.append(rows)
    at, day, n, struct = map(daft.col, rows.column_names)
    for test in at <= noon.date(), day == noon, n == 2.0**53, (struct["x"] == 1) & (n > 0):
        assert table.to_daft().where(test).count_rows() == 1, test


def test_a_limit_keeps_its_place_before_or_after_a_filter(orders):
    lazy, odd = orders.to_polars(), pl.col("id") % 2 == 1
    whole = lazy.collect()
    assert lazy.filter(odd).head(5).collect().equals(whole.filter(odd).head(5))
    assert lazy.head(5).filter(odd).collect().equals(whole.head(5).filter(odd))
    assert lazy.filter(pl.col("id") >= 150).head(70).collect().height == 70
    assert lazy.slice(98, 4).collect().equals(whole.slice(98, 4))
    assert lazy.select(pl.len()).collect().item() == 300
    assert orders.to_daft().where(daft.col("id") % 2 == 1).limit(70).count_rows() == 70
    assert orders.to_daft().count_rows() == 300


def test_files_that_a_query_does_not_need_are_not_opened(orders):
    first = orders.scan(limit=1).to_arrow()["id"][0].as_py()
    wanted = range(first, first + 100)
    for task in orders.scan(f"id < {wanted[0]} OR id > {wanted[-1]}").plan_files():
        local(task.file.file_path).unlink()
    lazy, distributed = orders.to_polars(), orders.to_daft()
    for test in (
        pl.col("id") == first,
        pl.col("id").is_in([first]) & (pl.col("city").str.len_bytes() > 0),
        pl.col("id").is_between(first, first),
    ):
        assert lazy.filter(test).select("id").collect()["id"].to_list() == [first]
    assert lazy.head(3).collect().height == 3
    assert distributed.where(daft.col("id") == first).select("id").to_pydict() == {"id": [first]}
    with pytest.raises(Exception, match=r"\.parquet"):
        lazy.collect()


@pytest.mark.parametrize("style", ["position-deletes", "deletion-vectors"])
def test_deletes_apply_and_credentials_are_vended(s3_api, style):
    settings = client_properties(s3_api.server.uri, s3_api.server.add(fresh_name(), "writer"))
    catalog = load_catalog("lake", **settings)
    table = catalog.create_table(f"{s3_api.namespace}.t", COLUMNS, properties=STYLES[style])
    table.append(frame(usual(range(4))))
    table.delete("id = 2")
    expected = tuples(frame(usual([0, 1, 3])))
    assert tuples(table.to_polars().collect().to_arrow()) == expected
    assert tuples(table.to_daft().to_arrow()) == expected
