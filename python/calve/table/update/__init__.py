"""Builders of changes to a table's metadata."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from typing import TypeVar

from calve import _core
from calve.table.metadata import TableMetadata

__all__ = ["UpdateTableMetadata"]

_Self = TypeVar("_Self", bound="UpdateTableMetadata")


class _UpdateTarget(ABC):
    """A table, which commits each change at once, or a transaction, which commits at its end."""

    @abstractmethod
    def _core_transaction(self) -> AbstractContextManager[_core.Transaction]: ...

    @abstractmethod
    def _current_metadata(self) -> TableMetadata: ...


class UpdateTableMetadata(ABC):
    """Collects changes, and applies them on commit() or when its `with` block ends normally."""

    @abstractmethod
    def commit(self) -> None: ...

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if kind is None:
            self.commit()
