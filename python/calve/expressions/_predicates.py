"""The tests of one column. Each comes unbound, with the column's name, and bound to a schema."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from calve.expressions._logic import CLASSES, AlwaysFalse, AlwaysTrue, BooleanExpression
from calve.expressions._terms import Bound, BoundTerm, Reference, Unbound
from calve.expressions.literals import AboveMax, BelowMin, Literal
from calve.expressions.literals import literal as literal_of
from calve.schema import Schema
from calve.types import DoubleType, FloatType

_BOUND_CLASSES: dict[str, Any] = {}
_OPPOSITES = {
    "is-null": "not-null",
    "is-nan": "not-nan",
    "in": "not-in",
    "eq": "not-eq",
    "lt": "gt-eq",
    "gt": "lt-eq",
    "starts-with": "not-starts-with",
}
_OPPOSITES |= {opposite: op for op, opposite in _OPPOSITES.items()}
# To the core, equality is membership in a set of one, and NaN is a value.
CORE_OPS = {"eq": "in", "not-eq": "not-in", "is-nan": "in", "not-nan": "not-in"}


def _constant(truth: bool) -> BooleanExpression:
    return AlwaysTrue() if truth else AlwaysFalse()


class _Predicate(BooleanExpression):
    def _classes(self) -> dict[str, Any]:
        return _BOUND_CLASSES if isinstance(self, Bound) else CLASSES

    def _parts(self) -> dict[str, Any]:
        return {
            name: vars(self)[name] for name in ("term", "literal", "literals") if name in vars(self)
        }

    def _literals(self) -> list[Literal[Any]]:
        own = vars(self)
        return [own["literal"]] if "literal" in own else list(own.get("literals", ()))

    def __invert__(self) -> BooleanExpression:
        opposite: BooleanExpression = self._classes()[_OPPOSITES[self.type]](
            *self._parts().values()
        )
        return opposite


class _OfSet(_Predicate):
    term: Any
    literals: set[Literal[Any]]

    def __new__(cls, term: Any, literals: Iterable[Any] | None = None, *, values: Any = ()) -> Any:
        members = set(map(literal_of, values if literals is None else literals))
        predicate = object.__new__(cls)
        if len(members) >= 2:
            vars(predicate)["literals"] = members
            return predicate
        simple = predicate._classes()["eq"](term, *members) if members else AlwaysFalse()
        return simple if cls.type == "in" else ~simple

    def _shown(self, show: Any) -> str:
        members = ", ".join(sorted(map(show, self.literals)))
        return f"{self.__class__.__name__}({self.term!r}, {{{members}}})"

    def __str__(self) -> str:
        return self._shown(str)

    def __repr__(self) -> str:
        return self._shown(repr)


class UnboundPredicate(Unbound, _Predicate):
    term: Reference

    def __init__(self, term: str | Reference) -> None:
        vars(self)["term"] = Reference.model_validate(term)

    @property
    def as_bound(self) -> Any:
        return _BOUND_CLASSES[self.type]

    def bind(self, schema: Schema, case_sensitive: bool = True) -> BooleanExpression:
        bound: BooleanExpression = self.as_bound(self.term.bind(schema, case_sensitive))
        return bound

    def _for_core(self) -> Any:
        literals = [each._for_core() for each in self._literals()]
        return {
            "op": CORE_OPS.get(self.type, self.type),
            "column": self.term.name,
            "literals": [("nan", "")] if self.type.endswith("-nan") else literals,
        }

    def model_dump(self, **_: Any) -> Any:
        document: dict[str, Any] = {"term": self.term.name, "type": self.type}
        values = [each.model_dump() for each in self._literals()]
        if isinstance(self, SetPredicate):
            return document | {"values": values}
        return document | {"value": values[0]} if values else document


class UnaryPredicate(UnboundPredicate): ...


class LiteralPredicate(UnboundPredicate):
    literal: Literal[Any]

    def __init__(self, term: str | Reference, literal: Any = None, *, value: Any = None) -> None:
        super().__init__(term)
        vars(self)["literal"] = literal_of(value if literal is None else literal)

    @property
    def value(self) -> Literal[Any]:
        return self.literal

    def bind(self, schema: Schema, case_sensitive: bool = True) -> BooleanExpression:
        term = self.term.bind(schema, case_sensitive)
        converted = self.literal.to(term.field.field_type)
        if isinstance(converted, AboveMax | BelowMin):
            within = "lt" if isinstance(converted, AboveMax) else "gt"
            return _constant(self.type == "not-eq" or self.type.startswith(within))
        bound: BooleanExpression = self.as_bound(term, converted)
        return bound


class SetPredicate(_OfSet, UnboundPredicate):
    def __init__(
        self, term: str | Reference, literals: Iterable[Any] | None = None, *, values: Any = ()
    ) -> None:
        UnboundPredicate.__init__(self, term)

    def bind(self, schema: Schema, case_sensitive: bool = True) -> BooleanExpression:
        term = self.term.bind(schema, case_sensitive)
        converted = (each.to(term.field.field_type) for each in self.literals)
        held = [each for each in converted if not isinstance(each, AboveMax | BelowMin)]
        bound: BooleanExpression = self.as_bound(term, held)
        return bound


class BoundPredicate(Bound, _Predicate):
    term: BoundTerm

    def __init_subclass__(cls, bound_op: str = "") -> None:
        if bound_op:
            cls.type = bound_op
            _BOUND_CLASSES[bound_op] = cls

    def __init__(self, term: BoundTerm) -> None:
        vars(self)["term"] = term

    @property
    def as_unbound(self) -> Any:
        return CLASSES[self.type]

    def _on(self, name: str) -> UnboundPredicate:
        """Gives the same test of the column with this name."""
        unbound: UnboundPredicate = self.as_unbound(name, *list(self._parts().values())[1:])
        return unbound


class BoundUnaryPredicate(BoundPredicate):
    def __new__(cls, term: BoundTerm) -> Any:
        reference = term.ref()
        if cls.type.endswith("-nan"):
            is_settled = not isinstance(reference.field.field_type, FloatType | DoubleType)
        else:  # A required field is null where a struct around it is.
            is_settled = reference.field.required and reference.accessor.inner is None
        return _constant(cls.type.startswith("not-")) if is_settled else object.__new__(cls)


class BoundLiteralPredicate(BoundPredicate):
    literal: Literal[Any]

    def __init__(self, term: BoundTerm, literal: Literal[Any]) -> None:
        vars(self).update(term=term, literal=literal)


class BoundSetPredicate(_OfSet, BoundPredicate):
    def __init__(self, term: BoundTerm, literals: Iterable[Literal[Any]]) -> None:
        BoundPredicate.__init__(self, term)

    @property
    def value_set(self) -> set[Any]:
        return {each.value for each in self.literals}


class IsNull(UnaryPredicate, op="is-null"): ...


class NotNull(UnaryPredicate, op="not-null"): ...


class IsNaN(UnaryPredicate, op="is-nan"): ...


class NotNaN(UnaryPredicate, op="not-nan"): ...


class In(SetPredicate, op="in"): ...


class NotIn(SetPredicate, op="not-in"): ...


class EqualTo(LiteralPredicate, op="eq"): ...


class NotEqualTo(LiteralPredicate, op="not-eq"): ...


class LessThan(LiteralPredicate, op="lt"): ...


class GreaterThanOrEqual(LiteralPredicate, op="gt-eq"): ...


class GreaterThan(LiteralPredicate, op="gt"): ...


class LessThanOrEqual(LiteralPredicate, op="lt-eq"): ...


class StartsWith(LiteralPredicate, op="starts-with"): ...


class NotStartsWith(LiteralPredicate, op="not-starts-with"): ...


class BoundIsNull(BoundUnaryPredicate, bound_op="is-null"): ...


class BoundNotNull(BoundUnaryPredicate, bound_op="not-null"): ...


class BoundIsNaN(BoundUnaryPredicate, bound_op="is-nan"): ...


class BoundNotNaN(BoundUnaryPredicate, bound_op="not-nan"): ...


class BoundIn(BoundSetPredicate, bound_op="in"): ...


class BoundNotIn(BoundSetPredicate, bound_op="not-in"): ...


class BoundEqualTo(BoundLiteralPredicate, bound_op="eq"): ...


class BoundNotEqualTo(BoundLiteralPredicate, bound_op="not-eq"): ...


class BoundLessThan(BoundLiteralPredicate, bound_op="lt"): ...


class BoundGreaterThanOrEqual(BoundLiteralPredicate, bound_op="gt-eq"): ...


class BoundGreaterThan(BoundLiteralPredicate, bound_op="gt"): ...


class BoundLessThanOrEqual(BoundLiteralPredicate, bound_op="lt-eq"): ...


class BoundStartsWith(BoundLiteralPredicate, bound_op="starts-with"): ...


class BoundNotStartsWith(BoundLiteralPredicate, bound_op="not-starts-with"): ...
