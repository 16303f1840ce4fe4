#pragma once

#include <memory>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/json_fwd.h"
#include "format/schema/layout.h"
#include "format/schema/schema.h"
#include "format/schema/value.h"

// Text is parsed into a Filter, which is bound to a schema as an Expr. Projected onto a partition
// spec, that chooses partitions; bounds.h holds it against statistics.
namespace calve::expr {

// Equality is kIn with one value, and "is NaN" is equality with NaN. Opposites stand in pairs.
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
};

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

// Sorted values. A list can be long and each file's filter has a part of it, so copies share it.
class SortedValues {
 public:
  SortedValues() = default;
  // Sorts them, and leaves out repeats.
  explicit SortedValues(Values values);

  // Those from `lower` to `upper`, and NaN. A null is no bound.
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

  bool IsConstant() const { return op == Op::kTrue || op == Op::kFalse; }
  bool IsPredicate() const { return op > Op::kOr; }
  // Whether the predicate is true of a value. Only kIsNull is true of null.
  bool Matches(const Value& value) const;
};

Filter ParseFilter(std::string_view text);
// {"op": "and", "children": […]}, {"op": "lt", "column": "a", "literals": [["number", "1"]]} or
// text.
Filter FilterFromJson(const Json& json);
// SQL's NOT: true where the filter is false, but not where it is unknown because of a null.
Filter Negate(Filter filter);

Expr Bind(const Filter& filter, const Fields& columns, bool case_sensitive);
// A filter on partition fields that is true of every partition with a matching row.
Expr ProjectOnto(const PartitionSpec& spec, const Expr& filter);

Expr Constant(bool truth);
// Joins with kAnd or kOr, and folds constants.
Expr Combine(Op op, std::vector<Expr> children);
// The same, but also makes one list of "a = 1 OR a = 2", and of its opposite.
Expr CombineLists(Op op, std::vector<Expr> children);
Expr Predicate(Op op, int field_id, Type type, Values values = {});
std::set<int> FieldIdsOf(const Expr& expr);

// For scan tasks that travel to another process.
Json ToJson(const Expr& expr);
Expr ExprFromJson(const Json& json);

}  // namespace calve::expr

// Every later folder uses these, so they need no prefix.
namespace calve {
using expr::Expr;
using expr::Filter;
}  // namespace calve
