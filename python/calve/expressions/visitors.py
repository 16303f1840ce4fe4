"""Walks over expressions: binding, rewriting, and projection onto partitions."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeVar

from calve import _values
from calve.expressions import (
    AlwaysFalse,
    AlwaysTrue,
    And,
    BooleanExpression,
    BoundLiteralPredicate,
    BoundPredicate,
    BoundSetPredicate,
    Not,
    Or,
    UnboundPredicate,
    _logic,
)
from calve.expressions._evaluators import (  # noqa: F401 - Daft and others use the private two.
    _InclusiveMetricsEvaluator,
    _StrictMetricsEvaluator,
    expression_evaluator,
    manifest_evaluator,
)
from calve.partitioning import PartitionSpec
from calve.schema import Schema
from calve.typedef import Record

__all__ = [
    "BindVisitor",
    "BooleanExpressionVisitor",
    "BoundBooleanExpressionVisitor",
    "ResidualEvaluator",
    "bind",
    "expression_evaluator",
    "expression_to_plain_format",
    "extract_field_ids",
    "inclusive_projection",
    "manifest_evaluator",
    "residual_evaluator_of",
    "rewrite_not",
    "rewrite_to_dnf",
    "strict_projection",
    "translate_column_names",
    "visit",
    "visit_bound_predicate",
]

_T = TypeVar("_T")
_Rewrite = Callable[[BooleanExpression], BooleanExpression]

# The names of a visitor's methods, where they are not the operator's.
_METHOD_NAMES = {
    "eq": "equal",
    "not-eq": "not_equal",
    "lt": "less_than",
    "lt-eq": "less_than_or_equal",
    "gt": "greater_than",
    "gt-eq": "greater_than_or_equal",
}


class BooleanExpressionVisitor(ABC, Generic[_T]):
    @abstractmethod
    def visit_true(self) -> _T: ...
    @abstractmethod
    def visit_false(self) -> _T: ...
    @abstractmethod
    def visit_not(self, child_result: _T) -> _T: ...
    @abstractmethod
    def visit_and(self, left_result: _T, right_result: _T) -> _T: ...
    @abstractmethod
    def visit_or(self, left_result: _T, right_result: _T) -> _T: ...
    @abstractmethod
    def visit_unbound_predicate(self, predicate: UnboundPredicate) -> _T: ...
    @abstractmethod
    def visit_bound_predicate(self, predicate: BoundPredicate) -> _T: ...


class BoundBooleanExpressionVisitor(BooleanExpressionVisitor[_T]):
    """Has a method for each test, such as visit_is_null(term), visit_equal(term, literal) and
    visit_in(term, literals)."""

    def visit_unbound_predicate(self, predicate: UnboundPredicate) -> _T:
        raise TypeError(f"{predicate} is not bound")

    def visit_bound_predicate(self, predicate: BoundPredicate) -> _T:
        return visit_bound_predicate(predicate, self)


def visit_bound_predicate(expr: BoundPredicate, visitor: BoundBooleanExpressionVisitor[_T]) -> _T:
    if not isinstance(expr, BoundPredicate):
        raise TypeError(f"{expr} is not a bound predicate")
    method = getattr(visitor, f"visit_{_METHOD_NAMES.get(expr.type, expr.type.replace('-', '_'))}")
    is_of_set = isinstance(expr, BoundSetPredicate)
    result: _T = method(**expr._parts() | ({"literals": _values_of(expr)} if is_of_set else {}))
    return result


def _values_of(predicate: BoundPredicate) -> set[Any]:
    return {each.value for each in predicate._literals()}


def visit(obj: BooleanExpression, visitor: BooleanExpressionVisitor[_T]) -> _T:
    if isinstance(obj, UnboundPredicate):
        return visitor.visit_unbound_predicate(obj)
    if isinstance(obj, BoundPredicate):
        return visitor.visit_bound_predicate(obj)
    if not isinstance(obj, BooleanExpression):
        raise NotImplementedError(f"{obj!r} is not an expression")
    results = {f"{name}_result": visit(part, visitor) for name, part in obj._parts().items()}
    result: _T = getattr(visitor, f"visit_{obj.type}")(**results)
    return result


class _Rebuilder(BooleanExpressionVisitor[BooleanExpression]):
    """Makes the same expression of other predicates."""

    def __init__(self, replace: Callable[[Any], BooleanExpression]) -> None:
        self._replace = replace

    def visit_true(self) -> BooleanExpression:
        return AlwaysTrue()

    def visit_false(self) -> BooleanExpression:
        return AlwaysFalse()

    def visit_not(self, child_result: BooleanExpression) -> BooleanExpression:
        return Not(child_result)

    def visit_and(self, left_result: Any, right_result: Any) -> BooleanExpression:
        return And(left_result, right_result)

    def visit_or(self, left_result: Any, right_result: Any) -> BooleanExpression:
        return Or(left_result, right_result)

    def visit_unbound_predicate(self, predicate: UnboundPredicate) -> BooleanExpression:
        return self._replace(predicate)

    def visit_bound_predicate(self, predicate: BoundPredicate) -> BooleanExpression:
        return self._replace(predicate)


class _NotRewriter(_Rebuilder):
    def visit_not(self, child_result: BooleanExpression) -> BooleanExpression:
        return ~child_result


class BindVisitor(_Rebuilder):
    def __init__(self, schema: Schema, case_sensitive: bool) -> None:
        super().__init__(lambda predicate: predicate.bind(schema, case_sensitive))

    def visit_bound_predicate(self, predicate: BoundPredicate) -> BooleanExpression:
        raise TypeError(f"{predicate} is bound already")


def bind(schema: Schema, expression: BooleanExpression, case_sensitive: bool) -> BooleanExpression:
    return visit(_logic.expression_of(expression), BindVisitor(schema, case_sensitive))


def rewrite_not(expr: BooleanExpression) -> BooleanExpression:
    return visit(expr, _NotRewriter(lambda predicate: predicate))


def _predicates_in(expr: BooleanExpression) -> Iterator[Any]:
    if isinstance(expr, UnboundPredicate | BoundPredicate):
        yield expr
    else:
        for part in expr._parts().values():
            yield from _predicates_in(part)


def extract_field_ids(expr: BooleanExpression) -> set[int]:
    return {predicate.term.ref().field.field_id for predicate in _predicates_in(expr)}


def _on_partitions(spec: PartitionSpec, predicate: BoundPredicate, is_strict: bool) -> Any:
    join, neutral = (Or, AlwaysFalse()) if is_strict else (And, AlwaysTrue())
    tests = (
        (field.transform.strict_project if is_strict else field.transform.project)(
            field.name, predicate
        )
        for field in spec.fields_by_source_id(predicate.term.ref().field.field_id)
    )
    return join(neutral, neutral, *(test for test in tests if test is not None))


def _projection(
    schema: Schema, spec: PartitionSpec, case_sensitive: bool, strict: bool
) -> _Rewrite:
    projector = _Rebuilder(lambda predicate: _on_partitions(spec, predicate, strict))
    return lambda expr: visit(bind(schema, rewrite_not(expr), case_sensitive), projector)


def inclusive_projection(
    schema: Schema, spec: PartitionSpec, case_sensitive: bool = True
) -> _Rewrite:
    """The function turns a filter on rows into one that holds for each partition with a match."""
    return _projection(schema, spec, case_sensitive, False)


def strict_projection(schema: Schema, spec: PartitionSpec, case_sensitive: bool = True) -> _Rewrite:
    """The function turns a filter on rows into one that holds only where all rows match."""
    return _projection(schema, spec, case_sensitive, True)


class ResidualEvaluator:
    def __init__(
        self, schema: Schema, spec: PartitionSpec, case_sensitive: bool, expr: BooleanExpression
    ) -> None:
        self.schema, self.spec, self.case_sensitive, self.expr = schema, spec, case_sensitive, expr

    def residual_for(self, partition_data: Record) -> BooleanExpression:
        """Returns what is left of the filter for the rows of one partition."""
        partition = Schema(*self.spec.partition_type(self.schema).fields)

        def holds(predicate: BoundPredicate, is_strict: bool) -> bool:
            test = _on_partitions(self.spec, predicate, is_strict)
            return expression_evaluator(partition, test, True)(partition_data)

        def decide(unbound: UnboundPredicate) -> BooleanExpression:
            bound = unbound.bind(self.schema, self.case_sensitive)
            if not isinstance(bound, BoundPredicate):
                return bound
            if holds(bound, True):
                return AlwaysTrue()
            return unbound if holds(bound, False) else AlwaysFalse()

        if self.spec.is_unpartitioned():
            return self.expr
        return visit(rewrite_not(self.expr), _Rebuilder(decide))


def residual_evaluator_of(
    spec: PartitionSpec, expr: BooleanExpression, case_sensitive: bool, schema: Schema
) -> ResidualEvaluator:
    return ResidualEvaluator(schema, spec, case_sensitive, expr)


def translate_column_names(
    expr: BooleanExpression,
    file_schema: Schema,
    case_sensitive: bool = True,
    projected_field_values: dict[int, Any] | None = None,
) -> BooleanExpression:
    """Unbinds a filter to a file's names. A column that it lacks has one value in all rows."""

    def translate(predicate: BoundPredicate) -> BooleanExpression:
        field = predicate.term.ref().field
        if name := file_schema.find_column_name(field.field_id):
            return predicate._on(name)
        value = (projected_field_values or {}).get(field.field_id, field.initial_default)
        holds = expression_evaluator(Schema(field), predicate._on(field.name), case_sensitive)
        return AlwaysTrue() if holds(Record(value)) else AlwaysFalse()

    return visit(rewrite_not(expr), _Rebuilder(translate))


def rewrite_to_dnf(expr: BooleanExpression) -> tuple[BooleanExpression, ...]:
    """Gives alternatives, none of which holds an Or."""
    expr = rewrite_not(expr)
    if not isinstance(expr, And | Or):
        return (expr,)
    left, right = rewrite_to_dnf(expr.left), rewrite_to_dnf(expr.right)
    return left + right if isinstance(expr, Or) else tuple(And(a, b) for a in left for b in right)


def expression_to_plain_format(
    expressions: tuple[BooleanExpression, ...], cast_int_to_datetime: bool = False
) -> list[list[tuple[str, str, Any]]]:
    """Gives bound alternatives as the lists of tuples that pyarrow and Dask take as filters."""
    symbols = {"eq": "==", "lt": "<", "lt-eq": "<=", "gt": ">", "gt-eq": ">=", "not-eq": "!="}
    symbols |= {"in": "in", "not-in": "not in", "is-null": "==", "not-null": "!="}
    symbols |= {"is-nan": "==", "not-nan": "!="}

    def plain(predicate: BoundPredicate) -> tuple[str, str, Any]:
        if predicate.type not in symbols:
            raise NotImplementedError(f"{predicate} has no plain format")
        field, values = predicate.term.ref().field, _values_of(predicate)
        if cast_int_to_datetime and str(field.field_type).startswith("timestamp"):
            values = {_values.from_json(str(field.field_type), each) for each in values}
        value: Any = float("nan") if predicate.type.endswith("-nan") else values or None
        if isinstance(predicate, BoundLiteralPredicate):
            (value,) = values
        return field.name, symbols[predicate.type], value

    return [[*map(plain, _predicates_in(each))] for each in expressions if each != AlwaysFalse()]
