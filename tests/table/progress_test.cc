#include "table/commit/progress.h"

#include <gtest/gtest.h>

#include <random>

#include "base/text.h"

namespace calve::table {
namespace {

TEST(Progress, NeverHoldsWhatWasNotAddedNorForgetsWhatIsPinned) {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    std::mt19937_64 random(seed);
    Properties table;
    std::vector<std::pair<Progress, bool>> was_added;
    Progress batch{.property = "read", .number = 1};
    for (; batch.number < 300; ++batch.number) {
      if (random() % 20 == 0) batch.epoch = random();
      if (random() % 30 == 0) batch.pinned.insert(batch.number);
      if (!was_added.emplace_back(batch, random() % 2 == 0).second) continue;
      table = batch.AddedTo(table);
      ASSERT_TRUE(batch.IsIn(table));
    }
    EXPECT_LE(Split(table["read"], ',').size(), 32 + batch.pinned.size());
    for (const auto& [old, added] : was_added) {
      EXPECT_FALSE((Progress{"read", old.epoch + 1, old.number}.IsIn(table)));
      if (added && !batch.pinned.contains(old.number)) continue;
      EXPECT_EQ(old.IsIn(table), added) << "seed " << seed;
    }
  }
}

}  // namespace
}  // namespace calve::table
