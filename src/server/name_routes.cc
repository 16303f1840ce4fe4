#include <set>

#include "server/routes.h"

// The routes for namespaces, and those that treat tables and views alike, as names.
namespace calve::server {
namespace {

// Returns the page of `items` that the query asks for. A page token is the last key of the previous
// page, so that changes between requests make it skip or repeat nothing.
net::ServerReply Page(const Properties& query, const char* member,
                      const std::map<std::string, Json>& items) {
  constexpr std::string_view kUsualPageSize = "1000";
  const bool is_paged = query.contains("pageToken") || query.contains("pageSize");
  const auto after = FromHex(GetText(query, "pageToken"));
  const auto size = ParseNumber<int64_t>(GetText(query, "pageSize", kUsualPageSize));
  if (!after || size.value_or(0) < 1) Fail(kInvalid, "the pageToken or the pageSize is not valid");
  Json reply = {{member, Json::array()}, {"next-page-token", nullptr}};
  for (auto item = items.upper_bound(*after); item != items.end(); ++item) {
    if (is_paged && std::ssize(reply[member]) == size) {
      reply["next-page-token"] = ToHex(std::prev(item)->first);
      break;
    }
    reply[member].push_back(item->second);
  }
  return {.body = SerializeJson(reply)};
}

// A SQL catalog stores a namespace without properties as "exists=true", which clients must not see.
Properties WithoutMarker(Properties properties) {
  if (GetText(properties, "exists") == "true") properties.erase("exists");
  return properties;
}

// A namespace's location decides where its tables go, and so what their credentials reach.
void CheckLocation(const Call& call, const Namespace& space, const std::string& location) {
  LocationClaims& claims = call.context.claims;
  if (!call.principal.namespaces.empty() ||
      (!claims.HasWarehouse() && call.principal.role != Role::kAdmin)) {
    Fail(kDenied, "principal '{}' may not set a namespace's location", call.principal.name);
  }
  if (claims.HasWarehouse()) claims.RequireInWarehouse({space, ""}, location);
}

Properties PropertiesIn(const Call& call, const Namespace& space, const char* member) {
  // These are the limits of a SQL catalog.
  constexpr size_t kLongestKey = 255;
  constexpr size_t kLongestValue = 1000;
  Properties properties = ToProperties(Items(call.body, member));
  for (const auto& [key, value] : properties) {
    if (key.size() > kLongestKey || value.size() > kLongestValue ||
        (key + value).find('\0') != std::string::npos) {
      Fail(kInvalid,
           "a namespace's property has up to {} bytes in its key, {} in its value, and no NUL",
           kLongestKey, kLongestValue);
    }
  }
  if (properties.contains("location")) CheckLocation(call, space, properties["location"]);
  return properties;
}

// Returns the properties that were kept: a catalog may keep none, though Spark always sends some.
Properties Create(Catalog& catalog, const Namespace& space, const Properties& properties) {
  try {
    catalog.CreateNamespace(space, properties);
    return properties;
  } catch (const Error& error) {
    if (error.kind() == kUnsupported && !properties.empty()) return Create(catalog, space, {});
    if (error.kind() != kNamespaceExists) throw;
    Fail(kNamespaceExists, "Namespace already exists: {}", Join(space, "."));
  }
}

net::ServerReply NamespaceReply(const Namespace& space, const Properties& properties) {
  return {.body = SerializeJson({{"namespace", space}, {"properties", properties}})};
}

void RequireExisting(const Call& call, const TableName& name) {
  if (call.is_for_view) {
    call.RequireView(name);
  } else {
    call.RequireTable(name);
  }
}

}  // namespace

net::ServerReply ListNamespaces(Call& call) {
  Namespace parent;
  if (const std::string joined = GetText(call.request.query, "parent"); !joined.empty()) {
    parent = SplitNamespace(joined);
    if (!call.principal.CanSee(parent)) call.RequireAccess(parent);
    call.RequireNamespace(parent);
  }
  std::map<std::string, Json> items;
  for (const Namespace& space : call.catalog().ListNamespaces(parent)) {
    if (call.principal.CanSee(space)) items[Join(space, "\x1F")] = space;
  }
  return Page(call.request.query, "namespaces", items);
}

net::ServerReply CreateNamespace(Call& call) {
  const Namespace space = NamespaceIn(call.body.at("namespace"));
  const Properties properties = PropertiesIn(call, space, "properties");
  if (!call.context.CanName(space))
    Fail(kInvalid, "a level of a namespace cannot have a dot in its name");
  // Clients first create the ancestors of their namespace, so that is allowed without properties.
  if (!properties.empty() || !call.principal.CanSee(space)) call.RequireAccess(space);
  const auto locks = call.context.Lock({{space, ""}});
  const Properties stored = Create(call.catalog(), space, properties);
  call.Record("create namespace", {space});
  return NamespaceReply(space, stored);
}

net::ServerReply LoadNamespace(Call& call) {
  const Properties properties = WithoutMarker(call.RequireNamespace(call.name.space));
  return NamespaceReply(call.name.space,
                        call.principal.CanAccess(call.name.space) ? properties : Properties{});
}

net::ServerReply NamespaceExists(Call& call) {
  call.RequireNamespace(call.name.space);
  return NoContent();
}

net::ServerReply DropNamespace(Call& call) {
  call.RequireNamespace(call.name.space);
  call.catalog().DropNamespace(call.name.space);
  call.Record("drop namespace", call.name);
  return NoContent();
}

net::ServerReply UpdateNamespace(Call& call) {
  const Properties updates = PropertiesIn(call, call.name.space, "updates");
  const Strings removals = Optional<Strings>(call.body, "removals").value_or(Strings{});
  const auto locks = call.context.Lock({call.name});
  const Properties old = WithoutMarker(call.RequireNamespace(call.name.space));
  Json reply = {{"updated", Json::array()}, {"removed", Json::array()}, {"missing", Json::array()}};
  for (const auto& [key, value] : updates) reply["updated"].push_back(key);
  for (const std::string& key : std::set(removals.begin(), removals.end())) {
    if (updates.contains(key))
      throw net::Refusal(422, "UnprocessableEntityException", "'{}' is both set and removed", key);
    reply[old.contains(key) ? "removed" : "missing"].push_back(key);
  }
  call.catalog().UpdateNamespace(call.name.space, updates, removals);
  call.Record("change namespace", call.name, SerializeJson(reply));
  return {.body = SerializeJson(reply)};
}

net::ServerReply ListNames(Call& call) {
  const Namespace& space = call.name.space;
  call.RequireNamespace(space);
  std::map<std::string, Json> items;
  if (call.principal.CanAccess(space)) {
    for (const std::string& name : call.is_for_view ? call.catalog().ViewPointers().List(space)
                                                    : call.catalog().ListTables(space))
      items[name] = {{"namespace", space}, {"name", name}};
  }
  return Page(call.request.query, "identifiers", items);
}

net::ServerReply NameExists(Call& call) {
  RequireExisting(call, call.name);
  return NoContent();
}

net::ServerReply Rename(Call& call) {
  const TableName from = NameIn(call.body.at("source"));
  const TableName to = NameIn(call.body.at("destination"));
  call.RequireAccess(from.space);
  call.RequireAccess(to.space);
  const auto locks = call.context.Lock({from, to});
  RequireExisting(call, from);
  call.RequireNamespace(to.space);
  if (const std::string_view existing = call.KindWithName(to); !existing.empty()) {
    Fail(kTableExists, "Cannot rename {} to {}. {} already exists", from.ToString(), to.ToString(),
         existing);
  }
  call.context.claims.Move(from, to, [&] {
    if (!call.is_for_view) {
      call.catalog().RenameTable(from, to);
    } else if (!call.catalog().ViewPointers().Rename(from, to)) {
      Fail(kTableExists, "another request changed '{}' or '{}' first", from.ToString(),
           to.ToString());
    }
  });
  // Whoever sees one namespace must not learn of names in the other.
  const bool stays = from.space == to.space;
  call.Record("rename", from, stays ? "to " + to.name : "to another namespace");
  call.Record("rename", to, stays ? "from " + from.name : "from another namespace");
  return NoContent();
}

}  // namespace calve::server
