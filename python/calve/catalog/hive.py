"""The Hive catalog under PyIceberg's name."""

from calve.catalog import Catalog

__all__ = ["HiveCatalog"]


class HiveCatalog(Catalog):
    _type = "hive"
