"""The Glue catalog under PyIceberg's name."""

from calve.catalog import Catalog

__all__ = ["GlueCatalog"]


class GlueCatalog(Catalog):
    _type = "glue"
