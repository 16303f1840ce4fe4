#include "server/call.h"

#include <algorithm>
#include <set>

#include "storage/forwarding_storage.h"
#include "table/read/reachable.h"

namespace calve::server {
namespace {

constexpr size_t kLongestName = 255;  // The limit of a SQL catalog.

void CheckName(const std::string& name, size_t whole_size) {
  const auto is_control = [](unsigned char c) { return c < ' '; };
  if (name.empty() || name == "." || name == ".." || whole_size > kLongestName ||
      std::ranges::any_of(name, is_control)) {
    Fail(kInvalid, "a name has 1 to {} bytes and no control characters, and is not . or ..",
         kLongestName);
  }
  SerializeJson(Json(name));  // Fails unless it is UTF-8.
}

[[noreturn]] void RefuseMissingNamespace(const Namespace& space) {
  throw net::Refusal(404, "NoSuchNamespaceException", "Namespace does not exist: {}",
                     Join(space, "."));
}

// The files that `next` names and `base` does not.
Strings NewFiles(const TableMetadata* base, const TableMetadata& next) {
  std::set<SnapshotPtr> old;
  if (base != nullptr) old.insert(base->snapshots.begin(), base->snapshots.end());
  Strings files = table::StatisticsFilesOf(next);
  for (const std::string& file : base != nullptr ? table::StatisticsFilesOf(*base) : Strings{})
    std::erase(files, file);
  for (const SnapshotPtr& snapshot : next.snapshots) {
    if (old.contains(snapshot)) continue;
    if (!snapshot->manifest_list.empty()) files.push_back(snapshot->manifest_list);
    files.insert(files.end(), snapshot->manifests.begin(), snapshot->manifests.end());
  }
  return files;
}

}  // namespace

Namespace NamespaceIn(const Json& json) {
  Namespace space = json;
  if (space.empty()) Fail(kInvalid, "a namespace needs a name");
  for (const std::string& part : space) CheckName(part, Join(space, ".").size());
  return space;
}

Namespace SplitNamespace(std::string_view joined) { return NamespaceIn(Split(joined, '\x1F')); }

TableName NameIn(Namespace space, std::string name) {
  CheckName(name, name.size());
  return {std::move(space), std::move(name)};
}

TableName NameIn(const Json& identifier) {
  return NameIn(NamespaceIn(identifier.at("namespace")), identifier.at("name"));
}

std::vector<std::unique_lock<std::mutex>> Context::Lock(const std::vector<TableName>& names) {
  std::set<size_t> indexes;
  for (const TableName& name : names)
    indexes.insert(std::hash<std::string>()(name.ToString()) % mutexes.size());
  std::vector<std::unique_lock<std::mutex>> locks;
  for (const size_t index : indexes) locks.emplace_back(mutexes.at(index));
  return locks;
}

bool Context::CanName(const Namespace& space) const {
  return !catalog->Supports(catalog::Capability::kDottedNamespaces) ||
         Join(space, "").find('.') == std::string::npos;
}

void Call::RequireAccess(const Namespace& space) const {
  if (!principal.CanAccess(space)) {
    Fail(kDenied, "principal '{}' has no access to the namespace {}", principal.name,
         Join(space, "."));
  }
  if (!context.CanName(space)) RefuseMissingNamespace(space);
}

Properties Call::RequireNamespace(const Namespace& space) const {
  std::optional<Properties> properties = catalog().FindNamespace(space);
  if (!properties || !context.CanName(space)) RefuseMissingNamespace(space);
  return std::move(*properties);
}

std::optional<Table> Call::FindTable(const TableName& name) const {
  try {
    return catalog().FindTable(name);
  } catch (const catalog::MissingMetadata& error) {
    throw net::Refusal(404, "NotFoundException", "Failed to open input stream for file: {}",
                       error.location);
  }
}

Table Call::RequireTable(const TableName& name) const {
  std::optional<Table> table = FindTable(name);
  if (!table) RefuseMissing(name);
  return std::move(*table);
}

std::string Call::RequireView(const TableName& name) const {
  std::optional<std::string> file = catalog().ViewPointers().Find(name);
  if (!file) RefuseMissing(name);
  return std::move(*file);
}

void Call::RefuseMissing(const TableName& name) const {
  const std::string_view kind = is_for_view ? "View" : "Table";
  throw net::Refusal(404, Format("NoSuch{}Exception", kind), "{} does not exist: {}", kind,
                     name.ToString());
}

std::string_view Call::KindWithName(const TableName& name) const {
  if (catalog().Supports(catalog::Capability::kViewPointers) && catalog().ViewPointers().Find(name))
    return "View";
  return FindTable(name) ? "Table" : "";
}

void Call::RequireUnusedName(const TableName& name) const {
  RequireNamespace(name.space);
  const std::string_view existing = KindWithName(name);
  if (existing.empty()) return;
  Fail(kTableExists, "{} {}already exists: {}", existing,
       (existing == "View") == is_for_view ? "" : "with same name ", name.ToString());
}

Table Call::Confined(Table table) const {
  if (context.is_personal) return table;
  // The claims are looked up only if a file is read, and a plan's reads may outlive the request.
  const auto reachable = [&claims = context.claims, name = table.name,
                          has_all = principal.namespaces.empty()] {
    Strings prefixes = claims.DirectoriesOf(name);
    if (has_all && claims.HasWarehouse()) prefixes.push_back(claims.WarehouseFor(name));
    return prefixes;
  };
  table.storage = std::make_shared<storage::ForwardingStorage>(
      [reachable, inner = table.storage, known = std::make_shared<Lazy<Strings>>()](
          const std::string& location, bool) {
        if (!LiesWithinAny(location, known->Get(reachable)))
          Fail(kDenied, "{} is outside the table's directories", location);
        return storage::ForwardingStorage::Target(*inner, location);
      });
  return table;
}

void Call::Record(std::string action, TableName name, std::string detail,
                  std::optional<int64_t> snapshot_id) const {
  context.audit.Add({.principal = principal.name,
                     .address = request.client_address,
                     .action = std::move(action),
                     .name = std::move(name),
                     .detail = std::move(detail),
                     .snapshot_id = snapshot_id ? std::to_string(*snapshot_id) : ""});
}

void Call::Claim(const TableName& owner, const Strings& directories) const {
  for (const std::string& directory : directories) {
    context.claims.RequireFree(owner, directory);
    // A directory outside the namespace's own belongs, or may come to belong, to another namespace.
    if (!principal.namespaces.empty() && !context.claims.IsClaimed(owner, directory)) {
      const std::string own = context.claims.NamespaceDirectory(owner.space);
      if (!LiesWithin(directory, own))
        Fail(kDenied, "{} lies outside the directory of the namespace, {}", directory, own);
    }
    context.claims.Claim(owner, directory);
  }
}

void Call::ClaimLocations(const TableName& name, const TableMetadata* base,
                          const TableMetadata& next) const {
  const Strings directories = DirectoriesOfTable(next);
  if (base == nullptr || directories != DirectoriesOfTable(*base)) Claim(name, directories);
  for (const std::string& file : NewFiles(base, next)) {
    if (!LiesWithin(file, next.location) && !context.claims.IsClaimed(name, file))
      context.claims.RequireFree(name, file);
  }
}

}  // namespace calve::server
