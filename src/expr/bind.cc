#include <cfloat>
#include <cmath>
#include <optional>
#include <utility>

#include "base/time/calendar.h"
#include "expr/expression.h"

namespace calve::expr {
namespace {

using enum TypeId;

// Where a literal falls among the values of a type: for integers, 1.5 is just above 1.
struct Position {
  enum Kind { kAt, kJustAbove, kBelowAll, kAboveAll };

  Kind kind;
  Value value;
};

Position Locate(Scaled number, const Type& type) {
  Value value = FromInteger(number.floor, type);
  if (IsNull(value)) return {.kind = number.floor < 0 ? Position::kBelowAll : Position::kAboveAll};
  return {.kind = number.exact ? Position::kAt : Position::kJustAbove, .value = std::move(value)};
}

Position LocateNanos(Int128 nanos, const Type& type) {
  const Int128 unit = type.NanosPerTick();
  return Locate({.floor = FloorDivide(nanos, unit), .exact = nanos % unit == 0}, type);
}

// A number compared with a date or timestamp counts that type's ticks since 1970. Whoever writes
// 2026, 20260101, or an epoch time in another unit, means something else, and a delete would take
// every row.
void RefuseMistakenCount(Int128 count, const Field& column) {
  const Type& type = column.type;
  const bool is_in_ticks =
      type.HasNanos() ? count >= PowerOfTen(17) : count >= PowerOfTen(14) && count < PowerOfTen(17);
  const bool is_year = count >= 1900 && count <= 2100;
  const bool is_other_count = count >= 190'001 && (type.id == kDate || !is_in_ticks);
  if (type.id != kTime && (is_year || is_other_count)) {
    Fail(kInvalid,
         "column '{}' is {}, so compare it with text such as '2026-03-14', not with that number",
         column.name, ToString(type));
  }
}

std::optional<Position> LocateTemporal(const Literal& literal, const Field& column) {
  const Type& type = column.type;
  if (literal.kind == Literal::kNumber || literal.kind == Literal::kNanos) {
    const auto number = ParseScaled(literal.text, 0);
    if (!number || (literal.kind == Literal::kNanos && type.id == kTime)) return std::nullopt;
    if (literal.kind == Literal::kNanos) return LocateNanos(number->floor, type);
    RefuseMistakenCount(number->floor, column);
    return Locate(*number, type);
  }
  const auto moment = type.id == kTime ? ParseTimeOfDay(literal.text) : ParseMoment(literal.text);
  if (!moment) return std::nullopt;
  if (type.IsTimestamp() && moment->has_time && moment->has_offset != type.HasZone()) {
    Fail(kInvalid, "column '{}' is {}, so '{}' {}", column.name, ToString(type), literal.text,
         type.HasZone() ? "needs an offset such as +00:00" : "must not have an offset");
  }
  return LocateNanos(moment->TotalNanos(), type);
}

std::optional<Position> LocateFloating(const std::string& text, const Type& type) {
  if (Value value = FromText(text, type); !IsNull(value)) return Position{Position::kAt, value};
  // The number overflows or underflows the type, so it lies next to an infinity or to zero.
  const auto whole = ParseScaled(text, 0);
  if (!whole) return std::nullopt;
  const double largest = type.id == kFloat ? FLT_MAX : DBL_MAX;
  const double smallest = type.id == kFloat ? FLT_TRUE_MIN : DBL_TRUE_MIN;
  if (whole->floor > 0) return Position{Position::kJustAbove, largest};
  if (whole->floor < -1) return Position{Position::kJustAbove, -HUGE_VAL};
  return Position{Position::kJustAbove, whole->floor == 0 ? 0.0 : -smallest};
}

std::optional<Position> LocateNumber(const std::string& text, const Type& type) {
  if (type.IsFloating()) return LocateFloating(text, type);
  if (const auto special = ParseNumber<double>(text); special && !std::isfinite(*special))
    return Position{.kind = *special < 0 ? Position::kBelowAll : Position::kAboveAll};
  const auto number = ParseScaled(text, type.scale);
  return number ? std::optional(Locate(*number, type)) : std::nullopt;
}

std::optional<Position> TryLocate(const Literal& literal, const Field& column) {
  const Type& type = column.type;
  const bool is_string = literal.kind == Literal::kString;
  if (literal.kind == Literal::kNan) {
    return type.IsFloating() ? Position{Position::kAt, std::nan("")}
                             : Position{.kind = Position::kAboveAll};
  }
  if (type.IsTemporal()) return LocateTemporal(literal, column);
  if (type.IsNumber()) {
    return is_string || literal.kind == Literal::kNumber ? LocateNumber(literal.text, type)
                                                         : std::nullopt;
  }
  Value value;
  if (type.id == kBoolean && (is_string || literal.kind == Literal::kBoolean))
    value = FromText(literal.text, type);
  if (is_string && type.IsTextOrBytes())
    value = type.id == kUuid ? FromText(literal.text, type) : literal.text;
  if (literal.kind == Literal::kBytes && type.IsTextOrBytes() && type.id != kString)
    value = literal.text;
  return IsNull(value) ? std::nullopt : std::optional(Position{Position::kAt, value});
}

Position LocateLiteral(const Literal& literal, const Field& column) {
  if (const auto position = TryLocate(literal, column)) return *position;
  const std::string shown = literal.kind == Literal::kString  ? Quote(literal.text, '\'')
                            : literal.kind == Literal::kBytes ? "bytes"
                            : literal.kind == Literal::kNanos ? "a date or time"
                                                              : literal.text;
  Fail(kInvalid, "cannot compare column '{}', which is {}, with {}", column.name,
       ToString(column.type), shown);
}

Expr BindOrdering(Op op, const Field& column, const Position& position) {
  const bool wants_below = op == Op::kLess || op == Op::kLessEqual;
  if (position.kind == Position::kBelowAll || position.kind == Position::kAboveAll) {
    const bool always = wants_below == (position.kind == Position::kAboveAll);
    return always ? Predicate(Op::kNotNull, column.id, column.type) : Constant(false);
  }
  if (position.kind == Position::kJustAbove) op = wants_below ? Op::kLessEqual : Op::kGreater;
  return Predicate(op, column.id, column.type, {position.value});
}

Expr BindPredicate(const Filter& filter, const Field& column) {
  const Op op = filter.op;
  if (column.type.id == format::TypeId::kForeign) {
    Fail(kUnsupported, "column '{}' has the type {}, which is not supported", column.name,
         column.type.name);
  }
  if (op == Op::kIsNull || op == Op::kNotNull) return Predicate(op, column.id, column.type);
  if (column.type.id == kUnknown) return Constant(false);
  if (op >= Op::kIntersects) {
    const auto side = [&](size_t i) {
      return ParseNumber<double>(filter.literals.at(i).text).value_or(std::nan(""));
    };
    Expr predicate = IntersectsBox(column, side(0), side(1), side(2), side(3));
    predicate.op = op;
    return predicate;
  }
  if (column.type.IsEncoded()) {
    Fail(kInvalid, "cannot compare column '{}', which is {}; use {}", column.name,
         ToString(column.type), column.type.IsSpatial() ? "intersects_box" : "SQL");
  }
  if (op == Op::kIn || op == Op::kNotIn) {
    Values values;
    for (const Literal& literal : filter.literals) {
      Position position = LocateLiteral(literal, column);
      if (position.kind == Position::kAt) values.push_back(std::move(position.value));
    }
    return Predicate(op, column.id, column.type, std::move(values));
  }
  // pandas gives NaN for the minimum of no values, and every value would compare below it.
  if (filter.literals.at(0).kind == Literal::kNan && !column.type.IsFloating())
    Fail(kInvalid, "cannot compare column '{}', which is {}, with NaN", column.name,
         ToString(column.type));
  const bool is_prefix = op == Op::kStartsWith || op == Op::kNotStartsWith;
  if (is_prefix && column.type.id != kString && column.type.id != kBinary)
    Fail(kInvalid, "LIKE needs text, but column '{}' is {}", column.name, ToString(column.type));
  const Position position = LocateLiteral(filter.literals.at(0), column);
  return is_prefix ? Predicate(op, column.id, column.type, {position.value})
                   : BindOrdering(op, column, position);
}

}  // namespace

Expr Bind(const Filter& filter, const Fields& columns, bool case_sensitive) {
  if (filter.op == Op::kTrue || filter.op == Op::kFalse) return {.op = filter.op};
  if (filter.op == Op::kAnd || filter.op == Op::kOr) {
    std::vector<Expr> children;
    for (const Filter& child : filter.children)
      children.push_back(Bind(child, columns, case_sensitive));
    return CombineLists(filter.op, std::move(children));
  }
  const Field& column = ResolveColumn(columns, filter.column, case_sensitive);
  if (PositionsOf(columns, column.id).empty()) {
    Fail(kInvalid, "cannot filter on '{}', which is inside a list or map", filter.column);
  }
  return BindPredicate(filter, column);
}

}  // namespace calve::expr
