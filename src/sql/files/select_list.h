#pragma once

#include <set>
#include <string>
#include <vector>

#include "sql/files/file_calls.h"

namespace calve::sql {

// Tells from a query's tokens which of its files' columns it passes on without looking at them.
// Giving such a column another type, or more metadata, cannot change the query's result.
class SelectList {
 public:
  SelectList(const std::string& query, const std::vector<FileCall>& calls);

  // Returns the column's name in the result, or "" if the query does more than pass it on.
  std::string ResultNameOf(const std::string& column) const;
  // Whether the query reads one call and nothing else.
  bool has_one_source() const { return has_one_source_; }
  // Whether the query is only FROM that call, perhaps with a list of plain columns.
  bool is_plain() const { return is_plain_; }
  // The plain columns of the select list, each with its name in the result. "*" is all columns.
  const std::vector<std::pair<std::string, std::string>>& items() const { return items_; }
  // Whether the query gives this name to an expression or to a renamed column.
  bool Defines(const std::string& name) const { return defined_.contains(Lower(name)); }

 private:
  std::vector<std::pair<std::string, std::string>> items_;
  std::set<std::string> mentioned_;  // The names used outside the items, in lower case.
  std::set<std::string> defined_;
  bool looks_at_all_ = false;
  bool has_one_source_ = false;
  bool is_plain_ = false;
};

}  // namespace calve::sql
