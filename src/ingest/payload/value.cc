#include "base/threads/cache.h"
#include "columns/typing/typing.h"
#include "ingest/payload/documents.h"

namespace calve::ingest {
namespace {

class ValuePayload : public Payload {
 public:
  explicit ValuePayload(const PayloadContext& context) : context_(context) {}

  Fragments Decode(const Fragment& message) override {
    const std::string topic = message.topic.empty() ? "null" : QuoteJson(message.topic);
    if (message.is_tombstone)
      return DeletionOf(message, context_.route, documents_, {{"topic", topic}});
    // Programs in C often send a string's final zero too.
    std::string_view text = WithoutByteOrderMark(message.json);
    text = Trim(text.substr(0, text.find_last_not_of('\0') + 1));
    if (message.json.empty()) return {};
    RefuseOtherPayload(message, PayloadKind::kValue);
    if (!IsPlainText(text) || (text.empty() && Contains(message.json, '\0')))
      Fail(kInvalid, "the message is not UTF-8 text, as a bare value has to be");
    const Type type = Primitive(TypeId::kDouble);
    const Value number = columns::IsCode(text) ? Value() : columns::FitNumber(text, type);
    const int64_t time_ms =
        message.record.time_ms >= 0 ? message.record.time_ms : message.arrived_ms;
    const std::string row =
        Format(R"({{"ts":{},"topic":{},"value":{},"text":{}}})", QuoteInstant(time_ms), topic,
               IsNull(number) ? "null" : NumberText(std::get<double>(number)),
               IsNull(number) ? QuoteJson(text) : "null");
    return {WithRows(message, row, schema_.Get([&] {
      return context_.schemas.Add({FixedColumnsOf(PayloadKind::kValue)});
    }))};
  }

 private:
  const PayloadContext context_;
  Documents documents_{context_.route};
  Lazy<std::string> schema_;
};

}  // namespace

std::unique_ptr<Payload> MakeValuePayload(const PayloadContext& context) {
  return std::make_unique<ValuePayload>(context);
}

}  // namespace calve::ingest
