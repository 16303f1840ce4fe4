"""Names for the plain types in calve's signatures."""

from collections.abc import Callable, Iterator, Mapping
from enum import Enum
from typing import Any, Literal, NoReturn, Protocol, TypeVar, runtime_checkable

from calve._model import IcebergBaseModel
from calve.exceptions import InvalidError

__all__ = [
    "EMPTY_DICT",
    "UTF8",
    "FrozenDict",
    "IcebergBaseModel",
    "Identifier",
    "KeyDefaultDict",
    "L",
    "Properties",
    "Record",
    "StructProtocol",
    "TableVersion",
]

UTF8 = "utf-8"

Identifier = tuple[str, ...]
Properties = Mapping[str, Any]
TableVersion = Literal[1, 2, 3]
L = TypeVar("L", covariant=True)


class FrozenDict(dict[Any, Any]):
    def __setitem__(self, key: Any, value: Any) -> NoReturn:
        raise AttributeError("a FrozenDict cannot be changed")

    def update(self, *_: Any, **__: Any) -> NoReturn:
        raise AttributeError("a FrozenDict cannot be changed")

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenDict, (dict(self),)


EMPTY_DICT = FrozenDict()


class KeyDefaultDict(dict[Any, Any]):
    """Makes a missing value from its key."""

    def __init__(self, default_factory: Callable[[Any], Any]) -> None:
        self.default_factory = default_factory

    def __missing__(self, key: Any) -> Any:
        return self.setdefault(key, self.default_factory(key))


@runtime_checkable
class StructProtocol(Protocol):
    def __getitem__(self, pos: int, /) -> Any: ...
    def __setitem__(self, pos: int, value: Any, /) -> None: ...


class Record:
    """Values by position, such as a file's partition."""

    def __init__(self, *data: Any) -> None:
        self._data = list(data)

    def __getitem__(self, pos: int) -> Any:
        return self._data[pos]

    def __setitem__(self, pos: int, value: Any) -> None:
        self._data[pos] = value

    def __iter__(self) -> Iterator[Any]:
        return iter(self._data)

    def __len__(self) -> int:
        return len(self._data)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Record | tuple) and tuple(self) == tuple(other)

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __repr__(self) -> str:
        return f"{type(self).__name__}[{', '.join(map(str, self))}]"


class _Enum(Enum):
    def __repr__(self) -> str:
        return f"{type(self).__name__}.{self.name}"


def _as_text(properties: Properties) -> dict[str, str]:
    """Makes every value text, for properties that are stored."""
    for key, value in properties.items():
        if value is None or not isinstance(key, str):
            raise InvalidError(f"the property {key!r} needs a name and a value other than None")
    return {k: str(v).lower() if isinstance(v, bool) else str(v) for k, v in properties.items()}


def _as_settings(properties: Properties) -> dict[str, str]:
    """Does so for a catalog's or store's, where None means unset. Nested ones get dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in properties.items():
        if isinstance(value, Mapping):
            flat |= {f"{key}.{name}": text for name, text in _as_settings(value).items()}
        elif key == "scopes" and isinstance(value, list | tuple):
            flat[key] = ",".join(value)
        elif value is not None:
            flat[key] = value
    return _as_text(flat)
