#pragma once

#include "base/bytes.h"
#include "net/connection.h"

namespace calve::net {

struct MqttOptions {
  std::string host;  // With the port.
  bool is_secure = false;
  Properties network;  // As NetworkOptions reads them.
  std::string username;
  std::string password;
  std::string client_id;
  Strings topics;
  // Those that the session had before, if the broker still has it.
  Strings earlier_topics;
  int qos = 1;
  int keep_alive_seconds = 30;
};

struct MqttMessage {
  std::string topic;
  std::string payload;
  uint16_t id = 0;  // 0 if it wants no acknowledgement.
};

bool IsTopicFilter(std::string_view filter);
// Whether some topic matches both. Either may be that of a shared subscription.
bool FiltersOverlap(std::string_view a, std::string_view b);

// One connection of a subscriber whose session the broker keeps. Unlike the usual libraries, it
// acknowledges nothing by itself. It speaks MQTT 5, in which the broker can be asked to send more
// than a few messages ahead, or else 3.1.1.
class MqttClient {
 public:
  MqttClient(const MqttOptions& options, Runtime& runtime);

  // What has come, after a short wait at most. It keeps the connection alive.
  std::vector<MqttMessage> Receive();
  void Acknowledge(const std::vector<uint16_t>& ids);
  // For while nothing is received.
  void KeepAlive();
  // Lets the broker read all that was sent.
  void Disconnect();
  bool is_subscribed() const { return unanswered_.empty(); }

 private:
  struct Packet {
    uint8_t kind_and_flags;
    std::string body;
  };

  bool Connect();
  void AcceptTerms(std::string_view properties);
  void Subscribe();
  // Subscribes or unsubscribes, in as many packets as the broker needs. `wish` follows each topic.
  void Request(uint8_t kind, const Strings& topics, const std::string& wish);
  // The topics of the request that this is the answer to.
  Strings TakeAnswered(ByteReader& in);
  void Send(uint8_t kind_and_flags, std::string_view body);
  Packet ReadPacket();
  void Handle(const Packet& packet, std::vector<MqttMessage>& messages);
  void CheckGrants(ByteReader in);
  MqttMessage ReadMessage(int flags, ByteReader in) const;
  // Version 3.1.1 has no properties.
  std::string PackProperties(std::string_view properties) const;
  std::string_view TakeProperties(ByteReader& in) const;

  const MqttOptions& options_;
  Runtime& runtime_;
  std::optional<Connection> connection_;
  bool is_version_5_ = true;
  bool is_resumed_ = false;
  std::map<uint16_t, Strings> unanswered_;  // The topics of each request, by its id.
  size_t max_packet_bytes_ = SIZE_MAX;
  int64_t keep_alive_ms_;
  int64_t sent_ms_ = 0;
  std::optional<int64_t> pinged_ms_;
  std::optional<Error> failure_;
};

}  // namespace calve::net
