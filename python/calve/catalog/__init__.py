"""Catalogs, which turn names into tables."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike, fspath
from typing import TYPE_CHECKING, Any

from calve import _core, _rows
from calve.exceptions import (
    InvalidError,
    NamespaceAlreadyExistsError,
    NoSuchTableError,
    TableAlreadyExistsError,
)
from calve.partitioning import UNPARTITIONED_PARTITION_SPEC, PartitionSpec
from calve.schema import Schema
from calve.table import Table
from calve.table.metadata import _Version
from calve.table.sorting import UNSORTED_SORT_ORDER, SortOrder
from calve.typedef import EMPTY_DICT, Identifier, Properties, _as_text

if TYPE_CHECKING:
    import pyarrow as pa

__all__ = ["Catalog", "PropertiesUpdateSummary", "list_catalogs", "load_catalog"]


def load_catalog(name: str | None = None, **properties: Any) -> Catalog:
    """`properties` override what .pyiceberg.yaml and PYICEBERG_CATALOG__* set for this name."""
    return Catalog(name or _core.default_catalog(), **properties)


def list_catalogs() -> list[str]:
    return list(_core.configured_catalogs())


@dataclass
class PropertiesUpdateSummary:
    removed: list[str]
    updated: list[str]
    missing: list[str]


class Catalog:
    """A catalog of any type. Threads may share one."""

    def __init__(self, name: str, /, **properties: Any) -> None:
        self.name = name
        # As in PyIceberg, subclasses such as RestCatalog ignore the user's configuration.
        self._catalog = _core.load_catalog(name, _as_text(properties), type(self) is Catalog)
        self.properties = self._catalog.properties

    @staticmethod
    def identifier_to_tuple(identifier: str | Identifier) -> Identifier:
        if isinstance(identifier, str) and identifier:
            return tuple(_core.parse_namespace(identifier))
        return tuple(identifier)

    @staticmethod
    def table_name_from(identifier: str | Identifier) -> str:
        return Catalog.identifier_to_tuple(identifier)[-1]

    @staticmethod
    def namespace_from(identifier: str | Identifier) -> Identifier:
        return Catalog.identifier_to_tuple(identifier)[:-1]

    def _table_name(self, identifier: str | Identifier) -> _core.TableName:
        parts = self.identifier_to_tuple(identifier)
        if len(parts) < 2:
            raise NoSuchTableError(f"the table name {identifier!r} needs a namespace")
        return _core.TableName(parts[:-1], parts[-1])

    def _table(self, table: _core.Table) -> Table:
        return Table(_Version(table, self.properties), self)

    def list_namespaces(self, namespace: str | Identifier = ()) -> list[Identifier]:
        parent = self.identifier_to_tuple(namespace)
        return [tuple(each) for each in self._catalog.list_namespaces(parent)]

    def namespace_exists(self, namespace: str | Identifier) -> bool:
        return self._catalog.find_namespace(self.identifier_to_tuple(namespace)) is not None

    def load_namespace_properties(self, namespace: str | Identifier) -> dict[str, str]:
        return self._catalog.load_namespace(self.identifier_to_tuple(namespace))

    def create_namespace(
        self, namespace: str | Identifier, properties: Properties = EMPTY_DICT
    ) -> None:
        self._catalog.create_namespace(self.identifier_to_tuple(namespace), _as_text(properties))

    def create_namespace_if_not_exists(
        self, namespace: str | Identifier, properties: Properties = EMPTY_DICT
    ) -> None:
        with suppress(NamespaceAlreadyExistsError):
            self.create_namespace(namespace, properties)

    def update_namespace_properties(
        self,
        namespace: str | Identifier,
        removals: set[str] | None = None,
        updates: Properties = EMPTY_DICT,
    ) -> PropertiesUpdateSummary:
        removed = sorted(removals or ())
        if both := set(removed) & set(updates):
            raise InvalidError(f"the property '{min(both)}' cannot be both set and removed")
        before = self.load_namespace_properties(namespace)
        space = self.identifier_to_tuple(namespace)
        self._catalog.update_namespace(space, _as_text(updates), removed)
        missing = [key for key in removed if key not in before]
        found = [key for key in removed if key in before]
        return PropertiesUpdateSummary(found, [*updates], missing)

    def drop_namespace(self, namespace: str | Identifier) -> None:
        self._catalog.drop_namespace(self.identifier_to_tuple(namespace))

    def list_tables(self, namespace: str | Identifier) -> list[Identifier]:
        space = self.identifier_to_tuple(namespace)
        return [(*space, name) for name in self._catalog.list_tables(space)]

    def table_exists(self, identifier: str | Identifier) -> bool:
        try:
            return self._catalog.find_table(self._table_name(identifier)) is not None
        except NoSuchTableError:
            return False

    def load_table(self, identifier: str | Identifier) -> Table:
        return self._table(self._catalog.load_table(self._table_name(identifier)))

    def create_table(
        self,
        identifier: str | Identifier,
        schema: Schema | pa.Schema,
        location: str | None = None,
        partition_spec: PartitionSpec = UNPARTITIONED_PARTITION_SPEC,
        sort_order: SortOrder = UNSORTED_SORT_ORDER,
        properties: Properties = EMPTY_DICT,
    ) -> Table:
        """In `partition_spec` and `sort_order`, an Arrow schema's columns have ids from 1."""
        name = self._table_name(identifier)
        # The namespace must exist, except in a filesystem catalog, which creates its directory.
        if self.properties.get("type", "").lower() not in ("filesystem", "hadoop"):
            self._catalog.load_namespace(name.space)
        schema = Schema._of(schema, int(properties.get("format-version", 2)))
        created = self._catalog.create_table(
            name,
            schema.model_dump_json(),
            str(location or ""),
            [field._term(schema) for field in partition_spec.fields],
            [field._term(schema) for field in sort_order.fields],
            _as_text(properties),
            [schema._name_of(field_id) for field_id in schema.identifier_field_ids],
        )
        return self._table(created)

    def create_table_if_not_exists(
        self,
        identifier: str | Identifier,
        schema: Schema | pa.Schema,
        location: str | None = None,
        partition_spec: PartitionSpec = UNPARTITIONED_PARTITION_SPEC,
        sort_order: SortOrder = UNSORTED_SORT_ORDER,
        properties: Properties = EMPTY_DICT,
    ) -> Table:
        with suppress(TableAlreadyExistsError):
            return self.create_table(
                identifier, schema, location, partition_spec, sort_order, properties
            )
        return self.load_table(identifier)

    def append_rows(
        self,
        identifier: str | Identifier,
        rows: _rows.Rows,
        write_key: str | None = None,
        columns: str | Mapping[str, str] | None = None,
        partition_column: str | None = None,
        partition_by: str | None = None,
        *,
        evolve: bool = False,
        strict: bool = False,
        rejects: str | PathLike[str] | None = None,
        timeout: float | None = None,
        retries: int = 0,
    ) -> dict[str, Any]:
        """Appends a dict, dicts or JSON text as one snapshot, as `calve append` does."""
        settings = _core.AppendSettings(
            None if write_key is None else str(write_key),
            _rows.as_column_list(columns),
            partition_column or "",
            partition_by or "",
            bool(evolve),
            bool(strict),
            fspath(rejects or ""),
            timeout,
            retries,
        )
        name, text = self._table_name(identifier), _rows.as_json(rows)
        result: dict[str, Any] = json.loads(self._catalog.append_rows(name, text, settings))
        return result

    def register_table(
        self, identifier: str | Identifier, metadata_location: str, *, owns_files: bool = False
    ) -> Table:
        """Sets gc.enabled=false unless `owns_files`, since another table may share the files."""
        name = self._table_name(identifier)
        return self._table(self._catalog.register_table(name, metadata_location, owns_files))

    def rename_table(
        self, from_identifier: str | Identifier, to_identifier: str | Identifier
    ) -> Table:
        old, new = self._table_name(from_identifier), self._table_name(to_identifier)
        self._catalog.rename_table(old, new)
        return self.load_table(to_identifier)

    def drop_table(self, identifier: str | Identifier) -> None:
        """Removes the table from the catalog, but keeps its data files."""
        self._catalog.drop_table(self._table_name(identifier))

    def purge_table(self, identifier: str | Identifier) -> None:
        """Removes the table from the catalog, and deletes its files."""
        _core.purge(self._catalog, self._catalog.load_table(self._table_name(identifier)))

    def close(self) -> None:
        """Does nothing: connections end when the catalog and its tables are gone."""

    def __enter__(self) -> Catalog:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"{self.name} ({type(self)})"


class _CatalogOfType(Catalog):
    _type: str

    def __init__(self, name: str, **properties: Any) -> None:
        super().__init__(name, **(properties | {"type": self._type}))
