"""A dataframe's values arrive as they are, or their column is refused by name."""

from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

ID = UUID(int=5)
INSTANT = pa.timestamp("us", "UTC")
LARGE = 2**60 + 1
LEAVES = {
    "boolean": (pa.bool_(), True),
    "int": (pa.int32(), 5),
    "long": (pa.int64(), LARGE),
    "float": (pa.float32(), 0.1),
    "double": (pa.float64(), 0.1),
    "decimal": (pa.decimal128(38, 10), Decimal("1.5")),
    "date": (pa.date32(), date(9999, 12, 31)),
    "time": (pa.time64("us"), time(1, 2, 3, 4)),
    "timestamp": (pa.timestamp("us"), datetime(1500, 1, 1, 0, 0, 0, 1)),
    "timestamptz": (INSTANT, 1773520200000001),
    "timestamp_ns": (pa.timestamp("ns"), 1773520200000000001),
    "timestamptz_ns": (pa.timestamp("ns", "UTC"), 1773520200000000001),
    "string": (pa.string(), "é"),
    "binary": (pa.binary(), b"\xff"),
    "fixed": (pa.binary(2), b"ab"),
}


@pytest.mark.parametrize("leaf", [*LEAVES, "uuid"])
@pytest.mark.parametrize("way", ["pandas", "polars", "lazy"])
def test_a_table_takes_back_its_own_frame(catalog, leaf, way):
    kind, value = LEAVES.get(leaf, (pa.uuid(), ID.bytes))
    columns = {"v": pa.array([value, None], kind), "empty": pa.array([None, None], kind)}
    offsets, mask = pa.array([0, 2, 2], pa.int32()), pa.array([False, True])
    columns["l"] = pa.ListArray.from_arrays(offsets, columns["v"], mask=mask)
    columns["s"] = pa.StructArray.from_arrays([columns["v"], columns["l"]], ["a", "b"])
    columns["m"] = pa.MapArray.from_arrays(offsets, ["x", "y"], columns["v"], mask=mask)
    rows = pa.table(columns)
    table = catalog.create_table("shop.t", rows.schema, properties={"format-version": 3})
    table.append(rows)
    before = table.scan().to_arrow()
    table.overwrite(table.to_polars() if way == "lazy" else getattr(table.scan(), f"to_{way}")())
    assert table.scan().to_arrow().equals(before)


def objects(*values):
    return pd.DataFrame({"v": pd.Series(values, dtype=object)})


@pytest.mark.parametrize(
    ("kind", "frame", "expected"),
    [
        (pa.uuid(), pl.DataFrame({"v": [ID]}), [ID]),
        (pa.uuid(), objects(ID, np.nan), [ID, None]),
        (pa.int64(), pl.DataFrame({"v": [5]}, {"v": pl.Int128}), [5]),
        (pa.string(), pd.DataFrame({"v": [np.nan]}), [None]),
        (pa.float64(), pd.DataFrame({"v": [5]}), [5.0]),
        (pa.decimal128(30, 1), objects(2**70, 0.5, Decimal(1)), [2**70, Decimal("0.5"), 1]),
        (
            pa.timestamp("us"),
            objects(date(2026, 1, 1), datetime(2026, 1, 1, 5), pd.NaT),
            [datetime(2026, 1, 1), datetime(2026, 1, 1, 5), None],
        ),
        (pa.map_(pa.int32(), pa.string()), objects({1: "a"}), [[(1, "a")]]),
        (pa.string(), pd.DataFrame({"v": ["a"]}).set_index("v", drop=False), ["a"]),
        (pa.string(), pd.DataFrame({"v": pd.Categorical(["a", None])}), ["a", None]),
    ],
)
def test_it_converts_truly(catalog, kind, frame, expected):
    table = catalog.create_table("shop.t", pa.schema({"v": kind}))
    table.append(frame)
    assert table.scan().to_arrow()["v"].to_pylist() == expected


def annotated(name):
    field = pa.field("v", pa.int64(), metadata={"ARROW:extension:name": name})
    return pa.table([[1]], pa.schema([field]))


@pytest.mark.parametrize(
    ("kind", "frame"),
    [
        (pa.binary(), pl.DataFrame({"v": [object()]}, {"v": pl.Object})),
        (pa.int64(), pl.DataFrame({"v": [timedelta(1)]})),
        (pa.int64(), pd.DataFrame({"v": pd.period_range("2026-01", periods=1, freq="M")})),
        (pa.int64(), pd.DataFrame({"v": pd.period_range("2026", periods=1).astype("category")})),
        (pa.int64(), pd.DataFrame({"v": [timedelta(1)]})),
        (pa.struct({"left": pa.int64(), "right": pa.int64()}), objects(pd.Interval(0, 1))),
        (pa.int64(), pd.DataFrame({"v": pd.interval_range(0, 1)})),
        (pa.int64(), annotated("somebody.else")),
        (pa.date32(), objects(date(2026, 1, 1), 5)),
        (pa.date32(), objects(date(2026, 1, 1), datetime(2026, 1, 1, 5))),
        (INSTANT, objects(datetime(2026, 1, 1, tzinfo=timezone.utc), datetime(2026, 1, 1))),
        (pa.timestamp("us"), objects(pd.Timestamp(1))),
        (pa.time64("us"), objects(time(1, tzinfo=timezone.utc))),
        (pa.float64(), objects(1.5, True)),
        (pa.float64(), objects(0.5, LARGE)),
    ],
)
def test_or_is_refused_by_name(catalog, kind, frame):
    table = catalog.create_table("shop.t", pa.schema({"v": kind}))
    with pytest.raises(ValueError, match="'v'"):
        table.append(frame)
    assert table.refresh().current_snapshot() is None


def test_an_index_of_values_needs_a_name(orders):
    frame = pd.DataFrame({"id": [1]}, index=pd.to_datetime(["2026-01-01"]))
    with pytest.raises(ValueError, match="reset_index"):
        orders.append(frame)
