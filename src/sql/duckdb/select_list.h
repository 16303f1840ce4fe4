#pragma once

#include <set>
#include <string>
#include <vector>

#include "sql/duckdb/file_calls.h"

namespace calve::sql {

// Which of its files' columns a query hands on without looking at them, as far as its words tell.
// For such a column, another type or more knowledge of it cannot change the query's result.
class SelectList {
 public:
  SelectList(const std::string& query, const std::vector<FileCall>& calls);

  // The name that the column has in the result, or nothing if the query does more with it.
  std::string ResultNameOf(const std::string& column) const;
  // Whether the query reads one call and nothing else.
  bool has_one_source() const { return has_one_source_; }
  // Whether it is no more than FROM that call, perhaps with a list of its columns.
  bool is_plain() const { return is_plain_; }
  // Those of that list: each column, and its name in the result. "*" is all.
  const std::vector<std::pair<std::string, std::string>>& items() const { return items_; }
  // Whether the result has an expression of this name.
  bool Defines(const std::string& name) const { return defined_.contains(Lower(name)); }

 private:
  std::vector<std::pair<std::string, std::string>> items_;
  std::set<std::string> mentioned_;  // Outside the items, in lower case.
  std::set<std::string> defined_;
  bool looks_at_all_ = false;
  bool has_one_source_ = false;
  bool is_plain_ = false;
};

}  // namespace calve::sql
