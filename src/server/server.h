#pragma once

#include "catalog/open.h"
#include "net/http_server.h"
#include "server/audit.h"
#include "server/oidc.h"
#include "server/principals.h"

// An Iceberg REST catalog server in front of any Catalog. Serve is the entry point.
//
// The state (state.cc) is the server's own SQLite or PostgreSQL database, which servers may share.
// It holds principals (the clients, with their roles), tokens, idempotency keys, scan plans, the
// audit record and location claims, which record the directories of each table. vending.h gives
// clients temporary credentials for those directories. server.cc authenticates a request, finds its
// Route, checks the role, and passes a Call to the route's handler, which is in one of the
// *_routes.cc files. Those of the web console are in console/.
//
// To add a route, declare its Handler in routes.h, define it, and add a row to kRoutes in
// routes.cc. That row decides who may call the route and whether /v1/config lists it.
namespace calve::server {

constexpr std::string_view kDefaultState = "sqlite:///calve-state.db";

// Opens the server's database, and creates any missing tables. `uri` may be a file's path.
std::shared_ptr<catalog::Database> OpenState(const std::string& uri, const Properties& properties,
                                             bool may_create = true);

struct ServeOptions {
  // The catalog to serve, unless `warehouse` is set. Its properties configure storage either way.
  catalog::CatalogChoice catalog;
  // If set, the server keeps its own SQL catalog in the state, and puts tables in this directory.
  std::string warehouse;
  std::string name = "default";
  std::string state{kDefaultState};
  net::ListenOptions listen{.address = "127.0.0.1:8181"};
  int64_t token_seconds = 3600;
  // The role of requests without a token. If unset, they are refused.
  std::optional<Role> anonymous;
  OidcOptions oidc;
  int64_t audit_days = kDefaultAuditDays;
  // Serve only the console, to the one user who follows the link in the log.
  bool is_personal = false;
  // Receives the startup messages, and a line for each request.
  std::function<void(const std::string& line)> log;
};

// Serves the Iceberg REST catalog until it is interrupted.
void Serve(const ServeOptions& options);

}  // namespace calve::server
