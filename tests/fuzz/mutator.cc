#include "mutator.h"

#include <algorithm>

#include "base/bytes.h"

namespace calve::fuzz {
namespace {

constexpr size_t kMostBytes = 64 * kKiB;

// Texts that lie at the edges of some type, or of some parser.
const Strings kOddTexts = Split(
    R"(|null|true|[]|{}|-0|0.5|1e400|-1e-400|1e2147483647|NaN|Infinity|18446744073709551615|)"
    R"(99999999999999999999999999999999999999|-170141183460469231731687303715884105728|)"
    R"(\u0000|\ud800|\udbff\udfff|é|İ|#|_pos|a.b|..|0000-00-00|+9999999-12-31T23:59:59-18:00|)"
    R"(-9999999-01-01|2262-04-11T23:47:16.854775808Z|24:00:00|unknown|variant|fixed[0]|)"
    R"(decimal(38,38)|decimal(1,9)|timestamp_ns|void|hour|bucket[1]|truncate[2147483647])",
    '|');

bool IsText(std::string_view bytes) {
  return std::ranges::count_if(bytes, [](unsigned char c) { return c < '\t'; }) <=
         std::ssize(bytes) / 100;
}

bool IsWordy(char c) { return IsLetter(c) || IsDigit(c) || c == '_'; }

// The number, word, quoted text or bracketed group at this place; else one byte.
std::string_view TokenAt(std::string_view text, size_t at) {
  size_t end = at + 1;
  if (IsWordy(text[at])) {
    while (at > 0 && IsWordy(text[at - 1])) --at;
    while (end < text.size() && IsWordy(text[end])) ++end;
  } else if (text[at] == '"' || text[at] == '\'') {
    end = std::min(text.find(text[at], end), text.size() - 1) + 1;
  } else {
    const auto opens = [](char c) { return c == '(' || c == '[' || c == '{' || c == '<'; };
    const auto closes = [](char c) { return c == ')' || c == ']' || c == '}' || c == '>'; };
    for (int depth = opens(text[at]) ? 1 : 0; depth > 0 && end < text.size(); ++end)
      depth += int{opens(text[end])} - int{closes(text[end])};
  }
  return text.substr(at, end - at);
}

std::string Repeated(std::string_view text, size_t times) {
  std::string all;
  while (times-- > 0 && all.size() < kMostBytes / 2) all += text;
  return all;
}

}  // namespace

Input Mutator::Next(const Inputs& corpus) {
  Input input = corpus[Below(corpus.size())];
  for (size_t changes = 1 + Below(1 + Below(1 + Below(6))); changes > 0; --changes) {
    const size_t index = Below(input.parts.size());
    const Strings& donors = corpus[Below(corpus.size())].parts;
    std::string& part = input.parts[index];
    const std::string& donor = donors[std::min(index, donors.size() - 1)];
    if (!part.empty() && IsText(part) && Below(8) > 0) {
      ChangeToken(part, donor);
    } else {
      ChangeBytes(part, donor);
    }
    part.resize(std::min(part.size(), kMostBytes));
  }
  return input;
}

// Near this number, or zero, or a power of two.
int64_t Mutator::Near(int64_t number) {
  constexpr std::array kBits = {7, 8, 15, 16, 24, 30, 31, 31, 32, 53, 62, 63, 63, 63};
  const uint64_t power = uint64_t{1} << kBits[Below(kBits.size())];
  const std::array<uint64_t, 6> centres = {static_cast<uint64_t>(number),
                                           static_cast<uint64_t>(number),
                                           Below(32),
                                           power,
                                           power,
                                           -power};
  const uint64_t centre = centres[Below(centres.size())];
  return static_cast<int64_t>(centre + Below(3) - 1);
}

std::string_view Mutator::AnyToken(std::string_view text) {
  if (text.empty()) return text;
  // Values and numbers are a small part of JSON, and the part that matters.
  const std::array<const char*, 4> marks = {"0123456789", "[{(", ":", ""};
  const size_t from = Below(text.size());
  const size_t at = text.find_first_of(marks[Below(marks.size())], from);
  if (at >= text.size() - 1) return TokenAt(text, from);
  return TokenAt(text, text[at] == ':' ? at + 1 : at);
}

void Mutator::ChangeToken(std::string& text, std::string_view donor) {
  const std::string_view token = AnyToken(text);
  const size_t at = token.data() - text.data();
  const std::string quote = token[0] == '"' || token[0] == '\'' ? std::string(1, token[0]) : "";
  std::string other;
  switch (const size_t way = Below(10); IsDigit(token[0]) && way < 6 ? 0 : way) {
    case 0:
      other = quote + std::to_string(Near(ParseNumber<int64_t>(token).value_or(0))) + quote;
      break;
    case 1:
    case 2:
      other = quote + kOddTexts[Below(kOddTexts.size())] + quote;
      break;
    case 3:  // Takes a member or an item out of its list.
      if (const size_t comma = text.rfind(',', at); comma != std::string::npos) {
        text.erase(comma, at + token.size() - comma);
        return;
      }
      break;
    case 4:
      other = Repeated(std::string(token) + ",", 1 + Below(2)).append(token);
      break;
    case 5: {  // Nests it within itself, now and then deeply.
      const std::string_view inner = AnyToken(token);
      const size_t before = inner.data() - token.data();
      const size_t depth = Below(8) == 0 ? Below(3000) : 2;
      other = Repeated(token.substr(0, before), depth).append(inner) +
              Repeated(token.substr(before + inner.size()), depth);
      break;
    }
    default:  // Another, and if it can be found, of the same kind.
      for (int tries = 0; tries < 8 && !other.starts_with(token[0]); ++tries) {
        other = AnyToken(donor);
        if (IsWordy(token[0]) && IsWordy(other[0])) break;
      }
  }
  text.replace(at, token.size(), other);
}

void Mutator::ChangeBytes(std::string& bytes, std::string_view donor) {
  if (bytes.empty()) bytes += '\0';
  const size_t at = Below(bytes.size());
  const size_t length = 1 + Below(1 + Below(32));
  const std::string_view given = donor.substr(Below(donor.size()), length);
  const auto overwrite = [&](std::string_view with) { with.copy(&bytes[at], bytes.size() - at); };
  switch (Below(12)) {
    case 0:
    case 1:
      bytes[at] = static_cast<char>(bytes[at] ^ (1 << Below(8)));
      break;
    case 2:
    case 3:
      bytes[at] = static_cast<char>(Below(2) == 0 ? Below(256) : bytes[at] + Below(9) - 4);
      break;
    case 4:
      overwrite(BytesOf(Near(0)).substr(0, 2 << Below(3)));
      break;
    case 5:
      overwrite(given);
      break;
    case 6:
      bytes.insert(at, given);
      break;
    case 7:
      bytes.erase(at, Below(8) == 0 ? bytes.size() : length);
      break;
    default: {  // As a number of Avro or Thrift, which grows as it needs.
      size_t end = at + 1;
      while (end < bytes.size() && (bytes[end - 1] & 0x80) != 0) ++end;
      std::string number;
      AppendZigZag(number, Near(bytes[at] / 2));
      bytes.replace(at, end - at, number);
    }
  }
}

}  // namespace calve::fuzz
