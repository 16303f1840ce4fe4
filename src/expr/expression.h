#pragma once

#include <array>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/json_fwd.h"
#include "format/geo/extent.h"
#include "format/schema/layout.h"
#include "format/schema/schema.h"
#include "format/schema/value.h"

// Row filters, from their text to the files that they can skip. A Filter is unbound: it has column
// names, and literals as they were written. An Expr is bound: it has field ids and typed values. A
// predicate is a leaf of either, which tests one column.
//
// ParseFilter makes a Filter, Bind makes an Expr of it, and ProjectOnto gives the Expr's inclusive
// projection onto a partition spec. bounds.h evaluates an Expr against statistics, and
// ToRestFilter translates it for REST catalogs.
//
// A new operator goes into Op and kOpNames, beside its opposite. Each file of this folder must then
// handle it, and so must the code that applies filters to Arrow rows.
namespace calve::expr {

// Equality is kIn with one value, and "is NaN" is equality with NaN. Negate relies on each operator
// at an even position being followed by its opposite.
enum class Op {
  kTrue,
  kFalse,
  kAnd,
  kOr,
  kIsNull,
  kNotNull,
  kLess,
  kGreaterEqual,
  kGreater,
  kLessEqual,
  kIn,
  kNotIn,
  kStartsWith,
  kNotStartsWith,
  kIntersects,  // A shape's bounding box meets a box, whose two corners are the one value.
  kNotIntersects,
};

// The REST protocol's name for each Op, in the same order. The last two are calve's own.
constexpr std::array<std::string_view, 16> kOpNames = {"true",
                                                       "false",
                                                       "and",
                                                       "or",
                                                       "is-null",
                                                       "not-null",
                                                       "lt",
                                                       "gt-eq",
                                                       "gt",
                                                       "lt-eq",
                                                       "in",
                                                       "not-in",
                                                       "starts-with",
                                                       "not-starts-with",
                                                       "intersects-box",
                                                       "not-intersects-box"};

struct Literal {
  enum Kind {
    kBoolean,
    kNumber,
    kString,
    kBytes,
    kNanos,  // A date or timestamp: the nanoseconds since 1970, in decimal.
    kNan,
  };

  Kind kind;
  std::string text;
};

// A filter as it was written. There is no NOT: Negate pushes it down to the comparisons.
struct Filter {
  Op op = Op::kTrue;
  std::string column;
  std::vector<Literal> literals;
  std::vector<Filter> children;
};

// Sorted, distinct values. Copies share them, since each file's residual has a part of a long list.
class SortedValues {
 public:
  SortedValues() = default;
  explicit SortedValues(Values values);

  // Returns a part that has all values from `lower` to `upper`, and any NaN. Null is unbounded.
  SortedValues Between(const Value& lower, const Value& upper) const;

  auto begin() const { return part_.begin(); }
  auto end() const { return part_.end(); }
  size_t size() const { return part_.size(); }
  bool empty() const { return part_.empty(); }
  const Value& operator[](size_t i) const { return part_[i]; }

 private:
  std::shared_ptr<const Values> all_;
  std::span<const Value> part_;
};

// A filter whose columns are field ids and whose literals are values of their types.
struct Expr {
  Op op = Op::kTrue;
  int field_id = 0;
  Type type;
  SortedValues values;
  std::vector<Expr> children;
  // If set, the predicate compares the values at these keys of a variant. It is only a hint: rows
  // of which it is false may be skipped, but its user must still test the others.
  std::shared_ptr<const Strings> path;

  bool IsConstant() const { return op == Op::kTrue || op == Op::kFalse; }
  bool IsPredicate() const { return op > Op::kOr; }
  // Whether the predicate is true of a value. Only kIsNull is true of null.
  bool Matches(const Value& value) const;
};

Filter ParseFilter(std::string_view text);
// Reads {"op": "and", "children": […]}, {"op": "lt", "column": "a", "literals": [["number", "1"]]}
// or a string for ParseFilter.
Filter FilterFromJson(const Json& json);
Json ToJson(const Filter& filter);
// SQL's NOT: true where the filter is false, but not where it is unknown because of a null.
Filter Negate(Filter filter);

Expr Bind(const Filter& filter, const Fields& columns, bool case_sensitive);
// A filter on partition fields that is true of every partition with a matching row.
Expr ProjectOnto(const PartitionSpec& spec, const Expr& filter);

Expr Constant(bool truth);
// Joins with kAnd or kOr, and folds constants.
Expr Combine(Op op, std::vector<Expr> children);
// Like Combine, but also merges "a = 1 OR a = 2" into one IN, and "a != 1 AND a != 2" into NOT IN.
Expr CombineLists(Op op, std::vector<Expr> children);
Expr Predicate(Op op, int field_id, Type type, Values values = {});
// Fails unless the numbers are a box. It crosses the antimeridian if `west` is above `east`.
Expr IntersectsBox(const Field& column, double west, double south, double east, double north);
// Returns the box of kIntersects or kNotIntersects.
Box BoxOf(const Expr& predicate);
std::set<int> FieldIdsOf(const Expr& expr);

// Serializes the residuals of scan tasks that travel to another process.
Json ToJson(const Expr& expr);
Expr ExprFromJson(const Json& json);

// Returns a REST server's filter that is true of at least the same rows. It leaves out predicates
// on missing columns, and on types that Java compares differently, such as floats and UUIDs.
Json ToRestFilter(const Expr& filter, const Fields& columns);
// Binds a REST server's filter to `columns`. As in SQL, no comparison is true of a null.
Expr FromRestFilter(const Json& json, const Fields& columns);
// Binds a REST client's filter so that it is true of at least the rows that any client would keep.
Expr InclusiveFromRestFilter(const Json& json, const Fields& columns, bool case_sensitive);

}  // namespace calve::expr

// Every later folder uses these, so they need no prefix.
namespace calve {
using expr::Expr, expr::Filter;
}  // namespace calve
