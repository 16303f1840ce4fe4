"""Keeping a database's tables in a namespace."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from calve import _core
from calve._arrow import read_all
from calve._sql import choice_of
from calve.catalog import Catalog
from calve.exceptions import CalveError, InvalidError

if TYPE_CHECKING:
    import pyarrow as pa


def _list_of(texts: str | Iterable[str]) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts)


def sync(
    source: str | os.PathLike[str],
    to: str | tuple[str, ...],
    catalog: Catalog | str | os.PathLike[str] | None = None,
    *,
    schema: str = "",
    tables: str | Iterable[str] = "*",
    exclude: str | Iterable[str] = (),
    include: str | Iterable[str] = (),
    partition_by: Mapping[str, str | Iterable[str]] | None = None,
    format_version: int | None = None,
    cursor: str = "",
    adopt: bool = False,
    cdc: bool = False,
    follow: bool = False,
    interval: float | None = None,
    listen: str = "127.0.0.1:0",
    dry_run: bool = False,
    verify: bool = False,
    remove_slot: bool = False,
) -> pa.Table:
    """Does what `calve sync` does, and gives its report.

    If a table fails or differs, the others go on, and the error has the report as `report`."""
    import pyarrow as pa

    options = _core.SyncOptions()
    options.source = os.fspath(source)
    options.target = _core.parse_namespace(to) if isinstance(to, str) else list(to)
    options.schema, options.cursor, options.listen = schema, cursor, listen
    options.tables, options.excluded = _list_of(tables), _list_of(exclude)
    options.included = _list_of(include)
    if not options.tables:
        raise InvalidError("the list of tables is empty; leave it out to sync all of them")
    options.partition_by = {k: ", ".join(_list_of(v)) for k, v in (partition_by or {}).items()}
    options.format_version, options.interval_seconds = format_version, interval
    options.adopts, options.captures, options.follows = adopt, cdc, follow
    options.dry_run, options.verifies, options.removes_slot = dry_run, verify, remove_slot
    reports = [pa.table({})]
    try:
        _core.sync(options, *choice_of(catalog), lambda rows: reports.append(read_all(rows)))
    except CalveError as error:
        error.report = reports[-1]
        raise
    return reports[-1]
