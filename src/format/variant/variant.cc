#include "format/variant/variant.h"

#include <simdjson.h>

#include <array>

namespace calve::inline format {
namespace {

constexpr int kAnySize = -1;

struct PrimitiveKind {
  TypeId type;
  int bytes;
};

// In the order of Variant::Kind.
constexpr auto kKinds = std::to_array<PrimitiveKind>({
    {TypeId::kUnknown, 0},       {TypeId::kBoolean, 0},       {TypeId::kBoolean, 0},
    {TypeId::kLong, 1},          {TypeId::kLong, 2},          {TypeId::kLong, 4},
    {TypeId::kLong, 8},          {TypeId::kDouble, 8},        {TypeId::kDecimal, 4},
    {TypeId::kDecimal, 8},       {TypeId::kDecimal, 16},      {TypeId::kDate, 4},
    {TypeId::kTimestampTz, 8},   {TypeId::kTimestamp, 8},     {TypeId::kFloat, 4},
    {TypeId::kBinary, kAnySize}, {TypeId::kString, kAnySize}, {TypeId::kTime, 8},
    {TypeId::kTimestampTzNs, 8}, {TypeId::kTimestampNs, 8},   {TypeId::kUuid, 16},
    {TypeId::kStruct, 0},        {TypeId::kList, 0},
});

uint32_t Unsigned(const char* bytes, size_t width) {
  uint32_t number = 0;
  while (width-- > 0) number = (number << 8) | static_cast<uint8_t>(bytes[width]);
  return number;
}

std::string_view Take(ByteReader& in, size_t size) {
  if (size > in.rest().size()) Fail(kCorrupt, "a variant is cut short");
  return in.Take(size);
}

uint32_t TakeUnsigned(ByteReader& in, size_t width) {
  return Unsigned(Take(in, width).data(), width);
}

void CheckUtf8(std::string_view text) {
  if (!simdjson::validate_utf8(text)) Fail(kCorrupt, "a variant has text that is not UTF-8");
}

}  // namespace

VariantKeys::VariantKeys(std::string_view bytes) {
  // The spec's examples leave out the only offset of an empty dictionary.
  if (bytes == kNoVariantKeys.substr(0, 2)) bytes = kNoVariantKeys;
  ByteReader in(bytes);
  const uint32_t header = TakeUnsigned(in, 1);
  if ((header & 15) != 1)
    Fail(kUnsupported, "version {} of the variant encoding is not supported", header & 15);
  width_ = (header >> 6) + 1;
  size_ = TakeUnsigned(in, width_);
  Take(in, size_ * width_);
  texts_ = Take(in, TakeUnsigned(in, width_));
  bytes_ = bytes.substr(0, bytes.size() - in.rest().size());
}

std::string_view VariantKeys::operator[](uint32_t id) const {
  if (id >= size_) Fail(kCorrupt, "a variant has a key that its metadata lacks");
  const char* offsets = &bytes_[1 + ((size_t{id} + 1) * width_)];
  const uint32_t begin = Unsigned(offsets, width_);
  const uint32_t end = Unsigned(offsets + width_, width_);
  if (begin > end || end > texts_.size()) Fail(kCorrupt, "a variant's keys are out of order");
  return texts_.substr(begin, end - begin);
}

Variant::Variant(const VariantKeys& keys, std::string_view bytes, int depth)
    : keys_(&keys), depth_(depth) {
  ByteReader in(bytes);
  const auto first = static_cast<int>(TakeUnsigned(in, 1));
  const int header = first >> 2;
  if ((first & 3) == 0) {
    if (header > kUuid) Fail(kUnsupported, "the variant type number {} is not supported", header);
    kind_ = static_cast<Kind>(header);
    if (type_id() == TypeId::kDecimal && TakeUnsigned(in, 1) > kMostDecimalDigits)
      Fail(kCorrupt, "a variant has a decimal with more than {} places", kMostDecimalDigits);
    const int size = kKinds[kind_].bytes;
    payload_ = Take(in, size == kAnySize ? TakeUnsigned(in, 4) : size);
  } else if ((first & 3) == 1) {
    kind_ = kString;
    payload_ = Take(in, header);
  } else {
    kind_ = (first & 3) == 2 ? kObject : kArray;
    ReadNested(in, header);
  }
  bytes_ = bytes.substr(0, bytes.size() - in.rest().size());
}

void Variant::ReadNested(ByteReader& in, int header) {
  if (depth_ >= kMostVariantNesting)
    Fail(kUnsupported, "a variant is nested more than {} levels deep", kMostVariantNesting);
  offset_width_ = (header & 3) + 1;
  id_width_ = kind_ == kObject ? ((header >> 2) & 3) + 1 : 0;
  const bool is_large = (header & (kind_ == kObject ? 16 : 4)) != 0;
  size_ = TakeUnsigned(in, is_large ? 4 : 1);
  ids_ = Take(in, size_t{size_} * (id_width_ + offset_width_)).data();
  payload_ = Take(in, TakeUnsigned(in, offset_width_));
}

TypeId Variant::type_id() const { return kKinds[kind_].type; }

Int128 Variant::integer() const {
  if (payload_.size() == sizeof(int64_t)) return Load<int64_t>(payload_.data());
  Int128 number = (payload_.back() & 0x80) != 0 ? -1 : 0;
  std::memcpy(&number, payload_.data(), payload_.size());
  return number;
}

std::pair<Value, Type> Variant::ToValue() const {
  if (type_id() == TypeId::kDecimal) return {integer(), Decimal(kMostDecimalDigits, scale())};
  Type type = Primitive(type_id());
  if (kind_ == kTrue || kind_ == kFalse) return {kind_ == kTrue, std::move(type)};
  Value value =
      type.id == TypeId::kLong ? static_cast<int64_t>(integer()) : FromBytes(payload_, type);
  return {std::move(value), std::move(type)};
}

uint32_t Variant::IdAt(uint32_t i) const {
  return Unsigned(ids_ + (size_t{i} * id_width_), id_width_);
}

Variant Variant::ChildAt(uint32_t i) const {
  const size_t offset =
      Unsigned(ids_ + (size_t{size_} * id_width_) + (size_t{i} * offset_width_), offset_width_);
  return {*keys_, payload_.substr(std::min(offset, payload_.size())), depth_ + 1};
}

void Variant::FailOnOverlap() { Fail(kCorrupt, "the parts of a variant overlap"); }

// Java has sorted keys by their UTF-16, so a binary search by bytes could miss one.
std::optional<Variant> Variant::Find(std::string_view key) const {
  for (uint32_t i = 0; kind_ == kObject && i < size_; ++i) {
    if ((*keys_)[IdAt(i)] == key) return ChildAt(i);
  }
  return std::nullopt;
}

void Variant::Validate() const {
  for (uint32_t id = 0; depth_ == 0 && id < keys_->size(); ++id) CheckUtf8((*keys_)[id]);
  if (kind_ == kString) CheckUtf8(payload_);
  if (kind_ == kTime && !InRange(integer(), Primitive(TypeId::kTime)))
    Fail(kCorrupt, "a variant has a time beyond the day");
  if (kind_ == kDecimal16 && !InRange(integer(), Decimal(kMostDecimalDigits, 0)))
    Fail(kCorrupt, "a variant has a decimal of more than {} digits", kMostDecimalDigits);
  ForEach([&](uint32_t id, const Variant& child) {
    if (kind_ == kObject) (*keys_)[id];
    child.Validate();
  });
}

std::string Variant::ToJson() const {
  std::string out;
  AppendJson(out);
  return out;
}

void Variant::AppendJson(std::string& out) const {
  if (!IsNested()) {
    const auto [value, type] = ToValue();
    out += ToJsonText(value, type);
    return;
  }
  out += kind_ == kObject ? '{' : '[';
  const size_t start = out.size();
  ForEach([&](uint32_t id, const Variant& child) {
    if (out.size() > start) out += ',';
    if (kind_ == kObject) out.append(QuoteJson((*keys_)[id])) += ':';
    child.AppendJson(out);
  });
  out += kind_ == kObject ? '}' : ']';
}

std::string Variant::Canonical() const {
  std::string out;
  AppendCanonical(out);
  return out;
}

void Variant::AppendCanonical(std::string& out) const {
  const auto append = [&](std::string_view text) { out.append(BytesOf(text.size())) += text; };
  out += static_cast<char>(type_id());
  if (type_id() == TypeId::kLong || type_id() == TypeId::kDecimal) {
    out.append(BytesOf(integer())) += static_cast<char>(scale());
  } else if (!IsNested()) {
    append(type_id() == TypeId::kBoolean ? bytes_ : payload_);
  } else {
    std::vector<std::pair<std::string_view, Variant>> members;
    ForEach([&](uint32_t id, const Variant& child) {
      members.emplace_back(kind_ == kObject ? (*keys_)[id] : "", child);
    });
    std::ranges::stable_sort(members, {}, [](const auto& member) { return member.first; });
    out += BytesOf(size_);
    for (const auto& [key, child] : members) {
      append(key);
      child.AppendCanonical(out);
    }
  }
}

std::string NormalizedPath(const Strings& keys) {
  constexpr std::string_view kEscaped = "\b\t\n\f\r'\\";
  std::string path = "$";
  for (const std::string& key : keys) {
    path += "['";
    for (const char c : key) {
      const size_t escape = kEscaped.find(c);
      path += escape != std::string_view::npos ? std::string{'\\', "btnfr'\\"[escape]}
              : static_cast<uint8_t>(c) < ' '  ? Format("\\u{:04x}", int{c})
                                               : std::string(1, c);
    }
    path += "']";
  }
  return path;
}

}  // namespace calve::inline format
