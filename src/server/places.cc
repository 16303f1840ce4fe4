#include "server/places.h"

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

std::string KeyOf(const TableName& name) { return ToString(Json::array({name.space, name.name})); }

[[noreturn]] void RefuseOverlap(const std::string& location) {
  Fail(kInvalid, "the location {} overlaps that of another table or view", location);
}

}  // namespace

std::string PlaceOfWarehouse(const std::string& location) {
  if (std::optional<std::string> place = storage::PlaceOf(location)) return std::move(*place);
  Fail(kInvalid, "{} is no plain location for a warehouse", location);
}

bool LiesWithin(const std::string& location, const std::string& directory) {
  const std::optional<std::string> place = storage::PlaceOf(directory);
  return place && storage::IsInside(location, *place);
}

Strings DirectoriesOfTable(const TableMetadata& table) {
  return table::DirectoriesOf(table.location, table.properties);
}

catalog::Database::Result Places::RunFor(const TableName& owner, const std::string& statement,
                                         Strings more) {
  more.insert(more.begin(), {options_.catalog_name, KeyOf(owner)});
  return state_->Run(statement, more);
}

catalog::Site Places::UsualSite(const TableName& name) {
  const Schema schema{.fields = {{.id = 1, .name = "id", .type = Primitive(TypeId::kInt)}}};
  const Commit any = {.updates = {AddSchema{schema}, SetCurrentSchema{}, AddSpec{},
                                  SetDefaultSpec{}, AddSortOrder{}, SetDefaultSortOrder{}}};
  return catalog_.SiteFor(name, Apply(nullptr, any, 0));
}

std::string Places::NamespaceDirectory(const Namespace& space) {
  return storage::Parent(UsualSite({space, runtime().NewUuid()}).location);
}

std::string Places::WarehouseFor(const TableName& name) {
  return PlaceOfWarehouse(HasWarehouse() ? options_.warehouse : NamespaceDirectory(name.space));
}

std::string Places::PlaceInWarehouse(const TableName& owner, const std::string& location) {
  const std::string warehouse = WarehouseFor(owner);
  const std::optional<std::string> place = storage::PlaceOf(location);
  if (location.size() > kLongestLocation)
    Fail(kInvalid, "a location has at most {} bytes", kLongestLocation);
  if (!place || !place->starts_with(warehouse) || place == warehouse) {
    Fail(kInvalid, "the location {} is not a plain path inside the warehouse, {}", location,
         warehouse);
  }
  return *place;
}

std::string Places::Choose(const TableName& name) {
  const catalog::Site usual = UsualSite(name);
  if (!catalog_.Can(catalog::Ability::kRenameAndRegister)) return usual.location;
  RecordUnclaimedTables();
  const auto is_free = [&](const std::string& directory) {
    return !Overlaps(name, PlaceInWarehouse(name, directory));
  };
  // What a dropped table has left must not come within reach of the new one.
  if (is_free(usual.location) &&
      (IsClaimed(name, usual.location) || usual.storage->List(usual.location, "").empty()))
    return usual.location;
  const std::string uuid = runtime().NewUuid();
  std::string beside = Format("{}-{}", usual.location, uuid);
  if (is_free(beside) || !HasWarehouse()) return beside;
  // A principal that is limited to a namespace could not claim this one itself.
  Claim(name, storage::Child(options_.warehouse, uuid));
  return storage::Child(options_.warehouse, uuid);
}

Strings Places::ClaimsOf(const TableName& owner) {
  return RunFor(owner, "SELECT place FROM calve_places WHERE catalog = $1 AND owner = $2")
      .FirstColumn();
}

bool Places::IsClaimed(const TableName& owner, const std::string& location) {
  return std::ranges::any_of(ClaimsOf(owner), [&](const std::string& place) {
    return storage::IsInside(location, place);
  });
}

bool Places::Holds(const TableName& table, const std::string& location) {
  if (IsClaimed(table, location)) return true;
  if (ClaimsOf(table).empty()) RecordUnclaimed(table);
  return IsClaimed(table, location);
}

std::string Places::RequireFree(const TableName& owner, const std::string& location) {
  std::string place = PlaceInWarehouse(owner, location);
  RecordUnclaimedTables();
  if (Overlaps(owner, place)) RefuseOverlap(location);
  return place;
}

// It looks again after the claim, so that of two rivals at least one sees the other.
void Places::Claim(const TableName& owner, const std::string& directory) {
  const std::string place = RequireFree(owner, directory);
  ForgetLapsed(owner);
  Record(owner, place, runtime().NowMs() + (kVendedSeconds * 1000));
  if (!Overlaps(owner, place)) return;
  RunFor(owner, "DELETE FROM calve_places WHERE catalog = $1 AND owner = $2 AND place = $3",
         {place});
  RefuseOverlap(directory);
}

bool Places::Overlaps(const TableName& owner, const std::string& place) {
  // Those within it sort from "place/" to "place0".
  Strings parameters = {place, place.substr(0, place.size() - 1) + "0"};
  std::string condition = "(place >= $1 AND place < $2)";
  for (size_t end = place.find('/'); end + 1 < place.size(); end = place.find('/', end + 1)) {
    parameters.push_back(place.substr(0, end + 1));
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

bool Places::Exists(const TableName& name) {
  try {
    return (catalog_.Can(catalog::Ability::kViews) && catalog_.Views().Find(name)) ||
           catalog_.FindTable(name);
  } catch (const Error& error) {
    if (error.retryable()) throw;
    return true;
  }
}

void Places::Record(const TableName& owner, const std::string& place, int64_t held_until_ms) {
  RunFor(owner,
         "INSERT INTO calve_places VALUES ($3, $1, $2, CAST($4 AS BIGINT)) ON CONFLICT (place, "
         "catalog, owner) DO UPDATE SET held_until_ms = excluded.held_until_ms",
         {place, std::to_string(held_until_ms)});
}

// They would count again once the name is used, though others may have those directories by now.
void Places::ForgetLapsed(const TableName& name) {
  const int64_t now_ms = runtime().NowMs();
  if (ClaimsOf(name).empty() || Exists(name)) return;
  RunFor(name,
         "DELETE FROM calve_places WHERE catalog = $1 AND owner = $2 AND held_until_ms <= CAST($3 "
         "AS BIGINT)",
         {std::to_string(now_ms)});
}

// Claims the directories of the tables that did not come through a server.
void Places::RecordUnclaimedTables() {
  const std::scoped_lock lock(mutex_);
  if (has_looked_ && !options_.is_shared) return;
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
  has_looked_ = true;
}

void Places::RecordUnclaimed(const TableName& name) {
  try {
    const Table table = catalog_.LoadTable(name);
    for (const std::string& each : DirectoriesOfTable(*table.metadata)) {
      if (const std::optional<std::string> place = storage::PlaceOf(each)) Record(name, *place, 0);
    }
  } catch (const Error& error) {
    if (error.retryable()) throw;
    runtime().Warn(Format("the location of '{}' is unknown: {}", name.ToString(), error.what()));
  }
}

void Places::Move(const TableName& from, const TableName& to, const std::function<void()>& rename) {
  // A rival that looks for one name and then the other could miss both.
  const int64_t held_until_ms = runtime().NowMs() + kRenameMs;
  ForgetLapsed(to);
  for (const std::string& place : ClaimsOf(from)) Record(to, place, held_until_ms);
  rename();
  Release(from);
}

void Places::Release(const TableName& owner) {
  RunFor(owner, "DELETE FROM calve_places WHERE catalog = $1 AND owner = $2");
}

}  // namespace calve::server
