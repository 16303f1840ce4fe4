#pragma once

#include "calve/client.h"
#include "input/json/append.h"
#include "sql/session.h"
#include "table/read/scan.h"

// The jobs as every front asks for them.
namespace calve::api {

// A write key or a deadline that cannot be meant is a kUsage.
input::AppendOptions OptionsOf(const AppendSettings& settings);
table::ScanOptions OptionsOf(const ScanSettings& settings);

// Appends JSON that is in memory, without a copy of it.
input::AppendResult AppendText(Catalog& catalog, const TableName& name, std::string_view json,
                               const AppendSettings& settings);

// Answers with the number of rows that went.
columns::TypedRows DeleteRows(const catalog::TableAddress& table, const std::string& filter,
                              const std::string& branch,
                              const std::optional<std::string>& write_key);

// With the maintenance that the table needs, as far as that can be found out.
columns::TypedRows DescribeWithAdvice(const Table& table);

// Runs a script, and keeps the rows of the last statement that has any.
RowStream LastRowsOf(std::string_view script, const sql::SqlOptions& options);

}  // namespace calve::api
