#pragma once

#include <map>

#include "catalog/catalog.h"
#include "columns/typed_rows.h"

namespace calve::fuzz {

using Files = std::map<std::string, std::shared_ptr<const std::string>>;

// A catalog in memory, so that no path in an input can reach a real file or host. Its clock and
// randomness are the same in every run.
class Lake {
 public:
  // With the sample tables.
  Lake();
  explicit Lake(Files files);

  // Of the sample tables, "wide" has every type. Each other one has deletes of its own kind.
  static const Files& Samples();
  static const Table& Wide();
  static TableName Name(const std::string& table) { return {{"db"}, table}; }

  std::shared_ptr<Runtime> runtime;
  std::shared_ptr<Files> files;
  std::shared_ptr<Storage> storage;
  std::shared_ptr<Catalog> catalog;
};

std::shared_ptr<Runtime> MakeQuietRuntime();

// JSON Lines that fit the sample tables, from this id on.
std::string SampleRows(int first, int count);
const std::string& WideColumns();
// Filters that bind to the wide table.
const Strings& SampleFilters();

// Checks the layout of each batch, prints it to nowhere, and returns the number of rows.
int64_t Consume(const columns::TypedRows& rows);

}  // namespace calve::fuzz
