#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace calve::input {

// The fields of regular CSV text: each row has the same number of fields and ends in LF or CR LF,
// and quotes only enclose whole fields. Most text is like that, and is split here in a fifth of the
// time that Arrow's parser takes.
class RegularFields {
 public:
  // Returns nothing if the text is not regular. A `quote` of 0 is none. The text must outlive this.
  static std::optional<RegularFields> Split(std::string_view text, int width, char delimiter,
                                            char quote);

  int64_t rows() const { return rows_; }
  // Gives a column's field in each row, without quotes. An empty one without quotes has no data().
  void Get(int column, std::span<std::string_view> fields) const;

 private:
  // Marks the start of a quoted field, so that Get need not fetch the text.
  static constexpr uint32_t kQuoted = uint32_t{1} << 31;

  std::string_view text_;
  int width_ = 0;
  int64_t rows_ = 0;
  // Where each field starts, row by row, and then the end of the text.
  std::unique_ptr<uint32_t[]> starts_;
};

}  // namespace calve::input
