#include <gtest/gtest.h>

#include "storage/object/object_store.h"

namespace calve {
namespace {

// The size of the largest file that 10,000 parts make.
int64_t CheckParts(int64_t first_bytes) {
  const auto store = storage::MakeS3Store(
      {.properties = {{"s3.multipart.part-size-bytes", std::to_string(first_bytes)}}},
      std::make_shared<SystemRuntime>());
  int64_t total = 0;
  for (int number = 0; number < 10'000; ++number) {
    const int64_t bytes = store->PartBytes(number);
    EXPECT_TRUE(bytes >= 5 * kMiB && bytes <= 4000 * kMiB && bytes % (256 * kKiB) == 0) << bytes;
    total += bytes;
  }
  return total;
}

TEST(Upload, PartsGrowWithinTheLimitsOfEveryStore) {
  EXPECT_GT(CheckParts((5 * kMiB) + 1), 600'000 * kMiB);
  EXPECT_GT(CheckParts(1024 * kMiB), 20'000'000 * kMiB);
}

}  // namespace
}  // namespace calve
