"""Puffin files, which hold deletion vectors and statistics."""

from calve._model import IcebergBaseModel, _member
from calve.exceptions import InvalidError, UnsupportedError

__all__ = ["Footer", "PuffinBlobMetadata", "PuffinFile"]

_MAGIC = b"PFA1"
# The footer's length, its flags and the magic.
_TRAILER_BYTES = 12


class PuffinBlobMetadata(IcebergBaseModel):
    type: str
    fields: list[int]
    snapshot_id: int
    sequence_number: int
    offset: int
    length: int
    compression_codec: str | None = None
    properties: dict[str, str] = _member(default_factory=dict)


class Footer(IcebergBaseModel):
    blobs: list[PuffinBlobMetadata]
    properties: dict[str, str] = _member(default_factory=dict)


class PuffinFile:
    def __init__(self, puffin: bytes) -> None:
        if not (puffin.startswith(_MAGIC) and puffin.endswith(_MAGIC)):
            raise InvalidError("this is not a Puffin file")
        if puffin[-8] & 1:
            raise UnsupportedError("the footer of the Puffin file is compressed")
        length = int.from_bytes(puffin[-_TRAILER_BYTES:-8], "little")
        self.footer = Footer.model_validate_json(puffin[-_TRAILER_BYTES - length : -_TRAILER_BYTES])
        self._bytes = puffin

    def get_blob_payload(self, blob: PuffinBlobMetadata) -> bytes:
        stored = self._bytes[blob.offset : blob.offset + blob.length]
        if not blob.compression_codec:
            return stored
        import pyarrow as pa

        return bytes(
            pa.CompressedInputStream(pa.BufferReader(stored), blob.compression_codec).read()
        )
