"""What a predicate tests: a column by its name, or bound to a field of a schema."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from calve._model import _Serializable
from calve.exceptions import UnsupportedError
from calve.schema import Accessor, Schema
from calve.typedef import StructProtocol
from calve.types import NestedField


class Term: ...


class Bound: ...


class Unbound: ...


class BoundTerm(Term, Bound):
    def ref(self) -> BoundReference:
        raise NotImplementedError

    def eval(self, struct: StructProtocol) -> Any:
        raise NotImplementedError


@dataclass(frozen=True)
class BoundReference(BoundTerm):
    field: NestedField
    accessor: Accessor

    def ref(self) -> BoundReference:
        return self

    def eval(self, struct: StructProtocol) -> Any:
        return self.accessor.get(struct)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, BoundReference) and self.field == other.field

    def __hash__(self) -> int:
        return hash(self.field.field_id)


class UnboundTerm(Term, Unbound): ...


class Reference(UnboundTerm, _Serializable):
    name: str

    def __init__(self, name: str) -> None:
        vars(self)["name"] = name

    @classmethod
    def _from_json(cls, document: Any) -> Reference:
        if isinstance(document, dict) and document.get("type") == "reference":
            document = document["term"]
        if not isinstance(document, str):
            raise UnsupportedError(f"a filter tests a column, by its name, and not {document!r}")
        return cls(document)

    def model_dump(self, **_: Any) -> str:
        return self.name

    def bind(self, schema: Schema, case_sensitive: bool = True) -> BoundReference:
        field = schema.find_field(self.name, case_sensitive)
        return BoundReference(field, schema.accessor_for_field(field.field_id))

    @property
    def as_bound(self) -> type[BoundReference]:
        return BoundReference

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Reference) and self.name == other.name

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return f"Reference(name={self.name!r})"
