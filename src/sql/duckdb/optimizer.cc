#include "sql/duckdb/optimizer.h"

#include <duckdb/planner/expression/bound_aggregate_expression.hpp>
#include <duckdb/planner/expression/bound_columnref_expression.hpp>
#include <duckdb/planner/expression/bound_constant_expression.hpp>
#include <duckdb/planner/operator/logical_aggregate.hpp>
#include <duckdb/planner/operator/logical_dummy_scan.hpp>
#include <duckdb/planner/operator/logical_empty_result.hpp>
#include <duckdb/planner/operator/logical_limit.hpp>
#include <duckdb/planner/operator/logical_projection.hpp>
#include <duckdb/planner/operator/logical_top_n.hpp>

#include "columns/column.h"
#include "sql/duckdb/filters.h"
#include "sql/duckdb/listing.h"
#include "sql/duckdb/scan.h"
#include "sql/duckdb/variant/paths.h"
#include "sql/duckdb/vectors.h"
#include "sql/duckdb/workarounds.h"
#include "table/read/extremes.h"

namespace calve::sql {
namespace {

using Kind = duck::LogicalOperatorType;
using Plan = duck::unique_ptr<duck::LogicalOperator>;

// For more rows, finding the last of them costs about as much as DuckDB's own sort.
constexpr duck::idx_t kFewRows = 10'000;

Plan& BelowProjections(Plan& plan) {
  return plan->type == Kind::LOGICAL_PROJECTION ? BelowProjections(plan->children[0]) : plan;
}

const Field* BoundColumn(duck::LogicalOperator& scan, const duck::ColumnBinding& binding) {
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
  const Field* column = bound != nullptr ? BoundColumn(plan, reference.binding) : nullptr;
  if (column == nullptr || !column->type.IsScalar()) return nullptr;
  return FindField(bound->relation->scan->schema().fields, column->id) != nullptr ? column
                                                                                  : nullptr;
}

// Returns the scan's own filter, if calve's reader applies all of it.
std::optional<Expr> ExactFilterOf(duck::LogicalOperator& scan) {
  std::vector<Expr> parts;
  TableFilters rest;
  for (const auto& [id, filter] : scan.Cast<duck::LogicalGet>().table_filters.filters)
    parts.push_back(SplitFilter(*filter, *ColumnAt(*TableScanOf(scan)->relation, id), rest));
  const bool is_exact = std::ranges::all_of(rest, [](const duck::TableFilter* filter) {
    return filter->filter_type == duck::TableFilterType::OPTIONAL_FILTER;
  });
  return is_exact ? std::optional(expr::Combine(expr::Op::kAnd, parts)) : std::nullopt;
}

// Returns the value of min(), max() or count(*) over the whole of a scan, unless that takes a scan.
std::optional<duck::Value> AnswerOf(const duck::BoundAggregateExpression& call,
                                    duck::LogicalOperator& input, const table::Scan& scan) {
  if (call.filter) return std::nullopt;
  if (call.function.name == "count_star") return duck::Value::BIGINT(scan.Count());
  const Field* column =
      call.children.size() == 1 ? PlainColumnOf(*call.children[0], input) : nullptr;
  if (column == nullptr) return std::nullopt;
  const auto [value, is_exact] = table::FindExtreme(scan.table(), scan.schema().fields, *column,
                                                    scan.Plan(), 1, call.function.name == "max");
  if (!is_exact) return std::nullopt;
  return ToDuckDb(columns::ColumnOf(value, column->type), column->type);
}

void AnswerFromMetadata(SessionState& state, Plan& plan) {
  for (Plan& child : plan->children) AnswerFromMetadata(state, child);
  if (plan->type != Kind::LOGICAL_AGGREGATE_AND_GROUP_BY) return;
  const auto& aggregate = plan->Cast<duck::LogicalAggregate>();
  const BoundScan* bound = TableScanOf(*BelowProjections(plan->children[0]));
  const auto may_be_known = [](const auto& call) {
    const std::string& name = call->template Cast<duck::BoundAggregateExpression>().function.name;
    return name == "min" || name == "max" || name == "count_star";
  };
  if (bound == nullptr || !aggregate.groups.empty() || aggregate.grouping_sets.size() > 1 ||
      aggregate.expressions.empty() || !std::ranges::all_of(aggregate.expressions, may_be_known))
    return;
  const table::Scan& scan = bound->relation->scan.value();
  duck::vector<duck::unique_ptr<duck::Expression>> answers;
  for (const auto& call : aggregate.expressions) {
    const auto answer =
        AnswerOf(call->Cast<duck::BoundAggregateExpression>(), *plan->children[0], scan);
    if (!answer) return;
    answers.push_back(duck::make_uniq<duck::BoundConstantExpression>(*answer));
  }
  if (bound->relation->is_current)
    state.options.transaction.RecordRead(scan.table(), expr::Constant(true));
  auto one_row = duck::make_uniq<duck::LogicalDummyScan>(aggregate.group_index);
  plan = duck::make_uniq<duck::LogicalProjection>(aggregate.aggregate_index, std::move(answers));
  plan->AddChild(std::move(one_row));
}

void NoteLaterFilter(duck::LogicalOperator& filter) {
  duck::LogicalOperator& scan = *filter.children[0];
  BoundScan* bound = TableScanOf(scan);
  if (bound == nullptr) return;
  std::vector<Expr> parts;
  for (const auto& condition : filter.expressions)
    parts.push_back(Translate(*condition, std::bind_front(BoundColumn, std::ref(scan))).filter);
  bound->later_filter = expr::Combine(expr::Op::kAnd, std::move(parts));
}

void NoteTop(duck::LogicalTopN& top) {
  duck::LogicalOperator& scan = *BelowProjections(top.children[0]);
  BoundScan* bound = TableScanOf(scan);
  if (bound == nullptr || top.limit == 0 || std::max(top.limit, top.offset) > kFewRows ||
      !ExactFilterOf(scan))
    return;
  bound->top.count = static_cast<int64_t>(top.limit + top.offset);
  for (const duck::BoundOrderByNode& order : top.orders) {
    const Field* column = PlainColumnOf(*order.expression, *top.children[0]);
    if (column == nullptr) return;
    bound->top.keys.push_back({*column, order.type == duck::OrderType::DESCENDING,
                               order.null_order == duck::OrderByNullType::NULLS_FIRST});
  }
}

void NoteLimit(duck::LogicalLimit& limit) {
  duck::LogicalOperator& scan = *BelowProjections(limit.children[0]);
  if (BoundScan* bound = TableScanOf(scan)) {
    bound->wants_only_first_rows = scan.Cast<duck::LogicalGet>().table_filters.filters.empty() &&
                                   limit.offset_val.Type() == duck::LimitNodeType::UNSET &&
                                   limit.limit_val.Type() == duck::LimitNodeType::CONSTANT_VALUE &&
                                   limit.limit_val.GetConstantValue() <= kFewRows;
  }
}

// `is_streamed` says whether all of the operator's rows go straight to the result.
void NoteUses(duck::LogicalOperator& op, bool is_streamed) {
  if (op.type == Kind::LOGICAL_FILTER) NoteLaterFilter(op);
  if (op.type == Kind::LOGICAL_TOP_N) NoteTop(op.Cast<duck::LogicalTopN>());
  if (op.type == Kind::LOGICAL_LIMIT) NoteLimit(op.Cast<duck::LogicalLimit>());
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
    SessionState& state = SessionState::Of(input.context);
    state.database.Guard([&] {
      RefuseVariantFiles(state, *plan);
      RefuseVariantOrder(*plan);
      AnswerFromMetadata(state, plan);
      PushDownVariantPaths(input.context, *plan);
      MendExpressions(input.context, *plan);
    });
  };
  extension.optimize_function = [](duck::OptimizerExtensionInput& input, Plan& plan) {
    StatementState& statement = SessionState::Of(input.context).statement;
    if (statement.change) DeleteByFilter(*statement.change, plan);
    KeepJoinKeysAboveLimits(*plan);
    MendExpressions(input.context, *plan);
    NoteUses(*plan, true);
    statement.listing = std::make_shared<Listing>(input.context, *plan);
  };
  return extension;
}

}  // namespace calve::sql
