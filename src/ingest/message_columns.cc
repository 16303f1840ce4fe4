#include "ingest/message_columns.h"

#include "ingest/payload/json_text.h"
#include "ingest/payload/payload.h"
#include "input/json/row_parser.h"

namespace calve::ingest {
namespace {

std::string JsonTextOrNull(const std::optional<std::string_view>& bytes) {
  return bytes ? QuoteJson(AsText(*bytes)) : "null";
}

std::string ValueFor(const MessageColumn& column, const Fragment& message) {
  using enum MessageColumn::Kind;
  const RecordFields& record = message.record;
  if (column.kind == kTopic) return message.topic.empty() ? "null" : QuoteJson(message.topic);
  if (column.kind == kArrival) return QuoteInstant(message.arrived_ms);
  if (column.kind == kTopicLevel) {
    const std::optional<std::string> level = TopicLevelOf(message, column.level);
    return level ? QuoteJson(*level) : "null";
  }
  if (record.partitions == 0) return "null";
  if (column.kind == kKey) return record.has_key ? JsonTextOrNull(record.key) : "null";
  if (column.kind == kPartition) return std::to_string(record.partition);
  if (column.kind == kOffset) return std::to_string(record.offset);
  if (column.kind == kTimestamp) return record.time_ms < 0 ? "null" : QuoteInstant(record.time_ms);
  if (column.kind == kHeader) return JsonTextOrNull(record.FindHeader(column.header));
  std::string headers = "{";
  for (const auto& [name, value] : record.headers())
    AddMember(headers, JsonTextOrNull(name), JsonTextOrNull(value));
  return headers + "}";
}

// Each member has a comma in front.
std::string MembersFor(const Fragment& message, const RouteConfig& route) {
  std::string members;
  for (const MessageColumn& column : route.message_columns)
    members.append(",")
        .append(QuoteJson(column.name))
        .append(":")
        .append(ValueFor(column, message));
  return members;
}

bool IsComplete(const Fragment& fragment, const RouteConfig& route) {
  return route.message_columns.empty() || fragment.has_message_columns;
}

}  // namespace

Fields MessageColumnTypes(const RouteConfig& route) {
  using enum MessageColumn::Kind;
  const Type text = Primitive(TypeId::kString);
  const std::map<MessageColumn::Kind, Type> types = {{kKey, text},
                                                     {kPartition, Primitive(TypeId::kInt)},
                                                     {kOffset, Primitive(TypeId::kLong)},
                                                     {kTimestamp, Primitive(TypeId::kTimestampTz)},
                                                     {kHeaders, MapOf(text, text)},
                                                     {kTopicLevel, text},
                                                     {kHeader, text}};
  Fields columns;
  for (const MessageColumn& column : route.message_columns) {
    if (types.contains(column.kind))
      columns.push_back({.name = EscapeReserved(column.name), .type = types.at(column.kind)});
  }
  return columns;
}

void AppendWithMessageColumns(const Fragment& fragment, const RouteConfig& route,
                              std::string& out) {
  if (IsComplete(fragment, route)) return out.append(fragment.json).push_back('\n');
  const std::string added = MembersFor(fragment, route);
  const auto add = [&](std::string_view row, const Strings& = {}) {
    row = Trim(row.substr(0, row.size() - 1));
    out.append(row).append(added, row == "{" ? 1 : 0).append("}\n");
  };
  // A checked message of one row needs no parser to find that row's end.
  const std::string_view json = Trim(fragment.json);
  if (fragment.rows == 1 && json.starts_with('{') && json.ends_with('}')) return add(json);
  input::ForEachRowText(json, {}, add);
}

input::JsonInput InputOf(std::span<const Fragment* const> fragments, const RouteConfig& route) {
  // Each part of the input is parsed separately, so small fragments are joined into larger parts.
  constexpr int64_t kPartBytes = 64 * kKiB;
  input::JsonInput input;
  std::string text;
  for (const Fragment* fragment : fragments) {
    const bool is_large = std::ssize(fragment->json) >= kPartBytes && IsComplete(*fragment, route);
    if (!text.empty() && (is_large || std::ssize(text) >= kPartBytes))
      input.AddText(std::exchange(text, {}));
    is_large ? input.AddView(fragment->json) : AppendWithMessageColumns(*fragment, route, text);
  }
  input.AddText(std::move(text));
  return input;
}

void CheckMessageColumns(const Fragment& fragment, const RouteConfig& route) {
  if (fragment.rows <= 1) return;
  int64_t bytes = 0;
  // The time of arrival is short, whatever the sender does.
  for (const MessageColumn& column : route.message_columns)
    bytes += column.kind == MessageColumn::kArrival ? 0 : std::ssize(ValueFor(column, fragment));
  if (fragment.rows * bytes > input::kMostRowBytes)
    Fail(kInvalid, "the message's columns in each row would add more than {} MiB",
         input::kMostRowBytes / kMiB);
}

std::optional<std::string> TopicLevelOf(const Fragment& message, size_t level) {
  Strings levels = Split(message.topic, message.record.partitions > 0 ? '.' : '/');
  if (message.topic.empty() || level >= levels.size()) return std::nullopt;
  return std::move(levels[level]);
}

std::string AsText(std::string_view bytes) {
  return IsPlainText(bytes) && !bytes.starts_with("hex:") ? std::string(bytes)
                                                          : "hex:" + ToHex(bytes);
}

}  // namespace calve::ingest
