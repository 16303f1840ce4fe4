#include "net/thrift.h"

#include "base/bytes.h"
#include "base/fail.h"

namespace calve::net::thrift {
namespace {

using enum Type;

constexpr int64_t kCallHeader = 0x80010001;
constexpr int kUnknownMethod = 1;
constexpr int kMostDepth = 64;

int WidthOf(Type type) {
  if (type == kBool || type == kByte) return 1;
  if (type == kI16 || type == kI32) return type == kI16 ? 2 : 4;
  return type == kI64 || type == kDouble ? 8 : 0;
}

void Put(const Value& value, std::string& out) {
  out += BigEndianBytes(value.number, WidthOf(value.type));
  if (value.type == kString) out += BigEndianBytes(value.text.size(), 4);
  out += value.text;
  for (const auto& [id, field] : value.fields) {
    out += static_cast<char>(field.type);
    out += BigEndianBytes(id, 2);
    Put(field, out);
  }
  if (value.type == kStruct) out += static_cast<char>(kStop);
  if (value.item_types.empty()) return;
  for (const Type type : value.item_types) out += static_cast<char>(type);
  out += BigEndianBytes(value.items.size() / value.item_types.size(), 4);
  for (const Value& item : value.items) Put(item, out);
}

class Reader {
 public:
  explicit Reader(Connection& connection) : connection_(connection) {}

  uint64_t Unsigned(int width) {
    uint64_t number = 0;
    for (const char byte : Take(width)) number = (number << 8) | static_cast<uint8_t>(byte);
    return number;
  }

  Value Read(Type type, int depth) {
    Value value{.type = type};
    if (WidthOf(type) > 0) {
      value.number = static_cast<int64_t>(Unsigned(WidthOf(type)));
    } else if (type == kString) {
      value.text = Take(Unsigned(4));
    } else if (type < kStruct || type > kList || depth > kMostDepth) {
      FailAsNotThrift();
    } else if (type == kStruct) {
      for (Type field = NextType(); field != kStop; field = NextType()) {
        const auto id = static_cast<int16_t>(Unsigned(2));
        value.fields[id] = Read(field, depth + 1);
      }
    } else {
      value.item_types = {NextType()};
      if (type == kMap) value.item_types.push_back(NextType());
      for (uint64_t left = Unsigned(4); left > 0; --left) {
        for (const Type item : value.item_types) value.items.push_back(Read(item, depth + 1));
      }
    }
    return value;
  }

  [[noreturn]] static void FailAsNotThrift() {
    Fail(kUnsupported,
         "the server does not speak Thrift's plain binary protocol; check its address");
  }

 private:
  Type NextType() { return static_cast<Type>(Unsigned(1)); }

  std::string Take(uint64_t size) {
    if (size > bytes_left_) FailAsNotThrift();
    bytes_left_ -= size;
    return connection_.Receive(size);
  }

  Connection& connection_;
  uint64_t bytes_left_ = 100 * kMiB;  // Thrift's own limit on a message.
};

}  // namespace

const Value& Value::operator[](int16_t id) const {
  static const Value kMissing;
  const auto found = fields.find(id);
  return found == fields.end() ? kMissing : found->second;
}

Properties Value::ToProperties() const {
  Properties properties;
  for (size_t i = 0; i + 1 < items.size(); i += 2) properties[items[i].text] = items[i + 1].text;
  return properties;
}

Value Number(Type type, int64_t number) { return {.type = type, .number = number}; }

Value Text(std::string text) { return {.type = kString, .text = std::move(text)}; }

Value Struct(std::map<int16_t, Value> fields) {
  return {.type = kStruct, .fields = std::move(fields)};
}

Value List(Type type, std::vector<Value> items) {
  return {.type = kList, .items = std::move(items), .item_types = {type}};
}

Value Map(const Properties& properties) {
  Value map{.type = kMap, .item_types = {kString, kString}};
  for (const auto& [key, value] : properties)
    map.items.insert(map.items.end(), {Text(key), Text(value)});
  return map;
}

Value Call(Connection& connection, const std::string& method, const Value& arguments) {
  std::string message;
  for (const Value& part : {Number(kI32, kCallHeader), Text(method), Number(kI32, 0), arguments})
    Put(part, message);
  connection.Send(message);

  Reader in(connection);
  const uint64_t kind = in.Unsigned(4) - kCallHeader;
  if ((kind != 1 && kind != 2) || in.Read(kString, 0).text != method) Reader::FailAsNotThrift();
  in.Unsigned(4);
  Value result = in.Read(kStruct, 0);
  if (kind == 2 && result[2].number == kUnknownMethod)
    Fail(kUnsupported, "the server has no call {}, so it is too old or of another kind", method);
  if (kind == 2)
    Fail(kUnavailable, "the server failed in {} ({})", method, SanitizeForMessage(result[1].text));
  return result;
}

}  // namespace calve::net::thrift
