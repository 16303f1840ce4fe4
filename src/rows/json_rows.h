#pragma once

#include <simdjson.h>

#include <functional>
#include <string>
#include <string_view>

#include "rows/input.h"
#include "rows/scalar.h"

// Walks rows with simdjson, which checks only what is walked: so nothing may be skipped.
namespace calve {

using JsonValue = simdjson::ondemand::value;
using JsonObject = simdjson::ondemand::object;

constexpr int kMostRowDepth = 60;

// The first character tells an object, an array and a scalar apart.
inline char FirstCharacter(JsonValue& value) { return value.raw_json_token()[0]; }

// Most texts are too short for a call of memchr to pay.
inline bool HasEscape(std::string_view text) {
  if (text.size() > 32) return text.find('\\') != std::string_view::npos;
  // The parser's input is padded, so whole words can be read.
  for (size_t at = 0; at < text.size(); at += 8) {
    constexpr uint64_t kOnes = 0x0101010101010101;
    const uint64_t word = Load<uint64_t>(text.data() + at) ^ (kOnes * '\\');
    const uint64_t zeros = (word - kOnes) & ~word & (kOnes << 7);
    if (zeros != 0) return at + (std::countr_zero(zeros) / 8) < text.size();
  }
  return false;
}

Scalar ReadScalar(JsonValue value);
// Checks a value that is not used, or not as JSON.
void SkipValue(JsonValue value, int depth);
void CheckDepth(int depth);

inline std::string_view KeyOf(simdjson::ondemand::field& member) {
  const std::string_view raw = member.escaped_key();
  return HasEscape(raw) ? std::string_view(member.unescaped_key()) : raw;
}

// Calls take(key, value) for each member.
template <class Take>
void ForEachMember(JsonObject object, const Take& take) {
  for (simdjson::ondemand::field member : object) take(KeyOf(member), member.value());
}

// Without the space between tokens. `json` need not end where the value does.
std::string CompactValueAt(std::string_view json);

class RowParser {
 public:
  // Calls `take` with each row. An error gets the row's place put before it.
  void ForEachRow(JsonChunk& chunk, const std::function<void(JsonObject)>& take);
  // Of the row that is being taken.
  const char* row_start() const { return row_start_; }

 private:
  void TakeRow(JsonValue value, const std::function<void(JsonObject)>& take);

  simdjson::ondemand::parser parser_;
  const char* row_start_ = nullptr;
};

}  // namespace calve
