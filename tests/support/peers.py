"""The other engines that judge our tables."""

from importlib.resources import files

import duckdb
from pyiceberg.catalog.sql import SqlCatalog


def connect_duckdb():
    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    connection = duckdb.connect(config=offline)
    for name in ("avro", "iceberg"):
        directory = files(f"duckdb_extension_{name}") / "extensions" / f"v{duckdb.__version__}"
        connection.execute(f"LOAD '{directory / name}.duckdb_extension'")
    connection.execute("SET TimeZone = 'UTC'")
    return connection


def sql_catalog(directory):
    """A SQLite catalog with the namespace `db`."""
    uri, warehouse = f"sqlite:///{directory}/catalog.db", f"file://{directory}/warehouse"
    catalog = SqlCatalog("default", uri=uri, warehouse=warehouse)
    catalog.create_namespace("db")
    return catalog
