"""The base of the classes that mirror the spec's JSON objects. It has the methods of pydantic's
models that PyIceberg's users call, since importing pydantic would take longer than all of calve."""

from __future__ import annotations

import json
import operator
from collections.abc import Callable, Collection, Mapping
from dataclasses import FrozenInstanceError, dataclass, replace
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Any, ClassVar, Union, get_args, get_origin, get_type_hints
from uuid import UUID

from calve.exceptions import InvalidError

if TYPE_CHECKING:
    from typing_extensions import Self, dataclass_transform
else:

    def dataclass_transform(**_):
        return lambda cls: cls


_REQUIRED: Any = object()


def _same(value: Any) -> Any:
    return value


@dataclass
class _Member:
    key: str
    default: Any
    default_factory: Callable[[], Any] | None
    name: str = ""
    convert: Callable[[Any], Any] = _same

    def __set_name__(self, _: type, name: str) -> None:
        self.name = name

    def read(self, given: Mapping[str, Any]) -> Any:
        value = given.get(self.key, given.get(self.name, _REQUIRED))
        if value is _REQUIRED or (value is None and self.default_factory):
            value = self.default_factory() if self.default_factory else self.default
        if value is _REQUIRED:
            raise InvalidError(f"'{self.name}' is missing")
        try:
            return self.convert(value)
        except (AttributeError, TypeError, ValueError) as error:
            raise InvalidError(f"'{self.name}' is wrong: {error}") from None

    def __get__(self, model: Any, _: type | None = None) -> Any:
        """Only a model that is read lazily, from its `_document`, lacks the value itself."""
        if model is None:
            return self
        value = vars(model)[self.name] = _members(type(model))[self.name].read(model._document)
        return value


def _member(
    key: str = "", *, default: Any = _REQUIRED, default_factory: Callable[[], Any] | None = None
) -> Any:
    """Declares a member. Its `key` in JSON is by default its name, with dashes."""
    return _Member(key, default, default_factory)


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{value!r} is not text")
    return value


def _converter(hint: Any) -> Callable[[Any], Any]:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        kinds = [each for each in arguments if each is not NoneType]
        convert = _converter(kinds[0]) if len(kinds) == 1 else _same
        return lambda value: None if value is None else convert(value)
    if origin in (list, tuple):
        convert = _converter(arguments[0])
        return lambda values: origin(map(convert, values))
    if origin is dict:
        convert = _converter(arguments[1])
        return lambda values: {key: convert(value) for key, value in values.items()}
    kind = origin or hint
    if isinstance(kind, type) and issubclass(kind, Enum):
        return kind
    plain: dict[Any, Callable[[Any], Any]] = {
        int: operator.index,
        str: _text,
        UUID: lambda value: UUID(str(value)),
    }
    return plain.get(kind, getattr(kind, "model_validate", _same))


def _find_members(model: type) -> dict[str, _Member]:
    members = {}
    for name, hint in get_type_hints(model).items():
        if name.startswith("_") or get_origin(hint) is ClassVar:
            continue
        declared = getattr(model, name, _REQUIRED)
        member = declared if isinstance(declared, _Member) else _Member("", declared, None)
        key = member.key or name.replace("_", "-")
        members[name] = replace(member, name=name, key=key, convert=_converter(hint))
    return members


_members: Callable[[type], dict[str, _Member]] = cache(_find_members)


def _to_json(value: Any, **options: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(**options)
    if isinstance(value, list | tuple):
        return [_to_json(each, **options) for each in value]
    if isinstance(value, dict):
        return {key: _to_json(each, **options) for key, each in value.items()}
    if isinstance(value, Enum):
        return value.value
    return str(value) if isinstance(value, UUID) else value


class _Serializable:
    """A value that has a form in JSON, and never changes."""

    @classmethod
    def _from_json(cls, document: Any) -> Any:
        raise NotImplementedError

    def model_dump(self, **options: Any) -> Any:
        raise NotImplementedError

    @classmethod
    def model_validate(cls, obj: Any) -> Self:
        """Takes JSON values, or the object that PyIceberg has for the same thing."""
        if isinstance(obj, cls):
            return obj
        is_model = hasattr(obj, "model_dump_json")
        value = cls._from_json(json.loads(obj.model_dump_json()) if is_model else obj)
        if not isinstance(value, cls):
            raise InvalidError(f"{value} is no {cls.__name__}")
        return value

    @classmethod
    def model_validate_json(cls, json_data: str | bytes) -> Self:
        return cls.model_validate(json.loads(json_data))

    def model_dump_json(self, *, indent: int | None = None, **options: Any) -> str:
        separators = None if indent else (",", ":")
        document = self.model_dump(**options)
        return json.dumps(document, indent=indent, separators=separators, ensure_ascii=False)

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> Any:
        """Lets the user's own pydantic models hold these values."""
        from pydantic_core import core_schema

        dump = core_schema.plain_serializer_function_ser_schema(lambda value: value.model_dump())
        return core_schema.no_info_plain_validator_function(cls.model_validate, serialization=dump)

    @property
    def __pydantic_serializer__(self) -> Any:
        from pydantic_core import SchemaSerializer

        return SchemaSerializer(self.__get_pydantic_core_schema__())

    def __setattr__(self, name: str, value: object) -> None:
        raise FrozenInstanceError(f"a {type(self).__name__} cannot be changed")


@dataclass_transform(kw_only_default=True, frozen_default=True, field_specifiers=(_member,))
class IcebergBaseModel(_Serializable):
    """Its annotations are its members. The constructor takes them by name or by their key in JSON,
    converts them to their types, and ignores any other argument."""

    def __init_subclass__(cls, kw_only: bool = True) -> None:
        """`kw_only` is for type checkers."""

    def __init__(self, *values: Any, **given: Any) -> None:
        members = _members(type(self))
        given.update(zip(members, values, strict=False))
        vars(self).update({name: member.read(given) for name, member in members.items()})
        self._finish()

    def _finish(self) -> None:
        """Checks or completes a new model."""

    @classmethod
    def _from_json(cls, document: Any) -> Any:
        if not isinstance(document, Mapping):
            raise InvalidError(f"a {cls.__name__} is a JSON object, not {document!r}")
        return cls(**document)

    def _values(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _members(type(self))}

    def model_dump(self, **options: Any) -> Any:
        """The options are pydantic's `exclude`, `exclude_none` and `by_alias`."""
        excluded: Collection[str] = options.pop("exclude", None) or ()
        members = _members(type(self))
        return {
            members[name].key if options.get("by_alias", True) else name: _to_json(value, **options)
            for name, value in self._values().items()
            if name not in excluded and not (value is None and options.get("exclude_none", True))
        }

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        copy = object.__new__(type(self))
        values = self._values()
        if deep:
            from copy import deepcopy

            values = deepcopy(values)
        vars(copy).update(values, **(update or {}))
        return copy

    def __getstate__(self) -> dict[str, Any]:
        return self._values()

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._values() == other._values()

    def __hash__(self) -> int:
        return hash(tuple(self._values().values()))

    def _shown(self) -> list[str]:
        return [f"{name}={value!r}" for name, value in self._values().items()]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(self._shown())})"

    def __str__(self) -> str:
        return " ".join(self._shown())


class _Interned:
    """Equal values are one object, also when they are copied or unpickled."""

    _all: ClassVar[dict[tuple[Any, ...], Any]] = {}
    _arguments: tuple[Any, ...]

    @classmethod
    def _of(cls, *arguments: Any) -> Self:
        made = object.__new__(cls)
        vars(made)["_arguments"] = arguments
        interned: Self = _Interned._all.setdefault((cls, *arguments), made)
        return interned

    def __new__(cls) -> Self:
        return cls._of()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments
