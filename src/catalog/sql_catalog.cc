#include "catalog/sql_catalog.h"

#include <algorithm>
#include <set>

#include "base/postgres.h"
#include "catalog/pointer_catalog.h"
#include "catalog/sql_entries.h"

namespace calve {
namespace {

class SqlCatalog : public PointerCatalog {
 public:
  SqlCatalog(std::string name, std::shared_ptr<Database> database, Properties properties,
             Environment environment)
      : PointerCatalog(std::move(properties), std::move(environment)),
        store_(std::move(name), std::move(database)) {}

  bool Can(Ability ability) override { return ability != Ability::kViews || store_.HasTypes(); }
  Pointers& Views() override { return Can(Ability::kViews) ? views_ : Catalog::Views(); }

  std::vector<Namespace> ListNamespaces(const Namespace& parent) override {
    if (!parent.empty()) LoadNamespace(parent);
    std::set<Namespace> children;
    for (Namespace space : AllNamespaces()) {
      if (space.size() <= parent.size() || !IsWithin(space, parent)) continue;
      space.resize(parent.size() + 1);
      children.insert(std::move(space));
    }
    return {children.begin(), children.end()};
  }

  std::optional<Properties> FindNamespace(const Namespace& space) override {
    Properties properties;
    const auto found =
        Run("SELECT property_key, property_value FROM iceberg_namespace_properties WHERE "
            "catalog_name = $1 AND namespace = $2",
            {Key(space)});
    for (const Strings& row : found.rows) properties[row[0]] = row[1];
    // A namespace also exists through what is in it.
    const auto implies = [&](const Namespace& other) {
      return IsWithin(other, Split(Key(space), '.'));
    };
    if (properties.empty() && std::ranges::none_of(AllNamespaces(), implies)) return std::nullopt;
    return properties;
  }

  void CreateNamespace(const Namespace& space, const Properties& properties) override {
    Strings parameters = {Key(space)};
    Strings rows;
    for (const auto& [key, value] :
         properties.empty() ? Properties{{"exists", "true"}} : properties) {
      rows.push_back(Format("($1, $2, ${}, ${})", parameters.size() + 2, parameters.size() + 3));
      parameters.insert(parameters.end(), {key, value});
    }
    const std::string insert = Format(
        "INSERT INTO iceberg_namespace_properties (catalog_name, namespace, property_key, "
        "property_value) VALUES {} ON CONFLICT DO NOTHING",
        Join(rows, ", "));
    if (FindNamespace(space) || Run(insert, parameters).changed == 0)
      Fail(kNamespaceExists, "namespace '{}' already exists", Key(space));
  }

  void UpdateNamespace(const Namespace& space, const Properties& updates,
                       const Strings& removals) override {
    const Properties old = LoadNamespace(space);
    std::vector<Database::Statement> statements;
    // Without any property, an empty namespace would be gone.
    for (const auto& [key, value] : Overlay({{"exists", "true"}}, updates)) {
      statements.push_back(
          {"INSERT INTO iceberg_namespace_properties (catalog_name, namespace, property_key, "
           "property_value) VALUES ($1, $2, $3, $4) ON CONFLICT (catalog_name, namespace, "
           "property_key) DO UPDATE SET property_value = $4",
           {Key(space), key, value}});
    }
    for (const std::string& key : std::set(removals.begin(), removals.end())) {
      if (!old.contains(key) || key == "exists") continue;
      statements.push_back(
          {"DELETE FROM iceberg_namespace_properties WHERE catalog_name = $1 AND namespace = $2 "
           "AND property_key = $3",
           {Key(space), key}});
    }
    if (!store_.RunAllOrNone(statements)) UpdateNamespace(space, updates, removals);
  }

  void DropNamespace(const Namespace& space) override {
    if (!ListTables(space).empty() || !views_.List(space).empty() || !ListNamespaces(space).empty())
      Fail(kNamespaceNotEmpty, "namespace '{}' is not empty", Key(space));
    Run("DELETE FROM iceberg_namespace_properties WHERE catalog_name = $1 AND namespace = $2",
        {Key(space)});
  }

  Strings ListTables(const Namespace& space) override {
    LoadNamespace(space);
    return tables_.List(space);
  }

  Table LoadTable(const TableName& name) override {
    try {
      return Catalog::LoadTable(name);
    } catch (const Error& error) {
      if (error.kind() != kNoSuchTable) throw;
      const auto others =
          Run("SELECT catalog_name FROM iceberg_tables WHERE catalog_name <> $1 AND "
              "table_namespace = $2 AND table_name = $3",
              {Key(name.space), name.name});
      if (others.rows.empty()) throw;
      Fail(kNoSuchTable,
           "there is no table '{0}' in the catalog named '{1}', but the database has one in '{2}'; "
           "use that name (--set name={2})",
           name.ToString(), store_.name(), others.rows[0][0]);
    }
  }

  void DropTable(const TableName& name) override {
    if (!tables_.Drop(name)) LoadTable(name);
  }

  void RenameTable(const TableName& from, const TableName& to) override {
    LoadNamespace(to.space);
    if (tables_.Rename(from, to)) return;
    LoadTable(from);
    Fail(kTableExists, "table '{}' already exists", to.ToString());
  }

 protected:
  std::optional<std::string> FindPointer(const TableName& name) override {
    return tables_.Find(name);
  }

  bool SwapPointer(const Table* base, const Table& next) override {
    if (tables_.Swap(next.name, LocationOf(base), next.metadata_location)) return true;
    if (base == nullptr && views_.Find(next.name))
      Fail(kDenied, "'{}' is the name of a view", next.name.ToString());
    return false;
  }

  bool SwapPointers(const std::vector<Draft>& drafts) override {
    std::vector<Database::Statement> swaps;
    for (const Draft& draft : drafts) {
      swaps.push_back(
          tables_.ToSwap(draft.next.name, LocationOf(draft.base), draft.next.metadata_location));
    }
    // In one order, so that transactions cannot deadlock.
    std::ranges::sort(swaps, {}, &Database::Statement::parameters);
    return store_.RunAllOrNone(swaps);
  }

 private:
  static std::string Key(const Namespace& space) { return Join(space, "."); }
  static std::string LocationOf(const Table* table) {
    return table != nullptr ? table->metadata_location : "";
  }

  Database::Result Run(std::string statement, Strings parameters) {
    return store_.Run({std::move(statement), std::move(parameters)});
  }

  std::vector<Namespace> AllNamespaces() {
    std::vector<Namespace> spaces;
    const auto found =
        Run("SELECT table_namespace FROM iceberg_tables WHERE catalog_name = $1 UNION SELECT "
            "namespace FROM iceberg_namespace_properties WHERE catalog_name = $1",
            {});
    for (const Strings& row : found.rows) spaces.push_back(Split(row[0], '.'));
    return spaces;
  }

  SqlStore store_;
  SqlEntries tables_{store_, "TABLE"};
  SqlEntries views_{store_, "VIEW"};
};

}  // namespace

std::unique_ptr<Database> OpenDatabase(const std::string& uri, const Properties& properties) {
  if (uri.starts_with("sqlite")) return OpenSqlite(uri);
  if (IsPostgresUri(uri)) return OpenPostgres(uri, properties);
  Fail(kUnsupported, "a database's URI must start with sqlite:/// or postgresql://");
}

std::shared_ptr<Catalog> MakeSqlCatalog(std::string name, std::shared_ptr<Database> database,
                                        Properties properties, Environment environment) {
  return std::make_shared<SqlCatalog>(std::move(name), std::move(database), std::move(properties),
                                      std::move(environment));
}

}  // namespace calve
