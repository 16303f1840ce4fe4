#include "input/csv/block.h"

#include "base/arrow_status.h"
#include "base/fail.h"
#include "input/short_number.h"

namespace calve::input {

arrow::csv::ParseOptions ParseOptionsOf(char delimiter, const CsvOptions& options) {
  return {.delimiter = delimiter,
          .quoting = options.quote != 0,
          .quote_char = options.quote,
          .escaping = options.escape != 0,
          .escape_char = options.escape,
          .newlines_in_values = true};
}

void CheckParsed(const arrow::Status& status, const std::string& file, int64_t line) {
  if (status.ok()) return;
  if (status.IsOutOfMemory()) Fail(kNoSpace, "out of memory");
  Fail(kInvalid, "{}, line {} or soon after: the text cannot be split into fields", file, line);
}

CsvBlock::CsvBlock(CsvChunk& chunk, const std::string& file, const CsvLayout& layout,
                   const CsvOptions& options)
    : chunk_(chunk), file_(file), layout_(layout), options_(options) {
  CheckUtf8(chunk.text, file, chunk.first_line);
  chunk.text.reserve(chunk.text.size() + ShortNumber::kPadding);
  if (options.escape == 0 && !layout.has_space_after_delimiter)
    regular_ = RegularFields::Split(chunk.text, layout.width, layout.delimiter, options.quote);
  if (!regular_) Parse();
  fields_.resize(regular_ ? regular_->rows() : parser_->num_rows());
  Mask is_empty(fields_.size(), 1);
  int64_t count = std::ssize(is_empty);
  for (int column = 0; column < layout_.width && count > 0; ++column) {
    for (size_t index = 0; const std::string_view text : FieldsOf(column)) {
      const bool is_blank = text.empty() || (IsSpace(text[0]) && Trim(text).empty());
      if (!is_blank || IsQuoted(text)) count -= std::exchange(is_empty[index], 0);
      ++index;
    }
  }
  rows_ = std::ssize(is_empty) - count;
  if (count > 0) is_empty_ = std::move(is_empty);
}

std::span<std::string_view> CsvBlock::FieldsOf(int column) const {
  if (regular_) {
    regular_->Get(column, fields_);
    return fields_;
  }
  // As in regular text, a quoted field comes after a quote, and the last is padded.
  parsed_.resize(chunk_.text.size() + 1 + ShortNumber::kPadding);
  char* next = parsed_.data();
  std::string_view* field = fields_.data();
  Check(parser_->VisitColumn(column, [&](const uint8_t* data, uint32_t size, bool is_quoted) {
    *next++ = is_quoted ? options_.quote : layout_.delimiter;
    *field++ = {size > 0 || is_quoted ? next : nullptr, size};
    next = std::copy_n(data, size, next);
    return arrow::Status::OK();
  }));
  return fields_;
}

bool CsvBlock::IsQuoted(std::string_view field) const {
  return field.data() != nullptr && field.data() != chunk_.text.data() &&
         field.data()[-1] == options_.quote;
}

Cells CsvBlock::CellsOf(int column) const {
  const std::span<std::string_view> cells = FieldsOf(column);
  if (is_empty_.empty() && !layout_.has_space_after_delimiter && options_.null_texts.empty())
    return cells;
  for (size_t index = 0, row = 0; index < cells.size(); ++index) {
    if (!is_empty_.empty() && is_empty_[index] != 0) continue;
    std::string_view text = cells[index];
    if (layout_.has_space_after_delimiter && !IsQuoted(text)) Unpad(text);
    cells[row++] = std::ranges::count(options_.null_texts, text) > 0 ? std::string_view() : text;
  }
  return cells.first(rows_);
}

void CsvBlock::Parse() {
  std::string& text = chunk_.text;
  const std::string filler = Format(" \t\r\n{}", layout_.delimiter);
  std::string padded;
  size_t copied = 0;
  std::string fault;
  arrow::csv::ParseOptions options = ParseOptionsOf(layout_.delimiter, options_);
  options.invalid_row_handler = [&](const arrow::csv::InvalidRow& row) {
    using enum arrow::csv::InvalidRowResult;
    const size_t begin = row.text.data() - text.data();
    if (row.text.find_first_not_of(filler) == std::string::npos) return Skip;
    if (options_.pads_with_nulls && row.actual_columns < row.expected_columns) {
      const size_t end = begin + row.text.find_last_not_of("\r\n") + 1;
      padded.append(text, copied, end - copied);
      padded.append(row.expected_columns - row.actual_columns, layout_.delimiter);
      copied = end;
      return Skip;
    }
    if (options_.ignores_errors) return Skip;
    const int64_t line = chunk_.first_line + CountLineEnds(std::string_view(text).substr(0, begin));
    fault = Format(
        "{}, line {}: there {} where the lines above have {}; mend the line, or give read_csv "
        "skip_lines = [{}] to leave it out",
        file_, line,
        row.actual_columns == 1 ? "is 1 field" : Format("are {} fields", row.actual_columns),
        row.expected_columns, line);
    if (row.actual_columns < row.expected_columns) {
      fault += ", or null_padding = true to fill it with nulls";
    } else if (line <= layout_.lines_before_rows + 10) {
      fault += Format(", or skip = {} if it is the header", line - 1);
      if (row.expected_columns == 1 && line == layout_.lines_before_rows + 1)
        fault += ", or delim = '|' if the file has one column";
    }
    fault += options_.SkipCaveat();
    return Error;
  };
  parser_ = std::make_unique<arrow::csv::BlockParser>(options, layout_.width, -1, INT32_MAX);
  uint32_t parsed = 0;
  const arrow::Status status = parser_->ParseFinal(text, &parsed);
  if (!fault.empty()) throw Error(kInvalid, fault);
  CheckParsed(status, file_, chunk_.first_line);
  if (parsed != text.size())
    Fail(kInvalid, "{}, line {}: the row is not complete", file_,
         chunk_.first_line + CountLineEnds(text.substr(0, parsed)));
  if (copied == 0) return;
  text.replace(0, copied, padded);
  Parse();
}

int64_t CsvBlock::LineOf(int64_t row) const {
  if (rows_ == chunk_.lines && IsLineEnd(chunk_.text.back())) return chunk_.first_line + row;
  for (size_t index = 0; index < is_empty_.size() && std::cmp_less_equal(index, row); ++index)
    row += is_empty_[index];
  if (row < found_.row) found_ = {};
  if (row == found_.row) return chunk_.first_line + found_.line_ends;
  const std::string_view text = std::string_view(chunk_.text).substr(found_.begin);
  size_t begin = 0;
  arrow::csv::ParseOptions options = ParseOptionsOf(layout_.delimiter, options_);
  options.invalid_row_handler = [&](const arrow::csv::InvalidRow& skipped) {
    begin = skipped.text.data() + skipped.text.size() - text.data();
    return arrow::csv::InvalidRowResult::Skip;
  };
  const auto parse = [&](int64_t rows) {
    arrow::csv::BlockParser parser(options, layout_.width, -1, static_cast<int32_t>(rows));
    uint32_t parsed = 0;
    CheckParsed(parser.ParseFinal(text.substr(begin), &parsed), file_, chunk_.first_line);
    return parsed;
  };
  if (const int64_t between = row - std::max<int64_t>(found_.row, 0); between > 0)
    begin = parse(between);
  parse(1);  // This passes over any rows that are skipped just before it.
  begin = text.find_first_not_of("\r\n", begin);
  found_ = {row, found_.begin + begin, found_.line_ends + CountLineEnds(text.substr(0, begin))};
  return chunk_.first_line + found_.line_ends;
}

void CsvBlock::Unpad(std::string_view& text) const {
  if (!text.starts_with(' ')) return;
  text = text.size() > 1 ? text.substr(1) : std::string_view();
  if (text.size() >= 2 && text[0] == options_.quote &&
      text.find(options_.quote, 1) == text.size() - 1)
    text = text.substr(1, text.size() - 2);
}

}  // namespace calve::input
