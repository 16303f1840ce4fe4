#include "base/compression.h"
#include "base/failure.h"
#include "base/json.h"
#include "base/threads/sleep.h"
#include "ingest/source/source.h"
#include "storage/location.h"

namespace calve::ingest {
namespace {

std::string StateTopicOf(const RouteConfig& route) {
  const std::string& host = route.sparkplug.primary_host;
  return host.empty() ? "" : "spBv1.0/STATE/" + host;
}

// Every broker takes an id of up to 23 letters and digits.
net::MqttOptions OptionsOf(const RouteConfig& route, const std::string& spool_id,
                           const std::string& topics_file) {
  net::MqttOptions options = route.mqtt.value();
  options.earlier_topics = LinesOf(topics_file);
  if (options.client_id.empty())
    options.client_id = Format("calve{}{:08x}", spool_id, Crc32(route.name));
  const std::string state = StateTopicOf(route);
  const auto covers = [&](const std::string& filter) { return net::FiltersOverlap(filter, state); };
  if (!state.empty() && std::ranges::none_of(options.topics, covers))
    options.topics.push_back(state);
  return options;
}

class MqttSource : public Source {
 public:
  MqttSource(Route& route, const SpoolDirectory& spool)
      : route_(route),
        runtime_(route.destination().runtime),
        topics_file_(storage::Child(route.destination().directory, "topics")),
        options_(OptionsOf(route.config(), spool.id(), topics_file_)),
        thread_([this] { Run(); }) {}

  std::string_view name() const override { return "mqtt"; }
  bool is_connected() const override { return is_subscribed_; }
  void Stop() override { is_stopping_ = true; }

 private:
  void Run() {
    const InterruptScope scope([this] {
      if (is_stopping_) Fail(kInterrupted, "the service is stopping");
    });
    std::optional<Backoff> backoff;
    while (true) {
      std::optional<net::MqttClient> client;
      try {
        connected_ms_ = runtime_.NowMs();
        if (!state_topic_.empty()) options_.will = StateMessage(false, connected_ms_);
        Listen(client.emplace(options_, runtime_));
      } catch (const std::exception& error) {
        if (is_subscribed_) options_.earlier_topics = options_.topics;
        if (client) TryToCleanUp([&] { Leave(*client); });
        CheckInterrupt();
        if (is_subscribed_.exchange(false) || !backoff) backoff.emplace(runtime_, 200, 3000);
        NoteFailure("will connect again", AsError(error).what());
      }
      SleepInterruptibly(runtime_, backoff->NextMs());
    }
  }

  void Listen(net::MqttClient& client) {
    while (true) {
      CheckInterrupt();
      std::vector<Fragments> messages;
      std::vector<uint16_t> ids;
      for (net::MqttMessage& message : client.Receive()) {
        if (message.topic == state_topic_ && is_subscribed_ && !IsOnline(message.payload))
          client.Publish(StateMessage(true, connected_ms_), true);
        ids.push_back(message.id);
        messages.push_back(message.is_copy ? Fragments() : FragmentsOf(std::move(message), client));
      }
      if (!messages.empty()) Store(messages, ids, client);
      for (const net::MqttMessage& request : route_.destination().payload->TakeRequests())
        client.Publish(request, false);
      if (!client.is_subscribed() || is_subscribed_) continue;
      if (LinesOf(topics_file_) != options_.topics)
        TryToCleanUp([&] { WriteWhole(topics_file_, Join(options_.topics, "\n")); });
      if (!state_topic_.empty()) client.Publish(StateMessage(true, connected_ms_), true);
      NoteFailure("", "");
      is_subscribed_ = true;
    }
  }

  // A clean disconnect discards the will.
  void Leave(net::MqttClient& client) {
    if (!state_topic_.empty()) client.Publish(StateMessage(false, runtime_.NowMs()), true);
    client.Disconnect();
  }

  // Edge nodes pair a host's will with its birth by their common timestamp.
  net::MqttMessage StateMessage(bool is_online, int64_t time_ms) const {
    return {state_topic_, Format(R"({{"online":{},"timestamp":{}}})", is_online, time_ms)};
  }

  static bool IsOnline(const std::string& state) {
    return ParseObjectOrEmpty(state).value("online", Json()) == true;
  }

  // While a schema registry or the disk fails, the broker keeps the later messages.
  Fragments FragmentsOf(net::MqttMessage given, net::MqttClient& client) {
    Router& router = route_.destination().router;
    Fragments fragments(1);
    Fragment& message = fragments[0];
    message.arrived_ms = runtime_.NowMs();
    message.topic = std::move(given.topic);
    message.json = std::move(given.payload);
    message.is_tombstone = message.json.empty();
    if (router.RouteInPlace(message)) return fragments;
    while (const auto failure = FailureOf([&] { fragments = router.SplitOrKeep(message); })) {
      NoteFailure("takes no messages for now", failure->what());
      Pause(client);
    }
    if (is_subscribed_ && !failure_.empty()) NoteFailure("", "");
    return fragments;
  }

  void NoteFailure(std::string_view outcome, const std::string& failure) {
    route_.NoteSourceFailure(failure.empty() ? "" : "disconnected", failure);
    if (std::exchange(failure_, failure) != failure && !failure.empty())
      runtime_.Warn(Format("route '{}' {}: {}", route_.config().name, outcome, failure));
  }

  void Pause(net::MqttClient& client) {
    SleepInterruptibly(runtime_, 4 * kInterruptInterval.count());
    client.KeepAlive();
  }

  // Spools and acknowledges messages. While the spool refuses them, the broker keeps later ones.
  void Store(std::span<const Fragments> messages, const std::vector<uint16_t>& ids,
             net::MqttClient& client) {
    while (!messages.empty()) {
      const auto first = ids.end() - std::ssize(messages);
      try {
        route_.Add(messages);
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the route has logged it.
      }
      std::vector<uint16_t> stored(first, ids.end() - std::ssize(messages));
      std::erase(stored, 0);
      client.Acknowledge(stored);
      if (!messages.empty()) Pause(client);
    }
  }

  Route& route_;
  Runtime& runtime_;
  const std::string topics_file_;
  const std::string state_topic_ = StateTopicOf(route_.config());
  net::MqttOptions options_;
  int64_t connected_ms_ = 0;
  std::string failure_;
  std::atomic<bool> is_stopping_ = false;
  std::atomic<bool> is_subscribed_ = false;
  Background thread_;
};

}  // namespace

std::unique_ptr<Source> StartMqttSource(Route& route, const SpoolDirectory& spool) {
  return std::make_unique<MqttSource>(route, spool);
}

}  // namespace calve::ingest
