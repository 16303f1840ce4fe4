#include "sql/duckdb/views.h"

#include <duckdb/catalog/catalog_entry/view_catalog_entry.hpp>
#include <duckdb/parser/expression/cast_expression.hpp>
#include <duckdb/parser/expression/function_expression.hpp>
#include <duckdb/parser/parsed_data/create_view_info.hpp>
#include <duckdb/parser/query_node/select_node.hpp>
#include <duckdb/parser/tableref/pivotref.hpp>
#include <duckdb/parser/tableref/subqueryref.hpp>
#include <duckdb/planner/binder.hpp>

#include "base/tokens.h"
#include "sql/duckdb/catalog.h"
#include "sql/duckdb/names.h"
#include "sql/duckdb/result.h"
#include "sql/duckdb/vectors.h"

namespace calve::sql {
namespace {

using Select = duck::unique_ptr<duck::SelectStatement>;

constexpr const char* kDialect = "duckdb";
constexpr size_t kMostNestedViews = 100;

// DuckDB reports each table and function as it looks it up, also those that a macro or a file's
// name stands for. A table function has not yet run then.
void RefuseOutside(duck::CatalogEntry& entry) {
  static const std::set<std::string> kTableFunctions = {"generate_series", "json_each", "json_tree",
                                                        "range", "unnest"};
  // These tell of the session, or bind a query of their own.
  static const std::set<std::string> kRefused = {
      "current_query", "current_setting",     "getenv",
      "getvariable",   "json_serialize_plan", "write_log"};
  using enum duck::CatalogType;
  if (entry.type == SCHEMA_ENTRY || (entry.type == TYPE_ENTRY && entry.internal)) return;
  const duck::Catalog& catalog = entry.ParentCatalog();
  if (catalog.GetName() == kCatalogName && entry.ParentSchema().name != kOutsideSchema) return;
  const bool reads_rows = entry.type == TABLE_FUNCTION_ENTRY || entry.type == TABLE_MACRO_ENTRY ||
                          entry.type == VIEW_ENTRY;
  if (catalog.IsSystemCatalog() &&
      (reads_rows ? kTableFunctions.contains(entry.name) : !kRefused.contains(entry.name)))
    return;
  Fail(kDenied, "it can read only the catalog's tables and views, so it cannot use '{}'",
       entry.name);
}

// Returns the first part that engines are known or likely to evaluate differently, or "". Division,
// casts, the place of nulls in an order and most functions are among those.
std::string FindUnportable(const std::string& text, const TreeParts& query) {
  static const std::set<std::string> kFunctions = {
      "+",     "-",          "*",     "||",  "~~",  "!~~",    "abs", "avg",
      "count", "count_star", "lower", "max", "min", "nullif", "sum", "upper"};
  if (Contains(text, '\\')) return "a backslash";
  for (const Token& token : Tokenize(text)) {
    if (token.kind == Token::kString && Contains(token.text, '\'')) return "a doubled quote";
    for (const char* word :
         {"limit", "offset", "fetch", "over", "[", "tablesample", "pivot", "unpivot"}) {
      if (token.Is(word)) return token.text;
    }
  }
  for (const duck::ParsedExpression* part : query.expressions) {
    const bool is_call = part->type == duck::ExpressionType::FUNCTION;
    if (is_call &&
        !kFunctions.contains(Lower(part->Cast<duck::FunctionExpression>().function_name)))
      return part->Cast<duck::FunctionExpression>().function_name;
    // DuckDB parses true and DATE '2026-03-01' as casts.
    const bool is_cast = part->type == duck::ExpressionType::OPERATOR_CAST;
    const std::string cast = is_cast ? Lower(part->ToString()) : "";
    if (is_cast &&
        (part->Cast<duck::CastExpression>().child->type != duck::ExpressionType::VALUE_CONSTANT ||
         (!Contains(cast, "boolean") && !Contains(cast, "date"))))
      return part->ToString();
  }
  return "";
}

// Returns the dialect to run, and its text.
std::pair<std::string, std::string> QueryOf(const catalog::View& view) {
  for (const char* dialect : {kDialect, "trino"}) {
    if (view.queries.contains(dialect)) return *view.queries.find(dialect);
  }
  if (view.queries.empty()) Fail(kUnsupported, "it has no SQL");
  // Spark and its relatives put names in backticks, and may put strings in double quotes.
  auto [dialect, text] = std::pair<std::string, std::string>(*view.queries.begin());
  if (Contains(text, '"'))
    Fail(kUnsupported, "it is in the dialect '{}', where \" may start a string", dialect);
  for (const Token& token : Tokenize(text)) {
    if (token.Is("`")) text[token.begin] = '"';
  }
  return {dialect, text};
}

struct BoundView {
  Select query;
  Strings names;
  Types types;
};

BoundView BindView(SessionState& state, const TableName& name, const catalog::View& view) {
  std::set<std::string>& open = state.statement.open_views;
  if (open.size() >= kMostNestedViews || !open.insert(name.ToString()).second)
    Fail(kInvalid, "it reads itself, or lies more than {} views deep", kMostNestedViews);
  const Cleanup close([&] { open.erase(name.ToString()); });
  const auto [dialect, text] = QueryOf(view);
  Select query = duck::CreateViewInfo::ParseSelect(text);
  const TreeParts parts = PartsOf(*query);
  if (const std::string part = dialect == kDialect ? "" : FindUnportable(text, parts);
      !part.empty())
    Fail(kUnsupported,
         "it is in the dialect '{}', where {} may mean something else than in DuckDB's", dialect,
         part);
  for (const duck::TableRef* reference : parts.references) {
    // DuckDB looks such a type up without a report.
    const auto has_enum = [](const duck::PivotColumn& pivot) { return !pivot.pivot_enum.empty(); };
    if (reference->type == duck::TableReferenceType::PIVOT &&
        std::ranges::any_of(reference->Cast<duck::PivotRef>().pivots, has_enum))
      Fail(kDenied,
           "it can read only the catalog's tables and views, so a PIVOT must list its values");
  }
  ResolveInCatalog(state, parts, view.default_namespace);
  const auto binder = duck::Binder::CreateBinder(state.database.context());
  binder->SetCatalogLookupCallback(RefuseOutside);
  const duck::BoundStatement bound = binder->Bind(*query->Copy());
  return {std::move(query), bound.names, bound.types};
}

// Runs `work`, and names the view in its errors.
auto InView(const TableName& name, const auto& work) {
  const auto named = [&](const Error& error) {
    const bool is_named = std::string_view(error.what()).starts_with("view '");
    return is_named ? error
                    : Error(error.kind(), Format("view '{}': {}", name.ToString(), error.what()));
  };
  try {
    return work();
  } catch (const Error& error) {
    throw named(error);
  } catch (const duck::Exception& error) {
    throw named(ToQueryError(error));
  }
}

// Finds the view's columns among the query's, whose tables may have changed since.
Select WithDeclaredColumns(BoundView bound, const catalog::View& view) {
  const std::string recorded = GetText(view.properties, "spark.query-column-names");
  const Strings wanted = recorded.empty() ? NamesOf(view.columns) : Split(recorded, ',');
  Strings items;
  for (const Field& column : view.columns) {
    const std::string own = items.size() < wanted.size() ? wanted[items.size()] : "";
    const auto is_wanted = [&](const std::string& name) {
      return EqualsIgnoringCase(EscapeReserved(name), EscapeReserved(own));
    };
    size_t position = std::ranges::find_if(bound.names, is_wanted) - bound.names.begin();
    const bool is_foreign = !view.queries.contains(kDialect);
    // Engines make up different names for an expression.
    if (std::ranges::count_if(bound.names, is_wanted) != 1) {
      if (!is_foreign || bound.names.size() != view.columns.size())
        Fail(kInvalid, "its query no longer gives the column '{}'; replace the view", column.name);
      position = items.size();
    }
    const bool is_cast =
        is_foreign && column.type.IsNumber() &&
        bound.types[position].id() != duck::LogicalTypeId::VARCHAR &&
        (bound.types[position].id() == duck::LogicalTypeId::HUGEINT || column.type.IsFloating());
    items.push_back(Format("#{}{} AS {}", position + 1,
                           is_cast ? "::" + ToDuckDb(column.type).ToString() : "",
                           Quote(column.name, '"')));
  }
  Select outer = duck::CreateViewInfo::ParseSelect("SELECT " + Join(items, ", "));
  outer->node->Cast<duck::SelectNode>().from_table =
      duck::make_uniq<duck::SubqueryRef>(std::move(bound.query));
  return outer;
}

class ListedView : public duck::ViewCatalogEntry {
 public:
  using ViewCatalogEntry::ViewCatalogEntry;

  void BindView(duck::ClientContext&, duck::BindViewAction) override {}
  std::string ToSQL() const override { return sql; }
};

}  // namespace

duck::unique_ptr<duck::CatalogEntry> ViewEntry(SessionState& state,
                                               duck::SchemaCatalogEntry& schema,
                                               const Named& named) {
  duck::CreateViewInfo info(schema, named.name.name);
  info.query = InView(named.name, [&] {
    return WithDeclaredColumns(BindView(state, named.name, *named.view), *named.view);
  });
  return duck::make_uniq<duck::ViewCatalogEntry>(schema.catalog, schema, info);
}

duck::unique_ptr<duck::CatalogEntry> ListedViewEntry(duck::SchemaCatalogEntry& schema,
                                                     const Named& named) {
  duck::CreateViewInfo info(schema, named.name.name);
  const catalog::View view = named.view.value_or(catalog::View{});
  for (const Field& column : view.columns) {
    info.names.push_back(column.name);
    info.types.push_back(ToDuckDb(column.type));
  }
  info.sql =
      GetText(view.queries, kDialect, view.queries.empty() ? "" : view.queries.begin()->second);
  auto entry = duck::make_uniq<ListedView>(schema.catalog, schema, info);
  entry->UpdateBinding(info.types, info.names);
  return entry;
}

catalog::View DefineView(SessionState& state, const TableName& name, const std::string& query) {
  duck::ClientContext& context = state.database.context();
  catalog::View view{.queries = {{kDialect, query}},
                     .default_namespace = CurrentNamespace(context).value_or(name.space)};
  InView(name, [&] {
    const BoundView bound = BindView(state, name, view);
    std::set<std::string> taken;
    for (const std::string& column : bound.names) {
      if (!taken.insert(Lower(column)).second)
        Fail(kInvalid, "two columns are called '{}'; rename one", column);
      view.columns.push_back(
          ToField(context, column, bound.types[view.columns.size()], kNewestFormatVersion));
      view.columns.back().name = column;
    }
  });
  int last_id = 0;
  AssignIds(view.columns, last_id);
  return view;
}

}  // namespace calve::sql
