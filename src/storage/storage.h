#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/properties.h"
#include "base/runtime.h"
#include "base/text.h"

namespace calve::storage {

struct ByteRange {
  int64_t offset;
  int64_t size;

  int64_t end() const { return offset + size; }
};

class InputFile {
 public:
  virtual ~InputFile() = default;

  virtual int64_t Size() = 0;
  // Fills `out`, or fails with kCorrupt if the file ends first. Threads may call it at once.
  virtual void ReadAt(int64_t offset, std::span<char> out) = 0;
  // Says that these ranges will be read while the result lives, so that they can be fetched ahead.
  virtual std::shared_ptr<void> Expect(const std::vector<ByteRange>&) { return nullptr; }

  std::string ReadRange(int64_t offset, int64_t size);
};

// A file that is destroyed before Close has returned leaves nothing behind.
class OutputFile {
 public:
  virtual ~OutputFile() = default;

  virtual void Write(std::string_view bytes) = 0;
  // Lets the work of Close begin, beside the caller. Nothing is written after it.
  virtual void StartClosing() {}
  // Makes the contents durable.
  virtual void Close() = 0;
};

struct DirectoryEntry {
  std::string name;
  bool is_directory = false;
  bool is_link = false;
  // Of a file.
  int64_t bytes = 0;
  std::optional<int64_t> modified_ms;
};

// Turns locations into bytes. Threads may share one. A missing file is a kNoSuchFile.
class Storage {
 public:
  virtual ~Storage() = default;

  // Knowing the likely size saves a request. It may be wrong, or 0.
  virtual std::shared_ptr<InputFile> Open(const std::string& location, int64_t likely_size) = 0;
  virtual std::string Read(const std::string& location);
  // The entries whose names start with `prefix`; none if the directory is missing.
  virtual std::vector<DirectoryEntry> List(const std::string& directory,
                                           std::string_view prefix) = 0;

  // For names that nobody else can choose. Missing directories are made.
  virtual std::unique_ptr<OutputFile> Create(const std::string& location) = 0;
  // Makes the names of created files durable. Call it before the commit that refers to them.
  virtual void SyncNames(const Strings& locations) = 0;

  // Creates the file whole and durably, unless it exists; of several rivals one gets true. After
  // kNoSpace or kDenied it was not created. After any other failure it may have been.
  virtual bool PutIfAbsent(const std::string& location, std::string_view bytes) = 0;
  // Replaces the file at once, for hints: a crash may undo it.
  virtual void Replace(const std::string& location, std::string_view bytes) = 0;
  // Deletes a file, or with a final slash an empty directory. A missing one is no failure.
  virtual void Delete(const std::string& location) = 0;
  virtual void MakeDirectory(const std::string& location) = 0;

  void Write(const std::string& location, std::string_view bytes);
  // For files that nothing refers to: one that stays is only an orphan.
  void TryDelete(const Strings& locations) noexcept;
};

// How many threads it takes to keep the store of this location, and the cores, busy.
int ThreadsFor(std::string_view location);

class Delegation;

struct StorageSettings {
  Properties properties;
  // Set if a catalog gives access to the files.
  std::shared_ptr<Delegation> delegation;
};

// All that the core needs from the outside.
struct Environment {
  std::shared_ptr<Runtime> runtime;
  // The storage that reaches locations with these endpoints and credentials.
  std::function<std::shared_ptr<Storage>(const StorageSettings&)> storage;
};

Environment SystemEnvironment(std::shared_ptr<Runtime> runtime = std::make_shared<SystemRuntime>());

}  // namespace calve::storage

// Every later folder uses these, so they need no prefix.
namespace calve {
using storage::Environment;
using storage::Storage;
}  // namespace calve
