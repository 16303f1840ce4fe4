#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "storage/source_files.h"

// JSON as text, and where its rows end, found without parsing.
namespace calve::input {

constexpr int64_t kMostRowBytes = 64 * kMiB;

// The object or array at the start, or nothing if it has no end. It is not checked.
std::string_view FirstValue(std::string_view json);

// Whole rows of JSON: objects, or arrays of them, one after another.
struct JsonChunk {
  std::string text;
  std::string source;  // The file's name.
  int64_t first_line = 1;

  // "rows.jsonl, line 7", for a place within `text`.
  std::string Place(const char* position) const;
};

// Gives the next chunk, or nothing after the last.
using ChunkStream = std::function<std::optional<JsonChunk>()>;

// The JSON of one batch, which can be read any number of times.
class JsonInput {
 public:
  static JsonInput FromText(std::string text);
  // They may be packed.
  static JsonInput FromFiles(storage::SourceFiles files);

  // More whole rows. A view must outlive the input.
  void AddText(std::string text);
  void AddView(std::string_view text);

  // Whether it is too little to be worth sharing between threads.
  bool IsSmall() const;
  // Cuts it into chunks that can be parsed apart from each other.
  ChunkStream Chunks() const;

 private:
  storage::SourceFiles parts_;
  bool unpacks_ = false;
};

}  // namespace calve::input
