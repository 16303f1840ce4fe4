#include "catalog/sql_catalog.h"

#include <algorithm>
#include <set>

#include "base/cache.h"
#include "base/postgres.h"
#include "catalog/database.h"
#include "catalog/pointer_catalog.h"
#include "storage/location.h"

namespace calve {
namespace {

constexpr std::string_view kThisTable =
    "catalog_name = $1 AND table_namespace = $2 AND table_name = $3";

std::unique_ptr<Database> OpenDatabase(const Properties& properties) {
  const std::string uri = GetText(properties, "uri");
  if (uri.starts_with("sqlite")) return OpenSqlite(uri);
  if (IsPostgresUri(uri)) return OpenPostgres(uri, properties);
  Fail(kUnsupported, "a SQL catalog's uri must start with sqlite:/// or postgresql://");
}

class SqlCatalog : public PointerCatalog {
 public:
  SqlCatalog(std::string name, Properties properties, Environment environment)
      : PointerCatalog(std::move(properties), std::move(environment)),
        name_(std::move(name)),
        database_(OpenDatabase(properties_)) {}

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

  void DropNamespace(const Namespace& space) override {
    if (!ListTables(space).empty() || !ListNamespaces(space).empty())
      Fail(kNamespaceNotEmpty, "namespace '{}' is not empty", Key(space));
    Run("DELETE FROM iceberg_namespace_properties WHERE catalog_name = $1 AND namespace = $2",
        {Key(space)});
  }

  Strings ListTables(const Namespace& space) override {
    LoadNamespace(space);
    Strings names;
    const auto found = Run(
        "SELECT table_name FROM iceberg_tables WHERE catalog_name = $1 AND table_namespace = $2" +
            OnlyTables(),
        {Key(space)});
    for (const Strings& row : found.rows) names.push_back(row[0]);
    std::ranges::sort(names);
    return names;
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
           name.ToString(), name_, others.rows[0][0]);
    }
  }

  void DropTable(const TableName& name) override {
    if (Run(Format("DELETE FROM iceberg_tables WHERE {}{}", kThisTable, OnlyTables()),
            {Key(name.space), name.name})
            .changed == 0)
      LoadTable(name);
  }

  void RenameTable(const TableName& from, const TableName& to) override {
    LoadNamespace(to.space);
    const std::string update = Format(
        "UPDATE iceberg_tables SET table_namespace = $4, table_name = $5 WHERE {}{} AND NOT EXISTS "
        "(SELECT 1 FROM iceberg_tables WHERE catalog_name = $1 AND table_namespace = $4 AND "
        "table_name = $5)",
        kThisTable, OnlyTables());
    if (Run(update, {Key(from.space), from.name, Key(to.space), to.name}).changed == 1) return;
    LoadTable(from);
    Fail(kTableExists, "table '{}' already exists", to.ToString());
  }

 protected:
  std::optional<Pointer> FindPointer(const TableName& name) override {
    const auto found = Run(
        Format("SELECT metadata_location FROM iceberg_tables WHERE {}{}", kThisTable, OnlyTables()),
        {Key(name.space), name.name});
    if (found.rows.empty()) return std::nullopt;
    return Pointer{.location = found.rows[0][0]};
  }

  bool SwapPointer(const Table* base, Table& next) override {
    Strings parameters = {Key(next.name.space), next.name.name, next.metadata_location};
    if (base != nullptr) {
      parameters.push_back(base->metadata_location);
      return Run(Format("UPDATE iceberg_tables SET metadata_location = $4, "
                        "previous_metadata_location = $5 WHERE {} AND metadata_location = $5",
                        kThisTable),
                 parameters)
                 .changed == 1;
    }
    const std::string insert = Format(
        "INSERT INTO iceberg_tables (catalog_name, table_namespace, table_name, "
        "metadata_location{}) VALUES ($1, $2, $3, $4{}) ON CONFLICT DO NOTHING",
        HasTypes() ? ", iceberg_type" : "", HasTypes() ? ", 'TABLE'" : "");
    if (Run(insert, parameters).changed == 1) return true;
    if (HasTypes() &&
        !Run(Format("SELECT 1 FROM iceberg_tables WHERE {} AND iceberg_type <> 'TABLE'",
                    kThisTable),
             {parameters[0], parameters[1]})
             .rows.empty()) {
      Fail(kDenied, "'{}' is the name of a view", next.name.ToString());
    }
    return false;
  }

 private:
  static std::string Key(const Namespace& space) { return Join(space, "."); }

  static bool IsWithin(const Namespace& space, const Namespace& outer) {
    return std::ranges::mismatch(outer, space).in1 == outer.end();
  }

  // Whether views are kept among the tables, as in newer catalogs. The database is first touched
  // here, so that a wait for its lock counts towards the caller's deadline.
  bool HasTypes() {
    return has_types_.Get([&] {
      if (database_->ColumnsOf("iceberg_namespace_properties").empty()) CreateTables();
      return std::ranges::count(database_->ColumnsOf("iceberg_tables"), "iceberg_type") > 0;
    });
  }

  std::string OnlyTables() {
    return HasTypes() ? " AND (iceberg_type = 'TABLE' OR iceberg_type IS NULL)" : "";
  }

  // $1 is the catalog's name.
  Database::Result Run(const std::string& statement, Strings parameters) {
    HasTypes();
    parameters.insert(parameters.begin(), name_);
    return database_->Run(statement, parameters);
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

  void CreateTables() {
    database_->Run(
        "CREATE TABLE IF NOT EXISTS iceberg_tables (catalog_name VARCHAR(255) NOT NULL, "
        "table_namespace VARCHAR(255) NOT NULL, "
        "table_name VARCHAR(255) NOT NULL, metadata_location VARCHAR(1000), "
        "previous_metadata_location VARCHAR(1000), "
        "iceberg_type VARCHAR(5), PRIMARY KEY (catalog_name, table_namespace, table_name))",
        {});
    database_->Run(
        "CREATE TABLE IF NOT EXISTS iceberg_namespace_properties (catalog_name VARCHAR(255) NOT "
        "NULL, namespace VARCHAR(255) NOT NULL, "
        "property_key VARCHAR(255) NOT NULL, property_value VARCHAR(1000), PRIMARY KEY "
        "(catalog_name, namespace, property_key))",
        {});
  }

  std::string name_;
  std::unique_ptr<Database> database_;
  Lazy<bool> has_types_;
};

}  // namespace

std::shared_ptr<Catalog> MakeSqlCatalog(std::string name, Properties properties,
                                        Environment environment) {
  return std::make_shared<SqlCatalog>(std::move(name), std::move(properties),
                                      std::move(environment));
}

}  // namespace calve
