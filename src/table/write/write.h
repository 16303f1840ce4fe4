#pragma once

#include <functional>
#include <optional>

#include "expr/expression.h"
#include "files/data_writer.h"
#include "table/commit/transaction.h"
#include "table/define/definition.h"
#include "table/write/row_source.h"
#include "table/write/upsert.h"

namespace calve::table {

// What a write does to a table that exists. All of them create one that does not.
enum class WriteMode {
  kCreate,
  kAppend,
  kOverwrite,  // Its columns and layout too.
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
  // Whether the definition is held against an existing table too, or only shapes a new one.
  bool definition_binds = true;
  // False if it only creates the table.
  bool has_rows = true;
  CommitOptions commit;
  files::DataWriterOptions files;
  // Is shown the table as it is before each attempt, and may refuse it.
  std::function<void(const Table& base)> check;
};

// These three are steps of a transaction.
ChangePlanner PlanWrite(Catalog& catalog, TableName name, std::shared_ptr<RowSource> source,
                        WriteOptions options);
// An append, or an overwrite of rows or partitions, whose files are written elsewhere: once, and
// not at all in a replay. If a rival's change makes them no longer fit, it fails with kConflict.
ChangePlanner PlanWriteOfFiles(Catalog& catalog, TableName name,
                               std::function<DataFiles(const Table&)> write_files,
                               WriteOptions options);
ChangePlanner PlanDelete(Catalog& catalog, TableName name, Filter filter, bool case_sensitive,
                         std::string branch);

CommitResult WriteTable(Catalog& catalog, const TableName& name, RowSource& source,
                        const WriteOptions& options);

// An empty table.
Table CreateTable(Catalog& catalog, const TableName& name, const Fields& columns,
                  const Definition& definition);

}  // namespace calve::table
