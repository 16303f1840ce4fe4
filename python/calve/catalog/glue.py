"""The Glue catalog under PyIceberg's name."""

from calve.catalog import _CatalogOfType

__all__ = ["GlueCatalog"]


class GlueCatalog(_CatalogOfType):
    _type = "glue"
