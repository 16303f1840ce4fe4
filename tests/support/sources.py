"""Exports from other databases."""

import time
from importlib.resources import files

from support.command import PATIENCE_SECONDS, export_statement


def adbc_driver(name):
    return files(f"adbc_driver_{name}") / f"libadbc_driver_{name}.so"


def address_of(database, way):
    """What `--source` takes to reach a PostgreSQL database."""
    return {
        "libpq": database.uri,
        "odbc": f"odbc:{database.odbc}",
        "adbc": f"adbc:{adbc_driver('postgresql')}?uri={database.uri}",
    }[way]


def exported(calve, query, **parameters):
    """The table after an export, as PyIceberg reads it."""
    count = calve.export(query, **parameters)
    table = calve.pyiceberg(parameters.get("table", "db.t"))
    assert count == int(table.current_snapshot().summary["added-records"])
    return table.scan().to_arrow()


def types_of(calve, table="db.t"):
    return {field.name: str(field.field_type) for field in calve.pyiceberg(table).schema().fields}


def refuses_export(calve, query, **expected):
    calve.refuses("sql", export_statement(query), **expected)
    assert not list(calve.warehouse.rglob("*.metadata.json"))


def wait_until(is_so):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.02)
