#include <algorithm>
#include <set>

#include "format/commit_json.h"
#include "format/validity.h"
#include "server/routes.h"
#include "storage/location.h"
#include "table/reachable.h"

namespace calve::server {
namespace {

constexpr int kMostAttempts = 20;
constexpr size_t kMostTables = 1000;

// The files that `next` names and `base` does not.
Strings NewFiles(const TableMetadata* base, const TableMetadata& next) {
  std::set<SnapshotPtr> old;
  if (base != nullptr) old.insert(base->snapshots.begin(), base->snapshots.end());
  Strings files = StatisticsFilesOf(next);
  for (const std::string& file : base != nullptr ? StatisticsFilesOf(*base) : Strings{})
    std::erase(files, file);
  for (const SnapshotPtr& snapshot : next.snapshots) {
    if (old.contains(snapshot)) continue;
    if (!snapshot->manifest_list.empty()) files.push_back(snapshot->manifest_list);
    files.insert(files.end(), snapshot->manifests.begin(), snapshot->manifests.end());
  }
  return files;
}

bool Redefines(const Update& update) {
  return std::holds_alternative<SetCurrentSchema>(update) ||
         std::holds_alternative<SetDefaultSpec>(update) ||
         std::holds_alternative<SetDefaultSortOrder>(update);
}

// Whether the table has a snapshot that only this very commit can have added.
bool HasLanded(const TableCommit& change) {
  return change.base && std::ranges::any_of(change.commit.updates, [&](const Update& update) {
           const auto* added = std::get_if<AddSnapshot>(&update);
           const Snapshot* found = added != nullptr
                                       ? change.base->metadata->FindSnapshot(added->snapshot->id)
                                       : nullptr;
           return found != nullptr && found->manifest_list == added->snapshot->manifest_list;
         });
}

// Refuses a commit that does not fit its base, or would leave a table that cannot be read.
void Check(const Call& call, TableCommit& change) {
  const TableMetadata* base = change.base ? change.base->metadata.get() : nullptr;
  Commit& commit = change.commit;
  if (base == nullptr) {
    const auto creates = [](const Requirement& r) {
      return std::holds_alternative<AssertCreate>(r);
    };
    if (std::ranges::none_of(commit.requirements, creates)) RefuseMissingTable(change.name);
    call.RequireVacant(change.name, false);
    commit.updates.insert(commit.updates.begin(),
                          AssignUuid{call.catalog().environment().runtime->NewUuid()});
  } else {
    call.catalog().CheckWritable(*change.base);
  }
  if (const std::string failure = FailedRequirement(base, commit); !failure.empty())
    Fail(kConflict, "Requirement failed: {}", failure);
  TableMetadata next = Apply(base, commit, 0);
  if (base == nullptr && next.location.empty())
    commit.updates.emplace_back(SetLocation{next.location = call.lake.places.Choose(change.name)});
  for (const Update& update : commit.updates) CheckUpdate(update, next);
  if (base == nullptr || std::ranges::any_of(commit.updates, Redefines)) CheckDefinition(next);
  CheckLocations(call, change.name, base, next);
  // A catalog may have only one place for the table.
  if (base == nullptr || next.location != base->location) {
    if (!call.catalog().Can(Ability::kRenameAndRegister)) call.catalog().SiteFor(change.name, next);
  }
}

// Publishes the changes, against newer versions too while their requirements hold. With one, it
// returns that table.
Table CommitAll(const Call& call, std::vector<TableCommit> changes) {
  std::vector<TableName> names;
  names.reserve(changes.size());
  for (const TableCommit& change : changes) names.push_back(change.name);
  const auto locks = call.lake.Lock(names);
  Backoff backoff(*call.catalog().environment().runtime, 2, 200);
  for (int attempt = 1;; ++attempt) {
    for (TableCommit& change : changes) change.base = call.FindTable(change.name);
    // An earlier copy of the request has landed, and its server has died or is another one.
    if (call.request.headers.contains("idempotency-key") && std::ranges::any_of(changes, HasLanded))
      return changes[0].base.value_or(Table{});
    for (TableCommit& change : changes) Check(call, change);
    const auto& [name, base, commit] = changes[0];
    try {
      if (changes.size() > 1) {
        call.catalog().CommitTables(changes);
        return {};
      }
      if (base && commit.updates.empty()) return *base;
      return call.catalog().CommitTable(name, base ? &*base : nullptr, commit);
    } catch (const Error& error) {
      if (error.kind() != kConflict) throw;
      // A catalog may call its own repeated request a conflict.
      for (TableCommit& change : changes) change.base = call.FindTable(change.name);
      if (std::ranges::any_of(changes, HasLanded)) return changes[0].base.value_or(Table{});
      if (attempt == kMostAttempts) throw;
    }
    backoff.Wait();
  }
}

TableCommit ChangeIn(const Json& request, TableName name) {
  return {.name = std::move(name), .commit = FromClient([&] {
                                     request.at("updates").get_ref<const Json::array_t&>();
                                     return CommitFromJson(request);
                                   })};
}

}  // namespace

void CheckLocations(const Call& call, const TableName& name, const TableMetadata* base,
                    const TableMetadata& next) {
  const Strings directories = DirectoriesOf(next.location, next.properties);
  if (base == nullptr || directories != DirectoriesOf(base->location, base->properties))
    call.Claim(name, directories);
  const std::string own = PlaceOf(next.location).value_or("?");
  for (const std::string& file : NewFiles(base, next)) {
    if (!IsInside(file, own) && !call.lake.places.IsClaimed(name, file))
      call.lake.places.Check(name, file);
  }
}

ServerReply CommitTable(Call& call) {
  if (const Json* identifier = Find(call.body, "identifier");
      identifier != nullptr && NameIn(*identifier) != call.name)
    Fail(kInvalid, "the body names another table than the path");
  return TableReply(call, CommitAll(call, {ChangeIn(call.body, call.name)}), false);
}

ServerReply CommitTransaction(Call& call) {
  std::vector<TableCommit> changes;
  for (const Json& each : call.body.at("table-changes")) {
    const TableName name = NameIn(each.at("identifier"));
    call.RequireAccess(name.space);
    if (std::ranges::count(changes, name, &TableCommit::name) > 0 || changes.size() == kMostTables)
      Fail(kInvalid, "a transaction changes up to {} tables, each of them once", kMostTables);
    changes.push_back(ChangeIn(each, name));
  }
  if (!changes.empty()) CommitAll(call, std::move(changes));
  return Done();
}

}  // namespace calve::server
