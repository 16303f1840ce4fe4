#include "sql/duckdb/workarounds.h"

#include <duckdb/common/multi_file/multi_file_states.hpp>
#include <duckdb/function/cast_rules.hpp>
#include <duckdb/function/scalar/variant_utils.hpp>
#include <duckdb/planner/expression/list.hpp>
#include <duckdb/planner/expression_iterator.hpp>
#include <duckdb/planner/logical_operator_visitor.hpp>
#include <duckdb/planner/operator/logical_distinct.hpp>
#include <duckdb/planner/operator/logical_get.hpp>
#include <duckdb/planner/operator/logical_order.hpp>

#include <filesystem>
#include <set>

#include "parquet/read/footer.h"
#include "sql/duckdb/variant/vectors.h"

namespace calve::sql {
namespace {

using Kind = duck::LogicalOperatorType;
using Expression = duck::unique_ptr<duck::Expression>;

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

void MendElement(duck::BoundFunctionExpression& expression) {
  duck::ScalarFunction& function = expression.function;
  if (function.name != "variant_extract" ||
      StepOf(expression).lookup_mode != duck::VariantChildLookupMode::BY_INDEX)
    return;
  function.SetFunctionCallback(
      [](duck::DataChunk& arguments, duck::ExpressionState& state, duck::Vector& out) {
        ExtractElements(arguments.data[0], arguments.size(), StepOf(state.expr).index, out);
        if (arguments.AllConstant()) out.SetVectorType(duck::VectorType::CONSTANT_VECTOR);
      });
}

bool IsVariant(const duck::LogicalType& type) { return type.id() == duck::LogicalTypeId::VARIANT; }

void MendJsonArgument(duck::ClientContext& context, Expression& argument) {
  if (argument->type != duck::ExpressionType::OPERATOR_CAST) return;
  Expression& given = argument->Cast<duck::BoundCastExpression>().child;

  const auto json_for = [](const auto& self, const duck::LogicalType& from,
                           const duck::LogicalType& to) -> duck::LogicalType {
    using enum duck::LogicalTypeId;
    if (IsVariant(from)) return duck::LogicalType::JSON();
    if (from.id() == LIST && to.id() == LIST) {
      return duck::LogicalType::LIST(
          self(self, duck::ListType::GetChildType(from), duck::ListType::GetChildType(to)));
    }
    if (from.id() == MAP && to.id() == MAP) {
      return duck::LogicalType::MAP(
          duck::MapType::KeyType(to),
          self(self, duck::MapType::ValueType(from), duck::MapType::ValueType(to)));
    }
    if (from.id() != STRUCT || to.id() != STRUCT) return to;
    auto members = duck::StructType::GetChildTypes(to);
    for (size_t i = 0; i < members.size(); ++i)
      members[i].second = self(self, duck::StructType::GetChildType(from, i), members[i].second);
    return duck::LogicalType::STRUCT(members);
  };
  const duck::LogicalType type = json_for(json_for, given->return_type, argument->return_type);
  if (type != argument->return_type)
    argument = duck::BoundCastExpression::AddCastToType(context, std::move(given), type);
}

// Puts the cast behind an operator that changes nothing.
void HideTryCast(Expression& operand) {
  if (operand->type != duck::ExpressionType::OPERATOR_CAST) return;
  const auto& cast = operand->Cast<duck::BoundCastExpression>();
  if (!cast.try_cast ||
      duck::CastRules::ImplicitCast(cast.child->return_type, cast.return_type) >= 0)
    return;
  auto same = duck::make_uniq<duck::BoundOperatorExpression>(
      duck::ExpressionType::OPERATOR_COALESCE, cast.return_type);
  same->children.push_back(std::move(operand));
  same->children.push_back(
      duck::make_uniq<duck::BoundConstantExpression>(duck::Value(same->return_type)));
  operand = std::move(same);
}

void Mend(duck::ClientContext& context, duck::Expression& expression) {
  static const std::set<std::string> kJsonMakers = {"to_json",       "json_quote",  "row_to_json",
                                                    "array_to_json", "json_object", "json_array"};
  duck::ExpressionIterator::EnumerateChildren(expression, [&](Expression& child) {
    Mend(context, *child);
    if (expression.type != duck::ExpressionType::OPERATOR_COALESCE) HideTryCast(child);
  });
  if (expression.type != duck::ExpressionType::BOUND_FUNCTION) return;
  auto& call = expression.Cast<duck::BoundFunctionExpression>();
  MendElement(call);
  if (!kJsonMakers.contains(call.function.name)) return;
  // The keys of json_object stay text.
  const size_t step = call.function.name == "json_object" ? 2 : 1;
  for (size_t i = step - 1; i < call.children.size(); i += step)
    MendJsonArgument(context, call.children[i]);
}

}  // namespace

void MendExpressions(duck::ClientContext& context, duck::LogicalOperator& plan) {
  for (const auto& child : plan.children) MendExpressions(context, *child);
  duck::LogicalOperatorVisitor::EnumerateExpressions(
      plan, [&](Expression* each) { Mend(context, **each); });
}

void RefuseVariantOrder(duck::LogicalOperator& plan) {
  for (const auto& child : plan.children) RefuseVariantOrder(*child);
  const auto check = [](const duck::Expression& key) {
    if (IsVariant(key.return_type))
      Fail(kInvalid, "variants have no order; cast first, as in payload.total::DOUBLE");
  };
  if (plan.type == Kind::LOGICAL_ORDER_BY) {
    for (const auto& order : plan.Cast<duck::LogicalOrder>().orders) check(*order.expression);
  }
  for (const Expression& each : plan.expressions) {
    if (each->GetExpressionClass() == duck::ExpressionClass::BOUND_WINDOW) {
      for (const auto& order : each->Cast<duck::BoundWindowExpression>().orders)
        check(*order.expression);
    } else if (each->type == duck::ExpressionType::BOUND_AGGREGATE) {
      const auto& call = each->Cast<duck::BoundAggregateExpression>();
      const std::string& name = call.function.name;
      if (name == "min" || name == "max" || name == "median") check(*call.children[0]);
      if (name.starts_with("arg_m") || name.ends_with("_by")) check(*call.children[1]);
    }
  }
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
