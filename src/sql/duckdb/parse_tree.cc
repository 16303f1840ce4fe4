#include "sql/duckdb/parse_tree.h"

#include <duckdb/function/scalar_macro_function.hpp>
#include <duckdb/function/table_macro_function.hpp>
#include <duckdb/parser/expression/subquery_expression.hpp>
#include <duckdb/parser/parsed_data/create_index_info.hpp>
#include <duckdb/parser/parsed_data/create_macro_info.hpp>
#include <duckdb/parser/parsed_data/create_table_info.hpp>
#include <duckdb/parser/parsed_data/create_type_info.hpp>
#include <duckdb/parser/parsed_data/create_view_info.hpp>
#include <duckdb/parser/parsed_expression_iterator.hpp>
#include <duckdb/parser/query_node/list.hpp>
#include <duckdb/parser/statement/list.hpp>
#include <duckdb/parser/statement/merge_into_statement.hpp>
#include <duckdb/parser/tableref/list.hpp>

namespace calve::sql {
namespace {

// DuckDB's own iterator passes over subqueries and DESCRIBE, and knows only queries.
class Walker {
 public:
  TreeParts parts;

  void Visit(duck::SQLStatement& statement) {
    using enum duck::StatementType;
    switch (statement.type) {
      case SELECT_STATEMENT:
        return Visit(statement.Cast<duck::SelectStatement>().node);
      case INSERT_STATEMENT: {
        auto& insert = statement.Cast<duck::InsertStatement>();
        parts.tables.push_back({insert.catalog, insert.schema, insert.table});
        return Within(insert.cte_map, insert.table_ref, insert.select_statement,
                      insert.on_conflict_info, insert.returning_list);
      }
      case UPDATE_STATEMENT: {
        auto& update = statement.Cast<duck::UpdateStatement>();
        return Within(update.cte_map, update.table, update.from_table, update.set_info,
                      update.returning_list);
      }
      case DELETE_STATEMENT: {
        auto& deletion = statement.Cast<duck::DeleteStatement>();
        return Within(deletion.cte_map, deletion.table, deletion.using_clauses, deletion.condition,
                      deletion.returning_list);
      }
      case MERGE_INTO_STATEMENT: {
        auto& merge = statement.Cast<duck::MergeIntoStatement>();
        return Within(merge.cte_map, merge.target, merge.source, merge.join_condition,
                      merge.actions, merge.returning_list);
      }
      case COPY_STATEMENT: {
        duck::CopyInfo& copy = *statement.Cast<duck::CopyStatement>().info;
        if (!copy.table.empty()) parts.tables.push_back({copy.catalog, copy.schema, copy.table});
        return Visit(copy.select_statement);
      }
      case ALTER_STATEMENT: {
        duck::AlterInfo& alter = *statement.Cast<duck::AlterStatement>().info;
        if (alter.type != duck::AlterType::ALTER_DATABASE)
          parts.tables.push_back({alter.catalog, alter.schema, alter.name});
        return;
      }
      case CREATE_STATEMENT:
        return Visit(statement.Cast<duck::CreateStatement>().info);
      case SET_STATEMENT:
        if (statement.Cast<duck::SetStatement>().set_type == duck::SetType::SET)
          Visit(statement.Cast<duck::SetVariableStatement>().value);
        return;
      case CALL_STATEMENT:
        return Visit(statement.Cast<duck::CallStatement>().function);
      case EXPLAIN_STATEMENT:
        return Visit(statement.Cast<duck::ExplainStatement>().stmt);
      case PREPARE_STATEMENT:
        return Visit(statement.Cast<duck::PrepareStatement>().statement);
      default:
        return;
    }
  }

 private:
  template <class T>
  void Visit(duck::unique_ptr<T>& part) {
    if (part) Visit(*part);
  }

  template <class T>
  void Visit(duck::vector<T>& list) {
    for (T& item : list) Visit(item);
  }

  template <class Key, class T>
  void Visit(std::map<Key, T>& map) {
    for (auto& [key, item] : map) Visit(item);
  }

  void VisitAll(auto&... all) { (Visit(all), ...); }

  // Visits the expressions of a WITH clause, each of which sees the earlier ones, and then the
  // rest.
  void Within(duck::CommonTableExpressionMap& with, auto&... rest) {
    const size_t outer = visible_.size();
    for (auto& [name, definition] : with.map) {
      Visit(definition->query);
      visible_.push_back(Lower(name));
    }
    VisitAll(rest...);
    visible_.resize(outer);
  }

  void Visit(duck::UpdateSetInfo& set) { VisitAll(set.condition, set.expressions); }
  void Visit(duck::OnConflictInfo& conflict) { VisitAll(conflict.condition, conflict.set_info); }
  void Visit(duck::MergeIntoAction& action) {
    VisitAll(action.condition, action.update_info, action.expressions);
  }
  void Visit(duck::PivotColumn& pivot) { VisitAll(pivot.pivot_expressions, pivot.subquery); }

  void Visit(duck::CreateInfo& info) {
    using enum duck::CatalogType;
    if (info.type == TABLE_ENTRY) Visit(info.Cast<duck::CreateTableInfo>().query);
    if (info.type == VIEW_ENTRY) Visit(info.Cast<duck::CreateViewInfo>().query);
    if (info.type == INDEX_ENTRY)
      parts.tables.push_back({info.catalog, info.schema, info.Cast<duck::CreateIndexInfo>().table});
    if (info.type == TYPE_ENTRY) Visit(info.Cast<duck::CreateTypeInfo>().query);
    if (info.type == MACRO_ENTRY || info.type == TABLE_MACRO_ENTRY)
      Visit(info.Cast<duck::CreateMacroInfo>().macros);
  }

  void Visit(duck::MacroFunction& macro) {
    if (macro.type == duck::MacroType::TABLE_MACRO)
      return Visit(macro.Cast<duck::TableMacroFunction>().query_node);
    Visit(macro.Cast<duck::ScalarMacroFunction>().expression);
  }

  // The rest of a query, after its WITH clause.
  struct Body {
    duck::QueryNode& node;
  };

  void Visit(duck::QueryNode& node) {
    Body body{node};
    Within(node.cte_map, body);
  }

  void Visit(Body body) {
    duck::QueryNode& node = body.node;
    duck::ParsedExpressionIterator::EnumerateQueryNodeModifiers(
        node, [&](duck::unique_ptr<duck::ParsedExpression>& part) { Visit(part); });
    if (node.type == duck::QueryNodeType::SELECT_NODE) {
      auto& select = node.Cast<duck::SelectNode>();
      VisitAll(select.from_table, select.select_list, select.where_clause,
               select.groups.group_expressions, select.having, select.qualify);
    } else if (node.type == duck::QueryNodeType::SET_OPERATION_NODE) {
      Visit(node.Cast<duck::SetOperationNode>().children);
    } else if (node.type == duck::QueryNodeType::RECURSIVE_CTE_NODE) {
      auto& recursion = node.Cast<duck::RecursiveCTENode>();
      Visit(recursion.left);
      visible_.push_back(Lower(recursion.ctename));
      Visit(recursion.right);
    }
  }

  void Visit(duck::TableRef& reference) {
    using enum duck::TableReferenceType;
    parts.references.push_back(&reference);
    if (reference.type == BASE_TABLE) {
      auto& table = reference.Cast<duck::BaseTableRef>();
      const bool may_be_own = table.schema_name.empty() || table.schema_name == "recurring";
      if (!may_be_own || std::ranges::count(visible_, Lower(table.table_name)) == 0)
        parts.tables.push_back(
            {table.catalog_name, table.schema_name, table.table_name, &reference});
    } else if (reference.type == JOIN) {
      auto& join = reference.Cast<duck::JoinRef>();
      VisitAll(join.left, join.right, join.condition);
    } else if (reference.type == PIVOT) {
      auto& pivot = reference.Cast<duck::PivotRef>();
      VisitAll(pivot.source, pivot.aggregates, pivot.pivots);
    } else if (reference.type == SUBQUERY) {
      Visit(reference.Cast<duck::SubqueryRef>().subquery);
    } else if (reference.type == TABLE_FUNCTION) {
      Visit(reference.Cast<duck::TableFunctionRef>().function);
    } else if (reference.type == EXPRESSION_LIST) {
      Visit(reference.Cast<duck::ExpressionListRef>().values);
    } else if (reference.type == SHOW_REF) {
      Visit(reference.Cast<duck::ShowRef>().query);
    }
  }

  void Visit(duck::ParsedExpression& expression) {
    parts.expressions.push_back(&expression);
    if (expression.type == duck::ExpressionType::SUBQUERY)
      Visit(expression.Cast<duck::SubqueryExpression>().subquery);
    duck::ParsedExpressionIterator::EnumerateChildren(
        expression, [&](duck::unique_ptr<duck::ParsedExpression>& child) { Visit(child); });
  }

  Strings visible_;  // The names of the common table expressions in scope, in lower case.
};

}  // namespace

TreeParts PartsOf(duck::SQLStatement& statement) {
  Walker walker;
  walker.Visit(statement);
  return std::move(walker.parts);
}

}  // namespace calve::sql
