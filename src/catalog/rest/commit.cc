#include "catalog/rest/commit.h"

#include <algorithm>

#include "catalog/backends.h"
#include "catalog/recent_writes.h"
#include "format/commit_json.h"

namespace calve::catalog {
namespace {

// Nessie would answer 200, and put the snapshot of any branch on main or forget the tag.
void CheckRefs(const Table& table, const Commit& commit) {
  std::optional<int64_t> newest =
      table.metadata ? table.metadata->SnapshotIdAt(kMainBranch) : std::nullopt;
  std::optional<int64_t> main = newest;
  for (const Update& update : commit.updates) {
    if (const auto* added = std::get_if<AddSnapshot>(&update)) newest = added->snapshot->id;
    if (const auto* moved = std::get_if<SetSnapshotRef>(&update)) {
      RequireRef(table, moved->name);
      if (moved->name == kMainBranch) main = moved->ref.snapshot_id;
    }
  }
  if (table.restrictions.has_only_main && main != newest) {
    Fail(kUnsupported, "the catalog of '{}' keeps only its newest snapshot as the current one",
         table.name.ToString());
  }
}

// Nessie and OneLake accept only one set-properties and one remove-properties update per commit.
void MergePropertyUpdates(Commit& commit) {
  Properties set;
  std::set<std::string> removed;
  std::erase_if(commit.updates, [&](const Update& update) {
    if (const auto* setting = std::get_if<SetProperties>(&update)) {
      set = Overlay(set, setting->updates);
      return true;
    }
    const auto* removal = std::get_if<RemoveProperties>(&update);
    if (removal == nullptr) return false;
    for (const std::string& key : removal->keys) set.erase(*removed.insert(key).first);
    return true;
  });
  std::erase_if(removed, [&](const std::string& key) { return set.contains(key); });
  if (!removed.empty())
    commit.updates.emplace_back(RemoveProperties{{removed.begin(), removed.end()}});
  if (!set.empty()) commit.updates.emplace_back(SetProperties{std::move(set)});
}

// Nessie does not enforce the requirement that a table has no snapshot. It does refuse a commit to
// a table that has changed since the hash in the prefix, which is "REF@HASH|WAREHOUSE".
std::string PinnedUrl(RestClient& client, const Table& base) {
  const Properties& properties = base.metadata->properties;
  const std::string hash = GetText(properties, "nessie.commit.id");
  if (!IsNessie(client.properties()) || hash.empty()) return client.UrlOf(base.name);
  const std::string prefix = net::FormDecode(GetText(client.properties(), "prefix"));
  const std::string warehouse = prefix.substr(std::min(prefix.find('|'), prefix.size()));
  return client.UrlOf(
      base.name,
      PercentEncode(Format("{}@{}{}", GetText(properties, "nessie.commit.ref"), hash, warehouse)));
}

// Nessie answers 500 to a request that it cannot parse or does not support.
bool IsRefusal(const net::HttpResponse& response) {
  if (response.status == 500) {
    return RestClient::ErrorType(response) == "UnsupportedOperationException" ||
           Contains(response.body, "HTTP 400 Bad Request");
  }
  return response.status == 501 || (response.status < 500 && response.status != 408);
}

bool IsConflict(const net::HttpResponse& response) {
  // Older servers call a stale sequence number a bad request. Lakekeeper keeps one staged table per
  // name, and gives the two NotAllowed errors to a writer whose staged table was replaced.
  const std::string type = RestClient::ErrorType(response);
  return response.status == 409 || Contains(response.body, "older than last sequence number") ||
         type == "AssignUuidNotAllowed" || type == "SetLocationNotAllowed";
}

bool MayBeTooLarge(const Table& base) {
  int64_t bytes = 0;
  for (const SnapshotPtr& snapshot : base.metadata->snapshots)
    bytes += std::ssize(snapshot->source);
  return base.restrictions.max_metadata_bytes > 0 &&
         bytes > base.restrictions.max_metadata_bytes / 2;
}

// `what` names the tables in an error.
net::HttpResponse Send(RestClient& client, const RestClient::Call& call, const std::string& what,
                       const Table* base) {
  net::HttpResponse response;
  try {
    response = client.Attempt(call);
    if (response.ok()) return response;
    // Even a conflict proves nothing if a first copy of the request may still be at work.
    if (response.repeated || !IsRefusal(response)) client.FailWith(call, response);
  } catch (const std::exception& error) {
    FailAsCommitUnknown(error);
  }
  const std::string refusal = Format("the catalog at {} refused the commit to {} ({})",
                                     response.host, what, client.Describe(response));
  if (IsConflict(response)) throw Error(kConflict, refusal);
  if (response.status == 500) throw Error(kUnsupported, refusal);
  if (response.status != 401 && base != nullptr && MayBeTooLarge(*base))
    Fail(kDenied, "{}; if its metadata has grown too large, run calve maintain", refusal);
  client.FailWith(call, response);
}

}  // namespace

Json IdentifierOf(const TableName& name) {
  return {{"namespace", name.space}, {"name", name.name}};
}

Json BodyOfCommit(const TableName& name, const Table* base, const Restrictions& restrictions,
                  Commit commit) {
  CheckRefs(base != nullptr ? *base : Table{.name = name, .restrictions = restrictions}, commit);
  const TableMetadata* before = base != nullptr ? base->metadata.get() : nullptr;
  if (restrictions.hides_history || (before != nullptr && HidesHistory(*before))) {
    RecordAllWrites(before, commit);
  } else if (before != nullptr && (restrictions.max_metadata_bytes > 0 ||
                                   before->properties.contains(kRecentWritesProperty))) {
    RecordRemovedWrites(*before, commit);
  }
  MergePropertyUpdates(commit);
  Json body = ToJson(commit, before != nullptr ? before->last_column_id : 0);
  body["identifier"] = IdentifierOf(name);
  return body;
}

void SendTransaction(RestClient& client, const Json& bodies) {
  const Json body = {{"table-changes", bodies}};
  Send(client, {"POST", client.UrlOf("transactions/commit"), body}, "several tables", nullptr);
}

net::HttpResponse SendCommit(RestClient& client, const TableName& name, const Table* base,
                             const Restrictions& restrictions, Commit commit) {
  const RestClient::Call call{
      .method = "POST",
      .url = base != nullptr ? PinnedUrl(client, *base) : client.UrlOf(name),
      .body = BodyOfCommit(name, base, restrictions, std::move(commit)),
      .token = base != nullptr ? base->version : ""};
  return Send(client, call, Format("'{}'", name.ToString()), base);
}

}  // namespace calve::catalog
