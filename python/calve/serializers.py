"""Table metadata from and to a file."""

import gzip

from calve import _core
from calve.io import InputFile, InputStream, OutputFile, _files
from calve.table.metadata import TableMetadata, _metadata_of

__all__ = ["FromByteStream", "FromInputFile", "ToOutputFile"]


class FromByteStream:
    @staticmethod
    def table_metadata(byte_stream: InputStream) -> TableMetadata:
        return _metadata_of(_core.parse_metadata(byte_stream.read()))


class FromInputFile:
    @staticmethod
    def table_metadata(input_file: InputFile) -> TableMetadata:
        return _metadata_of(_core.parse_metadata(_files.read_whole(input_file)))


class ToOutputFile:
    @staticmethod
    def table_metadata(
        metadata: TableMetadata, output_file: OutputFile, overwrite: bool = False
    ) -> None:
        data = metadata._native.metadata_json().encode()
        is_gzipped = output_file.location.endswith(".gz.metadata.json")
        with output_file.create(overwrite=overwrite) as stream:
            stream.write(gzip.compress(data) if is_gzipped else data)
