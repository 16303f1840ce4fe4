#pragma once

#include <functional>
#include <set>

#include "format/commit.h"

namespace calve::table {

// The names that lead to a field, with "element" and "value" for what lists and maps hold.
using FieldPath = Strings;
using IsInferred = std::function<bool(const FieldPath&)>;

// The fields whose types calve inferred from their values. Only these are ever widened without
// being asked. Two table properties list their ids, as in "1-4,7".
struct InferredColumns {
  explicit InferredColumns(const Properties& properties);

  // Records which fields of `created` with ids above `last_old_id` are inferred. `proposed` is the
  // same column as its source gave it, with the type `unknown` wherever there were only nulls.
  void AddNewFields(const Field& proposed, const Field& created, const IsInferred& is_inferred,
                    int last_old_id, FieldPath path = {});
  // Adds updates of the two properties to the commit, where they differ from the table's.
  void Record(const Properties& table, Commit& commit) const;

  std::set<int> all;        // "calve.inferred-columns"
  std::set<int> only_null;  // "calve.only-null-columns": strings until they get a value.
  std::set<int> declared;   // AddNewFields skips these ids. No property lists them.
};

// Returns the columns with `string` as the type of each new inferred field that is `unknown`.
Fields WithTextForNulls(Fields columns, const IsInferred& is_inferred, FieldPath path = {});

}  // namespace calve::table
