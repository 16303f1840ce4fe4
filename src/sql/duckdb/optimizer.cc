#include "sql/duckdb/optimizer.h"

#include <duckdb/planner/expression/bound_aggregate_expression.hpp>
#include <duckdb/planner/expression/bound_columnref_expression.hpp>
#include <duckdb/planner/expression/bound_constant_expression.hpp>
#include <duckdb/planner/operator/logical_aggregate.hpp>
#include <duckdb/planner/operator/logical_empty_result.hpp>
#include <duckdb/planner/operator/logical_projection.hpp>
#include <duckdb/planner/operator/logical_top_n.hpp>

#include "columns/column.h"
#include "sql/duckdb/filters.h"
#include "sql/duckdb/listing.h"
#include "sql/duckdb/scan.h"
#include "sql/duckdb/vectors.h"
#include "table/read/extremes.h"

namespace calve::sql {
namespace {

using Kind = duck::LogicalOperatorType;
using Plan = duck::unique_ptr<duck::LogicalOperator>;

// For more rows, finding the last of them costs about as much as DuckDB's own sort.
constexpr duck::idx_t kMostTopRows = 10'000;

Plan& BelowProjections(Plan& plan) {
  return plan->type == Kind::LOGICAL_PROJECTION ? BelowProjections(plan->children[0]) : plan;
}

const Field* ColumnOf(duck::LogicalOperator& scan, const duck::ColumnBinding& binding) {
  const auto& get = scan.Cast<duck::LogicalGet>();
  if (binding.table_index != get.table_index) return nullptr;
  return ColumnAt(*TableScanOf(scan)->relation,
                  get.GetColumnIds().at(binding.column_index).GetPrimaryIndex());
}

// Returns the table's own primitive column that an expression over `plan` only passes on, or
// nullptr.
const Field* PlainColumnOf(const duck::Expression& expression, duck::LogicalOperator& plan) {
  if (expression.type != duck::ExpressionType::BOUND_COLUMN_REF) return nullptr;
  const auto& reference = expression.Cast<duck::BoundColumnRefExpression>();
  if (reference.depth > 0) return nullptr;
  if (plan.type == Kind::LOGICAL_PROJECTION)
    return PlainColumnOf(*plan.expressions.at(reference.binding.column_index), *plan.children[0]);
  const BoundScan* bound = TableScanOf(plan);
  const Field* column = bound != nullptr ? ColumnOf(plan, reference.binding) : nullptr;
  if (column == nullptr || !column->type.IsScalar()) return nullptr;
  return FindField(bound->relation->scan->schema().fields, column->id) != nullptr ? column
                                                                                  : nullptr;
}

// Returns the scan's own filter, if calve's reader applies all of it.
std::optional<Expr> ExactFilterOf(duck::LogicalOperator& scan) {
  std::vector<Expr> parts;
  std::vector<const duck::TableFilter*> rest;
  for (const auto& [id, filter] : scan.Cast<duck::LogicalGet>().table_filters.filters)
    parts.push_back(SplitFilter(*filter, *ColumnAt(*TableScanOf(scan)->relation, id), rest));
  const bool is_exact = std::ranges::all_of(rest, [](const duck::TableFilter* filter) {
    return filter->filter_type == duck::TableFilterType::OPTIONAL_FILTER;
  });
  return is_exact ? std::optional(expr::Combine(expr::Op::kAnd, parts)) : std::nullopt;
}

// Puts the answer in the place of the column in min() and max() of a whole table. The scan then
// needs no column, and counts its rows from the manifests.
void AnswerExtremes(duck::LogicalOperator& op) {
  for (const Plan& child : op.children) AnswerExtremes(*child);
  if (op.type != Kind::LOGICAL_AGGREGATE_AND_GROUP_BY ||
      !op.Cast<duck::LogicalAggregate>().groups.empty())
    return;
  for (const auto& expression : op.expressions) {
    auto& call = expression->Cast<duck::BoundAggregateExpression>();
    const bool is_max = call.function.name == "max";
    if ((!is_max && call.function.name != "min") || call.children.size() != 1 || call.filter)
      continue;
    const Field* column = PlainColumnOf(*call.children[0], *op.children[0]);
    if (column == nullptr) continue;
    const table::Scan& scan = *TableScanOf(*BelowProjections(op.children[0]))->relation->scan;
    const auto [value, is_exact] =
        table::FindExtreme(scan.table(), scan.schema().fields, *column, scan.Plan(), 1, is_max);
    if (is_exact)
      call.children[0] = duck::make_uniq<duck::BoundConstantExpression>(
          ToDuckDb(columns::ColumnOf(value, column->type), column->type));
  }
}

void NoteLaterFilter(duck::LogicalOperator& filter) {
  duck::LogicalOperator& scan = *filter.children[0];
  BoundScan* bound = TableScanOf(scan);
  if (bound == nullptr) return;
  std::vector<Expr> parts;
  for (const auto& condition : filter.expressions)
    parts.push_back(Translate(*condition, std::bind_front(ColumnOf, std::ref(scan))).filter);
  bound->later_filter = expr::Combine(expr::Op::kAnd, std::move(parts));
}

void NoteTop(duck::LogicalTopN& top) {
  const duck::BoundOrderByNode& order = top.orders[0];
  const Field* column = PlainColumnOf(*order.expression, *top.children[0]);
  if (column == nullptr || top.limit == 0 || std::max(top.limit, top.offset) > kMostTopRows) return;
  duck::LogicalOperator& scan = *BelowProjections(top.children[0]);
  if (!ExactFilterOf(scan)) return;
  TableScanOf(scan)->top = {.column = *column,
                            .count = static_cast<int64_t>(top.limit + top.offset),
                            .is_descending = order.type == duck::OrderType::DESCENDING,
                            .nulls_first = order.null_order == duck::OrderByNullType::NULLS_FIRST};
}

// `is_streamed` says whether all of the operator's rows go straight to the result.
void NoteUses(duck::LogicalOperator& op, bool is_streamed) {
  if (op.type == Kind::LOGICAL_FILTER) NoteLaterFilter(op);
  if (op.type == Kind::LOGICAL_TOP_N) NoteTop(op.Cast<duck::LogicalTopN>());
  if (BoundScan* bound = TableScanOf(op)) bound->is_streamed = is_streamed;
  const bool passes_on = op.type == Kind::LOGICAL_PROJECTION || op.type == Kind::LOGICAL_FILTER;
  for (const Plan& child : op.children) NoteUses(*child, is_streamed && passes_on);
}

// A DELETE by a plain filter needs no scan, and drops whole files unread.
void DeleteByFilter(RowStatement& change, Plan& plan) {
  Plan& scan = BelowProjections(plan);
  if (change.actions != std::set{kDeleteRow} || change.returned_columns > 0 ||
      TableScanOf(*scan) == nullptr || change.refuses_second_match)
    return;
  change.only_filter = ExactFilterOf(*scan);
  if (change.only_filter) scan = duck::make_uniq<duck::LogicalEmptyResult>(std::move(scan));
}

}  // namespace

duck::OptimizerExtension ScanOptimizer() {
  duck::OptimizerExtension extension;
  extension.pre_optimize_function = [](duck::OptimizerExtensionInput& input, Plan& plan) {
    SessionState::Of(input.context).database.Guard([&] { AnswerExtremes(*plan); });
  };
  extension.optimize_function = [](duck::OptimizerExtensionInput& input, Plan& plan) {
    StatementState& statement = SessionState::Of(input.context).statement;
    if (statement.change) DeleteByFilter(*statement.change, plan);
    NoteUses(*plan, true);
    statement.listing = std::make_shared<Listing>(input.context, *plan);
  };
  return extension;
}

}  // namespace calve::sql
