#include "server/call.h"

#include <algorithm>
#include <set>

#include "storage/location.h"

namespace calve::server {
namespace {

constexpr size_t kLongestName = 255;  // As a SQL catalog has it.
constexpr int kUsualPageSize = 1000;

void CheckName(const std::string& name, size_t whole_size) {
  const auto is_control = [](unsigned char c) { return c < ' '; };
  if (name.empty() || name == "." || name == ".." || whole_size > kLongestName ||
      std::ranges::any_of(name, is_control)) {
    Fail(kInvalid, "a name has 1 to {} bytes and no control characters, and is not . or ..",
         kLongestName);
  }
  ToString(Json(name));  // Fails unless it is UTF-8.
}

bool IsView(Catalog& catalog, const TableName& name) {
  return catalog.Can(Ability::kViews) && catalog.Views().Find(name);
}

}  // namespace

Namespace NamespaceIn(const Json& json) {
  Namespace space = json;
  if (space.empty()) Fail(kInvalid, "a namespace needs a name");
  for (const std::string& part : space) CheckName(part, Join(space, ".").size());
  return space;
}

TableName NameIn(const Json& identifier) {
  TableName name{NamespaceIn(identifier.at("namespace")), identifier.at("name")};
  CheckName(name.name, name.name.size());
  return name;
}

Namespace SplitNamespace(std::string_view joined) { return NamespaceIn(Split(joined, '\x1F')); }

void RefuseMissingNamespace(const Namespace& space) {
  throw Refusal(404, "NoSuchNamespaceException", "Namespace does not exist: {}", Join(space, "."));
}

void RefuseMissingTable(const TableName& name) {
  throw Refusal(404, "NoSuchTableException", "Table does not exist: {}", name.ToString());
}

std::vector<std::unique_lock<std::mutex>> Lake::Lock(const std::vector<TableName>& names) {
  std::set<size_t> indexes;
  for (const TableName& name : names)
    indexes.insert(std::hash<std::string>()(name.ToString()) % mutexes.size());
  std::vector<std::unique_lock<std::mutex>> locks;
  locks.reserve(indexes.size());
  for (const size_t index : indexes) locks.emplace_back(mutexes.at(index));
  return locks;
}

bool Lake::CanName(const Namespace& space) const {
  return !refuses_dots || Join(space, "").find('.') == std::string::npos;
}

void Call::RequireAccess(const Namespace& space) const {
  if (!principal.Reaches(space)) {
    throw Refusal(403, "ForbiddenException", "principal '{}' has no access to the namespace {}",
                  principal.name, Join(space, "."));
  }
  if (!lake.CanName(space)) RefuseMissingNamespace(space);
}

Properties Call::RequireNamespace(const Namespace& space) const {
  std::optional<Properties> properties = catalog().FindNamespace(space);
  if (!properties || !lake.CanName(space)) RefuseMissingNamespace(space);
  return std::move(*properties);
}

std::optional<Table> Call::FindTable(const TableName& name) const {
  try {
    return catalog().FindTable(name);
  } catch (const MissingMetadata& error) {
    throw Refusal(404, "NotFoundException", "Failed to open input stream for file: {}",
                  error.location);
  }
}

Table Call::RequireTable(const TableName& name) const {
  std::optional<Table> table = FindTable(name);
  if (!table) RefuseMissingTable(name);
  return std::move(*table);
}

void Call::RequireVacant(const TableName& name, bool for_view) const {
  RequireNamespace(name.space);
  const bool is_view = IsView(catalog(), name);
  if (!is_view && !FindTable(name)) return;
  throw Refusal(409, "AlreadyExistsException", "{} {}already exists: {}",
                is_view ? "View" : "Table", is_view == for_view ? "" : "with same name ",
                name.ToString());
}

TableName Call::NewName() const {
  return NameIn({{"namespace", name.space}, {"name", body.at("name")}});
}

void Call::Claim(const TableName& owner, const Strings& directories) const {
  for (const std::string& directory : directories) {
    lake.places.Check(owner, directory);
    // Files that no table claims may be those of one that was dropped from another namespace.
    if (!principal.namespaces.empty() && !lake.places.IsClaimed(owner, directory) &&
        !lake.storage->List(directory, "").empty() &&
        !IsInside(directory, PlaceOf(lake.places.NamespaceDirectory(owner.space)).value_or("?"))) {
      throw Refusal(403, "ForbiddenException",
                    "{} has files, and lies outside the directory of the namespace", directory);
    }
    lake.places.Claim(owner, directory);
  }
}

// A token is the last key of its page, so that changes between pages skip and repeat nothing.
ServerReply Call::Page(const char* member, const std::map<std::string, Json>& items) const {
  const bool is_paged = request.query.contains("pageToken") || request.query.contains("pageSize");
  const auto after = FromHex(GetText(request.query, "pageToken"));
  const auto size =
      ParseNumber<int64_t>(GetText(request.query, "pageSize", std::to_string(kUsualPageSize)));
  if (!after || size.value_or(0) < 1) Fail(kInvalid, "the pageToken or the pageSize is not valid");
  Json reply = {{member, Json::array()}, {"next-page-token", nullptr}};
  for (auto item = items.upper_bound(*after); item != items.end(); ++item) {
    if (is_paged && std::ssize(reply[member]) == size) {
      reply["next-page-token"] = ToHex(std::prev(item)->first);
      break;
    }
    reply[member].push_back(item->second);
  }
  return {.body = ToString(reply)};
}

ServerReply Call::PageOfNames(const std::function<Strings()>& list) const {
  RequireNamespace(name.space);
  std::map<std::string, Json> items;
  for (const std::string& each : principal.Reaches(name.space) ? list() : Strings{})
    items[each] = {{"namespace", name.space}, {"name", each}};
  return Page("identifiers", items);
}

ServerReply Rename(Call& call, const std::function<void(const TableName&)>& require,
                   const std::function<void(const TableName&, const TableName&)>& rename) {
  const TableName from = NameIn(call.body.at("source"));
  const TableName to = NameIn(call.body.at("destination"));
  call.RequireAccess(from.space);
  call.RequireAccess(to.space);
  const auto locks = call.lake.Lock({from, to});
  require(from);
  call.RequireNamespace(to.space);
  if (const bool is_view = IsView(call.catalog(), to); is_view || call.FindTable(to)) {
    throw Refusal(409, "AlreadyExistsException", "Cannot rename {} to {}. {} already exists",
                  from.ToString(), to.ToString(), is_view ? "View" : "Table");
  }
  call.lake.places.Move(from, to, [&] { rename(from, to); });
  return Done();
}

}  // namespace calve::server
