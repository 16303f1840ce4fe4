#pragma once

#include <functional>

#include "catalog/open.h"
#include "net/http_server.h"
#include "server/principals.h"
#include "server/state.h"

namespace calve::server {

struct ServeOptions {
  // The catalog to front, unless there is a warehouse. Its properties reach the store either way.
  catalog::CatalogChoice catalog;
  // If set, the state holds the catalog, and its tables go here.
  std::string warehouse;
  std::string name = "default";
  std::string state{kDefaultState};
  net::ListenOptions listen{.address = "127.0.0.1:8181"};
  int64_t token_seconds = 3600;
  // The role of a request without a token. Without one it is refused.
  std::optional<Role> anonymous;
  // Takes the notes on starting, and a line for each request.
  std::function<void(const std::string& line)> log;
};

// Serves the Iceberg REST catalog until it is interrupted.
void Serve(const ServeOptions& options);

}  // namespace calve::server
