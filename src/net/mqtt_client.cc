#include "net/mqtt_client.h"

#include <algorithm>

#include "base/threads/interrupt.h"

namespace calve::net {
namespace {

enum Kind : uint8_t {
  kConnect = 0x10,
  kConnectAck = 0x20,
  kPublish = 0x30,
  kPublishAck = 0x40,
  kSubscribe = 0x80,
  kSubscribeAck = 0x90,
  kUnsubscribe = 0xA0,
  kUnsubscribeAck = 0xB0,
  kPingRequest = 0xC0,
  kPingResponse = 0xD0,
  kDisconnect = 0xE0,
};

enum Property : uint8_t {
  kSessionExpiry = 0x11,
  kServerKeepAlive = 0x13,
  kReceiveMaximum = 0x21,
  kTopicAliasMaximum = 0x22,
  kMaximumQos = 0x24,  // From this id on, values are one byte, except for the next two.
  kUserProperty = 0x26,
  kMaximumPacketSize = 0x27,
};

std::string TwoBytes(size_t number) { return BigEndianBytes(number, 2); }
std::string LengthPrefixed(std::string_view text) { return TwoBytes(text.size()).append(text); }
uint16_t TakeTwoBytes(ByteReader& in) { return SwapBytes(in.Fixed<uint16_t>()); }
std::string_view TakeLengthPrefixed(ByteReader& in) { return in.Take(TakeTwoBytes(in)); }

std::string VarintPrefixed(std::string_view bytes) {
  std::string length;
  AppendVarint(length, bytes.size());
  return length.append(bytes);
}

// Returns a reader at the value of a CONNACK property. A property's id implies its size.
std::optional<ByteReader> FindProperty(std::string_view properties, Property wanted) {
  for (ByteReader in(properties); !in.rest().empty();) {
    const auto id = in.Fixed<uint8_t>();
    if (id == wanted) return in;
    if (id == kUserProperty) TakeLengthPrefixed(in);  // A user property is two strings.
    if (id == kSessionExpiry || id == kMaximumPacketSize)
      in.Take(4);
    else if (id == kServerKeepAlive || id == kReceiveMaximum || id == kTopicAliasMaximum)
      in.Take(2);
    else if (id >= kMaximumQos && id != kUserProperty)
      in.Take(1);
    else
      TakeLengthPrefixed(in);
  }
  return std::nullopt;
}

// Describes a reason code. The codes 2 to 5 are those of MQTT 3.1.1, and the others of MQTT 5.
std::string DescribeReasonCode(uint8_t code) {
  if (code == 0x85 || code == 2) return "it does not accept the client_id";
  if (code == 0x86 || code == 4) return "the user name or password is wrong";
  if (code == 0x87 || code == 5) return "not authorised; check the user name and password";
  if (code == 0x88 || code == 3) return "it is unavailable";
  if (code == 0x8B) return "it is shutting down";
  if (code == 0x8E) return "another client has the same client_id";
  return Format("reason code {:#x}", code);
}

// Strips the prefix "$share/GROUP/" of a shared subscription.
std::string_view WithoutGroup(std::string_view filter) {
  constexpr std::string_view kShared = "$share/";
  return filter.starts_with(kShared) ? filter.substr(filter.find('/', kShared.size()) + 1) : filter;
}

// Returns whether some topic matches both filters. A plain topic is a valid filter too.
bool Intersect(std::string_view a, std::string_view b) {
  // A leading wildcard does not match the broker's own topics, which start with "$".
  if (a.starts_with('$') != b.starts_with('$')) return false;
  const Strings x = Split(a, '/');
  const Strings y = Split(b, '/');
  const auto [i, j] = std::ranges::mismatch(x, y, [](const std::string& m, const std::string& n) {
    return m != "#" && n != "#" && (m == n || m == "+" || n == "+");
  });
  return (i == x.end() && j == y.end()) || (i != x.end() && *i == "#") ||
         (j != y.end() && *j == "#");
}

}  // namespace

bool IsTopicFilter(std::string_view filter) {
  const Strings levels = Split(filter, '/');
  return !filter.empty() && filter.size() <= UINT16_MAX &&
         std::ranges::all_of(levels, [&](const std::string& level) {
           return level == "+" || (level == "#" && &level == &levels.back()) ||
                  level.find_first_of("+#") == std::string::npos;
         });
}

bool FiltersOverlap(std::string_view a, std::string_view b) {
  return Intersect(WithoutGroup(a), WithoutGroup(b));
}

MqttClient::MqttClient(const MqttOptions& options, Runtime& runtime)
    : options_(options),
      runtime_(runtime),
      keep_alive_ms_(int64_t{options.keep_alive_seconds} * 1000) {
  try {
    while (!Connect()) {
      if (!is_version_5_)
        Fail(kUnavailable, "{} hung up; check whether it needs mqtts://", broker_);
      is_version_5_ = false;
    }
  } catch (const Error& error) {
    if (error.kind() != kCorrupt) throw;
    Fail(kUnavailable, "the server at {} does not speak MQTT", options_.host);
  }
  // Brokers end sessions that stay away for long, or keep none across a restart.
  if (!is_resumed_ && !options_.earlier_topics.empty())
    runtime_.Warn(
        Format("{} has not kept the session, nor any message that waited in it", broker_));
  constexpr int kRetainedOnlyIfNew = 0x10;
  const auto topic_options =
      static_cast<char>(options_.qos | (is_version_5_ ? kRetainedOnlyIfNew : 0));
  Request(kSubscribe, options_.topics, std::string(1, topic_options));
  // Drop the old filters, as a broker may send a message once for each filter that it matches.
  Strings gone = options_.earlier_topics;
  std::erase_if(gone, [&](const std::string& topic) {
    return std::ranges::count(options_.topics, topic) > 0;
  });
  Request(kUnsubscribe, gone, "");
}

// Returns false if the broker rejects the protocol version, or hangs up, which may mean the same.
bool MqttClient::Connect() {
  connection_.emplace("the broker", options_.host, NetworkOptions(options_.network, ""),
                      options_.is_secure);
  const bool has_user = !options_.username.empty();
  const bool has_password = (has_user || is_version_5_) && !options_.password.empty();
  std::string body = LengthPrefixed("MQTT");
  body += static_cast<char>(is_version_5_ ? 5 : 4);
  // The Clean Start flag stays unset, so that the session is resumed.
  constexpr int kRetainedWillAtQos1 = 0x2C;
  body += static_cast<char>((has_user ? 0x80 : 0) | (has_password ? 0x40 : 0) |
                            (options_.will ? kRetainedWillAtQos1 : 0));
  body += TwoBytes(options_.keep_alive_seconds);
  body += PackProperties(char{kSessionExpiry} + BigEndianBytes(UINT32_MAX, 4) +
                         char{kReceiveMaximum} + TwoBytes(UINT16_MAX));
  body += LengthPrefixed(options_.client_id);
  if (const auto& will = options_.will)
    body += PackProperties("") + LengthPrefixed(will->topic) + LengthPrefixed(will->payload);
  if (has_user) body += LengthPrefixed(options_.username);
  if (has_password) body += LengthPrefixed(options_.password);
  Packet answer{};
  try {
    Send(kConnect, body);
    answer = ReadPacket();
  } catch (const Error& error) {
    if (error.kind() != kUnavailable) throw;
    return false;
  }
  if (answer.kind_and_flags != kConnectAck) Fail(kCorrupt, "no CONNACK");
  ByteReader in(answer.body);
  is_resumed_ = (in.Fixed<uint8_t>() & 1) != 0;
  const auto code = in.Fixed<uint8_t>();
  if (is_version_5_ && (code == 0x01 || code == 0x84)) return false;
  if (code != 0) Fail(kDenied, "{} refused the connection: {}", broker_, DescribeReasonCode(code));

  const std::string_view properties = TakeProperties(in);
  if (auto value = FindProperty(properties, kServerKeepAlive)) {
    if (const int64_t seconds = TakeTwoBytes(*value); seconds > 0) keep_alive_ms_ = seconds * 1000;
  }
  if (auto value = FindProperty(properties, kMaximumPacketSize))
    max_packet_bytes_ = SwapBytes(value->Fixed<uint32_t>());
  if (auto value = FindProperty(properties, kSessionExpiry)) {
    if (const uint32_t seconds = SwapBytes(value->Fixed<uint32_t>()); seconds != UINT32_MAX)
      runtime_.Warn(
          Format("{} keeps messages for only {} s while calve is away", broker_, seconds));
  }
  return true;
}

void MqttClient::Request(uint8_t kind, const Strings& topics, const std::string& topic_options) {
  constexpr size_t kMostFilters = 8;  // AWS IoT Core hangs up on more.
  for (auto topic = topics.begin(); topic != topics.end();) {
    const auto id = static_cast<uint16_t>(unanswered_.size() + 1);
    Strings& some = unanswered_[id];
    std::string body = TwoBytes(id) + PackProperties("");
    for (; topic != topics.end() && some.size() < kMostFilters; ++topic) {
      const std::string entry = LengthPrefixed(*topic) + topic_options;
      if (1 + VarintPrefixed(body + entry).size() > max_packet_bytes_) break;
      body += entry;
      some.push_back(*topic);
    }
    if (some.empty())
      Fail(kDenied, "the topic '{}' is too long for {}, which takes {} bytes", *topic, broker_,
           max_packet_bytes_);
    Send(kind | 2, body);
  }
}

void MqttClient::Send(uint8_t kind_and_flags, std::string_view body) {
  connection_->Send(static_cast<char>(kind_and_flags) + VarintPrefixed(body));
  sent_ms_ = runtime_.SteadyMs();
}

MqttClient::Packet MqttClient::ReadPacket() {
  const auto next_byte = [&] { return static_cast<uint8_t>(connection_->Receive(1)[0]); };
  const uint8_t first = next_byte();
  size_t size = 0;
  for (int shift = 0, byte = 0x80; byte >= 0x80; shift += 7) {
    if (shift > 21) Fail(kCorrupt, "{} sent a packet with a wrong size", broker_);
    byte = next_byte();
    size |= static_cast<size_t>(byte & 0x7F) << shift;
  }
  // On a slow link, one message can take longer than the broker waits for a sign of life.
  std::string body;
  while (body.size() < size) {
    if (!body.empty()) KeepAlive();
    body += connection_->Receive(std::min<size_t>(size - body.size(), 4 * kKiB));
  }
  return {first, std::move(body)};
}

std::string MqttClient::PackProperties(std::string_view properties) const {
  return is_version_5_ ? VarintPrefixed(properties) : "";
}

std::string_view MqttClient::TakeProperties(ByteReader& in) const {
  return is_version_5_ ? in.Take(in.Varint()) : "";
}

Strings MqttClient::TakeAnswered(ByteReader& in) {
  auto request = unanswered_.extract(TakeTwoBytes(in));
  TakeProperties(in);
  return request ? std::move(request.mapped()) : Strings{};
}

void MqttClient::CheckSuback(ByteReader in) {
  for (const std::string& topic : TakeAnswered(in)) {
    const auto granted = in.Fixed<uint8_t>();
    if (granted >= 0x80)
      Fail(kDenied, "{} refused the topic '{}': {}", broker_, topic, DescribeReasonCode(granted));
    if (granted < options_.qos)
      runtime_.Warn(Format("the broker gives '{}' only QoS 0, which can lose messages", topic));
  }
}

MqttMessage MqttClient::ReadMessage(int flags, ByteReader in) const {
  constexpr int kRetained = 1;
  constexpr int kResent = 8;
  const int qos = (flags >> 1) & 3;
  if (qos > 1)
    Fail(kUnavailable, "the session at {} has a subscription of QoS 2; use another client_id",
         options_.host);
  MqttMessage message{.topic = std::string(TakeLengthPrefixed(in))};
  if (qos == 1) message.id = TakeTwoBytes(in);
  // Such a message could never be acknowledged, so each new connection would deliver it again.
  if (qos == 1 && message.id == 0) Fail(kCorrupt, "{} sent a message without an id", broker_);
  TakeProperties(in);
  // MQTT 3.1.1 sends retained messages again on each SUBSCRIBE, so those copies are marked.
  // Shared subscriptions never get retained messages, so their filters are matched unstripped.
  const auto matches = [&](const std::string& filter) { return Intersect(filter, message.topic); };
  message.is_copy = !is_version_5_ && is_resumed_ && (flags & (kRetained | kResent)) == kRetained &&
                    std::ranges::any_of(options_.earlier_topics, matches);
  message.payload = in.rest();
  return message;
}

void MqttClient::Handle(const Packet& packet, std::vector<MqttMessage>& messages) {
  ByteReader in(packet.body);
  const int kind = packet.kind_and_flags;  // Only PUBLISH may have flags.
  if ((kind & 0xF0) == kPublish) {
    messages.push_back(ReadMessage(packet.kind_and_flags & 0x0F, in));
  } else if (kind == kSubscribeAck) {
    CheckSuback(in);
  } else if (kind == kUnsubscribeAck) {
    TakeAnswered(in);
    // Version 5 has a code for each filter.
    if (std::ranges::any_of(in.rest(), [](uint8_t code) { return code >= 0x80; })) {
      runtime_.Warn(
          Format("{} refused to drop a removed topic, whose messages still come", broker_));
    }
  } else if (kind == kPublishAck && published_ > 0) {
    TakeTwoBytes(in);
    if (const uint8_t code = in.rest().empty() ? 0 : in.Fixed<uint8_t>(); code >= 0x80)
      runtime_.Warn(
          Format("{} refused a message of calve's: {}", broker_, DescribeReasonCode(code)));
  } else if (kind == kDisconnect) {
    Fail(kUnavailable, "{} ended the connection: {}", broker_,
         DescribeReasonCode(in.rest().empty() ? 0 : in.Fixed<uint8_t>()));
  } else if (kind != kPingResponse) {
    Fail(kCorrupt, "{} sent a packet that a subscriber never gets", broker_);
  }
}

std::vector<MqttMessage> MqttClient::Receive() {
  constexpr size_t kMostMessages = 5000;
  if (failure_) throw Error(*failure_);
  std::vector<MqttMessage> messages;
  int64_t bytes = 0;
  // The wait is long, so that hundreds of idle subscribers use almost no CPU.
  const std::chrono::milliseconds timeout(std::min<int64_t>(keep_alive_ms_ / 8, 750));
  for (auto wait = timeout; bytes < 4 * kMiB && messages.size() < kMostMessages; wait = {}) {
    try {
      if (!connection_->HasData(wait)) break;
      const Packet packet = ReadPacket();
      pinged_ms_.reset();
      bytes += std::ssize(packet.body);
      Handle(packet, messages);
    } catch (const Error& error) {
      // Return the messages that arrived before the failure. The next call throws it.
      if (messages.empty() || error.kind() != kUnavailable) throw;
      failure_ = error;
      break;
    }
  }
  if (pinged_ms_ && runtime_.SteadyMs() - *pinged_ms_ > keep_alive_ms_)
    Fail(kTimeout, "{} has stopped answering", broker_);
  if (messages.empty()) KeepAlive();
  return messages;
}

void MqttClient::Publish(const MqttMessage& message, bool is_retained) {
  constexpr int kRetainedAtQos1 = 3;
  // The ids count down, as those of unanswered subscriptions count up.
  const std::string id = is_retained ? TwoBytes(UINT16_MAX - (published_++ % 1024)) : "";
  Send(kPublish | (is_retained ? kRetainedAtQos1 : 0),
       LengthPrefixed(message.topic) + id + PackProperties("") + message.payload);
}

void MqttClient::KeepAlive() {
  if (runtime_.SteadyMs() - sent_ms_ < keep_alive_ms_ / 2) return;
  Send(kPingRequest, "");
  if (!pinged_ms_) pinged_ms_ = sent_ms_;
}

void MqttClient::Acknowledge(const std::vector<uint16_t>& ids) {
  if (ids.empty()) return KeepAlive();
  std::string packets;
  for (const uint16_t id : ids) packets += std::string{char{kPublishAck}, 2} + TwoBytes(id);
  connection_->Send(packets);
  sent_ms_ = runtime_.SteadyMs();
}

// Closing with unread data would reset the connection, and could lose the last acknowledgements.
void MqttClient::Disconnect() {
  Send(kDisconnect, "");
  keep_alive_ms_ = INT64_MAX;  // No ping may follow DISCONNECT.
  while (connection_->HasData(std::chrono::seconds(1))) {
    CheckInterrupt();
    ReadPacket();
  }
}

}  // namespace calve::net
