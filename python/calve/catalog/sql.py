"""The SQL catalog under PyIceberg's name."""

from calve.catalog import _CatalogOfType

__all__ = ["SqlCatalog"]


class SqlCatalog(_CatalogOfType):
    _type = "sql"
