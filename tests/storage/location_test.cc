#include "storage/location.h"

#include <gtest/gtest.h>

namespace calve {
namespace {

TEST(Location, IsTheSameUnderEverySchemeOfItsStore) {
  EXPECT_TRUE(storage::SameLocation("s3://lake/db/t", "s3a://lake/db/t/"));
  EXPECT_TRUE(storage::SameLocation("gs://lake/db/t", "gcs://lake/db/t"));
  EXPECT_TRUE(storage::SameLocation("file:///lake/db/t", "/lake/db/t/"));
}

TEST(Location, DiffersBetweenStoresWhoseBucketsShareAName) {
  EXPECT_FALSE(storage::SameLocation("s3://lake/db/t", "gs://lake/db/t"));
  EXPECT_FALSE(storage::SameLocation("s3://lake/db/t", "/lake/db/t"));
}

}  // namespace
}  // namespace calve
