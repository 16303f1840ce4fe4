"""The REST catalog under PyIceberg's name."""

from calve.catalog import _CatalogOfType

__all__ = ["RestCatalog"]


class RestCatalog(_CatalogOfType):
    _type = "rest"
