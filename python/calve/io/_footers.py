"""The statistics of a Parquet file, for libraries that write a table's files themselves."""

from __future__ import annotations

from dataclasses import asdict, dataclass, fields
from enum import Enum
from typing import Any

import pyarrow as pa

from calve import _core
from calve.schema import Schema
from calve.typedef import Properties, _as_text
from calve.types import IcebergType, NestedField, StringType


class MetricModeTypes(Enum):
    TRUNCATE = "truncate"
    NONE = "none"
    COUNTS = "counts"
    FULL = "full"


@dataclass(frozen=True)
class MetricsMode:
    type: MetricModeTypes
    length: int | None = None


@dataclass(frozen=True)
class StatisticsCollector:
    field_id: int
    iceberg_type: IcebergType
    mode: MetricsMode
    column_name: str


class _StatisticsPlan(dict[int, StatisticsCollector]):
    schema_json: str
    properties: dict[str, str]


def compute_statistics_plan(schema: Schema, table_properties: Properties) -> _StatisticsPlan:
    plan = _StatisticsPlan()
    plan.schema_json, plan.properties = schema.model_dump_json(), _as_text(table_properties)
    for field_id, name, _, counts, length in _core.describe_leaves(
        plan.schema_json, plan.properties
    ):
        kind = schema.find_type(field_id)
        if length == 0:
            mode = MetricsMode(MetricModeTypes.COUNTS if counts else MetricModeTypes.NONE)
        elif length is None or str(kind) not in ("string", "binary"):
            mode = MetricsMode(MetricModeTypes.FULL)
        else:
            mode = MetricsMode(MetricModeTypes.TRUNCATE, length)
        plan[field_id] = StatisticsCollector(field_id, kind, mode, name)
    return plan


def match_metrics_mode(mode: str) -> MetricsMode:
    text = Schema(NestedField(1, "text", StringType()))
    return compute_statistics_plan(text, {"write.metadata.metrics.default": mode})[1].mode


def parquet_path_to_id_mapping(schema: Schema) -> dict[str, int]:
    return {leaf[2]: leaf[0] for leaf in _core.describe_leaves(schema.model_dump_json(), {})}


@dataclass(frozen=True)
class DataFileStatistics:
    record_count: int
    column_sizes: dict[int, int]
    value_counts: dict[int, int]
    null_value_counts: dict[int, int]
    nan_value_counts: dict[int, int]
    lower_bounds: dict[int, bytes]
    upper_bounds: dict[int, bytes]
    split_offsets: list[int] | None

    def to_serialized_dict(self) -> dict[str, Any]:
        return asdict(self)


def data_file_statistics_from_parquet_metadata(
    parquet_metadata: Any, stats_columns: _StatisticsPlan, parquet_column_mapping: dict[str, int]
) -> DataFileStatistics:
    """`stats_columns` must come from compute_statistics_plan. Columns are found as in add_files."""
    footer = pa.BufferOutputStream()
    parquet_metadata.write_metadata_file(footer)
    members = _core.measure_footer(
        footer.getvalue().to_pybytes(), stats_columns.schema_json, stats_columns.properties
    )
    return DataFileStatistics(*(members[each.name] for each in fields(DataFileStatistics)))
