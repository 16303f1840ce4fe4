"""Deletion vectors, with the calls by which Polars reads them. The core decodes a whole blob."""

import pyarrow as pa

from calve import _core

__all__ = ["DeletionVector"]


def _extract_vector_payload(blob: bytes) -> bytes:
    return blob


class DeletionVector:
    def __init__(self, referenced_data_file: str, positions: pa.Array) -> None:
        self.referenced_data_file = referenced_data_file
        self._positions = positions

    @staticmethod
    def _deserialize_bitmap(blob: bytes) -> pa.Array:
        positions = pa.py_buffer(_core.deleted_positions(blob))
        return pa.Array.from_buffers(pa.int64(), positions.size // 8, [None, positions])

    def to_vector(self) -> pa.ChunkedArray:
        return pa.chunked_array([self._positions])
