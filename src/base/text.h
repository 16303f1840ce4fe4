#pragma once

#include <charconv>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace calve::inline base {

using Strings = std::vector<std::string>;

constexpr bool IsDigit(char c) { return c >= '0' && c <= '9'; }
constexpr bool IsLetter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
constexpr bool IsSpace(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
constexpr bool IsUtf8Continuation(char c) { return (c & 0xC0) == 0x80; }

constexpr bool Contains(std::string_view text, const auto& part) {
  return text.find(part) != std::string_view::npos;
}

// Lower case for all of Unicode. Bytes that are not UTF-8 stay as they are.
std::string Lower(std::string_view text);
bool EqualsIgnoringCase(std::string_view a, std::string_view b);
std::string_view Trim(std::string_view text);
std::string_view WithoutByteOrderMark(std::string_view text);
Strings Split(std::string_view text, char separator);
std::string Join(const Strings& parts, std::string_view separator);

// `text` between two `quote`s, with each `quote` inside doubled, as in SQL and CSV.
std::string Quote(std::string_view text, char quote);
std::string QuoteJson(std::string_view text);
std::string PercentEncode(std::string_view text);
std::string ToHex(std::string_view bytes);
std::optional<std::string> FromHex(std::string_view text);
// The 36-character form of 16 bytes.
std::string FormatUuid(std::string_view bytes);

std::u32string ToCodePoints(std::string_view utf8);
std::string FromCodePoints(std::u32string_view code_points);
std::string_view FirstCodePoints(std::string_view utf8, size_t count);
// The number of terminal cells that the text takes.
size_t DisplayWidth(std::string_view utf8);

// Parses all of `text` as a number. Returns nothing if it is no number, or does not fit in T.
template <class T>
std::optional<T> ParseNumber(std::string_view text) {
  if (text.size() > 1 && text[0] == '+' && text[1] != '-') text.remove_prefix(1);
  T value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

// Returns "; did you mean 'x'?" with the candidate nearest to `word`, or "" if none is near.
std::string Suggestion(std::string_view word, const Strings& candidates);

// Describes a byte offset for an error message, as "line 2, column 7, near 'text'".
std::string LineAndColumn(std::string_view text, size_t offset);

}  // namespace calve::inline base
