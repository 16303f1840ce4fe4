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

}  // namespace
}  // namespace calve::test
