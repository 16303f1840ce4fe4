"""Schema evolution."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

from calve import _core
from calve._core import Edit
from calve._values import default_to_json
from calve.exceptions import InvalidError
from calve.schema import Schema
from calve.table.update import UpdateTableMetadata
from calve.types import IcebergType, NestedField, StringType, StructType

if TYPE_CHECKING:
    import pyarrow as pa

    from calve.table.transaction import Changeable

Path = str | tuple[str, ...]


def _dotted(path: Path) -> str:
    return path if isinstance(path, str) else ".".join(path)


def _numbered(document: Any, ids: list[int]) -> Any:
    """The core gives new fields their ids, so callers may pass any; these only have to differ."""
    if isinstance(document, list):
        return [_numbered(each, ids) for each in document]
    if not isinstance(document, dict):
        return document
    numbered = {key: _numbered(value, ids) for key, value in document.items()}
    for key in numbered.keys() & {"id", "element-id", "key-id", "value-id"}:
        ids.append(len(ids) + 1)
        numbered[key] = ids[-1]
    return numbered


class UpdateSchema(UpdateTableMetadata):
    def __init__(
        self,
        target: Changeable,
        allow_incompatible_changes: bool = False,
        case_sensitive: bool = True,
    ) -> None:
        super().__init__(target)
        self._allows_incompatible = allow_incompatible_changes
        self._case_sensitive = case_sensitive
        self._edits: list[tuple[Edit, str, str, str]] = []

    def _edit(
        self, kind: Edit, path: Path = "", text: str = "", field: NestedField | None = None
    ) -> UpdateSchema:
        schema = "" if field is None else json.dumps(_numbered(Schema(field).model_dump(), []))
        self._edits.append((kind, _dotted(path), text, schema))
        return self

    def _stage(self, steps: _core.Transaction) -> None:
        steps.edit_columns(self._edits, self._case_sensitive, self._allows_incompatible)

    def case_sensitive(self, case_sensitive: bool) -> UpdateSchema:
        self._case_sensitive = case_sensitive
        return self

    def add_column(
        self,
        path: Path,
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
        return self._edit(Edit.ADD, path[:-1], field=field)

    def union_by_name(
        self, new_schema: Schema | pa.Schema, format_version: int = 2
    ) -> UpdateSchema:
        version = max(format_version, self._target._newest().format_version)
        struct = Schema._of(new_schema, version).as_struct()
        return self._edit(Edit.UNITE, field=NestedField(0, "all", struct))

    def delete_column(self, path: Path) -> UpdateSchema:
        return self._edit(Edit.DROP, path)

    def rename_column(self, path_from: Path, new_name: str) -> UpdateSchema:
        return self._edit(Edit.RENAME, path_from, new_name)

    def make_column_optional(self, path: Path) -> UpdateSchema:
        return self._edit(Edit.MAKE_OPTIONAL, path)

    def update_column(
        self,
        path: Path,
        field_type: IcebergType | None = None,
        required: bool | None = None,
        doc: str | None = None,
    ) -> UpdateSchema:
        if field_type is not None:
            self._edit(Edit.WIDEN, path, field=NestedField(0, "wider", field_type))
        if required is not None:
            self._edit(Edit.MAKE_REQUIRED if required else Edit.MAKE_OPTIONAL, path)
        return self if doc is None else self._edit(Edit.DOCUMENT, path, doc)

    def set_default_value(self, path: Path, default_value: Any) -> UpdateSchema:
        value = default_to_json(getattr(default_value, "value", default_value))
        return self._edit(Edit.SET_DEFAULT, path, "" if value is None else json.dumps(value))

    def set_identifier_fields(self, *fields: str) -> UpdateSchema:
        names = StructType(*(NestedField(0, name, StringType()) for name in fields))
        return self._edit(Edit.IDENTIFY_BY, field=NestedField(0, "names", names))

    def move_first(self, path: Path) -> UpdateSchema:
        return self._edit(Edit.MOVE_FIRST, path)

    def move_before(self, path: Path, before_path: Path) -> UpdateSchema:
        return self._edit(Edit.MOVE_BEFORE, path, _dotted(before_path))

    def move_after(self, path: Path, after_name: Path) -> UpdateSchema:
        return self._edit(Edit.MOVE_AFTER, path, _dotted(after_name))
