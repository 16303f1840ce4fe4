"""Where a table's new files go."""

from __future__ import annotations

from uuid import uuid4

from calve import _core, _plugins
from calve.exceptions import InvalidError
from calve.partitioning import PartitionKey
from calve.typedef import Properties, _as_text
from calve.utils.properties import property_as_bool

__all__ = [
    "LocationProvider",
    "ObjectStoreLocationProvider",
    "SimpleLocationProvider",
    "load_location_provider",
]

_OBJECT_STORAGE = "write.object-storage.enabled"


class LocationProvider:
    def __init__(self, table_location: str, table_properties: Properties) -> None:
        self.table_location, self.table_properties = table_location, table_properties
        self.data_path, self.metadata_path = (
            _core.directory_for(kind, table_location, _as_text(table_properties)).rstrip("/")
            for kind in ("data", "metadata")
        )

    def new_data_location(
        self, data_file_name: str, partition_key: PartitionKey | None = None
    ) -> str:
        hashes = isinstance(self, ObjectStoreLocationProvider)
        properties = _as_text({**self.table_properties, _OBJECT_STORAGE: hashes})
        partition = partition_key.to_path() if partition_key else ""
        return _core.data_location(self.data_path, properties, partition, data_file_name)

    def new_table_metadata_file_location(self, new_version: int = 0) -> str:
        if new_version < 0:
            raise InvalidError(f"a version cannot be {new_version}")
        return self.new_metadata_location(f"{new_version:05}-{uuid4()}.metadata.json")

    def new_metadata_location(self, metadata_file_name: str) -> str:
        return f"{self.metadata_path}/{metadata_file_name}"


class SimpleLocationProvider(LocationProvider): ...


class ObjectStoreLocationProvider(LocationProvider): ...


def load_location_provider(table_location: str, table_properties: Properties) -> LocationProvider:
    hashes = property_as_bool(table_properties, _OBJECT_STORAGE, False)
    kind = ObjectStoreLocationProvider if hashes else SimpleLocationProvider
    if named := table_properties.get("write.py-location-provider.impl"):
        kind = _plugins.class_named(named)
    return kind(table_location.rstrip("/"), table_properties)
