"""Classes that a property names, such as py-catalog-impl."""

from importlib import import_module
from typing import Any

from calve._alias import own_name
from calve.exceptions import InvalidError


def class_named(name: str) -> Any:
    """A name within PyIceberg gives calve's class for it."""
    module, _, attribute = own_name(name).rpartition(".")
    try:
        return getattr(import_module(module), attribute)
    except (ModuleNotFoundError, AttributeError, ValueError) as error:
        raise InvalidError(f"cannot load the class '{name}': {error}") from None
