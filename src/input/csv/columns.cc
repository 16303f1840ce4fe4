#include <algorithm>

#include "columns/arrow_types.h"
#include "columns/column.h"
#include "columns/column_builder.h"
#include "columns/variant/variants.h"
#include "input/csv/cells.h"
#include "input/short_number.h"

// Surveys and parses a block's cells column by column. Text, short numbers and ISO dates have loops
// of their own, which take a third of the time that cells.cc would. It gets all other cells.
namespace calve::input {
namespace {

using enum TypeId;
using RefuseRow = std::function<void(int64_t row)>;

Value ParseOddCell(Cells cells, int64_t row, const Type& type, const CellStyle& style,
                   const RefuseRow& refuse) {
  const std::string_view text = cells[row];
  if (Trim(text).empty()) return {};
  Value value = type.IsScalar() ? ParseCell(text, type, style) : Value{};
  if (type.IsSpatial()) value = FromText(text, type);
  if (type.id == kVariant) {
    VariantBuilder variant;
    if (columns::AddJson(text, variant)) value = variant.Joined();
  }
  if (IsNull(value)) refuse(row);
  return value;
}

columns::BufferPtr ValidityOf(const Mask& present) {
  const bool has_nulls = !present.empty() && std::memchr(present.data(), 0, present.size());
  return has_nulls ? columns::PackBits(present) : nullptr;
}

Column ParseTexts(Cells cells) {
  const columns::BufferPtr ends = columns::Allocate((std::ssize(cells) + 1) * 4);
  Mask present(cells.size());
  auto* end = ends->mutable_data_as<int32_t>();
  int32_t size = *end++ = 0;
  for (uint8_t* flag = present.data(); const std::string_view cell : cells) {
    *flag++ = uint8_t{!IsNullCell(cell)};
    *end++ = size += static_cast<int32_t>(cell.size());
  }
  constexpr size_t kStep = ShortNumber::kPadding;
  const columns::BufferPtr bytes = columns::Allocate(size + int64_t{kStep});
  for (char* out = bytes->mutable_data_as<char>(); const std::string_view cell : cells) {
    for (size_t at = 0; at < cell.size(); at += kStep) std::memcpy(out + at, &cell[at], kStep);
    out += cell.size();
  }
  return arrow::ArrayData::Make(arrow::utf8(), std::ssize(cells),
                                {ValidityOf(present), ends, arrow::SliceBuffer(bytes, 0, size)});
}

// `parse_usual` sets its second argument, or returns false. `Held` is the type of such a Value.
template <class T, class Held, class ParseUsual>
Column ParseNumbers(Cells cells, const Type& type, const CellStyle& style, const RefuseRow& refuse,
                    const ParseUsual& parse_usual) {
  const columns::BufferPtr values = columns::Allocate(std::ssize(cells) * int64_t{sizeof(T)});
  T* const out = values->mutable_data_as<T>();
  Mask present(cells.size(), 1);
  for (int64_t row = 0; row < std::ssize(cells); ++row) {
    if (parse_usual(cells[row], out[row])) [[likely]]
      continue;
    const Value value =
        cells[row].empty() ? Value() : ParseOddCell(cells, row, type, style, refuse);
    present[row] = uint8_t{!IsNull(value)};
    out[row] = IsNull(value) ? T() : static_cast<T>(std::get<Held>(value));
  }
  return arrow::ArrayData::Make(columns::ToArrow(type), std::ssize(cells),
                                {ValidityOf(present), values});
}

}  // namespace

Column ParseCells(Cells cells, const Type& type, const CellStyle& style, const RefuseRow& refuse) {
  if (type.id == kString) return ParseTexts(cells);
  if (type.id == kLong) {
    return ParseNumbers<int64_t, int64_t>(cells, type, style, refuse,
                                          [](std::string_view cell, int64_t& out) {
                                            ShortNumber number;
                                            const bool is_short = number.Parse(cell);
                                            out = number.digits;
                                            return is_short && number.places == 0;
                                          });
  }
  if (type.id == kDouble) {
    const auto parse = [has_point = style.decimal_mark == '.'](std::string_view cell, double& out) {
      ShortNumber number;
      if (!number.Parse(cell) || (!has_point && number.places > 0)) return false;
      out = number.ToDouble();
      return true;
    };
    return ParseNumbers<double, double>(cells, type, style, refuse, parse);
  }
  if (type.id == kDate && style.date_format.empty()) {
    return ParseNumbers<int32_t, int64_t>(
        cells, type, style, refuse,
        [](std::string_view cell, int32_t& out) { return ParseDay(cell, out); });
  }
  columns::ColumnBuilder builder({.type = type});
  builder.Reserve(std::ssize(cells));
  for (int64_t row = 0; row < std::ssize(cells); ++row) {
    const Value value = ParseOddCell(cells, row, type, style, refuse);
    IsNull(value) ? builder.AddNull() : builder.Add(value);
  }
  return builder.Finish();
}

void CellSurvey::AddAll(Cells cells, const CellStyle& given) {
  const bool has_format = !given.date_format.empty() || !given.timestamp_format.empty();
  // The usual cells are summed up in registers. Those that become examples go to Add.
  int64_t usual = 0;
  int integer_digits = -1;
  bool has_dates = false;
  columns::Digits fractions;
  for (int64_t row = 0; row < std::ssize(cells); ++row) {
    const std::string_view cell = cells[row];
    ShortNumber number;
    int32_t day = 0;
    if (!has_format && first_of_family[kMomentFamily] && ParseDay(cell, day)) {
      has_dates = true;
    } else if (!has_format && first_of_family[kNumberFamily] && number.Parse(cell) &&
               (number.places == 0 || (marks.proofs[kPoint] && given.decimal_mark != ','))) {
      if (number.places == 0) {
        integer_digits = std::max(integer_digits, number.whole);
      } else {
        fractions.whole = std::max(fractions.whole, number.whole);
        fractions.shown_places = std::max(fractions.shown_places, number.places);
        for (int at = number.places; at > fractions.places; --at) {
          if (cell[cell.size() - number.places + at - 1] != '0') fractions.places = at;
        }
      }
    } else {
      if (!IsNullCell(cell)) Add(cell, row, given);
      if (IsText()) break;
      continue;
    }
    ++usual;
  }
  non_texts += usual;
  if (has_dates) values.kinds |= columns::kDates;
  if (integer_digits >= 0) values.kinds |= columns::kLongs;
  values.digits.whole = std::max(values.digits.whole, integer_digits);
  if (fractions.shown_places > 0) numbers[kPoint].kinds |= columns::kFractions;
  numbers[kPoint].digits.Merge(fractions);
}

}  // namespace calve::input
