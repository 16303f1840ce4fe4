#include "storage/any_storage.h"

#include <map>

#include "base/bytes.h"
#include "base/fail.h"
#include "net/url.h"
#include "storage/forwarding_storage.h"
#include "storage/local_storage.h"
#include "storage/location.h"
#include "storage/remote_storage.h"

namespace calve {
namespace {

int64_t PartBytes(const Properties& properties) {
  constexpr int64_t kStep = 256 * kKiB;  // GCS takes only multiples of it.
  const int64_t bytes = GetInteger(properties, "s3.multipart.part-size-bytes", 8 * kMiB);
  if (bytes < 5 * kMiB || bytes > 1024 * kMiB)
    Fail(kInvalid, "the property s3.multipart.part-size-bytes must be from 5 MiB to 1 GiB");
  return bytes / kStep * kStep;
}

class AnyStorage : public ForwardingStorage {
 public:
  // No store is contacted yet, and a wrong setting is found before any file is blamed for it.
  AnyStorage(const StorageSettings& settings, const std::shared_ptr<Runtime>& runtime)
      : local_(MakeLocalStorage(runtime)) {
    const std::map<std::string_view, StoreMaker*> makers = {{"s3", MakeS3Store},
                                                            {"gs", MakeGcsStore},
                                                            {"abfs", MakeAzureStore},
                                                            {"webhdfs", MakeWebHdfsStore}};
    for (const auto& [store, make] : makers)
      remote_[store] = MakeRemoteStorage(make(settings, runtime), PartBytes(settings.properties));
  }

 protected:
  std::pair<Storage&, std::string> Route(const std::string& location, bool) override {
    if (IsLocal(location)) return {*local_, location};
    const auto found = remote_.find(StoreOf(location));
    if (found == remote_.end()) {
      Fail(kUnsupported, "there is no store for {}://; use s3, gs, abfs or webhdfs",
           SchemeOf(location));
    }
    // Every later message would repeat it.
    if (Url::Parse(location).user.find(':') != std::string::npos) {
      Fail(kDenied, "a {}:// location cannot hold a secret; give that as a property",
           SchemeOf(location));
    }
    if (AuthorityOf(location).empty() && SchemeOf(location) != "hdfs")
      Fail(kNoSuchFile, "{} names no bucket or host", location);
    return {*found->second, location};
  }

 private:
  std::shared_ptr<Storage> local_;
  std::map<std::string_view, std::shared_ptr<Storage>> remote_;
};

}  // namespace

std::shared_ptr<Storage> MakeAnyStorage(const StorageSettings& settings,
                                        const std::shared_ptr<Runtime>& runtime) {
  return std::make_shared<AnyStorage>(settings, runtime);
}

}  // namespace calve
