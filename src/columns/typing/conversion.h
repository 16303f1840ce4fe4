#pragma once

#include <functional>
#include <string>

#include "calve/error.h"
#include "columns/batch.h"
#include "format/schema/schema.h"

// Converts a column of primitive values to another type, and fails if any value would change.
namespace calve::columns {

// Says that a column's values do not fit. The remedy is separate, so that errors can share one.
class ConversionError : public Error {
 public:
  ConversionError(const std::string& finding, const char* remedy)
      : Error(ErrorKind::kInvalid, finding), remedy(remedy) {}

  const char* remedy;
};

constexpr const char* kRemedyRetype = "calve alter --retype gives a column another type";

using ColumnConverter = std::function<Column(const Column&)>;

// Whether `to` holds every value of `from`, except perhaps at the ends of its range.
bool AlwaysFits(const Type& from, const Type& to);

// The converter throws a ConversionError that names the column by `path`. Between unrelated types,
// only nulls fit. With `coerces`, values are converted by Coerce instead of Fit.
ColumnConverter PlanConversion(const ArrowType& source, const Type& target, const std::string& path,
                               bool coerces);

}  // namespace calve::columns
