#include <algorithm>

#include "catalog/recent_writes.h"
#include "format/commit_json.h"
#include "format/validity.h"
#include "server/routes.h"

namespace calve::server {
namespace {

constexpr int kMostAttempts = 20;
constexpr size_t kMostTables = 1000;

template <class... Kinds>
bool IsOneOf(const Update& update) {
  return (std::holds_alternative<Kinds>(update) || ...);
}

// Whether the table has a snapshot that only this very commit can have added.
bool HasLanded(const catalog::TableCommit& change) {
  return change.base && std::ranges::any_of(change.commit.updates, [&](const Update& update) {
           const auto* added = std::get_if<AddSnapshot>(&update);
           if (added == nullptr) return false;
           const TableMetadata& table = *change.base->metadata;
           const Snapshot* shown = table.FindSnapshot(added->snapshot->id);
           return shown != nullptr ? shown->manifest_list == added->snapshot->manifest_list
                                   : catalog::HasCommitted(table, added->snapshot->id);
         });
}

// Refuses a commit that does not fit its base, or would leave a table that cannot be read. Gives a
// new table a UUID and a location if it lacks them, and claims the table's directories.
void CheckChange(const Call& call, catalog::TableCommit& change) {
  const TableMetadata* base = change.base ? change.base->metadata.get() : nullptr;
  Commit& commit = change.commit;
  if (base == nullptr) {
    if (std::ranges::count(commit.requirements, Requirement(AssertCreate{})) == 0)
      call.RefuseMissing(change.name);
    call.RequireUnusedName(change.name);
    if (std::ranges::none_of(commit.updates, IsOneOf<AssignUuid>))
      commit.updates.insert(commit.updates.begin(), AssignUuid{call.runtime().NewUuid()});
  } else {
    call.catalog().CheckWritable(*change.base);
  }
  if (const std::string failure = FailedRequirement(base, commit); !failure.empty())
    Fail(kConflict, "Requirement failed: {}", failure);
  TableMetadata next = Apply(base, commit, 0);
  if (base == nullptr && next.location.empty())
    commit.updates.emplace_back(
        SetLocation{next.location = call.context.claims.ChooseLocation(change.name)});
  CheckCommit(commit, next, base == nullptr);
  call.ClaimLocations(change.name, base, next);
  // LocateNewTable checks the location, as a catalog that cannot rename may allow only one.
  const bool moves = base == nullptr || next.location != base->location;
  if (moves && !call.catalog().Supports(catalog::Capability::kRenameAndRegister))
    call.catalog().LocateNewTable(change.name, next);
}

// The record names the kinds of updates, and no values, since a property may hold a secret.
void Record(const Call& call, const std::vector<catalog::TableCommit>& changes) {
  for (size_t i = 0; i < changes.size(); ++i) {
    const Json& request = call.name.name.empty() ? call.body.at("table-changes").at(i) : call.body;
    Strings kinds;
    for (const Json& update : request.at("updates")) {
      const std::string kind = update.at("action");
      if (std::ranges::count(kinds, kind) == 0) kinds.push_back(kind);
    }
    std::optional<int64_t> snapshot_id;
    for (const Update& update : changes[i].commit.updates) {
      if (const auto* added = std::get_if<AddSnapshot>(&update)) snapshot_id = added->snapshot->id;
    }
    call.Record(changes[i].base ? "commit" : "create table", changes[i].name, Join(kinds, ", "),
                snapshot_id);
  }
}

// Commits the changes, retrying on newer versions while their requirements hold. If there is only
// one change, returns its table.
Table CommitAll(const Call& call, std::vector<catalog::TableCommit> changes) {
  std::vector<TableName> names;
  names.reserve(changes.size());
  for (const catalog::TableCommit& change : changes) names.push_back(change.name);
  const auto locks = call.context.Lock(names);
  const auto reload = [&] {
    for (catalog::TableCommit& change : changes) change.base = call.FindTable(change.name);
  };
  Backoff backoff(call.runtime(), 2, 200);
  for (int attempt = 1;; ++attempt) {
    reload();
    // An earlier copy of the request may have landed through another server, or one that then died.
    if (call.request.headers.contains("idempotency-key") && std::ranges::any_of(changes, HasLanded))
      return changes[0].base.value_or(Table{});
    for (catalog::TableCommit& change : changes) CheckChange(call, change);
    const auto& [name, base, commit] = changes[0];
    try {
      if (changes.size() > 1) {
        call.catalog().CommitTables(changes);
        Record(call, changes);
        return {};
      }
      if (base && commit.updates.empty()) return *base;
      Table table = call.catalog().CommitTable(name, base ? &*base : nullptr, commit);
      Record(call, changes);
      return table;
    } catch (const Error& error) {
      if (error.kind() != kConflict) throw;
      // The catalog may report a conflict with an earlier copy of its own repeated request.
      reload();
      if (std::ranges::any_of(changes, HasLanded)) {
        Record(call, changes);
        return changes[0].base.value_or(Table{});
      }
      if (attempt == kMostAttempts) throw;
    }
    backoff.Wait();
  }
}

Commit CommitIn(const Json& request) {
  if (!request.at("updates").is_array())
    Fail(kInvalid, "the request is malformed: its updates must be an array");
  return FromClient([&] { return CommitFromJson(request); });
}

}  // namespace

net::ServerReply CommitTable(Call& call) {
  if (const Json* identifier = Find(call.body, "identifier");
      identifier != nullptr && NameIn(*identifier) != call.name)
    Fail(kInvalid, "the body names another table than the path");
  const Table table = CommitAll(call, {{.name = call.name, .commit = CommitIn(call.body)}});
  return TableReply(call, table, false);
}

net::ServerReply CommitTransaction(Call& call) {
  std::vector<catalog::TableCommit> changes;
  for (const Json& each : call.body.at("table-changes")) {
    const TableName name = NameIn(each.at("identifier"));
    call.RequireAccess(name.space);
    if (std::ranges::count(changes, name, &catalog::TableCommit::name) > 0 ||
        changes.size() == kMostTables)
      Fail(kInvalid, "a transaction changes up to {} tables, each of them once", kMostTables);
    changes.push_back({.name = name, .commit = CommitIn(each)});
  }
  if (!changes.empty()) CommitAll(call, std::move(changes));
  return NoContent();
}

}  // namespace calve::server
