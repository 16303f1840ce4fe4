#pragma once

#include "ingest/route.h"

namespace calve::ingest {

// Feeds a route from its MQTT broker until it is destroyed, reconnecting as often as needed.
class Subscriber {
 public:
  Subscriber(Route& route, const SpoolDirectory& spool);

  void Stop() { is_stopping_ = true; }
  bool is_subscribed() const { return is_subscribed_; }

 private:
  void Run();
  void Listen(net::MqttClient& client);
  Fragments FragmentsOf(net::MqttMessage message, net::MqttClient& client);
  void Pause(net::MqttClient& client);
  void Store(std::span<const Fragments> messages, const std::vector<uint16_t>& ids,
             net::MqttClient& client);

  Route& route_;
  Runtime& runtime_;
  const std::string topics_file_;
  net::MqttOptions options_;
  std::atomic<bool> is_stopping_ = false;
  std::atomic<bool> is_subscribed_ = false;
  Background thread_;
};

}  // namespace calve::ingest
