#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "base/bytes.h"
#include "storage/source_files.h"

// Holds JSON text and cuts it into chunks of whole rows, without parsing it.
namespace calve::input {

constexpr int64_t kMostRowBytes = 64 * kMiB;

// Returns the object or array that starts the text, or "" if it never ends. Does not validate it.
std::string_view FirstValue(std::string_view json);

// Whole rows of JSON: objects, or arrays of them, one after another.
struct JsonChunk {
  std::string text;
  std::string source;  // The file's name.
  int64_t first_line = 1;

  // Returns "rows.jsonl, line 7" for a position within `text`.
  std::string FileAndLine(const char* position) const;
};

// Gives the next chunk, or nothing after the last.
using ChunkStream = std::function<std::optional<JsonChunk>()>;

// The JSON of one batch, which can be read any number of times.
class JsonInput {
 public:
  static JsonInput FromText(std::string text);
  // The files may be compressed.
  static JsonInput FromFiles(storage::SourceFiles files);

  // These add whole rows. The text of a view must outlive the input.
  void AddText(std::string text);
  void AddView(std::string_view text);

  // Whether the input is too small to be worth sharing between threads.
  bool IsSmall() const;
  // Cuts the input into chunks that can be parsed independently.
  ChunkStream Chunks() const;

 private:
  storage::SourceFiles parts_;
  bool unpacks_ = false;
};

}  // namespace calve::input
