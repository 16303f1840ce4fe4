#include "ingest/payload/payload.h"

#include <simdjson.h>

#include "base/failure.h"
#include "base/time/calendar.h"
#include "ingest/payload/documents.h"
#include "ingest/payload/json_text.h"
#include "input/column_list.h"

namespace calve::ingest {
namespace {

using enum PayloadKind;

bool IsChangeEvent(std::string_view object) {
  Members members = MembersOf(object);
  if (const std::string_view inner = ValueOf(members, "payload"); inner.starts_with('{'))
    members = MembersOf(inner);
  return ValueOf(members, "op").size() == 3 && ValueOf(members, "source").starts_with('{') &&
         !(ValueOf(members, "before").empty() && ValueOf(members, "after").empty());
}

}  // namespace

std::unique_ptr<Payload> MakePayload(const PayloadContext& context) {
  switch (context.route.payload.value_or(kJson)) {
    case kValue:
      return MakeValuePayload(context);
    case kSparkplug:
      return MakeSparkplugPayload(context);
    case kAvro:
      return MakeAvroPayload(context);
    case kDebezium:
      return MakeDebeziumPayload(context);
    default:
      return MakeJsonPayload(context);
  }
}

Fields FixedColumnsOf(PayloadKind payload) {
  if (payload == kValue)
    return input::ParseColumnList("ts timestamptz, topic string, value double, text string");
  if (payload != kSparkplug) return {};
  return input::ParseColumnList(
      "ts timestamptz, group string, node string, device string, metric string, value double, "
      "text string, type string, quality int, is_historical boolean, is_transient boolean, "
      "message string, alias long, properties string");
}

std::optional<PayloadKind> GuessPayload(const Fragment& message) {
  if (message.topic.starts_with("spBv1.0/")) return kSparkplug;
  if (HasSchemaId(message)) return kAvro;
  const std::string_view text = Trim(WithoutByteOrderMark(message.json));
  if (!text.starts_with('{') && !text.starts_with('[')) {
    const bool is_reading = !text.empty() && !Contains(text, '\n') && IsPlainText(text);
    return is_reading ? std::optional(kValue) : std::nullopt;
  }
  Strings objects;
  if (FailureOf([&] { objects = ObjectsIn(text); }) || objects.empty()) return std::nullopt;
  return IsChangeEvent(objects[0]) ? kDebezium : kJson;
}

void RefuseOtherPayload(const Fragment& message, PayloadKind own) {
  static const std::array kDescriptions = {"JSON", "a bare value", "Sparkplug B",
                                           "in a schema registry's framing",
                                           "a change event of Debezium"};
  const std::optional<PayloadKind> kind = GuessPayload(message);
  if (!kind || kind == own) return;
  if (own == kJson && kind == kDebezium) {
    Fail(kInvalid,
         "the message is a change event of Debezium; set payload: debezium to apply it, or "
         "payload: json to keep it as a row");
  }
  const auto index = static_cast<size_t>(*kind);
  Fail(kInvalid, "the message is {}, but the route's payload is {}; set payload: {}{}",
       kDescriptions[index], kPayloadNames[static_cast<size_t>(own)], kPayloadNames[index],
       kind == kAvro ? " and schema_registry" : "");
}

Fragment WithRows(const Fragment& message, std::string json, std::string schema) {
  return {.tag = message.tag,
          .is_key = message.is_key,
          .checksum = message.checksum,
          .arrived_ms = message.arrived_ms,
          .topic = message.topic,
          .json = std::move(json),
          .schema = std::move(schema),
          .record = message.record,
          .position = message.position,
          .origin = message.origin};
}

bool IsPlainText(std::string_view bytes) {
  return simdjson::validate_utf8(bytes) && std::ranges::none_of(bytes, [](unsigned char c) {
           return c < ' ' && !IsSpace(static_cast<char>(c));
         });
}

std::string QuoteText(std::string_view text) {
  return simdjson::validate_utf8(text) ? QuoteJson(text) : QuoteJson("hex:" + ToHex(text));
}

std::string QuoteInstant(int64_t time_ms) { return '"' + FormatTimestamp(time_ms, 1000) + "Z\""; }

}  // namespace calve::ingest
