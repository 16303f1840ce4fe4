#include "base/text.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>

#include "base/fail.h"

namespace calve::inline base {
namespace {

// Bytes that are not UTF-8 travel as lone surrogates, which no valid text holds.
constexpr char32_t kRawByte = 0xDC00;

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::u32string ToCodePoints(std::string_view utf8) {
  std::u32string code_points;
  while (!utf8.empty()) {
    utf8proc_int32_t code_point = 0;
    const auto* bytes = reinterpret_cast<const uint8_t*>(utf8.data());
    const auto size = utf8proc_iterate(bytes, std::ssize(utf8), &code_point);
    code_points += static_cast<char32_t>(size > 0 ? code_point : kRawByte + bytes[0]);
    utf8.remove_prefix(size > 0 ? size : 1);
  }
  return code_points;
}

std::string FromCodePoints(std::u32string_view code_points) {
  std::string utf8;
  for (const char32_t code_point : code_points) {
    if ((code_point & ~0xFFU) == kRawByte) {
      utf8 += static_cast<char>(code_point);
      continue;
    }
    std::array<uint8_t, 4> bytes{};
    const auto size = utf8proc_encode_char(static_cast<int32_t>(code_point), bytes.data());
    utf8.append(bytes.begin(), bytes.begin() + size);
  }
  return utf8;
}

std::string_view FirstCodePoints(std::string_view utf8, size_t count) {
  size_t end = 0;
  while (end < utf8.size() && (IsUtf8Continuation(utf8[end]) || count-- > 0)) ++end;
  return utf8.substr(0, end);
}

size_t DisplayWidth(std::string_view utf8) {
  size_t width = 0;
  for (const char32_t c : ToCodePoints(utf8)) width += utf8proc_charwidth(static_cast<int32_t>(c));
  return width;
}

std::string Lower(std::string_view text) {
  std::u32string code_points = ToCodePoints(text);
  for (char32_t& c : code_points) c = utf8proc_tolower(static_cast<int32_t>(c));
  return FromCodePoints(code_points);
}

bool EqualsIgnoringCase(std::string_view a, std::string_view b) { return Lower(a) == Lower(b); }

std::string_view Trim(std::string_view text) {
  while (!text.empty() && IsSpace(text.front())) text.remove_prefix(1);
  while (!text.empty() && IsSpace(text.back())) text.remove_suffix(1);
  return text;
}

std::string_view WithoutByteOrderMark(std::string_view text) {
  return text.starts_with("\xEF\xBB\xBF") ? text.substr(3) : text;
}

Strings Split(std::string_view text, char separator) {
  Strings parts;
  for (size_t end = 0; end != std::string_view::npos; text.remove_prefix(end + 1)) {
    end = text.find(separator);
    parts.emplace_back(text.substr(0, end));
  }
  return parts;
}

std::string Join(const Strings& parts, std::string_view separator) {
  std::string text;
  for (size_t i = 0; i < parts.size(); ++i) text.append(i > 0 ? separator : "").append(parts[i]);
  return text;
}

std::string Quote(std::string_view text, char quote) {
  std::string quoted(1, quote);
  for (const char c : text) quoted.append(c == quote ? 2 : 1, c);
  return quoted + quote;
}

std::string QuoteJson(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') {
      quoted += {'\\', c};
    } else if (c == '\n') {
      quoted += "\\n";
    } else if (static_cast<uint8_t>(c) < ' ') {
      quoted += "\\u00" + ToHex({&c, 1});
    } else {
      quoted += c;
    }
  }
  return quoted + '"';
}

std::string PercentEncode(std::string_view text) {
  std::string encoded;
  for (const char c : text) {
    const bool is_plain = IsLetter(c) || IsDigit(c) || c == '-' || c == '_' || c == '.' || c == '~';
    encoded += is_plain ? std::string(1, c) : Format("%{:02X}", static_cast<uint8_t>(c));
  }
  return encoded;
}

std::string ToHex(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (const char byte : bytes) text += {kDigits[(byte >> 4) & 15], kDigits[byte & 15]};
  return text;
}

std::optional<std::string> FromHex(std::string_view text) {
  if (text.size() % 2 != 0) return std::nullopt;
  std::string bytes;
  for (const char* pair = text.begin(); pair != text.end(); pair += 2) {
    uint8_t byte = 0;
    if (std::from_chars(pair, pair + 2, byte, 16).ptr != pair + 2) return std::nullopt;
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

std::string FormatUuid(std::string_view bytes) {
  std::string text = ToHex(bytes);
  for (const size_t position : {8, 13, 18, 23}) text.insert(position, 1, '-');
  return text;
}

std::string Suggestion(std::string_view word, const Strings& candidates) {
  if (candidates.empty()) return "";
  constexpr size_t kComparedBytes = 128;
  const std::string wanted = Lower(word.substr(0, kComparedBytes));
  const auto distance = [&](const std::string& candidate) {
    return EditDistance(wanted, Lower(candidate.substr(0, kComparedBytes)));
  };
  const std::string& nearest = *std::ranges::min_element(candidates, {}, distance);
  if (2 * distance(nearest) > std::max(word.size(), nearest.size())) return "";
  return Format("; did you mean '{}'?", nearest);
}

std::string LineAndColumn(std::string_view text, size_t offset) {
  const std::string_view before = text.substr(0, offset);
  const std::string_view rest = text.substr(before.size());
  const auto line = std::ranges::count(before, '\n') + 1;
  const size_t column = ToCodePoints(before.substr(before.rfind('\n') + 1)).size() + 1;
  if (rest.empty()) return Format("line {}, column {}, at the end", line, column);
  // Text in quotes or braces may be a secret, so the excerpt stops before it.
  if (rest[0] == '\'') return Format("line {}, column {}", line, column);
  const std::string_view near =
      Trim(rest.substr(0, std::max<size_t>(1, rest.find_first_of("\n'{"))));
  return Format("line {}, column {}, near '{}'", line, column, FirstCodePoints(near, 24));
}

}  // namespace calve::inline base
