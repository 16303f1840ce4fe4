#pragma once

#include "server/call.h"

namespace calve::server {

using Handler = net::ServerReply(Call&);

struct Route {
  bool IsServedBy(Catalog& catalog) const { return !ability || catalog.Can(*ability); }

  std::string_view method;
  std::string_view path;  // After "/v1/{prefix}/".
  Handler* handler;
  Role role;
  std::optional<catalog::Ability> ability;
  // Whether it also answers for a namespace that the caller only sees on the way to its own.
  bool is_browsing = false;
};

// Finds the route, with or without the prefix, and tells the call what the path names.
const Route& Resolve(std::string_view path, std::string_view prefix, Call& call);
// The routes that this catalog can serve, as /v1/config lists them.
Strings EndpointsOf(Catalog& catalog);

Handler ListNamespaces, CreateNamespace, LoadNamespace, NamespaceExists, DropNamespace,
    UpdateNamespace;
Handler ListNames, NameExists, Rename;
Handler CreateTable, RegisterTable, LoadTable, DropTable, LoadCredentials;
Handler CommitTable, CommitTransaction;
Handler CreateView, RegisterView, LoadView, CommitView, DropView;

// The protocol's LoadTableResult. Only with `with_access` does it tell how to reach the files.
net::ServerReply TableReply(const Call& call, const Table& table, bool with_access);

}  // namespace calve::server
