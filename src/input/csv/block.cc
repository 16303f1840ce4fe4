#include "input/csv/block.h"

#include <simdjson.h>

#include "base/arrow_status.h"
#include "base/fail.h"
#include "input/json/json_input.h"
#include "input/short_number.h"

namespace calve::input {
namespace {

constexpr size_t kChunkBytes = 256 * kKiB;
// The last chunk has at least this many bytes, so that it holds the file's last lines.
constexpr size_t kTailBytes = 16 * kKiB;
constexpr size_t kNowhere = std::string::npos;

bool IsLineEnd(char c) { return c == '\n' || c == '\r'; }

void BlankOut(std::string& text, size_t begin) {
  while (begin < text.size() && !IsLineEnd(text[begin])) text[begin++] = ' ';
}

class Chunker {
 public:
  Chunker(const storage::SourceFile& file, const CsvLayout& layout, const CsvOptions& options)
      : name_(file.name),
        options_(options),
        delimiter_(layout.delimiter),
        first_row_line_(layout.lines_before_rows + 1),
        read_(ReadCsvText(file, options)) {}

  std::optional<CsvChunk> operator()() {
    CsvChunk chunk{.text = std::exchange(rest_, {}), .first_line = line_};
    std::string& text = chunk.text;
    if (line_ > 1) text.reserve(kChunkBytes + (3 * kTailBytes));
    size_t end = kNowhere;
    for (size_t size = kChunkBytes + (2 * kTailBytes); end == kNowhere; size *= 2) {
      if (has_more_ && text.size() < size) has_more_ = read_(text, size - text.size());
      if (text.empty()) return std::nullopt;
      if (std::ssize(text) > kMostRowBytes + int64_t{kChunkBytes}) {
        Fail(kInvalid,
             "{}, line {} or soon after: a quote is not closed, or a row is longer than {} MiB",
             name_, line_, kMostRowBytes / kMiB);
      }
      LeaveOutLines(text);
      NormalizeCsvText(text, options_);
      end = FindEnd(text);
    }
    rest_ = text.substr(end);
    text.resize(end);
    chunk.lines = CountLineEnds(text);
    line_ += chunk.lines;
    return chunk;
  }

 private:
  // Overwrites the header and skipped lines with spaces, so that other lines keep their numbers.
  void LeaveOutLines(std::string& text) const {
    const std::vector<int64_t> listed = options_.skip_lines.value_or(std::vector<int64_t>());
    const int64_t last =
        std::max(first_row_line_ - 1, listed.empty() ? 0 : std::ranges::max(listed));
    size_t at = 0;
    for (int64_t line = line_; line <= last && at < text.size(); ++line, at = NextLine(text, at)) {
      if (line < first_row_line_ || std::ranges::count(listed, line) > 0) BlankOut(text, at);
    }
    const int64_t first = listed.empty() || has_more_ ? 0 : std::ranges::min(listed);
    const std::string filler = Format(" \t\r\n{}", delimiter_);
    at = text.size();
    for (int64_t line = -1; line >= first && at > 0; --line) {
      at = text.find_last_not_of(filler, at - 1);
      if (at == kNowhere) break;
      at = text.find_last_of("\r\n", at) + 1;
      if (std::ranges::count(listed, line) > 0) BlankOut(text, at);
    }
  }

  // Returns the end of the first row past kChunkBytes, or kNowhere if more text is needed. Fails at
  // a misplaced quote, which Arrow's parser would accept, changing a value or joining rows.
  size_t FindEnd(std::string_view text) const {
    for (size_t at = 0;;) {
      const size_t quote = options_.quote != 0 ? text.find(options_.quote, at) : kNowhere;
      if (has_more_ && quote > kChunkBytes) {
        const size_t end = text.substr(0, quote).find_first_of("\r\n", std::max(at, kChunkBytes));
        if (end != kNowhere) return end + kTailBytes < text.size() ? NextLine(text, end) : kNowhere;
      }
      if (quote == kNowhere) return has_more_ ? kNowhere : text.size();
      at = quote + 1;
      if (quote > 0 && text[quote - 1] != delimiter_ && !IsLineEnd(text[quote - 1])) continue;
      at = EndOfQuoted(text, at);
      if (has_more_ && at >= text.size()) return kNowhere;
      if (at == kNowhere) Refuse(text, quote, "is never closed");
      const size_t next = at < text.size() && text[at] == ' ' && delimiter_ != ' '
                              ? text.find_first_not_of(' ', at)
                              : at;
      if (next < text.size() && text[next] != delimiter_ && !IsLineEnd(text[next]))
        Refuse(text, quote, "closes before its field ends");
    }
  }

  size_t EndOfQuoted(std::string_view text, size_t at) const {
    const std::array<char, 2> specials = {options_.quote, options_.escape};
    while (true) {
      at = options_.escape == 0 ? text.find(options_.quote, at)
                                : text.find_first_of(specials.data(), at, 2);
      if (at == kNowhere) return at;
      if (text[at] == options_.quote && (at + 1 == text.size() || text[at + 1] != options_.quote))
        return at + 1;
      at += 2;
    }
  }

  [[noreturn]] void Refuse(std::string_view text, size_t quote, const char* fault) const {
    Fail(kInvalid,
         "{}, line {}: a quote {}; mend the line, or give read_csv quote = '' if quotes are plain "
         "text in this file, or escape = '\\' if a backslash escapes them",
         name_, line_ + CountLineEnds(text.substr(0, quote)), fault);
  }

  std::string name_;
  CsvOptions options_;
  char delimiter_;
  int64_t first_row_line_;
  storage::ByteStream read_;
  std::string rest_;  // Read, and not yet in a chunk.
  bool has_more_ = true;
  int64_t line_ = 1;
};

}  // namespace

void CheckUtf8(std::string_view text, const std::string& file, int64_t line) {
  if (simdjson::validate_utf8(text)) return;
  if (text.starts_with("PK\3\4")) Fail(kInvalid, "{} is a ZIP or Excel file; save it as CSV", file);
  for (size_t at = 0; simdjson::validate_utf8(text.substr(at, NextLine(text, at) - at)); ++line)
    at = NextLine(text, at);
  Fail(kInvalid,
       "{}, line {}: the text is not UTF-8; give read_csv its encoding, such as encoding = "
       "'cp1252' or 'utf-16'",
       file, line);
}

storage::ByteStream ReadCsvText(const storage::SourceFile& file, const CsvOptions& options) {
  storage::ByteStream bytes = storage::ReadDecompressed(file);
  if (!options.encoding.empty())
    bytes = storage::ToUtf8(std::move(bytes), options.encoding, file.name);
  return [bytes = std::move(bytes), is_first = true](std::string& text, size_t size) mutable {
    const bool has_more = bytes(text, size);
    if (std::exchange(is_first, false))
      text.erase(0, text.size() - WithoutByteOrderMark(text).size());
    return has_more;
  };
}

char NormalizeCsvText(std::string& text, const CsvOptions& options) {
  constexpr char kUnitSeparator = '\x1F';
  const bool is_long = options.delimiter.size() > 1;
  if (!is_long && options.comment == 0) return options.delimiter[0];
  // The last line may be incomplete, so it is left until a later call has all of it.
  const size_t end = text.size() < kChunkBytes ? text.size() : text.find_last_of("\r\n") + 1;
  std::string simple;
  bool is_quoted = false;
  for (size_t at = 0; at < end; ++at) {
    const bool starts_field = simple.empty() || IsLineEnd(simple.back()) ||
                              !(IsLetter(simple.back()) || IsDigit(simple.back()));
    if (text[at] == options.quote && (is_quoted || starts_field)) is_quoted = !is_quoted;
    if (!is_quoted && options.comment != 0 && text[at] == options.comment) {
      if (simple.empty() || IsLineEnd(simple.back())) simple += ' ';
      at = std::min(text.find_first_of("\r\n", at), end) - 1;
    } else if (!is_quoted && is_long &&
               text.compare(at, options.delimiter.size(), options.delimiter) == 0) {
      simple += kUnitSeparator;
      at += options.delimiter.size() - 1;
    } else {
      simple += text[at];
    }
  }
  text.replace(0, end, simple);
  return is_long ? kUnitSeparator : options.delimiter[0];
}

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

int64_t CountLineEnds(std::string_view text) {
  int64_t count = 0;
  // Counts that fit in a byte let the compiler compare many bytes at once.
  constexpr size_t kStep = 240;
  for (size_t at = 0; at < text.size(); at += kStep) {
    uint8_t some = 0;
    for (const char c : text.substr(at, kStep)) some += uint8_t{c == '\n'};
    count += some;
  }
  for (size_t at = text.find('\r'); at != kNowhere; at = text.find('\r', at + 1))
    count += int{text.substr(at + 1, 1) != "\n"};
  return count;
}

size_t NextLine(std::string_view text, size_t at) {
  at = text.find_first_of("\r\n", at);
  return at == kNowhere ? text.size() : at + (text.substr(at, 2) == "\r\n" ? 2 : 1);
}

std::function<std::optional<CsvChunk>()> ChunksOf(const storage::SourceFile& file,
                                                  const CsvLayout& layout,
                                                  const CsvOptions& options) {
  return Chunker(file, layout, options);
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
    if (row.text.find_first_not_of(filler) == kNowhere) return Skip;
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
  if (row + 1 < passed_.rows) passed_ = {};
  if (row >= passed_.rows) {
    arrow::csv::ParseOptions options = ParseOptionsOf(layout_.delimiter, options_);
    options.invalid_row_handler = [](const auto&) { return arrow::csv::InvalidRowResult::Skip; };
    arrow::csv::BlockParser parser(options, layout_.width, -1,
                                   static_cast<int32_t>(row + 1 - passed_.rows));
    std::string_view text = std::string_view(chunk_.text).substr(passed_.bytes);
    uint32_t parsed = 0;
    CheckParsed(parser.ParseFinal(text, &parsed), file_, chunk_.first_line);
    text = text.substr(0, text.substr(0, parsed).find_last_not_of("\r\n") + 1);
    passed_ = {row + 1, passed_.bytes + text.size(), passed_.line_ends + CountLineEnds(text)};
  }
  return chunk_.first_line + passed_.line_ends;
}

void CsvBlock::Unpad(std::string_view& text) const {
  if (!text.starts_with(' ')) return;
  text = text.size() > 1 ? text.substr(1) : std::string_view();
  if (text.size() >= 2 && text[0] == options_.quote &&
      text.find(options_.quote, 1) == text.size() - 1)
    text = text.substr(1, text.size() - 2);
}

}  // namespace calve::input
