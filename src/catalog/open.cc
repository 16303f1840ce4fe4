#include "catalog/open.h"

#include <filesystem>

#include "catalog/backends.h"
#include "catalog/config.h"
#include "storage/forwarding_storage.h"
#include "storage/location.h"

namespace calve::catalog {
namespace {

// Returns the catalog type that a URI implies, or "" for a directory or an object store.
std::string TypeOfUri(const std::string& uri) {
  const std::string scheme = Split(storage::SchemeOf(uri), '+')[0];
  if (scheme == "http" || scheme == "https") return "rest";
  if (scheme == "sqlite" || scheme == "postgresql" || scheme == "postgres") return "sql";
  if (scheme == "thrift") return "hive";
  return scheme == "glue" ? "glue" : "";
}

bool IsJsonFile(std::string_view location) {
  return location.ends_with(".json") || location.ends_with(".json.gz");
}

// If "host:8181" were taken for a directory, rows meant for a server would go to the local disk.
void RefuseMisspeltUri(const std::string& catalog) {
  if (!storage::SchemeOf(catalog).empty() || !Contains(Split(catalog, '/')[0], ':')) return;
  Fail(kInvalid,
       "the catalog's address must start with http://, https://, thrift://, glue://, "
       "postgresql://, sqlite:/// or a store's scheme; if it is a directory, start it with ./");
}

// Refuses two mistakes that would put tables into a different catalog than the user meant.
void CheckDirectory(const std::string& catalog, const Properties& properties) {
  std::error_code ignored;
  if (std::filesystem::is_regular_file(catalog, ignored))
    Fail(kInvalid, "{0} is a file, not a directory; a SQLite catalog is sqlite:///{0}", catalog);
  const std::string type = TypeOf(properties);
  if ((type.empty() || type == "filesystem") &&
      GetText(properties, "warehouse", catalog) != catalog) {
    Fail(kInvalid,
         "a directory as the catalog is its own warehouse, so it takes no other; a SQLite catalog "
         "is sqlite:///FILE");
  }
}

}  // namespace

std::string TypeOf(const Properties& properties) {
  return Lower(GetText(properties, "type", TypeOfUri(GetText(properties, "uri"))));
}

std::shared_ptr<Catalog> MakeCatalog(const std::string& name, Properties properties,
                                     const Environment& environment) {
  const std::string type = TypeOf(properties);
  if (type == "rest") return MakeRestCatalog(std::move(properties), environment);
  if (type == "glue") return MakeGlueCatalog(std::move(properties), environment);
  if (type == "hive") return MakeHiveCatalog(std::move(properties), environment);
  if (type == "filesystem" || type == "hadoop")
    return MakeFilesystemCatalog(std::move(properties), environment);
  if (type == "in-memory") properties["uri"] = "sqlite:///:memory:";
  if (type == "sql" || type == "in-memory")
    return MakeSqlCatalog(name, OpenDatabase(GetText(properties, "uri"), properties), properties,
                          environment);
  // An address may hold a password, so it is not repeated.
  if (type.empty() && name.find_first_of(":@") != std::string::npos)
    Fail(kInvalid, "a catalog's address goes in its 'uri', not in its name");
  if (type.empty()) {
    Fail(kInvalid,
         "catalog '{}' has neither a 'type' nor a 'uri' that implies one; give it here, in "
         ".pyiceberg.yaml or in PYICEBERG_CATALOG__*",
         name);
  }
  Fail(kUnsupported,
       "catalogs of type '{}' are not supported; use rest, glue, hive, sql or filesystem", type);
}

Table OpenTable(const std::string& location, bool moved, const Properties& properties,
                const Environment& environment) {
  const std::shared_ptr<Storage> storage = environment.storage({properties});
  const std::string given = storage::Absolute(location);
  const std::string file = IsJsonFile(given) ? given : FindMetadataFile(*storage, given);
  const auto read = [&] { return ReadMetadata(*storage, file); };
  Table table{
      .name = {.name = storage::BaseName(storage::Parent(storage::Parent(file)))},
      .metadata_location = file,
      .metadata = std::make_shared<TableMetadata>(file == given ? read() : WithRepairHint(read)),
      .storage = storage,
      .runtime = environment.runtime};
  return moved ? AsMoved(std::move(table)) : table;
}

std::shared_ptr<Storage> StorageOfTable(const TableName& name, const Properties& properties,
                                        const Environment& environment) {
  if (TypeOf(properties) != "rest" || name.space.empty()) return environment.storage({properties});
  return MakeRestCatalog(properties, environment)->LoadTable(name).storage;
}

Table AsMoved(Table table) {
  table.storage =
      storage::MakeMovedStorage(table.storage, table.metadata->location,
                                storage::Parent(storage::Parent(table.metadata_location)));
  return table;
}

std::shared_ptr<Catalog> CatalogChoice::Open() const {
  const bool may_be_name = !Contains(catalog, '/');
  const Config config = may_be_name ? Config::Load() : Config{};
  const std::string name = catalog.empty() ? config.DefaultName() : catalog;
  if (const Properties* configured = config.Find(name)) {
    return MakeCatalog(GetText(properties, "name", name), Overlay(*configured, properties),
                       environment);
  }
  if (catalog.empty() && !config.default_catalog.empty())
    Fail(kInvalid, "the default-catalog '{}' is not configured", name);
  RefuseMisspeltUri(catalog);
  if (!catalog.empty() && GetText(properties, "uri", catalog) != catalog)
    Fail(kInvalid, "the property 'uri' names another catalog than the one given; keep only one");
  Properties implied = {{"uri", catalog}};
  if (TypeOfUri(GetText(properties, "uri", catalog)).empty()) {
    if (!catalog.empty()) CheckDirectory(catalog, properties);
    implied = {{"type", "filesystem"}, {"warehouse", catalog.empty() ? "warehouse" : catalog}};
  }
  return MakeCatalog(GetText(properties, "name", "default"), Overlay(implied, properties),
                     environment);
}

TableAddress CatalogChoice::AddressOfDirectory(const std::string& directory) const {
  const std::string location = storage::Absolute(directory);
  return {.catalog = MakeFilesystemCatalog(
              Overlay(properties, {{"warehouse", storage::Parent(location)}}), environment),
          .name = {.name = storage::BaseName(location)}};
}

bool CatalogChoice::IsLocation(const std::string& table) const {
  return catalog.empty() && (Contains(table, '/') || IsJsonFile(table) || table == ".");
}

TableAddress CatalogChoice::AddressOf(const std::string& table) const {
  if (!IsLocation(table)) return {.catalog = Open(), .name = TableName::Parse(table)};
  if (IsJsonFile(table))
    Fail(kInvalid,
         "{} is one version of a table, which cannot change; name the table or its directory",
         table);
  return AddressOfDirectory(table);
}

Table CatalogChoice::OpenForReading(const std::string& table, bool moved) const {
  if (IsLocation(table)) return OpenTable(table, moved, properties, environment);
  Table loaded = Open()->LoadTable(TableName::Parse(table));
  return moved ? AsMoved(std::move(loaded)) : loaded;
}

}  // namespace calve::catalog
