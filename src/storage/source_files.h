#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "storage/storage.h"

// Finds users' input files (CSV, JSON, Parquet) by a pattern, and reads their bytes.
namespace calve::storage {

// An input file that can be opened any number of times.
struct SourceFile {
  std::string name;  // For messages.
  // The size when the file was found. Bytes that are appended later are not read.
  int64_t size = 0;
  std::function<std::shared_ptr<InputFile>()> open;
};
using SourceFiles = std::vector<SourceFile>;

// The file is opened anew for each read, as there may be more files than file descriptors.
SourceFile StoredSource(const std::string& location, int64_t size,
                        const std::shared_ptr<Storage>& storage);
// `text` is not copied. Either `owner` keeps it alive, or it must outlive the file.
SourceFile FileInMemory(std::string name, std::string_view text,
                        std::shared_ptr<const void> owner = nullptr);

// Returns the files that a location or a pattern names, sorted by name, and fails if there are
// none. A pattern has *, ?, [a-z], or ** for any number of directories. "-" is standard input.
// Input that cannot be read twice, such as a pipe, is copied now to memory or to a temporary file.
SourceFiles FindFiles(const std::string& pattern, const std::shared_ptr<Storage>& storage);

// Appends the next `bytes` bytes to `text`, or all that remain. Returns whether more may follow.
using ByteStream = std::function<bool(std::string& text, size_t bytes)>;

ByteStream ReadBytes(const SourceFile& file);
// Like ReadBytes, but decompresses a file that starts with the magic number of gzip or zstd.
ByteStream ReadDecompressed(const SourceFile& file);
// Converts from any encoding that iconv knows. `name` is the file's name, for error messages.
ByteStream ToUtf8(ByteStream bytes, const std::string& encoding, const std::string& name);

}  // namespace calve::storage
