#include "sql/duckdb/workarounds.h"

#include <duckdb/common/multi_file/multi_file_states.hpp>
#include <duckdb/function/scalar/variant_utils.hpp>
#include <duckdb/planner/expression/bound_function_expression.hpp>
#include <duckdb/planner/expression_iterator.hpp>
#include <duckdb/planner/logical_operator_visitor.hpp>
#include <duckdb/planner/operator/logical_distinct.hpp>
#include <duckdb/planner/operator/logical_get.hpp>

#include <filesystem>

#include "parquet/read/footer.h"
#include "sql/duckdb/variant/vectors.h"

namespace calve::sql {
namespace {

using Kind = duck::LogicalOperatorType;

bool HasVariant(const std::vector<parquet::StoredField>& fields) {
  return std::ranges::any_of(fields, [](const parquet::StoredField& field) {
    return field.is_variant || HasVariant(field.children);
  });
}

void DropJoinKeys(duck::LogicalOperator& op, bool is_below_join, bool is_below_limit) {
  if (op.type == Kind::LOGICAL_GET && is_below_limit)
    op.Cast<duck::LogicalGet>().dynamic_filters = nullptr;
  const bool limits =
      op.type == Kind::LOGICAL_LIMIT || op.type == Kind::LOGICAL_TOP_N ||
      (op.type == Kind::LOGICAL_DISTINCT &&
       op.Cast<duck::LogicalDistinct>().distinct_type == duck::DistinctType::DISTINCT_ON);
  const bool joins = op.type == Kind::LOGICAL_COMPARISON_JOIN ||
                     op.type == Kind::LOGICAL_DELIM_JOIN || op.type == Kind::LOGICAL_ASOF_JOIN;
  for (const auto& child : op.children)
    DropJoinKeys(*child, is_below_join || joins, is_below_limit || (is_below_join && limits));
}

const duck::VariantPathComponent& StepOf(const duck::Expression& extraction) {
  return extraction.Cast<duck::BoundFunctionExpression>()
      .bind_info->Cast<duck::VariantExtractBindData>()
      .component;
}

void MendElements(duck::Expression& expression) {
  duck::ExpressionIterator::EnumerateChildren(expression,
                                              [](duck::Expression& child) { MendElements(child); });
  if (expression.type != duck::ExpressionType::BOUND_FUNCTION) return;
  duck::ScalarFunction& function = expression.Cast<duck::BoundFunctionExpression>().function;
  if (function.name != "variant_extract" ||
      StepOf(expression).lookup_mode != duck::VariantChildLookupMode::BY_INDEX)
    return;
  function.SetFunctionCallback(
      [](duck::DataChunk& arguments, duck::ExpressionState& state, duck::Vector& out) {
        ExtractElements(arguments.data[0], arguments.size(), StepOf(state.expr).index, out);
        if (arguments.AllConstant()) out.SetVectorType(duck::VectorType::CONSTANT_VECTOR);
      });
}

}  // namespace

void MendVariantElements(duck::LogicalOperator& plan) {
  for (const auto& child : plan.children) MendVariantElements(*child);
  duck::LogicalOperatorVisitor::EnumerateExpressions(
      plan, [](duck::unique_ptr<duck::Expression>* each) { MendElements(**each); });
}

void RefuseVariantFiles(SessionState& state, duck::LogicalOperator& plan) {
  for (const auto& child : plan.children) RefuseVariantFiles(state, *child);
  if (plan.type != Kind::LOGICAL_GET) return;
  const auto& get = plan.Cast<duck::LogicalGet>();
  if (get.function.name != "parquet_scan" && get.function.name != "read_parquet") return;
  const std::shared_ptr<Storage> storage = state.options.choice.environment.storage({});
  for (const duck::OpenFileInfo& file :
       get.bind_data->Cast<duck::MultiFileBindData>().file_list->GetAllFiles()) {
    bool has_variant = false;
    // DuckDB will say what is wrong with a file that calve cannot parse.
    TryToCleanUp([&] {
      has_variant = HasVariant(
          parquet::Footer(*storage->Open(std::filesystem::absolute(file.path), 0)).fields());
    });
    if (has_variant)
      Fail(kUnsupported,
           "{} has a variant column, which DuckDB's reader may crash on; name the file in a plain "
           "FROM instead",
           file.path);
  }
}

void KeepJoinKeysAboveLimits(duck::LogicalOperator& plan) { DropJoinKeys(plan, false, false); }

}  // namespace calve::sql
