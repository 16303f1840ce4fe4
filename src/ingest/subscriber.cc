#include "ingest/subscriber.h"

#include "base/compression.h"
#include "base/failure.h"
#include "storage/location.h"

namespace calve::ingest {
namespace {

constexpr int64_t kSleepStepMs = 500;

// Every broker takes an id of up to 23 letters and digits.
net::MqttOptions OptionsOf(const RouteConfig& route, const std::string& spool_id,
                           const std::string& topics_file) {
  net::MqttOptions options = route.mqtt.value();
  options.earlier_topics = LinesOf(topics_file);
  if (options.client_id.empty())
    options.client_id = Format("calve{}{:08x}", spool_id, Crc32(route.name));
  return options;
}

}  // namespace

Subscriber::Subscriber(Route& route, const SpoolDirectory& spool)
    : route_(route),
      runtime_(route.destination().runtime),
      topics_file_(storage::Child(spool.DirectoryOf(route.config().name), "topics")),
      options_(OptionsOf(route.config(), spool.id(), topics_file_)),
      thread_([this] { Run(); }) {}

void Subscriber::Run() {
  const InterruptScope scope([this] {
    if (is_stopping_) Fail(kInterrupted, "the service is stopping");
  });
  std::optional<Backoff> backoff;
  std::string last_failure;
  while (true) {
    std::optional<net::MqttClient> client;
    try {
      Listen(client.emplace(options_, runtime_));
    } catch (const std::exception& error) {
      if (is_subscribed_) options_.earlier_topics = options_.topics;
      if (client) TryToCleanUp([&] { client->Disconnect(); });
      CheckInterrupt();
      if (is_subscribed_.exchange(false) || !backoff) {
        backoff.emplace(runtime_, 200, 3000);
        last_failure.clear();
      }
      const std::string failure = AsError(error).what();
      route_.NoteBrokerFailure(failure);
      if (std::exchange(last_failure, failure) != failure)
        runtime_.Warn(Format("route '{}' will connect again: {}", route_.config().name, failure));
    }
    for (int64_t left_ms = backoff->NextMs(); left_ms >= 0; left_ms -= kSleepStepMs) {
      runtime_.SleepMs(std::min(left_ms, kSleepStepMs));
      CheckInterrupt();
    }
  }
}

void Subscriber::Listen(net::MqttClient& client) {
  while (true) {
    CheckInterrupt();
    std::vector<Fragments> messages;
    std::vector<uint16_t> ids;
    for (net::MqttMessage& message : client.Receive()) {
      ids.push_back(message.id);
      messages.push_back(FragmentsOf(std::move(message), client));
    }
    if (!messages.empty()) Store(messages, ids, client);
    if (!client.is_subscribed() || is_subscribed_) continue;
    if (LinesOf(topics_file_) != options_.topics)
      TryToCleanUp([&] { WriteWhole(topics_file_, Join(options_.topics, "\n")); });
    route_.NoteBrokerFailure("");
    is_subscribed_ = true;
  }
}

// A publisher cannot be told what is wrong, so its message is kept with the reason.
Fragments Subscriber::FragmentsOf(net::MqttMessage message, net::MqttClient& client) {
  Fragment fragment{.arrived_ms = runtime_.NowMs(),
                    .topic = std::move(message.topic),
                    .json = std::move(message.payload)};
  while (true) {
    try {
      return route_.destination().router.Split(fragment);
    } catch (const Error& error) {
      if (!error.retryable()) fragment.fault = error.what();
    }
    if (!fragment.fault.empty()) return {std::move(fragment)};
    Pause(client);
  }
}

void Subscriber::Pause(net::MqttClient& client) {
  runtime_.SleepMs(4 * kInterruptInterval.count());
  CheckInterrupt();
  client.KeepAlive();
}

// Spools and acknowledges messages. While the spool refuses them, the broker keeps later ones.
void Subscriber::Store(std::span<const Fragments> messages, const std::vector<uint16_t>& ids,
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

}  // namespace calve::ingest
