#pragma once

#include <duckdb/parser/parsed_data/alter_info.hpp>

#include "sql/duckdb/state.h"

// The parts of CREATE TABLE and ALTER TABLE that are about columns, whose types DuckDB parses.
namespace calve::sql {

// Returns the columns of a list such as "(id BIGINT PRIMARY KEY)", and sets `key`.
Fields ParseColumns(Database& database, const std::string& list, int format_version, Strings& key);

// Adds the change to the transaction.
void AlterColumns(SessionState& state, const Table& table, duck::AlterInfo& info);

}  // namespace calve::sql
