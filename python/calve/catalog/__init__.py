"""Catalogs, which turn names into tables."""

from typing import Any

from calve import _core, _plugins
from calve.catalog._catalog import Catalog, PropertiesUpdateSummary
from calve.exceptions import InvalidError
from calve.typedef import _as_settings

__all__ = [
    "TYPE",
    "URI",
    "WAREHOUSE_LOCATION",
    "Catalog",
    "MetastoreCatalog",
    "PropertiesUpdateSummary",
    "list_catalogs",
    "load_catalog",
]

TYPE = "type"
URI = "uri"
WAREHOUSE_LOCATION = "warehouse"

MetastoreCatalog = Catalog


class _FilesystemCatalog(Catalog):
    _type = "filesystem"


_CLASS_NAMES = {
    "rest": "rest.RestCatalog",
    "glue": "glue.GlueCatalog",
    "hive": "hive.HiveCatalog",
    "sql": "sql.SqlCatalog",
    "in-memory": "memory.InMemoryCatalog",
    "filesystem": "_FilesystemCatalog",
    "hadoop": "_FilesystemCatalog",
}


def load_catalog(name: str | None = None, **properties: Any) -> Catalog:
    """`properties` override what .pyiceberg.yaml and PYICEBERG_CATALOG__* set for this name."""
    name = name or _core.default_catalog()
    settings = _core.configured_catalog(name) | _as_settings(properties)
    settings.pop("name", None)
    class_name = settings.get("py-catalog-impl")
    if class_name and TYPE in settings:
        raise InvalidError("a catalog has a 'type' or a 'py-catalog-impl', but not both")
    if not class_name:
        if (kind := _core.catalog_type(settings)) not in _CLASS_NAMES:
            _core.load_catalog(name, settings)  # It fails, and says what is wrong.
        class_name = f"calve.catalog.{_CLASS_NAMES[kind]}"
    catalog: Catalog = _plugins.class_named(class_name)(name, **settings)
    return catalog


def list_catalogs() -> list[str]:
    return list(_core.configured_catalogs())
