#include "input/json/row_parser.h"

#include <algorithm>

namespace calve::input {
namespace {

namespace fast = simdjson::ondemand;

[[noreturn]] void FailOnToken() { throw simdjson::simdjson_error(simdjson::INCORRECT_TYPE); }

Scalar ReadNumber(JsonValue value, std::string_view token) {
  fast::number number;
  // The last three are not JSON, but what Python writes.
  if (value.get_number().get(number) == simdjson::SUCCESS || token == "NaN" ||
      token == "Infinity" || token == "-Infinity")
    return {.kind = Scalar::kNumber, .text = token};
  // The parser also refuses valid numbers that are too large for it.
  const std::string_view digits = token.substr(token[0] == '-' ? 1 : 0);
  const bool is_whole = std::ranges::all_of(digits, IsDigit);
  const bool may_be_large =
      is_whole ? digits.size() > 18 : digits.find_first_of("eE") != std::string_view::npos;
  if (!may_be_large || digits[0] < '1' || digits[0] > '9' || !ParseScaled(token, 0)) FailOnToken();
  return {.kind = Scalar::kNumber, .text = token};
}

[[noreturn]] void FailAt(const JsonChunk& chunk, const char* position, std::string_view reason) {
  // A bad string is the true cause, if there is one: simdjson finds those first, with no position.
  fast::parser parser;
  for (std::string_view rest = chunk.text; !rest.empty();) {
    const std::string_view line = rest.substr(0, std::min(rest.find('\n'), rest.size() - 1) + 1);
    const simdjson::error_code error =
        parser.iterate(line, line.size() + simdjson::SIMDJSON_PADDING).error();
    const char* fault = error == simdjson::UTF8_ERROR        ? "it is not UTF-8"
                        : error == simdjson::UNCLOSED_STRING ? "a string is not closed"
                        : error == simdjson::UNESCAPED_CHARS ? "a string holds a control character"
                                                             : nullptr;
    if (fault != nullptr)
      Fail(kInvalid, "{}: not valid JSON: {}", chunk.FileAndLine(line.data()), fault);
    rest.remove_prefix(line.size());
  }
  Fail(kInvalid, "{}: not valid JSON: {}", chunk.FileAndLine(position), reason);
}

// The DOM parser validates twice as fast, but takes only strict JSON and reports no position.
std::optional<int64_t> CountInOneDocument(const std::string& json) {
  // Making a parser takes several times as long as a small message does.
  constexpr size_t kSmallBytes = 4 * kKiB;
  thread_local simdjson::dom::parser kept;
  simdjson::dom::parser own;
  simdjson::dom::parser& parser = json.size() <= kSmallBytes ? kept : own;
  simdjson::dom::element document;
  if (std::ssize(json) > kMiB ||
      (parser.capacity() == 0 &&
       parser.allocate(std::max(json.size(), kSmallBytes), kMostRowDepth) != simdjson::SUCCESS) ||
      parser.parse(json).get(document) != simdjson::SUCCESS)
    return std::nullopt;
  if (!document.is_array()) return document.is_object() ? std::optional(1) : std::nullopt;
  int64_t rows = 0;
  for (const simdjson::dom::element row : simdjson::dom::array(document)) {
    if (!row.is_object()) return std::nullopt;
    ++rows;
  }
  return rows;
}

}  // namespace

Scalar ReadScalar(JsonValue value) {
  std::string_view token = value.raw_json_token();
  while (token.size() > 1 && IsSpace(token.back())) token.remove_suffix(1);
  switch (token[0]) {
    case '"':
      if (token.size() < 2 || HasEscape(token))
        return {.kind = Scalar::kString, .text = value.get_string()};
      return {.kind = Scalar::kString, .text = token.substr(1, token.size() - 2)};
    case 't':
    case 'f':
      if (token != "true" && token != "false") FailOnToken();
      return {.kind = Scalar::kBoolean, .text = token};
    case 'n':
      if (token != "null") FailOnToken();
      return {};
    default:
      return ReadNumber(value, token);
  }
}

void CheckDepth(int depth) {
  if (depth > kMostRowDepth)
    Fail(kInvalid, "the row is nested more than {} levels deep", kMostRowDepth);
}

void SkipValue(JsonValue value, int depth) {
  CheckDepth(depth);
  if (FirstCharacter(value) == '{') {
    ForEachMember(value.get_object(),
                  [&](std::string_view, JsonValue member) { SkipValue(member, depth + 1); });
  } else if (FirstCharacter(value) == '[') {
    for (auto item : value.get_array()) SkipValue(item.value(), depth + 1);
  } else {
    ReadScalar(value);
  }
}

std::string RowParser::TextAt(const char* start) const {
  const std::string_view value = FirstValue({start, chunk_->text.data() + chunk_->text.size()});
  std::string compact(value.size() + simdjson::SIMDJSON_PADDING, 0);
  size_t size = 0;
  if (simdjson::minify(value.data(), value.size(), compact.data(), size) != simdjson::SUCCESS)
    FailOnToken();
  compact.resize(size);
  return compact;
}

void RowParser::TakeRow(JsonValue value, const Take& take) {
  row_start_ = value.raw_json_token().data();
  if (*row_start_ == ']' || *row_start_ == ',') FailOnToken();
  if (*row_start_ != '{') Fail(kInvalid, "a row must be a JSON object");
  take(value.get_object());
}

void RowParser::ForEachRow(JsonChunk& chunk, const Take& take) {
  chunk_ = &chunk;
  std::string& text = chunk.text;
  if (Trim(text).empty()) return;
  text.reserve(text.size() + simdjson::SIMDJSON_PADDING);
  parser_.threaded = false;
  fast::document_stream documents;
  if (parser_.iterate_many(text.data(), text.size(), text.size() + 1).get(documents) !=
      simdjson::SUCCESS)
    Fail(kNoSpace, "out of memory");
  const char* parsed_to = text.data();
  for (auto next = documents.begin(); next != documents.end(); ++next) {
    fast::document_reference document;
    if ((*next).get(document) != simdjson::SUCCESS) break;
    row_start_ = Trim(std::string_view(text).substr(next.current_index())).data();
    try {
      if (*row_start_ == '[') {
        for (auto row : document.get_array()) TakeRow(row.value(), take);
      } else if (*row_start_ == '{') {
        take(document.get_object());
      } else {
        Fail(kInvalid, "not valid JSON: expected the start of an object");
      }
    } catch (const simdjson::simdjson_error& error) {
      const char* position = row_start_;
      if (document.current_location().get(position) != simdjson::SUCCESS) position = row_start_;
      // The parser has often gone one token on, which may be on the next line.
      position = std::max(row_start_, Trim({text.data(), position}).end() - 1);
      FailAt(chunk, position,
             error.error() == simdjson::STRING_ERROR
                 ? "a string has a bad escape"
                 : "a value, comma, colon or bracket is missing or misspelt");
    } catch (const Error& error) {
      if (error.kind() != kInvalid) throw;
      Fail(kInvalid, "{}: {}", RowFileAndLine(), error.what());
    }
    if (document.current_location().get(parsed_to) != simdjson::SUCCESS) parsed_to = nullptr;
  }
  // The parser silently leaves out a last row that is incomplete.
  const size_t left_out = documents.truncated_bytes();
  if (parsed_to == nullptr && left_out == 0) return;
  const std::string_view rest = Trim(std::string_view(text).substr(
      parsed_to != nullptr ? parsed_to - text.data()
                           : text.size() - std::min(left_out, text.size())));
  if (rest.empty()) return;
  FailAt(chunk, Trim(rest.substr(FirstValue(rest).size())).data(), "its brackets do not pair up");
}

void RowParser::ForEachRow(std::string_view json, const Take& take) {
  JsonInput input;
  input.AddView(json);
  const ChunkStream chunks = input.Chunks();
  while (std::optional<JsonChunk> chunk = chunks()) ForEachRow(*chunk, take);
}

int64_t CountRows(const std::string& json) {
  if (const std::optional<int64_t> rows = CountInOneDocument(json)) return *rows;
  int64_t rows = 0;
  RowParser().ForEachRow(json, [&](JsonObject row) {
    ForEachMember(row, [](std::string_view, JsonValue value) { SkipValue(value, 1); });
    ++rows;
  });
  return rows;
}

void ForEachRowText(std::string_view json, const Strings& fields,
                    const std::function<void(std::string_view, const Strings&)>& take) {
  RowParser parser;
  parser.ForEachRow(json, [&](JsonObject row) {
    Strings values(fields.size());
    ForEachMember(row, [&](std::string_view name, JsonValue value) {
      if (FirstCharacter(value) == '{' || FirstCharacter(value) == '[') return SkipValue(value, 1);
      const Scalar scalar = ReadScalar(value);
      for (size_t i = 0; i < fields.size(); ++i) {
        if (name == fields[i] || (values[i].empty() && EqualsIgnoringCase(name, fields[i])))
          values[i] = scalar.text;
      }
    });
    take(parser.RowText(), values);
  });
}

}  // namespace calve::input
