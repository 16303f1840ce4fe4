"""Arrow data as Python values that are equal exactly when the data is, whoever read it."""

import math
from uuid import UUID

import pyarrow as pa

NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


def plain(scalar, sorts_maps=False):
    kind = scalar.type
    if not scalar.is_valid:
        return None
    if pa.types.is_struct(kind):
        return {field.name: plain(scalar[i], sorts_maps) for i, field in enumerate(kind)}
    if pa.types.is_map(kind):
        entries = [(plain(entry[0]), plain(entry[1], sorts_maps)) for entry in scalar.values]
        return sorted(entries, key=repr) if sorts_maps else entries
    if pa.types.is_nested(kind):
        return [plain(item, sorts_maps) for item in scalar.values]
    # Python's own dates and times hold neither nanoseconds nor years past 9999.
    if pa.types.is_temporal(kind):
        return scalar.value * (1 if pa.types.is_date(kind) else NANOSECONDS[kind.unit])
    value = scalar.as_py()
    if isinstance(value, float) and (math.isnan(value) or value == 0):
        return repr(value)
    return str(value) if isinstance(value, UUID) else value


def columns_of(table, order="id", sorts_maps=False):
    rows = table.take(pa.array(table[order].to_numpy().argsort())) if order else table
    return {name: [plain(value, sorts_maps) for value in rows[name]] for name in rows.column_names}


def differences(actual, expected, order="id", sorts_maps=False):
    """The first unequal value of each column, or the shapes if those differ."""
    shapes = [(table.num_rows, table.column_names) for table in (actual, expected)]
    if shapes[0] != shapes[1]:
        return shapes
    left, right = (columns_of(table, order, sorts_maps) for table in (actual, expected))
    found = []
    for name in right:
        pairs = enumerate(zip(left[name], right[name], strict=True))
        found += [f"{name}[{i}]: {a!r:.200} != {b!r:.200}" for i, (a, b) in pairs if a != b][:1]
    return found
