#include "format/variant/builder.h"

#include <algorithm>
#include <span>

namespace calve::inline format {
namespace {

constexpr size_t kMostKnownKeys = 100'000;
constexpr size_t kMostShortString = 63;

size_t WidthFor(size_t largest) {
  if (largest > INT32_MAX) Fail(kInvalid, "a variant has more than 2 GiB");
  return std::max<size_t>(1, (std::bit_width(largest) + 7) / 8);
}

void AppendUnsigned(std::string& out, size_t number, size_t width) {
  for (; width > 0; --width, number >>= 8) out += static_cast<char>(number);
}

Variant::Kind KindOf(const Type& type) {
  switch (type.id) {
    case TypeId::kInt:
      return type.length == 1   ? Variant::kInt8
             : type.length == 2 ? Variant::kInt16
                                : Variant::kInt32;
    case TypeId::kLong:
      return Variant::kInt64;
    case TypeId::kFloat:
      return Variant::kFloat;
    case TypeId::kDouble:
      return Variant::kDouble;
    case TypeId::kDate:
      return Variant::kDate;
    case TypeId::kTime:
      return Variant::kTime;
    case TypeId::kTimestamp:
      return Variant::kTimestamp;
    case TypeId::kTimestampTz:
      return Variant::kTimestampTz;
    case TypeId::kTimestampNs:
      return Variant::kTimestampNs;
    case TypeId::kTimestampTzNs:
      return Variant::kTimestampTzNs;
    case TypeId::kUuid:
      return Variant::kUuid;
    default:
      return Variant::kBinary;
  }
}

}  // namespace

void VariantBuilder::AddDecimal(Int128 unscaled, int precision, int scale) {
  const int digits = std::max(precision, scale);
  const int step = digits <= 9 ? 0 : digits <= 18 ? 1 : 2;
  value_ += static_cast<char>((Variant::kDecimal4 + step) << 2);
  value_ += static_cast<char>(scale);
  value_ += BytesOf(unscaled).substr(0, 4 << step);
}

void VariantBuilder::AddString(std::string_view text) {
  if (text.size() > kMostShortString) return AddPrimitive(Variant::kString, text);
  value_ += static_cast<char>((text.size() << 2) | 1);
  value_ += text;
}

void VariantBuilder::AddPrimitive(Variant::Kind kind, std::string_view payload) {
  value_ += static_cast<char>(kind << 2);
  if (kind == Variant::kString || kind == Variant::kBinary)
    AppendUnsigned(value_, payload.size(), 4);
  value_ += payload;
}

void VariantBuilder::Add(const Value& value, const Type& type) {
  if (IsNull(value)) return AddNull();
  if (const auto* flag = std::get_if<bool>(&value)) return AddBoolean(*flag);
  if (const auto* unscaled = std::get_if<Int128>(&value))
    return AddDecimal(*unscaled, type.precision, type.scale);
  if (type.id == TypeId::kString) return AddString(std::get<std::string>(value));
  std::string payload = ToBytes(value, type);
  if (type.id == TypeId::kInt && type.length > 0) payload.resize(type.length);
  AddPrimitive(KindOf(type), payload);
}

void VariantBuilder::Begin() {
  if (open_.size() >= kMostVariantNesting)
    Fail(kInvalid, "a variant is nested more than {} levels deep", kMostVariantNesting);
  open_.push_back(members_.size());
}

void VariantBuilder::Key(std::string_view key) {
  auto known = known_.find(key);
  if (known == known_.end()) known = known_.emplace(key, KnownKey()).first;
  if (std::exchange(known->second.variant, variant_) != variant_) {
    known->second.id = static_cast<uint32_t>(keys_.size());
    keys_.emplace_back(known->first);
  }
  Member(known->second.id, known->first);
}

void VariantBuilder::EndObject() { End(true); }

void VariantBuilder::End(bool is_object) {
  const size_t first = open_.back();
  open_.pop_back();
  std::span<Entry> own = std::span(members_).subspan(first);
  const size_t begin = own.empty() ? value_.size() : own[0].begin;
  for (size_t i = 0; i < own.size(); ++i)
    own[i].end = i + 1 < own.size() ? own[i + 1].begin : value_.size();
  if (is_object) {
    std::ranges::sort(own, [](const Entry& a, const Entry& b) {
      const int order = a.key.compare(b.key);
      return order != 0 ? order < 0 : a.begin > b.begin;
    });
    if (const auto twin = std::ranges::adjacent_find(own, {}, &Entry::key); twin != own.end()) {
      repeated_key_ = twin->key;
      own = own.first(own.size() - std::ranges::unique(own, {}, &Entry::key).size());
    }
  }
  uint32_t highest_id = 0;
  for (const Entry& member : own) highest_id = std::max(highest_id, member.id);
  const size_t offset_width = WidthFor(value_.size() - begin);
  const size_t id_width = is_object ? WidthFor(highest_id) : 0;
  const bool is_large = own.size() > UINT8_MAX;
  const size_t header =
      is_object ? (size_t{is_large} << 4) | ((id_width - 1) << 2) : size_t{is_large} << 2;
  scratch_.assign(1, static_cast<char>(((header | (offset_width - 1)) << 2) | (is_object ? 2 : 3)));
  AppendUnsigned(scratch_, own.size(), is_large ? 4 : 1);
  for (const Entry& member : own) AppendUnsigned(scratch_, member.id, id_width);
  size_t offset = 0;
  AppendUnsigned(scratch_, offset, offset_width);
  for (const Entry& member : own)
    AppendUnsigned(scratch_, offset += member.end - member.begin, offset_width);
  for (const Entry& member : own) scratch_.append(value_, member.begin, member.end - member.begin);
  value_.replace(begin, std::string::npos, scratch_);
  members_.resize(first);
}

std::string_view VariantBuilder::metadata() {
  size_t bytes = 0;
  for (const std::string_view key : keys_) bytes += key.size();
  const size_t width = WidthFor(std::max(bytes, keys_.size()));
  scratch_.assign(1, static_cast<char>(((width - 1) << 6) | 1));
  AppendUnsigned(scratch_, keys_.size(), width);
  size_t offset = 0;
  AppendUnsigned(scratch_, offset, width);
  for (const std::string_view key : keys_) AppendUnsigned(scratch_, offset += key.size(), width);
  for (const std::string_view key : keys_) scratch_ += key;
  return scratch_;
}

void VariantBuilder::Clear() {
  value_.clear();
  members_.clear();
  open_.clear();
  keys_.clear();
  repeated_key_.reset();
  if (known_.size() > kMostKnownKeys) known_.clear();
  ++variant_;
}

}  // namespace calve::inline format
