#pragma once

#include <functional>

#include "expr/expression.h"
#include "format/manifest/manifest.h"

// Decides from statistics what a filter does to a manifest, file, row group or page.
namespace calve::expr {

// What is known of one column in a set of rows. The defaults mean that nothing is known.
struct Bounds {
  // The bounds of the values that are neither null nor NaN. A null bound is unknown.
  Value lower;
  Value upper;
  bool may_have_values = true;
  bool may_have_nulls = true;
  bool may_have_nans = true;
  std::optional<Box> box;  // Of a spatial column.
};

Bounds BoundsOf(const Value& only_value);
Bounds BoundsOf(const ColumnStats* stats, const Type& type);
// Unlike the one before, this looks at the predicate's path.
Bounds BoundsFor(const Expr& predicate, const ColumnStats* stats);
Bounds BoundsOf(const PartitionSummary& summary, const Type& type);

// Gives the bounds of a predicate's column.
using BoundsLookup = std::function<Bounds(const Expr& predicate)>;

// False only if no row can match.
bool MayMatch(const Expr& filter, const BoundsLookup& lookup);
// Returns the filter without the parts that the bounds prove true or false for all rows.
Expr Residual(const Expr& filter, const BoundsLookup& lookup);

}  // namespace calve::expr
