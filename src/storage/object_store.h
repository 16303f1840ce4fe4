#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "storage/storage.h"

namespace calve {

// A file on its way to a store, in parts that count from 0.
class Upload {
 public:
  struct Part {
    int number;
    int64_t offset;
    std::string_view bytes;
    bool is_last;
  };

  virtual ~Upload() = default;

  // Whether a part must have arrived before the next is sent.
  virtual bool InOrder() const = 0;
  virtual void Send(const Part& part) = 0;
  virtual void Complete(int parts, int64_t bytes) = 0;
  virtual void Abort() = 0;
};

// The calls of one kind of store. RemoteStorage builds a Storage from them. Threads share one.
class ObjectStore {
 public:
  struct Page {
    std::vector<DirectoryEntry> entries;
    std::string next_token;  // Empty after the last.
  };

  enum class Creation {
    kCreated,
    kExisted,
    kExistsNow,  // After a request was repeated, so it may be our own.
  };

  virtual ~ObjectStore() = default;

  // Fewer bytes, or none, if the file ends first. Without a size, all from the offset on.
  virtual std::string Get(const std::string& location, int64_t offset,
                          std::optional<int64_t> size) = 0;
  virtual int64_t SizeOf(const std::string& location) = 0;
  virtual Page List(const std::string& directory, std::string_view prefix,
                    const std::string& token) = 0;

  // For a name that nobody else can choose.
  virtual void Put(const std::string& location, std::string_view bytes) = 0;
  virtual void Replace(const std::string& location, std::string_view bytes) {
    Put(location, bytes);
  }
  virtual Creation PutIfAbsent(const std::string& location, std::string_view bytes) = 0;
  virtual std::unique_ptr<Upload> StartUpload(const std::string& location) = 0;
  virtual void Delete(const std::string& location) = 0;
  // In a flat store, an empty object whose name ends in a slash.
  virtual void MakeDirectory(const std::string& location);
};

using StoreMaker = std::shared_ptr<ObjectStore>(const StorageSettings&,
                                                const std::shared_ptr<Runtime>&);
StoreMaker MakeS3Store, MakeGcsStore, MakeAzureStore, MakeWebHdfsStore;

}  // namespace calve
