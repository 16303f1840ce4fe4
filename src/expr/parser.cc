#include <optional>
#include <utility>

#include "base/tokens.h"
#include "expr/expression.h"

namespace calve::expr {
namespace {

constexpr int kMostFilterDepth = 500;

struct Comparison {
  std::string_view symbol;
  Op op;
  Op mirrored;  // For a literal on the left.
};

constexpr std::array<Comparison, 8> kComparisons = {{
    {"=", Op::kIn, Op::kIn},
    {"==", Op::kIn, Op::kIn},
    {"!=", Op::kNotIn, Op::kNotIn},
    {"<>", Op::kNotIn, Op::kNotIn},
    {"<", Op::kLess, Op::kGreater},
    {">", Op::kGreater, Op::kLess},
    {"<=", Op::kLessEqual, Op::kGreaterEqual},
    {">=", Op::kGreaterEqual, Op::kLessEqual},
}};

Filter Equals(const std::string& column, Literal literal) {
  return {.op = Op::kIn, .column = column, .literals = {std::move(literal)}};
}

class FilterParser {
 public:
  explicit FilterParser(std::string_view text) : in_(text) {}

  Filter Parse() {
    Filter filter = Chain(Op::kOr);
    if (in_.Peek().kind != Token::kEnd) in_.Expected("AND, OR or the end of the filter");
    return filter;
  }

 private:
  Filter Chain(Op op) {
    Filter chain{.op = op};
    do {
      chain.children.push_back(op == Op::kOr ? Chain(Op::kAnd) : Term());
    } while (in_.Accept(op == Op::kOr ? "or" : "and"));
    return chain.children.size() == 1 ? std::move(chain.children[0]) : std::move(chain);
  }

  Filter Term() {
    bool negated = false;
    while (in_.Accept("not")) negated = !negated;
    Filter filter = in_.Accept("(") ? Parenthesized() : Test();
    return negated ? Negate(std::move(filter)) : filter;
  }

  Filter Parenthesized() {
    if (++depth_ > kMostFilterDepth)
      Fail(kInvalid, "the filter is nested more than {} levels deep", kMostFilterDepth);
    Filter filter = Chain(Op::kOr);
    in_.Expect(")");
    --depth_;
    return filter;
  }

  Filter Test() {
    if (const auto literal = AcceptLiteral()) {
      if (const Comparison* comparison = AcceptComparison()) {
        return {.op = comparison->mirrored, .column = Column(), .literals = {*literal}};
      }
      if (literal->kind != Literal::kBoolean) in_.Expected("a comparison");
      return {.op = literal->text == "true" ? Op::kTrue : Op::kFalse};
    }
    if (in_.Peek().Is("intersects_box") && in_.Peek(1).Is("(")) return BoxTest();
    const std::string column = Column();
    if (const Comparison* comparison = AcceptComparison()) {
      return {.op = comparison->op, .column = column, .literals = {ExpectLiteral()}};
    }
    if (in_.Accept("is")) return Is(column);
    const bool negated = in_.Accept("not");
    if (in_.Accept("in")) return negated ? Negate(In(column)) : In(column);
    if (in_.Accept("between")) return negated ? Negate(Between(column)) : Between(column);
    if (in_.Accept("like")) return negated ? Negate(Like(column)) : Like(column);
    if (negated) in_.Expected("IN, BETWEEN or LIKE");
    return Equals(column, {Literal::kBoolean, "true"});
  }

  Filter BoxTest() {
    in_.Next();
    in_.Next();
    Filter filter{.op = Op::kIntersects, .column = Column()};
    while (filter.literals.size() < 4) {
      if (!in_.Accept(",")) in_.Expected("', west, south, east, north'");
      filter.literals.push_back(ExpectLiteral());
    }
    in_.Expect(")");
    return filter;
  }

  Filter Is(const std::string& column) {
    const bool negated = in_.Accept("not");
    Filter filter{.op = Op::kIsNull, .column = column};
    if (in_.Accept("nan")) {
      filter = Equals(column, {Literal::kNan, ""});
    } else if (in_.Peek().Is("true") || in_.Peek().Is("false")) {
      // IS TRUE and IS FALSE are never unknown, so their negations must hold for null.
      filter = {.op = Op::kAnd, .children = {Negate(filter), Equals(column, ExpectLiteral())}};
    } else if (!in_.Accept("null")) {
      in_.Expected("NULL, NAN, TRUE or FALSE");
    }
    return negated ? Negate(filter) : filter;
  }

  Filter In(const std::string& column) {
    Filter filter{.op = Op::kIn, .column = column};
    in_.Expect("(");
    do {
      filter.literals.push_back(ExpectLiteral());
    } while (in_.Accept(","));
    in_.Expect(")");
    return filter;
  }

  Filter Between(const std::string& column) {
    const Filter from{.op = Op::kGreaterEqual, .column = column, .literals = {ExpectLiteral()}};
    in_.Expect("and");
    const Filter to{.op = Op::kLessEqual, .column = column, .literals = {ExpectLiteral()}};
    return {.op = Op::kAnd, .children = {from, to}};
  }

  // As in PyIceberg: "%" may only end the pattern, "\%" is a percent sign, and "_" is itself.
  Filter Like(const std::string& column) {
    if (in_.Peek().kind != Token::kString) in_.Expected("a pattern in single quotes");
    Filter filter = Equals(column, {Literal::kString, ""});
    const std::string& pattern = in_.Peek().text;
    for (size_t i = 0; i < pattern.size(); ++i) {
      if (pattern[i] != '%') {
        if (pattern.substr(i, 2) == "\\%") ++i;
        filter.literals[0].text += pattern[i];
      } else if (i + 1 == pattern.size()) {
        filter.op = Op::kStartsWith;
      } else {
        in_.Expected("a pattern whose only % is at its end");
      }
    }
    in_.Next();
    return filter;
  }

  std::string Column() {
    const Token& first = in_.Peek();
    if (!(first.IsName() || first.Is("#")) || first.Is("and") || first.Is("or"))
      in_.Expected("a column");
    return Join(in_.Path(), ".");
  }

  const Comparison* AcceptComparison() {
    for (const Comparison& comparison : kComparisons) {
      if (in_.Accept(comparison.symbol)) return &comparison;
    }
    return nullptr;
  }

  std::optional<Literal> AcceptLiteral() {
    const Token& first = in_.Peek();
    const Token& second = in_.Peek(1);
    if (first.Is("true") || first.Is("false"))
      return Literal{Literal::kBoolean, Lower(in_.Next().text)};
    if (first.kind == Token::kNumber) return Literal{Literal::kNumber, in_.Next().text};
    if (first.kind == Token::kString) return Literal{Literal::kString, in_.Next().text};
    const bool signed_number = (first.Is("-") || first.Is("+")) && second.kind == Token::kNumber;
    const bool typed_string =
        second.kind == Token::kString &&
        (first.Is("date") || first.Is("time") || first.Is("timestamp") || first.Is("timestamptz"));
    if (!signed_number && !typed_string) return std::nullopt;
    in_.Next();
    in_.Next();
    return signed_number ? Literal{Literal::kNumber, first.text + second.text}
                         : Literal{Literal::kString, second.text};
  }

  Literal ExpectLiteral() {
    if (in_.Peek().Is("null")) in_.Expected("a value; to find nulls, write IS NULL");
    if (const auto literal = AcceptLiteral()) return *literal;
    in_.Expected("a number, true, false or text in single quotes");
  }

  TokenReader in_;
  int depth_ = 0;
};

}  // namespace

Filter ParseFilter(std::string_view text) { return FilterParser(text).Parse(); }

}  // namespace calve::expr
