"""Single values in the binary, JSON and path forms of the Iceberg specification."""

from typing import Any
from uuid import UUID

from calve import _core, _values
from calve.types import PrimitiveType

__all__ = ["from_bytes", "from_json", "partition_to_py", "to_bytes", "to_json"]


def to_bytes(primitive_type: PrimitiveType, value: Any) -> bytes:
    name = _name_of(primitive_type)
    return _core.to_bytes(name, _values.to_plain(name, value))


def from_bytes(primitive_type: PrimitiveType, b: bytes) -> Any:
    """Dates and times stay integers, and a UUID stays bytes."""
    value = _core.from_bytes(_name_of(primitive_type), bytes(b))
    return value.bytes if isinstance(value, UUID) else value


def to_json(primitive_type: PrimitiveType, val: Any) -> Any:
    return _values.to_json(_name_of(primitive_type), val)


def from_json(primitive_type: PrimitiveType, val: Any) -> Any:
    return _values.from_json(_name_of(primitive_type), val)


def partition_to_py(primitive_type: PrimitiveType, value_str: str | None) -> Any:
    """Reads a partition value from its text, in which a date or time is its number."""
    name = _name_of(primitive_type)
    if value_str is None or value_str == "__HIVE_DEFAULT_PARTITION__":
        return None
    if name.startswith(("binary", "fixed")):
        return value_str.encode()
    if name.startswith(("int", "long", "date", "time")):
        return _core.as_value("int" if name in ("int", "date") else "long", int(value_str))
    return _core.as_value(name, value_str)


def _name_of(primitive_type: object) -> str:
    if not isinstance(primitive_type, PrimitiveType):
        raise TypeError(f"{primitive_type} is not a primitive type")
    return str(primitive_type)
