"""Files of statistics, which engines write and a table's metadata lists."""

from calve._model import IcebergBaseModel

__all__ = ["BlobMetadata", "PartitionStatisticsFile", "StatisticsFile"]


class BlobMetadata(IcebergBaseModel):
    type: str
    snapshot_id: int
    sequence_number: int
    fields: list[int]
    properties: dict[str, str] | None = None


class PartitionStatisticsFile(IcebergBaseModel):
    snapshot_id: int
    statistics_path: str
    file_size_in_bytes: int


class StatisticsFile(PartitionStatisticsFile):
    file_footer_size_in_bytes: int
    key_metadata: str | None = None
    blob_metadata: list[BlobMetadata]
