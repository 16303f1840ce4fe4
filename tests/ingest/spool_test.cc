#include <gtest/gtest.h>

#include <filesystem>
#include <map>
#include <random>

#include "base/fail.h"
#include "base/runtime.h"
#include "base/text.h"
#include "ingest/ledger.h"
#include "ingest/spool/recent_keys.h"

namespace calve::ingest {
namespace {

TEST(Ledger, NeverHoldsWhatWasNotAddedNorForgetsWhatIsPinned) {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    std::mt19937_64 random(seed);
    std::string text;
    std::set<uint64_t> pinned;
    std::map<ingest::BatchId, bool> was_added;
    for (ingest::BatchId batch{.number = 1}; batch.number < 300; ++batch.number) {
      if (random() % 20 == 0) batch.epoch = random();
      if (random() % 30 == 0) pinned.insert(batch.number);
      was_added[batch] = random() % 2 == 0;
      if (!was_added[batch]) continue;
      ingest::Ledger ledger(text);
      ledger.Add(batch, pinned);
      ASSERT_TRUE(ledger.Holds(batch));
      text = ledger.ToString();
    }
    EXPECT_LE(Split(text, ',').size(), 32 + pinned.size());
    const ingest::Ledger ledger(text);
    for (const auto& [batch, added] : was_added) {
      EXPECT_FALSE(ledger.Holds({batch.number, batch.epoch + 1}));
      if (added && !pinned.contains(batch.number)) continue;
      EXPECT_EQ(ledger.Holds(batch), added) << "seed " << seed;
    }
  }
}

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
