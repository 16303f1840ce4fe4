"""Python rows as the JSON that an append takes."""

import json
from collections.abc import Iterable, Mapping
from datetime import date, time
from decimal import Decimal
from typing import Any
from uuid import UUID

Rows = Mapping[str, Any] | Iterable[Mapping[str, Any]] | str | bytes


def _json_value(value: object) -> object:
    if isinstance(value, date | time):
        # pandas.NaT, the missing time, is the only datetime that is not equal to itself.
        return value.isoformat() if value == value else None
    if type(value).__name__ == "NAType":  # Comparing the name avoids importing pandas.
        return None
    if isinstance(value, Decimal | UUID):
        return str(value)
    if isinstance(value, bytes | bytearray):
        return value.hex()
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):  # NumPy's arrays and scalars.
        plain = value.tolist()
        if getattr(getattr(value, "dtype", None), "kind", None) not in ("M", "m"):
            return plain
        # tolist() turns nanoseconds into a bare integer, which would be read in the wrong unit.
        if plain is None:
            return None
        if type(value).__name__ == "datetime64":
            return str(value) if isinstance(plain, int) else plain
    if isinstance(value, Iterable):
        return list(value)
    raise TypeError(f"a row cannot hold a value of type {type(value).__name__}")


def as_json(rows: Rows) -> bytes:
    if isinstance(rows, bytes):
        return rows
    if not isinstance(rows, str):
        rows = json.dumps(rows, default=_json_value, separators=(",", ":"))
    return rows.encode()


def as_column_list(columns: str | Mapping[str, str] | None) -> str:
    if not isinstance(columns, Mapping):
        return columns or ""
    quoted = {name.replace('"', '""'): kind for name, kind in columns.items()}
    return ", ".join(f'"{name}" {kind}' for name, kind in quoted.items())
