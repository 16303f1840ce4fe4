"""Passes Arrow streams between the core and other libraries. Arrow's C stream interface keeps only
the text of an error, so these functions save the original exception and raise it again."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Protocol

from calve import _core, _progress
from calve.exceptions import _NoRowsError

if TYPE_CHECKING:
    import duckdb
    import pyarrow as pa


class ArrowStream(Protocol):
    """A pyarrow table or reader, a pandas or Polars frame, a DuckDB relation, a scan."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


@contextmanager
def _reraising_core_error(stream: _core.Stream) -> Iterator[None]:
    try:
        yield
    except OSError:
        try:
            stream.rethrow_failure()
        except BaseException as failure:
            raise failure from None
        raise


def read_all(stream: _core.Stream) -> pa.Table:
    import pyarrow as pa

    with (
        _progress.shown("Reading"),
        _reraising_core_error(stream),
        pa.RecordBatchReader.from_stream(stream) as reader,
    ):
        return reader.read_all()


def batch_reader(stream: _core.Stream) -> pa.RecordBatchReader:
    import pyarrow as pa

    reader = pa.RecordBatchReader.from_stream(stream)

    def read_next() -> pa.RecordBatch:
        with _reraising_core_error(stream):
            return reader.read_next_batch()

    # This keeps raising after a failure. A generator would stop, as if all rows had been read.
    return pa.RecordBatchReader.from_batches(reader.schema, iter(read_next, None))


def register(connection: duckdb.DuckDBPyConnection, name: str, rows: pa.Table) -> None:
    """Registers the rows as a DuckDB view, without copying them."""
    import pyarrow as pa

    # DuckDB leaves filters on bare columns to pyarrow, which orders NaN differently and lacks
    # some types. Behind an expression that changes nothing, DuckDB applies them itself.
    safe = (pa.bool_(), pa.int32(), pa.int64(), pa.date32(), pa.string(), pa.large_string())
    relation = connection.from_arrow(rows)
    columns = []
    for column, kind in zip(relation.columns, rows.schema.types, strict=True):
        quoted = '"' + column.replace('"', '""') + '"'
        columns.append(quoted if kind in safe else f"coalesce({quoted}, {quoted}) AS {quoted}")
    connection.register(name, relation.project(", ".join(columns)))


def _refuse_lossy_duckdb_types(relation: duckdb.DuckDBPyRelation) -> None:
    """DuckDB's export to Arrow overflows the largest integers, and drops offsets from times."""
    casts = {
        "UHUGEINT": "DECIMAL(38, 0), or beyond 38 digits to VARCHAR",
        "TIME WITH TIME ZONE": "VARCHAR",
        "VARIANT": "JSON",
    }
    for name, kind in zip(relation.columns, relation.types, strict=True):
        for lossy, cast in casts.items():
            if lossy in str(kind):
                raise ValueError(f"column '{name}' has the type {lossy}; cast that to {cast}")


def is_frame(data: Any) -> bool:
    """Whether `capsule_of` takes it."""
    polars = sys.modules.get("polars")
    is_lazy = polars is not None and isinstance(data, polars.LazyFrame)
    return is_lazy or hasattr(type(data), "__arrow_c_stream__")


@contextmanager
def capsule_of(data: Any, columns: Callable[[], pa.Schema]) -> Iterator[object]:
    """Yields `data` as a C stream, to be written to a table with these columns. If `data` is a
    pyarrow reader that fails, the `with` block raises the reader's own exception."""
    import pyarrow as pa

    from calve import _frames

    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
    if pandas and isinstance(data, pandas.DataFrame):
        data = _frames.from_pandas(data, _frames.types_in(columns))
    if polars and isinstance(data, polars.DataFrame | polars.LazyFrame):
        data = _frames.from_polars(data.lazy().collect(), _frames.types_in(columns))
    duckdb = sys.modules.get("duckdb")
    if duckdb and isinstance(data, duckdb.DuckDBPyRelation):
        _refuse_lossy_duckdb_types(data)
    if not hasattr(data, "__arrow_c_stream__"):
        raise _NoRowsError(
            f"cannot write a {type(data).__name__}; give an Arrow stream, such as a pyarrow table "
            "or a pandas or Polars frame"
        )
    failures: list[BaseException] = []

    def watched(reader: pa.RecordBatchReader) -> Iterator[pa.RecordBatch]:
        try:
            yield from reader
        except (Exception, KeyboardInterrupt) as failure:
            failures.append(failure)
            raise

    if isinstance(data, pa.RecordBatchReader):
        data = pa.RecordBatchReader.from_batches(data.schema, watched(data))
    try:
        yield data.__arrow_c_stream__()
    except Exception:
        if failures:
            raise failures[0] from None
        raise
