#include <algorithm>

#include "catalog/backends.h"
#include "catalog/pointer/hive_client.h"
#include "catalog/pointer/metastore.h"
#include "storage/location.h"

namespace calve::catalog {
namespace {

using thrift::List;
using thrift::Map;
using thrift::Number;
using thrift::Struct;
using thrift::Text;
using thrift::Type::kBool;
using thrift::Type::kI32;

// The numbers of the fields in the metastore's structs.
namespace database {
constexpr int16_t kName = 1, kDescription = 2, kLocation = 3, kParameters = 4;
}
namespace entry {
constexpr int16_t kName = 1, kDatabase = 2, kOwner = 3, kCreated = 4, kStorage = 7,
                  kPartitionKeys = 8, kParameters = 9, kType = 12;
}
namespace descriptor {
constexpr int16_t kColumns = 1, kLocation = 2, kInputFormat = 3, kOutputFormat = 4, kSerde = 7;
}

constexpr std::array kDatabaseFields = {std::pair("comment", database::kDescription),
                                        std::pair("location", database::kLocation)};

thrift::Value WithProperties(thrift::Value made, Properties properties) {
  for (const auto& [key, field] : kDatabaseFields) {
    if (const auto given = properties.extract(key)) made.fields[field] = Text(given.mapped());
  }
  made.fields[database::kParameters] = Map(properties);
  return made;
}

// From version 3 on, a metastore fails a request that meets an insert-only table unless the client
// says that it knows them.
thrift::Value RequestFor(const std::string& database, thrift::Value tables) {
  constexpr int kInsertOnlyTables = 2;
  const thrift::Value known = List(kI32, {Number(kI32, kInsertOnlyTables)});
  return Struct({{1, Text(database)}, {2, std::move(tables)}, {3, Struct({{1, known}})}});
}

thrift::Value NewEntry(const TableName& name, const std::string& owner, int64_t now_ms) {
  const thrift::Value serde =
      Struct({{2, Text("org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe")}, {3, Map({})}});
  return Struct(
      {{entry::kName, Text(name.name)},
       {entry::kDatabase, Text(name.space[0])},
       {entry::kOwner, Text(owner)},
       {entry::kCreated, Number(kI32, now_ms / 1000)},
       {entry::kStorage,
        Struct({{descriptor::kInputFormat, Text("org.apache.hadoop.mapred.FileInputFormat")},
                {descriptor::kOutputFormat, Text("org.apache.hadoop.mapred.FileOutputFormat")},
                {descriptor::kSerde, serde}})},
       {entry::kPartitionKeys, List(thrift::Type::kStruct, {})},
       {entry::kParameters, Map({{"EXTERNAL", "TRUE"}})},
       {entry::kType, Text("EXTERNAL_TABLE")}});
}

thrift::Value ColumnsOf(const TableMetadata& table) {
  std::vector<thrift::Value> columns;
  for (const Field& field : table.CurrentSchema().fields) {
    columns.push_back(Struct({{1, Text(field.name)}, {2, Text(HiveType(field.type))}}));
    if (!field.doc.empty()) columns.back().fields[3] = Text(ShortLine(field.doc, 256));
  }
  return List(thrift::Type::kStruct, std::move(columns));
}

// Java copies table properties into the entry, where Hive reads them. This updates those copies.
Properties WithCopiesRenewed(Properties parameters, const TableMetadata& base,
                             const TableMetadata& next) {
  constexpr size_t kMostValueBytes = 4000;
  for (const auto& [key, either] : Overlay(base.properties, next.properties)) {
    const std::string copy = key == "gc.enabled" ? "external.table.purge" : key;
    const std::string value = GetText(next.properties, key);
    if (value == GetText(base.properties, key) || parameters.erase(copy) == 0) continue;
    if (!value.empty() && value.size() <= kMostValueBytes) parameters[copy] = value;
  }
  return parameters;
}

// Java keeps a summary in the entry for tools that read only the metastore. It must not go stale.
Properties WithSummary(Properties parameters, const TableMetadata& table) {
  for (const char* key : {"current-schema", "current-snapshot-summary",
                          "current-snapshot-timestamp-ms", "default-partition-spec",
                          "default-sort-order", "COLUMN_STATS_ACCURATE", "current-snapshot-id"})
    parameters.erase(key);
  parameters["DO_NOT_UPDATE_STATS"] = "true";
  parameters["uuid"] = table.uuid;
  parameters["snapshot-count"] = std::to_string(table.snapshots.size());
  const Snapshot* current = table.CurrentSnapshot();
  if (current == nullptr) return parameters;
  parameters["current-snapshot-id"] = std::to_string(current->id);
  const Properties summary = current->Summary();
  for (const auto& [key, total] :
       {std::pair("numFiles", "total-data-files"), std::pair("numRows", "total-records"),
        std::pair("totalSize", "total-files-size")}) {
    if (summary.contains(total)) parameters[key] = summary.at(total);
  }
  return parameters;
}

std::string PointerOf(const thrift::Value& table) {
  return PointerIn(table[entry::kParameters].ToProperties());
}

thrift::Value FindEntry(HiveClient& client, const TableName& name) {
  if (name.space.size() != 1) return {};
  const thrift::Value request = RequestFor(name.space[0], Text(name.name));
  return client.Call("get_table_req", {{1, request}}, {2})[0][1];
}

// Whether a refused change took effect anyway. When its database fails, the metastore repeats a
// call itself, and may then refuse it because the first attempt succeeded.
bool TookEffect(HiveClient& client, const TableName& name, const thrift::Value& refused) {
  return PointerOf(FindEntry(client, name)) == PointerOf(refused);
}

class HiveCatalog : public MetastoreCatalog {
 public:
  using MetastoreCatalog::MetastoreCatalog;

  std::optional<Properties> FindNamespace(const Namespace& space) override {
    const thrift::Value found = space.size() == 1 ? FindDatabase(space[0]) : thrift::Value();
    if (!found.exists()) return std::nullopt;
    Properties properties = found[database::kParameters].ToProperties();
    for (const auto& [key, field] : kDatabaseFields) {
      if (found[field].exists()) properties[key] = found[field].text;
    }
    return properties;
  }

  void CreateNamespace(const Namespace& space, const Properties& properties) override {
    const std::string& name = DatabaseOf(space);
    Properties parameters = properties;
    if (const std::string warehouse = GetText(properties_, "warehouse"); !warehouse.empty())
      parameters.emplace("location", storage::Child(storage::Absolute(warehouse),
                                                    storage::PathSegment(name + ".db")));
    const thrift::Value made = WithProperties(Struct({{database::kName, Text(name)}}), parameters);
    try {
      if (Connect().Call("create_database", {{1, made}}, {1}).fields.empty()) return;
    } catch (const Error&) {
      // The loser of a race gets an error of the metastore's database, not AlreadyExistsException.
      if (!FindNamespace(space)) throw;
    }
    FailAsExisting(space);
  }

  void DropNamespace(const Namespace& space) override {
    LoadNamespace(space);
    const thrift::Value no = Number(kBool, 0);
    if (Connect().Call("drop_database", {{1, Text(space[0])}, {2, no}, {3, no}}, {2})[2].exists())
      FailAsNotEmpty(space);
  }

  Strings ListTables(const Namespace& space) override {
    constexpr ptrdiff_t kAtOnce = 100;
    LoadNamespace(space);
    HiveClient client = Connect();
    const std::vector<thrift::Value> all =
        client.Call("get_all_tables", {{1, Text(space[0])}})[0].items;
    Strings names;
    for (auto next = all.begin(); next != all.end();) {
      const auto first = std::exchange(next, next + std::min(kAtOnce, all.end() - next));
      const thrift::Value request =
          RequestFor(space[0], List(thrift::Type::kString, {first, next}));
      const thrift::Value result = client.Call("get_table_objects_by_name_req", {{1, request}});
      for (const thrift::Value& table : result[0][1].items) {
        if (!PointerOf(table).empty()) names.push_back(table[entry::kName].text);
      }
    }
    std::ranges::sort(names);
    return names;
  }

  void DropTable(const TableName& name) override {
    if (!FindPointer(name)) LoadTable(name);
    Connect().Call("drop_table",
                   {{1, Text(name.space[0])}, {2, Text(name.name)}, {3, Number(kBool, 0)}});
  }

  // A rename rewrites the whole entry, so it needs the same guard as a commit.
  void RenameTable(const TableName& from, const TableName& to) override {
    const Table table = LoadTable(from);
    LoadNamespace(to.space);
    HiveClient client = Connect();
    if (FindEntry(client, to).exists()) FailAsExisting(to);
    const bool renamed = Alter(table, [&](thrift::Value& found) {
      found.fields[entry::kDatabase] = Text(to.space[0]);
      found.fields[entry::kName] = Text(to.name);
    });
    if (!renamed) Fail(kConflict, "table '{}' changed while it was being renamed", from.ToString());
  }

 protected:
  Strings ListDatabases() override {
    Strings names;
    const thrift::Value result = Connect().Call("get_all_databases", {});
    for (const thrift::Value& name : result[0].items) names.push_back(name.text);
    return names;
  }

  void AlterDatabase(const std::string& name, const Properties& properties) override {
    const thrift::Value old = FindDatabase(name);
    Connect().Call("alter_database", {{1, Text(name)}, {2, WithProperties(old, properties)}});
    // No metastore removes the comment or the location, and version 2 ignores changes to them.
    const thrift::Value now = FindDatabase(name);
    for (const auto& [key, field] : kDatabaseFields) {
      if (GetText(properties, key) == old[field].text || now[field].text != old[field].text)
        continue;
      Fail(kUnsupported,
           "the Hive Metastore has changed the other properties of '{}', but kept its {}", name,
           key);
    }
  }

  std::optional<std::string> FindPointer(const TableName& name) override {
    HiveClient client = Connect();
    const thrift::Value found = FindEntry(client, name);
    if (!found.exists()) return std::nullopt;
    return RequirePointer(name, found[entry::kParameters].ToProperties());
  }

  bool SwapPointer(const Table* base, const Table& next) override {
    const auto point = [&](thrift::Value& table) {
      Properties parameters = table[entry::kParameters].ToProperties();
      if (base != nullptr)
        parameters = WithCopiesRenewed(parameters, *base->metadata, *next.metadata);
      parameters = ParametersFor(parameters, base, next);
      table.fields[entry::kParameters] = Map(WithSummary(parameters, *next.metadata));
      table.fields[entry::kStorage].fields[descriptor::kColumns] = ColumnsOf(*next.metadata);
      table.fields[entry::kStorage].fields[descriptor::kLocation] = Text(next.metadata->location);
    };
    if (base != nullptr) return Alter(*base, point);
    // Without the lock, the loser of a race may get an error of the metastore's database.
    const std::unique_ptr<HiveLock> lock = LockFor(next);
    HiveClient client = Connect();
    if (FindEntry(client, next.name).exists()) return false;
    thrift::Value table = NewEntry(next.name, client.user(), environment().runtime->NowMs());
    point(table);
    return client.Call("create_table", {{1, table}}, {1}).fields.empty() ||
           TookEffect(client, next.name, table);
  }

 private:
  HiveClient Connect() const { return HiveClient(properties_); }

  thrift::Value FindDatabase(const std::string& name) const {
    return Connect().Call("get_database", {{1, Text(name)}}, {1})[0];
  }

  std::unique_ptr<HiveLock> LockFor(const Table& table) const {
    if (!GetFlag(Overlay(properties_, table.metadata->properties), "engine.hive.lock-enabled",
                 true))
      return nullptr;
    return std::make_unique<HiveLock>(properties_, *environment().runtime, table.name);
  }

  // Changes the entry if it still points at `base`. Metastores from 2.3.10 and 4.0 on check that
  // condition themselves; older ones ignore it and need the lock.
  bool Alter(const Table& base, const std::function<void(thrift::Value&)>& change) const {
    const std::unique_ptr<HiveLock> lock = LockFor(base);
    HiveClient client = Connect();
    thrift::Value table = FindEntry(client, base.name);
    if (PointerOf(table) != base.metadata_location || (lock && !lock->Heartbeat())) return false;
    change(table);
    // The condition is sent even under a lock, as an abandoned request may arrive after the unlock.
    const Properties context = {{"DO_NOT_UPDATE_STATS", "true"},
                                {"expected_parameter_key", "metadata_location"},
                                {"expected_parameter_value", base.metadata_location}};
    const std::string method = "alter_table_with_environment_context";
    const auto& [space, name] = base.name;
    const thrift::Value thrown = client.Call(
        method,
        {{1, Text(space[0])}, {2, Text(name)}, {3, table}, {4, Struct({{1, Map(context)}})}},
        {2})[2];
    if (!thrown.exists()) return true;
    if (!Contains(thrown[1].text, "The table has been modified"))
      HiveClient::FailOnThrown(method, thrown);
    return TookEffect(client, base.name, table);
  }
};

}  // namespace

std::shared_ptr<Catalog> MakeHiveCatalog(Properties properties, Environment environment) {
  return std::make_shared<HiveCatalog>(std::move(properties), std::move(environment));
}

}  // namespace calve::catalog
