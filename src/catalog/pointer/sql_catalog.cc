#include <algorithm>
#include <atomic>
#include <set>

#include "base/threads/cache.h"
#include "base/threads/interrupt.h"
#include "catalog/backends.h"
#include "catalog/pointer/pointer_catalog.h"
#include "catalog/views.h"
#include "format/view.h"
#include "storage/location.h"

namespace calve::catalog {
namespace {

using Statement = Database::Statement;

// A namespace is its rows of properties, so one without any has this in their place.
const Properties kPlaceholder = {{"exists", "true"}};

std::string Key(const Namespace& space) { return Join(space, "."); }
std::string LocationOf(const Table* table) {
  return table != nullptr ? table->metadata_location : "";
}

// One catalog's rows in the database. In its statements, $1 is the catalog's name.
class SqlStore {
 public:
  SqlStore(std::string name, std::shared_ptr<Database> database)
      : name_(std::move(name)), database_(std::move(database)) {}

  const std::string& name() const { return name_; }

  // Only a write creates the tables. The database is first touched here, so that a wait for its
  // lock counts towards the caller's deadline.
  bool Exists() {
    if (!exists_) exists_ = !database_->ColumnsOf("iceberg_namespace_properties").empty();
    return exists_;
  }

  // Whether views are kept among the tables, as in newer catalogs.
  bool HasTypes() {
    return !Exists() || has_types_.Get([&] {
      return std::ranges::count(database_->ColumnsOf("iceberg_tables"), "iceberg_type") > 0;
    });
  }

  Database::Result Run(const std::string& statement, Strings parameters = {}) {
    if (!Exists() && !statement.starts_with("INSERT")) return {};
    if (!Exists()) CreateTables();
    parameters.insert(parameters.begin(), name_);
    return database_->Run(statement, parameters);
  }

  bool RunAllOrNone(std::vector<Statement> statements) {
    if (!Exists()) CreateTables();
    for (auto& [text, parameters] : statements) parameters.insert(parameters.begin(), name_);
    return database_->RunAllOrNone(statements);
  }

 private:
  void CreateTables() {
    database_->Run(
        "CREATE TABLE IF NOT EXISTS iceberg_tables (catalog_name VARCHAR(255) NOT NULL, "
        "table_namespace VARCHAR(255) NOT NULL, table_name VARCHAR(255) NOT NULL, "
        "metadata_location VARCHAR(1000), previous_metadata_location VARCHAR(1000), "
        "iceberg_type VARCHAR(5), PRIMARY KEY (catalog_name, table_namespace, table_name))",
        {});
    database_->Run(
        "CREATE TABLE IF NOT EXISTS iceberg_namespace_properties (catalog_name VARCHAR(255) NOT "
        "NULL, namespace VARCHAR(255) NOT NULL, property_key VARCHAR(255) NOT NULL, property_value "
        "VARCHAR(1000), PRIMARY KEY (catalog_name, namespace, property_key))",
        {});
  }

  std::string name_;
  std::shared_ptr<Database> database_;
  std::atomic<bool> exists_ = false;
  Lazy<bool> has_types_;
};

// The rows of one type, "TABLE" or "VIEW".
class SqlPointers : public Pointers {
 public:
  SqlPointers(SqlStore& store, std::string type) : store_(store), type_(std::move(type)) {}

  Strings List(const Namespace& space) override {
    const std::string query = "SELECT table_name FROM iceberg_tables WHERE " + InNamespace();
    Strings names = store_.Run(query, {Key(space)}).FirstColumn();
    std::ranges::sort(names);
    return names;
  }

  std::optional<std::string> Find(const TableName& name) override {
    const auto found = store_.Run("SELECT metadata_location FROM iceberg_tables WHERE " + Named(),
                                  {Key(name.space), name.name});
    return found.rows.empty() ? std::nullopt : std::optional(found.rows[0][0]);
  }

  Statement ToSwap(const TableName& name, const std::string& from, const std::string& to) {
    if (!from.empty()) {
      return {Format("UPDATE iceberg_tables SET metadata_location = $4, previous_metadata_location "
                     "= $5 WHERE {} AND metadata_location = $5",
                     Named()),
              {Key(name.space), name.name, to, from}};
    }
    const bool typed = store_.HasTypes();
    return {Format("INSERT INTO iceberg_tables (catalog_name, table_namespace, table_name, "
                   "metadata_location{}) VALUES ($1, $2, $3, $4{}) ON CONFLICT DO NOTHING",
                   typed ? ", iceberg_type" : "", typed ? Format(", '{}'", type_) : ""),
            {Key(name.space), name.name, to}};
  }

  bool Swap(const TableName& name, const std::string& from, const std::string& to) override {
    const Statement swap = ToSwap(name, from, to);
    return store_.Run(swap.text, swap.parameters).changed == 1;
  }

  bool Drop(const TableName& name) override {
    const std::string drop = "DELETE FROM iceberg_tables WHERE " + Named();
    return store_.Run(drop, {Key(name.space), name.name}).changed == 1;
  }

  bool Rename(const TableName& from, const TableName& to) override {
    const std::string update = Format(
        "UPDATE iceberg_tables SET table_namespace = $4, table_name = $5 WHERE {} AND NOT EXISTS "
        "(SELECT 1 FROM iceberg_tables WHERE catalog_name = $1 AND table_namespace = $4 AND "
        "table_name = $5)",
        Named());
    return store_.Run(update, {Key(from.space), from.name, Key(to.space), to.name}).changed == 1;
  }

 private:
  // The conditions for the rows in the namespace $2, and for the one there that is called $3.
  std::string InNamespace() {
    return Format("catalog_name = $1 AND table_namespace = $2 AND {} = '{}'",
                  store_.HasTypes() ? "COALESCE(iceberg_type, 'TABLE')" : "'TABLE'", type_);
  }
  std::string Named() { return InNamespace() + " AND table_name = $3"; }

  SqlStore& store_;
  std::string type_;
};

class SqlCatalog : public PointerCatalog {
 public:
  SqlCatalog(std::string name, std::shared_ptr<Database> database, Properties properties,
             Environment environment)
      : PointerCatalog(std::move(properties), std::move(environment)),
        store_(std::move(name), std::move(database)) {}

  bool Supports(Capability capability) override {
    if (capability == Capability::kViewPointers) return store_.HasTypes();
    // A load may go to a replica that lags.
    return capability != Capability::kConsistentReads &&
           capability != Capability::kNamesAreDirectories;
  }
  Pointers& ViewPointers() override {
    return Supports(Capability::kViewPointers) ? views_ : Catalog::ViewPointers();
  }

  Strings ListViews(const Namespace& space) override { return views_.List(space); }
  bool DropView(const TableName& name) override { return views_.Drop(name); }

  std::optional<View> FindView(const TableName& name) override {
    const std::optional<std::string> file = views_.Find(name);
    if (!file) return std::nullopt;
    return CurrentVersionOf(ReadViewFile(*storage_, *file).metadata);
  }

  void CreateView(const TableName& name, const Json& request, bool replaces) override {
    Runtime& runtime = *environment().runtime;
    const TableMetadata draft{.location = Optional<std::string>(request, "location").value_or("")};
    for (bool is_published = false; !is_published;) {
      const std::string base = ViewPointers().Find(name).value_or("");
      if (tables_.Find(name) || (!base.empty() && !replaces)) FailAsTaken(name);
      const Json updates =
          base.empty()
              ? UpdatesForNewView(runtime.NewUuid(), LocateNewTable(name, draft).location, request)
              : UpdatesForVersion(request);
      const Json old = base.empty() ? Json() : ReadViewFile(*storage_, base).metadata;
      ViewFile next{.metadata = UpdateView(old, updates, runtime.NowMs())};
      is_published = PublishView(*this, *storage_, name, base, next);
    }
  }

  void RegisterView(const TableName& name, const std::string& metadata_location) override {
    LoadNamespace(name.space);
    const std::string file = ReadViewFile(*storage_, storage::Absolute(metadata_location)).file;
    if (!ViewPointers().Swap(name, "", file)) FailAsTaken(name);
  }

  void CheckExists() override {
    if (!store_.Exists())
      Fail(kInvalid, "there is no catalog in {}; the first write creates it", NameOfDatabase());
  }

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
    const auto found = store_.Run(
        "SELECT property_key, property_value FROM iceberg_namespace_properties WHERE "
        "catalog_name = $1 AND namespace = $2",
        {Key(space)});
    for (const Strings& row : found.rows) properties[row[0]] = row[1];
    // A namespace also exists through what is in it.
    const auto implies = [&](const Namespace& other) {
      return IsWithin(other, Split(Key(space), '.'));
    };
    if (properties.empty() && std::ranges::none_of(AllNamespaces(), implies)) return std::nullopt;
    std::erase_if(properties, [](const auto& each) { return each == *kPlaceholder.begin(); });
    return properties;
  }

  void CreateNamespace(const Namespace& space, const Properties& properties) override {
    Strings parameters = {Key(space)};
    Strings rows;
    for (const auto& [key, value] : properties.empty() ? kPlaceholder : properties) {
      rows.push_back(Format("($1, $2, ${}, ${})", parameters.size() + 2, parameters.size() + 3));
      parameters.insert(parameters.end(), {key, value});
    }
    const std::string insert = Format(
        "INSERT INTO iceberg_namespace_properties (catalog_name, namespace, property_key, "
        "property_value) VALUES {} ON CONFLICT DO NOTHING",
        Join(rows, ", "));
    if (FindNamespace(space) || store_.Run(insert, parameters).changed == 0) FailAsExisting(space);
  }

  void UpdateNamespace(const Namespace& space, const Properties& updates,
                       const Strings& removals) override {
    const Properties old = LoadNamespace(space);
    std::vector<Statement> statements;
    Properties kept = Overlay(old, updates);
    for (const std::string& key : removals) kept.erase(key);
    for (const auto& [key, value] : kept.empty() ? Overlay(updates, kPlaceholder) : updates) {
      statements.push_back(
          {"INSERT INTO iceberg_namespace_properties (catalog_name, namespace, property_key, "
           "property_value) VALUES ($1, $2, $3, $4) ON CONFLICT (catalog_name, namespace, "
           "property_key) DO UPDATE SET property_value = $4",
           {Key(space), key, value}});
    }
    for (const std::string& key : std::set(removals.begin(), removals.end())) {
      if (!old.contains(key)) continue;
      statements.push_back(
          {"DELETE FROM iceberg_namespace_properties WHERE catalog_name = $1 AND namespace = $2 "
           "AND property_key = $3",
           {Key(space), key}});
    }
    if (!store_.RunAllOrNone(statements)) UpdateNamespace(space, updates, removals);
  }

  void DropNamespace(const Namespace& space) override {
    if (!ListTables(space).empty() || !views_.List(space).empty() || !ListNamespaces(space).empty())
      FailAsNotEmpty(space);
    store_.Run(
        "DELETE FROM iceberg_namespace_properties WHERE catalog_name = $1 AND namespace = $2",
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
      if (!store_.Exists())
        Fail(kNoSuchTable, "{}: there is no catalog in {}", error.what(), NameOfDatabase());
      const auto others = store_.Run(
          "SELECT catalog_name FROM iceberg_tables WHERE catalog_name <> $1 AND "
          "table_namespace = $2 AND table_name = $3",
          {Key(name.space), name.name});
      if (others.rows.empty()) throw;
      Fail(kNoSuchTable,
           "there is no table '{0}' in the catalog named '{1}', but the database has one in '{2}'; "
           "use that name (on the command line, --set name={2})",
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
    FailAsExisting(to);
  }

  std::optional<std::string> FindPointer(const TableName& name) override {
    return tables_.Find(name);
  }

 protected:
  // Keeps any file that a second registration of the table still points at.
  void DeleteOldMetadata(const Table& table,
                         const std::vector<MetadataLogEntry>& dropped) override {
    std::vector<MetadataLogEntry> unused;
    TryToCleanUp([&] {
      for (const MetadataLogEntry& entry : dropped) {
        const auto users = store_.Run(
            "SELECT CAST($1 AS TEXT) FROM iceberg_tables WHERE metadata_location LIKE $2",
            {"%/" + storage::BaseName(entry.location)});
        if (users.rows.empty()) unused.push_back(entry);
      }
    });
    PointerCatalog::DeleteOldMetadata(table, unused);
  }

  bool SwapPointer(const Table* base, const Table& next) override {
    if (tables_.Swap(next.name, LocationOf(base), next.metadata_location)) return true;
    if (base == nullptr && views_.Find(next.name))
      Fail(kDenied, "'{}' is the name of a view", next.name.ToString());
    return false;
  }

  bool SwapPointers(const std::vector<Draft>& drafts) override {
    std::vector<Statement> swaps;
    for (const Draft& draft : drafts) {
      swaps.push_back(
          tables_.ToSwap(draft.next.name, LocationOf(draft.base), draft.next.metadata_location));
    }
    // All transactions lock their rows in the same order, so that they cannot deadlock.
    std::ranges::sort(swaps, {}, &Statement::parameters);
    return store_.RunAllOrNone(swaps);
  }

 private:
  std::string NameOfDatabase() const {
    const std::string uri = GetText(properties_, "uri");
    return uri.starts_with("sqlite") ? uri : "the database";
  }

  std::vector<Namespace> AllNamespaces() {
    std::vector<Namespace> spaces;
    const auto found = store_.Run(
        "SELECT table_namespace FROM iceberg_tables WHERE catalog_name = $1 UNION SELECT "
        "namespace FROM iceberg_namespace_properties WHERE catalog_name = $1");
    for (const Strings& row : found.rows) spaces.push_back(Split(row[0], '.'));
    return spaces;
  }

  SqlStore store_;
  SqlPointers tables_{store_, "TABLE"};
  SqlPointers views_{store_, "VIEW"};
};

}  // namespace

std::shared_ptr<Catalog> MakeSqlCatalog(std::string name, std::shared_ptr<Database> database,
                                        Properties properties, Environment environment) {
  return std::make_shared<SqlCatalog>(std::move(name), std::move(database), std::move(properties),
                                      std::move(environment));
}

}  // namespace calve::catalog
