#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "columns/batch.h"
#include "format/schema/value.h"

namespace calve::columns {

// Builds an Arrow column value by value. A nested column has a child builder for each field, and
// a variant one for its metadata and one for its value.
class ColumnBuilder {
 public:
  explicit ColumnBuilder(const Field& field);

  int64_t size() const { return std::ssize(states_); }
  std::vector<ColumnBuilder>& children() { return children_; }

  void Reserve(int64_t rows) {
    states_.reserve(rows);
    values_.resize(std::max<size_t>(values_.size(), (rows * width_) + kSlack));
    if (has_offsets_) offsets_.reserve(rows + 1);
  }

  template <class T>
  void AddNumber(T number) {
    states_.push_back(kPresent);
    std::memcpy(Extend(sizeof number), &number, sizeof number);
  }

  // `is_padded` promises that kSlack bytes can be read from the start of `bytes`, however short.
  void AddBytes(std::string_view bytes, bool is_padded = false) {
    states_.push_back(kPresent);
    char* out = Extend(bytes.size());
    if (is_padded && bytes.size() <= kSlack) {
      std::memcpy(out, bytes.data(), kSlack);
    } else {
      bytes.copy(out, bytes.size());
    }
    if (width_ == 0) offsets_.push_back(static_cast<int32_t>(used_));
  }

  // The value must not be null, and must have the column's primitive type.
  void Add(const Value& value);
  void AddVariant(std::string_view metadata, std::string_view value);
  void AddNull();
  // Ends a struct, list or map whose contents have been added to the children.
  void EndNested();
  // Appends the field's write default (or null) up to `size` rows, or drops the rows after them.
  void Resize(int64_t size);

  // Leaves the builder empty.
  Column Finish();

 private:
  enum State : uint8_t { kNull, kPresent, kDefault };

  static constexpr size_t kSlack = 16;

  char* Extend(size_t bytes) {
    used_ += bytes;
    if (used_ + kSlack > values_.size()) [[unlikely]]
      values_.resize(used_ + (used_ / 4) + kSlack);
    return &values_[used_ - bytes];
  }

  void Grow(int64_t size, State state);

  Type type_;
  ArrowType arrow_type_;
  Column default_;
  int width_;  // It is 0 for variable-length and nested types.
  bool has_offsets_;
  std::vector<uint8_t> states_;
  std::string values_;
  size_t used_ = 0;  // The bytes of `values_` that are in use.
  std::vector<int32_t> offsets_ = {0};
  std::vector<ColumnBuilder> children_;
};

}  // namespace calve::columns
