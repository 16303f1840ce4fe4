#pragma once

#include "base/bytes.h"
#include "catalog/open.h"
#include "input/json/append.h"
#include "maintain/expiry.h"
#include "net/http_server.h"
#include "net/mqtt_client.h"

namespace calve::ingest {

// The last part of a table's name, which may depend on each message or row.
struct NameTemplate {
  enum Kind { kText, kTopicLevel, kField };
  struct Part {
    Kind kind;
    std::string text;
    size_t level = 0;
  };

  bool IsFixed() const { return parts.size() == 1 && parts[0].kind == kText; }

  std::vector<Part> parts;
};

struct BufferLimits {
  int64_t rows = 100'000;
  int64_t bytes = 32 * kMiB;
  int64_t age_ms = 5000;
};

struct RouteConfig {
  std::string name;
  std::string file_and_line;  // Where the route is configured, for error messages.
  catalog::CatalogChoice catalog;
  std::function<std::shared_ptr<Catalog>(const catalog::CatalogChoice&)> open_catalog =
      &catalog::CatalogChoice::Open;
  Namespace space;
  NameTemplate table;
  int64_t max_tables = 100;

  input::AppendOptions append{.json = {.evolves_if_inferred = true}};
  std::string function_id;
  std::string topic_column;
  std::string time_column;

  BufferLimits buffer;
  int64_t max_spool_bytes = 4096 * kMiB;
  bool retry_on_timeout = true;
  bool retry_on_fail = true;
  bool stops_on_error = false;

  bool compacts = true;
  // Whether the route expires its own snapshots when `expiry` is not set. See Upkeep.
  bool expires_own = true;
  std::optional<maintain::Retention> expiry;
  std::optional<net::MqttOptions> mqtt;
  bool allows_plaintext_password = false;
};

struct IngestConfig {
  // Reads a YAML file, and fails at the first mistake, naming its line. Changes the working
  // directory to that of the file, so that relative paths start there.
  static IngestConfig Load(const std::string& path, const catalog::CatalogChoice& given);

  // Fails if the service or a secret would be exposed, unless the configuration allows that.
  void CheckExposure() const;
  const auto& runtime() const { return routes.at(0).catalog.environment.runtime; }

  std::string spool;
  net::ListenOptions listen;
  std::string token;
  // Set when the operator allows anyone who reaches the address to post.
  bool is_open = false;
  std::vector<RouteConfig> routes;
};

}  // namespace calve::ingest
