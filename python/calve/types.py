"""Iceberg's types, and their JSON."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, ClassVar

from calve import _core, _values
from calve._model import IcebergBaseModel, _Interned, _member, _Serializable
from calve.exceptions import InvalidError
from calve.typedef import Properties, _as_text

if TYPE_CHECKING:
    from typing_extensions import Self as _Self

__all__ = [
    "DEFAULT_GEOGRAPHY_ALGORITHM",
    "DEFAULT_GEOGRAPHY_CRS",
    "DEFAULT_GEOMETRY_CRS",
    "BinaryType",
    "BooleanType",
    "DateType",
    "DecimalType",
    "DoubleType",
    "FixedType",
    "FloatType",
    "GeographyType",
    "GeometryType",
    "IcebergType",
    "IntegerType",
    "ListType",
    "LongType",
    "MapType",
    "NestedField",
    "PrimitiveType",
    "StringType",
    "StructType",
    "TimeType",
    "TimestampNanoType",
    "TimestampType",
    "TimestamptzNanoType",
    "TimestamptzType",
    "UUIDType",
    "UnknownType",
    "VariantType",
    "strtobool",
    "transform_dict_value_to_str",
]

DEFAULT_GEOMETRY_CRS = DEFAULT_GEOGRAPHY_CRS = "OGC:CRS84"
DEFAULT_GEOGRAPHY_ALGORITHM = "spherical"


class IcebergType(_Serializable):
    _since_version: ClassVar[int] = 1

    @classmethod
    def _from_json(cls, document: Any) -> Any:
        if isinstance(document, str):
            return _parse_primitive(document)
        nested = {"struct": StructType, "list": ListType, "map": MapType}
        if not isinstance(document, dict) or document.get("type", "struct") not in nested:
            raise InvalidError(f"{document!r} is not a type")
        return nested[document.get("type", "struct")](**document)

    @property
    def is_primitive(self) -> bool:
        return isinstance(self, PrimitiveType)

    @property
    def is_struct(self) -> bool:
        return isinstance(self, StructType)

    def minimum_format_version(self) -> int:
        return self._since_version

    def _children(self) -> tuple[NestedField, ...]:
        return ()

    def _with_children(self, children: Iterable[NestedField]) -> IcebergType:
        return self


_TYPES_BY_NAME: dict[str, type[PrimitiveType]] = {}


class PrimitiveType(_Interned, IcebergType):
    _name: ClassVar[str]

    def __init_subclass__(cls, name: str = "", since_version: int = 1) -> None:
        cls._since_version = since_version
        if name:
            cls._name = name
            _TYPES_BY_NAME[name] = cls

    @property
    def root(self) -> str:
        return str(self)

    def model_dump(self, **_: Any) -> str:
        return str(self)

    def __str__(self) -> str:
        return self._name

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class BooleanType(PrimitiveType, name="boolean"): ...


class IntegerType(PrimitiveType, name="int"):
    min: ClassVar[int] = -(2**31)
    max: ClassVar[int] = 2**31 - 1


class LongType(PrimitiveType, name="long"):
    min: ClassVar[int] = -(2**63)
    max: ClassVar[int] = 2**63 - 1


class FloatType(PrimitiveType, name="float"):
    min: ClassVar[float] = -3.4028235e38
    max: ClassVar[float] = 3.4028235e38


class DoubleType(PrimitiveType, name="double"): ...


class DateType(PrimitiveType, name="date"): ...


class TimeType(PrimitiveType, name="time"): ...


class TimestampType(PrimitiveType, name="timestamp"): ...


class TimestamptzType(PrimitiveType, name="timestamptz"): ...


class TimestampNanoType(PrimitiveType, name="timestamp_ns", since_version=3): ...


class TimestamptzNanoType(PrimitiveType, name="timestamptz_ns", since_version=3): ...


class StringType(PrimitiveType, name="string"): ...


class UUIDType(PrimitiveType, name="uuid"): ...


class BinaryType(PrimitiveType, name="binary"): ...


class UnknownType(PrimitiveType, name="unknown", since_version=3): ...


class FixedType(PrimitiveType):
    def __new__(cls, length: int) -> _Self:
        return cls._of(length)

    def __len__(self) -> int:
        return int(self._arguments[0])

    def __str__(self) -> str:
        return f"fixed[{len(self)}]"

    def __repr__(self) -> str:
        return f"FixedType(length={len(self)})"


class DecimalType(PrimitiveType):
    def __new__(cls, precision: int, scale: int) -> _Self:
        _core.decimal_bytes(precision)  # It refuses a precision that Iceberg does not have.
        return cls._of(precision, scale)

    @property
    def precision(self) -> int:
        return int(self._arguments[0])

    @property
    def scale(self) -> int:
        return int(self._arguments[1])

    def __str__(self) -> str:
        return f"decimal({self.precision}, {self.scale})"

    def __repr__(self) -> str:
        return f"DecimalType(precision={self.precision}, scale={self.scale})"


class _SpatialType(PrimitiveType):
    @property
    def crs(self) -> str:
        return str(self._arguments[0])

    def _stated(self) -> dict[str, str]:
        """The arguments up to the last one that is not the default."""
        stated = dict(zip(("crs", "algorithm"), self._arguments, strict=False))
        while (
            stated and self._arguments[len(stated) - 1] == type(self)()._arguments[len(stated) - 1]
        ):
            stated.popitem()
        return stated

    def __str__(self) -> str:
        arguments = ", ".join(f"'{each}'" for each in self._stated().values())
        return f"{self._name}({arguments})" if arguments else self._name

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={value!r}" for name, value in self._stated().items())
        return f"{type(self).__name__}({arguments})"


class GeometryType(_SpatialType, name="geometry", since_version=3):
    def __new__(cls, crs: str = DEFAULT_GEOMETRY_CRS) -> _Self:
        return cls._of(crs)


class GeographyType(_SpatialType, name="geography", since_version=3):
    def __new__(
        cls, crs: str = DEFAULT_GEOGRAPHY_CRS, algorithm: str = DEFAULT_GEOGRAPHY_ALGORITHM
    ) -> _Self:
        return cls._of(crs, algorithm)

    @property
    def algorithm(self) -> str:
        return str(self._arguments[1])


class VariantType(PrimitiveType, name="variant", since_version=3): ...


class _UnsupportedType(PrimitiveType, since_version=3):
    """A type of a later spec. A scan cannot select such a column."""

    def __new__(cls, name: str) -> _Self:
        return cls._of(name)

    def __str__(self) -> str:
        return str(self._arguments[0])


def _parse_primitive(text: str) -> PrimitiveType:
    if text in _TYPES_BY_NAME:
        return _TYPES_BY_NAME[text]()
    if match := re.fullmatch(r"decimal\(\s*(\d+)\s*,\s*(\d+)\s*\)", text):
        return DecimalType(int(match[1]), int(match[2]))
    if match := re.fullmatch(r"fixed\[\s*(\d+)\s*\]", text):
        return FixedType(int(match[1]))
    # The spec has no quotes around these arguments, but PyIceberg writes them.
    if match := re.fullmatch(r"(geometry)\(([^,]+)\)|(geography)\(([^,]+(?:,[^,]+)?)\)", text):
        arguments = (each.strip(" '\"") for each in (match[2] or match[4]).split(","))
        return _TYPES_BY_NAME[match[1] or match[3]](*arguments)
    if text in ("struct", "list", "map"):
        raise InvalidError(f"a {text} needs its fields, so it cannot be given by name")
    return _UnsupportedType(text)


class NestedField(IcebergBaseModel, IcebergType, kw_only=False):
    field_id: int = _member("id")
    name: str = _member()
    field_type: IcebergType = _member("type")
    required: bool = False
    doc: str | None = None
    initial_default: Any = None
    write_default: Any = None

    def _finish(self) -> None:
        vars(self).update(self._defaults(_values.from_json))

    @property
    def optional(self) -> bool:
        return not self.required

    def _defaults(self, convert: Any = lambda _, value: value) -> dict[str, Any]:
        both = {"initial_default": self.initial_default, "write_default": self.write_default}
        is_scalar = self.field_type.is_primitive and self.field_type.minimum_format_version() == 1
        is_scalar = is_scalar or str(self.field_type).endswith("_ns")
        return {
            name: convert(str(self.field_type), value) if is_scalar else value
            for name, value in both.items()
            if value is not None
        }

    def model_dump(self, **options: Any) -> Any:
        defaults = self._defaults(_values.to_json)
        plain = self.model_copy(update=defaults) if defaults else self
        return IcebergBaseModel.model_dump(plain, **options)

    def __str__(self) -> str:
        need = "required" if self.required else "optional"
        text = f"{self.field_id}: {self.name}: {need} {self.field_type}"
        return f"{text} ({self.doc})" if self.doc else text

    def _shown(self) -> list[str]:
        shown = ["field_id", "name", "field_type", "required", *self._defaults()]
        return [f"{name}={getattr(self, name)!r}" for name in shown]


class StructType(IcebergBaseModel, IcebergType):
    type: str = "struct"
    fields: tuple[NestedField, ...] = ()

    def __init__(self, *fields: NestedField, **given: Any) -> None:
        IcebergBaseModel.__init__(self, **(given | {"fields": fields} if fields else given))

    def field(self, field_id: int) -> NestedField | None:
        return next((each for each in self.fields if each.field_id == field_id), None)

    def field_by_name(self, name: str, case_sensitive: bool = True) -> NestedField | None:
        fold = str if case_sensitive else str.lower
        return next((each for each in self.fields if fold(each.name) == fold(name)), None)

    def _children(self) -> tuple[NestedField, ...]:
        return self.fields

    def _with_children(self, children: Iterable[NestedField]) -> StructType:
        return StructType(*children)

    def __len__(self) -> int:
        return len(self.fields)

    def __str__(self) -> str:
        return f"struct<{', '.join(map(str, self.fields))}>"

    def __repr__(self) -> str:
        fields = ", ".join(map(repr, self.fields))
        return f"StructType(fields=({fields},))" if fields else "StructType()"


class ListType(IcebergBaseModel, IcebergType):
    type: str = "list"
    element_id: int
    element_type: IcebergType = _member("element")
    element_required: bool = True

    def __init__(
        self,
        element_id: int | None = None,
        element: IcebergType | None = None,
        element_required: bool = True,
        **given: Any,
    ) -> None:
        given |= {} if element is None else {"element": element}
        IcebergBaseModel.__init__(
            self, element_id=element_id, element_required=element_required, **given
        )

    @property
    def element_field(self) -> NestedField:
        return NestedField(self.element_id, "element", self.element_type, self.element_required)

    def _children(self) -> tuple[NestedField, ...]:
        return (self.element_field,)

    def _with_children(self, children: Iterable[NestedField]) -> ListType:
        (element,) = children
        return ListType(element.field_id, element.field_type, element.required)

    def __str__(self) -> str:
        return f"list<{self.element_type}>"


class MapType(IcebergBaseModel, IcebergType):
    type: str = "map"
    key_id: int
    key_type: IcebergType = _member("key")
    value_id: int
    value_type: IcebergType = _member("value")
    value_required: bool = True

    def __init__(
        self,
        key_id: int | None = None,
        key_type: IcebergType | None = None,
        value_id: int | None = None,
        value_type: IcebergType | None = None,
        value_required: bool = True,
        **given: Any,
    ) -> None:
        members = (key_id, key_type, value_id, value_type, value_required)
        IcebergBaseModel.__init__(self, "map", *members, **given)

    @property
    def key_field(self) -> NestedField:
        return NestedField(self.key_id, "key", self.key_type, required=True)

    @property
    def value_field(self) -> NestedField:
        return NestedField(self.value_id, "value", self.value_type, self.value_required)

    def _children(self) -> tuple[NestedField, ...]:
        return (self.key_field, self.value_field)

    def _with_children(self, children: Iterable[NestedField]) -> MapType:
        key, value = children
        return MapType(
            key.field_id, key.field_type, value.field_id, value.field_type, value.required
        )

    def __str__(self) -> str:
        return f"map<{self.key_type}, {self.value_type}>"


def transform_dict_value_to_str(dict: Properties) -> Properties:
    return _as_text(dict)


def strtobool(val: str) -> bool:
    if val.lower() in ("y", "yes", "t", "true", "on", "1"):
        return True
    if val.lower() in ("n", "no", "f", "false", "off", "0"):
        return False
    raise InvalidError(f"'{val}' is neither true nor false")
