#include "parquet/write/packed_numbers.h"

#include "base/bytes.h"
#include "base/compression.h"
#include "support/core.h"

namespace calve::test {
namespace {

TEST(PackedNumbers, AreAFrameThatZstdUnpacks) {
  std::mt19937_64 random(5);
  for (const size_t count : {1024, 16'385, 16'386, 16'387, 16'386 + 127, 16'386 + 128, 40'000}) {
    for (int bits = 8; bits <= 48; bits += 4) {
      std::string page(random() % 300, 'x');
      const uint64_t base = random();
      for (size_t i = 0; i < count; ++i)
        page += BytesOf(base ^ (random() & ((uint64_t{1} << bits) - 1)));
      const std::optional<std::string> frame = parquet::PackNumbers(page, count, page.size());
      ASSERT_EQ(frame.has_value(), bits <= 40);
      if (!frame) continue;
      std::string unpacked(page.size(), 0);
      Decompress(Codec::kZstd, *frame, unpacked);
      ASSERT_TRUE(unpacked == page && Unzstd(*frame) == page) << count << " of " << bits;
      EXPECT_FALSE(parquet::PackNumbers(page, count, frame->size() - 100));
    }
  }
}

TEST(PackedNumbers, HaveOutliersAnywhere) {
  std::mt19937_64 random(6);
  for (int round = 0; round < 300; ++round) {
    const size_t count = 1024 + (random() % (round % 10 == 0 ? 40'000 : 300));
    std::string page(random() % 20, 'x');
    uint64_t number = random();
    for (size_t i = 0; i < count; ++i) {
      const bool is_near_an_end = i < 4 || i + 3 > count;
      number += random() % (is_near_an_end ? 2 : 500) == 0 ? random() : 1 + (round % 3 * 300);
      page += BytesOf(number);
    }
    const std::optional<std::string> frame = parquet::PackNumbers(page, count, count * 3);
    ASSERT_TRUE(frame && Unzstd(*frame) == page && frame->size() < count * 3) << round;
  }
}

}  // namespace
}  // namespace calve::test
