#include <map>

#include "columns/arrow_types.h"
#include "columns/column.h"
#include "columns/typed_rows.h"
#include "input/column_list.h"
#include "support/core.h"
#include "table/read/scan.h"

namespace calve::test {
namespace {

// With so little memory, every round spills, and a partition has more runs than one merge takes.
TEST(Writer, SortsEachPartitionIntoOneFileWithinATinyBudget) {
  const Warehouse house;
  const Fields columns = input::ParseColumnList("part long, key long, label string");
  std::mt19937_64 random(11);
  std::vector<Values> rows;
  std::map<int64_t, std::vector<Values>> expected;
  for (int64_t i = 0; i < 20'000; ++i) {
    const auto part = static_cast<int64_t>(random() % 3);
    rows.push_back({part, i % 7 == 0 ? Value{} : static_cast<int64_t>(random() % 500) - 250,
                    Format("row {}", i)});
    expected[part].push_back(rows.back());
  }
  // Null is the least Value, so it comes last.
  for (auto& [part, some] : expected)
    std::ranges::stable_sort(some, std::greater(), [](const Values& row) { return row[1]; });

  table::StreamSource source([&] {
    RowsBuilder builder(columns);
    for (const Values& row : rows) builder.Add(columns::Cells(row.begin(), row.end()));
    return RowStream{columns::ToArrowSchema(columns), builder.Finish().next};
  });
  const table::Definition definition{.partition_by = Terms{{.column = "part"}},
                                     .order_by = {{.column = "key", .descending = true}}};
  const table::CommitResult result =
      table::WriteTable(*house.catalog, house.name, source,
                        {.definition = definition, .files = {.memory_bytes = 48 * kKiB}});

  EXPECT_EQ(result.files, 3);
  std::map<int64_t, std::vector<Values>> read;
  const RowStream stream = table::Scan(result.table, {}).Read();
  while (const std::optional<Batch> batch = stream.next()) {
    for (int64_t row = 0; row < batch->rows; ++row) {
      Values values;
      for (const Column& column : batch->columns) values.push_back(columns::ValueAt(*column, row));
      read[std::get<int64_t>(values[0])].push_back(values);
    }
  }
  EXPECT_TRUE(read == expected);
}

TEST(TypedRows, WidenNarrowDecimals) {
  const Column narrow = arrow::ArrayData::Make(
      arrow::decimal32(5, 2), 2, {nullptr, arrow::Buffer::FromVector<int32_t>({150, -225})}, 0);
  const columns::TypedRows rows =
      columns::WithTypes({.schema = arrow::schema({arrow::field("price", narrow->type)}),
                          .next = columns::StreamOf(Batches{{.rows = 2, .columns = {narrow}}})});
  const Column wide = rows.next().value().columns[0];
  ASSERT_GE(wide->buffers[1]->size(), 32);
  EXPECT_TRUE(columns::ValueAt(*wide, 0) == Value(Int128{150}));
  EXPECT_TRUE(columns::ValueAt(*wide, 1) == Value(Int128{-225}));
}

}  // namespace
}  // namespace calve::test
