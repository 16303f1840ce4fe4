#include "input/json/json_input.h"

#include <simdjson.h>

#include <algorithm>
#include <bit>

#include "base/byte_mask.h"
#include "base/fail.h"

namespace calve::input {
namespace {

constexpr size_t kChunkBytes = 512 * kKiB;
constexpr size_t kLookAheadBytes = 16 * kKiB;
constexpr size_t kParserPadding = 128;
constexpr const char* kSpace = " \t\r\n";

void CheckStart(std::string_view text, const std::string& name) {
  const std::string_view start = Trim(text);
  if (start.empty() || start[0] == '{' || start[0] == '[') return;
  if (!simdjson::validate_utf8(start.substr(0, start.find('\n'))))
    Fail(kInvalid,
         "{}: JSON must be UTF-8 text, and this is in another encoding, or compressed without "
         "saying so",
         name);
  const auto line = 1 + std::count(text.begin(), start.begin(), '\n');
  Fail(kInvalid,
       "{}, line {}: expected a JSON object or array; for CSV or Parquet use calve sql, as in "
       "EXPORT TO PARQUET (table='…', ifDirExists='append') AS FROM 'FILE'",
       name, line);
}

// Follows how deeply JSON is nested, without parsing it.
struct NestingScanner {
  std::string_view json;
  size_t position = 0;
  int64_t depth = 0;
  bool in_string = false;

  // Advances by one character, or by two if the first is a backslash.
  void Step() {
    const char c = json[position++];
    if (c == '\\') ++position;
    if (c == '"') in_string = !in_string;
    if (!in_string) depth += int{c == '{' || c == '['} - int{c == '}' || c == ']'};
  }

  void AdvanceTo(size_t end) {
    while (position < end) {
      if (position + kMaskBytes <= end && StepOverBlock()) continue;
      for (const size_t stop = std::min(end, position + kMaskBytes); position < stop;) Step();
    }
  }

  // Advances by kMaskBytes characters at once. Returns false, without moving, if one is a
  // backslash.
  bool StepOverBlock() {
    const auto where = [block = &json[position]](char c) { return MaskOf(block, c); };
    if (where('\\') != 0) return false;
    const uint64_t quoted = QuotedMask(where('"'), in_string);
    const uint64_t opening = (where('{') | where('[')) & ~quoted;
    const uint64_t closing = (where('}') | where(']')) & ~quoted;
    if ((opening | closing) != 0) depth += CountOnes(opening) - CountOnes(closing);
    in_string = (quoted >> (kMaskBytes - 1)) != 0;
    position += kMaskBytes;
    return true;
  }
};

// Cuts one file into chunks. Each ends with the first row that reaches past kChunkBytes.
class Splitter {
 public:
  Splitter(const storage::SourceFile& file, bool unpacks)
      : name_(file.name),
        size_(file.size),
        read_(unpacks ? storage::ReadDecompressed(file) : storage::ReadBytes(file)) {}

  std::optional<JsonChunk> Next() {
    JsonChunk chunk{.text = std::exchange(rest_, {}), .source = name_, .first_line = line_};
    std::string& text = chunk.text;
    Read(text, kChunkBytes + kLookAheadBytes);
    if (text.empty()) return std::nullopt;
    if (std::exchange(is_first_, false)) {
      std::fill_n(text.begin(), text.size() - WithoutByteOrderMark(text).size(), ' ');
      CheckStart(text, name_);
    }
    // A long array is cut at a comma, which becomes "]" in one chunk and "[" in the next.
    if (in_array_) text[0] = '[';
    size_t end = FindEnd(text);
    while (end == std::string::npos && has_more_) {
      if (std::ssize(text) > kMostRowBytes + int64_t{kChunkBytes}) {
        Fail(kInvalid, "{}, line {} or soon after: a row is not closed, or is longer than {} MiB",
             name_, line_, kMostRowBytes / kMiB);
      }
      Read(text, text.size() * 2);
      end = FindEnd(text);
    }
    end = std::min(end, text.size());
    in_array_ = end < text.size() && text[end] == ',';
    rest_ = text.substr(end);
    text.resize(end);
    if (in_array_) text += ']';
    for (size_t at = text.find('\n'); at != std::string::npos; at = text.find('\n', at + 1))
      ++line_;
    return chunk;
  }

 private:
  void Read(std::string& text, size_t size) {
    if (!has_more_ || text.size() >= size) return;
    text.reserve(std::min(size, size_) + kParserPadding);
    has_more_ = read_(text, size - text.size());
  }

  static size_t FindEnd(std::string_view text) {
    if (text.size() <= kChunkBytes) return std::string::npos;
    const size_t end = Trim(text).starts_with('[') ? std::string::npos : FindLineEnd(text);
    return end != std::string::npos ? end : FindByNesting(text);
  }

  // The fast way to find a row's end: a line break between "}" and "{". That is never within a
  // row, since strings hold no line breaks and nested objects have commas between them.
  static size_t FindLineEnd(std::string_view text) {
    for (size_t at = text.find('\n', kChunkBytes); at != std::string::npos;
         at = text.find('\n', at)) {
      const size_t before = text.find_last_not_of(kSpace, at);
      at = text.find_first_not_of(kSpace, at);
      if (at != std::string::npos && before != std::string::npos && text[before] == '}' &&
          text[at] == '{')
        return at;
    }
    return std::string::npos;
  }

  static size_t FindByNesting(std::string_view text) {
    NestingScanner scanner{text};
    for (scanner.AdvanceTo(kChunkBytes); scanner.position < text.size(); scanner.Step()) {
      const size_t at = scanner.position;
      if (scanner.in_string || scanner.depth > 1) continue;
      if (scanner.depth <= 0) return at;
      const size_t next =
          text[at] == ',' ? text.find_first_not_of(kSpace, at + 1) : std::string::npos;
      // A comma before "{" separates the rows of an array. Within a row, a key would follow it.
      if (next != std::string::npos && text[next] == '{') return at;
    }
    return std::string::npos;
  }

  std::string name_;
  size_t size_;
  storage::ByteStream read_;
  std::string rest_;  // Read, and not yet in a chunk.
  bool has_more_ = true;
  bool is_first_ = true;
  int64_t line_ = 1;
  bool in_array_ = false;
};

}  // namespace

std::string_view FirstValue(std::string_view json) {
  NestingScanner scanner{json};
  do {
    scanner.Step();
  } while (scanner.depth > 0 && scanner.position < json.size());
  return json.substr(0, scanner.depth == 0 && scanner.position > 1 ? scanner.position : 0);
}

std::string JsonChunk::FileAndLine(const char* position) const {
  const char* end = std::clamp(position, text.data(), text.data() + text.size());
  return Format("{}, line {}", source, first_line + std::count(text.data(), end, '\n'));
}

JsonInput JsonInput::FromText(std::string text) {
  JsonInput input;
  input.AddText(std::move(text));
  return input;
}

void JsonInput::AddText(std::string text) {
  const auto owner = std::make_shared<const std::string>(std::move(text));
  parts_.push_back(storage::FileInMemory("the rows", *owner, owner));
}

void JsonInput::AddView(std::string_view text) {
  parts_.push_back(storage::FileInMemory("the rows", text));
}

JsonInput JsonInput::FromFiles(storage::SourceFiles files) {
  JsonInput input;
  input.parts_ = std::move(files);
  input.unpacks_ = true;
  return input;
}

bool JsonInput::IsSmall() const {
  int64_t size = 0;
  for (const storage::SourceFile& part : parts_) size += part.size;
  return size <= int64_t{kChunkBytes};
}

ChunkStream JsonInput::Chunks() const {
  return [parts = parts_, unpacks = unpacks_, next = size_t{0},
          splitter = std::optional<Splitter>()]() mutable -> std::optional<JsonChunk> {
    while (true) {
      if (std::optional<JsonChunk> chunk = splitter ? splitter->Next() : std::nullopt) return chunk;
      if (next == parts.size()) return std::nullopt;
      splitter.emplace(parts[next++], unpacks);
    }
  };
}

}  // namespace calve::input
