"""Builders of the changes that leave a table's rows alone."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, TypeVar

from calve import _core

if TYPE_CHECKING:
    from calve.table.transaction import Changeable

_Self = TypeVar("_Self", bound="UpdateTableMetadata")


class UpdateTableMetadata(ABC):
    """Its changes count once commit() is called, or its `with` block ends without an error."""

    def __init__(self, target: Changeable) -> None:
        self._target = target

    @abstractmethod
    def _stage(self, steps: _core.Transaction) -> None: ...

    def commit(self) -> None:
        with self._target._step() as steps:
            self._stage(steps)

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if kind is None:
            self.commit()
