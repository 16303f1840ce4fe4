#pragma once

#include <array>
#include <functional>
#include <optional>
#include <span>

#include "base/time/spelled_time.h"
#include "columns/typing/typing.h"

// Interprets the text of cells. A cell's meaning can depend on the rest of its column: 1.234 is
// above a thousand beside 20,25, and 01/02/2026 is in February beside 13/02/2026.
namespace calve::input {

// The cells of one column in a block. ShortNumber::kPadding bytes can be read from the start of
// each.
using Cells = std::span<const std::string_view>;
inline bool IsNullCell(std::string_view cell) { return cell.data() == nullptr; }

// How one column of one file spells its values.
struct CellStyle {
  char decimal_mark = '.';
  DayOrder day_order = DayOrder::kUnknown;
  std::string date_format;
  std::string timestamp_format;
  // The user has asked for this type, so 007 is 7, and a fraction may be rounded to a double.
  bool is_declared = false;
};

// Parses a cell as a primitive type. Returns null if anything would be lost.
Value ParseCell(std::string_view text, const Type& type, const CellStyle& style);
// Parses cells as a column of any type. One that does not fit becomes null, and is given to
// `refuse`.
Column ParseCells(Cells cells, const Type& type, const CellStyle& style,
                  const std::function<void(int64_t row)>& refuse);

// Adds a text that has no style to `values`. Only plain numbers, booleans and ISO 8601 get a type.
void AddPlainCell(std::string_view text, columns::Shape& values);
// Whether the text is a number in some style. LooksLikeData also accepts times and booleans.
bool LooksLikeNumber(std::string_view text);
bool LooksLikeData(std::string_view text);
// Whether the text is a common word for null, such as "N/A".
bool SaysMissing(std::string_view text);
bool IsNotFinite(std::string_view text);

// No type but text holds values of two families.
enum Family { kNumberFamily, kMomentFamily, kBooleanFamily };
constexpr std::array<columns::Kinds, 3> kFamilies = {columns::kNumbers, columns::kMoments,
                                                     columns::kBooleans};

// A cell to show in a message.
struct Example {
  std::string text;
  int64_t line = 0;  // While a block is being surveyed, the row in that block instead.
  size_t file = 0;   // Its position among the files that are read together.
};

// The cells that decide which of two ways (see CellSurvey::Way) a column is read in.
struct StyleExamples {
  // For each way, the first cell that can be read only that way.
  std::array<std::optional<Example>, 2> proofs;
  // The first cell that has a different value each way.
  std::optional<Example> ambiguous;
};

// A summary of the cells of one column, from which its type and style are chosen.
struct CellSurvey {
  // The two ways to read a number, and the two ways to read a date. They serve as array indexes.
  enum Way { kPoint, kComma, kDayFirst = 0, kMonthFirst = 1 };

  // `given` has the marks and formats that the user has stated, with 0 for no decimal mark.
  void Add(std::string_view text, int64_t row, const CellStyle& given);
  // Does what Add would for each cell, until the column is plainly text.
  void AddAll(Cells cells, const CellStyle& given);
  void Merge(CellSurvey later);
  std::array<std::optional<Example>*, 13> Examples();
  // Whether the column is plainly text, so that further cells need not be surveyed.
  bool IsText() const { return texts > 100 || has_codes; }
  columns::Kinds Kinds() const {
    return values.kinds | numbers[kPoint].kinds | numbers[kComma].kinds;
  }

  columns::Shape values;                  // Cells that read the same in every style.
  std::array<columns::Shape, 2> numbers;  // Other numbers, read with each decimal mark.
  StyleExamples marks;
  StyleExamples days;
  bool has_ambiguous_comma = false;
  std::optional<Example> short_year;
  // The first cell such as (7), 12E3 or 555 123: a number if the column has fractions, else a code.
  std::optional<Example> possible_code;
  columns::Shape possible_code_values;
  std::optional<Example> first_text;
  std::array<std::optional<Example>, kFamilies.size()> first_of_family;
  std::optional<Example> first_not_finite;  // Not in a family, as it may also mean null.
  int64_t texts = 0;
  int64_t non_texts = 0;
  bool has_given_format = false;  // Whether any cell matches the user's date or timestamp format.
  bool has_codes = false;
  bool has_empty_text = false;

 private:
  bool AddPlainNumber(std::string_view text, int64_t row, const CellStyle& given);
  bool AddNumber(std::string_view text, int64_t row, const CellStyle& given);
  bool AddMoment(std::string_view text, int64_t row);
};

}  // namespace calve::input
