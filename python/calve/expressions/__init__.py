"""Filters as objects. They follow SQL: a comparison with null is not true, negated or not."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

from calve import _core
from calve.expressions import literals as _literals
from calve.expressions.literals import Literal

__all__ = [
    "AlwaysFalse",
    "AlwaysTrue",
    "And",
    "BooleanExpression",
    "EqualTo",
    "GreaterThan",
    "GreaterThanOrEqual",
    "In",
    "IsNaN",
    "IsNull",
    "LessThan",
    "LessThanOrEqual",
    "LiteralPredicate",
    "Not",
    "NotEqualTo",
    "NotIn",
    "NotNaN",
    "NotNull",
    "NotStartsWith",
    "Or",
    "Reference",
    "SetPredicate",
    "StartsWith",
    "UnboundPredicate",
]


@dataclass(frozen=True)
class Reference:
    name: str


# The first class that declares each of the core's operators, so "in" gives In and not EqualTo.
_CLASSES_BY_OP: dict[str, Callable[..., BooleanExpression]] = {}


@dataclass(frozen=True)
class BooleanExpression:
    _op: ClassVar[str]
    _opposite: ClassVar[Any] = None

    def __init_subclass__(cls, op: str = "", negates: Any = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        if op:
            cls._op = op
            _CLASSES_BY_OP.setdefault(op, cls)
        if negates:
            cls._opposite, negates._opposite = negates, cls

    def __and__(self, other: BooleanExpression) -> BooleanExpression:
        return And(self, other)

    def __or__(self, other: BooleanExpression) -> BooleanExpression:
        return Or(self, other)

    def __invert__(self) -> BooleanExpression:
        if self._opposite is None:
            return Not(self)
        opposite: BooleanExpression = object.__new__(self._opposite)
        vars(opposite).update(vars(self))
        return opposite

    def _to_json(self) -> Any:
        return {"op": self._op}


class AlwaysTrue(BooleanExpression, op="true"): ...


class AlwaysFalse(BooleanExpression, op="false", negates=AlwaysTrue): ...


@dataclass(frozen=True)
class _Text(BooleanExpression):
    text: str

    def _to_json(self) -> Any:
        return self.text

    def __repr__(self) -> str:
        return repr(self.text)


def _expression(given: str | BooleanExpression) -> BooleanExpression:
    if isinstance(given, BooleanExpression):
        return given
    if not isinstance(given, str):
        raise TypeError(f"a filter is text or a calve expression, not {given!r}")
    _core.check_filter(given)
    return _Text(given)


def _filter_json(given: str | BooleanExpression) -> str:
    return json.dumps(_expression(given)._to_json())


@dataclass(frozen=True, init=False)
class _Junction(BooleanExpression):
    left: BooleanExpression
    right: BooleanExpression

    _neutral: ClassVar[BooleanExpression]

    def __new__(
        cls, left: str | BooleanExpression, right: str | BooleanExpression, *rest: Any
    ) -> Any:
        operands = [each for each in map(_expression, (left, right, *rest)) if each != cls._neutral]
        if ~cls._neutral in operands:
            return ~cls._neutral
        return cls._join(operands) if operands else cls._neutral

    @classmethod
    def _join(cls, operands: list[BooleanExpression]) -> BooleanExpression:
        if len(operands) == 1:
            return operands[0]
        half = len(operands) // 2
        joined = object.__new__(cls)
        vars(joined).update(left=cls._join(operands[:half]), right=cls._join(operands[half:]))
        return joined

    def __init__(
        self, left: str | BooleanExpression, right: str | BooleanExpression, *rest: Any
    ) -> None:
        """Does nothing, because __new__ may return an existing operand, which must not change."""

    def __getnewargs__(self) -> tuple[BooleanExpression, ...]:
        return (self.left, self.right)

    def _to_json(self) -> Any:
        # A filter that was built in a loop can be nested deeper than Python's recursion limit.
        children = []
        waiting: list[BooleanExpression] = [self]
        while waiting:
            operand = waiting.pop()
            if isinstance(operand, type(self)):
                waiting += [operand.right, operand.left]
            else:
                children.append(operand._to_json())
        return {"op": self._op, "children": children}


class And(_Junction, op="and"):
    _neutral = AlwaysTrue()

    def __invert__(self) -> BooleanExpression:
        return Or(~self.left, ~self.right)


class Or(_Junction, op="or"):
    _neutral = AlwaysFalse()

    def __invert__(self) -> BooleanExpression:
        return And(~self.left, ~self.right)


@dataclass(frozen=True, init=False)
class Not(BooleanExpression):
    child: BooleanExpression

    def __new__(cls, child: str | BooleanExpression) -> Any:
        if isinstance(child, AlwaysTrue | AlwaysFalse | Not):
            return ~child
        negation = object.__new__(cls)
        vars(negation).update(child=_expression(child))
        return negation

    def __init__(self, child: str | BooleanExpression) -> None:
        """Does nothing, because __new__ sets the child."""

    def __getnewargs__(self) -> tuple[BooleanExpression, ...]:
        return (self.child,)

    def __invert__(self) -> BooleanExpression:
        return self.child

    def _to_json(self) -> Any:
        return {"op": "not", "children": [self.child._to_json()]}


@dataclass(frozen=True, init=False)
class UnboundPredicate(BooleanExpression):
    term: Reference

    def __init__(self, term: str | Reference) -> None:
        vars(self).update(term=Reference(term) if isinstance(term, str) else term)

    def _values(self) -> Iterable[Literal]:
        return ()

    def _to_json(self) -> Any:
        values = [value._json for value in self._values()]
        return {"op": self._op, "column": self.term.name, "literals": values}


class _NaNPredicate(UnboundPredicate):
    def _values(self) -> Iterable[Literal]:
        return [_literals.literal(float("nan"))]


@dataclass(frozen=True, init=False)
class LiteralPredicate(UnboundPredicate):
    literal: Literal

    def __init__(self, term: str | Reference, literal: Any = None, *, value: Any = None) -> None:
        super().__init__(term)
        vars(self).update(literal=_literals.literal(value if literal is None else literal))

    def _values(self) -> Iterable[Literal]:
        return [self.literal]


@dataclass(frozen=True, init=False)
class SetPredicate(UnboundPredicate):
    literals: frozenset[Literal]

    def __new__(
        cls, term: str | Reference, literals: Iterable[Any] = (), *, values: Iterable[Any] = ()
    ) -> Any:
        members = frozenset(map(_literals.literal, (*literals, *values)))
        if len(members) < 2:
            simple = EqualTo(term, *members) if members else AlwaysFalse()
            return simple if cls is In else ~simple
        predicate = object.__new__(cls)
        vars(predicate).update(literals=members)
        return predicate

    def __init__(
        self, term: str | Reference, literals: Iterable[Any] = (), *, values: Iterable[Any] = ()
    ) -> None:
        super().__init__(term)

    def __getnewargs__(self) -> tuple[Reference, frozenset[Literal]]:
        return (self.term, self.literals)

    def _values(self) -> Iterable[Literal]:
        return self.literals

    def __str__(self) -> str:
        members = ", ".join(sorted(map(str, self.literals)))
        return f"{type(self).__name__}({self.term}, {{{members}}})"

    def __repr__(self) -> str:
        members = ", ".join(sorted(map(repr, self.literals)))
        return f"{type(self).__name__}({self.term}, {{{members}}})"


class IsNull(UnboundPredicate, op="is-null"): ...


class NotNull(UnboundPredicate, op="not-null", negates=IsNull): ...


class In(SetPredicate, op="in"): ...


class NotIn(SetPredicate, op="not-in", negates=In): ...


class EqualTo(LiteralPredicate, op="in"): ...


class NotEqualTo(LiteralPredicate, op="not-in", negates=EqualTo): ...


class IsNaN(_NaNPredicate, op="in"): ...


class NotNaN(_NaNPredicate, op="not-in", negates=IsNaN): ...


class LessThan(LiteralPredicate, op="lt"): ...


class GreaterThanOrEqual(LiteralPredicate, op="gt-eq", negates=LessThan): ...


class GreaterThan(LiteralPredicate, op="gt"): ...


class LessThanOrEqual(LiteralPredicate, op="lt-eq", negates=GreaterThan): ...


class StartsWith(LiteralPredicate, op="starts-with"): ...


class NotStartsWith(LiteralPredicate, op="not-starts-with", negates=StartsWith): ...
