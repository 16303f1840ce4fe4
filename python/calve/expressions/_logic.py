"""What all expressions share, and those that join others: And, Or and Not."""

from __future__ import annotations

import json
from decimal import Decimal
from typing import Any, ClassVar

from calve import _core
from calve._model import _Interned, _Serializable
from calve.exceptions import InvalidError

# The unbound expressions, by the REST protocol's name for their operator.
CLASSES: dict[str, Any] = {}


class BooleanExpression(_Serializable):
    # The REST protocol's name for the operator.
    type: ClassVar[str]

    def __init_subclass__(cls, op: str = "") -> None:
        if op:
            cls.type = op
            CLASSES[op] = cls

    def __and__(self, other: BooleanExpression) -> BooleanExpression:
        return And(self, _operand(other))

    def __or__(self, other: BooleanExpression) -> BooleanExpression:
        return Or(self, _operand(other))

    def __invert__(self) -> BooleanExpression:
        raise NotImplementedError

    def _parts(self) -> dict[str, Any]:
        """The arguments that make it."""
        return {}

    def _for_core(self) -> Any:
        raise TypeError(f"a filter must be unbound, which {self!r} is not")

    @classmethod
    def _from_json(cls, document: Any) -> Any:
        if isinstance(document, bool):
            return AlwaysTrue() if document else AlwaysFalse()
        if not isinstance(document, dict) or document.get("type") not in CLASSES:
            raise InvalidError(f"{document!r} is not an expression")
        operands = ("left", "right", "child")
        parts = {
            name: BooleanExpression._from_json(part) if name in operands else part
            for name, part in document.items()
        }
        return CLASSES[parts.pop("type")](**parts)

    def model_dump(self, **_: Any) -> Any:
        return {"type": self.type} | {name: p.model_dump() for name, p in self._parts().items()}

    def __reduce__(self) -> tuple[Any, ...]:
        return self.__class__, tuple(self._parts().values())

    def __eq__(self, other: Any) -> bool:
        return other.__class__ is self.__class__ and self._parts() == other._parts()

    def __hash__(self) -> int:
        return hash((self.__class__, str(self)))

    def __repr__(self) -> str:
        parts = ", ".join(f"{name}={part!r}" for name, part in self._parts().items())
        return f"{self.__class__.__name__}({parts})"


class _Constant(_Interned, BooleanExpression):
    def __invert__(self) -> BooleanExpression:
        return AlwaysFalse() if self is AlwaysTrue() else AlwaysTrue()

    def _for_core(self) -> Any:
        return {"op": self.type}

    def model_dump(self, **_: Any) -> bool:
        return self is AlwaysTrue()


class AlwaysTrue(_Constant, op="true"): ...


class AlwaysFalse(_Constant, op="false"): ...


class _Junction(BooleanExpression):
    left: BooleanExpression
    right: BooleanExpression

    _neutral: ClassVar[BooleanExpression]

    def __new__(cls, left: Filter, right: Filter, *rest: Filter) -> Any:
        operands = [x for x in map(expression_of, (left, right, *rest)) if x is not cls._neutral]
        if any(each is ~cls._neutral for each in operands):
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

    def __init__(self, left: Filter, right: Filter, *rest: Filter) -> None:
        """Does nothing, because __new__ may return an existing operand, which must not change."""

    def _parts(self) -> dict[str, Any]:
        return {"left": self.left, "right": self.right}

    def _for_core(self) -> Any:
        return {"op": self.type, "children": [each._for_core() for each in _operands_of(self)]}


def _operands_of(junction: Any) -> list[Any]:
    """A filter that was built in a loop can be nested deeper than Python's recursion limit."""
    operands, waiting = [], [junction]
    while waiting:
        operand = waiting.pop()
        if type(operand) is type(junction):
            waiting += [operand.right, operand.left]
        else:
            operands.append(operand)
    return operands


class And(_Junction, op="and"):
    _neutral = AlwaysTrue()

    def __invert__(self) -> BooleanExpression:
        return Or(~self.left, ~self.right)


class Or(_Junction, op="or"):
    _neutral = AlwaysFalse()

    def __invert__(self) -> BooleanExpression:
        return And(~self.left, ~self.right)


class Not(BooleanExpression, op="not"):
    child: BooleanExpression

    def __new__(cls, child: Filter) -> Any:
        child = expression_of(child)
        if isinstance(child, _Constant | Not):
            return ~child
        negation = object.__new__(cls)
        vars(negation).update(child=child)
        return negation

    def __init__(self, child: Filter) -> None:
        """Does nothing, because __new__ sets the child."""

    def __invert__(self) -> BooleanExpression:
        return self.child

    def _parts(self) -> dict[str, Any]:
        return {"child": self.child}

    def _for_core(self) -> Any:
        return {"op": "not", "children": [self.child._for_core()]}


Filter = str | BooleanExpression


def _operand(other: object) -> BooleanExpression:
    if not isinstance(other, BooleanExpression | str):
        raise InvalidError(f"{other!r} is not an expression")
    return expression_of(other)


def _value_of(kind: str, text: str) -> object:
    if kind == "number":
        return int(text) if text.lstrip("+-").isdigit() else Decimal(text)
    return text == "true" if kind == "boolean" else text


def _from_parsed(node: dict[str, Any]) -> BooleanExpression:
    op, literals = node["op"], node.get("literals", ())
    if op in ("true", "false", "and", "or"):
        return predicate_of(op, "", [*map(_from_parsed, node.get("children", ()))])
    if literals and literals[0][0] == "nan":
        return predicate_of("is-nan" if op == "in" else "not-nan", node["column"], [])
    return predicate_of(op, node["column"], [_value_of(*each) for each in literals])


def predicate_of(op: str, column: str, parts: list[Any]) -> BooleanExpression:
    """Makes an expression of the core's operator, and its values or operands."""
    if op in ("true", "false", "and", "or"):
        made: BooleanExpression = CLASSES[op](*parts)
    else:
        made = CLASSES[op](column, *([parts] if op in ("in", "not-in") else parts))
    return made


def _from_pyiceberg(given: Any) -> BooleanExpression:
    name = type(given).__name__
    kind = next((each for each in CLASSES.values() if each.__name__ == name), None)
    if kind is None:
        raise TypeError(f"a filter must be unbound, which {given!r} is not")
    if issubclass(kind, _Junction):
        parts = _operands_of(given)
    else:
        names = ("child", "term", "literal", "literals")
        parts = [getattr(given, each) for each in names if hasattr(given, each)]
    made: BooleanExpression = kind(*parts)
    return made


def expression_of(given: Filter) -> BooleanExpression:
    """Takes text, one of calve's expressions, or one of PyIceberg's."""
    if isinstance(given, BooleanExpression):
        return given
    if isinstance(given, str):
        return _from_parsed(json.loads(_core.parse_filter(given)))
    if type(given).__module__ == "pyiceberg.expressions":
        return _from_pyiceberg(given)
    raise TypeError(f"a filter is text or an expression, not {given!r}")


def filter_json(given: Filter) -> str:
    return json.dumps(given if isinstance(given, str) else expression_of(given)._for_core())
