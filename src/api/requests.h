#pragma once

#include "calve/client.h"
#include "input/json/append.h"
#include "sql/session.h"
#include "table/read/scan.h"

// What the fronts (the command line, Python and the C++ Client) share, so that they hold no logic
// of their own. *Settings* are a request in the user's terms, with filters and column lists as text
// (see calve/client.h). *Options* are the parsed form that the lower folders take.
//
// requests.h turns settings into options, and runs appends, deletes, descriptions and scripts.
// alter.h changes a table's definition, refs and name. c_stream.h converts rows to and from Arrow's
// C stream interface. client.cc implements the public Client.
//
// To add a request, write a function here that returns TypedRows, and call it from the fronts.
// Python's writes do not pass through here, as they add steps to an open transaction.
namespace calve::api {

// Fails with kUsage if the write key is empty or the timeout is out of range.
input::AppendOptions OptionsOf(const AppendSettings& settings);
table::ScanOptions OptionsOf(const ScanSettings& settings);

// Appends JSON that is in memory, without a copy of it.
input::AppendResult AppendText(Catalog& catalog, const TableName& name, std::string_view json,
                               const AppendSettings& settings);

// Deletes the rows that match `filter`, and returns their number as a result of one row.
TypedRows DeleteRows(const catalog::TableAddress& table, const std::string& filter,
                     const std::string& branch, const std::optional<std::string>& write_key);

// Adopts the Parquet files at `location`, and returns what it added as a result of one row.
TypedRows AddFiles(const catalog::TableAddress& table, const std::string& location,
                   std::optional<int> format_version, const std::optional<std::string>& write_key);

// Lists the tables within `root` with their rows, bytes, last write and the maintenance they need.
TypedRows ListWithDetails(Catalog& catalog, const Namespace& root);
// Describes the table, with the maintenance that it needs. If that check fails, it only warns.
TypedRows DescribeWithAdvice(const Table& table);

// Runs a script, and returns the last result. If that is of the last statement, the query runs on
// as its rows are read.
RowStream LastRowsOf(std::string_view script, sql::SqlOptions options);

}  // namespace calve::api
