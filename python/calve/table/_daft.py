"""A scan as a Daft frame. Daft's workers read it with calve, so every kind of delete applies."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from typing import Any

import daft
from daft.expressions.visitor import ExpressionVisitor
from daft.io.pushdowns import Pushdowns
from daft.io.source import DataSource, DataSourceTask
from daft.recordbatch import RecordBatch

from calve import _arrow, _core
from calve.exceptions import CalveError
from calve.expressions import AlwaysTrue, And, BooleanExpression, In, Or, Reference, _logic
from calve.table._scan import DataScan

STORED_BYTES_PER_TASK = 32 << 20

_COMPARISONS = {
    "equal": ("eq", "eq"),
    "not_equal": ("not-eq", "not-eq"),
    "less_than": ("lt", "gt"),
    "less_than_or_equal": ("lt-eq", "gt-eq"),
    "greater_than": ("gt", "lt"),
    "greater_than_or_equal": ("gt-eq", "lt-eq"),
}


# With any other literal, Daft casts one side, while calve compares exactly. Python gets a timestamp
# without its nanoseconds.
_EXACT_TYPES: dict[str, tuple[type, ...]] = {
    "boolean": (bool,),
    "int": (int,),
    "long": (int,),
    "double": (int, float),
    "decimal": (Decimal,),
    "date": (date,),
    "timestamp": (datetime,),
    "timestamptz": (datetime,),
    "string": (str,),
    "binary": (bytes,),
}


class _Translator(ExpressionVisitor[Any]):
    """Gives a Reference for a column, a list for a literal, and for a predicate one that holds for
    at least its rows. It leaves out NOT, under which Daft and calve differ on NaN."""

    def __init__(self, scan: DataScan) -> None:
        self._scan = scan

    def visit_col(self, name: str) -> Any:
        return Reference(name)

    def visit_lit(self, value: Any) -> Any:
        return [value] if value is not None and value == value else None

    def visit_function(self, name: str, args: list[Any]) -> Any:
        parts = [self.visit(each) for each in args]
        with suppress(TypeError, CalveError):
            test = self._test(name, *parts)
            self._scan.filter(test)._bind()
            return test
        return None

    def _test(
        self, name: str, first: Any = None, second: Any = None, *rest: Any
    ) -> BooleanExpression:
        if name in ("and", "or"):
            known = (
                p if isinstance(p, BooleanExpression) else AlwaysTrue() for p in (first, second)
            )
            return (And if name == "and" else Or)(*known)
        is_mirrored = isinstance(first, list) and name in _COMPARISONS
        column, values = (second, first) if is_mirrored else (first, second)
        if not isinstance(column, Reference):
            raise TypeError
        if name in ("is_null", "not_null"):
            return _logic.predicate_of(name.replace("_", "-"), column.name, [])
        if not isinstance(values, list) or not all(self._is_exact(column, v) for v in values):
            raise TypeError
        if name == "is_in":
            return In(column, values)
        if name == "between" and isinstance(rest[0], list):
            return And(
                self._test("greater_than_or_equal", column, values),
                self._test("less_than_or_equal", column, rest[0]),
            )
        if name not in _COMPARISONS:
            raise TypeError
        return _logic.predicate_of(_COMPARISONS[name][is_mirrored], column.name, values)

    def _is_exact(self, column: Reference, value: Any) -> bool:
        kind = str(self._scan.table_metadata.schema().find_type(column.name)).partition("(")[0]
        if isinstance(value, datetime) and (value.tzinfo is None) != (kind == "timestamp"):
            return False
        # Daft tells -0.0 from 0.0.
        return type(value) in _EXACT_TYPES.get(kind, ()) and (
            kind != "double" or 0 < abs(value) < 2**53
        )

    def visit(self, expr: Any) -> Any:
        try:
            return super().visit(expr)
        except ValueError:  # Daft cannot take some expressions apart, such as a struct's field.
            return None

    def visit_list(self, items: list[Any]) -> Any:
        values = [self.visit(each) for each in items]
        return [v[0] for v in values] if all(isinstance(v, list) for v in values) else None

    def visit_alias(self, expr: Any, alias: str) -> Any:
        return self.visit(expr)

    def visit_cast(self, expr: Any, dtype: Any) -> None: ...
    def visit_try_cast(self, expr: Any, dtype: Any) -> None: ...
    def visit_coalesce(self, args: Any) -> None: ...


class _Task(DataSourceTask):
    def __init__(self, scan: str, tasks: str, schema: daft.Schema) -> None:
        self._scan, self._tasks, self._schema = scan, tasks, schema

    @property
    def schema(self) -> daft.Schema:
        return self._schema

    async def read(self) -> AsyncIterator[RecordBatch]:
        for batch in _arrow.batch_reader(_core.read_share(self._scan, self._tasks)):
            yield RecordBatch.from_arrow_record_batches([batch], batch.schema)


class ScanSource(DataSource):
    def __init__(self, scan: DataScan, name: str) -> None:
        self._scan, self._name = scan, name

    @property
    def name(self) -> str:
        return self._name

    @property
    def schema(self) -> daft.Schema:
        return daft.Schema.from_pyarrow_schema(self._scan.projection().as_arrow())

    async def get_tasks(self, pushdowns: Pushdowns) -> AsyncIterator[DataSourceTask]:
        scan = self._scan
        if pushdowns.filters is not None:
            test = _Translator(scan).visit(pushdowns.filters)
            scan = scan.filter(test) if isinstance(test, BooleanExpression) else scan
        with suppress(ValueError):  # As in `visit`. All columns are read then.
            if pushdowns.columns:
                scan = scan.select(*pushdowns.columns, *pushdowns.filter_required_column_names())
        shared, schema, plan = scan._share()
        for _, tasks in plan.split(1 + plan.stored_bytes // STORED_BYTES_PER_TASK):
            yield _Task(shared, tasks, daft.Schema.from_pyarrow_schema(schema))
