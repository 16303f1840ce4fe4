"""Evaluates a filter on a row, a file or a manifest. The core decides, so nulls follow SQL."""

from collections.abc import Callable

from calve import _core, _values
from calve.expressions._logic import BooleanExpression, filter_json
from calve.manifest import DataFile, ManifestFile
from calve.partitioning import PartitionSpec
from calve.schema import Schema
from calve.typedef import StructProtocol


def _bind(schema: Schema, expr: BooleanExpression, case_sensitive: bool) -> _core.BoundFilter:
    return _core.BoundFilter(filter_json(expr), schema.model_dump_json(), case_sensitive)


def expression_evaluator(
    schema: Schema, unbound: BooleanExpression, case_sensitive: bool
) -> Callable[[StructProtocol], bool]:
    bound = _bind(schema, unbound, case_sensitive)

    def value_in(row: StructProtocol, field_id: int) -> object:
        value = schema.accessor_for_field(field_id).get(row)
        return _values.to_plain(str(schema.find_type(field_id)), value)

    return lambda row: bound.on_row(lambda field_id: value_in(row, field_id))


def manifest_evaluator(
    partition_spec: PartitionSpec,
    schema: Schema,
    partition_filter: BooleanExpression,
    case_sensitive: bool = True,
) -> Callable[[ManifestFile], bool]:
    """The function says whether a manifest may have a partition that matches."""
    fields = partition_spec.partition_type(schema).fields
    bound = _bind(Schema(*fields), partition_filter, case_sensitive)

    def may_match(manifest: ManifestFile) -> bool:
        pairs = zip(fields, manifest.partitions or (), strict=False)
        return bound.on_summaries({f.field_id: each._members() for f, each in pairs}) is not False

    return may_match


class _MetricsEvaluator:
    def __init__(
        self,
        schema: Schema,
        expr: BooleanExpression,
        case_sensitive: bool = True,
        include_empty_files: bool = False,
    ) -> None:
        self._bound = _bind(schema, expr, case_sensitive)
        self._includes_empty = include_empty_files


class _InclusiveMetricsEvaluator(_MetricsEvaluator):
    def eval(self, file: DataFile) -> bool:
        """Whether any row may match."""
        is_empty = file.record_count == 0 and not self._includes_empty
        return not is_empty and self._bound.on_file(file._members()) is not False


class _StrictMetricsEvaluator(_MetricsEvaluator):
    def eval(self, file: DataFile) -> bool:
        """Whether all rows must match."""
        return file.record_count == 0 or self._bound.on_file(file._members()) is True
