"""A scan as a lazy Polars frame, which reads only the columns and rows that a query needs."""

from __future__ import annotations

import io
import json
from collections.abc import Iterator
from typing import Any

import polars as pl
from polars.io.plugins import register_io_source

from calve.exceptions import CalveError
from calve.expressions import AlwaysTrue, And, BooleanExpression, EqualTo, In, Not, Or, _logic
from calve.expressions.literals import TimestampLiteral
from calve.table._scan import DataScan

# Polars and calve agree on what these do with null and NaN. Each has its mirror image.
_COMPARISONS = {
    "Eq": ("eq", "eq"),
    "NotEq": ("not-eq", "not-eq"),
    "Lt": ("lt", "gt"),
    "LtEq": ("lt-eq", "gt-eq"),
    "Gt": ("gt", "lt"),
    "GtEq": ("gt-eq", "lt-eq"),
}
_TESTS = {"IsNull": "is-null", "IsNotNull": "not-null", "IsNan": "is-nan", "IsNotNan": "not-nan"}
_NANOS = {"ms": 1_000_000, "us": 1000, "ns": 1}


def _column(node: Any) -> str:
    match node:
        case {"Column": str(name)}:
            return name
        case {"Function": {"function": {"StructExpr": {"FieldByName": name}}, "input": [parent]}}:
            return f"{_column(parent)}.{name}"
    raise LookupError


def _values(node: Any) -> list[Any]:
    """Evaluates a literal, or a list of them."""
    if "Literal" not in node:
        raise LookupError
    expression = pl.Expr.deserialize(io.StringIO(json.dumps(node)), format="json")
    values = pl.select(expression).to_series()
    values = values[0] if isinstance(values.dtype, pl.List) else values
    if values is None or values.null_count() or values.dtype.is_nested() or values.dtype == pl.Time:
        raise LookupError
    if isinstance(values.dtype, pl.Datetime):
        unit = _NANOS[values.dtype.time_unit]
        return [TimestampLiteral._of_nanos(ticks * unit) for ticks in values.to_physical()]
    return values.to_list()


def _exactly(node: Any) -> BooleanExpression:
    """Translates Polars' JSON for a predicate, or raises LookupError."""
    match node:
        case {"BinaryExpr": {"left": left, "op": "And" | "LogicalAnd", "right": right}}:
            return And(_exactly(left), _exactly(right))
        case {"BinaryExpr": {"left": left, "op": "Or" | "LogicalOr", "right": right}}:
            return Or(_exactly(left), _exactly(right))
        case {"BinaryExpr": {"left": {"Literal": _} as left, "op": op, "right": right}}:
            return _logic.predicate_of(_COMPARISONS[op][1], _column(right), _values(left))
        case {"BinaryExpr": {"left": left, "op": op, "right": right}}:
            return _logic.predicate_of(_COMPARISONS[op][0], _column(left), _values(right))
        case {"Function": {"function": {"Boolean": "Not"}, "input": [child]}}:
            return Not(_exactly(child))
        case {"Function": {"function": {"Boolean": str(test)}, "input": [column]}}:
            return _logic.predicate_of(_TESTS[test], _column(column), [])
        case {
            "Function": {
                "function": {"Boolean": {"IsIn": {"nulls_equal": False}}},
                "input": [column, values],
            }
        }:
            return In(_column(column), _values(values))
        case {
            "Function": {
                "function": {"Boolean": {"IsBetween": {"closed": closed}}},
                "input": [column, lower, upper],
            }
        }:
            above = "gt-eq" if closed in ("Both", "Left") else "gt"
            below = "lt-eq" if closed in ("Both", "Right") else "lt"
            return And(
                _logic.predicate_of(above, _column(column), _values(lower)),
                _logic.predicate_of(below, _column(column), _values(upper)),
            )
        case {"Function": {"function": {"StringExpr": "StartsWith"}, "input": [column, prefix]}}:
            return _logic.predicate_of("starts-with", _column(column), _values(prefix))
    return EqualTo(_column(node), True)


def _pushed_down(node: Any, scan: DataScan) -> BooleanExpression:
    """Gives the parts of a conjunction that calve can apply. Polars still applies them all."""
    match node:
        case {"BinaryExpr": {"left": left, "op": "And" | "LogicalAnd", "right": right}}:
            return And(_pushed_down(left, scan), _pushed_down(right, scan))
    try:
        translated = _exactly(node)
        scan.filter(translated)._bind()
    except (LookupError, TypeError, CalveError, pl.exceptions.PolarsError):
        return AlwaysTrue()
    return translated


def lazy_frame(scan: DataScan) -> pl.LazyFrame:
    def read(
        columns: list[str] | None, predicate: pl.Expr | None, limit: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        # Polars gives a limit together with a predicate only if the limit comes first.
        wanted = scan.update(limit=limit)
        if columns:
            needed = [] if predicate is None else predicate.meta.root_names()
            wanted = wanted.update(selected_fields=[*columns, *needed])
        if predicate is not None and limit is None:
            wanted = wanted.filter(_pushed_down(_tree_of(predicate), scan))
        for batch in wanted.to_arrow_batch_reader():
            rows = pl.DataFrame(batch)
            rows = rows if predicate is None else rows.filter(predicate)
            yield rows.select(columns) if columns else rows

    schema = pl.DataFrame(scan._no_rows()).schema
    return register_io_source(read, schema=schema)


def _tree_of(predicate: pl.Expr) -> Any:
    try:
        return json.loads(predicate.meta.serialize(format="json"))
    except (pl.exceptions.PolarsError, RecursionError):  # Such as one with a Python function.
        return {}
