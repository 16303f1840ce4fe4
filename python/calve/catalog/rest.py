"""The REST catalog under PyIceberg's name."""

from calve.catalog import Catalog

__all__ = ["RestCatalog"]


class RestCatalog(Catalog):
    _type = "rest"
