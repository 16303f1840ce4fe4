#pragma once

#include "base/bytes.h"
#include "net/connection.h"

namespace calve::net {

struct MqttMessage {
  std::string topic;
  std::string payload;
  uint16_t id = 0;  // The packet identifier, or 0 at QoS 0, which needs no acknowledgement.
  // Whether it is a retained message that the session has had before.
  bool is_copy = false;
};

struct MqttOptions {
  std::string host;  // With the port.
  bool is_secure = false;
  Properties network;  // The properties for NetworkOptions.
  std::string username;
  std::string password;
  std::string client_id;
  Strings topics;
  // The previous run's topic filters, which are still subscribed if the broker kept the session.
  Strings earlier_topics;
  int qos = 1;
  int keep_alive_seconds = 30;
  // What the broker publishes and retains, at QoS 1, if the connection breaks.
  std::optional<MqttMessage> will;
};

bool IsTopicFilter(std::string_view filter);
// Returns whether some topic matches both filters. Either may be a shared subscription.
bool FiltersOverlap(std::string_view a, std::string_view b);

// One connection of a subscriber with a persistent session. Unlike the usual libraries, it leaves
// acknowledging to the caller, who can store a message first. It prefers MQTT 5, whose Receive
// Maximum lets the broker send many unacknowledged messages, and falls back to 3.1.1.
class MqttClient {
 public:
  MqttClient(const MqttOptions& options, Runtime& runtime);

  // Returns the messages that have arrived, after at most a short wait. Also sends due pings.
  std::vector<MqttMessage> Receive();
  void Acknowledge(const std::vector<uint16_t>& ids);
  // A retained message goes at QoS 1, and any other at QoS 0. Neither is ever sent again.
  void Publish(const MqttMessage& message, bool is_retained);
  // Sends a ping if one is due. Call it regularly while Receive is not being called.
  void KeepAlive();
  // Disconnects cleanly, so that the broker reads all the acknowledgements that were sent.
  void Disconnect();
  bool is_subscribed() const { return unanswered_.empty(); }

 private:
  struct Packet {
    uint8_t kind_and_flags;
    std::string body;
  };

  bool Connect();
  // Subscribes or unsubscribes, in as many packets as the broker needs. `topic_options` is appended
  // to each topic filter.
  void Request(uint8_t kind, const Strings& topics, const std::string& topic_options);
  // Reads the header of a SUBACK or UNSUBACK, and returns the topics of its request.
  Strings TakeAnswered(ByteReader& in);
  void Send(uint8_t kind_and_flags, std::string_view body);
  Packet ReadPacket();
  void Handle(const Packet& packet, std::vector<MqttMessage>& messages);
  void CheckSuback(ByteReader in);
  MqttMessage ReadMessage(int flags, ByteReader in) const;
  // Version 3.1.1 has no properties.
  std::string PackProperties(std::string_view properties) const;
  std::string_view TakeProperties(ByteReader& in) const;

  const MqttOptions& options_;
  Runtime& runtime_;
  const std::string broker_ = "the broker at " + options_.host;  // For messages.
  std::optional<Connection> connection_;
  bool is_version_5_ = true;
  bool is_resumed_ = false;
  std::map<uint16_t, Strings> unanswered_;  // The topics of each request, by its id.
  size_t max_packet_bytes_ = SIZE_MAX;
  int64_t keep_alive_ms_;
  int64_t sent_ms_ = 0;
  int64_t published_ = 0;  // At QoS 1.
  std::optional<int64_t> pinged_ms_;
  std::optional<Error> failure_;
};

}  // namespace calve::net
