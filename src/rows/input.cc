#include "rows/input.h"

#include <algorithm>

#include "base/file.h"
#include "base/interrupt.h"
#include "rows/nesting_scanner.h"

namespace calve {
namespace {

using Part = JsonInput::Part;

constexpr size_t kChunkBytes = 512 * kKiB;
constexpr size_t kLookAheadBytes = 16 * kKiB;
constexpr size_t kParserPadding = 128;
constexpr const char* kSpace = " \t\r\n";

Part TextPart(std::string name, std::string text) {
  const auto shared = std::make_shared<const std::string>(std::move(text));
  return {std::move(name), std::ssize(*shared), [shared](int64_t offset, std::span<char> out) {
            shared->copy(out.data(), out.size(), offset);
          }};
}

void ReadExactly(const File& file, int64_t offset, std::span<char> out) {
  if (file.ReadAt(offset, out) != out.size())
    Fail(kUnavailable, "{} became shorter while it was read", file.path());
}

Part StreamPart(const File& stream) {
  std::string block(kChunkBytes, 0);
  size_t size = stream.Read(block);
  if (size < block.size()) return TextPart(stream.path(), block.substr(0, size));
  const auto copy = std::make_shared<const File>(File::Temporary());
  for (; size > 0; size = stream.Read(block)) {
    CheckInterrupt();
    copy->Write({block.data(), size});
  }
  return {stream.path(), copy->Size(),
          [copy](int64_t offset, std::span<char> out) { ReadExactly(*copy, offset, out); }};
}

void CheckStart(std::string_view text, const std::string& name) {
  const std::string_view start = Trim(text);
  if (start.empty() || start[0] == '{' || start[0] == '[') {
    if (start.substr(0, 2).find('\0') == std::string_view::npos) return;
  }
  if (text.starts_with("\x1F\x8B"))
    Fail(kInvalid, "{} is compressed; unpack it first, or pipe it through gunzip", name);
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF") ||
      text.substr(0, 2).find('\0') != std::string_view::npos) {
    Fail(kInvalid, "{} is not UTF-8, as JSON must be; save it as UTF-8", name);
  }
  const auto line = 1 + std::count(text.begin(), start.begin(), '\n');
  Fail(kInvalid,
       "{}, line {}: expected a JSON object or array; for CSV or Parquet use calve sql, as in "
       "EXPORT TO PARQUET (table='…', ifDirExists='append') AS FROM 'FILE'",
       name, line);
}

// Cuts one file after the first row that ends past the size of a chunk.
class Splitter {
 public:
  explicit Splitter(Part part) : part_(std::move(part)) {}

  std::optional<JsonChunk> Next() {
    if (offset_ == part_.size) return std::nullopt;
    JsonChunk chunk{.source = part_.name, .first_line = line_};
    std::string& text = chunk.text;
    Read(text, kChunkBytes + kLookAheadBytes);
    if (offset_ == 0) {
      std::fill_n(text.begin(), text.size() - WithoutByteOrderMark(text).size(), ' ');
      CheckStart(text, part_.name);
    }
    // A long array is handed out as several shorter ones: its comma ends one and starts the next.
    if (in_array_) text[0] = '[';
    size_t end = FindEnd(text);
    while (end == std::string::npos && offset_ + std::ssize(text) < part_.size) {
      if (std::ssize(text) > kMostRowBytes + int64_t{kChunkBytes}) FailOnLongRow(chunk);
      Read(text, text.size() * 2);
      end = FindEnd(text);
    }
    end = std::min(end, text.size());
    in_array_ = end < text.size() && text[end] == ',';
    offset_ += static_cast<int64_t>(end);
    text.resize(end);
    if (in_array_) text += ']';
    for (size_t at = text.find('\n'); at != std::string::npos; at = text.find('\n', at + 1))
      ++line_;
    return chunk;
  }

 private:
  void Read(std::string& text, size_t size) const {
    const size_t known = text.size();
    size = std::min<size_t>(size, part_.size - offset_);
    text.reserve(size + kParserPadding);
    text.resize(size);
    part_.read(offset_ + static_cast<int64_t>(known), std::span(text).subspan(known));
  }

  static size_t FindEnd(std::string_view text) {
    if (text.size() <= kChunkBytes) return std::string::npos;
    const size_t end = Trim(text).starts_with('[') ? std::string::npos : FindLineEnd(text);
    return end != std::string::npos ? end : FindByNesting(text);
  }

  // No string holds a line break, and nothing nested has "{" straight after "}".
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
    NestingScanner scanner(text);
    for (scanner.AdvanceTo(kChunkBytes); scanner.position() < text.size(); scanner.Step()) {
      const size_t at = scanner.position();
      if (scanner.in_string() || scanner.depth() > 1) continue;
      if (scanner.depth() <= 0) return at;
      const size_t next =
          text[at] == ',' ? text.find_first_not_of(kSpace, at + 1) : std::string::npos;
      // In an object, a key would follow the comma.
      if (next != std::string::npos && text[next] == '{') return at;
    }
    return std::string::npos;
  }

  [[noreturn]] static void FailOnLongRow(const JsonChunk& chunk) {
    Fail(kInvalid, "{} or soon after: a row is not closed, or is longer than {} MiB",
         chunk.Place(chunk.text.data()), kMostRowBytes / kMiB);
  }

  Part part_;
  int64_t offset_ = 0;
  int64_t line_ = 1;
  bool in_array_ = false;
};

}  // namespace

std::string JsonChunk::Place(const char* position) const {
  const char* end = std::clamp(position, text.data(), text.data() + text.size());
  return Format("{}, line {}", source, first_line + std::count(text.data(), end, '\n'));
}

JsonInput JsonInput::FromText(std::string text) {
  JsonInput input;
  input.AddText(std::move(text));
  return input;
}

void JsonInput::AddText(std::string text) {
  parts_.push_back(TextPart("the rows", std::move(text)));
}

void JsonInput::AddView(std::string_view text) {
  parts_.push_back({"the rows", std::ssize(text), [text](int64_t offset, std::span<char> out) {
                      text.copy(out.data(), out.size(), offset);
                    }});
}

JsonInput JsonInput::FromFiles(const Strings& paths) {
  JsonInput input;
  for (const std::string& path : paths) {
    const File file = File::ForReading(path);
    if (path == "-" || !file.IsRegular()) {
      input.parts_.push_back(StreamPart(file));
      continue;
    }
    // Opened for each read, as there may be more files than descriptors.
    input.parts_.push_back({path, file.Size(), [path](int64_t offset, std::span<char> out) {
                              ReadExactly(File::ForReading(path), offset, out);
                            }});
  }
  return input;
}

bool JsonInput::IsSmall() const {
  int64_t size = 0;
  for (const Part& part : parts_) size += part.size;
  return size <= int64_t{kChunkBytes};
}

ChunkStream JsonInput::Chunks() const {
  return [parts = std::vector<Splitter>(parts_.begin(), parts_.end()),
          current = size_t{0}]() mutable -> std::optional<JsonChunk> {
    for (; current < parts.size(); ++current) {
      if (std::optional<JsonChunk> chunk = parts[current].Next()) return chunk;
    }
    return std::nullopt;
  };
}

}  // namespace calve
