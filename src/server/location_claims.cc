#include "server/location_claims.h"

#include <algorithm>
#include <set>

#include "base/json.h"
#include "server/vending.h"
#include "storage/location.h"
#include "table/read/reachable.h"

namespace calve::server {
namespace {

// A SQL catalog has room for 1000 characters, with the name of the metadata file.
constexpr size_t kLongestLocation = 900;
constexpr int64_t kRenameMs = 60'000;

std::string KeyOf(const TableName& name) {
  return SerializeJson(Json::array({name.space, name.name}));
}

[[noreturn]] void RefuseOverlap(const std::string& location) {
  Fail(kInvalid, "the location {} overlaps that of another table or view", location);
}

}  // namespace

std::string WarehousePrefix(const std::string& location) {
  if (const auto prefix = storage::CanonicalPrefix(location)) return *prefix;
  Fail(kInvalid, "{} is no plain location for a warehouse", location);
}

bool LiesWithin(const std::string& location, const std::string& directory) {
  const std::optional<std::string> prefix = storage::CanonicalPrefix(directory);
  return prefix && storage::IsInside(location, *prefix);
}

bool LiesWithinAny(const std::string& location, const Strings& prefixes) {
  const std::optional<std::string> own = storage::CanonicalPrefix(location);
  return own && std::ranges::any_of(
                    prefixes, [&](const std::string& prefix) { return own->starts_with(prefix); });
}

Strings DirectoriesOfTable(const TableMetadata& table) {
  return table::DirectoriesOf(table.location, table.properties);
}

catalog::Database::Result LocationClaims::RunFor(const TableName& owner,
                                                 const std::string& statement, Strings more) {
  more.insert(more.begin(), {options_.catalog_name, KeyOf(owner)});
  return state_->Run(statement, more);
}

catalog::NewTableLocation LocationClaims::DefaultSite(const TableName& name) {
  const Schema schema{.fields = {{.id = 1, .name = "id", .type = Primitive(TypeId::kInt)}}};
  const Commit any = {.updates = {AddSchema{schema}, SetCurrentSchema{}, AddSpec{},
                                  SetDefaultSpec{}, AddSortOrder{}, SetDefaultSortOrder{}}};
  return catalog_.LocateNewTable(name, Apply(nullptr, any, 0));
}

std::string LocationClaims::NamespaceDirectory(const Namespace& space) {
  return storage::Parent(DefaultSite({space, runtime().NewUuid()}).location);
}

std::string LocationClaims::WarehouseFor(const TableName& name) {
  return WarehousePrefix(HasWarehouse() ? options_.warehouse : NamespaceDirectory(name.space));
}

std::string LocationClaims::RequireInWarehouse(const TableName& owner,
                                               const std::string& location) {
  const std::string warehouse = WarehouseFor(owner);
  const std::optional<std::string> prefix = storage::CanonicalPrefix(location);
  if (location.size() > kLongestLocation)
    Fail(kInvalid, "a location has at most {} bytes", kLongestLocation);
  if (!prefix || !prefix->starts_with(warehouse) || prefix == warehouse) {
    Fail(kInvalid, "the location {} is not a plain path inside the warehouse, {}", location,
         warehouse);
  }
  return *prefix;
}

std::string LocationClaims::ChooseLocation(const TableName& name) {
  const catalog::NewTableLocation usual = DefaultSite(name);
  if (!catalog_.Supports(catalog::Capability::kRenameAndRegister)) return usual.location;
  RecordUnclaimedTables();
  const auto is_free = [&](const std::string& directory) {
    return !Overlaps(name, RequireInWarehouse(name, directory));
  };
  // Files that a dropped table left behind must not become accessible through the new one.
  if (is_free(usual.location) &&
      (IsClaimed(name, usual.location) || usual.storage->List(usual.location, "").empty()))
    return usual.location;
  const std::string uuid = runtime().NewUuid();
  std::string beside = Format("{}-{}", usual.location, uuid);
  if (is_free(beside) || !HasWarehouse()) return beside;
  // Claim it here, as Call::Claim would refuse it to a principal that is limited to namespaces.
  Claim(name, storage::Child(options_.warehouse, uuid));
  return storage::Child(options_.warehouse, uuid);
}

Strings LocationClaims::ClaimsOf(const TableName& owner) {
  return RunFor(owner, "SELECT place FROM calve_places WHERE catalog = $1 AND owner = $2")
      .FirstColumn();
}

bool LocationClaims::IsClaimed(const TableName& owner, const std::string& location) {
  return LiesWithinAny(location, ClaimsOf(owner));
}

bool LocationClaims::Owns(const TableName& table, const std::string& location) {
  if (IsClaimed(table, location)) return true;
  if (ClaimsOf(table).empty()) RecordUnclaimed(table);
  return IsClaimed(table, location);
}

Strings LocationClaims::DirectoriesOf(const TableName& table) {
  if (!Exists(table)) {
    return RunFor(table,
                  "SELECT place FROM calve_places WHERE catalog = $1 AND owner = $2 AND "
                  "held_until_ms > CAST($3 AS BIGINT)",
                  {std::to_string(runtime().NowMs())})
        .FirstColumn();
  }
  if (ClaimsOf(table).empty()) RecordUnclaimed(table);
  if (!options_.is_shared) return ClaimsOf(table);
  // Others may have given the name to another table, and a former directory with its old table.
  Strings current;
  for (const std::string& each : DirectoriesOfTable(*catalog_.LoadTable(table).metadata)) {
    if (IsClaimed(table, each)) current.push_back(WarehousePrefix(each));
  }
  return current;
}

std::vector<TableName> LocationClaims::OwnersOf(const std::string& location) {
  const std::string prefix =
      storage::CanonicalPrefix(location).value_or("").substr(0, kLongestLocation + 1);
  Strings parameters = {options_.catalog_name};
  std::string places = "''";
  for (size_t end = prefix.find('/'); end != std::string::npos; end = prefix.find('/', end + 1)) {
    parameters.push_back(prefix.substr(0, end + 1));
    places += Format(", ${}", parameters.size());
  }
  std::vector<TableName> owners;
  const std::string query =
      Format("SELECT owner FROM calve_places WHERE catalog = $1 AND place IN ({})", places);
  for (const std::string& key : state_->Run(query, parameters).FirstColumn()) {
    const Json owner = ParseJson(key);
    owners.push_back({owner.at(0), owner.at(1)});
  }
  return owners;
}

std::string LocationClaims::RequireFree(const TableName& owner, const std::string& location) {
  std::string prefix = RequireInWarehouse(owner, location);
  RecordUnclaimedTables();
  if (Overlaps(owner, prefix)) RefuseOverlap(location);
  return prefix;
}

// Checks again after the insert, so that of two concurrent claims at least one sees the other.
void LocationClaims::Claim(const TableName& owner, const std::string& directory) {
  const std::string prefix = RequireFree(owner, directory);
  DeleteExpired(owner);
  Record(owner, prefix, runtime().NowMs() + (kVendedSeconds * 1000));
  if (!Overlaps(owner, prefix)) return;
  RunFor(owner, "DELETE FROM calve_places WHERE catalog = $1 AND owner = $2 AND place = $3",
         {prefix});
  RefuseOverlap(directory);
}

bool LocationClaims::Overlaps(const TableName& owner, const std::string& prefix) {
  // Find the claims below the prefix, which sort from "dir/" to "dir0", and those on its ancestors.
  Strings parameters = {prefix, prefix.substr(0, prefix.size() - 1) + "0"};
  std::string condition = "(place >= $1 AND place < $2)";
  for (size_t end = prefix.find('/'); end + 1 < prefix.size(); end = prefix.find('/', end + 1)) {
    parameters.push_back(prefix.substr(0, end + 1));
    condition += Format(" OR place = ${}", parameters.size());
  }
  const auto claims = state_->Run(
      "SELECT catalog, owner, held_until_ms FROM calve_places WHERE " + condition, parameters);
  return std::ranges::any_of(claims.rows, [&](const Strings& row) {
    if (row[0] != options_.catalog_name) return true;
    const Json other = ParseJson(row[1]);
    return row[1] != KeyOf(owner) &&
           (ParseNumber<int64_t>(row[2]) > runtime().NowMs() || Exists({other.at(0), other.at(1)}));
  });
}

bool LocationClaims::Exists(const TableName& name) {
  try {
    return (catalog_.Supports(catalog::Capability::kViewPointers) &&
            catalog_.ViewPointers().Find(name)) ||
           catalog_.FindTable(name);
  } catch (const Error& error) {
    if (error.retryable()) throw;
    return true;
  }
}

void LocationClaims::Record(const TableName& owner, const std::string& prefix,
                            int64_t held_until_ms) {
  RunFor(owner,
         "INSERT INTO calve_places VALUES ($3, $1, $2, CAST($4 AS BIGINT)) ON CONFLICT (place, "
         "catalog, owner) DO UPDATE SET held_until_ms = excluded.held_until_ms",
         {prefix, std::to_string(held_until_ms)});
}

// Deletes the expired claims of a name that does not exist. They would count again once the name is
// reused, although other tables may have those directories by now.
void LocationClaims::DeleteExpired(const TableName& name) {
  const int64_t now_ms = runtime().NowMs();
  if (ClaimsOf(name).empty() || Exists(name)) return;
  RunFor(name,
         "DELETE FROM calve_places WHERE catalog = $1 AND owner = $2 AND held_until_ms <= CAST($3 "
         "AS BIGINT)",
         {std::to_string(now_ms)});
}

// Claims the directories of the tables that did not come through a server.
void LocationClaims::RecordUnclaimedTables() {
  const std::scoped_lock lock(mutex_);
  if (has_scanned_catalog_ && !options_.is_shared) return;
  const Strings owners =
      state_->Run("SELECT owner FROM calve_places WHERE catalog = $1", {options_.catalog_name})
          .FirstColumn();
  const std::set known(owners.begin(), owners.end());
  for (const Namespace& space : catalog_.NamespacesFrom({})) {
    try {
      for (const std::string& name : catalog_.ListTables(space)) {
        if (!known.contains(KeyOf({space, name}))) RecordUnclaimed({space, name});
      }
    } catch (const Error& error) {
      if (error.kind() != kNoSuchNamespace) throw;
    }
  }
  has_scanned_catalog_ = true;
}

void LocationClaims::RecordUnclaimed(const TableName& name) {
  try {
    const Table table = catalog_.LoadTable(name);
    for (const std::string& each : DirectoriesOfTable(*table.metadata)) {
      if (const std::optional<std::string> prefix = storage::CanonicalPrefix(each))
        Record(name, *prefix, 0);
    }
  } catch (const Error& error) {
    if (error.retryable()) throw;
    runtime().Warn(Format("the location of '{}' is unknown: {}", name.ToString(), error.what()));
  }
}

void LocationClaims::Move(const TableName& from, const TableName& to,
                          const std::function<void()>& rename) {
  // Hold the claims for a time, as a concurrent check of the two names in turn could miss both.
  const int64_t held_until_ms = runtime().NowMs() + kRenameMs;
  DeleteExpired(to);
  for (const std::string& prefix : ClaimsOf(from)) Record(to, prefix, held_until_ms);
  rename();
  Release(from);
}

void LocationClaims::Release(const TableName& owner) {
  RunFor(owner, "DELETE FROM calve_places WHERE catalog = $1 AND owner = $2");
}

}  // namespace calve::server
