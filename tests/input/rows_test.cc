#include <gtest/gtest.h>

#include "input/column_list.h"
#include "input/json/row_converter.h"

namespace calve {
namespace {

TEST(RowConverter, NullsOfTheLongestFixedComeInBatchesOfBoundedSize) {
  input::JsonChunk chunk;
  for (int i = 0; i < 70; ++i) chunk.text += "{}\n";
  int64_t rows = 0;
  input::MakeConverter(input::ParseColumnList("a fixed[1048576]"), {})(
      chunk, [&](const Batch& batch, const input::ConversionReport&) {
        EXPECT_LE(batch.Bytes(), 64 * kMiB);
        rows += batch.rows;
      });
  EXPECT_EQ(rows, 70);
}

}  // namespace
}  // namespace calve
