"""Files as bytes, in any store that the core reaches."""

from __future__ import annotations

import io
from abc import ABC, abstractmethod
from functools import cached_property
from typing import IO, TYPE_CHECKING, Any

from calve import _core
from calve.typedef import EMPTY_DICT, Properties, _as_settings

if TYPE_CHECKING:
    InputStream = IO[bytes]
    OutputStream = IO[bytes]
else:
    InputStream = OutputStream = io.IOBase

# Each read of an object store is a request.
_BUFFER_BYTES = 1 << 20


class _File(ABC):
    def __init__(self, location: str) -> None:
        self._location = location

    @property
    def location(self) -> str:
        return self._location

    @abstractmethod
    def __len__(self) -> int: ...
    @abstractmethod
    def exists(self) -> bool: ...


class InputFile(_File):
    @abstractmethod
    def open(self, seekable: bool = True) -> InputStream: ...


class OutputFile(_File):
    @abstractmethod
    def to_input_file(self) -> InputFile: ...
    @abstractmethod
    def create(self, overwrite: bool = False) -> OutputStream: ...


class FileIO(ABC):
    properties: Properties

    def __init__(self, properties: Properties = EMPTY_DICT) -> None:
        self.properties = properties

    @abstractmethod
    def new_input(self, location: str) -> InputFile: ...
    @abstractmethod
    def new_output(self, location: str) -> OutputFile: ...
    @abstractmethod
    def delete(self, location: str | InputFile | OutputFile) -> None: ...


class _Reader(io.RawIOBase):
    def __init__(self, file: _core.InputFile) -> None:
        self._file, self._size, self._position = file, file.size(), 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = (0, self._position, self._size)[whence] + offset
        return self._position

    def _take(self, most: int) -> bytes:
        size = min(most, self._size - self._position)
        data = self._file.read(self._position, size) if size > 0 else b""
        self._position += len(data)
        return data

    def readinto(self, buffer: Any) -> int:
        data = self._take(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        return self._take(self._size)


class _Writer(io.RawIOBase):
    def __init__(self, file: _core.NewFile) -> None:
        self._file, self._position = file, 0

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._file.write(written := bytes(data))
        self._position += len(written)
        return len(written)

    def tell(self) -> int:
        return self._position

    def close(self) -> None:
        if not self.closed:
            super().close()
            self._file.close()


class PyArrowFile(InputFile, OutputFile):
    def __init__(self, location: str, storage: _core.Storage) -> None:
        super().__init__(location)
        self._storage = storage

    def __len__(self) -> int:
        return self._storage.open(self.location).size()

    def exists(self) -> bool:
        try:
            return len(self) >= 0
        except FileNotFoundError:
            return False

    def open(self, seekable: bool = True) -> InputStream:
        return io.BufferedReader(_Reader(self._storage.open(self.location)), _BUFFER_BYTES)

    def create(self, overwrite: bool = False) -> OutputStream:
        if not overwrite and self.exists():
            raise FileExistsError(f"{self.location} exists already")
        return io.BufferedWriter(_Writer(self._storage.create(self.location)))

    def to_input_file(self) -> PyArrowFile:
        return self


class PyArrowFileIO(FileIO):
    """Despite PyIceberg's name for it, this uses calve's own stores."""

    @cached_property
    def _storage(self) -> _core.Storage:
        return _core.storage(_as_settings(self.properties))

    def new_input(self, location: str) -> PyArrowFile:
        return PyArrowFile(location, self._storage)

    def new_output(self, location: str) -> PyArrowFile:
        return PyArrowFile(location, self._storage)

    def delete(self, location: str | InputFile | OutputFile) -> None:
        path = location if isinstance(location, str) else location.location
        len(self.new_input(path))  # The core does not mind a missing file.
        self._storage.delete(path)

    def __getstate__(self) -> dict[str, Any]:
        return {"properties": self.properties}


class TableFileIO(PyArrowFileIO):
    """The storage of a loaded table, which renews the credentials that a catalog has vended."""

    def __init__(self, table: _core.Table) -> None:
        vars(self).update(_storage=table.storage, _location=table.location)

    def __getattr__(self, name: str) -> Any:
        if name != "properties":
            raise AttributeError(name)
        return self._storage.properties_for(self._location.rstrip("/") + "/")

    def __reduce__(self) -> tuple[Any, ...]:
        return PyArrowFileIO, (self.properties,)


def storage_of(file_io: FileIO) -> _core.Storage:
    """The core cannot call a FileIO of the user's own, so it goes by that one's properties."""
    own = file_io if isinstance(file_io, PyArrowFileIO) else PyArrowFileIO(file_io.properties)
    return own._storage


def read_whole(file: InputFile) -> bytes:
    with file.open(seekable=False) as stream:
        return stream.read()
