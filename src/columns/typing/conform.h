#pragma once

#include <functional>
#include <string>
#include <unordered_map>

#include "columns/batch.h"
#include "format/schema/schema.h"

namespace calve::columns {

// Matches names as MatchField does, but each in constant time. The fields must outlive the matcher.
class FieldMatcher {
 public:
  explicit FieldMatcher(const Fields& fields);

  const Field* Match(std::string_view name) const;

 private:
  const Field* fields_;
  // Groups the names that differ only in case or a "#". Each `id` is a position in `fields_`.
  std::unordered_map<std::string, Fields> alike_;
};

// Turns a source's batch into one with exactly a table's columns, in their order and with the
// types of ToArrow, except that 32- and 64-bit decimals may stay as narrow as they came.
using Conformer = std::function<Batch(const Batch&)>;

// Columns match by name, and missing ones get their write default. A column of any type is accepted
// if each of its values fits unchanged. An error lists all of the batch's columns that do not fit.
// With `coerces`, text may also become a number, and a value may become text; see Coerce.
Conformer MakeConformer(const arrow::Schema& source, const Fields& table, bool coerces = false);
// Works like MakeConformer, but also widens decimals to 128 bits.
Conformer MakeExactConformer(const arrow::Schema& source, const Fields& table,
                             bool coerces = false);
// Conforms a whole stream. Its error lists the columns that do not fit in any of the batches.
BatchStream Conformed(RowStream rows, const Fields& table);

}  // namespace calve::columns
