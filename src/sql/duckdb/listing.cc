#include "sql/duckdb/listing.h"

#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/planner/expression/bound_columnref_expression.hpp>
#include <duckdb/planner/expression/bound_constant_expression.hpp>
#include <duckdb/planner/expression_iterator.hpp>
#include <duckdb/planner/logical_operator_visitor.hpp>
#include <duckdb/planner/operator/logical_get.hpp>
#include <ranges>
#include <set>

namespace calve::sql {

using Reference = duck::BoundColumnRefExpression;

Listing::Listing(duck::ClientContext& context, duck::LogicalOperator& plan) : context_(context) {
  FindCalls(plan, nullptr);
  if (!calls_.empty()) FindUses(plan);
}

void Listing::FindCalls(duck::LogicalOperator& op, const duck::LogicalOperator* parent) {
  for (const auto& child : op.children) FindCalls(*child, &op);
  if (op.type != duck::LogicalOperatorType::LOGICAL_GET) return;
  const auto& get = op.Cast<duck::LogicalGet>();
  const std::string& function = get.function.name;
  const bool has_row_per_table = function == "duckdb_tables" || function == "duckdb_views";
  if (!has_row_per_table && function != "duckdb_columns" && function != "duckdb_constraints")
    return;
  Call& call = calls_[get.table_index];
  call.uses_definitions = !has_row_per_table;
  for (const duck::ColumnIndex& column : get.GetColumnIds())
    call.columns.emplace(call.columns.size(),
                         column.IsVirtualColumn() ? "" : get.GetColumnName(column));
  if (parent == nullptr || parent->type != duck::LogicalOperatorType::LOGICAL_FILTER) return;
  for (const auto& condition : parent->expressions) call.conditions.push_back(condition->Copy());
}

void Listing::FindUses(duck::LogicalOperator& op) {
  static const std::set<std::string> kOfDefinition = {"column_count", "has_primary_key",
                                                      "index_count", "is_bound", "sql"};
  for (const auto& child : op.children) FindUses(*child);
  duck::LogicalOperatorVisitor::EnumerateExpressions(
      op, [&](duck::unique_ptr<duck::Expression>* root) {
        duck::ExpressionIterator::VisitExpression<Reference>(
            **root, [&](const Reference& reference) {
              const auto call = calls_.find(reference.binding.table_index);
              if (call != calls_.end() &&
                  kOfDefinition.contains(call->second.columns.at(reference.binding.column_index)))
                call->second.uses_definitions = true;
            });
      });
}

bool Listing::MayKeep(const Call& call, const Properties& row) const {
  return std::ranges::all_of(call.conditions, [&](const auto& condition) {
    duck::unique_ptr<duck::Expression> filled = condition->Copy();
    bool is_known = !filled->IsVolatile();
    duck::ExpressionIterator::VisitExpressionMutable<Reference>(
        filled, [&](Reference& reference, duck::unique_ptr<duck::Expression>& place) {
          const auto value = row.find(call.columns.at(reference.binding.column_index));
          is_known = is_known && value != row.end();
          if (is_known)
            place = duck::make_uniq<duck::BoundConstantExpression>(duck::Value(value->second));
        });
    if (!is_known) return true;
    const duck::Value holds = duck::ExpressionExecutor::EvaluateScalar(context_, *filled, true);
    return !holds.IsNull() && holds.GetValue<bool>();
  });
}

bool Listing::WantsTablesOf(const std::string& schema) const {
  const Properties row = {{"database_name", kCatalogName}, {"schema_name", schema}};
  return std::ranges::any_of(std::views::values(calls_),
                             [&](const Call& call) { return MayKeep(call, row); });
}

bool Listing::WantsDefinitionOf(const std::string& schema, const std::string& name) const {
  const Properties row = {{"database_name", kCatalogName},
                          {"schema_name", schema},
                          {"table_name", name},
                          {"view_name", name}};
  return std::ranges::any_of(std::views::values(calls_), [&](const Call& call) {
    return call.uses_definitions && MayKeep(call, row);
  });
}

}  // namespace calve::sql
