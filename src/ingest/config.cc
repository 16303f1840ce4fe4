#include "ingest/config.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <set>

#include "base/yaml.h"
#include "input/column_list.h"
#include "maintain/maintain.h"
#include "net/url.h"
#include "storage/location.h"

namespace calve::ingest {
namespace {

std::string Normalized(std::string_view name) {
  std::string plain = Lower(name);
  std::ranges::replace(plain, '-', '_');
  return plain;
}

// One value of the file, which may be absent. A failure names its line, but never the value, as
// that may be a secret.
class Setting {
 public:
  Setting(const YAML::Node& node, std::string file, std::string name, int line)
      : node_(node), file_(std::move(file)), name_(std::move(name)), line_(line) {}

  explicit operator bool() const { return !node_.IsNull(); }
  bool IsMap() const { return node_.IsMap(); }
  std::string FileAndLine() const { return Format("{}, line {}", file_, line_); }

  [[noreturn]] void Refuse(std::string_view complaint) const {
    Fail(kInvalid, "{}: {} {}", FileAndLine(), name_, complaint);
  }

  // Returns the text, with each ${VARIABLE} replaced from the environment.
  std::string Text(std::string_view fallback = "") const {
    if (!*this) return std::string(fallback);
    if (!node_.IsScalar()) Refuse("must be one plain value");
    std::string text = node_.Scalar();
    for (size_t at = text.find("${"); at != std::string::npos; at = text.find("${", at)) {
      const size_t end = text.find('}', at);
      if (end == std::string::npos) Refuse("has a ${ without its }");
      const std::string variable = text.substr(at + 2, end - at - 2);
      const char* value = std::getenv(variable.c_str());
      if (value == nullptr) Refuse(Format("needs the variable {}, which is not set", variable));
      text.replace(at, end + 1 - at, value);
      at += std::strlen(value);
    }
    return text;
  }

  std::string Required() const {
    std::string text = Text();
    if (text.empty()) Refuse("is missing or empty");
    return text;
  }

  std::string ReadableFile() const {
    std::string path = Text();
    if (*this && access(path.c_str(), R_OK) != 0) Refuse("names a file that cannot be read");
    return path;
  }

  // Applies `parse` to the text, and adds the file and line to its errors.
  template <class Parse>
  auto Parsed(const Parse& parse) const {
    const std::string text = Text();
    try {
      return parse(text);
    } catch (const Error& error) {
      Fail(kInvalid, "{}: {}", FileAndLine(), error.what());
    }
  }

  std::string OneOf(const Strings& words, std::string_view fallback) const {
    std::string word = Lower(Text(fallback));
    if (*this && std::ranges::count(words, word) == 0)
      Refuse(Format("must be one of: {}", Join(words, ", ")));
    return word;
  }

  bool Flag(bool fallback) const {
    bool flag = fallback;
    if (*this && !YAML::convert<bool>::decode(YAML::Node(Lower(Text())), flag))
      Refuse("must be true or false");
    return flag;
  }

  int64_t Count(int64_t fallback, int64_t least = 1, int64_t most = INT32_MAX) const {
    if (!*this) return fallback;
    std::string digits = Text();
    std::erase(digits, '_');
    const std::optional<int64_t> count = ParseNumber<int64_t>(digits);
    if (!count || *count < least || *count > most)
      Refuse(Format("must be a whole number from {} to {}", least, most));
    return *count;
  }

  // Reads a size such as "4096", "64MiB" or "1 GB".
  int64_t Bytes(int64_t fallback, int64_t most) const {
    static const std::map<std::string, double> kUnits = {
        {"", 1},      {"b", 1},        {"kb", 1e3},     {"mb", 1e6},     {"gb", 1e9},
        {"tb", 1e12}, {"kib", 0x1p10}, {"mib", 0x1p20}, {"gib", 0x1p30}, {"tib", 0x1p40}};
    if (!*this) return fallback;
    std::string text = Lower(Text());
    std::erase_if(text, [](char c) { return c == '_' || c == ' '; });
    const size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
    const auto unit = kUnits.find(text.substr(digits));
    const double bytes =
        unit == kUnits.end()
            ? 0
            : ParseNumber<double>(text.substr(0, digits)).value_or(0) * unit->second;
    if (bytes < 1 || bytes > static_cast<double>(most))
      Refuse(Format("must be a size such as 64MiB, of at most {}GiB", most / kMiB / 1024));
    return std::llround(bytes);
  }

  // Reads a number of seconds, or a duration such as "5m".
  int64_t Milliseconds(int64_t fallback) const {
    if (!*this) return fallback;
    const std::string text = Text();
    try {
      return maintain::ParseAge(ParseNumber<double>(text) ? text + "s" : text, "");
    } catch (const Error&) {
      Refuse("must be a number of seconds, or a number with s, m, h or d");
    }
  }

  // Returns the items of a list. Any other value counts as a list of one.
  std::vector<Setting> Items() const {
    if (!node_.IsSequence()) return *this ? std::vector{*this} : std::vector<Setting>();
    std::vector<Setting> items;
    for (const YAML::Node& item : node_)
      items.emplace_back(item, file_, name_, item.Mark().line + 1);
    return items;
  }

  std::vector<std::pair<std::string, Setting>> Members() const {
    if (*this && !node_.IsMap()) Refuse("must hold settings, each written as NAME: VALUE");
    std::vector<std::pair<std::string, Setting>> members;
    std::set<std::string> names;
    for (const auto& member : node_) {
      const std::string& name = member.first.Scalar();
      const Setting value(member.second, file_, name, member.first.Mark().line + 1);
      if (name == "<<") value.Refuse("is not supported; write the settings out");
      if (!names.insert(name).second) value.Refuse("is given twice");
      members.emplace_back(name, value);
    }
    return members;
  }

  // Nested maps give dotted keys.
  Properties Flattened() const {
    constexpr size_t kMostKeys = 1000;  // YAML's aliases can form a circle.
    Properties properties;
    auto members = Members();
    for (size_t i = 0; i < members.size(); ++i) {
      const auto [key, value] = members[i];
      if (members.size() > kMostKeys) Refuse(Format("has more than {} keys", kMostKeys));
      if (!value.IsMap()) {
        if (value) properties[key] = value.Text();
        continue;
      }
      for (const auto& [name, member] : value.Members())
        members.emplace_back(Format("{}.{}", key, name), member);
    }
    return properties;
  }

  // Refuses members that are not in `names`. Case is ignored, and "-" counts as "_".
  void Allow(const Strings& names) const {
    std::set<std::string> seen;
    for (const auto& [name, member] : Members()) {
      if (!seen.insert(Normalized(name)).second) member.Refuse("is given twice");
      // Without a space after the colon, a value is a part of its name.
      const std::string shown = Split(name, ':')[0];
      if (std::ranges::count(names, Normalized(name)) == 0) {
        Fail(kInvalid, "{}: there is no setting '{}' here{}", member.FileAndLine(), shown,
             shown == name ? Suggestion(name, names) : "; put a space after its colon");
      }
    }
  }

  Setting operator[](std::string_view name) const {
    for (const auto& [own, member] : Members()) {
      if (Normalized(own) == name) return member;
    }
    return {YAML::Node(), file_, std::string(name), line_};
  }

 private:
  YAML::Node node_;
  std::string file_;
  std::string name_;
  int line_;
};

// The settings that a route can inherit from the defaults.
const Strings kInheritable = {
    "catalog",      "properties",   "max_tables",       "columns",       "partition_column",
    "partition_by", "evolve",       "strict",           "rejects",       "write_key",
    "function_id",  "topic_column", "time_column",      "buffer",        "max_spool_bytes",
    "timeout",      "retries",      "retry_on_timeout", "retry_on_fail", "on_error",
    "compact",      "expire"};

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

void CheckMqttText(const Setting& setting, const std::string& text) {
  if (text.size() > UINT16_MAX) setting.Refuse("is longer than MQTT's 65535 bytes");
}

// MQTT forbids U+0000 outside passwords, and lets a broker disconnect on other control characters.
void CheckMqttName(const Setting& setting, const std::string& name) {
  CheckMqttText(setting, name);
  if (std::ranges::any_of(name, [](unsigned char c) { return c < ' '; }))
    setting.Refuse("has a line break or another control character");
}

// A shared subscription needs a group and a filter. Any other filter passes.
bool IsValidShare(const std::string& filter) {
  if (!filter.starts_with("$share/")) return true;
  const size_t group = std::strlen("$share/");
  const size_t end = filter.find_first_of("/+#", group);
  return end > group && end < filter.size() - 1 && filter[end] == '/';
}

net::MqttOptions ReadMqtt(const Setting& mqtt) {
  mqtt.Allow({"url", "topic", "qos", "username", "password", "client_id", "keep_alive", "ca_file",
              "cert", "key", "plaintext"});
  const net::Url url = net::Url::Parse(mqtt["url"].Required());
  net::MqttOptions options{
      .is_secure = url.scheme == "mqtts" || url.scheme == "ssl",
      .client_id = mqtt["client_id"].Text(),
      .qos = static_cast<int>(mqtt["qos"].Count(1, 0, 1)),
      .keep_alive_seconds = static_cast<int>(mqtt["keep_alive"].Count(30, 1, UINT16_MAX))};
  // A "#" or "/" in a password would end the host, and part of the secret would be taken for it.
  const bool is_cut =
      (url.user + url.password).empty() && mqtt["url"].Text().find('@') != std::string::npos;
  if (url.host.empty() || is_cut ||
      (!options.is_secure && url.scheme != "mqtt" && url.scheme != "tcp"))
    mqtt["url"].Refuse(
        "must be mqtt://HOST:PORT or mqtts://HOST:PORT, with any user and password "
        "percent-encoded");
  options.host = url.HostWithPort(options.is_secure ? 8883 : 1883);
  options.username = mqtt["username"].Text(url.user);
  options.password = mqtt["password"].Text(url.password);
  for (const auto& [name, property] : Properties{
           {"ca_file", "ssl.cabundle"}, {"cert", "ssl.client.cert"}, {"key", "ssl.client.key"}}) {
    if (mqtt[name] && !options.is_secure) mqtt[name].Refuse("needs a url with mqtts://");
    if (mqtt[name]) options.network[property] = mqtt[name].ReadableFile();
  }
  CheckMqttName(mqtt["client_id"], options.client_id);
  CheckMqttName(mqtt["username"], options.username);
  CheckMqttText(mqtt["password"], options.password);
  for (const Setting& topic : mqtt["topic"].Items()) {
    CheckMqttName(topic, topic.Text());
    if (!net::IsTopicFilter(topic.Text()))
      topic.Refuse("may have + only as a whole level, and # only as the last");
    if (!IsValidShare(topic.Text())) topic.Refuse("must be $share/GROUP/FILTER to be shared");
    for (const std::string& other : options.topics) {
      if (net::FiltersOverlap(other, topic.Text()))
        topic.Refuse("overlaps an earlier one, so messages could come twice");
    }
    options.topics.push_back(topic.Text());
  }
  if (options.topics.empty())
    mqtt["topic"].Refuse("is missing; a topic that starts with # needs quotes");
  return options;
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
  route.topic_column = in["topic_column"].Text(route.topic_column);
  route.time_column = in["time_column"].Text(route.time_column);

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
  Strings names = {"name", "description", "table", "mqtt"};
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
  if (in["mqtt"]) route.mqtt = ReadMqtt(in["mqtt"]);
  route.allows_plaintext_password = in["mqtt"]["plaintext"].Flag(false);
  // The route retries deliveries itself, so the HTTP client needs few retries of its own.
  route.catalog.properties.emplace("max-retries", route.retry_on_fail ? "2" : "0");
  return route;
}

}  // namespace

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

  RouteConfig defaults{.catalog = given};
  ReadInheritable(root, defaults);
  root["defaults"].Allow(kInheritable);
  ReadInheritable(root["defaults"], defaults);
  for (const Setting& in : root["routes"].Items()) {
    RouteConfig route = ReadRoute(in, defaults);
    for (const RouteConfig& other : config.routes) {
      if (EqualsIgnoringCase(other.name, route.name))
        in["name"].Refuse("is that of another route too");
      if (route.mqtt && other.mqtt && !route.mqtt->client_id.empty() &&
          route.mqtt->host == other.mqtt->host && route.mqtt->client_id == other.mqtt->client_id)
        in["mqtt"]["client_id"].Refuse("is that of another route too");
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
    if (!route.mqtt || route.mqtt->password.empty() || route.mqtt->is_secure ||
        net::IsLoopback(route.mqtt->host) || route.allows_plaintext_password)
      continue;
    Fail(kInvalid,
         "{}: the broker's password would cross the network unencrypted; use mqtts://, or set "
         "plaintext: true under mqtt",
         route.file_and_line);
  }
}

}  // namespace calve::ingest
