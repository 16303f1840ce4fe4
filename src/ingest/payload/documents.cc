#include "ingest/payload/documents.h"

#include "base/failure.h"
#include "base/json.h"
#include "ingest/payload/json_text.h"
#include "net/auth/crypto.h"

namespace calve::ingest {
namespace {

constexpr std::string_view kValueHeader = "__value_schema_id";
constexpr std::string_view kKeyHeader = "__key_schema_id";
// Or each of a flood of such messages would cost a request.
constexpr int64_t kMissingMs = 30'000;

struct Framed {
  std::string id;
  std::string_view bytes;
};

// Confluent's serializers put 0 and a number, or 1 and a GUID, before the bytes or in a header.
std::optional<Framed> Unframe(std::string_view bytes, std::optional<std::string_view> header) {
  const std::string_view prefix = header.value_or(bytes);
  if (prefix.size() >= 5 && prefix[0] == 0) {
    const auto id = static_cast<int32_t>(LoadBigEndian(prefix.substr(1, 4)));
    return Framed{std::to_string(id), bytes.substr(header ? 0 : 5)};
  }
  if (prefix.size() >= 17 && prefix[0] == 1)
    return Framed{FormatUuid(prefix.substr(1, 16)), bytes.substr(header ? 0 : 17)};
  return std::nullopt;
}

// Runs `work`, and blames the message for whatever is wrong with what it reads.
template <class Work>
auto Reading(std::string_view what, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    if (error.retryable() || error.kind() == kInterrupted) throw;
    Fail(kInvalid, "cannot read {}: {}", what, error.what());
  } catch (const Json::exception& error) {
    Fail(kInvalid, "cannot read {}: {}", what, ParseFault(error));
  }
}

// Returns the text without white space, if it is one JSON value of any kind.
std::optional<std::string> AsJsonValue(std::string_view text) {
  Strings objects;
  if (FailureOf([&] { objects = ObjectsIn(Format(R"({{"":{}}})", text)); })) return std::nullopt;
  const Members members = MembersOf(objects[0]);
  if (objects.size() != 1 || members.size() != 1) return std::nullopt;
  return std::string(members[0].second);
}

}  // namespace

Fields Document::Columns(std::string_view member) const {
  if (!schema || !schema->layout) return {};
  const Type* type = &schema->layout->type();
  if (!member.empty()) {
    const Field* field = MatchField(type->fields, member);
    if (field == nullptr) return {};
    type = &field->type;
  }
  Fields columns = type->id == TypeId::kStruct ? type->fields : Fields();
  for (Field& column : columns) column.name = EscapeReserved(column.name);
  return columns;
}

Documents::Documents(const RouteConfig& route) : route_(route) {
  if (route.schema_registry)
    registry_.emplace(*route.schema_registry, route.catalog.environment.runtime);
}

Documents::SchemaPtr Documents::Fetch(const std::string& id) {
  if (const std::optional<SchemaPtr> known = schemas_.Find(id)) return *known;
  if (!registry_) Fail(kInvalid, "it is in a registry, but the route has no schema_registry");
  const int64_t now_ms = route_.catalog.environment.runtime->SteadyMs();
  if (const auto missing = missing_.Find(id); missing && now_ms - missing->first < kMissingMs)
    throw Error(kInvalid, missing->second);
  try {
    const net::RegisteredSchema found = registry_->Fetch(id);
    DocumentSchema schema{.id = id};
    if (found.type == "AVRO") {
      std::vector<Json> referenced;
      for (const std::string& text : found.references) referenced.push_back(ParseJson(text));
      const avro::Node node = avro::ParseSchema(ParseJson(found.text), referenced);
      schema.layout = ValueLayout::OfAvro(node);
      schema.is_raw_bytes = node.kind == avro::Node::kBytes && node.annotations->name == "bytes";
    } else if (found.type != "JSON") {
      Fail(kInvalid, "it is of the type {}, and calve reads Avro and JSON", found.type);
    }
    const SchemaPtr shared = std::make_shared<DocumentSchema>(std::move(schema));
    schemas_.Put(id, shared);
    return shared;
  } catch (const Error& error) {
    if (error.kind() == kInvalid || error.kind() == kCorrupt)
      missing_.Put(id, {now_ms, error.what()});
    throw;
  }
}

Document Documents::Decode(const std::string& id, std::string_view bytes) {
  Document document{.schema = Reading("schema " + id, [&] { return Fetch(id); })};
  Reading("the message with schema " + id, [&] {
    if (!document.schema->layout) {
      const std::optional<std::string> json = AsJsonValue(bytes);
      if (!json) Fail(kInvalid, "it is not JSON");
      document.json = *json;
      return;
    }
    // The serializers leave out the size of a value that is only bytes.
    avro::Encoder sized;
    if (document.schema->is_raw_bytes) sized.Bytes(bytes);
    avro::Decoder in(document.schema->is_raw_bytes ? sized.bytes : bytes);
    document.schema->layout->ReadAvro(in, document.json);
    if (!in.rest().empty()) Fail(kInvalid, "{} bytes are left over", in.rest().size());
  });
  return document;
}

Document Documents::Unwrap(std::string object) {
  const Members members = object.starts_with('{') ? MembersOf(object) : Members();
  const std::string schema(ValueOf(members, "schema"));
  const std::string_view payload = ValueOf(members, "payload");
  if (members.size() != 2 || payload.empty() || !(schema.starts_with('{') || schema == "null"))
    return {std::move(object)};
  if (schema == "null") return {std::string(payload)};
  return Reading("the message by its own schema", [&] {
    Document document{.schema = schemas_.Find(schema).value_or(nullptr)};
    if (!document.schema) {
      document.schema = std::make_shared<DocumentSchema>(net::Sha256(schema),
                                                         ValueLayout::OfConnect(ParseJson(schema)));
      schemas_.Put(schema, document.schema);
    }
    document.schema->layout->ReadConnect(payload, document.json);
    return document;
  });
}

Document Documents::ReadFramed(const Fragment& message) {
  const Framed framed = Unframe(message.json, message.record.FindHeader(kValueHeader)).value();
  return Decode(framed.id, framed.bytes);
}

std::vector<Document> Documents::ReadValues(const Fragment& message) {
  if (HasSchemaId(message)) return {ReadFramed(message)};
  std::vector<Document> documents;
  for (std::string& object : ObjectsIn(message.json))
    documents.push_back(Unwrap(std::move(object)));
  return documents;
}

std::optional<Document> Documents::ReadKey(const Fragment& message) {
  const RecordFields& record = message.record;
  if (!record.has_key) return std::nullopt;
  const std::optional<Framed> framed = Unframe(record.key, record.FindHeader(kKeyHeader));
  if (framed && registry_) return Decode(framed->id, framed->bytes);
  if (!IsPlainText(record.key))
    Fail(kInvalid,
         "the record's key is neither text nor in the framing of the route's schema_registry");
  return Unwrap(AsJsonValue(record.key).value_or(QuoteJson(record.key)));
}

bool HasSchemaId(const Fragment& message) {
  return Unframe(message.json, message.record.FindHeader(kValueHeader)).has_value();
}

Fragments DeletionOf(const Fragment& message, const RouteConfig& route, Documents& documents,
                     const Properties& known) {
  if (route.append.key.columns.empty()) return {};
  std::string row = Format("{{{}:true", QuoteJson(table::kDeletedColumn));
  Strings missing;
  for (const std::string& name : route.append.key.columns) {
    if (route.HasMessageColumn(name)) continue;
    if (known.contains(Lower(name)))
      AddMember(row, QuoteJson(name), known.at(Lower(name)));
    else
      missing.push_back(name);
  }
  const std::optional<Document> key = missing.empty() ? std::nullopt : documents.ReadKey(message);
  // On MQTT, an empty message may only be meant to clear a retained one.
  if (!missing.empty() && message.record.partitions == 0) return {};
  for (const std::string& name : missing) {
    std::string_view value;
    if (key && key->json.starts_with('{')) {
      for (const auto& [own, member] : MembersOf(key->json)) {
        if (EqualsIgnoringCase(Unquote(own), name)) value = member;
      }
    } else if (key && missing.size() == 1) {
      value = key->json;
    }
    if (value.empty())
      Fail(kInvalid, "the record is a tombstone, but its key has no value for the key column '{}'",
           name);
    AddMember(row, QuoteJson(name), value);
  }
  return {WithRows(message, row + "}")};
}

}  // namespace calve::ingest
