#include "ingest/payload/documents.h"

namespace calve::ingest {
namespace {

class AvroPayload : public Payload {
 public:
  explicit AvroPayload(const PayloadContext& context) : context_(context) {}

  Fragments Decode(const Fragment& message) override {
    if (message.is_tombstone) return DeletionOf(message, context_.route, documents_);
    if (!HasSchemaId(message)) {
      if (message.json.empty()) return {};
      RefuseOtherPayload(message, PayloadKind::kAvro);
      Fail(kInvalid, "the message does not start with a schema's id, as Confluent's framing does");
    }
    Document document = documents_.ReadFramed(message);
    const std::optional<ValueLayout>& layout = document.schema->layout;
    if (!layout) return {WithRows(message, std::move(document.json))};
    const bool is_row = layout->type().id == TypeId::kStruct;
    if (is_row && document.json == "null") return DeletionOf(message, context_.route, documents_);
    std::optional<std::string> id = ids_.Find(document.schema->id);
    if (!id) {
      id = context_.schemas.Add(
          {is_row ? document.Columns() : Fields{{.name = "value", .type = layout->type()}}});
      ids_.Put(document.schema->id, *id);
    }
    if (!is_row) document.json = Format(R"({{"value":{}}})", document.json);
    return {WithRows(message, std::move(document.json), *id)};
  }

 private:
  const PayloadContext context_;
  Documents documents_{context_.route};
  LruCache<std::string> ids_{1000};  // Of the RowSchema for each DocumentSchema.
};

}  // namespace

std::unique_ptr<Payload> MakeAvroPayload(const PayloadContext& context) {
  return std::make_unique<AvroPayload>(context);
}

}  // namespace calve::ingest
