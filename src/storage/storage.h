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
#include "net/http.h"

// Reads and writes files by location, like Iceberg's FileIO. A location is a local path or a URI
// (see location.h), and a store is the service behind a URI scheme.
//
// Storage is the interface. Callers get one from an Environment, which tests replace to inject
// faults. The Storage of SystemEnvironment routes each call by its scheme, to local disks or to
// one of the stores in object/: S3, GCS, Azure and WebHDFS. A Delegation supplies the credentials
// that a REST catalog vends. source_files.h finds and reads users' input files.
//
// To add a store, derive from BucketStore if it has buckets and conditional writes, else from
// ObjectStore. Declare its Make function in object/object_store.h, map its schemes in StoreOf
// (location.cc), and list it in MakeAnyStorage (storage.cc).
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
  // Fills `out`, or fails with kCorrupt if the file ends first. It is thread-safe.
  virtual void ReadAt(int64_t offset, std::span<char> out) = 0;
  // Fetches ranges that are about to be read. They stay cached for as long as the result lives.
  virtual std::shared_ptr<void> Prefetch(const std::vector<ByteRange>&) { return nullptr; }

  std::string ReadRange(int64_t offset, int64_t size);
};

// A file that is destroyed before Close has returned leaves nothing behind.
class OutputFile {
 public:
  virtual ~OutputFile() = default;

  virtual void Write(std::string_view bytes) = 0;
  // Starts the work of Close in the background. Write must not be called afterwards.
  virtual void StartClosing() {}
  // Makes the contents durable.
  virtual void Close() = 0;
};

struct DirectoryEntry {
  std::string name;
  bool is_directory = false;
  bool is_link = false;
  // The size and time are meaningful only for files.
  int64_t bytes = 0;
  std::optional<int64_t> modified_ms;
};

// A thread-safe file system addressed by locations. Reading a missing file throws kNoSuchFile.
class Storage {
 public:
  virtual ~Storage() = default;

  // Knowing the likely size saves a request. It may be wrong, or 0.
  virtual std::shared_ptr<InputFile> Open(const std::string& location, int64_t likely_size) = 0;
  virtual std::string Read(const std::string& location);
  // The entries whose names start with `prefix`; none if the directory is missing.
  virtual std::vector<DirectoryEntry> List(const std::string& directory,
                                           std::string_view prefix) = 0;

  // Creates a file, and any missing directories. The name must be unique, as with a UUID in it.
  virtual std::unique_ptr<OutputFile> Create(const std::string& location) = 0;
  // Makes the directory entries of created files durable. Call it before a commit refers to them.
  virtual void SyncNames(const Strings& locations) = 0;

  // Creates the file atomically and durably, unless it exists; of concurrent callers one gets true.
  // After kNoSpace or kDenied the file was not created. After any other error it may have been.
  virtual bool PutIfAbsent(const std::string& location, std::string_view bytes) = 0;
  // Replaces the file atomically but not durably: a crash may undo it, so use it only for hints.
  virtual void Replace(const std::string& location, std::string_view bytes) = 0;
  // Deletes a file, or an empty directory if `location` ends in a slash. It may already be missing.
  virtual void Delete(const std::string& location) = 0;
  virtual void MakeDirectory(const std::string& location) = 0;

  // The settings and unexpired credentials with which another library can reach `location`.
  virtual Properties PropertiesFor(const std::string& /*location*/) { return {}; }

  void Write(const std::string& location, std::string_view bytes);
  // Deletes unreferenced files and ignores failures, as a file that stays is only an orphan.
  void TryDelete(const Strings& locations) noexcept;
};

// How many threads it takes to keep the store of this location, and the cores, busy.
int ThreadsFor(std::string_view location);

// A REST catalog's access delegation (vended credentials or remote signing) for one table's files.
// It is thread-safe.
class Delegation {
 public:
  virtual ~Delegation() = default;

  // Returns the storage properties and unexpired credentials for `location`.
  virtual Properties For(std::string_view location) = 0;
  // Reports that the store refused these credentials, so that For fetches new ones.
  virtual void Discard(std::string_view location, const Properties& refused) = 0;
  // Has the catalog sign a request to S3.
  virtual void Sign(net::HttpRequest& request, std::string_view region) = 0;
};

struct StorageSettings {
  Properties properties;
  // Set if a catalog gives access to the files.
  std::shared_ptr<Delegation> delegation;
};

// The core's injected dependencies: the clock, randomness and storage.
struct Environment {
  std::shared_ptr<Runtime> runtime;
  // Makes a Storage that uses the given endpoints and credentials.
  std::function<std::shared_ptr<Storage>(const StorageSettings&)> storage;
};

// Local disks and NFS.
std::shared_ptr<Storage> MakeLocalStorage(std::shared_ptr<Runtime> runtime);

Environment SystemEnvironment(std::shared_ptr<Runtime> runtime = std::make_shared<SystemRuntime>());

}  // namespace calve::storage

// Every later folder uses these, so they need no prefix.
namespace calve {
using storage::Environment, storage::Storage;
}  // namespace calve
