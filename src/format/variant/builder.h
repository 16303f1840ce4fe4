#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "format/variant/variant.h"

namespace calve::inline format {

// Writes one variant at a time, depth first. Before each value within an object comes Key or
// Member, and before each within an array, Item.
class VariantBuilder {
 public:
  void AddNull() { value_ += kVariantNull; }
  void AddBoolean(bool flag) { AddPrimitive(flag ? Variant::kTrue : Variant::kFalse, {}); }
  void AddLong(int64_t number) { AddPrimitive(Variant::kInt64, BytesOf(number)); }
  void AddDouble(double number) { AddPrimitive(Variant::kDouble, BytesOf(number)); }
  void AddDecimal(Int128 unscaled, int precision, int scale);
  void AddString(std::string_view text);
  // Takes a payload as Variant gives it, for any kind but the decimals.
  void AddPrimitive(Variant::Kind kind, std::string_view payload);
  // The value must be of a scalar type. An `int` with a `length` takes only so many bytes.
  void Add(const Value& value, const Type& type);
  // Adds the bytes of a value that goes with the same metadata as this one will.
  void AddEncoded(std::string_view bytes) { value_ += bytes; }

  void Begin();
  void Key(std::string_view key);
  // For a key of some other metadata than metadata(). It must live until the object ends.
  void Member(uint32_t id, std::string_view key) { members_.push_back({key, id, value_.size()}); }
  void Item() { Member(0, {}); }
  // Of two members with the same key, the later stays.
  void EndObject();
  void EndArray() { End(false); }

  std::string_view value() const { return value_; }
  std::string_view metadata();
  std::string Joined() { return std::string(metadata()).append(value_); }
  // A key whose earlier value was dropped, if there was one.
  const std::optional<std::string>& repeated_key() const { return repeated_key_; }
  // Starts the next variant.
  void Clear();

 private:
  struct Entry {
    std::string_view key;
    uint32_t id;
    size_t begin;
    size_t end = 0;
  };
  struct KnownKey {
    int64_t variant = -1;  // The last one that had the key.
    uint32_t id = 0;
  };
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;  // NOLINT(readability-identifier-naming)
  };

  void End(bool is_object);

  std::string value_;
  std::vector<Entry> members_;  // Those of all open objects and arrays.
  std::vector<size_t> open_;    // Where the members of each begin.
  std::vector<std::string_view> keys_;
  std::optional<std::string> repeated_key_;
  // Keys recur from one variant to the next, so their memory is kept.
  std::unordered_map<std::string, KnownKey, Hash, std::equal_to<>> known_;
  int64_t variant_ = 0;
  std::string scratch_;
};

}  // namespace calve::inline format
