"""SQL over Iceberg tables, files and dataframes."""

from __future__ import annotations

import os
import sys
from collections import ChainMap
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, Literal, overload

from calve import _core
from calve._arrow import batch_reader, capsule_of, is_frame, read_all
from calve.catalog import Catalog
from calve.exceptions import InvalidError

if TYPE_CHECKING:
    import pyarrow as pa

_Path = str | os.PathLike[str]
_Parameters = Sequence[Any] | Mapping[str, Any]


def choice_of(catalog: Catalog | _Path | None) -> tuple[str, dict[str, str], _core.Catalog | None]:
    """Returns the catalog's name or location, its properties, and itself if it is open."""
    if isinstance(catalog, Catalog):
        return catalog.name, catalog._native.properties, catalog._native
    if catalog == "":
        raise InvalidError("the catalog is empty; give None for the default")
    return os.fspath(catalog or ""), {}, None


def _row_of(parameters: _Parameters | None) -> object | None:
    """Returns one row as a C stream, with a column for each parameter."""
    from calve import _frames

    if isinstance(parameters, str | bytes) or not isinstance(parameters, Sequence | Mapping | None):
        raise TypeError("give the parameters as a list, or as a dict by name")
    if not parameters:
        return None
    named = parameters.items() if isinstance(parameters, Mapping) else enumerate(parameters, 1)
    row: object = _frames.from_values({str(k): v for k, v in named}).__arrow_c_stream__()
    return row


@overload
def sql(
    statement: str,
    source: _Path | None = None,
    catalog: Catalog | _Path | None = None,
    *,
    parameters: _Parameters | None = None,
    tables: Mapping[str, Any] | None = None,
    stream: Literal[False] = False,
) -> pa.Table: ...
@overload
def sql(
    statement: str,
    source: _Path | None = None,
    catalog: Catalog | _Path | None = None,
    *,
    parameters: _Parameters | None = None,
    tables: Mapping[str, Any] | None = None,
    stream: Literal[True],
) -> pa.RecordBatchReader: ...
def sql(
    statement: str,
    source: _Path | None = None,
    catalog: Catalog | _Path | None = None,
    *,
    parameters: _Parameters | None = None,
    tables: Mapping[str, Any] | None = None,
    stream: bool = False,
) -> pa.Table | pa.RecordBatchReader:
    """Runs statements as `calve sql` does, and gives the last result.

    `parameters` has the values of `?` and `$1`, or by name those of `$name`. A name that is no
    table is a dataframe from `tables` or, without that, from the caller's variables. With `stream`,
    the last query runs on as its rows are read."""
    import pyarrow as pa

    if source == "":
        raise InvalidError("the source is empty; give None for the default")
    if not isinstance(source, str | os.PathLike | None):
        raise TypeError("the second argument is the source; give values as parameters=[...]")
    caller = sys._getframe(1)
    frames = ChainMap(caller.f_locals, caller.f_globals) if tables is None else tables

    with ExitStack() as opened:

        def find(name: str) -> object | None:
            if name not in frames or (tables is None and not is_frame(frames[name])):
                return None
            return opened.enter_context(capsule_of(frames[name], lambda: pa.schema([])))

        database = os.fspath(source or "")
        row = _row_of(parameters)
        rows = _core.sql(statement, database, *choice_of(catalog), row, find)
    return batch_reader(rows) if stream else read_all(rows)
