#pragma once

#include <atomic>
#include <deque>

#include "base/bytes.h"
#include "base/threads/threads.h"
#include "net/http.h"
#include "storage/storage.h"

namespace calve::storage {

// A file on its way to a store, in parts that count from 0.
struct Upload {
  struct Part {
    int number;
    int64_t offset;
    std::string_view bytes;
    bool is_last;
  };

  std::string location;
  std::string id;
  // What SendPart gave for each part, and their size together. Only CompleteUpload may read these.
  std::deque<std::string> receipts;
  int64_t bytes = 0;
  // Of the parts so far, for a store that takes them in order.
  mutable uint32_t checksum = 0;
};

// A storage behind HTTP. Each kind of store supplies a few calls, and files are built on those.
class ObjectStore : public Storage, public std::enable_shared_from_this<ObjectStore> {
 public:
  // `service` is how messages call it, and `prefix` is that of its properties, such as "s3.".
  ObjectStore(std::string service, std::string_view prefix, StorageSettings settings,
              std::shared_ptr<Runtime> runtime);

  std::shared_ptr<InputFile> Open(const std::string& location, int64_t likely_size) override;
  std::unique_ptr<OutputFile> Create(const std::string& location) override;
  std::string Read(const std::string& location) override { return Get(location, 0, std::nullopt); }
  void SyncNames(const Strings&) override {}

  int64_t PartBytes(int number) const;

 protected:
  // Fewer bytes, or none, if the file ends first. Without a size, all from the offset on.
  virtual std::string Get(const std::string& location, int64_t offset,
                          std::optional<int64_t> size) = 0;
  virtual int64_t SizeOf(const std::string& location) = 0;
  // For a name that nobody else can choose.
  virtual void Put(const std::string& location, std::string_view bytes) = 0;

  // Whether a part must have arrived before the next is sent.
  virtual bool TakesPartsInOrder() const = 0;
  // Gives the upload's id, in a store that has such.
  virtual std::string StartUpload(const std::string&) { return ""; }
  // Gives the part's receipt.
  virtual std::string SendPart(const Upload& upload, const Upload::Part& part) = 0;
  virtual void CompleteUpload(const Upload& upload) = 0;
  virtual void AbortUpload(const Upload& upload) = 0;

  // For a PutIfAbsent that found a file which may be its own, as the request went out twice.
  bool Holds(const std::string& location, std::string_view bytes);
  [[noreturn]] static void FailAsIncomplete(const Upload& upload);

  const StorageSettings settings_;
  const net::HttpClient http_;

 private:
  class Input;
  class Output;

  const int64_t first_part_bytes_;
  // What all uploads hold together: parts that are being filled, and those being sent.
  std::atomic<int64_t> waiting_bytes_ = 0;
  Budget being_sent_{64 * kMiB};
};

using StoreMaker = std::shared_ptr<ObjectStore>(const StorageSettings&,
                                                const std::shared_ptr<Runtime>&);
StoreMaker MakeS3Store, MakeGcsStore, MakeAzureStore, MakeWebHdfsStore;

}  // namespace calve::storage
