#pragma once

#include "ingest/config/config.h"
#include "ingest/spool/records.h"
#include "ingest/spool/row_schemas.h"

// A payload is the form of a message's bytes. Every payload turns them into JSON rows, with a
// RowSchema if it knows their types, so that templates, rejects and dead letters work alike for
// all.
//
//   json.cc, value.cc   JSON as it is or from an envelope; bare readings
//   documents.h         one value with its schema, from Avro or Kafka Connect's JSON; see also
//                       value_layout.h. avro.cc and debezium.cc make rows of it
//   sparkplug/          Sparkplug B's metrics, and the births that explain them
//
// To add a payload, derive from Payload, add it to PayloadKind and MakePayload, and let
// GuessPayload recognise it if a glance is enough.
namespace calve::ingest {

// Threads may share it.
class Payload {
 public:
  virtual ~Payload() = default;

  // Returns the message's rows, in a fragment for each schema, with `rows` not counted yet. Fails
  // as kInvalid if the message is at fault, and in a retryable way otherwise.
  virtual Fragments Decode(const Fragment& message) = 0;
  // Whether Decode would only copy the message.
  virtual bool IsVerbatim(const Fragment&) const { return false; }

  // These two return what has gathered since their last call: the messages to publish to the
  // broker, and the nodes whose births may explain fragments with an `awaited_node`.
  virtual std::vector<net::MqttMessage> TakeRequests() { return {}; }
  virtual Strings TakeBirths() { return {}; }
};

struct PayloadContext {
  const RouteConfig& route;
  RowSchemas& schemas;
  // The route's directory in the spool. Only the service may change a payload's state there.
  std::string directory;
  bool is_service = false;
};

std::unique_ptr<Payload> MakePayload(const PayloadContext& context);
std::unique_ptr<Payload> MakeJsonPayload(const PayloadContext& context);
std::unique_ptr<Payload> MakeValuePayload(const PayloadContext& context);
std::unique_ptr<Payload> MakeAvroPayload(const PayloadContext& context);
std::unique_ptr<Payload> MakeDebeziumPayload(const PayloadContext& context);
std::unique_ptr<Payload> MakeSparkplugPayload(const PayloadContext& context);

// Returns the columns that all rows of this payload have, if it has such.
Fields FixedColumnsOf(PayloadKind payload);

// Returns the payload that the message plainly is, if any.
std::optional<PayloadKind> GuessPayload(const Fragment& message);
// Fails, and names the setting, if that is another than `own`.
void RefuseOtherPayload(const Fragment& message, PayloadKind own);

// Returns a fragment with these rows, and all else from the message.
Fragment WithRows(const Fragment& message, std::string json, std::string schema = "");
// Whether the bytes are UTF-8 without control characters, other than white space.
bool IsPlainText(std::string_view bytes);
// Returns a JSON string. Bytes that are not UTF-8 get "hex:" and their hex, and so spoil no row.
std::string QuoteText(std::string_view text);
// Returns a time as a JSON string with an offset.
std::string QuoteInstant(int64_t time_ms);

}  // namespace calve::ingest
