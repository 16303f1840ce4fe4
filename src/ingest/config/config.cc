#include "ingest/config/config.h"

#include <unistd.h>

#include "ingest/config/servers.h"
#include "ingest/payload/payload.h"
#include "input/column_list.h"
#include "net/url.h"
#include "storage/location.h"

namespace calve::ingest {
namespace {

// The settings that a route can inherit from the defaults.
const Strings kInheritable = {
    "catalog",         "properties",   "max_tables",       "columns",       "partition_column",
    "partition_by",    "evolve",       "strict",           "rejects",       "write_key",
    "function_id",     "topic_column", "time_column",      "buffer",        "max_spool_bytes",
    "timeout",         "retries",      "retry_on_timeout", "retry_on_fail", "on_error",
    "compact",         "expire",       "payload",          "path",          "schema_registry",
    "message_columns", "key_columns",  "order_column"};

// Kafka's batches wait in memory alone, and a commit of keyed rows costs more as its table grows.
constexpr BufferLimits kKafkaBuffer{.rows = 1'000'000, .bytes = 60 * kMiB};

NameTemplate::Part ParsePlaceholder(const std::string& text) {
  if (text.starts_with("row.") && text.size() > 4) return {NameTemplate::kField, text.substr(4)};
  const auto level =
      text.starts_with("topic.") ? ParseNumber<size_t>(text.substr(6)) : std::nullopt;
  if (!level)
    Fail(kInvalid, "a table's name takes {{topic.LEVEL}} or {{row.FIELD}}, not {{{}}}", text);
  return {.kind = NameTemplate::kTopicLevel, .level = *level};
}

void ParseTable(const std::string& text, RouteConfig& route) {
  const size_t first = text.find('{');
  const size_t dot = text.rfind('.', first);
  if (dot == std::string::npos)
    Fail(kInvalid, "a table is written namespace.table, and its namespace is fixed");
  if (first == std::string::npos) {
    const TableName name = TableName::Parse(text);
    route.space = name.space;
    route.table.parts = {{NameTemplate::kText, name.name}};
    return;
  }
  route.space = catalog::ParseNamespace(text.substr(0, dot));
  for (size_t at = dot + 1; at < text.size();) {
    const size_t open = std::min(text.find('{', at), text.size());
    const std::string plain = text.substr(at, open - at);
    if (!std::ranges::all_of(plain, [](char c) { return IsLetter(c) || IsDigit(c) || c == '_'; }))
      Fail(kInvalid,
           "only a table's own name can be a template, and around its braces only letters, digits "
           "and _");
    if (!plain.empty()) route.table.parts.push_back({NameTemplate::kText, plain});
    if (open == text.size()) break;
    at = text.find('}', open) + 1;
    if (at == 0) Fail(kInvalid, "the table's name has a {{ without its }}");
    route.table.parts.push_back(ParsePlaceholder(text.substr(open + 1, at - open - 2)));
  }
}

Fields ReadColumns(const Setting& columns) {
  if (!columns.IsMap()) return columns.Parsed(input::ParseColumnList);
  Fields fields;
  for (const auto& [name, type] : columns.Members()) {
    const auto parse = [&](const std::string& text) {
      return input::ParseColumnList(Format("{} {}", Quote(name, '"'), text));
    };
    std::ranges::copy(type.Parsed(parse), std::back_inserter(fields));
  }
  return fields;
}

// Takes "data.rows", and the same in the spelling of JSONPath or JSON Pointer.
Strings ParsePath(std::string text) {
  if (text.starts_with('/')) return Split(text.substr(1), '/');
  if (text.starts_with("$.") || text.starts_with('.')) text.erase(0, text.find('.') + 1);
  Strings names = Split(text, '.');
  for (std::string& name : names) {
    if (name.ends_with("[*]") || name.ends_with("[]")) name.erase(name.rfind('['));
    if (name.empty() || name == "*" || Contains(name, '['))
      Fail(kInvalid, "a path is the names of fields with dots between them, such as data.readings");
  }
  return names;
}

MessageColumn ParseMessageColumn(const std::string& name, const std::string& text) {
  static const Strings kNames = {"topic",  "arrival",   "key",    "partition",
                                 "offset", "timestamp", "headers"};
  const std::string word = Lower(text) == "time" ? "timestamp" : Lower(text);
  if (const auto found = std::ranges::find(kNames, word); found != kNames.end())
    return {name, static_cast<MessageColumn::Kind>(found - kNames.begin())};
  if (word.starts_with("header."))
    return {.name = name, .kind = MessageColumn::kHeader, .header = text.substr(7)};
  const auto level =
      word.starts_with("topic.") ? ParseNumber<size_t>(word.substr(6)) : std::nullopt;
  if (!level)
    Fail(kInvalid, "the column '{}' can come from topic.LEVEL, header.NAME, {}", name,
         Join(kNames, ", "));
  return {name, MessageColumn::kTopicLevel, *level};
}

void ReadMessageColumns(const Setting& in, std::vector<MessageColumn>& columns) {
  if (in["message_columns"]) columns.clear();
  for (const auto& [name, source] : in["message_columns"].Members())
    columns.push_back(
        source.Parsed([&](const std::string& text) { return ParseMessageColumn(name, text); }));
  for (const auto& [setting, kind] : {std::pair("topic_column", MessageColumn::kTopic),
                                      {"time_column", MessageColumn::kArrival}}) {
    if (!in[setting]) continue;
    std::erase_if(columns, [&](const MessageColumn& column) { return column.kind == kind; });
    if (!in[setting].Text().empty()) columns.push_back({in[setting].Text(), kind});
  }
}

void ReadPayload(const Setting& in, RouteConfig& route) {
  if (in["payload"]) {
    route.payload = static_cast<PayloadKind>(
        std::ranges::find(kPayloadNames, in["payload"].OneOf(kPayloadNames, "")) -
        kPayloadNames.begin());
  }
  if (in["path"]) route.path = in["path"].Parsed(ParsePath);
  if (in["schema_registry"]) route.schema_registry = ReadSchemaRegistry(in["schema_registry"]);
  ReadMessageColumns(in, route.message_columns);
  table::KeyOptions& key = route.append.key;
  if (in["key_columns"]) key.columns.clear();
  for (const Setting& item : in["key_columns"].Items()) {
    for (const std::string& name : Split(item.Required(), ','))
      key.columns.emplace_back(Trim(name));
  }
  key.order_column = in["order_column"].Text(key.order_column);
}

// Refuses the settings that the route's payload or source has no use for.
void CheckPayload(const Setting& in, RouteConfig& route) {
  using enum PayloadKind;
  const PayloadKind payload = route.payload.value_or(kJson);
  if (in["path"] && payload != kJson) in["path"].Refuse("needs payload: json");
  if (in["sparkplug"] && (payload != kSparkplug || !route.mqtt))
    in["sparkplug"].Refuse("needs payload: sparkplug, and mqtt");
  if (payload == kAvro && !route.schema_registry)
    in["schema_registry"].Refuse("is needed for payload: avro");
  if (payload == kSparkplug && route.kafka)
    in["kafka"].Refuse(
        "cannot carry Sparkplug, which needs its MQTT topics and each node's messages in order");
  if (in["order_column"] && !route.IsKeyed()) in["order_column"].Refuse("needs key_columns");
  // Bare values have that column anyway.
  std::erase_if(route.message_columns, [&](const MessageColumn& column) {
    return payload == kValue && column.kind == MessageColumn::kTopic && column.name == "topic";
  });
  Fields taken = FixedColumnsOf(payload);
  for (const MessageColumn& column : route.message_columns) {
    if (MatchField(taken, column.name) != nullptr)
      in.Refuse(Format("has two columns named '{}'; give the message's another name", column.name));
    taken.push_back({.name = column.name});
    if (!route.kafka && column.kind > MessageColumn::kArrival &&
        column.kind != MessageColumn::kTopicLevel)
      in.Refuse(
          Format("needs kafka for the column '{}', which only Kafka's records have", column.name));
  }
  // A node's metrics have no device, and data that has waited for its birth lands late.
  table::KeyOptions& key = route.append.key;
  key.allows_nulls = payload == kSparkplug;
  key.takes_change_events = payload == kDebezium;
  if (payload == kSparkplug && key.order_column.empty()) key.order_column = "ts";
}

void ReadSource(const Setting& in, RouteConfig& route) {
  if (in["mqtt"] && in["kafka"]) in["kafka"].Refuse("cannot be in one route with mqtt");
  if (in["mqtt"]) route.mqtt = ReadMqtt(in["mqtt"]);
  if (in["kafka"]) route.kafka = ReadKafka(in["kafka"], route.name);
  route.skips_lost_records =
      in["kafka"]["on_lost_records"].OneOf({"stop", "continue"}, "stop") == "continue";
  const Setting sparkplug = in["sparkplug"];
  sparkplug.Allow({"rebirth", "primary_host"});
  route.sparkplug = {sparkplug["rebirth"].Flag(false), sparkplug["primary_host"].Text()};
  if (route.sparkplug.primary_host.find_first_of("/+#\n") != std::string::npos ||
      route.sparkplug.primary_host.size() > 1000)
    sparkplug["primary_host"].Refuse("must be a short name without /, + or #");
}

// Overrides the route's inheritable settings with those that `in` has.
void ReadInheritable(const Setting& in, RouteConfig& route) {
  if (in["catalog"]) {
    const std::string before = std::exchange(route.catalog.catalog, in["catalog"].Required());
    // Properties may hold secrets, so they are not inherited from a different catalog.
    if (!before.empty() && before != route.catalog.catalog) route.catalog.properties.clear();
  }
  route.catalog.properties = Overlay(route.catalog.properties, in["properties"].Flattened());
  route.max_tables = in["max_tables"].Count(route.max_tables);

  input::AppendOptions& append = route.append;
  if (in["columns"]) append.json.columns = ReadColumns(in["columns"]);
  append.partition_column = in["partition_column"].Text(append.partition_column);
  append.partition_by =
      in["partition_by"].OneOf({"hour", "day", "month", "year", "identity"}, append.partition_by);
  append.json.evolve = in["evolve"].Flag(append.json.evolve);
  if (in["evolve"]) append.json.evolves_if_inferred = false;
  append.json.strict = in["strict"].Flag(append.json.strict);
  append.json.rejects = in["rejects"].Text(append.json.rejects);
  if (in["rejects"] && append.json.rejects != input::kNoRejects &&
      access(storage::Parent(append.json.rejects).c_str(), W_OK) != 0)
    in["rejects"].Refuse("is in a directory that is missing or cannot be written");
  append.write_key = in["write_key"].Text(append.write_key);
  append.timeout_ms = in["timeout"].Milliseconds(append.timeout_ms.value_or(30'000));
  if (append.timeout_ms == 0) in["timeout"].Refuse("must be more than 0");
  append.retries = static_cast<int>(in["retries"].Count(append.retries, 0));
  route.function_id = in["function_id"].Text(route.function_id);
  ReadPayload(in, route);

  const Setting buffer = in["buffer"];
  buffer.Allow({"max_rows", "max_bytes", "max_seconds"});
  route.buffer = {.rows = buffer["max_rows"].Count(route.buffer.rows),
                  .bytes = buffer["max_bytes"].Bytes(route.buffer.bytes, 1024 * kMiB),
                  .age_ms = buffer["max_seconds"].Milliseconds(route.buffer.age_ms)};
  route.max_spool_bytes = in["max_spool_bytes"].Bytes(route.max_spool_bytes, int64_t{1} << 50);
  route.retry_on_timeout = in["retry_on_timeout"].Flag(route.retry_on_timeout);
  route.retry_on_fail = in["retry_on_fail"].Flag(route.retry_on_fail);
  if (in["on_error"])
    route.stops_on_error = in["on_error"].OneOf({"continue", "stop"}, "") == "stop";

  route.compacts = in["compact"].Flag(route.compacts);
  const Setting expire = in["expire"];
  if (expire && !expire.IsMap() && !expire.Flag(true)) {
    route.expiry.reset();
    route.expires_own = false;
  } else if (expire) {
    expire.Allow({"older_than", "keep_snapshots"});
    maintain::Retention& retention = route.expiry ? *route.expiry : route.expiry.emplace();
    if (expire["older_than"]) retention.older_than_ms = expire["older_than"].Milliseconds(0);
    if (expire["keep_snapshots"]) retention.keep_snapshots = expire["keep_snapshots"].Count(1);
  }
}

RouteConfig ReadRoute(const Setting& in, RouteConfig route) {
  Strings names = {"name", "description", "table", "mqtt", "kafka", "sparkplug"};
  std::ranges::copy(kInheritable, std::back_inserter(names));
  in.Allow(names);
  route.file_and_line = in.FileAndLine();
  route.name = in["name"].Required();
  const auto is_plain = [](char c) {
    return IsLetter(c) || IsDigit(c) || c == '_' || c == '-' || c == '.';
  };
  if (!std::ranges::all_of(route.name, is_plain) || route.name[0] == '.' || route.name.size() > 100)
    in["name"].Refuse("may have up to 100 letters, digits, _, - and ., and no . in front");
  in["table"].Required();
  in["table"].Parsed([&](const std::string& text) { ParseTable(text, route); });
  ReadInheritable(in, route);
  if (route.function_id.empty()) route.function_id = route.name;
  if (in["partition_by"] && route.append.partition_column.empty())
    in["partition_by"].Refuse("needs a partition_column");
  if (route.append.partition_column.empty()) route.append.partition_by.clear();
  ReadSource(in, route);
  CheckPayload(in, route);
  // The route retries deliveries itself, so the HTTP client needs few retries of its own.
  route.catalog.properties.emplace("max-retries", route.retry_on_fail ? "2" : "0");
  return route;
}

bool MayOverlap(const Strings& topics, const Strings& others) {
  return std::ranges::find_first_of(topics, others, [](const std::string& a, const std::string& b) {
           return a == b || a.starts_with('^') || b.starts_with('^');
         }) != topics.end();
}

}  // namespace

bool RouteConfig::HasMessageColumn(std::string_view column) const {
  return std::ranges::any_of(message_columns, [&](const MessageColumn& own) {
    return EqualsIgnoringCase(own.name, column);
  });
}

IngestConfig IngestConfig::Load(const std::string& path, const catalog::CatalogChoice& given) {
  const Setting root(LoadYaml(path), path, "the configuration", 1);
  if (chdir(storage::Parent(path).c_str()) != 0) FailWithErrno("enter", storage::Parent(path));
  root.Allow({"catalog", "properties", "spool", "listen", "token", "open", "tls", "plaintext",
              "defaults", "routes"});
  const Setting tls = root["tls"];
  tls.Allow({"cert", "key"});
  for (const char* name : {"cert", "key"}) {
    if (tls) tls[name].Required();
  }
  IngestConfig config{.spool = root["spool"] ? root["spool"].Required() : "spool",
                      .listen = {root["listen"].Text("127.0.0.1:8080"), tls["cert"].ReadableFile(),
                                 tls["key"].ReadableFile(), root["plaintext"].Flag(false)},
                      .is_open = root["open"].Flag(false)};
  const Strings address = Split(config.listen.address, ':');
  if (address.size() < 2 || !ParseNumber<uint16_t>(address.back()))
    root["listen"].Refuse("must be HOST:PORT");
  // An empty token is refused, because it would silently open the service to everyone.
  for (const auto& [name, member] : root.Members()) {
    if (Normalized(name) == "token") config.token = member.Required();
  }

  if (config.is_open && !config.token.empty()) root["open"].Refuse("cannot be true with a token");

  root["defaults"].Allow(kInheritable);
  const auto defaults_with = [&](const BufferLimits& buffer) {
    RouteConfig route{.catalog = given, .buffer = buffer};
    ReadInheritable(root, route);
    ReadInheritable(root["defaults"], route);
    return route;
  };
  const RouteConfig defaults = defaults_with({});
  for (const Setting& in : root["routes"].Items()) {
    RouteConfig route = ReadRoute(in, in["kafka"] ? defaults_with(kKafkaBuffer) : defaults);
    route.exposure =
        FindExposure(route, in, (in["schema_registry"] ? in : root["defaults"])["schema_registry"]);
    for (const RouteConfig& other : config.routes) {
      if (EqualsIgnoringCase(other.name, route.name))
        in["name"].Refuse("is that of another route too");
      if (route.mqtt && other.mqtt && !route.mqtt->client_id.empty() &&
          route.mqtt->host == other.mqtt->host && route.mqtt->client_id == other.mqtt->client_id)
        in["mqtt"]["client_id"].Refuse("is that of another route too");
      if (route.kafka && other.kafka && route.kafka->brokers == other.kafka->brokers &&
          route.kafka->group == other.kafka->group &&
          MayOverlap(route.kafka->topics, other.kafka->topics))
        in["kafka"]["group"].Refuse(
            "is that of another route too, so each would get only some partitions");
    }
    config.routes.push_back(std::move(route));
  }
  if (config.routes.empty()) root["routes"].Refuse("is missing or empty");
  return config;
}

void IngestConfig::CheckExposure() const {
  if (token.empty() && !is_open && !net::IsLoopback(listen.address)) {
    Fail(kInvalid,
         "on {}, anyone who reaches the service could post rows; set a token, or else open: true",
         listen.address);
  }
  if (!token.empty() && listen.ExposesSecrets()) {
    Fail(kInvalid,
         "on {}, the token would cross the network unencrypted; set tls, or plaintext: true if a "
         "proxy in front or the network protects it",
         listen.address);
  }
  for (const RouteConfig& route : routes) {
    if (!route.exposure.empty()) Fail(kInvalid, "{}: {}", route.file_and_line, route.exposure);
  }
}

}  // namespace calve::ingest
