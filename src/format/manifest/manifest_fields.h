#pragma once

#include <concepts>
#include <string_view>
#include <type_traits>

#include "format/manifest/manifest.h"

// The spec's fields for the records of manifests and manifest lists. The reader, the writer and the
// Avro schemas all follow them: VisitFields calls field(spec, member) in the order of writing.
namespace calve::inline format {

struct FieldSpec {
  int id;
  const char* name;
  // One letter for each of format versions 1 to 3: the field is written as 'r'equired, as
  // 'o'ptional, or ('-') not at all. Readers take any field that is there.
  std::string_view use;
  // The Avro type, or a record's name. For a list or map, that of its items.
  const char* type;
  // The field id of a list's element or a map's key. A map's value has the next id.
  int inner_id = 0;
};

// One statistic of all columns of a file, which the spec keeps as a map by their ids.
template <class Columns, class T>
struct Statistic {
  Columns& columns;
  std::optional<T> ColumnStats::* member;
};

template <class T, class Record>
concept MaybeConst = std::same_as<std::remove_const_t<T>, Record>;

void VisitFields(MaybeConst<ManifestFile> auto& manifest, const auto& field) {
  field({500, "manifest_path", "rrr", "string"}, manifest.path);
  field({501, "manifest_length", "rrr", "long"}, manifest.bytes);
  field({502, "partition_spec_id", "rrr", "int"}, manifest.spec_id);
  field({517, "content", "-rr", "int"}, manifest.holds_deletes);
  field({515, "sequence_number", "-rr", "long"}, manifest.sequence_number);
  field({516, "min_sequence_number", "-rr", "long"}, manifest.min_sequence_number);
  field({503, "added_snapshot_id", "rrr", "long"}, manifest.added_snapshot_id);
  field({504, "added_files_count", "rrr", "int"}, manifest.added.files);
  field({505, "existing_files_count", "rrr", "int"}, manifest.existing.files);
  field({506, "deleted_files_count", "rrr", "int"}, manifest.deleted.files);
  field({512, "added_rows_count", "rrr", "long"}, manifest.added.rows);
  field({513, "existing_rows_count", "rrr", "long"}, manifest.existing.rows);
  field({514, "deleted_rows_count", "rrr", "long"}, manifest.deleted.rows);
  field({507, "partitions", "ooo", "r508", 508}, manifest.partitions);
  field({519, "key_metadata", "ooo", "bytes"}, manifest.key_metadata);
  field({520, "first_row_id", "--o", "long"}, manifest.first_row_id);
}

void VisitFields(MaybeConst<PartitionSummary> auto& summary, const auto& field) {
  field({509, "contains_null", "rrr", "boolean"}, summary.contains_null);
  field({518, "contains_nan", "ooo", "boolean"}, summary.contains_nan);
  field({510, "lower_bound", "ooo", "bytes"}, summary.lower);
  field({511, "upper_bound", "ooo", "bytes"}, summary.upper);
}

void VisitFields(MaybeConst<ManifestEntry> auto& entry, const auto& field) {
  field({0, "status", "rrr", "int"}, entry.status);
  field({1, "snapshot_id", "roo", "long"}, entry.snapshot_id);
  field({3, "sequence_number", "-oo", "long"}, entry.sequence_number);
  field({4, "file_sequence_number", "-oo", "long"}, entry.file_sequence_number);
  field({2, "data_file", "rrr", "r2"}, entry.file);
}

void VisitFields(MaybeConst<DataFile> auto& file, const auto& field) {
  const auto statistic = [&](auto member) { return Statistic{file.stats, member}; };
  int64_t unused_block_size = 64 * kMiB;
  field({134, "content", "-rr", "int"}, file.content);
  field({100, "file_path", "rrr", "string"}, file.path);
  field({101, "file_format", "rrr", "string"}, file.format);
  field({102, "partition", "rrr", "r102"}, file.partition);
  field({103, "record_count", "rrr", "long"}, file.rows);
  field({104, "file_size_in_bytes", "rrr", "long"}, file.bytes);
  field({105, "block_size_in_bytes", "r--", "long"}, unused_block_size);
  field({108, "column_sizes", "ooo", "long", 117}, statistic(&ColumnStats::bytes));
  field({109, "value_counts", "ooo", "long", 119}, statistic(&ColumnStats::values));
  field({110, "null_value_counts", "ooo", "long", 121}, statistic(&ColumnStats::nulls));
  field({137, "nan_value_counts", "ooo", "long", 138}, statistic(&ColumnStats::nans));
  field({125, "lower_bounds", "ooo", "bytes", 126}, statistic(&ColumnStats::lower));
  field({128, "upper_bounds", "ooo", "bytes", 129}, statistic(&ColumnStats::upper));
  field({131, "key_metadata", "ooo", "bytes"}, file.key_metadata);
  field({132, "split_offsets", "ooo", "long", 133}, file.split_offsets);
  field({135, "equality_ids", "-oo", "int", 136}, file.equality_ids);
  field({140, "sort_order_id", "ooo", "int"}, file.sort_order_id);
  field({142, "first_row_id", "--o", "long"}, file.first_row_id);
  field({143, "referenced_data_file", "-oo", "string"}, file.referenced_data_file);
  field({144, "content_offset", "--o", "long"}, file.content_offset);
  field({145, "content_size_in_bytes", "--o", "long"}, file.content_size);
}

}  // namespace calve::inline format
