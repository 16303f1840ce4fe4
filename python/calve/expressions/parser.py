"""Filters from text."""

from calve.expressions import BooleanExpression, _logic

__all__ = ["parse"]


def parse(expr: str) -> BooleanExpression:
    """A NOT comes back pushed down to the comparisons, so "not a < 1" is "a >= 1"."""
    return _logic.expression_of(expr)
