#pragma once

#include <functional>
#include <string_view>

#include "format/schema/value.h"
#include "parquet/read/footer.h"

namespace calve::parquet {

// Returns the nanoseconds since 1970 for the twelve bytes of an INT96 timestamp.
Int128 NanosOfInt96(std::string_view bytes);

// Reads plain-encoded values, and converts them from the file's type to the column's current type.
class PlainValues {
 public:
  // Fails if the stored type cannot be read as the field's type. With `is_compact`, a decimal that
  // fits is read as 64 bits.
  PlainValues(const StoredColumn& stored, const Field& field, bool is_compact = false);

  // The bytes of a value in an Arrow buffer: 1 for a boolean, and 0 for text and binary.
  int width() const { return width_; }
  // Read is for values of a fixed width, and Next for text and binary.
  void Read(ByteReader& in, int64_t count, char* out) const { read_(in, count, out); }
  std::string_view Next(ByteReader& in) const {
    return in.Take(stored_length_ > 0 ? stored_length_ : in.Fixed<uint32_t>());
  }
  void Skip(ByteReader& in, int64_t count) const;

  // Decodes a bound from the file's statistics. Returns null if it is unusable.
  Value Bound(std::string_view bytes) const;

 private:
  Type type_;
  Physical physical_;
  int stored_length_;
  int width_ = 0;
  std::function<void(ByteReader&, int64_t, char*)> read_;
};

}  // namespace calve::parquet
