"""Schema evolution."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

from calve import _core, _values
from calve._core import Edit as _Edit
from calve.exceptions import InvalidError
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
        target: _UpdateTarget,
        allow_incompatible_changes: bool = False,
        case_sensitive: bool = True,
    ) -> None:
        self._target = target
        self._allows_incompatible = allow_incompatible_changes
        self._case_sensitive = case_sensitive
        self._edits: list[_core.ColumnEdit] = []

    def _edit(
        self, kind: _Edit, path: _Path = "", text: str = "", field: NestedField | None = None
    ) -> UpdateSchema:
        # The core assigns the ids of new fields, so the id 0 in `field` is a placeholder.
        schema = "" if field is None else json.dumps(Schema(field).model_dump())
        self._edits.append(_core.ColumnEdit(kind, _dotted(path), text, schema))
        return self

    def commit(self) -> None:
        with self._target._core_transaction() as transaction:
            transaction.edit_columns(self._edits, self._case_sensitive, self._allows_incompatible)

    def case_sensitive(self, case_sensitive: bool) -> UpdateSchema:
        self._case_sensitive = case_sensitive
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
        version = max(format_version, self._target._current_metadata().format_version)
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
        value = _values.default_to_json(getattr(default_value, "value", default_value))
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
