#include "ingest/payload/documents.h"
#include "ingest/payload/json_text.h"

namespace calve::ingest {
namespace {

class JsonPayload : public Payload {
 public:
  explicit JsonPayload(const PayloadContext& context)
      : route_(context.route), documents_(context.route) {}

  bool IsVerbatim(const Fragment& message) const override {
    const char first = message.json[0];
    return route_.path.empty() && (first == '{' || first == '[') && !MayBeChangeEvent(message);
  }

  Fragments Decode(const Fragment& message) override {
    if (message.is_tombstone) return DeletionOf(message, route_, documents_);
    // A byte order mark would be invalid in the middle of a batch.
    std::string_view json = message.json;
    while (json.size() != WithoutByteOrderMark(json).size()) json = WithoutByteOrderMark(json);
    const bool is_json = Trim(json).starts_with('{') || Trim(json).starts_with('[');
    if (!is_json || MayBeChangeEvent(message)) RefuseOtherPayload(message, PayloadKind::kJson);
    if (route_.path.empty()) return {WithRows(message, std::string(json))};
    std::string rows;
    for (const std::string& envelope : ObjectsIn(json)) Pick(envelope, 0, rows);
    return {WithRows(message, std::move(rows))};
  }

 private:
  // Change events are JSON too, and a route for HTTP or MQTT has always taken them as rows.
  bool MayBeChangeEvent(const Fragment& message) const {
    return message.record.partitions > 0 && !route_.payload && route_.path.empty() &&
           message.json.find('{', 1) != std::string::npos &&
           memmem(message.json.data(), message.json.size(), R"("op")", 4) != nullptr;
  }

  // An array on the way stands for each of its items.
  void Pick(std::string_view value, size_t depth, std::string& rows) const {
    const Strings& path = route_.path;
    if (value == "null") return;
    if (value.starts_with('[')) {
      for (const std::string_view item : ItemsOf(value)) Pick(item, depth, rows);
    } else if (!value.starts_with('{')) {
      Fail(kInvalid, "the message has no {} at '{}', where the route's path leads",
           value.empty() ? "field" : "object", Join({path.begin(), path.begin() + depth}, "."));
    } else if (depth == path.size()) {
      rows.append(value).push_back('\n');
    } else {
      Pick(ValueOf(MembersOf(value), path[depth]), depth + 1, rows);
    }
  }

  const RouteConfig& route_;
  Documents documents_;
};

}  // namespace

std::unique_ptr<Payload> MakeJsonPayload(const PayloadContext& context) {
  return std::make_unique<JsonPayload>(context);
}

}  // namespace calve::ingest
