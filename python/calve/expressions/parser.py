"""Filters from text."""

from calve.expressions import BooleanExpression, _expression

__all__ = ["parse"]


def parse(expr: str) -> BooleanExpression:
    """Checks the grammar. The result combines with other expressions, but is not a tree."""
    return _expression(expr)
