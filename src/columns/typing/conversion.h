#pragma once

#include <functional>
#include <string>

#include "calve/error.h"
#include "columns/batch.h"
#include "format/schema/schema.h"

// Takes one column of primitive values to another type, with every value unchanged or not at all.
namespace calve::columns {

// A column whose values do not fit. The message lacks the remedy, so that several can share it.
class Misfit : public Error {
 public:
  Misfit(const std::string& finding, const char* remedy)
      : Error(ErrorKind::kInvalid, finding), remedy(remedy) {}

  const char* remedy;
};

constexpr const char* kRemedyRetype = "calve alter --retype gives a column another type";

using ColumnConverter = std::function<Column(const Column&)>;

// Whether the second type holds every value of the first, but for the ends of its range.
bool AlwaysFits(const Type& from, const Type& to);

// The converter throws a Misfit that names the column by `path`. If the types are too far apart,
// only nulls fit. With `respells`, text also becomes numbers, and any value text.
ColumnConverter PlanConversion(const ArrowType& source, const Type& target, const std::string& path,
                               bool respells);

}  // namespace calve::columns
