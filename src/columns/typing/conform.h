#pragma once

#include <functional>
#include <string>
#include <unordered_map>

#include "columns/batch.h"
#include "format/schema/schema.h"

namespace calve::columns {

// MatchField for many names, each in constant time. The fields must outlive it.
class FieldMatcher {
 public:
  explicit FieldMatcher(const Fields& fields);

  const Field* Match(std::string_view name) const;

 private:
  const Field* fields_;
  // The names that differ only in case or a "#", each with its position for an id.
  std::unordered_map<std::string, Fields> alike_;
};

// Turns a source's batch into one with exactly a table's columns, in their order and with the
// types of ToArrow, except that 32- and 64-bit decimals may stay as narrow as they came.
using Conformer = std::function<Batch(const Batch&)>;

// Columns match by name, and missing ones get their write default. Whatever its type, a column is
// taken if each of its values fits unchanged. A refusal lists all of the batch's columns at fault.
// With `respells`, text also becomes numbers, and any value text.
Conformer MakeConformer(const arrow::Schema& source, const Fields& table, bool respells = false);
// The same, with no narrow decimals.
Conformer MakeExactConformer(const arrow::Schema& source, const Fields& table,
                             bool respells = false);
// The same for a stream. Its refusal lists the columns at fault in any batch.
BatchStream Conformed(RowStream rows, const Fields& table);

}  // namespace calve::columns
