"""Single values in the forms of the Iceberg specification. A type is given by its name."""

import struct
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from typing import Any
from uuid import UUID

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


def from_bytes(type_name: str, data: bytes) -> Any:
    """Decodes Iceberg's binary form of a value. Dates and times stay integers."""
    if type_name == "boolean":
        return data != b"\0"
    if type_name in ("float", "double"):
        return struct.unpack("<f" if len(data) == 4 else "<d", data)[0]
    if type_name.startswith(("int", "long", "date", "time")):
        return int.from_bytes(data, "little", signed=True)
    if type_name.startswith("decimal"):
        scale = int(type_name.rstrip(")").split(",")[1])
        return Decimal(f"{int.from_bytes(data, 'big', signed=True)}e-{scale}")
    if type_name == "uuid":
        return UUID(bytes=data)
    return data.decode() if type_name == "string" else data


def default_from_json(type_name: str, json: Any) -> Any:
    """Nanosecond timestamps stay text, as a datetime cannot hold them."""
    if not isinstance(json, str):
        return json
    if type_name.startswith(("binary", "fixed")):
        return bytes.fromhex(json)
    if type_name.startswith("decimal"):
        return Decimal(json)
    if type_name in ("timestamp", "timestamptz"):
        return datetime.fromisoformat(json)
    if type_name in ("date", "time"):
        return date.fromisoformat(json) if type_name == "date" else time.fromisoformat(json)
    return UUID(json) if type_name == "uuid" else json


def default_to_json(value: Any) -> Any:
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bytes):
        return value.hex()
    return str(value) if isinstance(value, Decimal | UUID) else value
