#include <algorithm>
#include <set>

#include "server/routes.h"

namespace calve::server {
namespace {

// A SQL catalog marks a namespace without properties by this one.
Properties WithoutMarker(Properties properties) {
  if (GetText(properties, "exists") == "true") properties.erase("exists");
  return properties;
}

ServerReply NamespaceReply(const Namespace& space, const Properties& properties) {
  return {.body = ToString({{"namespace", space}, {"properties", properties}})};
}

}  // namespace

ServerReply ListNamespaces(Call& call) {
  Namespace parent;
  if (const std::string joined = GetText(call.request.query, "parent"); !joined.empty()) {
    parent = SplitNamespace(joined);
    if (!call.principal.Sees(parent)) call.RequireAccess(parent);
    call.RequireNamespace(parent);
  }
  std::map<std::string, Json> items;
  for (const Namespace& space : call.catalog().ListNamespaces(parent)) {
    if (call.principal.Sees(space)) items[Join(space, "\x1F")] = space;
  }
  return call.Page("namespaces", items);
}

ServerReply CreateNamespace(Call& call) {
  const Namespace space = NamespaceIn(call.body.at("namespace"));
  const Properties properties = ToProperties(Items(call.body, "properties"));
  // Clients create the namespaces on the way to their own first.
  if (!properties.empty() || !call.principal.Sees(space)) call.RequireAccess(space);
  if (call.lake.refuses_dots && Join(space, "").find('.') != std::string::npos)
    Fail(kInvalid, "a level of a namespace cannot have a dot in its name");
  const auto locks = call.lake.Lock({{space, ""}});
  try {
    call.catalog().CreateNamespace(space, properties);
  } catch (const Error& error) {
    if (error.kind() != kNamespaceExists) throw;
    throw Refusal(409, "AlreadyExistsException", "Namespace already exists: {}", Join(space, "."));
  }
  return NamespaceReply(space, properties);
}

ServerReply LoadNamespace(Call& call) {
  const Properties properties = WithoutMarker(call.RequireNamespace(call.name.space));
  return NamespaceReply(call.name.space,
                        call.principal.Reaches(call.name.space) ? properties : Properties{});
}

ServerReply NamespaceExists(Call& call) {
  call.RequireNamespace(call.name.space);
  return Done();
}

ServerReply DropNamespace(Call& call) {
  call.RequireNamespace(call.name.space);
  call.catalog().DropNamespace(call.name.space);
  return Done();
}

ServerReply UpdateNamespace(Call& call) {
  const Properties updates = ToProperties(Items(call.body, "updates"));
  const Strings removals = Optional<Strings>(call.body, "removals").value_or(Strings{});
  const auto locks = call.lake.Lock({call.name});
  const Properties old = WithoutMarker(call.RequireNamespace(call.name.space));
  Json reply = {{"updated", Json::array()}, {"removed", Json::array()}, {"missing", Json::array()}};
  for (const auto& [key, value] : updates) reply["updated"].push_back(key);
  for (const std::string& key : std::set(removals.begin(), removals.end())) {
    if (updates.contains(key))
      throw Refusal(422, "UnprocessableEntityException", "'{}' is both set and removed", key);
    reply[old.contains(key) ? "removed" : "missing"].push_back(key);
  }
  call.catalog().UpdateNamespace(call.name.space, updates, removals);
  return {.body = ToString(reply)};
}

}  // namespace calve::server
