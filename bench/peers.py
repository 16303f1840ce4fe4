"""Set-up of the other engines."""

from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection
    from pyiceberg.catalog import Catalog

TABLE = "bench.t"


def sqlite_properties(directory: Path) -> dict[str, str]:
    return {"uri": f"sqlite:///{directory}/catalog.db", "warehouse": f"file://{directory}"}


def pyiceberg_catalog(directory: Path, **storage: str) -> "Catalog":
    import pyiceberg.io.pyarrow  # noqa: F401  It would be imported on the clock otherwise.
    from pyiceberg.catalog.sql import SqlCatalog

    catalog = SqlCatalog("default", **sqlite_properties(directory) | storage)
    catalog.create_namespace_if_not_exists("bench")
    return catalog


def connect_duckdb(*extensions: str) -> "DuckDBPyConnection":
    import duckdb

    connection = duckdb.connect(
        config={"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    )
    connection.execute("SET enable_progress_bar = false")
    for name in extensions:
        directory = files(f"duckdb_extension_{name}") / "extensions" / f"v{duckdb.__version__}"
        connection.execute(f"LOAD '{directory / name}.duckdb_extension'")
    return connection
