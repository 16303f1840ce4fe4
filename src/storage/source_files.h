#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "storage/storage.h"

// People's own files, which rows are read from: finding them by a pattern, and reading their bytes.
namespace calve::storage {

// It can be read any number of times.
struct SourceFile {
  std::string name;  // For messages.
  // When it was found. What is added to it later is not read.
  int64_t size = 0;
  std::function<std::shared_ptr<InputFile>()> open;
};
using SourceFiles = std::vector<SourceFile>;

// The text must last as long as `owner` does, or else as long as the file.
SourceFile FileInMemory(std::string name, std::string_view text,
                        std::shared_ptr<const void> owner = nullptr);

// The files that a location or a pattern names, in the order of their names. A pattern has *, ?,
// [a-z], or ** for any number of directories. "-" is standard input. What cannot be read twice,
// such as a pipe, is read now and set aside. Fails if there are none.
SourceFiles FindFiles(const std::string& pattern, const std::shared_ptr<Storage>& storage);

// Appends the next so many bytes to `text`, or the rest. Returns false if none will follow.
using ByteStream = std::function<bool(std::string& text, size_t bytes)>;

ByteStream ReadBytes(const SourceFile& file);
// The same, after unpacking it if it starts as gzip or zstd does.
ByteStream ReadUnpacked(const SourceFile& file);
// From an encoding that iconv knows to UTF-8. `name` is the file's.
ByteStream ToUtf8(ByteStream bytes, const std::string& encoding, const std::string& name);

}  // namespace calve::storage
