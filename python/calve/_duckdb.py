"""Shows Arrow rows to DuckDB without a copy."""

import duckdb
import pyarrow as pa

_FILTERED_ALIKE = (pa.bool_(), pa.int32(), pa.int64(), pa.date32(), pa.string(), pa.large_string())


def register(connection: duckdb.DuckDBPyConnection, name: str, rows: pa.Table) -> None:
    # DuckDB leaves filters on bare columns to pyarrow, which orders NaN differently and lacks
    # some types. Behind an expression that changes nothing, DuckDB applies them itself.
    relation = connection.from_arrow(rows)
    columns = []
    for column, kind in zip(relation.columns, rows.schema.types, strict=True):
        quoted = '"' + column.replace('"', '""') + '"'
        alike = kind in _FILTERED_ALIKE
        columns.append(quoted if alike else f"coalesce({quoted}, {quoted}) AS {quoted}")
    connection.register(name, relation.project(", ".join(columns)))
