"""Schema evolution."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

from calve import _core
from calve._core import Edit as _Edit
from calve.exceptions import CalveError, InvalidError
from calve.schema import Schema
from calve.table.update import UpdateTableMetadata, _UpdateTarget
from calve.types import IcebergType, NestedField, StringType, StructType

if TYPE_CHECKING:
    import pyarrow as pa

__all__ = ["UpdateSchema"]

_Path = str | tuple[str, ...]


def _dotted(path: _Path) -> str:
    return path if isinstance(path, str) else ".".join(path)


class UpdateSchema(UpdateTableMetadata):
    def __init__(
        self,
        transaction: _UpdateTarget,
        allow_incompatible_changes: bool = False,
        case_sensitive: bool = True,
    ) -> None:
        super().__init__(transaction)
        self._allows_incompatible = allow_incompatible_changes
        self._case_sensitive = case_sensitive
        self._edits: list[_core.ColumnEdit] = []
        self._base = transaction._latest_metadata()
        self._restart_checks()

    def _restart_checks(self) -> None:
        options = self._case_sensitive, self._allows_incompatible
        self._check = _core.check_column_edits(self._base._native, *options)
        for edit in self._edits:
            self._check(edit)

    def _edit(
        self, kind: _Edit, path: _Path = "", text: str = "", field: NestedField | None = None
    ) -> UpdateSchema:
        # The core assigns the ids of new fields, so the id 0 in `field` is a placeholder.
        schema = "" if field is None else StructType(field).model_dump_json()
        edit = _core.ColumnEdit(kind, _dotted(path), text, schema)
        try:
            self._check(edit)
        except CalveError:
            self._restart_checks()  # The edit may have been applied in part.
            raise
        self._edits.append(edit)
        return self

    def commit(self) -> None:
        with self._transaction._core_transaction() as transaction:
            transaction.edit_columns(self._edits, self._case_sensitive, self._allows_incompatible)

    def case_sensitive(self, case_sensitive: bool) -> UpdateSchema:
        self._case_sensitive = case_sensitive
        self._restart_checks()
        return self

    def add_column(
        self,
        path: _Path,
        field_type: IcebergType,
        doc: str | None = None,
        required: bool = False,
        default_value: Any = None,
    ) -> UpdateSchema:
        if isinstance(path, str):
            if "." in path:
                raise InvalidError(f"'{path}' is ambiguous; give its parts as a tuple")
            path = (path,)
        default = getattr(default_value, "value", default_value)
        field = NestedField(0, path[-1], field_type, required, doc, default, default)
        return self._edit(_Edit.ADD, path[:-1], field=field)

    def union_by_name(
        self, new_schema: Schema | pa.Schema, format_version: int = 2
    ) -> UpdateSchema:
        version = max(format_version, self._base.format_version)
        struct = Schema._of(new_schema, version).as_struct()
        return self._edit(_Edit.UNITE, field=NestedField(0, "all", struct))

    def delete_column(self, path: _Path) -> UpdateSchema:
        return self._edit(_Edit.DROP, path)

    def rename_column(self, path_from: _Path, new_name: str) -> UpdateSchema:
        return self._edit(_Edit.RENAME, path_from, new_name)

    def make_column_optional(self, path: _Path) -> UpdateSchema:
        return self._edit(_Edit.MAKE_OPTIONAL, path)

    def update_column(
        self,
        path: _Path,
        field_type: IcebergType | None = None,
        required: bool | None = None,
        doc: str | None = None,
    ) -> UpdateSchema:
        if field_type is not None:
            self._edit(_Edit.WIDEN, path, field=NestedField(0, "wider", field_type))
        if required is not None:
            self._edit(_Edit.MAKE_REQUIRED if required else _Edit.MAKE_OPTIONAL, path)
        return self if doc is None else self._edit(_Edit.DOCUMENT, path, doc)

    def set_default_value(self, path: _Path, default_value: Any) -> UpdateSchema:
        value = getattr(default_value, "value", default_value)
        if not isinstance(value, bool | int | float | str | None):
            value = (
                value.hex()
                if isinstance(value, bytes)
                else getattr(value, "isoformat", value.__str__)()
            )
        return self._edit(_Edit.SET_DEFAULT, path, "" if value is None else json.dumps(value))

    def set_identifier_fields(self, *fields: str) -> UpdateSchema:
        names = StructType(*(NestedField(0, name, StringType()) for name in fields))
        return self._edit(_Edit.IDENTIFY_BY, field=NestedField(0, "names", names))

    def move_first(self, path: _Path) -> UpdateSchema:
        return self._edit(_Edit.MOVE_FIRST, path)

    def move_before(self, path: _Path, before_path: _Path) -> UpdateSchema:
        return self._edit(_Edit.MOVE_BEFORE, path, _dotted(before_path))

    def move_after(self, path: _Path, after_name: _Path) -> UpdateSchema:
        return self._edit(_Edit.MOVE_AFTER, path, _dotted(after_name))
