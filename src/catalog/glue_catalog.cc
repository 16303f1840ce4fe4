#include "catalog/glue_catalog.h"

#include <set>

#include "catalog/glue_client.h"
#include "catalog/metastore.h"

namespace calve {
namespace {

constexpr std::string_view kMissing = "EntityNotFoundException";
constexpr std::string_view kExists = "AlreadyExistsException";
constexpr std::string_view kChanged = "ConcurrentModificationException";

constexpr std::array kDatabaseMembers = {std::pair("location", "LocationUri"),
                                         std::pair("Description", "Description")};

// Athena and the console show these. Dropped columns stay, for Lake Formation's rules on them, and
// so do the comments that people gave to the `old` ones.
Json ColumnsOf(const TableMetadata& table, const Json& old) {
  constexpr size_t kMostNameBytes = 255;
  constexpr size_t kMostTypeBytes = 131'072;
  Properties comments;
  for (const Json& column : old)
    comments[Lower(column.value("Name", ""))] =
        Optional<std::string>(column, "Comment").value_or("");
  Json columns = Json::array();
  std::set<std::string> names;
  const auto add = [&](const Schema& schema, bool is_current) {
    for (const Field& field : schema.fields) {
      const std::string name = ShortLine(field.name, kMostNameBytes);
      if (!names.insert(Lower(name)).second) continue;
      Json column = {
          {"Name", name},
          {"Type", ShortLine(HiveType(field.type), kMostTypeBytes)},
          {"Parameters", Properties{{"iceberg.field.id", std::to_string(field.id)},
                                    {"iceberg.field.optional", field.required ? "false" : "true"},
                                    {"iceberg.field.current", is_current ? "true" : "false"}}}};
      const std::string comment =
          field.doc.empty() ? comments[Lower(name)] : ShortLine(field.doc, kMostNameBytes);
      if (!comment.empty()) column["Comment"] = comment;
      columns.push_back(std::move(column));
    }
  };
  add(table.CurrentSchema(), true);
  for (const Schema& schema : table.schemas) add(schema, false);
  return columns;
}

// Glue takes back only some of the members that it gives, and erases those that are left out.
Json Keeping(const Json& entry, std::initializer_list<const char*> members, Json input) {
  for (const char* member : members) {
    if (Find(entry, member) != nullptr) input[member] = entry.at(member);
  }
  return input;
}

Json TableInput(const Json& old, const std::string& name) {
  return Keeping(
      old,
      {"Description", "Owner", "Retention", "StorageDescriptor", "PartitionKeys", "Parameters"},
      {{"Name", name}, {"TableType", "EXTERNAL_TABLE"}});
}

Json DatabaseInput(const Json& old, const std::string& name, const Properties& properties) {
  Json input =
      Keeping(old, {"CreateTableDefaultPermissions", "TargetDatabase", "FederatedDatabase"},
              {{"Name", name}, {"Parameters", properties}});
  for (const auto& [key, member] : kDatabaseMembers) {
    if (input["Parameters"].erase(key) > 0) input[member] = properties.at(key);
  }
  return input;
}

Properties ParametersOf(const Json& entry) { return ToProperties(Items(entry, "Parameters")); }

class GlueCatalog : public MetastoreCatalog {
 public:
  GlueCatalog(Properties properties, Environment environment)
      : MetastoreCatalog(std::move(properties), std::move(environment)),
        client_(properties_, this->environment().runtime) {}

  std::optional<Properties> FindNamespace(const Namespace& space) override {
    const Json database = space.size() == 1 ? FindDatabase(space[0]) : Json();
    if (database.is_null()) return std::nullopt;
    Properties properties = ParametersOf(database);
    for (const auto& [key, member] : kDatabaseMembers) {
      if (Find(database, member) != nullptr) properties[key] = database.at(member);
    }
    return properties;
  }

  void CreateNamespace(const Namespace& space, const Properties& properties) override {
    const Json request = {{"DatabaseInput", DatabaseInput({}, DatabaseOf(space), properties)}};
    if (!client_.Call("CreateDatabase", request, {kExists}).error.empty())
      Fail(kNamespaceExists, "namespace '{}' already exists", space[0]);
  }

  // Glue would delete its tables too.
  void DropNamespace(const Namespace& space) override {
    if (!TablesIn(space).empty()) Fail(kNamespaceNotEmpty, "namespace '{}' is not empty", space[0]);
    client_.Call("DeleteDatabase", {{"Name", space[0]}}, {kMissing});
  }

  Strings ListTables(const Namespace& space) override {
    Strings names;
    for (const Json& table : TablesIn(space)) {
      if (!PointerIn(ParametersOf(table)).empty()) names.push_back(table.at("Name"));
    }
    return names;
  }

  void DropTable(const TableName& name) override {
    LoadEntry(name);
    client_.Call("DeleteTable", KeyOf(name), {kMissing});
  }

  // Glue cannot rename, so the entry is copied, and a commit in between undoes the copy.
  void RenameTable(const TableName& from, const TableName& to) override {
    LoadNamespace(to.space);
    const Json copy = {{"DatabaseName", to.space[0]},
                       {"TableInput", TableInput(LoadEntry(from), to.name)}};
    if (!client_.Call("CreateTable", copy, {kExists}).error.empty())
      Fail(kTableExists, "table '{}' already exists", to.ToString());
    if (PointerIn(ParametersOf(LoadEntry(from))) !=
        PointerIn(ParametersOf(copy.at("TableInput")))) {
      client_.Call("DeleteTable", KeyOf(to), {kMissing});
      Fail(kConflict, "table '{}' changed while it was being renamed", from.ToString());
    }
    client_.Call("DeleteTable", KeyOf(from), {kMissing});
  }

 protected:
  Strings ListDatabases() override {
    Strings names;
    for (const Json& database : client_.ListAll("GetDatabases", Json::object(), "DatabaseList"))
      names.push_back(database.at("Name"));
    return names;
  }

  void AlterDatabase(const std::string& name, const Properties& properties) override {
    const Json input = DatabaseInput(FindDatabase(name), name, properties);
    client_.Call("UpdateDatabase", {{"Name", name}, {"DatabaseInput", input}});
  }

  std::optional<std::string> FindPointer(const TableName& name) override {
    const Json entry = FindEntry(name);
    if (entry.is_null()) return std::nullopt;
    return RequirePointer(name, ParametersOf(entry));
  }

  // The entry is read anew, as others change it too, and its version guards the gap.
  bool SwapPointer(const Table* base, const Table& next) override {
    const Json entry = base != nullptr ? FindEntry(next.name) : Json();
    if (base != nullptr && PointerIn(ParametersOf(entry)) != base->metadata_location) return false;
    Json input = TableInput(entry, next.name.name);
    input["Parameters"] = ParametersFor(ParametersOf(entry), base, next);
    Json& storage = input["StorageDescriptor"];
    storage["Location"] = next.metadata->location;
    storage["Columns"] = ColumnsOf(*next.metadata, Items(storage, "Columns"));
    Json request = {{"DatabaseName", DatabaseOf(next.name.space)}, {"TableInput", input}};
    if (base != nullptr) {
      request["VersionId"] = entry.at("VersionId");
      request["SkipArchive"] = GetFlag(properties_, "glue.skip-archive", true);
    }
    const GlueClient::Reply reply = base != nullptr
                                        ? client_.Call("UpdateTable", request, {kChanged, kMissing})
                                        : client_.Call("CreateTable", request, {kChanged, kExists});
    if (!reply.error.empty() && reply.repeated)
      Fail(kUnavailable, "Glue refused a repeated request ({}), perhaps for its first copy",
           reply.error);
    return reply.error.empty();
  }

 private:
  static Json KeyOf(const TableName& name) {
    return {{"DatabaseName", DatabaseOf(name.space)}, {"Name", name.name}};
  }

  // These two give null if there is none.
  Json FindDatabase(const std::string& name) {
    return Items(client_.Call("GetDatabase", {{"Name", name}}, {kMissing}).body, "Database");
  }

  Json FindEntry(const TableName& name) {
    return name.space.size() == 1
               ? Items(client_.Call("GetTable", KeyOf(name), {kMissing}).body, "Table")
               : Json();
  }

  Json LoadEntry(const TableName& name) {
    Json entry = FindEntry(name);
    if (PointerIn(ParametersOf(entry)).empty()) LoadTable(name);
    return entry;
  }

  Json TablesIn(const Namespace& space) {
    LoadNamespace(space);
    return client_.ListAll("GetTables", {{"DatabaseName", space[0]}}, "TableList");
  }

  GlueClient client_;
};

}  // namespace

std::shared_ptr<Catalog> MakeGlueCatalog(Properties properties, Environment environment) {
  return std::make_shared<GlueCatalog>(std::move(properties), std::move(environment));
}

}  // namespace calve
