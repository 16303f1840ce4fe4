#pragma once

#include "columns/typed_rows.h"
#include "table/read/scan.h"

// A table's metadata as Arrow rows, for every front.
//
// A *metadata table*, such as "snapshots" or "files", has the name and columns that Spark and
// PyIceberg give it. A *listing* is what a command shows to people: it has fewer columns, none of
// them nested. To add a metadata table, write a function in metadata_tables.cc and name it in
// `MetadataTable`.
namespace calve::inspect {

// "snapshots", "history", "refs" and "metadata_log_entries" describe the whole table. "manifests",
// "entries", "files", "data_files", "delete_files" and "partitions" describe the snapshot that the
// options choose, and "partitions" obeys their filter too. With "all_" in front, each of those but
// "partitions" describes all snapshots.
TypedRows MetadataTable(const Table& table, std::string_view name,
                        const table::ScanOptions& options);

bool IsMetadataTable(std::string_view name);

// A timestamptz for a time in the metadata.
inline Value TimeOf(int64_t timestamp_ms) {
  return FromInteger(Int128{timestamp_ms} * 1000, Primitive(TypeId::kTimestampTz));
}

// Returns the name and version of the engine that wrote a snapshot, or "".
std::string WriterOf(const Properties& summary);
// Returns the rows that a scan would give, or "" if they cannot be counted. `summary` is the
// current one.
std::string LiveRowsOf(const Table& table, const Properties& summary);
// Returns a file's partition, such as "day=2026-01-01/region=eu", or "".
std::string PartitionText(const DataFile& file, const TableMetadata& table);
// Returns the table's properties without calve's records, and with secrets hidden.
Properties ShownProperties(const Properties& properties);

// Every table within a namespace at any depth, and every namespace there that has no table.
TypedRows ListCatalog(Catalog& catalog, const Namespace& root);
// The same tables with their rows, bytes and last write. `advise` says what maintenance one needs.
TypedRows ListCatalogInDetail(Catalog& catalog, const Namespace& root,
                              const std::function<std::string(const Table&)>& advise);
// Rows of a section, a name and a value. `advice` says what maintenance the table needs, if any.
TypedRows DescribeTable(const Table& table, const std::string& advice);
// The snapshots, and the rollbacks between them, oldest first.
TypedRows ListHistory(const Table& table);
// The data files that a scan would read, and the delete files that apply to them.
TypedRows ListFiles(const table::Scan& scan);

}  // namespace calve::inspect
