#pragma once

#include "files/adoption.h"
#include "storage/source_files.h"
#include "table/commit/transaction.h"

// Adds Parquet files to a table without rewriting them. files/adoption.h checks each one.
namespace calve::input {

struct AddFilesOptions {
  // If false, a file that the table has is added again, and its rows count twice.
  bool refuses_duplicates = true;
  // The folder in which the files were found, if any. Each Hive-style directory below it must name
  // a column or a partition field, as its value would be lost otherwise.
  std::string folder;
  table::SnapshotOptions snapshot;
  // It is called for each file that has been checked, on any thread.
  std::function<void()> on_file;
};

// Checks and describes the files side by side. Only their names and sizes are used: they are read
// through the table's own storage, as its readers will read them.
std::vector<files::AdoptedFile> AdoptFiles(const Table& table, const storage::SourceFiles& files,
                                           const AddFilesOptions& options);

table::ChangePlanner PlanAddFiles(Catalog& catalog, TableName name, storage::SourceFiles files,
                                  AddFilesOptions options);

// Adds the files that FindParquetFiles finds, in one commit. If there is no table, that commit also
// creates one with the files' columns, partitioned by their Hive-style directories.
table::CommitResult AddFolder(Catalog& catalog, const TableName& name, const std::string& location,
                              std::optional<int> format_version, AddFilesOptions options);

}  // namespace calve::input
