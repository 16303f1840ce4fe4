#include "calve/client.h"

#include <arrow/c/bridge.h>
#include <arrow/table.h>

#include "support/core.h"

// The public API, through the shared library.
namespace calve::test {
namespace {

std::shared_ptr<arrow::Table> All(const Rows& rows) {
  return arrow::ImportRecordBatchReader(rows.get()).ValueOrDie()->ToTable().ValueOrDie();
}

class ClientTest : public testing::Test {
 protected:
  Warehouse warehouse;
  const Client client{warehouse.directory};
};

TEST_F(ClientTest, AnAppendSaysWhatBecameOfItsRows) {
  const Appended first = client.Append("plant.readings", R"({"id": 1})", {.write_key = "a"});
  EXPECT_EQ(first.rows_written, 1);
  const Appended replay = client.Append("plant.readings", R"({"id": 1})", {.write_key = "a"});
  EXPECT_TRUE(replay.already_committed);
  EXPECT_EQ(replay.snapshot, first.snapshot);
  EXPECT_EQ(replay.rows_written, 0);
  const Appended lossy = client.Append("plant.readings", R"([{"id": "x"}, {"id": 2, "b": 1}])");
  EXPECT_EQ(lossy.parse_failures, 1);
  EXPECT_EQ(lossy.ignored_fields, Strings{"b"});
  EXPECT_EQ(client.Append("plant.readings", "[]").snapshot, std::nullopt);
  EXPECT_EQ(All(client.Scan("plant.readings"))->num_rows(), 3);
}

TEST_F(ClientTest, AScanObeysItsSettings) {
  const auto first = client.Append("db.t", R"([{"a": 1, "b": 1}, {"a": 2, "b": 2}])").snapshot;
  client.Append("db.t", R"({"a": 3, "b": 3})");
  const auto count = [&](const ScanSettings& settings) {
    return All(client.Scan("db.t", settings))->num_rows();
  };
  EXPECT_EQ(count({.filter = "a > 1"}), 2);
  EXPECT_EQ(count({.limit = 1}), 1);
  EXPECT_EQ(count({.snapshot = first}), 2);
  EXPECT_EQ(count({.since = first}), 1);
  EXPECT_EQ(All(client.Scan("db.t", {.select = {"B", "a"}}))->ColumnNames(), (Strings{"b", "a"}));
}

TEST_F(ClientTest, RowsOutliveTheirClient) {
  const auto other = [&] { return Client(warehouse.directory); };
  const Rows answer = other().Sql(
      "EXPORT TO PARQUET (table='db.t') AS FROM range(7); SELECT * FROM db.t WHERE range < 3");
  const Rows scanned = other().Scan("db.t");
  EXPECT_EQ(All(answer)->num_rows(), 3);
  EXPECT_EQ(All(scanned)->num_rows(), 7);
}

TEST_F(ClientTest, BadInputIsAnErrorAndWritesNothing) {
  const auto append = [&](const AppendSettings& settings) {
    return ErrorOf([&] { client.Append("db.t", R"({"a": 1})", settings); }).kind();
  };
  EXPECT_EQ(append({.write_key = ""}), ErrorKind::kUsage);
  EXPECT_EQ(append({.timeout_seconds = -1}), ErrorKind::kUsage);
  EXPECT_EQ(append({.partition_column = "a", .partition_by = "week"}), ErrorKind::kUsage);
  EXPECT_EQ(ErrorOf([&] { client.Scan("db.t"); }).kind(), ErrorKind::kNoSuchTable);
  client.Append("db.t", R"({"a": 1})");
  for (const ScanSettings& wrong : {ScanSettings{.filter = ""}, {.limit = -1}})
    EXPECT_EQ(ErrorOf([&] { client.Scan("db.t", wrong); }).kind(), ErrorKind::kInvalid);
}

TEST_F(ClientTest, AFailedReadIsTheStreamsError) {
  client.Append("db.t", R"({"a": 1})");
  std::filesystem::remove_all(warehouse.directory / "db/t/data");
  const auto reader = arrow::ImportRecordBatchReader(client.Scan("db.t").get()).ValueOrDie();
  for (int attempt = 0; attempt < 2; ++attempt)
    EXPECT_NE(reader->Next().status().message().find(".parquet"), std::string::npos);
}

}  // namespace
}  // namespace calve::test
