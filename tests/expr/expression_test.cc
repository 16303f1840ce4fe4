#include "expr/expression.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "base/json.h"
#include "expr/bounds.h"
#include "support/core.h"

namespace calve::expr {
namespace {

const Fields kColumns = {{.id = 1, .name = "n", .type = ParsePrimitive("int")},
                         {.id = 2, .name = "x", .type = ParsePrimitive("double")},
                         {.id = 3, .name = "s", .type = ParsePrimitive("string")},
                         {.id = 4, .name = "ts", .type = ParsePrimitive("timestamp")},
                         {.id = 5, .name = "b", .type = ParsePrimitive("boolean")},
                         {.id = 6, .name = "d", .type = ParsePrimitive("decimal(4,2)")}};

Expr Bound(const std::string& text) { return Bind(ParseFilter(text), kColumns, true); }

// Spells a filter as "and(lt(n, 5), is-null(s))". A partition field is called p.
std::string Show(const Expr& expr) {
  std::string name(kOpNames[static_cast<size_t>(expr.op)]);
  if (expr.IsConstant()) return name;
  Strings parts;
  if (expr.IsPredicate())
    parts.push_back(expr.field_id == kFirstPartitionFieldId ? "p"
                                                            : PathOf(kColumns, expr.field_id));
  for (const Value& value : expr.values) parts.push_back(ToText(value, expr.type));
  for (const Expr& child : expr.children) parts.push_back(Show(child));
  return name + "(" + Join(parts, ", ") + ")";
}

// `row` has the values of the first columns.
bool Holds(const Expr& expr, const Values& row) {
  if (expr.IsPredicate()) return expr.Matches(row.at(expr.field_id - 1));
  const auto holds = [&](const Expr& child) { return Holds(child, row); };
  if (expr.op == Op::kAnd) return std::ranges::all_of(expr.children, holds);
  return expr.op == Op::kTrue || std::ranges::any_of(expr.children, holds);
}

TEST(Filter, ParsesAsSql) {
  EXPECT_EQ(Show(Bound("n = 1 OR n = 2 AND s = 'a'")), "or(in(n, 1), and(in(n, 2), in(s, a)))");
  EXPECT_EQ(Show(Bound("5 < n")), "gt(n, 5)");
  EXPECT_EQ(Show(Bound("n BETWEEN -1 AND +3")), "and(gt-eq(n, -1), lt-eq(n, 3))");
  EXPECT_EQ(Show(Bound("n not between 1 and 3")), "or(lt(n, 1), gt(n, 3))");
  EXPECT_EQ(Show(Bound("n = 3 or n in (1, 3)")), "in(n, 1, 3)");
  EXPECT_EQ(Show(Bound("s LIKE 'it''s%'")), "starts-with(s, it's)");
  EXPECT_EQ(Show(Bound("s LIKE '5\\%'")), "in(s, 5%)");
  EXPECT_EQ(Show(Bound("b")), "in(b, true)");
}

TEST(Filter, SaysWhatIsWrong) {
  const std::pair<std::string, std::string> mistakes[] = {
      {"n = ", "line 1, column 5, at the end: expected a number"},
      {"n = NULL", "write IS NULL"},
      {"(n = 1", "expected ')'"},
      {"n = 1 s", "expected AND, OR or the end"},
      {"n NOT 1", "expected IN, BETWEEN or LIKE"},
      {"s LIKE '%a'", "only % is at its end"},
      {std::string(501, '('), "nested more than 500 levels"},
      {"tss = 1", "there is no column 'tss'; did you mean 'ts'?"},
      {"n = 'a'", "cannot compare column 'n', which is int, with 'a'"},
      {"n LIKE 'a%'", "LIKE needs text"},
      {"ts > 2026", "compare it with text"},
      {"ts > '2026-01-01T00:00Z'", "must not have an offset"}};
  for (const auto& mistake : mistakes) {
    const Error error = test::ErrorOf([&] { Bound(mistake.first); });
    EXPECT_EQ(error.kind(), kInvalid);
    EXPECT_PRED_FORMAT2(testing::IsSubstring, mistake.second.c_str(), error.what());
  }
}

TEST(Filter, BindsLiteralsThatTheTypeCannotHold) {
  EXPECT_EQ(Show(Bound("n < 2147483648")), "not-null(n)");
  EXPECT_EQ(Show(Bound("n >= -2147483649")), "not-null(n)");
  EXPECT_EQ(Show(Bound("n != 2147483648")), "not-null(n)");
  EXPECT_EQ(Show(Bound("n > 2147483648")), "false");
  EXPECT_EQ(Show(Bound("n = 2147483648")), "false");
  EXPECT_EQ(Show(Bound("n < 1.5")), "lt-eq(n, 1)");
  EXPECT_EQ(Show(Bound("n >= -1.5")), "gt(n, -2)");
  EXPECT_EQ(Show(Bound("n IN (1.5, 2)")), "in(n, 2)");
  EXPECT_EQ(Show(Bound("d < 100")), "not-null(d)");
  EXPECT_EQ(Show(Bound("d >= 1.005")), "gt(d, 1.00)");
}

TEST(Filter, NegationLeavesNullsUnknown) {
  EXPECT_EQ(Show(Bound("NOT (n = 1 OR s IS NULL)")), "and(not-in(n, 1), not-null(s))");
  const Values nulls(kColumns.size());
  for (const std::string text : {"n < 5", "n IN (1, 2)", "n = 1.5", "s LIKE 'a%'", "b"}) {
    EXPECT_FALSE(Holds(Bound(text), nulls)) << text;
    EXPECT_FALSE(Holds(Bound("NOT " + text), nulls)) << text;
  }
  EXPECT_TRUE(Holds(Bound("b IS NOT TRUE"), nulls));
  EXPECT_TRUE(Bound("NOT x < 5").Matches(std::nan("")));
}

TEST(Filter, ProjectsOntoPartitions) {
  const auto onto = [](const char* transform, const char* column, const char* text) {
    const PartitionField field{.source_id = ResolveColumn(kColumns, column, true).id,
                               .id = kFirstPartitionFieldId,
                               .transform = ParseTransform(transform)};
    return Show(ProjectOnto({.fields = {field}}, Bound(text)));
  };
  // March 2024 is month 54 * 12 + 2.
  EXPECT_EQ(onto("month", "ts", "ts < '2024-04-01'"), "lt-eq(p, 650)");
  EXPECT_EQ(onto("month", "ts", "ts <= '2024-04-01'"), "lt-eq(p, 651)");
  EXPECT_EQ(onto("month", "ts", "ts > '2024-03-31T23:59:59.999999'"), "gt-eq(p, 651)");
  // The spec gives 2017239379 as the hash of 34.
  EXPECT_EQ(onto("bucket[16]", "n", "n = 34"), "in(p, 3)");
  EXPECT_EQ(onto("bucket[16]", "n", "n < 34"), "not-null(p)");
  EXPECT_EQ(onto("truncate[10]", "n", "n IN (-1, 5, 7)"), "in(p, -10, 0)");
  EXPECT_EQ(onto("truncate[2]", "s", "s LIKE 'abc%'"), "in(p, ab)");
  EXPECT_EQ(onto("truncate[2]", "s", "s NOT LIKE 'abc%'"), "true");
  EXPECT_EQ(onto("identity", "n", "n = 1 AND s = 'a'"), "in(p, 1)");
  EXPECT_EQ(onto("identity", "n", "n = 1 OR s = 'a'"), "true");
  EXPECT_EQ(onto("void", "n", "n IS NOT NULL"), "true");
}

TEST(Filter, ResidualKeepsWhatTheBoundsLeaveOpen) {
  const auto residual = [](const char* text, bool has_nulls = false) {
    const Bounds of_n{.lower = int64_t{10}, .upper = int64_t{20}, .may_have_nulls = has_nulls};
    return Show(
        Residual(Bound(text), [&](const Expr& e) { return e.field_id == 1 ? of_n : Bounds{}; }));
  };
  EXPECT_EQ(residual("n >= 10"), "true");
  EXPECT_EQ(residual("n >= 10", true), "gt-eq(n, 10)");
  EXPECT_EQ(residual("n > 20 OR n IS NULL"), "false");
  EXPECT_EQ(residual("n < 20"), "lt(n, 20)");
  EXPECT_EQ(residual("n <= 20 AND s = 'a'"), "in(s, a)");
  EXPECT_EQ(residual("n IN (1, 12, 20, 99)"), "in(n, 12, 20)");
}

std::string RandomFilter(std::mt19937& random, int depth) {
  const auto pick = [&](const Strings& all) { return all[random() % all.size()]; };
  std::string text = pick({"", "NOT "});
  if (depth > 0) {
    text += "(" + RandomFilter(random, depth - 1);
    text += pick({" AND ", " OR "});
    return text + RandomFilter(random, depth - 1) + ")";
  }
  if (random() % 4 == 0)
    return text + pick({"n IS NULL", "x IS NAN", "s LIKE 'a%'", "s LIKE 'ab%'", "s LIKE '%'"});
  const std::string column = pick({"n", "x", "s"});
  const Strings literals = column == "s" ? Strings{"''", "'a'", "'aa'", "'ab'", "'b'", "'c'"}
                                         : Strings{"-3", "-1", "0", "0.5", "1", "2", "1e30"};
  const std::string op = pick({" = ", " != ", " < ", " <= ", " > ", " >= ", " IN ("});
  text += column + op + pick(literals);
  return op == " IN (" ? text + ", " + pick(literals) + ")" : text;
}

TEST(Filter, BoundsNeverPruneAMatchingRow) {
  using std::string_literals::operator""s;
  const Values pools[] = {{Value{}, int64_t{-1}, int64_t{0}, int64_t{1}, int64_t{2}},
                          {Value{}, std::nan(""), -0.0, 0.5, HUGE_VAL},
                          {Value{}, ""s, "a"s, "abc"s, "b"s}};
  std::mt19937 random(1);
  int pruned = 0;
  for (int round = 0; round < 5000; ++round) {
    std::vector<Values> rows(1 + (random() % 3));
    std::vector<Bounds> all(
        3, {.may_have_values = false, .may_have_nulls = false, .may_have_nans = false});
    for (Values& row : rows) {
      for (size_t i = 0; i < all.size(); ++i) {
        const Value& value = row.emplace_back(pools[i][random() % pools[i].size()]);
        Bounds& bounds = all[i];
        bounds.may_have_nulls |= IsNull(value);
        bounds.may_have_nans |= IsNan(value);
        if (IsNull(value) || IsNan(value)) continue;
        if (!bounds.may_have_values || value < bounds.lower) bounds.lower = value;
        if (!bounds.may_have_values || value > bounds.upper) bounds.upper = value;
        bounds.may_have_values = true;
      }
    }
    const BoundsLookup lookup = [&](const Expr& e) { return all[e.field_id - 1]; };
    const std::string text = RandomFilter(random, round % 3);
    const Expr filter = Bound(text);
    const bool may_match = MayMatch(filter, lookup);
    pruned += may_match ? 0 : 1;
    for (const Values& row : rows) {
      ASSERT_TRUE(may_match || !Holds(filter, row)) << round << ": " << text;
      ASSERT_EQ(Holds(Residual(filter, lookup), row), Holds(filter, row)) << round << ": " << text;
    }
  }
  EXPECT_GT(pruned, 500);
}

TEST(RestFilter, TakesPrefixesOnlyOfText) {
  const auto from = [](const char* type, const char* column) {
    return FromRestFilter({{"type", type}, {"term", column}, {"value", "1"}}, kColumns);
  };
  EXPECT_EQ(Show(from("starts-with", "s")), "starts-with(s, 1)");
  EXPECT_EQ(test::ErrorOf([&] { from("starts-with", "n"); }).kind(), kUnsupported);
  EXPECT_EQ(test::ErrorOf([&] { from("not-starts-with", "d"); }).kind(), kUnsupported);
}

}  // namespace
}  // namespace calve::expr
