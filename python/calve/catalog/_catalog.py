"""What every catalog offers."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from os import PathLike, fspath
from typing import TYPE_CHECKING, Any, ClassVar

from calve import _core, _rows
from calve.exceptions import (
    InvalidError,
    NamespaceAlreadyExistsError,
    NoSuchTableError,
    NoSuchViewError,
    TableAlreadyExistsError,
    UnsupportedError,
    ViewAlreadyExistsError,
    _UnqualifiedNameError,
)
from calve.partitioning import UNPARTITIONED_PARTITION_SPEC, PartitionSpec
from calve.schema import Schema
from calve.table import CommitTableResponse, CreateTableTransaction, StagedTable, Table
from calve.table.metadata import _new_table
from calve.table.sorting import UNSORTED_SORT_ORDER, SortOrder
from calve.table.update import TableRequirement, TableUpdate
from calve.typedef import EMPTY_DICT, Identifier, Properties, _as_settings, _as_text
from calve.view import View, ViewMetadata, ViewVersion

if TYPE_CHECKING:
    import pyarrow as pa
    from typing_extensions import Self


@dataclass
class PropertiesUpdateSummary:
    removed: list[str]
    updated: list[str]
    missing: list[str]


class Catalog:
    """A catalog of any type. Threads may share one."""

    # The core's name for the type. A subclass of the user's own has none, and must do its own work.
    _type: ClassVar[str] = ""

    def __init__(self, name: str, **properties: Any) -> None:
        self.name, self.properties = name, properties
        if self._type:
            self.properties = self._native.properties

    @cached_property
    def _native(self) -> _core.Catalog:
        if not self._type:
            raise UnsupportedError(f"calve cannot use a {type(self).__name__} for this")
        return _core.load_catalog(self.name, _as_settings(self.properties) | {"type": self._type})

    def __getstate__(self) -> dict[str, Any]:
        """A copy in another process connects again."""
        return {name: value for name, value in vars(self).items() if name != "_native"}

    @staticmethod
    def identifier_to_tuple(identifier: str | Identifier) -> Identifier:
        if isinstance(identifier, str) and identifier:
            return tuple(_core.parse_namespace(identifier))
        return tuple(identifier)

    @staticmethod
    def namespace_to_string(identifier: str | Identifier) -> str:
        return ".".join(Catalog._namespace(identifier))

    @staticmethod
    def _namespace(namespace: str | Identifier) -> Identifier:
        levels = Catalog.identifier_to_tuple(namespace)
        if not levels or not all(map(str.strip, levels)):
            raise _UnqualifiedNameError(f"{namespace!r} is not the name of a namespace")
        return levels

    @staticmethod
    def table_name_from(identifier: str | Identifier) -> str:
        return Catalog.identifier_to_tuple(identifier)[-1]

    @staticmethod
    def namespace_from(identifier: str | Identifier) -> Identifier:
        return Catalog.identifier_to_tuple(identifier)[:-1]

    def _table_name(self, identifier: str | Identifier) -> _core.TableName:
        parts = self.identifier_to_tuple(identifier)
        if len(parts) < 2:
            raise _UnqualifiedNameError(f"the table name {identifier!r} needs a namespace")
        return _core.TableName(parts[:-1], parts[-1])

    def _table(self, table: _core.Table) -> Table:
        loaded: Table = Table._of(table, self)
        return loaded

    def list_namespaces(self, namespace: str | Identifier = ()) -> list[Identifier]:
        parent = self.identifier_to_tuple(namespace)
        return [tuple(each) for each in self._native.list_namespaces(parent)]

    def namespace_exists(self, namespace: str | Identifier) -> bool:
        levels = self.identifier_to_tuple(namespace)
        return bool(levels) and self._native.find_namespace(levels) is not None

    def load_namespace_properties(self, namespace: str | Identifier) -> dict[str, str]:
        return self._native.load_namespace(self._namespace(namespace))

    def create_namespace(
        self, namespace: str | Identifier, properties: Properties = EMPTY_DICT
    ) -> None:
        self._native.create_namespace(self._namespace(namespace), _as_text(properties))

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
        self._native.update_namespace(space, _as_text(updates), removed)
        missing = [key for key in removed if key not in before]
        found = [key for key in removed if key in before]
        return PropertiesUpdateSummary(found, [*updates], missing)

    def drop_namespace(self, namespace: str | Identifier) -> None:
        self._native.drop_namespace(self._namespace(namespace))

    def list_tables(self, namespace: str | Identifier) -> list[Identifier]:
        space = self._namespace(namespace)
        return [(*space, name) for name in self._native.list_tables(space)]

    def table_exists(self, identifier: str | Identifier) -> bool:
        try:
            return self._native.find_table(self._table_name(identifier)) is not None
        except NoSuchTableError:
            return False

    def load_table(self, identifier: str | Identifier) -> Table:
        return self._table(self._native.load_table(self._table_name(identifier)))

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
        name = self._new_name(identifier)
        wanted = _new_table(schema, location, partition_spec, sort_order, properties)
        return self._table(self._native.create_table(name, wanted))

    def _new_name(self, identifier: str | Identifier) -> _core.TableName:
        name = self._table_name(identifier)
        # The namespace must exist, except in a filesystem catalog, which creates its directory.
        if self._type != "filesystem":
            self._native.load_namespace(name.space)
        return name

    def create_table_transaction(
        self,
        identifier: str | Identifier,
        schema: Schema | pa.Schema,
        location: str | None = None,
        partition_spec: PartitionSpec = UNPARTITIONED_PARTITION_SPEC,
        sort_order: SortOrder = UNSORTED_SORT_ORDER,
        properties: Properties = EMPTY_DICT,
    ) -> CreateTableTransaction:
        name = self._new_name(identifier)
        wanted = _new_table(schema, location, partition_spec, sort_order, properties)
        return CreateTableTransaction(
            StagedTable._made_by(_core.Transaction(self._native, name, wanted), self)
        )

    def commit_table(
        self, table: Table, requirements: Iterable[TableRequirement], updates: Iterable[TableUpdate]
    ) -> CommitTableResponse:
        """Applies the updates as they are, to any version that meets the requirements."""
        handle = Table(table.name(), table.metadata, table.metadata_location, table.io, self)
        handle.transaction()._apply(updates, requirements).commit_transaction()
        return CommitTableResponse(
            metadata=handle.metadata, metadata_location=handle.metadata_location
        )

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
        result: dict[str, Any] = json.loads(self._native.append_rows(name, text, settings))
        return result

    def register_table(
        self,
        identifier: str | Identifier,
        metadata_location: str,
        overwrite: bool = False,
        *,
        owns_files: bool = False,
    ) -> Table:
        """Sets gc.enabled=false unless `owns_files`, since another table may share the files."""
        name = self._table_name(identifier)
        return self._table(
            self._native.register_table(name, metadata_location, owns_files, overwrite)
        )

    def rename_table(
        self, from_identifier: str | Identifier, to_identifier: str | Identifier
    ) -> Table:
        old, new = self._table_name(from_identifier), self._table_name(to_identifier)
        self._native.rename_table(old, new)
        return self.load_table(to_identifier)

    def drop_table(self, identifier: str | Identifier) -> None:
        """Removes the table from the catalog, but keeps its data files."""
        self._native.drop_table(self._table_name(identifier))

    def purge_table(self, identifier: str | Identifier) -> None:
        """Removes the table from the catalog, and deletes its files."""
        _core.purge(self._native, self._native.load_table(self._table_name(identifier)))

    def list_views(self, namespace: str | Identifier) -> list[Identifier]:
        space = self._namespace(namespace)
        self._native.load_namespace(space)
        return [(*space, name) for name in self._native.list_views(space)]

    def view_exists(self, identifier: str | Identifier) -> bool:
        return self._native.find_view(self._table_name(identifier)) is not None

    def load_view(self, identifier: str | Identifier) -> View:
        text = self._native.find_view(self._table_name(identifier))
        if text is None:
            raise NoSuchViewError(f"there is no view {identifier!r}")
        return View(self.identifier_to_tuple(identifier), ViewMetadata.model_validate_json(text))

    def create_view(
        self,
        identifier: str | Identifier,
        schema: Schema | pa.Schema,
        view_version: ViewVersion,
        location: str | None = None,
        properties: Properties = EMPTY_DICT,
    ) -> View:
        name, columns = self._new_name(identifier), Schema._of(schema, 2)
        request = {
            "name": name.name,
            "schema": columns.model_dump(),
            "view-version": view_version.model_dump() | {"schema-id": columns.schema_id},
            "properties": _as_text(properties),
        }
        with self._claiming_view_name(name):
            self._native.create_view(
                name, json.dumps(request | ({"location": location} if location else {}))
            )
        return self.load_view(identifier)

    def register_view(self, identifier: str | Identifier, metadata_location: str) -> View:
        name = self._table_name(identifier)
        with self._claiming_view_name(name):
            self._native.register_view(name, metadata_location)
        return self.load_view(identifier)

    @contextmanager
    def _claiming_view_name(self, name: _core.TableName) -> Iterator[None]:
        try:
            yield
        except TableAlreadyExistsError as taken:
            if self._native.find_view(name) is None:
                raise
            raise ViewAlreadyExistsError(*taken.args) from None

    def drop_view(self, identifier: str | Identifier) -> None:
        if not self._native.drop_view(self._table_name(identifier)):
            raise NoSuchViewError(f"there is no view {identifier!r}")

    def close(self) -> None:
        """Does nothing: connections end when the catalog and its tables are gone."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"{self.name} ({type(self)})"
