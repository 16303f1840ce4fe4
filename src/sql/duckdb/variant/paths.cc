#include "sql/duckdb/variant/paths.h"

#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/function/scalar/variant_utils.hpp>
#include <duckdb/planner/expression/list.hpp>
#include <duckdb/planner/expression_iterator.hpp>
#include <duckdb/planner/logical_operator_visitor.hpp>
#include <duckdb/planner/operator/logical_projection.hpp>

#include "columns/column.h"
#include "sql/duckdb/functions.h"
#include "sql/duckdb/scan.h"
#include "sql/duckdb/variant/vectors.h"
#include "sql/duckdb/vectors.h"

namespace calve::sql {
namespace {

using Expression = duck::unique_ptr<duck::Expression>;
using Kind = duck::ExpressionType;

duck::BoundFunctionExpression* CallOf(duck::Expression& expression, std::string_view name) {
  auto* call = expression.type == Kind::BOUND_FUNCTION
                   ? &expression.Cast<duck::BoundFunctionExpression>()
                   : nullptr;
  return call != nullptr && call->function.name == name ? call : nullptr;
}

// A chain of keys, from a variant column of a table.
struct Path {
  duck::ColumnBinding column;
  Strings keys;
};

class Pusher {
 public:
  explicit Pusher(duck::ClientContext& context) : context_(context) {}

  void Visit(duck::LogicalOperator& op) {
    for (const auto& child : op.children) Visit(*child);
    // Other operators have fixed columns, or copy them by their position.
    using enum duck::LogicalOperatorType;
    if (op.type == LOGICAL_PROJECTION || op.type == LOGICAL_FILTER ||
        op.type == LOGICAL_COMPARISON_JOIN || op.type == LOGICAL_AGGREGATE_AND_GROUP_BY ||
        op.type == LOGICAL_WINDOW || op.type == LOGICAL_UNNEST)
      duck::LogicalOperatorVisitor::EnumerateExpressions(op,
                                                         [&](Expression* each) { Rewrite(*each); });
    if (op.type == LOGICAL_PROJECTION || TableScanOf(op) != nullptr)
      sources_[op.GetTableIndex()[0]] = &op;
  }

 private:
  // Returns the table's variant column that reaches a binding unchanged, or nullptr.
  const Field* VariantAt(const duck::ColumnBinding& binding) const {
    const auto source = sources_.find(binding.table_index);
    if (source == sources_.end()) return nullptr;
    if (const BoundScan* scan = TableScanOf(*source->second)) {
      const auto& ids = source->second->Cast<duck::LogicalGet>().GetColumnIds();
      const Field* column =
          ColumnAt(*scan->relation, ids.at(binding.column_index).GetPrimaryIndex());
      return column != nullptr && column->type.id == TypeId::kVariant ? column : nullptr;
    }
    const auto passed = BindingOf(*source->second->expressions.at(binding.column_index));
    return passed ? VariantAt(*passed) : nullptr;
  }

  static std::optional<duck::ColumnBinding> BindingOf(const duck::Expression& expression) {
    if (expression.type != Kind::BOUND_COLUMN_REF) return std::nullopt;
    const auto& reference = expression.Cast<duck::BoundColumnRefExpression>();
    return reference.depth == 0 ? std::optional(reference.binding) : std::nullopt;
  }

  std::optional<Path> PathOf(duck::Expression& expression) const {
    if (const auto binding = BindingOf(expression)) {
      const Field* column = VariantAt(*binding);
      if (column == nullptr) return std::nullopt;
      return Path{*binding, column->path.value_or(VariantPath()).keys};
    }
    duck::BoundFunctionExpression* call = CallOf(expression, "variant_extract");
    if (call == nullptr) return std::nullopt;
    const duck::VariantPathComponent& step =
        call->bind_info->Cast<duck::VariantExtractBindData>().component;
    std::optional<Path> path = step.lookup_mode == duck::VariantChildLookupMode::BY_KEY
                                   ? PathOf(*call->children[0])
                                   : std::nullopt;
    if (path) path->keys.push_back(step.key);
    return path;
  }

  // Adds the field to the scan, and to each projection up to the binding.
  Expression Expose(const duck::ColumnBinding& binding, const Field& field) {
    duck::LogicalOperator& source = *sources_.at(binding.table_index);
    const auto reference = [&](size_t position) {
      return duck::make_uniq<duck::BoundColumnRefExpression>(
          field.name, ToDuckDb(field.type), duck::ColumnBinding(binding.table_index, position));
    };
    BoundScan* scan = TableScanOf(source);
    if (scan == nullptr) {
      source.expressions.push_back(
          Expose(BindingOf(*source.expressions[binding.column_index]).value(), field));
      return reference(source.expressions.size() - 1);
    }
    Relation& relation = *scan->relation;
    const size_t position = std::ranges::find(relation.columns, field) - relation.columns.begin();
    if (position == relation.columns.size()) relation.Hide(field, field.name);
    auto& get = source.Cast<duck::LogicalGet>();
    get.virtual_columns = HiddenColumnsOf(relation);
    const duck::ColumnIndex id(duck::VIRTUAL_COLUMN_START + position);
    const size_t at = std::ranges::find(get.GetColumnIds(), id) - get.GetColumnIds().begin();
    if (at == get.GetColumnIds().size()) get.AddColumnId(id.GetPrimaryIndex());
    return reference(at);
  }

  Expression ColumnFor(const Path& path, TypeId type, TypeId except = TypeId::kUnknown) {
    const int id = VariantAt(path.column)->id;
    return Expose(path.column, {.id = id,
                                .name = Join(path.keys, "."),
                                .type = Primitive(type),
                                .path = {{path.keys, except}}});
  }

  std::optional<Path> InnerPathOf(duck::Expression& expression) const {
    std::optional<Path> path = PathOf(expression);
    return path && !path->keys.empty() ? path : std::nullopt;
  }

  bool RewriteCast(Expression& expression) {
    auto& cast = expression->Cast<duck::BoundCastExpression>();
    const duck::LogicalType target = cast.return_type;
    const bool is_narrow = target == duck::LogicalType::INTEGER ||
                           target == duck::LogicalType::SMALLINT ||
                           target == duck::LogicalType::TINYINT;
    const auto* type = std::ranges::find_if(kPathTypes, [&](TypeId id) {
      return is_narrow ? id == TypeId::kLong : target == ToDuckDb(Primitive(id));
    });
    const std::optional<Path> path = InnerPathOf(*cast.child);
    if (!path || type == kPathTypes.end() || !duck::StringType::GetCollation(target).empty())
      return false;
    duck::vector<Expression> parts;
    parts.push_back(ColumnFor(*path, *type));
    parts.push_back(ColumnFor(*path, TypeId::kVariant, *type));
    const duck::LogicalType own = parts[0]->return_type;
    auto call = duck::make_uniq<duck::BoundFunctionExpression>(own, FieldCast(own, cast.try_cast),
                                                               std::move(parts), nullptr);
    expression =
        duck::BoundCastExpression::AddCastToType(context_, std::move(call), target, cast.try_cast);
    return true;
  }

  // DuckDB compares variants by their normalized form.
  bool RewriteComparison(Expression& expression) {
    auto& comparison = expression->Cast<duck::BoundComparisonExpression>();
    const bool is_mirrored = comparison.left->IsFoldable();
    duck::Expression& other = is_mirrored ? *comparison.left : *comparison.right;
    auto* normalized =
        CallOf(is_mirrored ? *comparison.right : *comparison.left, "variant_normalize");
    const std::optional<Path> path =
        normalized != nullptr ? InnerPathOf(*normalized->children[0]) : std::nullopt;
    duck::Value constant;
    if (!path || !other.IsFoldable() ||
        !duck::ExpressionExecutor::TryEvaluateScalar(context_, other, constant) ||
        constant.IsNull())
      return false;
    const Value bytes = ExportVariant(constant);
    const JoinedVariant given(std::get<std::string>(bytes));
    const TypeId id = given.value.type_id();
    if (id != TypeId::kBoolean && id != TypeId::kLong && id != TypeId::kString) return false;
    const auto [value, type] = given.value.ToValue();
    auto either = duck::make_uniq<duck::BoundOperatorExpression>(Kind::OPERATOR_COALESCE,
                                                                 duck::LogicalType::BOOLEAN);
    either->children.push_back(duck::make_uniq<duck::BoundComparisonExpression>(
        is_mirrored ? duck::FlipComparisonExpression(comparison.type) : comparison.type,
        ColumnFor(*path, id),
        duck::make_uniq<duck::BoundConstantExpression>(
            ToDuckDb(columns::ColumnOf(value, type), type))));
    normalized->children[0] = ColumnFor(*path, TypeId::kVariant, id);
    either->children.push_back(std::move(expression));
    expression = std::move(either);
    return true;
  }

  void Rewrite(Expression& expression) {
    const Kind kind = expression->type;
    if (kind == Kind::OPERATOR_CAST && RewriteCast(expression)) return;
    if (kind >= Kind::COMPARE_EQUAL && kind <= Kind::COMPARE_GREATERTHANOREQUALTO &&
        RewriteComparison(expression))
      return;
    if (const auto path = kind == Kind::BOUND_FUNCTION ? PathOf(*expression) : std::nullopt) {
      expression = ColumnFor(*path, TypeId::kVariant);
      return;
    }
    duck::ExpressionIterator::EnumerateChildren(*expression,
                                                [&](Expression& child) { Rewrite(child); });
  }

  duck::ClientContext& context_;
  std::map<duck::idx_t, duck::LogicalOperator*> sources_;  // Scans and projections, by table index.
};

}  // namespace

void PushDownVariantPaths(duck::ClientContext& context, duck::LogicalOperator& plan) {
  Pusher(context).Visit(plan);
}

}  // namespace calve::sql
