#pragma once

#include <atomic>
#include <deque>

#include "base/bytes.h"
#include "base/threads/threads.h"
#include "net/http.h"
#include "storage/storage.h"

namespace calve::storage {

// A multipart upload in progress. Parts are numbered from 0.
struct Upload {
  struct Part {
    int number;
    int64_t offset;
    std::string_view bytes;
    bool is_last;
  };

  std::string location;
  std::string id;
  // SendPart's result for each part, and the parts' total size. Among a store's methods, only
  // CompleteUpload may read them, as they change while parts are being sent.
  std::deque<std::string> receipts;
  int64_t bytes = 0;
  // The running checksum of the parts sent so far, for a store that takes them in order.
  mutable uint32_t checksum = 0;
};

// A Storage over HTTP. Each store implements the protected calls, on which this class builds
// prefetching input files and multipart output files.
class ObjectStore : public Storage, public std::enable_shared_from_this<ObjectStore> {
 public:
  // `service` names the store in error messages. `prefix` starts its properties, such as "s3.".
  ObjectStore(std::string service, std::string_view prefix, StorageSettings settings,
              std::shared_ptr<Runtime> runtime);

  std::shared_ptr<InputFile> Open(const std::string& location, int64_t likely_size) override;
  std::unique_ptr<OutputFile> Create(const std::string& location) override;
  std::string Read(const std::string& location) override { return Get(location, 0, std::nullopt); }
  void SyncNames(const Strings&) override {}

  int64_t PartBytes(int number) const;

 protected:
  // Reads `size` bytes, or fewer if the file ends first. Without a size, reads to the end.
  virtual std::string Get(const std::string& location, int64_t offset,
                          std::optional<int64_t> size) = 0;
  virtual int64_t SizeOf(const std::string& location) = 0;
  // Writes a whole file unconditionally, so the name must be unique.
  virtual void Put(const std::string& location, std::string_view bytes) = 0;

  // Whether a part must have arrived before the next is sent.
  virtual bool TakesPartsInOrder() const { return false; }
  // Returns the upload's id, or "" if the store has no such ids.
  virtual std::string StartUpload(const std::string&) { return ""; }
  // Returns a receipt: whatever CompleteUpload needs to know about the part, such as its ETag.
  virtual std::string SendPart(const Upload& upload, const Upload::Part& part) = 0;
  virtual void CompleteUpload(const Upload& upload) = 0;
  virtual void AbortUpload(const Upload& upload) = 0;

  // Lets a PutIfAbsent whose request was repeated tell whether the existing file is its own.
  bool HasContents(const std::string& location, std::string_view bytes);
  [[noreturn]] static void FailAsIncomplete(const Upload& upload);

  const StorageSettings settings_;
  const net::HttpClient http_;

 private:
  class Input;
  class Output;

  const int64_t first_part_bytes_;
  // The memory that all uploads use together, for parts being filled and for parts being sent.
  std::atomic<int64_t> waiting_bytes_ = 0;
  Budget being_sent_{64 * kMiB};
};

using StoreMaker = std::shared_ptr<ObjectStore>(const StorageSettings&,
                                                const std::shared_ptr<Runtime>&);
StoreMaker MakeS3Store, MakeGcsStore, MakeAzureStore, MakeWebHdfsStore;

}  // namespace calve::storage
