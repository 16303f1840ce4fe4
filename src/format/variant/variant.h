#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>

#include "format/schema/value.h"

// Values of the type variant, in Parquet's binary encoding. One is two strings of bytes: its
// *metadata*, a dictionary of the keys that it uses, and its *value*, which refers to keys by their
// id. A Value holds the two *joined*, one after the other, as the spec's bounds do.
//
// This header reads the encoding, and builder.h writes it.
// Nothing is checked in advance: each step fails with kCorrupt if the bytes that it needs are
// wrong.
namespace calve::inline format {

constexpr int kMostVariantNesting = 500;
constexpr std::string_view kNoVariantKeys{"\1\0\0", 3};
constexpr std::string_view kVariantNull{"\0", 1};

// A view of a variant's metadata.
class VariantKeys {
 public:
  // Other bytes may follow the metadata.
  explicit VariantKeys(std::string_view bytes = kNoVariantKeys);

  std::string_view bytes() const { return bytes_; }
  uint32_t size() const { return size_; }
  std::string_view operator[](uint32_t id) const;

 private:
  std::string_view bytes_;
  std::string_view texts_;
  size_t width_;
  uint32_t size_;
};

// A view of a variant's value, or of a value within it.
class Variant {
 public:
  // All but the last two are the encoding's numbers for its primitive types.
  enum Kind : uint8_t {
    kNull,
    kTrue,
    kFalse,
    kInt8,
    kInt16,
    kInt32,
    kInt64,
    kDouble,
    kDecimal4,
    kDecimal8,
    kDecimal16,
    kDate,
    kTimestampTz,
    kTimestamp,
    kFloat,
    kBinary,
    kString,
    kTime,
    kTimestampTzNs,
    kTimestampNs,
    kUuid,
    kObject,
    kArray,
  };

  // Other bytes may follow the value. `keys` must outlive it.
  Variant(const VariantKeys& keys, std::string_view bytes, int depth = 0);

  Kind kind() const { return kind_; }
  bool IsNested() const { return kind_ >= kObject; }
  const VariantKeys& keys() const { return *keys_; }
  std::string_view bytes() const { return bytes_; }

  // The type that holds the value: kLong for any integer, kUnknown for null, and kStruct or kList.
  TypeId type_id() const;
  // The next four are for primitives. The payload of a decimal is its unscaled number.
  std::string_view payload() const { return payload_; }
  int scale() const { return kind_ >= kDecimal4 && kind_ <= kDecimal16 ? bytes_[1] : 0; }
  // Of an integer, decimal, date or time.
  Int128 integer() const;
  std::pair<Value, Type> ToValue() const;

  // The number of an object's members or an array's elements.
  uint32_t size() const { return size_; }
  // Calls visit(key id, value) for each of them. In an array the id is 0.
  template <class Visit>
  void ForEach(const Visit& visit) const {
    size_t total = 0;
    for (uint32_t i = 0; i < size_; ++i) {
      const Variant child = ChildAt(i);
      // Values that share their bytes could stand for any number of values.
      total += child.bytes_.size();
      if (total > payload_.size()) FailOnOverlap();
      visit(IdAt(i), child);
    }
  }
  // Returns nothing unless this is an object with that key.
  std::optional<Variant> Find(std::string_view key) const;

  // Fails unless all of the value can be read, and its texts are UTF-8.
  void Validate() const;
  std::string ToJson() const;
  // Returns bytes that are equal for equal values, however those are encoded.
  std::string Canonical() const;

 private:
  void ReadNested(ByteReader& in, int header);
  uint32_t IdAt(uint32_t i) const;
  Variant ChildAt(uint32_t i) const;
  void AppendJson(std::string& out) const;
  void AppendCanonical(std::string& out) const;
  [[noreturn]] static void FailOnOverlap();

  const VariantKeys* keys_;
  std::string_view bytes_;
  std::string_view payload_;
  const char* ids_ = nullptr;  // The offsets follow them.
  uint32_t size_ = 0;
  int depth_;
  Kind kind_ = kNull;
  uint8_t id_width_ = 0;
  uint8_t offset_width_ = 0;
};

// A view of a joined variant. It cannot be moved, as its value points to its keys.
struct JoinedVariant {
  explicit JoinedVariant(std::string_view bytes)
      : keys(bytes), value(keys, bytes.substr(std::min(keys.bytes().size(), bytes.size()))) {}
  JoinedVariant(const JoinedVariant&) = delete;

  VariantKeys keys;
  Variant value;
};

// Returns the normalized JSON path of RFC 9535, such as $['a']['b'], by which bounds name a field.
std::string NormalizedPath(const Strings& keys);

}  // namespace calve::inline format
