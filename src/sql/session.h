#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "catalog/open.h"
#include "columns/typed_rows.h"

// Runs SQL scripts. A *statement* is either a *query*, which goes to the source as it is, or an
// *export*, `EXPORT TO PARQUET (parameters) AS query`, which writes the query's rows to an Iceberg
// table. The *source* is the database that runs the queries: an embedded DuckDB, which can also
// read Iceberg tables and files, or one of input/database.
//
// RunSql is the entry point. statement.h parses a script, and export_parameters.h turns an export's
// parameters into its target table and write options. duckdb/ wraps DuckDB's C API, and gives it
// tables and files as table functions over calve's own readers; start at with_iceberg.h.
//
// To add an export parameter, list its name in export_parameters.cc and read it in SetParameter. To
// add an option of read_csv or its relatives, add a row to a table in duckdb/file_options.cc.
namespace calve::sql {

struct SqlOptions {
  // A DuckDB file, or anything that input::OpenSource accepts. If empty, DuckDB runs in memory.
  std::string source;
  catalog::CatalogChoice catalog;
  // If set, this catalog is used, and `catalog` only supplies properties.
  std::shared_ptr<Catalog> open_catalog;
  // Called during an export with the rows so far and, if known, the fraction that is done.
  std::function<void(int64_t rows, std::optional<double> done)> progress;
};

// Runs a script's statements in order, and stops at the first that fails. `take` is called with
// each statement's result, if it has one, and must read the rows before it returns.
void RunSql(std::string_view script, const SqlOptions& options, const TakeRows& take);

}  // namespace calve::sql
