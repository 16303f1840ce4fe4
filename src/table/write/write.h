#pragma once

#include <functional>
#include <optional>

#include "expr/expression.h"
#include "files/data_writer.h"
#include "table/commit/transaction.h"
#include "table/define/definition.h"
#include "table/write/row_source.h"
#include "table/write/upsert.h"

// Changing a table's rows. Each Plan function returns a step for a Transaction (commit/), and
// WriteTable commits one such step. A write takes its rows from a RowSource (row_source.h), creates
// or adapts the table's definition, writes data files, and removes the rows that its WriteMode
// replaces. After a conflict it reuses its files, unless the table's definition has changed.
//
// RowDelta (row_delta.h) collects the files to add and the rows to remove. It finds files with
// LiveFiles, and reads and rewrites them with FileRewriter. upsert.h replaces rows by key,
// row_editor.h edits rows in rounds, change_log.h applies a log of changes, file_change.h swaps
// files that the caller wrote, and retype.h changes a column's type by rewriting its files.
//
// To add a source of rows, derive from RowSource. To add a way of changing rows, write a step that
// fills a RowDelta and applies it to a Change; PlanDelete is the shortest example.
namespace calve::table {

// What a write does to an existing table. Every mode creates the table if it is missing.
enum class WriteMode {
  kCreate,
  kAppend,
  kOverwrite,  // Replaces the schema and layout as well as all rows.
  kOverwriteWhere,
  kOverwritePartitions,
  kUpsert,
};

struct WriteOptions {
  WriteMode mode = WriteMode::kAppend;
  // The rows that kOverwriteWhere replaces.
  Filter filter;
  bool case_sensitive = false;
  UpsertOptions upsert;
  Definition definition;
  // If false, `definition` shapes only a new table, and is ignored if the table exists.
  bool definition_binds = true;
  // False if the write only creates an empty table.
  bool has_rows = true;
  SnapshotOptions snapshot;
  files::DataWriterOptions files;
  // If set, it is called with the existing table in each attempt, and may throw to refuse it.
  std::function<void(const Table& base)> check;
};

ChangePlanner PlanWrite(Catalog& catalog, TableName name, std::shared_ptr<RowSource> source,
                        WriteOptions options);
// Plans an append, or an overwrite of rows or partitions, whose files `write_files` supplies. That
// is called at most once. If the files no longer fit the table, the step fails with kConflict.
ChangePlanner PlanWriteOfFiles(Catalog& catalog, TableName name,
                               std::function<DataFiles(const Table&)> write_files,
                               WriteOptions options);
ChangePlanner PlanDelete(Catalog& catalog, TableName name, Filter filter, bool case_sensitive,
                         std::string branch);

CommitResult WriteTable(Catalog& catalog, const TableName& name, RowSource& source,
                        const WriteOptions& options);

Table CreateTable(Catalog& catalog, const TableName& name, const Fields& columns,
                  const Definition& definition);

}  // namespace calve::table
