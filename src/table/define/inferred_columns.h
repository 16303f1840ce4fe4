#pragma once

#include <functional>
#include <set>

#include "format/commit.h"

namespace calve::table {

// The names that lead to a field, with "element" and "value" for what lists and maps hold.
using FieldPath = Strings;

// The fields whose types calve chose from their values. Only these ever give way to a wider type
// unasked. Two table properties list their ids, as in "1-4,7".
struct InferredColumns {
  explicit InferredColumns(const Properties& properties);

  // Notes a field and those within it. `proposed` is the same field with `unknown` for the type of
  // any that had only nulls.
  void Note(const Field& proposed, const Field& created,
            const std::function<bool(const FieldPath&)>& is_inferred, int last_old_id,
            FieldPath path = {});
  // Adds the properties to the commit, if they are not the table's already.
  void Record(const Properties& table, Commit& commit) const;

  std::set<int> all;        // "calve.inferred-columns"
  std::set<int> only_null;  // "calve.only-null-columns": strings until they get a value.
  std::set<int> declared;   // Those that Note passes over. They are not recorded.
};

// The columns with `string` in place of each `unknown` that has no id yet.
Fields WithTextForNulls(Fields columns, const std::function<bool(const FieldPath&)>& is_inferred,
                        FieldPath path = {});

}  // namespace calve::table
