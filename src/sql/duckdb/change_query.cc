#include "sql/duckdb/change_query.h"

#include <duckdb/catalog/catalog_entry/table_catalog_entry.hpp>
#include <duckdb/function/function_binder.hpp>
#include <duckdb/planner/binder.hpp>
#include <duckdb/planner/expression/list.hpp>
#include <duckdb/planner/expression_iterator.hpp>
#include <duckdb/planner/operator/list.hpp>
#include <duckdb/planner/operator/logical_merge_into.hpp>
#include <duckdb/transaction/meta_transaction.hpp>

#include "sql/duckdb/scan.h"
#include "sql/duckdb/table_entry.h"

namespace calve::sql {
namespace {

using duck::idx_t;
using duck::LogicalType;
using duck::make_uniq;
using Kind = duck::LogicalOperatorType;
using Plan = duck::unique_ptr<duck::LogicalOperator>;
using Expression = duck::unique_ptr<duck::Expression>;
using Expressions = duck::vector<Expression>;
using When = duck::MergeActionCondition;

Expression Constant(duck::Value value) {
  return make_uniq<duck::BoundConstantExpression>(std::move(value));
}
Expression Number(int number) { return Constant(duck::Value::INTEGER(number)); }

Expression ReferenceTo(const duck::LogicalProjection& projection, idx_t position) {
  return make_uniq<duck::BoundColumnRefExpression>(
      projection.expressions.at(position)->return_type,
      duck::ColumnBinding(projection.table_index, position));
}

// Adds a column to the projection, and returns a reference to it.
Expression Add(duck::LogicalProjection& projection, Expression value) {
  projection.expressions.push_back(std::move(value));
  return ReferenceTo(projection, projection.expressions.size() - 1);
}

Expression NullTest(Expression value) {
  auto test = make_uniq<duck::BoundOperatorExpression>(duck::ExpressionType::OPERATOR_IS_NULL,
                                                       LogicalType::BOOLEAN);
  test->children.push_back(std::move(value));
  return test;
}

Expression If(Expression condition, Expression then, Expression otherwise) {
  return make_uniq<duck::BoundCaseExpression>(std::move(condition), std::move(then),
                                              std::move(otherwise));
}

void ForEachOperator(duck::LogicalOperator& op,
                     const std::function<void(duck::LogicalOperator&)>& visit) {
  visit(op);
  for (const Plan& child : op.children) ForEachOperator(*child, visit);
}

// One thing that the statement may do to a row. Its expressions are over `Rewriter::input_`.
struct Clause {
  When when = When::WHEN_MATCHED;
  Expression condition;
  RowAction action = kNoAction;
  Expressions values;  // One for each column of the table, or none.
  Expression error;    // The message of THEN ERROR.
};

// Every statement is treated as a MERGE: a projection gives the input rows, the next chooses each
// row's clause, and the last computes that clause's values.
class Rewriter {
 public:
  Rewriter(duck::Binder& binder, duck::TableCatalogEntry& table, bool returns)
      : binder_(binder), table_(table), types_(table.GetTypes()), returns_(returns) {}

  RowStatement statement;

  void TakeInsert(duck::LogicalInsert& insert) {
    input_ = Project(std::move(insert.children[0]));
    const auto bindings = input_->children[0]->GetColumnBindings();
    Expressions given;
    for (const LogicalType& type : insert.expected_types)
      given.push_back(
          Add(*input_, make_uniq<duck::BoundColumnRefExpression>(type, bindings.at(given.size()))));
    clauses_.push_back(
        {.when = When::WHEN_NOT_MATCHED_BY_TARGET,
         .action = kInsertRow,
         .values = Inserted(std::move(given), insert.column_index_map, insert.bound_defaults)});
    if (input_->expressions.empty()) Add(*input_, Number(0));
  }

  void TakeUpdate(duck::LogicalUpdate& update) {
    input_ = duck::unique_ptr_cast<duck::LogicalOperator, duck::LogicalProjection>(
        std::move(update.children[0]));
    address_ = input_->expressions.size() - table_.GetRowIdColumns().size();
    clauses_.push_back(
        {.action = kUpdateRow,
         .values = Updated(update.columns, update.expressions, update.bound_defaults)});
    statement.mode_property = "write.update.mode";
    statement.refuses_second_match = true;
  }

  void TakeDelete(duck::LogicalDelete& deletion) {
    input_ = Project(std::move(deletion.children[0]));
    input_->expressions = std::move(deletion.expressions);
    address_ = 0;
    clauses_.push_back({.action = kDeleteRow, .values = Deleted()});
    statement.mode_property = "write.delete.mode";
  }

  void TakeMerge(duck::LogicalMergeInto& merge) {
    input_ = duck::unique_ptr_cast<duck::LogicalOperator, duck::LogicalProjection>(
        std::move(merge.children[0]));
    address_ = merge.row_id_start;
    is_merge_ = true;
    source_marker_ = merge.source_marker;
    statement.mode_property = "write.merge.mode";
    for (auto& [when, actions] : merge.actions) {
      for (const auto& action : actions) {
        Clause& clause = clauses_.emplace_back(when, std::move(action->condition));
        using enum duck::MergeActionType;
        if (action->action_type == MERGE_INSERT) {
          clause.action = kInsertRow;
          clause.values = Inserted(std::move(action->expressions), action->column_index_map,
                                   merge.bound_defaults);
        } else if (action->action_type == MERGE_UPDATE) {
          clause.action = kUpdateRow;
          clause.values = Updated(action->columns, action->expressions, merge.bound_defaults);
        } else if (action->action_type == MERGE_DELETE) {
          clause.action = kDeleteRow;
          clause.values = Deleted();
        } else if (action->action_type == MERGE_ERROR) {
          clause.error = Constant("a row meets a clause of the MERGE that ends in THEN ERROR");
          if (!action->expressions.empty()) {
            Expression given = std::move(action->expressions[0]);
            Expression is_null = NullTest(given->Copy());
            clause.error = If(std::move(is_null), std::move(clause.error), std::move(given));
          }
        }
        if (when == When::WHEN_MATCHED && clause.action != kNoAction)
          statement.refuses_second_match = true;
      }
    }
  }

  // Returns a projection whose first columns are those that RETURNING expects, and adds the change
  // query's columns, in terms of that projection, to `columns`.
  Plan Finish(idx_t table_index, Expressions& columns) {
    for (const Clause& clause : clauses_) {
      if (clause.action != kNoAction) statement.actions.insert(clause.action);
    }
    if (statement.actions.empty()) statement.actions = {kDeleteRow};
    const idx_t input_columns = input_->expressions.size();
    const idx_t input_index = input_->table_index;
    Expression choice = Choice();
    Expression is_matched = IsMatched();
    Expressions passed;
    for (idx_t i = 0; i < input_columns; ++i) passed.push_back(ReferenceTo(*input_, i));
    auto choosing = Project(std::move(input_));
    choosing->expressions = std::move(passed);
    choice_ = Add(*choosing, std::move(choice));
    const Expression matched = Add(*choosing, std::move(is_matched));

    auto result = make_uniq<duck::LogicalProjection>(table_index, Expressions());
    Expressions values;
    for (size_t c = 0; c < types_.size(); ++c) {
      values.push_back(Add(*result, ByClause(types_[c], [&](const Clause& clause) {
        return clause.values.empty() ? nullptr : clause.values[c]->Copy();
      })));
    }
    Add(*result, ByClause(LogicalType::VARCHAR, [](const Clause& clause) {
      return Constant(std::array{"", "INSERT", "UPDATE", "DELETE"}.at(clause.action));
    }));
    Expression code = If(matched->Copy(), ActionPlus(kMatched), ActionPlus(0));
    columns.push_back(Add(*result, code->Copy()));
    columns.push_back(Add(*result, address_ ? ReferenceTo(*choosing, *address_)
                                            : Constant(duck::Value(LogicalType::BIGINT))));
    if (statement.has_values()) std::ranges::move(values, std::back_inserter(columns));
    if (statement.actions.contains(kUpdateRow) && table_.GetRowIdColumns().size() > 1)
      columns.push_back(Add(*result, ReferenceTo(*choosing, *address_ + 1)));

    auto acting = make_uniq<duck::LogicalFilter>(make_uniq<duck::BoundComparisonExpression>(
        duck::ExpressionType::COMPARE_NOTEQUAL, std::move(code), Number(kNoAction)));
    for (Expression& expression : result->expressions) {
      duck::ExpressionIterator::VisitExpressionMutable<duck::BoundColumnRefExpression>(
          expression, [&](auto& reference, auto&) {
            if (reference.binding.table_index == input_index)
              reference.binding.table_index = choosing->table_index;
          });
    }
    acting->AddChild(std::move(choosing));
    result->AddChild(std::move(acting));
    return result;
  }

 private:
  duck::unique_ptr<duck::LogicalProjection> Project(Plan child) const {
    auto projection =
        make_uniq<duck::LogicalProjection>(binder_.GenerateTableIndex(), Expressions());
    projection->AddChild(std::move(child));
    return projection;
  }

  // `positions` says where each column is among the given values. If it is empty, all are in order.
  Expressions Inserted(Expressions given, const duck::physical_index_vector_t<idx_t>& positions,
                       const Expressions& defaults) const {
    Expressions values;
    for (size_t c = 0; c < types_.size(); ++c) {
      const idx_t position = positions.empty() ? c : positions[duck::PhysicalIndex(c)];
      values.push_back(position == duck::DConstants::INVALID_INDEX ? defaults[c]->Copy()
                                                                   : std::move(given[position]));
    }
    return values;
  }

  // The table's entry has made DuckDB assign every column.
  Expressions Updated(const duck::vector<duck::PhysicalIndex>& columns, Expressions& given,
                      const Expressions& defaults) const {
    Expressions values(types_.size());
    for (size_t i = 0; i < columns.size(); ++i) {
      const idx_t c = columns[i].index;
      values[c] = given[i]->type == duck::ExpressionType::VALUE_DEFAULT ? defaults[c]->Copy()
                                                                        : std::move(given[i]);
    }
    return values;
  }

  // The values of a deleted row are read only for RETURNING.
  Expressions Deleted() {
    Expressions values;
    if (!returns_) return values;
    const idx_t target =
        input_->expressions[*address_]->Cast<duck::BoundColumnRefExpression>().binding.table_index;
    ForEachOperator(*input_, [&](duck::LogicalOperator& op) {
      if (op.type != Kind::LOGICAL_GET || op.Cast<duck::LogicalGet>().table_index != target) return;
      auto& get = op.Cast<duck::LogicalGet>();
      for (const LogicalType& type : types_) {
        get.AddColumnId(values.size());
        values.push_back(
            Add(*input_, make_uniq<duck::BoundColumnRefExpression>(
                             type, duck::ColumnBinding(target, get.GetColumnIds().size() - 1))));
      }
    });
    return values;
  }

  // Gives the number of the row's clause among those for `when`, or -1.
  Expression FirstThatHolds(When when) const {
    Expression choice = Number(-1);
    for (int i = static_cast<int>(clauses_.size()) - 1; i >= 0; --i) {
      const Clause& clause = clauses_[i];
      if (clause.when != when) continue;
      Expression own = clause.error ? Raise(clause.error->Copy()) : Number(i);
      choice = clause.condition ? If(clause.condition->Copy(), std::move(own), std::move(choice))
                                : std::move(own);
    }
    return choice;
  }

  Expression Raise(Expression message) const {
    Expressions arguments;
    arguments.push_back(std::move(message));
    duck::ErrorData error;
    Expression call = duck::FunctionBinder(binder_).BindScalarFunction(DEFAULT_SCHEMA, "error",
                                                                       std::move(arguments), error);
    if (!call) error.Throw();
    return duck::BoundCastExpression::AddCastToType(binder_.context, std::move(call),
                                                    LogicalType::INTEGER);
  }

  // Gives one of three values, by which sides of the join the row has.
  Expression BySides(const std::function<Expression(When)>& value) const {
    if (!address_) return value(When::WHEN_NOT_MATCHED_BY_TARGET);
    if (!is_merge_) return value(When::WHEN_MATCHED);
    Expression with_source = If(NullTest(ReferenceTo(*input_, *address_)),
                                value(When::WHEN_NOT_MATCHED_BY_TARGET), value(When::WHEN_MATCHED));
    if (!source_marker_.IsValid()) return with_source;
    return If(NullTest(ReferenceTo(*input_, source_marker_.GetIndex())),
              value(When::WHEN_NOT_MATCHED_BY_SOURCE), std::move(with_source));
  }

  Expression Choice() const { return BySides(std::bind_front(&Rewriter::FirstThatHolds, this)); }
  Expression IsMatched() const {
    return BySides(
        [](When when) { return Constant(duck::Value::BOOLEAN(when == When::WHEN_MATCHED)); });
  }

  // Gives the value of the row's clause. That is `otherwise` or null for a clause that gives none.
  Expression ByClause(const LogicalType& type,
                      const std::function<Expression(const Clause&)>& value,
                      Expression otherwise = nullptr) const {
    Expression result = otherwise ? std::move(otherwise) : Constant(duck::Value(type));
    for (int i = 0; i < std::ssize(clauses_); ++i) {
      Expression own = value(clauses_[i]);
      if (!own) continue;
      if (!is_merge_) return own;
      result = If(make_uniq<duck::BoundComparisonExpression>(duck::ExpressionType::COMPARE_EQUAL,
                                                             choice_->Copy(), Number(i)),
                  std::move(own), std::move(result));
    }
    return result;
  }

  Expression ActionPlus(int offset) const {
    return ByClause(
        LogicalType::INTEGER, [&](const Clause& clause) { return Number(clause.action + offset); },
        Number(kNoAction + offset));
  }

  duck::Binder& binder_;
  duck::TableCatalogEntry& table_;
  const duck::vector<LogicalType> types_;
  const bool returns_;
  bool is_merge_ = false;
  duck::unique_ptr<duck::LogicalProjection> input_;
  // The input's columns with the target row's address, followed by its id, and with a value that is
  // null if the source has no row.
  std::optional<idx_t> address_;
  duck::optional_idx source_marker_;
  std::deque<Clause> clauses_;
  Expression choice_;
};

// DuckDB would turn an instant into the session's wall clock, which the column takes for UTC.
void RefuseLocalClock(duck::ClientContext& context, const Fields& columns,
                      duck::LogicalOperator& plan) {
  const Type row = StructOf(columns);
  const std::string zone = context.GetClientProperties().time_zone;
  if (ReplaceType(row, TypeId::kTimestampTzNs, TypeId::kTimestampNs) == row ||
      zone.ends_with("UTC"))
    return;
  ForEachOperator(plan, [&](duck::LogicalOperator& op) {
    duck::LogicalOperatorVisitor::EnumerateExpressions(op, [&](Expression* root) {
      duck::ExpressionIterator::EnumerateExpression(*root, [&](duck::Expression& part) {
        if (part.type == duck::ExpressionType::OPERATOR_CAST &&
            Contains(part.Cast<duck::BoundCastExpression>().child->return_type.ToString(),
                     "TIMESTAMP WITH TIME ZONE"))
          Fail(kUnsupported,
               "a timestamptz_ns column is in UTC in SQL; first run SET TimeZone = 'UTC'");
      });
    });
  });
}

struct Target {
  duck::TableCatalogEntry& table;
  bool returns;
  idx_t table_index;  // By which RETURNING refers to the rows.
};

std::optional<Target> TargetOf(duck::LogicalOperator& op) {
  const auto of = [](auto& change) {
    return Target{change.table, change.return_chunk, change.table_index};
  };
  if (op.type == Kind::LOGICAL_INSERT) return of(op.Cast<duck::LogicalInsert>());
  if (op.type == Kind::LOGICAL_UPDATE) return of(op.Cast<duck::LogicalUpdate>());
  if (op.type == Kind::LOGICAL_DELETE) return of(op.Cast<duck::LogicalDelete>());
  if (op.type == Kind::LOGICAL_MERGE_INTO) return of(op.Cast<duck::LogicalMergeInto>());
  return std::nullopt;
}

void Rewrite(SessionState& state, duck::Binder& binder, duck::BoundStatement& bound) {
  Plan* top = &bound.plan;  // The change, or the projection of its RETURNING.
  const bool is_explained = (*top)->type == Kind::LOGICAL_EXPLAIN;
  if (is_explained) top = (*top)->children.data();
  while ((*top)->type == Kind::LOGICAL_MATERIALIZED_CTE) top = &(*top)->children[1];
  Plan& change = (*top)->type == Kind::LOGICAL_PROJECTION ? (*top)->children[0] : *top;
  const std::optional<Target> target = TargetOf(*change);
  if (!target || target->table.catalog.GetName() != kCatalogName) return;
  if (is_explained &&
      bound.plan->Cast<duck::LogicalExplain>().explain_type == duck::ExplainType::EXPLAIN_ANALYZE)
    Fail(kUnsupported,
         "EXPLAIN ANALYZE does not change a table; use EXPLAIN, or analyze the query alone");
  const Table& table = TableToChange(target->table);
  RefuseLocalClock(binder.context, table.metadata->CurrentSchema().fields, *bound.plan);

  Rewriter rewriter(binder, target->table, target->returns);
  if (change->type == Kind::LOGICAL_INSERT)
    rewriter.TakeInsert(change->Cast<duck::LogicalInsert>());
  if (change->type == Kind::LOGICAL_UPDATE)
    rewriter.TakeUpdate(change->Cast<duck::LogicalUpdate>());
  if (change->type == Kind::LOGICAL_DELETE)
    rewriter.TakeDelete(change->Cast<duck::LogicalDelete>());
  if (change->type == Kind::LOGICAL_MERGE_INTO)
    rewriter.TakeMerge(change->Cast<duck::LogicalMergeInto>());
  const bool scans_target = change->type != Kind::LOGICAL_INSERT;
  Expressions columns;
  Plan rows = rewriter.Finish(target->table_index, columns);
  duck::vector<std::string> names(columns.size(), kActionColumn);
  if (target->returns) {
    names.insert(names.end(), bound.names.begin(), bound.names.end());
    rewriter.statement.returned_columns = (*top)->expressions.size();
    std::ranges::move((*top)->expressions, std::back_inserter(columns));
  }
  duck::vector<LogicalType> types;
  for (const Expression& column : columns) types.push_back(column->return_type);
  *top = make_uniq<duck::LogicalProjection>(binder.GenerateTableIndex(), std::move(columns));
  (*top)->AddChild(std::move(rows));
  if (is_explained) return;

  duck::timestamp_t& now = duck::MetaTransaction::Get(binder.context).start_timestamp;
  state.statement.started = now = state.statement.started.value_or(now);
  int scans = 0;
  bool is_repeatable = !state.statement.reads_metadata;
  ForEachOperator(*bound.plan, [&](duck::LogicalOperator& op) {
    // error() counts as volatile too. A run on only the new files would raise THEN ERROR wrongly.
    duck::LogicalOperatorVisitor::EnumerateExpressions(
        op, [&](Expression* root) { is_repeatable = is_repeatable && !(*root)->IsVolatile(); });
    is_repeatable = is_repeatable && op.type != Kind::LOGICAL_SAMPLE;
    const BoundScan* scan = TableScanOf(op);
    scans += scan != nullptr && scan->relation->scan->table().metadata->uuid == table.metadata->uuid
                 ? 1
                 : 0;
  });
  RowStatement& statement = state.statement.change.emplace(std::move(rewriter.statement));
  statement.target = state.AddressOf(table.name);
  statement.goes_row_by_row = scans_target && scans == 1 && is_repeatable;
  bound.names = std::move(names);
  bound.types = std::move(types);
  duck::StatementProperties& properties = binder.GetStatementProperties();
  properties.return_type = duck::StatementReturnType::QUERY_RESULT;
  properties.output_type = duck::QueryResultOutputType::ALLOW_STREAMING;
  properties.always_require_rebind = true;
}

}  // namespace

duck::PlannerExtension ChangeQueryPlanner() {
  duck::PlannerExtension extension;
  extension.post_bind_function = [](duck::PlannerExtensionInput& input,
                                    duck::BoundStatement& bound) {
    // A transaction may change only one of DuckDB's databases, which should be the scratch one.
    input.binder.GetStatementProperties().modified_databases.erase(kCatalogName);
    SessionState& state = SessionState::Of(input.context);
    state.database.Guard([&] { Rewrite(state, input.binder, bound); });
  };
  return extension;
}

}  // namespace calve::sql
