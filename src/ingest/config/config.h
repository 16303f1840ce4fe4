#pragma once

#include "base/bytes.h"
#include "catalog/open.h"
#include "input/json/append.h"
#include "maintain/expiry.h"
#include "net/http_server.h"
#include "net/kafka_consumer.h"
#include "net/mqtt_client.h"
#include "net/schema_registry.h"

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

enum class PayloadKind { kJson, kValue, kSparkplug, kAvro, kDebezium };
inline const Strings kPayloadNames = {"json", "value", "sparkplug", "avro", "debezium"};

// A column that a route adds to each row, from the message that the row came in.
struct MessageColumn {
  enum Kind {
    kTopic,
    kArrival,
    kKey,
    kPartition,
    kOffset,
    kTimestamp,
    kHeaders,
    kTopicLevel,
    kHeader
  };

  std::string name;
  Kind kind;
  size_t level = 0;
  std::string header;
};

// Either makes calve publish to the plant's broker.
struct SparkplugOptions {
  bool requests_rebirths = false;
  std::string primary_host;
};

struct RouteConfig {
  bool HasMessageColumn(std::string_view column) const;
  bool IsKeyed() const { return !append.key.columns.empty() || payload == PayloadKind::kDebezium; }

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
  std::vector<MessageColumn> message_columns;

  std::optional<PayloadKind> payload;  // JSON, if it is not set.
  Strings path;                        // The names that lead to the rows within a JSON message.
  std::optional<net::SchemaRegistryOptions> schema_registry;
  SparkplugOptions sparkplug;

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
  std::optional<net::KafkaOptions> kafka;
  std::function<std::unique_ptr<net::KafkaConsumer>(const net::KafkaOptions&, Runtime&)>
      open_consumer = net::OpenKafkaConsumer;
  // Whether to go on after Kafka has lost records that the route had not read.
  bool skips_lost_records = false;
  // Set for a replay whose rows may replace newer ones.
  bool replay_overwrites = false;
  std::string exposure;  // See FindExposure.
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
