#include "ingest/config/servers.h"

#include "net/url.h"

namespace calve::ingest {
namespace {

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

// A "#" or "/" in a password would end the host, and part of the secret would be taken for it.
bool HasHost(const net::Url& url, const Setting& given) {
  const bool is_cut = (url.user + url.password).empty() && Contains(given.Text(), '@');
  return !url.host.empty() && !is_cut;
}

// Returns the properties for NetworkOptions.
Properties ReadCertificates(const Setting& server, bool is_secure, std::string_view secure_scheme) {
  Properties network;
  for (const auto& [name, property] : Properties{
           {"ca_file", "ssl.cabundle"}, {"cert", "ssl.client.cert"}, {"key", "ssl.client.key"}}) {
    if (server[name] && !is_secure)
      server[name].Refuse(Format("needs a url with {}://", secure_scheme));
    if (server[name]) network[property] = server[name].ReadableFile();
  }
  return network;
}

// Takes a list, or one value with commas between the items.
Strings ListIn(const Setting& setting) {
  Strings all;
  for (const Setting& item : setting.Items()) {
    const std::string text = item.Required();
    for (const std::string& part : text.starts_with('^') ? Strings{text} : Split(text, ','))
      all.emplace_back(Trim(part));
  }
  if (all.empty()) setting.Refuse("is missing or empty");
  return all;
}

bool IsKafkaTopic(const std::string& name) {
  return !name.empty() && std::ranges::all_of(name, [](char c) {
    return IsLetter(c) || IsDigit(c) || c == '.' || c == '_' || c == '-';
  });
}

}  // namespace

net::MqttOptions ReadMqtt(const Setting& mqtt) {
  mqtt.Allow({"url", "topic", "qos", "username", "password", "client_id", "keep_alive", "ca_file",
              "cert", "key", "plaintext"});
  const net::Url url = net::Url::Parse(mqtt["url"].Required());
  net::MqttOptions options{
      .is_secure = url.scheme == "mqtts" || url.scheme == "ssl",
      .client_id = mqtt["client_id"].Text(),
      .qos = static_cast<int>(mqtt["qos"].Count(1, 0, 1)),
      .keep_alive_seconds = static_cast<int>(mqtt["keep_alive"].Count(30, 1, UINT16_MAX))};
  if (!HasHost(url, mqtt["url"]) ||
      (!options.is_secure && url.scheme != "mqtt" && url.scheme != "tcp"))
    mqtt["url"].Refuse(
        "must be mqtt://HOST:PORT or mqtts://HOST:PORT, with any user and password "
        "percent-encoded");
  options.host = url.HostWithPort(options.is_secure ? 8883 : 1883);
  options.username = mqtt["username"].Text(url.user);
  options.password = mqtt["password"].Text(url.password);
  options.network = ReadCertificates(mqtt, options.is_secure, "mqtts");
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

net::KafkaOptions ReadKafka(const Setting& kafka, const std::string& route) {
  kafka.Allow({"brokers", "topic", "group", "properties", "on_lost_records", "plaintext"});
  const Strings brokers = ListIn(kafka["brokers"]);
  net::KafkaOptions options{.brokers = Join(brokers, ","),
                            .topics = ListIn(kafka["topic"]),
                            .group = kafka["group"] ? kafka["group"].Required() : "calve-" + route,
                            .properties = kafka["properties"].Flattened()};
  if (options.brokers.find_first_of("@ ") != std::string::npos ||
      std::ranges::count(brokers, "") > 0)
    kafka["brokers"].Refuse("must be HOST:PORT, or a list of those");
  for (const std::string& topic : options.topics) {
    if (!topic.starts_with('^') && !IsKafkaTopic(topic))
      kafka["topic"].Refuse("must be a topic's name, or a regular expression that starts with ^");
  }
  for (const auto& [name, value] : options.properties)
    kafka["properties"].Within([&] { net::CheckKafkaProperty(name, value); });
  // librdkafka would take it for Kerberos, and complain about that.
  const auto has = [&](const char* name) { return options.properties.contains(name); };
  if (has("sasl.username") && !has("sasl.mechanism") && !has("sasl.mechanisms"))
    kafka["properties"].Refuse("needs a sasl.mechanism, such as PLAIN or SCRAM-SHA-256");
  return options;
}

net::SchemaRegistryOptions ReadSchemaRegistry(const Setting& registry) {
  const Setting address = registry.IsMap() ? registry["url"] : registry;
  const net::Url url = net::Url::Parse(address.Required());
  if (!HasHost(url, address) || (url.scheme != "http" && url.scheme != "https"))
    address.Refuse(
        "must be a URL with http:// or https://, with any user and password percent-encoded");
  net::SchemaRegistryOptions options{url.Origin() + url.path, url.user, url.password};
  if (!registry.IsMap()) return options;
  registry.Allow({"url", "username", "password", "token", "ca_file", "cert", "key", "plaintext"});
  options.username = registry["username"].Text(url.user);
  options.password = registry["password"].Text(url.password);
  options.token = registry["token"].Text();
  options.network = ReadCertificates(registry, url.scheme == "https", "https");
  return options;
}

std::string FindExposure(const RouteConfig& route, const Setting& in, const Setting& registry) {
  const auto exposure = [](const Setting& server, std::string_view name, std::string_view whose,
                           std::string_view remedy) -> std::string {
    if (server.IsMap() && server["plaintext"].Flag(false)) return "";
    return Format(
        "{} password would cross the network unencrypted; use {}, or set plaintext: true under {}",
        whose, remedy, name);
  };
  Strings found;
  if (const auto& mqtt = route.mqtt;
      mqtt && !mqtt->password.empty() && !mqtt->is_secure && !net::IsLoopback(mqtt->host))
    found.push_back(exposure(in["mqtt"], "mqtt", "the broker's", "mqtts://"));
  if (const auto& kafka = route.kafka) {
    const auto property = [&](std::string_view name) {
      return Lower(GetText(kafka->properties, name));
    };
    const std::string mechanism = property("sasl.mechanism") + property("sasl.mechanisms");
    if (property("security.protocol") == "sasl_plaintext" &&
        (mechanism == "plain" || mechanism == "oauthbearer") &&
        !std::ranges::all_of(Split(kafka->brokers, ','), net::IsLoopback))
      found.push_back(exposure(in["kafka"], "kafka", "Kafka's", "security.protocol: sasl_ssl"));
  }
  if (const auto& own = route.schema_registry; own && !(own->password + own->token).empty()) {
    const net::Url url = net::Url::Parse(own->url);
    if (url.scheme == "http" && !net::IsLoopback(url.host))
      found.push_back(exposure(registry, "schema_registry", "the registry's", "https://"));
  }
  std::erase(found, "");
  return found.empty() ? "" : found[0];
}

}  // namespace calve::ingest
