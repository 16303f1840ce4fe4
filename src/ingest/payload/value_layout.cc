#include "ingest/payload/value_layout.h"

#include <cmath>

#include "base/json.h"
#include "base/time/calendar.h"
#include "format/schema/value.h"
#include "ingest/payload/json_text.h"
#include "input/json/json_input.h"
#include "net/auth/crypto.h"

namespace calve::ingest {
namespace {

using avro::Node;
using enum TypeId;

constexpr size_t kMostDecimalBytes = 4096;
constexpr int kMostScale = 20'000;

struct Temporal {
  TypeId type;
  int64_t ticks_per_second = 0;
};

// By Avro's logical type, or Connect's name without its package. Debezium's timestamps are
// wall-clock times, while Connect's own, which has the logical type too, is an instant.
const std::map<std::string, Temporal, std::less<>> kTemporals = {
    {"date", {kDate}},
    {"time-millis", {kTime, 1000}},
    {"time-micros", {kTime, kMicrosPerSecond}},
    {"timestamp-millis", {kTimestampTz, 1000}},
    {"timestamp-micros", {kTimestampTz, kMicrosPerSecond}},
    {"timestamp-nanos", {kTimestampTzNs, kNanosPerSecond}},
    {"local-timestamp-millis", {kTimestamp, 1000}},
    {"local-timestamp-micros", {kTimestamp, kMicrosPerSecond}},
    {"local-timestamp-nanos", {kTimestampNs, kNanosPerSecond}},
    {"data.Date", {kDate}},
    {"data.Time", {kTime, 1000}},
    {"data.Timestamp", {kTimestampTz, 1000}},
    {"time.Date", {kDate}},
    {"time.Time", {kTime, 1000}},
    {"time.MicroTime", {kTime, kMicrosPerSecond}},
    {"time.NanoTime", {kTime, kNanosPerSecond}},
    {"time.Timestamp", {kTimestamp, 1000}},
    {"time.MicroTimestamp", {kTimestamp, kMicrosPerSecond}},
    {"time.NanoTimestamp", {kTimestampNs, kNanosPerSecond}}};

const std::map<std::string, TypeId, std::less<>> kTypedTexts = {
    {"uuid", kUuid},         {"data.Uuid", kUuid},    {"time.ZonedTimestamp", kTimestampTz},
    {"time.IsoDate", kDate}, {"time.IsoTime", kTime}, {"time.IsoTimestamp", kTimestamp}};

std::string LogicalTypeOf(const avro::Annotations& annotations) {
  const std::string name = GetText(annotations.attributes, "connect.name");
  for (const std::string_view package : {"io.debezium.", "org.apache.kafka.connect."}) {
    if (name.starts_with(package)) return name.substr(package.size());
  }
  return GetText(annotations.attributes, "logicalType");
}

// Debezium sends PostgreSQL's infinities as these numbers.
bool IsInfinite(int64_t ticks, TypeId type) {
  if (type == kDate) return ticks == 2'146'033'979 || ticks == -2'147'472'691;
  return ticks >= 9'223'372'036'825'200'000 || ticks <= -9'223'372'036'832'400'000;
}

// Writes a big-endian two's-complement number of any length, divided by 10^scale.
std::string DecimalText(std::string_view unscaled, int64_t scale) {
  if (unscaled.size() > kMostDecimalBytes || scale < -kMostScale || scale > kMostScale)
    Fail(kInvalid, "a decimal has more than {} bytes or {} places", kMostDecimalBytes, kMostScale);
  constexpr uint64_t kLimb = 1'000'000'000;
  const bool is_negative = !unscaled.empty() && (unscaled[0] & 0x80) != 0;
  std::vector<uint32_t> limbs = {0};
  const auto multiply_and_add = [&](uint64_t factor, uint64_t carry) {
    for (uint32_t& limb : limbs) {
      carry += limb * factor;
      limb = carry % kLimb;
      carry /= kLimb;
    }
    if (carry > 0) limbs.push_back(carry);
  };
  for (const uint8_t byte : unscaled) multiply_and_add(256, is_negative ? 255 - byte : byte);
  multiply_and_add(1, is_negative ? 1 : 0);
  std::string digits = std::to_string(limbs.back());
  for (size_t i = limbs.size() - 1; i-- > 0;) digits += Format("{:09}", limbs[i]);
  if (scale < 0 && digits != "0") digits.append(-scale, '0');
  if (scale > 0) {
    digits.insert(0, std::max<int64_t>(0, scale + 1 - std::ssize(digits)), '0');
    digits.insert(digits.size() - scale, ".");
  }
  return is_negative ? "-" + digits : digits;
}

// Names, nulls and a decimal's zeros take no bytes, so a small message can make a large row.
void CheckSize(const std::string& row) {
  if (std::ssize(row) > input::kMostRowBytes)
    Fail(kInvalid, "the row is longer than {} MiB as JSON", input::kMostRowBytes / kMiB);
}

std::string BytesIn(std::string_view json) {
  const std::string text = Unquote(json);
  std::string bytes = net::FromBase64(text);
  if (net::ToBase64(bytes) != text) Fail(kInvalid, "a field of bytes is not in Base64");
  return bytes;
}

int64_t IntegerIn(std::string_view json) {
  const std::optional<int64_t> number = ParseNumber<int64_t>(json);
  if (!number) Fail(kInvalid, "a field whose schema says integer has another value");
  return *number;
}

// Returns the Avro schema that Confluent's converter would make of a Connect schema.
Json AvroSchemaOf(const Json& connect, int& records) {
  static const Properties kRenamed = {{"int8", "int"},      {"int16", "int"},
                                      {"int32", "int"},     {"int64", "long"},
                                      {"float32", "float"}, {"float64", "double"}};
  const std::string type = connect.at("type");
  Json avro = {{"type", GetText(kRenamed, type, type)}};
  const auto record_of = [&](const Json& fields) {
    Json record = {
        {"type", "record"}, {"name", Format("r{}", ++records)}, {"fields", Json::array()}};
    for (const Json& field : fields)
      record["fields"].push_back(
          {{"name", field.at("field")}, {"type", AvroSchemaOf(field, records)}});
    return record;
  };
  if (type == "struct") {
    avro = record_of(connect.at("fields"));
  } else if (type == "array") {
    avro["items"] = AvroSchemaOf(connect.at("items"), records);
  } else if (type == "map" && connect.at("keys").at("type") == "string") {
    avro["values"] = AvroSchemaOf(connect.at("values"), records);
  } else if (type == "map") {
    Json entry = Json::array({connect.at("keys"), connect.at("values")});
    entry[0]["field"] = "key";
    entry[1]["field"] = "value";
    avro = {{"type", "array"}, {"items", record_of(entry)}};
  }
  for (const std::string key : {"name", "parameters"}) {
    if (const Json* value = Find(connect, key)) avro["connect." + key] = *value;
  }
  return avro;
}

}  // namespace

// A float is written with a double's digits, so that it stays the same number in either column.
std::string NumberText(double number) {
  if (!std::isfinite(number) || std::abs(number) < 1e12) return ToText(number, Primitive(kDouble));
  std::array<char, 32> buffer{};
  return {buffer.data(),
          std::to_chars(buffer.begin(), buffer.end(), number, std::chars_format::scientific).ptr};
}

ValueLayout ValueLayout::OfConnect(const Json& schema) {
  int records = 0;
  return OfAvro(avro::ParseSchema(AvroSchemaOf(schema, records), {}));
}

ValueLayout ValueLayout::OfAvro(const Node& node) {
  ValueLayout layout;
  layout.kind_ = node.kind;
  layout.size_ = node.size;
  for (const Node& child : node.children) layout.children_.push_back(OfAvro(child));
  if (node.kind >= Node::kRecord)
    layout.ChooseNested(node);
  else
    layout.ChooseLeaf(*node.annotations);
  return layout;
}

void ValueLayout::ChooseLeaf(const avro::Annotations& annotations) {
  static const std::array kPlainTypes = {kString, kBoolean, kInt,    kLong,
                                         kFloat,  kDouble,  kBinary, kBinary};
  const std::string logical = LogicalTypeOf(annotations);
  const auto number = [&](const std::string& avro, const std::string& connect) {
    const Properties& all = annotations.attributes;
    return ParseNumber<int>(GetText(all, "connect.parameters." + connect, GetText(all, avro)));
  };
  type_ = Primitive(kPlainTypes.at(kind_));
  if (!annotations.members.empty()) {
    meaning_ = kSymbol;
    type_ = Primitive(kString);
    for (const std::string& symbol : annotations.members) names_.push_back(QuoteJson(symbol));
  } else if (type_.IsInteger() && kTemporals.contains(logical)) {
    meaning_ = kTicks;
    type_ = Primitive(kTemporals.at(logical).type);
    ticks_per_second_ = kTemporals.at(logical).ticks_per_second;
  } else if (kind_ == Node::kBytes && annotations.name == "string") {
    meaning_ = logical.starts_with("time.Iso") ? kUtcText : kText;
    type_ = Primitive(kTypedTexts.contains(logical) ? kTypedTexts.at(logical) : kString);
  } else if (type_.id == kBinary && (logical == "decimal" || logical == "data.Decimal")) {
    meaning_ = kScaled;
    scale_ = number("scale", "scale").value_or(0);
    // Connect's decimal need not have a precision, and its converter then makes one up.
    const int precision =
        number(logical == "decimal" ? "precision" : "", "connect.decimal.precision")
            .value_or(kMostDecimalDigits);
    const bool fits =
        precision > 0 && precision <= kMostDecimalDigits && scale_ >= 0 && scale_ <= precision;
    type_ = fits ? Decimal(precision, scale_) : Primitive(kString);
  } else if (logical == "uuid" && size_ == 16) {
    type_ = Primitive(kUuid);
  }
}

// A union of several types becomes a struct with a field for each, of which one is set.
void ValueLayout::ChooseNested(const Node& node) {
  if (kind_ == Node::kArray || kind_ == Node::kMap) {
    const Type& item = children_[0].type_;
    type_ = kind_ == Node::kArray ? ListOf(item) : MapOf(Primitive(kString), item);
    return;
  }
  Fields fields;
  for (size_t i = 0; i < children_.size(); ++i) {
    const Node& child = node.children[i];
    if (kind_ == Node::kUnion && child.kind == Node::kUnion)
      Fail(kInvalid, "a union holds a union");
    std::string name =
        kind_ == Node::kRecord ? node.annotations->members[i] : child.annotations->name;
    // Records of different namespaces can share a name.
    if (kind_ == Node::kUnion && MatchField(fields, name) != nullptr) name += Format("_{}", i);
    names_.push_back(QuoteJson(name));
    if (kind_ == Node::kRecord || child.kind != Node::kNull)
      fields.push_back({.name = name, .type = children_[i].type_});
  }
  // Parquet has no struct without fields.
  type_ = fields.empty() ? Primitive(kString) : StructOf(fields);
  if (kind_ == Node::kUnion && fields.size() == 1) {
    type_ = fields[0].type;
    names_.clear();
  }
  if (kind_ == Node::kRecord && LogicalTypeOf(*node.annotations) == "data.VariableScaleDecimal") {
    meaning_ = kScaleAndValue;
    type_ = Decimal(kMostDecimalDigits, 10);
  }
}

std::string ValueLayout::TextOf(int64_t number) const {
  if (meaning_ == kPlain) return std::to_string(number);
  if (meaning_ == kSymbol) {
    if (number < 0 || number >= std::ssize(names_))
      Fail(kInvalid, "an enum has no symbol {}", number);
    return names_[number];
  }
  // No column takes these, so the row goes to the rejects.
  if (IsInfinite(number, type_.id)) return number > 0 ? R"("infinity")" : R"("-infinity")";
  if (type_.id == kDate)
    return QuoteJson(InRange(number, type_) ? FormatDate(number) : Format("day {}", number));
  if (type_.id != kTime)
    return QuoteJson(FormatTimestamp(number, ticks_per_second_) + (type_.HasZone() ? "Z" : ""));
  return QuoteJson((number < 0 ? "-" : "") + FormatTimeOfDay(std::abs(number), ticks_per_second_));
}

std::string ValueLayout::TextOf(std::string_view bytes) const {
  if (meaning_ == kScaled) return DecimalText(bytes, scale_);
  if (meaning_ == kUtcText && bytes.ends_with('Z')) bytes.remove_suffix(1);
  return QuoteJson(meaning_ == kPlain ? ToHex(bytes) : bytes);
}

void ValueLayout::ReadAvro(avro::Decoder& in, std::string& out) const {
  CheckSize(out);
  switch (kind_) {
    case Node::kNull:
      out += "null";
      return;
    case Node::kBoolean:
      out += in.Fixed<uint8_t>() != 0 ? "true" : "false";
      return;
    case Node::kInt:
    case Node::kLong:
      out += TextOf(in.ZigZag());
      return;
    case Node::kFloat:
    case Node::kDouble:
      out += NumberText(kind_ == Node::kFloat ? in.Fixed<float>() : in.Fixed<double>());
      return;
    case Node::kBytes:
    case Node::kFixed:
      out += TextOf(in.Take(kind_ == Node::kFixed ? size_ : in.ZigZag()));
      return;
    default:
      ReadAvroItems(in, out);
  }
}

void ValueLayout::ReadAvroItems(avro::Decoder& in, std::string& out) const {
  if (meaning_ == kScaleAndValue) {
    const int64_t scale = in.ZigZag();
    out += DecimalText(in.Take(in.ZigZag()), scale);
    return;
  }
  const auto branch = static_cast<size_t>(kind_ == Node::kUnion ? in.ZigZag() : 0);
  if (kind_ == Node::kUnion) {
    if (branch >= children_.size()) Fail(kInvalid, "a union has no branch {}", branch);
    if (names_.empty() || children_[branch].kind_ == Node::kNull)
      return children_[branch].ReadAvro(in, out);
  }
  out += kind_ == Node::kArray ? '[' : '{';
  if (kind_ == Node::kArray || kind_ == Node::kMap) {
    while (int64_t count = in.BlockCount()) {
      while (count-- > 0) {
        kind_ == Node::kArray ? AddItem(out, "")
                              : AddMember(out, QuoteJson(in.Take(in.ZigZag())), "");
        children_[0].ReadAvro(in, out);
      }
    }
  } else {
    for (size_t i = branch; i < (kind_ == Node::kUnion ? branch + 1 : children_.size()); ++i) {
      AddMember(out, names_[i], "");
      children_[i].ReadAvro(in, out);
    }
  }
  out += kind_ == Node::kArray ? ']' : '}';
}

void ValueLayout::ReadConnect(std::string_view json, std::string& out) const {
  CheckSize(out);
  const bool is_string = json.starts_with('"');
  if (json == "null") {
    out += json;
  } else if (kind_ >= Node::kRecord) {
    ReadConnectItems(json, out);
  } else if (meaning_ == kTicks) {
    out += TextOf(IntegerIn(json));
  } else if (meaning_ == kUtcText) {
    out += TextOf(Unquote(json));
  } else if (kind_ == Node::kBytes && meaning_ != kText && (is_string || meaning_ != kScaled)) {
    out += TextOf(BytesIn(json));
  } else if (type_.IsFloating()) {
    // Java prints a float with a float's digits, and NaN and the infinities in quotes.
    const Value number = FromText(is_string ? Unquote(json) : json, type_);
    out += IsNull(number) ? json : NumberText(std::get<double>(number));
  } else {
    out += json;
  }
}

void ValueLayout::ReadConnectItems(std::string_view json, std::string& out) const {
  if (kind_ == Node::kArray) {
    out += '[';
    for (const std::string_view item : ItemsOf(json)) {
      AddItem(out, "");
      children_[0].ReadConnect(item, out);
    }
    out += ']';
    return;
  }
  Members members;
  if (kind_ == Node::kRecord && json.starts_with('[') && ItemsOf(json).size() == names_.size()) {
    // The entry of a map whose keys are not text.
    for (const std::string_view item : ItemsOf(json))
      members.emplace_back(names_[members.size()], item);
  } else {
    members = MembersOf(json);
  }
  if (meaning_ == kScaleAndValue) {
    out += DecimalText(BytesIn(ValueOf(members, "value")), IntegerIn(ValueOf(members, "scale")));
    return;
  }
  out += '{';
  for (size_t i = 0; const auto& [name, value] : members) {
    AddMember(out, name, "");
    // The members nearly always come in the schema's order.
    if (kind_ == Node::kRecord && (i >= names_.size() || names_[i] != name))
      i = std::ranges::find(names_, QuoteJson(Unquote(name))) - names_.begin();
    if (i < children_.size())
      children_[kind_ == Node::kRecord ? i++ : 0].ReadConnect(value, out);
    else
      out += value;
  }
  out += '}';
}

}  // namespace calve::ingest
