"""The Hive catalog under PyIceberg's name."""

from calve.catalog import _CatalogOfType

__all__ = ["HiveCatalog"]


class HiveCatalog(_CatalogOfType):
    _type = "hive"
