"""Name mappings, which give field ids to the columns of files that have none."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from calve._model import IcebergBaseModel, _member, _to_json


class MappedField(IcebergBaseModel):
    field_id: int | None = None
    names: list[str] = _member(default_factory=list)
    fields: list[MappedField] = _member(default_factory=list)

    def model_dump(self, **options: Any) -> Any:
        document: dict[str, Any] = {"names": self.names}
        if self.field_id is not None:
            document["field-id"] = self.field_id
        return document | ({"fields": _to_json(self.fields)} if self.fields else {})

    def __len__(self) -> int:
        return len(self.fields)

    def __str__(self) -> str:
        field_id = "?" if self.field_id is None else self.field_id
        children = f" {', '.join(map(str, self.fields))}" if self.fields else ""
        return f"([{', '.join(self.names)}] -> {field_id}{children})"


class NameMapping(IcebergBaseModel):
    root: list[MappedField]

    def __init__(self, root: Iterable[MappedField]) -> None:
        IcebergBaseModel.__init__(self, root)

    @classmethod
    def _from_json(cls, document: Any) -> Any:
        return cls(document)

    def model_dump(self, **options: Any) -> Any:
        return _to_json(self.root)

    def __iter__(self) -> Iterator[MappedField]:
        return iter(self.root)

    def __len__(self) -> int:
        return len(self.root)

    def __str__(self) -> str:
        return _listing(self.root)


def _listing(items: Iterable[object]) -> str:
    lines = "".join(f"  {item}\n" for item in items)
    return f"[\n{lines}]" if lines else "[]"
