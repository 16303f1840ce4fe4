"""Properties as numbers and flags."""

from collections.abc import Callable
from typing import Any

from calve.exceptions import InvalidError
from calve.typedef import Properties
from calve.types import strtobool

__all__ = [
    "get_first_property_value",
    "get_header_properties",
    "property_as_bool",
    "property_as_float",
    "property_as_int",
]


def _parsed(properties: Properties, name: str, parse: Callable[[str], Any], default: Any) -> Any:
    value = properties.get(name)
    try:
        return default if value in (None, "") else parse(str(value))
    except ValueError as error:
        raise InvalidError(f"the property '{name}' is wrong: {error}") from None


def property_as_int(
    properties: Properties, property_name: str, default: int | None = None
) -> int | None:
    number: int | None = _parsed(properties, property_name, int, default)
    return number


def property_as_float(
    properties: Properties, property_name: str, default: float | None = None
) -> float | None:
    number: float | None = _parsed(properties, property_name, float, default)
    return number


def property_as_bool(properties: Properties, property_name: str, default: bool) -> bool:
    return bool(_parsed(properties, property_name, strtobool, default))


def get_first_property_value(properties: Properties, *property_names: str) -> Any:
    return next((properties[name] for name in property_names if properties.get(name)), None)


def get_header_properties(properties: Properties) -> Properties:
    prefix = "header."
    return {k.removeprefix(prefix): v for k, v in properties.items() if k.startswith(prefix)}
