"""The catalog of a table that has none. It refuses every request."""

from calve.catalog import Catalog

__all__ = ["NoopCatalog"]


class NoopCatalog(Catalog): ...
