"""Dataframes to and from Arrow, with no value changed.

pyarrow's own conversions drop the time of a datetime that follows a date, the zone of one that
follows a naive datetime, and the last digits of a long in a column with nulls. Polars exports
Python objects as their memory addresses."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, datetime, time
from decimal import Decimal
from functools import cache, partial
from itertools import accumulate, chain
from typing import TYPE_CHECKING, Any
from uuid import UUID

import pyarrow as pa

from calve._rows import as_json
from calve._values import nanos_of
from calve.exceptions import InvalidError

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

# Gives the type of a table's column, or the null type. Values alone cannot tell a map from a list.
TypeOf = Callable[[str], pa.DataType]

_LARGEST_EXACT_LONG = 2**53
_VARIANT_PARTS = {"metadata", "value"}


def _field_type(parent: pa.DataType, name: str) -> pa.DataType:
    fields = parent if pa.types.is_struct(parent) else ()
    types = (
        field.type for field in fields if field.name.lower().lstrip("#") == name.lower().lstrip("#")
    )
    return next(types, pa.null())


def types_in(columns: Callable[[], pa.Schema]) -> TypeOf:
    """Calls `columns` only on the first lookup, because most frames need none."""
    row = cache(lambda: pa.struct(columns()))
    return lambda name: _field_type(row(), name)


def _kind_of(value: Any) -> str:
    """Classifies a value. All values in a column must be of one kind."""
    if isinstance(value, datetime | time) and value.tzinfo is not None:
        return f"{'datetime' if isinstance(value, datetime) else 'time'} with a zone"
    kinds: dict[str, Any] = {
        "bool": bool,
        "number": int | float | Decimal,
        "str": str,
        "bytes": bytes | bytearray | memoryview,
        "UUID": UUID,
        "date or datetime": date,
        "time": time,
        "dict": Mapping,
        "list": list | tuple | set | frozenset,
    }
    if type(value).__name__ == "ndarray":
        return "list"
    return next((k for k, types in kinds.items() if isinstance(value, types)), type(value).__name__)


def _python_value(value: Any, keeps_nan: bool) -> Any:
    """Turns pandas' missing values into None, and NumPy's scalars into Python's."""
    name = type(value).__name__
    if name == "datetime64":
        import pandas as pd

        value, name = pd.Timestamp(value), "NaTType" if value != value else name
    elif name != "timedelta64" and getattr(value, "ndim", None) == 0:
        value = value.item()
    is_nan = isinstance(value, float | Decimal) and value != value
    return None if name in ("NAType", "NaTType") or (is_nan and not keeps_nan) else value


def _number_array(values: list[Any]) -> pa.Array:
    types = {type(value) for value in values if value is not None}
    if not any(issubclass(each, Decimal) for each in types):
        try:
            return pa.array(values)
        except (OverflowError, pa.ArrowInvalid):
            pass  # An integer does not fit a long or a double exactly, so all become decimals.
    exact = [Decimal(repr(value)) if isinstance(value, float) else value for value in values]
    return pa.array([None if value is None else Decimal(value) for value in exact])


def _time_array(values: list[Any], zone: str | None) -> pa.Array:
    if not any(isinstance(value, datetime) for value in values):
        return pa.array(values, pa.date32())
    nanos = [None if value is None else nanos_of(value) for value in values]
    if any(count and count % 1000 for count in nanos):
        return pa.array(nanos, pa.timestamp("ns", zone))
    return pa.array([count and count // 1000 for count in nanos], pa.timestamp("us", zone))


def _offsets(parts: Iterable[Any]) -> pa.Array:
    return pa.array([0, *accumulate(map(len, parts))], pa.int32())


def _element_array(lists: list[Any], hint: pa.DataType) -> pa.Array:
    dtypes = {getattr(each, "dtype", None) for each in lists if len(each)}
    dtype = dtypes.pop() if len(dtypes) == 1 else None
    if dtype is None or dtype.kind not in "biufM" or any(len(e) and e.ndim > 1 for e in lists):
        return _object_array(chain.from_iterable(lists), hint)
    import numpy as np

    items = pa.array(np.concatenate([each for each in lists if len(each)]), from_pandas=True)
    # NumPy has no zones, so to_pandas gives the instants of a list in UTC.
    is_instant = dtype.kind == "M" and getattr(hint, "tz", None) and items.type != pa.date32()
    return items.cast(pa.timestamp(items.type.unit, "UTC")) if is_instant else items


def _nested_array(values: list[Any], kind: str, hint: pa.DataType) -> pa.Array:
    mask = pa.array([value is None for value in values])
    if pa.types.is_map(hint):
        maps = [
            () if v is None else list(v.items() if isinstance(v, Mapping) else v) for v in values
        ]
        keys = _child_array([key for key, _ in chain.from_iterable(maps)], hint.key_type)
        items = _child_array([item for _, item in chain.from_iterable(maps)], hint.item_type)
        return pa.MapArray.from_arrays(_offsets(maps), keys, items, mask=mask)
    if kind == "list":
        lists = [() if value is None else value for value in values]
        item_hint = hint.value_type if pa.types.is_list(hint) else pa.null()
        elements = _element_array(lists, item_hint)
        return pa.ListArray.from_arrays(_offsets(lists), elements, mask=mask)
    names = list(dict.fromkeys(chain.from_iterable(value or () for value in values)))
    fields = [
        _child_array([v.get(name) if v else None for v in values], _field_type(hint, name))
        for name in names
    ]
    if not names:
        return pa.array(values, pa.struct([]))
    return pa.StructArray.from_arrays(fields, names, mask=mask)


def _child_array(values: list[Any], hint: pa.DataType) -> pa.Array:
    """In a struct or map, NaN is not null, and to_pandas gives nanosecond times as integers."""
    if getattr(hint, "unit", None) == "ns" and all(v is None or type(v) is int for v in values):
        return pa.array(values, hint)
    return _object_array(values, hint, keeps_nan=pa.types.is_floating(hint))


def _is_variant(hint: pa.DataType) -> bool:
    storage = getattr(hint, "storage_type", hint)
    fields = storage if pa.types.is_struct(storage) else ()
    return {field.name: field.type for field in fields} == dict.fromkeys(
        _VARIANT_PARTS, pa.binary()
    )


def _is_bare_variant(value: Any) -> bool:
    """Whether it is null, or a variant's encoding as `to_pandas` gives it."""
    if not isinstance(value, Mapping):
        return value is None
    return set(value) == _VARIANT_PARTS and all(isinstance(v, bytes | None) for v in value.values())


def _object_array(given: Iterable[Any], hint: pa.DataType, keeps_nan: bool = False) -> pa.Array:
    values = [_python_value(value, keeps_nan) for value in given]
    if _is_variant(hint) and not all(map(_is_bare_variant, values)):
        # One struct for all rows would add members and change numbers.
        if all(value is None or isinstance(value, str) for value in values):
            return pa.array(values)
        return pa.array([None if v is None else as_json([v])[1:-1].decode() for v in values])
    samples = {(type(v), getattr(v, "tzinfo", None) is None): v for v in values if v is not None}
    kinds = sorted({_kind_of(value) for value in samples.values()})
    if len(kinds) > 1 and not (pa.types.is_map(hint) and kinds == ["dict", "list"]):
        raise ValueError(f"it mixes {' with '.join(kinds)}")
    match kinds:
        case [] | ["bool" | "str" | "bytes" | "time"]:
            return pa.array(values)
        case ["number"]:
            return _number_array(values)
        case ["UUID"]:
            return pa.array([value and value.bytes for value in values], pa.uuid())
        case ["date or datetime"]:
            return _time_array(values, None)
        case ["datetime with a zone"]:
            return _time_array(values, "UTC")
        case ["dict" | "list" as kind, *_]:
            return _nested_array(values, kind, hint)
    raise ValueError(f"Iceberg has no type for a {kinds[0]}")


def _table_of(
    columns: Sequence[tuple[str, Callable[[], Any]]],
    fault: str = "column '{}' cannot be written: {}",
) -> pa.Table:
    arrays, faults = [], []
    for name, convert in columns:
        try:
            arrays.append(convert())
        except (ValueError, TypeError, AttributeError, OverflowError, pa.ArrowException) as error:
            faults.append(fault.format(name, error))
    if faults:
        raise InvalidError("; ".join(faults))
    # A conversion gives a table of one column where the field's metadata names an extension.
    fields = [
        each.field(0).with_name(name) if isinstance(each, pa.Table) else pa.field(name, each.type)
        for (name, _), each in zip(columns, arrays, strict=True)
    ]
    arrays = [each.column(0) if isinstance(each, pa.Table) else each for each in arrays]
    return pa.Table.from_arrays(arrays, schema=pa.schema(fields))


def _from_series(series: pd.Series[Any], name: str, type_of: TypeOf) -> Any:
    import pandas as pd

    if isinstance(series.dtype, pd.CategoricalDtype) and series.dtype.categories.dtype == object:
        series = series.astype(object)
    if series.dtype.name == "geometry":
        import geopandas

        return pa.table(geopandas.GeoDataFrame(geometry=series.array).to_arrow(index=False))
    is_simple = ("string", "bytes", "boolean")
    if series.dtype == object and pd.api.types.infer_dtype(series) not in is_simple:
        return _object_array(series.array, type_of(name))
    return pa.array(series, from_pandas=True)


def from_values(values: Mapping[str, Any]) -> pa.Table:
    """Returns one row, of the parameters of a statement."""
    convert = partial(_object_array, hint=pa.null(), keeps_nan=True)
    columns = [(name, partial(convert, [value])) for name, value in values.items()]
    return _table_of(columns, "the parameter ${} cannot be used: {}")


def from_pandas(frame: pd.DataFrame, type_of: TypeOf) -> pa.Table:
    """A named index becomes a column. An unnamed index of integers is left out."""
    columns = [(str(name), series) for name, series in frame.items()]
    for level, name in enumerate(frame.index.names):
        labels = frame.index.get_level_values(level)
        if name is None and labels.dtype.kind not in "iu" and len(labels):
            raise InvalidError(
                "the frame's index has values but no name; name it with rename_axis to write it, "
                "or leave it out with reset_index(drop=True)"
            )
        is_copy = any(own == str(name) and labels.equals(type(labels)(s)) for own, s in columns)
        if name is not None and not is_copy:
            columns.append((str(name), labels.to_series()))
    return _table_of([(n, partial(_from_series, series, n, type_of)) for n, series in columns])


def from_polars(frame: pl.DataFrame, type_of: TypeOf) -> pa.Table:
    import polars as pl

    def convert(series: pl.Series) -> Any:
        if series.dtype == pl.Object:
            return _object_array(series.to_list(), type_of(series.name))
        if str(series.dtype).endswith("Int128"):
            return _object_array(series.to_list(), pa.null())
        return pa.table(series.to_frame())

    return _table_of([(series.name, partial(convert, series)) for series in frame.iter_columns()])


def _has_large_longs(array: pa.Array) -> bool:
    import pyarrow.compute as pc

    if pa.types.is_struct(array.type):
        return any(map(_has_large_longs, array.flatten()))
    if pa.types.is_list(array.type) or pa.types.is_map(array.type):
        return _has_large_longs(array.values)
    if array.type != pa.int64():
        return False
    return any(abs(end or 0) > _LARGEST_EXACT_LONG for end in pc.min_max(array).as_py().values())


def _has_fixed_in_list(kind: pa.DataType, is_listed: bool = False) -> bool:
    """pyarrow cannot convert a list or map of UUIDs or fixed-size bytes to a NumPy array."""
    if pa.types.is_nested(kind):
        is_listed = is_listed or not pa.types.is_struct(kind)
        fields = (kind.field(position) for position in range(kind.num_fields))
        return any(_has_fixed_in_list(field.type, is_listed) for field in fields)
    return is_listed and (kind == pa.uuid() or pa.types.is_fixed_size_binary(kind))


def to_pandas(rows: pa.Table, **options: Any) -> pd.DataFrame:
    """As in PyIceberg, a long column with nulls becomes floats, unless that rounds a value."""
    import pandas as pd

    exact = {}
    for position, column in enumerate(() if "types_mapper" in options else rows.columns):
        may_round = column.null_count or pa.types.is_nested(column.type)
        if _has_fixed_in_list(column.type):
            exact[position] = pd.Series(column.to_pylist(), dtype=object)
        elif may_round and any(map(_has_large_longs, column.chunks)):
            exact[position] = column.to_pandas(integer_object_nulls=True)
    for position in exact:
        rows = rows.set_column(position, rows.field(position).name, pa.nulls(len(rows)))
    frame: pd.DataFrame = rows.to_pandas(**options)
    for position, series in exact.items():
        frame.isetitem(position, series.array)
    return frame
