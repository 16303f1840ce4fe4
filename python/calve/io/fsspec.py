"""PyIceberg's other FileIO. In calve, both use the same stores."""

from calve.io._files import PyArrowFileIO

__all__ = ["FsspecFileIO"]


class FsspecFileIO(PyArrowFileIO): ...
