"""Walks over a schema that call a visitor's methods."""

from __future__ import annotations

import builtins
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, Generic, TypeVar

from calve.exceptions import UnsupportedError
from calve.schema._schema import Schema
from calve.types import IcebergType, ListType, MapType, NestedField, PrimitiveType, StructType

T = TypeVar("T")
P = TypeVar("P")


def _method_for(visitor: object, primitive: PrimitiveType) -> Any:
    name = str(primitive).replace("[", "(").partition("(")[0]
    return getattr(visitor, "visit_integer" if name == "int" else f"visit_{name}")


def _roles(parent: IcebergType) -> list[str]:
    """Names each child as the visitors' `before_` and `after_` methods do."""
    if isinstance(parent, ListType):
        return ["list_element"]
    return ["map_key", "map_value"] if isinstance(parent, MapType) else []


class SchemaVisitor(ABC, Generic[T]):
    """Gets each part after its children, with their results."""

    def before_field(self, field: NestedField) -> None:
        """The other hooks call this one or `after_field`, unless they are overridden."""

    def after_field(self, field: NestedField) -> None: ...

    def before_list_element(self, element: NestedField) -> None:
        self.before_field(element)

    def after_list_element(self, element: NestedField) -> None:
        self.after_field(element)

    def before_map_key(self, key: NestedField) -> None:
        self.before_field(key)

    def after_map_key(self, key: NestedField) -> None:
        self.after_field(key)

    def before_map_value(self, value: NestedField) -> None:
        self.before_field(value)

    def after_map_value(self, value: NestedField) -> None:
        self.after_field(value)

    @abstractmethod
    def schema(self, schema: Schema, struct_result: T) -> T: ...
    @abstractmethod
    def struct(self, struct: StructType, field_results: builtins.list[T]) -> T: ...
    @abstractmethod
    def field(self, field: NestedField, field_result: T) -> T: ...
    @abstractmethod
    def list(self, list_type: ListType, element_result: T) -> T: ...
    @abstractmethod
    def map(self, map_type: MapType, key_result: T, value_result: T) -> T: ...
    @abstractmethod
    def primitive(self, primitive: PrimitiveType) -> T: ...


class SchemaVisitorPerPrimitiveType(SchemaVisitor[T]):
    """Has a method for each primitive type: visit_boolean, visit_integer, visit_long and so on."""

    def primitive(self, primitive: PrimitiveType) -> T:
        result: T = _method_for(self, primitive)(primitive)
        return result


def visit(obj: Schema | IcebergType, visitor: SchemaVisitor[T]) -> T:
    def descend(child: NestedField, role: str) -> T:
        getattr(visitor, f"before_{role}")(child)
        result = visit(child.field_type, visitor)
        getattr(visitor, f"after_{role}")(child)
        return result

    if isinstance(obj, Schema):
        return visitor.schema(obj, visit(obj.as_struct(), visitor))
    if isinstance(obj, StructType):
        return visitor.struct(obj, [visitor.field(f, descend(f, "field")) for f in obj.fields])
    if isinstance(obj, ListType | MapType):
        results = map(descend, obj._children(), _roles(obj))
        result: T = getattr(visitor, obj.type)(obj, *results)
        return result
    if not isinstance(obj, PrimitiveType):
        raise UnsupportedError(f"{obj!r} is neither a schema nor a type")
    return visitor.primitive(obj)


class PreOrderSchemaVisitor(ABC, Generic[T]):
    """Gets each part before its children, with functions that visit them."""

    @abstractmethod
    def schema(self, schema: Schema, struct_result: Callable[[], T]) -> T: ...
    @abstractmethod
    def struct(self, struct: StructType, field_results: builtins.list[Callable[[], T]]) -> T: ...
    @abstractmethod
    def field(self, field: NestedField, field_result: Callable[[], T]) -> T: ...
    @abstractmethod
    def list(self, list_type: ListType, element_result: Callable[[], T]) -> T: ...
    @abstractmethod
    def map(
        self, map_type: MapType, key_result: Callable[[], T], value_result: Callable[[], T]
    ) -> T: ...
    @abstractmethod
    def primitive(self, primitive: PrimitiveType) -> T: ...


def pre_order_visit(obj: Schema | IcebergType, visitor: PreOrderSchemaVisitor[T]) -> T:
    def later(child: IcebergType) -> Callable[[], T]:
        return partial(pre_order_visit, child, visitor)

    if isinstance(obj, Schema):
        return visitor.schema(obj, later(obj.as_struct()))
    if isinstance(obj, StructType):
        return visitor.struct(
            obj, [partial(visitor.field, each, later(each.field_type)) for each in obj.fields]
        )
    if isinstance(obj, ListType | MapType):
        result: T = getattr(visitor, obj.type)(obj, *(later(f.field_type) for f in obj._children()))
        return result
    if not isinstance(obj, PrimitiveType):
        raise UnsupportedError(f"{obj!r} is neither a schema nor a type")
    return visitor.primitive(obj)


class PartnerAccessor(ABC, Generic[P]):
    """Finds, for each part of a schema, its partner in another tree."""

    @abstractmethod
    def schema_partner(self, partner: P | None) -> P | None: ...
    @abstractmethod
    def field_partner(self, partner_struct: P | None, field_id: int, name: str, /) -> P | None: ...
    @abstractmethod
    def list_element_partner(self, partner_list: P | None) -> P | None: ...
    @abstractmethod
    def map_key_partner(self, partner_map: P | None) -> P | None: ...
    @abstractmethod
    def map_value_partner(self, partner_map: P | None) -> P | None: ...


class SchemaWithPartnerVisitor(ABC, Generic[P, T]):
    """Like SchemaVisitor, and each method also gets the part's partner."""

    def before_field(self, field: NestedField, field_partner: P | None) -> None: ...
    def after_field(self, field: NestedField, field_partner: P | None) -> None: ...

    def before_list_element(self, element: NestedField, element_partner: P | None) -> None:
        self.before_field(element, element_partner)

    def after_list_element(self, element: NestedField, element_partner: P | None) -> None:
        self.after_field(element, element_partner)

    def before_map_key(self, key: NestedField, key_partner: P | None) -> None:
        self.before_field(key, key_partner)

    def after_map_key(self, key: NestedField, key_partner: P | None) -> None:
        self.after_field(key, key_partner)

    def before_map_value(self, value: NestedField, value_partner: P | None) -> None:
        self.before_field(value, value_partner)

    def after_map_value(self, value: NestedField, value_partner: P | None) -> None:
        self.after_field(value, value_partner)

    @abstractmethod
    def schema(self, schema: Schema, partner: P | None, struct_result: T, /) -> T: ...
    @abstractmethod
    def struct(self, struct: StructType, partner: P | None, results: builtins.list[T], /) -> T: ...
    @abstractmethod
    def field(self, field: NestedField, partner: P | None, field_result: T, /) -> T: ...
    @abstractmethod
    def list(self, list_type: ListType, partner: P | None, element_result: T, /) -> T: ...
    @abstractmethod
    def map(self, map_type: MapType, partner: P | None, key_result: T, value_result: T, /) -> T: ...
    @abstractmethod
    def primitive(self, primitive: PrimitiveType, partner: P | None, /) -> T: ...


class PrimitiveWithPartnerVisitor(SchemaWithPartnerVisitor[P, T]):
    def primitive(self, primitive: PrimitiveType, partner: P | None, /) -> T:
        result: T = _method_for(self, primitive)(primitive, partner)
        return result


def visit_with_partner(
    schema_or_type: Schema | IcebergType,
    partner: P | None,
    visitor: SchemaWithPartnerVisitor[P, T],
    accessor: PartnerAccessor[P],
) -> T:
    def descend(child: NestedField, role: str, its_partner: P | None) -> T:
        getattr(visitor, f"before_{role}")(child, its_partner)
        result = visit_with_partner(child.field_type, its_partner, visitor, accessor)
        if role == "field":
            result = visitor.field(child, its_partner, result)
        getattr(visitor, f"after_{role}")(child, its_partner)
        return result

    obj = schema_or_type
    if isinstance(obj, Schema):
        inner = accessor.schema_partner(partner)
        return visitor.schema(
            obj, partner, visit_with_partner(obj.as_struct(), inner, visitor, accessor)
        )
    if isinstance(obj, StructType):
        partners = [accessor.field_partner(partner, f.field_id, f.name) for f in obj.fields]
        results = [descend(f, "field", its) for f, its in zip(obj.fields, partners, strict=True)]
        return visitor.struct(obj, partner, results)
    if isinstance(obj, ListType | MapType):
        partners = [getattr(accessor, f"{role}_partner")(partner) for role in _roles(obj)]
        results = list(map(descend, obj._children(), _roles(obj), partners))
        result: T = getattr(visitor, obj.type)(obj, partner, *results)
        return result
    if not isinstance(obj, PrimitiveType):
        raise UnsupportedError(f"{obj!r} is neither a schema nor a type")
    return visitor.primitive(obj, partner)
