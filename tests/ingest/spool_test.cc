#include <gtest/gtest.h>

#include <filesystem>
#include <map>
#include <random>

#include "base/fail.h"
#include "base/runtime.h"
#include "base/text.h"
#include "ingest/spool/recent_keys.h"

namespace calve::ingest {
namespace {

TEST(Records, AnImpossibleCountIsRefused) {
  const std::string name = SystemRuntime().NewUuid();
  const std::string path = Format("{}/{}", File::TemporaryDirectory(), name);
  std::string bytes;
  ingest::AppendRecord({{.rows = INT64_MAX}}, name, bytes);
  File::ForWriting(path).Write(bytes);
  EXPECT_THROW(ingest::ReadRecords(path), Error);
  std::filesystem::remove(path);
}

TEST(RecentKeys, KeepsExactlyTheWindowAcrossStarts) {
  const std::string path = Format("{}/{}", File::TemporaryDirectory(), SystemRuntime().NewUuid());
  const auto tag = [](int64_t key) { return Format("{:012}", key); };
  int64_t next = 0;
  // The second run goes round the end in the middle of a batch.
  for (const int64_t count : {ingest::RecentKeys::kWindow - 50, int64_t{75}, int64_t{200}}) {
    ingest::RecentKeys keys(path);
    const ingest::BatchId batch{.number = keys.newest_batch() + 1};
    keys.Reserve(count);
    for (const int64_t end = next + count; next < end; ++next) keys.Add({.tag = tag(next)}, batch);
    keys.Save();
  }
  const ingest::RecentKeys keys(path);
  std::filesystem::remove(path);
  const int64_t oldest = next - ingest::RecentKeys::kWindow;
  EXPECT_EQ(keys.Find(tag(oldest - 1)), nullptr);
  for (int64_t key = oldest; key < next; ++key) ASSERT_NE(keys.Find(tag(key)), nullptr) << key;
  EXPECT_EQ(keys.Find(tag(next - 1))->batch.number, 3);
}

}  // namespace
}  // namespace calve::ingest
