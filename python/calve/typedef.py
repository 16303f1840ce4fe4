"""Names for the plain types in calve's signatures."""

from collections.abc import Mapping
from enum import Enum
from types import MappingProxyType
from typing import Any

__all__ = ["EMPTY_DICT", "Identifier", "Properties", "Record"]

Identifier = tuple[str, ...]
Properties = Mapping[str, Any]

EMPTY_DICT: Properties = MappingProxyType({})


class Record(tuple[Any, ...]):
    """A file's partition values."""

    def __repr__(self) -> str:
        return f"Record[{', '.join(map(str, self))}]"


class _Enum(Enum):
    def __repr__(self) -> str:
        return f"{type(self).__name__}.{self.name}"


def _as_text(properties: Properties) -> dict[str, str]:
    """Makes every value text. Nested properties, such as `auth` and `ssl`, get dotted keys."""
    texts: dict[str, str] = {}
    for key, value in properties.items():
        if isinstance(value, Mapping):
            texts |= {f"{key}.{name}": text for name, text in _as_text(value).items()}
        elif key == "scopes" and isinstance(value, list | tuple):
            texts[key] = ",".join(value)
        elif value is not None:
            texts[key] = str(value).lower() if isinstance(value, bool) else str(value)
    return texts
