#include <set>

#include "base/compression.h"
#include "base/threads/cache.h"
#include "ingest/payload/payload.h"
#include "ingest/payload/sparkplug/births.h"
#include "ingest/payload/sparkplug/metric_values.h"
#include "net/http.h"

namespace calve::ingest {
namespace {

using sparkplug::Metric;

constexpr int64_t kMostBytes = 32 * kMiB;
constexpr int64_t kMostRowsBytes = 256 * kMiB;
constexpr int64_t kFirstRequestGapMs = 5000;
constexpr int64_t kLongestRequestGapMs = 300'000;

// spBv1.0/GROUP/KIND/NODE, and /DEVICE if the kind starts with D.
struct Topic {
  std::string group;
  std::string kind;
  std::string node;
  std::string device;

  std::string NodeId() const { return group + "/" + node; }
};

// Returns nothing for commands and the states of hosts, which are not readings.
std::optional<Topic> ParseTopic(const Fragment& message) {
  static const Strings kKinds = {"BIRTH", "DATA", "DEATH", "CMD"};
  Strings levels = Split(message.topic, '/');
  if (message.topic.starts_with("STATE/") ||
      (levels.size() == 3 && message.topic.starts_with("spBv1.0/STATE/")))
    return std::nullopt;
  const bool is_right = levels.size() >= 4 && levels[0] == "spBv1.0" &&
                        std::ranges::count(levels, "") == 0 && levels.size() <= 5 &&
                        levels[2][0] == (levels.size() == 4 ? 'N' : 'D') &&
                        std::ranges::count(kKinds, levels[2].substr(1)) > 0;
  if (!is_right) {
    RefuseOtherPayload(message, PayloadKind::kSparkplug);
    Fail(kInvalid, "the topic is not one of Sparkplug B, as spBv1.0/GROUP/DDATA/NODE/DEVICE is{}",
         message.topic.empty() ? "; a post gives it as ?topic=" : "");
  }
  if (levels[2].ends_with("CMD")) return std::nullopt;
  levels.resize(5);
  return Topic{levels[1], levels[2], levels[3], levels[4]};
}

sparkplug::Payload Parse(const Fragment& message) {
  if (std::ssize(message.json) > kMostBytes)
    Fail(kInvalid, "the message is longer than {} MiB", kMostBytes / kMiB);
  sparkplug::Payload payload;
  if (!payload.ParseFromString(message.json)) {
    RefuseOtherPayload({.json = message.json}, PayloadKind::kSparkplug);
    Fail(kInvalid, "the message is not the protocol buffer that Sparkplug B sends");
  }
  if (payload.uuid() != "SPBV1.0_COMPRESSED") return payload;
  // This codec takes both of the algorithms that Eclipse Tahu offers.
  std::string inner;
  DecompressInPieces(Codec::kGzip, payload.body(), [&](std::string_view piece) {
    if (std::ssize(inner.append(piece)) > kMostBytes)
      Fail(kInvalid, "the message unpacks to more than {} MiB", kMostBytes / kMiB);
    return true;
  });
  if (!payload.ParseFromString(inner)) Fail(kInvalid, "the compressed message is damaged");
  return payload;
}

bool IsInstance(const Metric& metric) {
  return metric.has_template_value() && !metric.template_value().is_definition();
}

void Declare(const Metric& metric, const std::string& prefix, Birth& birth) {
  if (metric.name().empty()) return;
  const std::string name = prefix + metric.name();
  birth.types[name] = metric.datatype();
  // Some nodes give every metric the alias 0, and then send names. An empty name explains nothing.
  if (metric.has_alias()) {
    const auto [known, is_new] = birth.names.emplace(metric.alias(), name);
    if (known->second != name) known->second.clear();
  }
  if (!IsInstance(metric)) return;
  for (const Metric& member : metric.template_value().metrics()) Declare(member, name + "/", birth);
}

std::optional<uint64_t> BdSeqOf(const sparkplug::Payload& payload) {
  const auto found = std::ranges::find(payload.metrics(), "bdSeq", &Metric::name);
  if (found == payload.metrics().end()) return std::nullopt;
  return found->has_int_value() ? found->int_value() : found->long_value();
}

// Writes the rows of one message.
class RowWriter {
 public:
  RowWriter(const Topic& topic, const Birth* birth, int64_t time_ms, bool is_stale)
      : topic_(topic),
        birth_(birth),
        time_ms_(time_ms),
        is_stale_(is_stale),
        source_(Format(R"("group":{},"node":{},"device":{})", QuoteJson(topic.group),
                       QuoteJson(topic.node),
                       topic.device.empty() ? "null" : QuoteJson(topic.device))) {}

  // Returns false, and adds nothing, if it takes a birth to tell the metric's name or type.
  bool Add(const Metric& metric) {
    const size_t size = rows.size();
    if (Add(metric, "", time_ms_)) return true;
    rows.resize(size);
    return false;
  }

  std::string rows;

 private:
  bool Add(const Metric& metric, const std::string& prefix, int64_t time_ms) {
    std::string name = metric.name().empty() ? "" : prefix + metric.name();
    if (name.empty() && metric.has_alias()) {
      if (birth_ != nullptr && birth_->names.contains(metric.alias()))
        name = birth_->names.at(metric.alias());
      // No later birth would have more to say about a birth or a death.
      if (name.empty() && IsData()) return false;
    }
    uint32_t declared =
        birth_ != nullptr && birth_->types.contains(name) ? birth_->types.at(name) : kUnknownType;
    if (declared == kUnknownType)
      declared = metric.datatype() != kUnknownType ? metric.datatype() : EvidentTypeOf(metric);
    const uint32_t type = metric.datatype() != kUnknownType ? metric.datatype() : declared;
    // A value of another kind than the birth declared shows that a later birth was missed.
    const bool needs_birth =
        metric.datatype() == kUnknownType || (metric.name().empty() && type != declared);
    if (IsData() && needs_birth && !CanHaveType(metric, declared)) return false;
    // The broker sends a node's death, with the times at which the node connected.
    if (metric.timestamp() != 0 && topic_.kind != "NDEATH")
      time_ms = static_cast<int64_t>(metric.timestamp());
    const sparkplug::Template& instance = metric.template_value();
    const bool is_only_members = IsInstance(metric) && IsData() && instance.parameters().empty() &&
                                 !metric.has_properties() && !instance.metrics().empty();
    if (!is_only_members) AddRow(metric, name, type, time_ms);
    return !IsInstance(metric) || std::ranges::all_of(instance.metrics(), [&](Metric member) {
      member.set_is_historical(member.is_historical() || metric.is_historical());
      return Add(member, name + "/", time_ms);
    });
  }

  void AddRow(const Metric& metric, const std::string& name, uint32_t type, int64_t time_ms) {
    const MetricValues values = ValuesOf(metric, type);
    rows += Format(
        R"({{"ts":{},{},"metric":{},"value":{},"text":{},"type":{},"quality":{},"is_historical":{},)"
        R"("is_transient":{},"message":"{}","alias":{},"properties":{}}})"
        "\n",
        QuoteInstant(time_ms), source_, name.empty() ? "null" : QuoteText(name), values.value,
        values.text, type == kUnknownType ? "null" : QuoteJson(NameOfType(type)),
        topic_.kind.ends_with("DEATH") ? "null" : values.quality,
        metric.is_historical() || is_stale_, metric.is_transient(), topic_.kind,
        metric.has_alias() ? std::to_string(static_cast<int64_t>(metric.alias())) : "null",
        values.properties);
    if (std::ssize(rows) > kMostRowsBytes)
      Fail(kInvalid, "the message's rows are longer than {} MiB as JSON", kMostRowsBytes / kMiB);
  }

  bool IsData() const { return topic_.kind.ends_with("DATA"); }

  const Topic& topic_;
  const Birth* birth_;
  const int64_t time_ms_;
  const bool is_stale_;
  const std::string source_;
};

class SparkplugPayload : public Payload {
 public:
  explicit SparkplugPayload(const PayloadContext& context) : context_(context) {}

  Fragments Decode(const Fragment& message) override {
    const std::optional<Topic> topic = ParseTopic(message);
    if (!topic || (message.json.empty() && !topic->kind.ends_with("DEATH"))) return {};
    try {
      return Decode(message, *topic, Parse(message));
    } catch (const Error& error) {
      if (error.kind() != kCorrupt) throw;
      Fail(kInvalid, "the message is damaged: {}", error.what());
    }
  }

  std::vector<net::MqttMessage> TakeRequests() override {
    const std::scoped_lock lock(mutex_);
    return std::exchange(requests_, {});
  }

  Strings TakeBirths() override {
    const std::scoped_lock lock(mutex_);
    const std::set<std::string> born = std::exchange(born_, {});
    return {born.begin(), born.end()};
  }

 private:
  // What is known of a node's messages since the service started.
  struct Stream {
    std::optional<uint64_t> next_seq;
    int64_t last_ms = 0;
    int64_t quiet_until_ms = INT64_MIN;
    int64_t request_gap_ms = kFirstRequestGapMs;
  };

  Fragments Decode(const Fragment& message, const Topic& topic, sparkplug::Payload payload) {
    const std::string schema = schema_.Get(
        [&] { return context_.schemas.Add({FixedColumnsOf(PayloadKind::kSparkplug)}); });
    const std::scoped_lock lock(mutex_);
    const EdgeNode& node = births_.Find(topic.NodeId());
    // The will of an earlier connection can come after the next birth. bdSeq wraps after 255.
    const std::optional<uint64_t> bd_seq = BdSeqOf(payload);
    const bool is_stale = topic.kind == "NDEATH" && !node.is_dead && node.bd_seq && bd_seq &&
                          (*bd_seq - *node.bd_seq) % 256 >= 128;
    const bool has_waited = !message.awaited_node.empty();
    const int64_t order_ms = has_waited ? message.arrived_ms : OrderOf(topic, message.arrived_ms);
    if (!has_waited && !is_stale) Follow(topic, payload, order_ms);
    const Birth* birth = node.BirthFor(topic.device, order_ms);
    // Only an operator can know that the node has kept its aliases through a death.
    if (birth != nullptr && order_ms < birth->since_ms && context_.is_service) birth = nullptr;

    const bool has_time = payload.timestamp() != 0 && topic.kind != "NDEATH";
    RowWriter writer(topic, birth,
                     has_time ? static_cast<int64_t>(payload.timestamp()) : message.arrived_ms,
                     is_stale);
    if (!payload.body().empty()) {
      Metric& body = *payload.add_metrics();
      body.set_datatype(kBytes);
      body.set_bytes_value(payload.body());
    }
    if (payload.metrics().empty() && !topic.kind.ends_with("DATA")) payload.add_metrics();
    sparkplug::Payload unexplained;
    unexplained.set_timestamp(payload.timestamp());
    for (const Metric& metric : payload.metrics()) {
      if (!writer.Add(metric)) *unexplained.add_metrics() = metric;
    }
    Fragments fragments = {WithRows(message, std::move(writer.rows), schema)};
    if (unexplained.metrics().empty()) return fragments;

    Fragment& waiting = fragments.emplace_back(WithRows(message, unexplained.SerializeAsString()));
    waiting.awaited_node = topic.NodeId();
    waiting.arrived_ms = order_ms;
    waiting.fault = Format(
        "no birth of {} explains a metric's alias or type; it lands with the next birth, unless a "
        "death comes first",
        topic.NodeId() + (topic.device.empty() ? "" : "/" + topic.device));
    if (!has_waited) AskForRebirth(topic, "has sent a metric that no birth explains");
    return fragments;
  }

  // Returns the time of arrival, moved on as far as it takes to tell which side of a death a
  // message is on, within one millisecond or after the clock was set back.
  int64_t OrderOf(const Topic& topic, int64_t arrived_ms) {
    int64_t& last_ms = streams_[topic.NodeId()].last_ms;
    if (last_ms == 0) last_ms = births_.Find(topic.NodeId()).LastDeathOf("");
    return last_ms = std::max(arrived_ms, last_ms + (topic.kind.ends_with("DEATH") ? 1 : 0));
  }

  // Checks the message's place in its node's sequence, and records a birth or a death.
  void Follow(const Topic& topic, const sparkplug::Payload& payload, int64_t order_ms) {
    const std::string id = topic.NodeId();
    std::optional<uint64_t>& next_seq = streams_[id].next_seq;
    const bool is_numbered = payload.has_seq() && topic.kind != "NDEATH";
    if (is_numbered && topic.kind != "NBIRTH") {
      // A node that restarts may use the same bdSeq again, so only the sequence shows it is alive.
      if (payload.seq() == next_seq && births_.Find(id).is_dead)
        births_.Record(id, {LifeEvent::kRevival});
      if (payload.seq() != next_seq)
        AskForRebirth(topic, next_seq ? "has a gap in its sequence, so messages were lost" : "");
    }
    if (topic.kind.ends_with("BIRTH")) {
      LifeEvent event{LifeEvent::kBirth, topic.device, births_.Find(id).LastDeathOf(topic.device),
                      BdSeqOf(payload)};
      for (const Metric& metric : payload.metrics()) Declare(metric, "", event.birth);
      births_.Record(id, std::move(event));
      born_.insert(id);
    } else if (topic.kind.ends_with("DEATH")) {
      births_.Record(id, {LifeEvent::kDeath, topic.device, order_ms});
    }
    if (is_numbered)
      next_seq = births_.Find(id).is_dead ? std::nullopt : std::optional((payload.seq() + 1) % 256);
  }

  // A birth can be large, so a node that keeps giving cause is asked ever less often.
  void AskForRebirth(const Topic& topic, std::string_view cause) {
    Runtime& runtime = *context_.route.catalog.environment.runtime;
    const bool asks = context_.route.sparkplug.requests_rebirths;
    Stream& stream = streams_[topic.NodeId()];
    const int64_t now_ms = runtime.SteadyMs();
    if (!context_.is_service || now_ms < stream.quiet_until_ms || (cause.empty() && !asks)) return;
    if (now_ms > stream.quiet_until_ms + stream.request_gap_ms)
      stream.request_gap_ms = kFirstRequestGapMs;
    stream.quiet_until_ms = now_ms + stream.request_gap_ms;
    stream.request_gap_ms = std::min(2 * stream.request_gap_ms, kLongestRequestGapMs);
    if (!cause.empty()) {
      runtime.Warn(Format("route '{}': the node {} {}; {}", context_.route.name,
                          net::SanitizeForMessage(topic.NodeId()), cause,
                          asks ? "asking it for a rebirth"
                               : "sparkplug: {rebirth: true} would ask it for a birth"));
    }
    if (!asks) return;
    sparkplug::Payload request;
    request.set_timestamp(runtime.NowMs());
    Metric& rebirth = *request.add_metrics();
    rebirth.set_name("Node Control/Rebirth");
    rebirth.set_timestamp(request.timestamp());
    rebirth.set_datatype(kBooleanType);
    rebirth.set_boolean_value(true);
    requests_.push_back(
        {Format("spBv1.0/{}/NCMD/{}", topic.group, topic.node), request.SerializeAsString()});
  }

  const PayloadContext context_;
  Lazy<std::string> schema_;
  std::mutex mutex_;
  Births births_{context_.directory, context_.is_service};
  std::map<std::string, Stream> streams_;
  std::set<std::string> born_;
  std::vector<net::MqttMessage> requests_;
};

}  // namespace

std::unique_ptr<Payload> MakeSparkplugPayload(const PayloadContext& context) {
  return std::make_unique<SparkplugPayload>(context);
}

}  // namespace calve::ingest
