"""Set-up of the other engines."""

from collections.abc import Mapping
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


def polars_options(storage: Mapping[str, str]) -> dict[str, str] | None:
    """Without keys of its own, Polars would ask for the machine's."""
    names = {
        "aws_endpoint_url": "s3.endpoint",
        "aws_access_key_id": "s3.access-key-id",
        "aws_secret_access_key": "s3.secret-access-key",
        "aws_region": "s3.region",
    }
    if not storage:
        return None
    return {"aws_allow_http": "true"} | {theirs: storage[ours] for theirs, ours in names.items()}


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
