"""The SQL catalog under PyIceberg's name."""

from calve.catalog import Catalog

__all__ = ["SqlCatalog"]


class SqlCatalog(Catalog):
    _type = "sql"
