#include "sql/duckdb/names.h"

#include <duckdb/catalog/catalog.hpp>
#include <duckdb/catalog/catalog_search_path.hpp>
#include <duckdb/main/attached_database.hpp>
#include <duckdb/main/client_data.hpp>
#include <duckdb/main/database_manager.hpp>
#include <duckdb/parser/expression/columnref_expression.hpp>
#include <duckdb/parser/expression/constant_expression.hpp>
#include <duckdb/parser/parsed_data/create_view_info.hpp>
#include <duckdb/parser/query_node/select_node.hpp>
#include <duckdb/parser/statement/select_statement.hpp>
#include <duckdb/parser/statement/set_statement.hpp>
#include <duckdb/parser/tableref/showref.hpp>
#include <duckdb/parser/tableref/subqueryref.hpp>
#include <duckdb/planner/binder.hpp>

#include "sql/duckdb/catalog.h"
#include "storage/location.h"

namespace calve::sql {
namespace {

constexpr auto kOrNull = duck::OnEntryNotFound::RETURN_NULL;

// Before USE, this also lists the catalog's tables and views, by the names that a query needs.
constexpr const char* kShowTables = R"(
    SELECT CASE WHEN in_search_path(d, s) THEN n ELSE s || '.' || n END AS name
    FROM (SELECT database_name, schema_name, table_name FROM duckdb_tables
          UNION ALL SELECT database_name, schema_name, view_name FROM duckdb_views) AS listed(d, s, n)
    WHERE in_search_path(d, s) OR d = 'iceberg' ORDER BY name)";

Strings PathOf(const std::string& catalog, const std::string& schema, const std::string& name) {
  Strings path = {catalog, schema, name};
  std::erase(path, "");
  return path;
}

// Takes the catalog's own name off the front, unless fewer than `least` parts would remain.
bool TakeCatalogName(Strings& path, size_t least) {
  if (path.size() <= least || !EqualsIgnoringCase(path[0], kCatalogName)) return false;
  path.erase(path.begin());
  return true;
}

// A part may itself have levels, as DuckDB's grammar takes at most three parts.
Namespace LevelsOf(std::span<const std::string> parts) {
  Namespace space;
  for (const std::string& part : parts)
    std::ranges::move(catalog::ParseNamespace(part), std::back_inserter(space));
  return space;
}

TableName NameOf(const Strings& path) {
  return {LevelsOf({path.begin(), path.end() - 1}), path.back()};
}

// Returns one of DuckDB's own databases, or nullptr.
duck::optional_ptr<duck::AttachedDatabase> FindDatabase(duck::ClientContext& context,
                                                        const std::string& name) {
  if (EqualsIgnoringCase(name, kCatalogName)) return nullptr;
  return duck::DatabaseManager::Get(context).GetDatabase(context, name);
}

auto CurrentDatabase(duck::ClientContext& context) {
  return FindDatabase(context, duck::DatabaseManager::GetDefaultDatabase(context));
}

// Whether USE has chosen a database that ATTACH opened for writing.
bool UsesAttachedDatabase(duck::ClientContext& context) {
  const auto current = CurrentDatabase(context);
  return current && !current->IsReadOnly() && current->GetName() != "memory";
}

bool HasSchema(duck::ClientContext& context, const std::string& name) {
  auto current = CurrentDatabase(context);
  return current && current->GetCatalog().GetSchema(context, name, kOrNull);
}

// Whether DuckDB finds a table or view by this name, outside the catalog.
bool IsDuckDbs(duck::ClientContext& context, Strings path) {
  if (path.size() > 3 || (path.size() > 1 && EqualsIgnoringCase(path[0], kCatalogName)))
    return false;
  path.insert(path.begin(), 3 - path.size(), "");
  duck::Binder::BindSchemaOrCatalog(context, path[0], path[1]);
  const auto entry = duck::Catalog::GetEntry(context, path[0], path[1],
                                             {duck::CatalogType::TABLE_ENTRY, path[2]}, kOrNull);
  return entry && entry->ParentCatalog().GetName() != kCatalogName;
}

void PointAt(const TableUse& use, const std::string& schema, const std::string& name) {
  use.catalog = kCatalogName;
  use.schema = schema;
  use.name = name;
}

// Points the use at the catalog's table or view with this path. Returns false if there is none.
bool Resolve(SessionState& state, const TreeParts& tree, const TableUse& use, Strings path) {
  TakeCatalogName(path, 2);
  const Named* named = &state.Find(NameOf(path));
  const TableName literal{{path.begin(), path.end() - 1}, path.back()};
  if (!named->exists() && literal != NameOf(path)) named = &state.Find(literal);
  if (!named->exists()) return false;
  PointAt(use, SchemaNameOf(named->name.space), named->name.name);
  // DuckDB would not know "a.b.t.id" for a column of a table in the schema "a.b".
  for (duck::ParsedExpression* expression :
       path.size() > 2 ? tree.expressions : std::vector<duck::ParsedExpression*>()) {
    if (expression->type != duck::ExpressionType::COLUMN_REF) continue;
    auto& parts = expression->Cast<duck::ColumnRefExpression>().column_names;
    if (parts.size() > path.size() &&
        std::equal(path.begin(), path.end(), parts.begin(), EqualsIgnoringCase))
      parts.erase(parts.begin(), parts.begin() + std::ssize(path) - 1);
  }
  return true;
}

// Points the use at a table's directory, or at rows that the program has by this name.
void ResolveOutsider(SessionState& state, const TableUse& use) {
  const std::string name = use.name;
  const auto& find_rows = state.options.arguments.find_rows;
  if (Contains(name, '/')) {
    try {
      state.options.transaction.Open(name, state.options.choice);
    } catch (const Error& error) {
      if (error.kind() != kNoSuchTable) throw;
      Fail(kNoSuchTable,
           "{}; files need an ending such as .csv, as in 'folder/*.csv', or else read_csv, "
           "read_json or read_parquet",
           error.what());
    }
    state.outsiders[name] = nullptr;
  } else if (!state.outsiders.contains(name)) {
    const std::optional<RowStream> rows = find_rows ? find_rows(name) : std::nullopt;
    if (!rows) return;
    state.outsiders[name] = Repeatable(columns::WithTypes(*rows));
  }
  if (use.reference != nullptr && use.reference->alias.empty())
    use.reference->alias = storage::BaseName(name);
  PointAt(use, kOutsideSchema, name);
}

// Returns the catalog's schema for a name in USE or SHOW TABLES FROM, or "" for one of DuckDB's.
std::string SchemaFor(SessionState& state, Strings path) {
  duck::ClientContext& context = state.database.context();
  if (!TakeCatalogName(path, 1) &&
      (FindDatabase(context, path[0]) || (path.size() == 1 && HasSchema(context, path[0]))))
    return "";
  Catalog& catalog = *state.options.catalog();
  const Namespace space = SpellNamespace(catalog, LevelsOf(path));
  state.statement.lists_catalog = true;
  if (path == Strings{kCatalogName} && !catalog.FindNamespace(space)) return "";
  catalog.LoadNamespace(space);
  return SchemaNameOf(space);
}

void ResolveUse(SessionState& state, duck::SetStatement& set) {
  if (set.name != "schema" || set.set_type != duck::SetType::SET) return;
  duck::ParsedExpression& given = *set.Cast<duck::SetVariableStatement>().value;
  if (given.type != duck::ExpressionType::VALUE_CONSTANT) return;
  duck::Value& value = given.Cast<duck::ConstantExpression>().value;
  if (const std::string schema = SchemaFor(state, catalog::ParseNamespace(value.ToString()));
      !schema.empty())
    value = Format("{}.{}", kCatalogName, Quote(schema, '"'));
}

void ResolveShow(SessionState& state, duck::unique_ptr<duck::TableRef>& from) {
  if (from->type != duck::TableReferenceType::SHOW_REF) return;
  auto& show = from->Cast<duck::ShowRef>();
  if (show.table_name == "\"tables\"" && !CurrentNamespace(state.database.context())) {
    from = duck::make_uniq<duck::SubqueryRef>(duck::CreateViewInfo::ParseSelect(kShowTables));
  } else if (show.show_type == duck::ShowType::SHOW_FROM) {
    const std::string schema = SchemaFor(state, PathOf("", show.catalog_name, show.schema_name));
    if (schema.empty()) return;
    show.catalog_name = kCatalogName;
    show.schema_name = schema;
  }
}

}  // namespace

std::optional<TableName> ResolveNames(SessionState& state, duck::SQLStatement& statement) {
  duck::ClientContext& context = state.database.context();
  if (statement.type == duck::StatementType::SET_STATEMENT)
    ResolveUse(state, statement.Cast<duck::SetStatement>());
  if (statement.type == duck::StatementType::SELECT_STATEMENT) {
    duck::QueryNode& query = *statement.Cast<duck::SelectStatement>().node;
    if (query.type == duck::QueryNodeType::SELECT_NODE)
      ResolveShow(state, query.Cast<duck::SelectNode>().from_table);
  }
  std::optional<TableName> missing;
  const TreeParts tree = PartsOf(statement);
  for (const TableUse& use : tree.tables) {
    Strings path = PathOf(use.catalog, use.schema, use.name);
    if (path.empty()) continue;
    if (path.size() == 1 && Contains(path[0], '/')) {
      ResolveOutsider(state, use);
      continue;
    }
    if (IsDuckDbs(context, path)) continue;
    const bool is_bare = path.size() == 1;
    if (const auto current = CurrentNamespace(context); current && is_bare)
      path.insert(path.begin(), SchemaNameOf(*current));
    if (path.size() > 1 && Resolve(state, tree, use, path)) continue;
    if (is_bare) ResolveOutsider(state, use);
    TakeCatalogName(path, 2);
    if (path.size() > 1 && use.schema != kOutsideSchema && !missing) missing = NameOf(path);
  }
  return missing;
}

void ResolveInCatalog(SessionState& state, const TreeParts& query,
                      const Namespace& default_namespace) {
  for (const TableUse& use : query.tables) {
    Strings path = PathOf(use.catalog, use.schema, use.name);
    // Other engines put their name for the catalog first. Any but ours may stand for another
    // catalog.
    if (path.size() > 2 && path[0] == state.options.choice.catalog &&
        !state.Find(NameOf(path)).exists())
      path.erase(path.begin());
    if (path.size() == 1 && !default_namespace.empty())
      path.insert(path.begin(), SchemaNameOf(default_namespace));
    if (path.size() < 2 || Contains(use.name, '/') || !Resolve(state, query, use, path))
      Fail(kInvalid, "it can read only the catalog's tables and views, and '{}' is none of them",
           Join(PathOf(use.catalog, use.schema, use.name), "."));
  }
}

std::optional<Namespace> CurrentNamespace(duck::ClientContext& context) {
  const duck::CatalogSearchEntry& current =
      duck::ClientData::Get(context).catalog_search_path->GetDefault();
  if (!EqualsIgnoringCase(current.catalog, kCatalogName)) return std::nullopt;
  return catalog::ParseNamespace(current.schema);
}

std::optional<TableName> TableNameOf(duck::ClientContext& context, Strings path) {
  if (TakeCatalogName(path, 2)) return NameOf(path);
  if (IsDuckDbs(context, path)) return std::nullopt;
  if (path.size() == 1) {
    const std::optional<Namespace> current = CurrentNamespace(context);
    return current ? std::optional(TableName{*current, path[0]}) : std::nullopt;
  }
  // Only a database that can be written takes a new table. Every database has a schema "main".
  const auto database = FindDatabase(context, path[0]);
  const auto current = CurrentDatabase(context);
  const bool is_own_schema =
      current && !current->IsReadOnly() && HasSchema(context, path[0]) &&
      (UsesAttachedDatabase(context) || !EqualsIgnoringCase(path[0], DEFAULT_SCHEMA));
  if ((database && !database->IsReadOnly()) || is_own_schema) return std::nullopt;
  return NameOf(path);
}

std::optional<Namespace> NamespaceOf(duck::ClientContext& context, Strings path, bool is_new) {
  if (TakeCatalogName(path, 1)) return LevelsOf(path);
  const bool is_schema = path.size() == 1 && HasSchema(context, path[0]) &&
                         !EqualsIgnoringCase(path[0], DEFAULT_SCHEMA);
  // DROP must not take the catalog's namespace if, in a query, the name would mean something else.
  const bool is_duckdbs = (is_schema && (!is_new || !CurrentDatabase(context)->IsReadOnly())) ||
                          (FindDatabase(context, path[0]) && (!is_new || path.size() > 1));
  if (is_duckdbs || UsesAttachedDatabase(context)) return std::nullopt;
  return LevelsOf(path);
}

}  // namespace calve::sql
