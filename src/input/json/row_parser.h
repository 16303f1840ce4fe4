#pragma once

#include <simdjson.h>

#include <functional>
#include <string>
#include <string_view>

#include "input/json/json_input.h"
#include "input/scalar.h"

// Walks JSON rows with simdjson. It validates only what is visited, so every value must be visited.
namespace calve::input {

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
// Validates a value that is ignored, or is kept only as text.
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

class RowParser {
 public:
  using Take = std::function<void(JsonObject)>;

  // Calls `take` with each row. An error's message is prefixed with the row's file and line.
  void ForEachRow(JsonChunk& chunk, const Take& take);
  void ForEachRow(std::string_view json, const Take& take);

  // These may be called from `take`. They give the row's file and line, its minified text, and the
  // minified text of the object or array at `start`.
  std::string RowFileAndLine() const { return chunk_->FileAndLine(row_start_); }
  std::string RowText() const { return TextAt(row_start_); }
  std::string TextAt(const char* start) const;

 private:
  void TakeRow(JsonValue value, const Take& take);

  simdjson::ondemand::parser parser_;
  const JsonChunk* chunk_ = nullptr;
  const char* row_start_ = nullptr;
};

// The next two functions need no table. They fail on invalid JSON, as an append would.
int64_t CountRows(const std::string& json);
// Calls `take` with each row's minified text and its values for `fields`. A value is empty if it is
// missing, null or nested.
void ForEachRowText(std::string_view json, const Strings& fields,
                    const std::function<void(std::string_view row, const Strings& values)>& take);

}  // namespace calve::input
