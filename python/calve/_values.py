"""Python's single values, to and from the core's. A type is given by its name."""

import json
from datetime import date, datetime, time, timedelta, timezone
from typing import Any

from calve import _core

NANOS_PER_DAY = 86_400 * 10**9
_EPOCH = datetime(1970, 1, 1)


def nanos_of(value: date | time) -> int:
    """Counts nanoseconds since 1970, or since midnight for a time of day."""
    if isinstance(value, time):
        value = datetime.combine(_EPOCH, value)
    elif not isinstance(value, datetime):
        value = datetime.combine(value, time())
    epoch = _EPOCH if value.utcoffset() is None else _EPOCH.replace(tzinfo=timezone.utc)
    # A pandas Timestamp keeps the digits below a microsecond in `nanosecond`.
    return (value - epoch) // timedelta(microseconds=1) * 1000 + getattr(value, "nanosecond", 0)


def has_offset(timestamp: str) -> bool:
    return any(sign in timestamp[len("1970-01-01") :] for sign in "+-Z")


def to_plain(type_name: str, value: Any) -> Any:
    """Gives a value as the core takes it: a date or time is a count of its type's ticks."""
    if not isinstance(value, date | time) or not type_name.startswith(("date", "time")):
        return bytes(value) if isinstance(value, bytearray) else value
    if type_name == "date":
        return nanos_of(value) // NANOS_PER_DAY
    return nanos_of(value) // (1 if type_name.endswith("_ns") else 1000)


def to_json(type_name: str, value: Any) -> Any:
    return json.loads(_core.to_json(type_name, to_plain(type_name, value)))


def from_json(type_name: str, value: Any) -> Any:
    """Dates and times become Python's. Nanoseconds stay text, as a datetime cannot hold them."""
    plain = _core.as_value(type_name, to_plain(type_name, value))
    if plain is None or not type_name.startswith(("date", "time")):
        return plain
    if type_name.endswith("_ns"):
        return to_json(type_name, plain)
    if type_name == "date":
        return _EPOCH.date() + timedelta(days=plain)
    moment = _EPOCH + timedelta(microseconds=plain)
    if type_name == "time":
        return moment.time()
    return moment.replace(tzinfo=timezone.utc) if type_name == "timestamptz" else moment
