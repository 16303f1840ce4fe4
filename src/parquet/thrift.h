#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "base/bytes.h"

// Thrift's compact protocol, in which Parquet writes its headers and footers.
namespace calve::parquet {

enum class ThriftType : uint8_t {
  kStop,
  kTrue,
  kFalse,
  kByte,
  kI16,
  kI32,
  kI64,
  kDouble,
  kBinary,
  kList,
  kSet,
  kMap,
  kStruct
};

// Writes one struct. A value's C++ type chooses its Thrift type; a callable writes a struct.
class ThriftWriter {
 public:
  template <class T>
  ThriftWriter& Field(int id, const T& value) {
    if constexpr (std::is_same_v<T, bool>) {
      Header(id, value ? ThriftType::kTrue : ThriftType::kFalse);
    } else {
      Header(id, TypeOf<T>());
      Write(value);
    }
    return *this;
  }

  // Writes a list of item(element) for each element of `range`.
  template <class Range, class Item>
  ThriftWriter& List(int id, const Range& range, const Item& item) {
    Header(id, ThriftType::kList);
    const size_t size = std::size(range);
    const auto type =
        static_cast<size_t>(TypeOf<std::decay_t<decltype(item(*std::begin(range)))>>());
    bytes_ += static_cast<char>((std::min<size_t>(size, 15) << 4) | type);
    if (size >= 15) AppendVarint(bytes_, size);
    for (const auto& element : range) Write(item(element));
    return *this;
  }

  std::string Finish() { return std::move(bytes_ += '\0'); }

 private:
  template <class T>
  static constexpr ThriftType TypeOf() {
    if constexpr (std::is_same_v<T, bool>) return ThriftType::kTrue;
    if constexpr (std::is_same_v<T, int8_t>) return ThriftType::kByte;
    if constexpr (std::is_same_v<T, double>) return ThriftType::kDouble;
    if constexpr (std::is_same_v<T, int64_t>) return ThriftType::kI64;
    if constexpr (std::is_same_v<T, int32_t> || std::is_enum_v<T>) return ThriftType::kI32;
    return std::is_invocable_v<T> ? ThriftType::kStruct : ThriftType::kBinary;
  }

  template <class T>
  void Write(const T& value) {
    if constexpr (std::is_same_v<T, bool>) {
      bytes_ += static_cast<char>(value ? ThriftType::kTrue : ThriftType::kFalse);
    } else if constexpr (TypeOf<T>() == ThriftType::kStruct) {
      const int outer_id = std::exchange(last_id_, 0);
      value();
      bytes_ += '\0';
      last_id_ = outer_id;
    } else if constexpr (std::is_same_v<T, int8_t> || std::is_same_v<T, double>) {
      bytes_ += BytesOf(value);
    } else if constexpr (TypeOf<T>() == ThriftType::kBinary) {
      AppendVarint(bytes_, std::string_view(value).size());
      bytes_ += value;
    } else {
      AppendZigZag(bytes_, static_cast<int64_t>(value));
    }
  }

  void Header(int id, ThriftType type) {
    const int step = id - std::exchange(last_id_, id);
    const bool near = step > 0 && step < 16;
    bytes_ += static_cast<char>((near ? step << 4 : 0) | static_cast<int>(type));
    if (!near) AppendZigZag(bytes_, id);
  }

  std::string bytes_;
  int last_id_ = 0;
};

class ThriftReader : public ByteReader {
 public:
  using ByteReader::ByteReader;

  // Calls read(id, type) for each field. If that returns false, the field's value is skipped.
  template <class Read>
  void Struct(const Read& read) {
    int64_t id = 0;
    for (auto header = Fixed<uint8_t>(); header != 0; header = Fixed<uint8_t>()) {
      id = header >> 4 == 0 ? static_cast<int16_t>(ZigZag()) : id + (header >> 4);
      const auto type = static_cast<ThriftType>(header & 15);
      if (!read(id, type)) Skip(type);
    }
  }

  // Calls read(type) for each item, which it must read.
  template <class Read>
  void List(const Read& read) {
    const auto header = Fixed<uint8_t>();
    for (uint64_t left = header >> 4 == 15 ? Varint() : header >> 4; left > 0; --left)
      read(static_cast<ThriftType>(header & 15));
  }

 private:
  void SkipMembers(ThriftType type) {
    // In a list or map, a boolean takes a byte.
    const auto skip_item = [&](ThriftType item) { Skip(std::max(item, ThriftType::kByte)); };
    if (type == ThriftType::kStruct) return Struct([](int64_t, ThriftType) { return false; });
    if (type != ThriftType::kMap) return List(skip_item);
    uint64_t pairs = Varint();
    for (const int types = pairs > 0 ? Fixed<uint8_t>() : 0; pairs > 0; --pairs) {
      skip_item(static_cast<ThriftType>(types >> 4));
      skip_item(static_cast<ThriftType>(types & 15));
    }
  }

  void Skip(ThriftType type) {
    constexpr int kMostDepth = 16;
    if (type >= ThriftType::kList && type <= ThriftType::kStruct && ++depth_ <= kMostDepth) {
      SkipMembers(type);
      --depth_;
    } else if (type == ThriftType::kBinary) {
      Take(Varint());
    } else if (type == ThriftType::kByte || type == ThriftType::kDouble) {
      Take(type == ThriftType::kByte ? 1 : sizeof(double));
    } else if (type >= ThriftType::kI16 && type <= ThriftType::kI64) {
      Varint();
    } else if (type > ThriftType::kFalse) {
      Fail(kCorrupt, "a page header or the footer does not parse");
    }
  }

  int depth_ = 0;
};

}  // namespace calve::parquet
