#include "input/csv/chunks.h"

#include <simdjson.h>

#include <algorithm>

#include "base/fail.h"
#include "input/json/json_input.h"

namespace calve::input {
namespace {

constexpr size_t kChunkBytes = 256 * kKiB;
// The last chunk has at least this many bytes, so that it holds the file's last lines.
constexpr size_t kTailBytes = 16 * kKiB;
constexpr size_t kNowhere = std::string::npos;

void BlankOut(std::string& text, size_t begin, size_t end) {
  std::ranges::replace_if(&text[begin], &text[end], std::not_fn(IsLineEnd), ' ');
}

// The position after the quote that closes a field, or kNowhere.
size_t EndOfQuoted(std::string_view text, size_t at, const CsvOptions& options) {
  const std::array<char, 2> specials = {options.quote, options.escape};
  while (true) {
    at = options.escape == 0 ? text.find(options.quote, at)
                             : text.find_first_of(specials.data(), at, 2);
    if (at == kNowhere) return at;
    if (text[at] == options.quote && (at + 1 == text.size() || text[at + 1] != options.quote))
      return at + 1;
    at += 2;
  }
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
      NormalizeCsvText(text, options_, has_more_);
      end = FindEnd(text);
    }
    rest_ = text.substr(end);
    text.resize(end);
    chunk.lines = CountLineEnds(text);
    line_ += chunk.lines;
    return chunk;
  }

 private:
  // Overwrites the header and skipped rows with spaces, so that other lines keep their numbers.
  void LeaveOutLines(std::string& text) const {
    size_t at = 0;
    int64_t line = line_;
    for (; line < first_row_line_ && at < text.size(); ++line, at = NextLine(text, at))
      BlankOut(text, at, NextLine(text, at));
    if (!options_.skip_lines || options_.skip_lines->empty()) return;
    const auto [lowest, highest] = std::ranges::minmax(*options_.skip_lines);
    const bool counts_from_end = lowest < 0 && !has_more_;
    // A quote that stays open for so long is taken for a stray one.
    const bool may_wait = has_more_ && std::ssize(text) <= kMostRowBytes / 2;
    const std::string filler = Format(" \t\r\n{}", delimiter_);
    std::vector<std::pair<size_t, size_t>> filled;
    while (at < text.size() && (line <= highest || counts_from_end)) {
      const std::string_view rest = std::string_view(text).substr(at);
      const size_t size = RowSize(rest, delimiter_, options_, may_wait);
      if (size == kNowhere || (has_more_ && size == rest.size())) return;
      const std::string_view row = rest.substr(0, size);
      if (SkipsRow(row, line, options_)) BlankOut(text, at, at + size);
      const size_t first = counts_from_end ? row.find_first_not_of(filler) : kNowhere;
      if (first != kNowhere && (options_.comment == 0 || row[first] != options_.comment))
        filled.emplace_back(at, at + size);
      line += 1 + CountLineEnds(row);
      at = NextLine(text, at + size);
    }
    if (counts_from_end && line_ > 1 && lowest < -std::ssize(filled)) {
      Fail(kInvalid,
           "{}: skip_lines counts back over only the last {} KiB; give the number of the line "
           "instead of {}",
           name_, kTailBytes / kKiB, lowest);
    }
    for (const int64_t listed : *options_.skip_lines) {
      if (listed >= 0 || listed < -std::ssize(filled)) continue;
      const auto [begin, end] = filled.end()[listed];
      BlankOut(text, begin, end);
    }
  }

  // Returns the end of the first row past kChunkBytes, or kNowhere if more text is needed. Fails at
  // a misplaced quote, which Arrow's parser would accept, changing a value or joining rows.
  size_t FindEnd(std::string_view text) const {
    for (size_t at = 0;;) {
      const size_t quote = options_.quote != 0 ? text.find(options_.quote, at) : kNowhere;
      if (has_more_ && quote > kChunkBytes) {
        const size_t end = FindLineEnd(text.substr(0, quote), std::max(at, kChunkBytes));
        if (end != kNowhere) return end + kTailBytes < text.size() ? NextLine(text, end) : kNowhere;
      }
      if (quote == kNowhere) return has_more_ ? kNowhere : text.size();
      at = quote + 1;
      if (quote > 0 && text[quote - 1] != delimiter_ && !IsLineEnd(text[quote - 1])) continue;
      at = EndOfQuoted(text, at, options_);
      if (has_more_ && at >= text.size()) return kNowhere;
      if (at == kNowhere) Refuse(text, quote, "is never closed");
      const size_t next = at < text.size() && text[at] == ' ' && delimiter_ != ' '
                              ? text.find_first_not_of(' ', at)
                              : at;
      if (next < text.size() && text[next] != delimiter_ && !IsLineEnd(text[next]))
        Refuse(text, quote, "closes before its field ends");
    }
  }

  // The first line end from `at` on that is not escaped, or kNowhere.
  size_t FindLineEnd(std::string_view text, size_t at) const {
    for (;; ++at) {
      at = text.find_first_of("\r\n", at);
      if (at == kNowhere || options_.escape == 0) return at;
      const size_t escapes = at - (text.substr(0, at).find_last_not_of(options_.escape) + 1);
      if (escapes % 2 == 0) return at;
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

char NormalizeCsvText(std::string& text, const CsvOptions& options, bool has_more) {
  constexpr char kUnitSeparator = '\x1F';
  const bool is_long = options.delimiter.size() > 1;
  if (!is_long && options.comment == 0) return options.delimiter[0];
  // The last line may be incomplete, so it is left until a later call has all of it.
  const size_t end = has_more ? text.find_last_of("\r\n") + 1 : text.size();
  std::string simple;
  bool is_quoted = false;
  for (size_t at = 0; at < end; ++at) {
    const bool starts_field = simple.empty() || IsLineEnd(simple.back()) ||
                              !(IsLetter(simple.back()) || IsDigit(simple.back()));
    if (text[at] == options.quote && (is_quoted || starts_field)) is_quoted = !is_quoted;
    if (options.escape != 0 && text[at] == options.escape && at + 1 < end) {
      simple.append(text, at++, 2);
    } else if (!is_quoted && options.comment != 0 && text[at] == options.comment) {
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

size_t RowSize(std::string_view text, char delimiter, const CsvOptions& options, bool has_more) {
  // A delimiter of several bytes has not always been replaced yet.
  const std::string_view spelled =
      options.delimiter.empty() ? std::string_view(&delimiter, 1) : options.delimiter;
  const auto starts_field = [&](size_t at) {
    return at == 0 || text[at - 1] == delimiter || text.substr(0, at).ends_with(spelled);
  };
  const auto is_comment = [&](size_t at) {
    return options.comment != 0 && text[at] == options.comment;
  };
  const auto ends_field = [&](size_t at) {
    for (; at < text.size(); ++at) {
      if (text[at] == delimiter || text.substr(at).starts_with(spelled)) return true;
      if (text[at] != ' ') return IsLineEnd(text[at]) || is_comment(at);
    }
    return true;
  };
  size_t at = 0;
  for (; at < text.size() && !IsLineEnd(text[at]) && !is_comment(at); ++at) {
    if (options.escape != 0 && text[at] == options.escape) {
      ++at;
    } else if (options.quote != 0 && text[at] == options.quote && starts_field(at)) {
      const size_t end = EndOfQuoted(text, at + 1, options);
      if (has_more && end >= text.size()) return kNowhere;
      if (end != kNowhere && ends_field(end)) at = end - 1;
    }
  }
  return std::min(text.find_first_of("\r\n", at), text.size());
}

bool SkipsRow(std::string_view row, int64_t line, const CsvOptions& options) {
  const int64_t last = line + CountLineEnds(row);
  return options.skip_lines && std::ranges::any_of(*options.skip_lines, [&](int64_t listed) {
           return listed >= line && listed <= last;
         });
}

std::function<std::optional<CsvChunk>()> ChunksOf(const storage::SourceFile& file,
                                                  const CsvLayout& layout,
                                                  const CsvOptions& options) {
  return Chunker(file, layout, options);
}

}  // namespace calve::input
