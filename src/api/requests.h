#pragma once

#include "calve/settings.h"
#include "rows/append.h"
#include "sql/session.h"
#include "table/scan.h"

// The jobs as every front asks for them.
namespace calve {

// A write key or a deadline that cannot be meant is a kUsage.
AppendOptions OptionsOf(const AppendSettings& settings);
ScanOptions OptionsOf(const ScanSettings& settings);

// Empty if there is none.
std::string CheckedWriteKey(const std::optional<std::string>& key);

// Runs a script, and keeps the rows of the last statement that has any.
RowStream LastRowsOf(std::string_view script, const SqlOptions& options);

}  // namespace calve
