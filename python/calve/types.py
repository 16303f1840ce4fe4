"""Iceberg's types, and their JSON."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any, ClassVar

from calve import _values

__all__ = [
    "BinaryType",
    "BooleanType",
    "DateType",
    "DecimalType",
    "DoubleType",
    "FixedType",
    "FloatType",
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
]


@dataclass(frozen=True)
class IcebergType:
    @property
    def is_primitive(self) -> bool:
        return isinstance(self, PrimitiveType)

    @property
    def is_struct(self) -> bool:
        return isinstance(self, StructType)

    def _children(self) -> tuple[NestedField, ...]:
        return ()

    def model_dump(self) -> Any:
        """Gives the type in the JSON form of the Iceberg specification."""
        return str(self)


_TYPES_BY_NAME: dict[str, type[PrimitiveType]] = {}


class PrimitiveType(IcebergType):
    _name: ClassVar[str]

    def __init_subclass__(cls, name: str = "") -> None:
        if name:
            cls._name = name
            _TYPES_BY_NAME[name] = cls

    def __str__(self) -> str:
        return self._name


class BooleanType(PrimitiveType, name="boolean"): ...


class IntegerType(PrimitiveType, name="int"): ...


class LongType(PrimitiveType, name="long"): ...


class FloatType(PrimitiveType, name="float"): ...


class DoubleType(PrimitiveType, name="double"): ...


class DateType(PrimitiveType, name="date"): ...


class TimeType(PrimitiveType, name="time"): ...


class TimestampType(PrimitiveType, name="timestamp"): ...


class TimestamptzType(PrimitiveType, name="timestamptz"): ...


class TimestampNanoType(PrimitiveType, name="timestamp_ns"): ...


class TimestamptzNanoType(PrimitiveType, name="timestamptz_ns"): ...


class StringType(PrimitiveType, name="string"): ...


class UUIDType(PrimitiveType, name="uuid"): ...


class BinaryType(PrimitiveType, name="binary"): ...


class UnknownType(PrimitiveType, name="unknown"): ...


@dataclass(frozen=True)
class FixedType(PrimitiveType):
    length: int

    def __len__(self) -> int:
        return self.length

    def __str__(self) -> str:
        return f"fixed[{self.length}]"


@dataclass(frozen=True)
class DecimalType(PrimitiveType):
    precision: int
    scale: int

    def __str__(self) -> str:
        return f"decimal({self.precision}, {self.scale})"


@dataclass(frozen=True)
class _UnsupportedType(PrimitiveType):
    """Variant, geometry or a later type. A scan cannot select such a column."""

    name: str

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class NestedField(IcebergType):
    field_id: int
    name: str
    field_type: IcebergType
    required: bool = False
    doc: str | None = None
    initial_default: Any = None
    write_default: Any = None

    def __post_init__(self) -> None:
        given: object = self.field_type
        if isinstance(given, str):
            object.__setattr__(self, "field_type", _type_from_json(given))

    @property
    def optional(self) -> bool:
        return not self.required

    def _defaults(self) -> dict[str, Any]:
        both = {"initial_default": self.initial_default, "write_default": self.write_default}
        return {name: value for name, value in both.items() if value is not None}

    def model_dump(self) -> dict[str, Any]:
        json = {
            "id": self.field_id,
            "name": self.name,
            "type": self.field_type.model_dump(),
            "required": self.required,
        }
        if self.doc is not None:
            json["doc"] = self.doc
        for name, value in self._defaults().items():
            json[name.replace("_", "-")] = _values.default_to_json(value)
        return json

    def __str__(self) -> str:
        need = "required" if self.required else "optional"
        text = f"{self.field_id}: {self.name}: {need} {self.field_type}"
        return f"{text} ({self.doc})" if self.doc else text

    def __repr__(self) -> str:
        shown = ["field_id", "name", "field_type", "required", *self._defaults()]
        return f"NestedField({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"


@dataclass(frozen=True, init=False)
class StructType(IcebergType):
    fields: tuple[NestedField, ...]

    def __init__(self, *members: NestedField, fields: tuple[NestedField, ...] = ()) -> None:
        object.__setattr__(self, "fields", members or tuple(fields))

    def field(self, field_id: int) -> NestedField | None:
        return next((each for each in self.fields if each.field_id == field_id), None)

    def field_by_name(self, name: str, case_sensitive: bool = True) -> NestedField | None:
        fold = str if case_sensitive else str.lower
        return next((each for each in self.fields if fold(each.name) == fold(name)), None)

    def _children(self) -> tuple[NestedField, ...]:
        return self.fields

    def model_dump(self) -> dict[str, Any]:
        return {"type": "struct", "fields": [each.model_dump() for each in self.fields]}

    def __len__(self) -> int:
        return len(self.fields)

    def __str__(self) -> str:
        return f"struct<{', '.join(map(str, self.fields))}>"

    def __repr__(self) -> str:
        return f"StructType(fields=({', '.join(map(repr, self.fields))},))"


@dataclass(frozen=True, init=False)
class ListType(IcebergType):
    type: str = field(default="list", init=False)
    element_id: int
    element_type: IcebergType
    element_required: bool

    def __init__(
        self,
        element_id: int,
        element: IcebergType | None = None,
        element_required: bool = True,
        *,
        element_type: IcebergType | None = None,
    ) -> None:
        vars(self).update(
            element_id=element_id,
            element_type=element_type if element is None else element,
            element_required=element_required,
        )

    @property
    def element_field(self) -> NestedField:
        return NestedField(self.element_id, "element", self.element_type, self.element_required)

    def _children(self) -> tuple[NestedField, ...]:
        return (self.element_field,)

    def model_dump(self) -> dict[str, Any]:
        return {
            "type": "list",
            "element-id": self.element_id,
            "element": self.element_type.model_dump(),
            "element-required": self.element_required,
        }

    def __str__(self) -> str:
        return f"list<{self.element_type}>"


@dataclass(frozen=True)
class MapType(IcebergType):
    type: str = field(default="map", init=False)
    key_id: int
    key_type: IcebergType
    value_id: int
    value_type: IcebergType
    value_required: bool = True

    @property
    def key_field(self) -> NestedField:
        return NestedField(self.key_id, "key", self.key_type, required=True)

    @property
    def value_field(self) -> NestedField:
        return NestedField(self.value_id, "value", self.value_type, self.value_required)

    def _children(self) -> tuple[NestedField, ...]:
        return (self.key_field, self.value_field)

    def model_dump(self) -> dict[str, Any]:
        return {
            "type": "map",
            "key-id": self.key_id,
            "key": self.key_type.model_dump(),
            "value-id": self.value_id,
            "value": self.value_type.model_dump(),
            "value-required": self.value_required,
        }

    def __str__(self) -> str:
        return f"map<{self.key_type}, {self.value_type}>"


def _type_from_json(json: Any) -> IcebergType:
    if isinstance(json, str):
        if match := re.fullmatch(r"decimal\(\s*(\d+)\s*,\s*(\d+)\s*\)", json):
            return DecimalType(int(match[1]), int(match[2]))
        if match := re.fullmatch(r"fixed\[\s*(\d+)\s*\]", json):
            return FixedType(int(match[1]))
        return _TYPES_BY_NAME[json]() if json in _TYPES_BY_NAME else _UnsupportedType(json)
    if json["type"] == "list":
        element = _type_from_json(json["element"])
        return ListType(json["element-id"], element, json.get("element-required", False))
    if json["type"] == "map":
        key, value = _type_from_json(json["key"]), _type_from_json(json["value"])
        required = json.get("value-required", False)
        return MapType(json["key-id"], key, json["value-id"], value, required)
    return StructType(*map(_field_from_json, json["fields"]))


def _field_from_json(json: dict[str, Any]) -> NestedField:
    field_type = _type_from_json(json["type"])
    return NestedField(
        json["id"],
        json["name"],
        field_type,
        json.get("required", False),
        json.get("doc"),
        _values.default_from_json(str(field_type), json.get("initial-default")),
        _values.default_from_json(str(field_type), json.get("write-default")),
    )
