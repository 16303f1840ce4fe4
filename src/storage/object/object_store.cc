#include "storage/object/object_store.h"

#include <algorithm>

namespace calve::storage {
namespace {

int64_t FirstPartBytes(const Properties& properties) {
  constexpr int64_t kStep = 256 * kKiB;  // GCS takes only multiples of it.
  const int64_t bytes = GetInteger(properties, "s3.multipart.part-size-bytes", 8 * kMiB);
  if (bytes < 5 * kMiB || bytes > 1024 * kMiB)
    Fail(kInvalid, "the property s3.multipart.part-size-bytes must be from 5 MiB to 1 GiB");
  return bytes / kStep * kStep;
}

}  // namespace

ObjectStore::ObjectStore(std::string service, std::string_view prefix, StorageSettings settings,
                         std::shared_ptr<Runtime> runtime)
    : settings_(std::move(settings)),
      http_(std::move(service), {settings_.properties, prefix}, std::move(runtime)),
      first_part_bytes_(FirstPartBytes(settings_.properties)) {}

// Later parts are larger, as S3 allows at most 10,000 parts. A part may have at most 5 GiB on S3,
// and 4,000 MiB on Azure.
int64_t ObjectStore::PartBytes(int number) const {
  return std::min(first_part_bytes_ << std::clamp((number / 1000) - 3, 0, 10), 4000 * kMiB);
}

bool ObjectStore::HasContents(const std::string& location, std::string_view bytes) {
  try {
    return Read(location) == bytes;
  } catch (const Error& error) {
    throw Error(kUnavailable, error.what());
  }
}

void ObjectStore::FailAsIncomplete(const Upload& upload) {
  Fail(kUnavailable, "cannot write {}: the store did not keep what was sent", upload.location);
}

}  // namespace calve::storage
