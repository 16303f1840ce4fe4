#pragma once

#include <functional>
#include <string_view>

#include "format/schema/value.h"
#include "parquet/read/footer.h"

namespace calve::parquet {

// Since 1970, from the twelve bytes of an INT96 timestamp.
Int128 NanosOfInt96(std::string_view bytes);

// Reads plain values, of whatever type a file has, as those of the column's present type.
class PlainValues {
 public:
  // Fails if the one does not promote to the other.
  PlainValues(const StoredColumn& stored, const Field& field);

  // Of a value in an Arrow buffer, with a byte for a boolean. 0 for text and binary.
  int width() const { return width_; }
  // For values of a fixed width.
  void Read(ByteReader& in, int64_t count, char* out) const { read_(in, count, out); }
  // For text and binary.
  std::string_view Next(ByteReader& in) const {
    return in.Take(stored_length_ > 0 ? stored_length_ : in.Fixed<uint32_t>());
  }
  void Skip(ByteReader& in, int64_t count) const;

  // A bound from the file's statistics, or null if it is unusable.
  Value Bound(std::string_view bytes) const;

 private:
  Type type_;
  Physical physical_;
  int stored_length_;
  int width_ = 0;
  std::function<void(ByteReader&, int64_t, char*)> read_;
};

}  // namespace calve::parquet
