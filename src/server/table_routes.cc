#include "format/schema/schema_json.h"
#include "format/validity.h"
#include "maintain/cleanup.h"
#include "net/auth/crypto.h"
#include "server/routes.h"
#include "storage/forwarding_storage.h"
#include "storage/location.h"
#include "table/define/definition.h"

namespace calve::server {
namespace {

// Numbers the schema's fields afresh, as the protocol asks, and returns the new ids by the old.
std::map<int, int> Renumber(Schema& schema) {
  std::vector<int> old_ids;
  ForEachField(schema.fields, [&](const Field& f, const std::string&) { old_ids.push_back(f.id); });
  int last_id = 0;
  AssignIds(schema.fields, last_id);
  schema.source.clear();
  std::map<int, int> ids;
  size_t next = 0;
  ForEachField(schema.fields,
               [&](const Field& f, const std::string&) { ids[old_ids[next++]] = f.id; });
  return ids;
}

// Returns the commit that creates the table of a CreateTableRequest, without its location and UUID.
Commit CreationOf(const Json& request) {
  Schema schema = SchemaFromJson(request.at("schema"));
  PartitionSpec spec = SpecFromJson(Items(request, "partition-spec"));
  SortOrder order = OrderFromJson(Items(request, "write-order"));
  CheckTermCount(std::max(spec.fields.size(), order.fields.size()));
  const auto renumber = [ids = Renumber(schema)](int& id) {
    if (!ids.contains(id)) Fail(kInvalid, "the schema has no field with the id {}", id);
    id = ids.at(id);
  };
  for (int& id : schema.identifier_field_ids) renumber(id);
  for (SortField& field : order.fields) renumber(field.source_id);
  for (int id = kFirstPartitionFieldId; PartitionField& field : spec.fields) {
    renumber(field.source_id);
    field.id = id++;
  }
  Properties properties = ToProperties(Items(request, "properties"));
  const auto version = ParseNumber<int>(GetText(properties, "format-version", "2"));
  properties.erase("format-version");
  return {.requirements = {AssertCreate{}},
          .updates = {UpgradeFormatVersion{version.value_or(0)}, AddSchema{schema},
                      SetCurrentSchema{}, AddSpec{spec}, SetDefaultSpec{}, AddSortOrder{order},
                      SetDefaultSortOrder{}, SetProperties{properties}}};
}

// Returns the commit that creates `proposed` with the ids that the upstream catalog assigned when
// it staged the table, and at the location that is claimed here.
Commit CreationAsStaged(TableMetadata staged, const TableMetadata& proposed) {
  staged.location = proposed.location;
  table::Definition definition{.format_version = proposed.format_version,
                               .properties = proposed.properties};
  for (const int id : proposed.CurrentSchema().identifier_field_ids)
    definition.identifier_columns.push_back(PathOf(proposed.CurrentSchema().fields, id));
  return table::DefineAsStaged(staged, definition);
}

}  // namespace

net::ServerReply CreateTable(Call& call) {
  const TableName name = call.name = NameIn(call.name.space, call.body.at("name"));
  Commit commit = FromClient([&] { return CreationOf(call.body); });
  TableMetadata proposed = Apply(nullptr, commit, call.runtime().NowMs());
  CheckDefinition(proposed);
  const auto locks = call.context.Lock({name});
  call.RequireUnusedName(name);
  proposed.location =
      net::WithoutFinalSlash(Optional<std::string>(call.body, "location").value_or(""));
  if (proposed.location.empty()) proposed.location = call.context.claims.ChooseLocation(name);
  call.ClaimLocations(name, nullptr, proposed);
  const catalog::NewTableLocation site = call.catalog().LocateNewTable(name, proposed);
  if (site.staged) {
    commit = CreationAsStaged(*site.staged, proposed);
    proposed = Apply(nullptr, commit, call.runtime().NowMs());
  } else {
    proposed.uuid = call.runtime().NewUuid();
    commit.updates.insert(commit.updates.end(),
                          {AssignUuid{proposed.uuid}, SetLocation{proposed.location}});
  }
  if (Optional<bool>(call.body, "stage-create").value_or(false)) {
    // DuckDB does not make this directory itself. In a filesystem catalog it would be a namespace.
    if (storage::IsLocal(proposed.location) &&
        call.catalog().Supports(catalog::Capability::kRenameAndRegister))
      site.storage->MakeDirectory(storage::Child(proposed.location, "metadata"));
    return TableReply(call, {.name = name, .metadata = std::make_shared<TableMetadata>(proposed)},
                      true);
  }
  try {
    const Table table = call.catalog().CommitTable(name, nullptr, commit);
    call.Record("create table", name);
    return TableReply(call, table, true);
  } catch (const Error& error) {
    if (error.kind() == kConflict) call.RequireUnusedName(name);
    throw;
  }
}

net::ServerReply RegisterTable(Call& call) {
  const TableName name = call.name = NameIn(call.name.space, call.body.at("name"));
  const std::string file = call.body.at("metadata-location");
  const auto locks = call.context.Lock({name});
  const std::optional<Table> replaced =
      Optional<bool>(call.body, "overwrite").value_or(false) ? call.FindTable(name) : std::nullopt;
  if (!replaced) call.RequireUnusedName(name);
  call.context.claims.RequireFree(name, file);
  const TableMetadata metadata =
      FromClient([&] { return catalog::ReadMetadata(*call.context.storage, file); });
  call.ClaimLocations(name, nullptr, metadata);
  call.Claim(name, {storage::Parent(file)});
  const Table table = replaced ? call.catalog().ReplaceTable(*replaced, file)
                               : call.catalog().RegisterTable(name, file);
  call.Record("register table", name, file);
  return TableReply(call, table, true);
}

net::ServerReply DropTable(Call& call) {
  const auto locks = call.context.Lock({call.name});
  const bool purges = GetFlag(call.request.query, "purgeRequested", false);
  if (purges) {
    Table table = call.RequireTable(call.name);
    for (const std::string& each : DirectoriesOfTable(*table.metadata))
      call.context.claims.RequireFree(call.name, each);
    table.storage = storage::Confine(table.storage, call.context.claims.WarehouseFor(call.name));
    maintain::PurgeTable(call.catalog(), table);
  } else {
    call.catalog().DropTable(call.name);
  }
  call.Record(purges ? "purge table" : "drop table", call.name);
  call.context.claims.Release(call.name);
  return NoContent();
}

// The reply must have the last version, and no catalog drops a table only if it is unchanged. So
// the table first gets a name that no writer knows.
net::ServerReply UnregisterTable(Call& call) {
  const auto locks = call.context.Lock({call.name});
  call.RequireTable(call.name);
  const TableName hidden{call.name.space, "unregistering_" + ToHex(net::SecureRandomBytes(8))};
  call.catalog().RenameTable(call.name, hidden);
  Table table;
  try {
    table = call.RequireTable(hidden);
    call.catalog().DropTable(hidden);
  } catch (const Error&) {
    if (TryToCleanUp([&] { call.catalog().RenameTable(hidden, call.name); }))
      call.runtime().Warn(Format("'{}' may be left as '{}'", call.name.ToString(), hidden.name));
    throw;
  }
  call.Record("unregister table", call.name, table.metadata_location);
  call.context.claims.Release(call.name);
  return TableReply(call, table, false);
}

}  // namespace calve::server
