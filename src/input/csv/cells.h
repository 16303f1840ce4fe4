#pragma once

#include <array>
#include <functional>
#include <optional>

#include "base/time/spelled_time.h"
#include "columns/column_builder.h"
#include "columns/typing/typing.h"

// What the text of a cell means. That can depend on the others of its column: 1.234 is above a
// thousand beside 20,25, and 01/02/2026 is in February beside 13/02/2026.
namespace calve::input {

// How one column of one file spells its values.
struct CellStyle {
  char decimal_mark = '.';
  DayOrder day_order = DayOrder::kUnknown;
  std::string date_format;
  std::string timestamp_format;
  // The user has asked for this type, so 007 is 7, and a fraction may be rounded to a double.
  bool is_declared = false;
};

// The value in a primitive type, or null if anything would be lost.
Value ParseCell(std::string_view text, const Type& type, const CellStyle& style);
// Adds it to a column of that type. Returns false if it does not fit.
bool AddCell(std::string_view text, const Type& type, const CellStyle& style,
             columns::ColumnBuilder& column);

// For text with no others to go by: only plain numbers and ISO 8601 are more than text.
void AddPlainCell(std::string_view text, columns::Shape& values);
// Whether it could be a number, or also a time or a boolean, in some style.
bool LooksLikeNumber(std::string_view text);
bool LooksLikeData(std::string_view text);
// Whether it is one of the words that people and programs write for null.
bool SaysMissing(std::string_view text);

// A cell to show in a message.
struct Example {
  std::string text;
  int64_t line = 0;  // Or its row in a block, until that is looked up.
};

// Which of two ways a column is to be read in.
struct Evidence {
  std::array<std::optional<Example>, 2> proofs;  // The first cell that reads only this way.
  std::optional<Example> doubt;                  // The first that has a value for each way.
};

// What the cells of a column have been.
struct CellSurvey {
  // With a decimal point, and with a decimal comma. Day first, and month first.
  enum Way { kPoint, kComma, kDayFirst = 0, kMonthFirst = 1 };

  // `given` has the marks and formats that the user has stated, with 0 for no decimal mark.
  void Add(std::string_view text, int64_t row, const CellStyle& given);
  void Merge(CellSurvey later);
  void ForEachExample(const std::function<void(std::optional<Example>&)>& visit);
  // Past this it is plainly a column of text, and further cells need no look.
  bool IsText() const { return texts > 100 || has_codes; }

  columns::Shape values;                  // Those that read the same in every style.
  std::array<columns::Shape, 2> numbers;  // The others, under each decimal mark.
  Evidence marks;
  Evidence days;
  bool has_comma_in_doubt = false;
  std::optional<Example> short_year;
  // Such as (7), 12E3 or 555 123: a number among fractions, and else a code.
  std::optional<Example> odd_number;
  columns::Shape odd_values;
  std::optional<Example> first_text;
  int64_t texts = 0;
  int64_t others = 0;
  int64_t not_finite = 0;         // Of the others.
  bool has_given_format = false;  // Some cell has.
  bool has_codes = false;
  bool has_empty_text = false;

 private:
  bool AddPlainNumber(std::string_view text, int64_t row, const CellStyle& given);
  bool AddNumber(std::string_view text, int64_t row, const CellStyle& given);
  bool AddMoment(std::string_view text, int64_t row);
};

}  // namespace calve::input
