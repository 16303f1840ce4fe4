#include <algorithm>

#include "input/column_list.h"
#include "maintain/expiry.h"
#include "support/core.h"
#include "table/read/manifests.h"

namespace calve::test {
namespace {

class EachCatalog : public testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(Commit, EachCatalog, testing::Values("filesystem", "sql"));

// Lets a rival act once, just before the hooked writer stores its metadata file.
void BeforeFirstCommit(Warehouse& house, std::function<void()> rival) {
  house.hook = [rival = std::move(rival)](std::string_view call, const std::string& location,
                                          bool) mutable {
    const bool stores =
        (call == "PutIfAbsent" || call == "Create") && location.ends_with(".metadata.json");
    if (stores && rival) std::exchange(rival, nullptr)();
  };
}

void KeepOneOldVersion(const Warehouse& house) {
  table::CreateTable(*house.catalog, house.name, input::ParseColumnList("n long"),
                     {.properties = {{"write.metadata.previous-versions-max", "1"}}});
}

// Returns whether the append got as far as the failing step.
bool AppendThroughFault(const std::string& type, bool table_exists, int failing_step) {
  Warehouse house(type);
  Strings expected = {"1", "2"};
  if (table_exists) {
    KeepOneOldVersion(house);
    house.Append(R"({"n":0})");
    expected.insert(expected.begin(), "0");
  }
  const Strings before = house.Rows();
  std::atomic<int> step = 0;
  house.hook = [&](std::string_view call, const std::string&, bool) {
    if (step++ == failing_step) Fail(kUnavailable, "{} broke", call);
  };
  const std::string rows = R"([{"n":1},{"n":2}])";
  const input::AppendOptions options{
      .write_key = "batch", .partition_column = "n", .partition_by = "identity"};
  try {
    house.AppendHooked(rows, options);
    EXPECT_EQ(house.Rows(), expected);
  } catch (const Error& error) {
    EXPECT_TRUE(error.retryable()) << error.what();
    if (error.kind() != kCommitUnknown) {
      EXPECT_EQ(house.Rows(), before) << error.what();
      EXPECT_EQ(house.Files(".parquet").size(), before.size()) << error.what();
    }
  }
  house.Append(rows, options);
  EXPECT_EQ(house.Rows(), expected) << "step " << failing_step;
  // Other engines go by the hint.
  if (const Table table = house.Load(); type == "filesystem") {
    const std::string hint =
        table.storage->Read(table.metadata->location + "/metadata/version-hint.text");
    EXPECT_TRUE(table.metadata_location.ends_with("/v" + hint + ".metadata.json")) << failing_step;
  }
  return step > failing_step;
}

TEST_P(EachCatalog, ReplayLandsOnceWhicheverStorageCallFailed) {
  for (const bool table_exists : {false, true}) {
    int step = 0;
    while (AppendThroughFault(GetParam(), table_exists, step)) ++step;
    EXPECT_GT(step, 30);
  }
}

TEST_P(EachCatalog, SyncsEveryFileBeforeTheCommit) {
  Warehouse house(GetParam());
  std::set<std::string> closed;
  std::set<std::string> durable;
  house.hook = [&](std::string_view call, const std::string& location, bool done) {
    if (call == "Close" && done) closed.insert(location);
    if (call == "SyncName" && closed.contains(location)) durable.insert(location);
    if (!location.ends_with(".metadata.json")) return;
    for (const char* ending : {".parquet", ".avro"}) {
      for (const std::string& path : house.Files(ending))
        EXPECT_TRUE(durable.contains(path)) << path;
    }
  };
  house.AppendHooked(R"({"n":1})");
  EXPECT_GE(durable.size(), 3);
}

TEST_P(EachCatalog, RivalsWithOneKeyMakeOneSnapshot) {
  Warehouse house(GetParam());
  BeforeFirstCommit(house, [&] { house.Append(R"({"n":1})", {.write_key = "k"}); });
  const std::string reply = input::ResultJson(house.AppendHooked(R"({"n":1})", {.write_key = "k"}));
  EXPECT_NE(reply.find(R"("alreadyCommitted":true)"), std::string::npos);
  EXPECT_EQ(house.Rows(), Strings{"1"});
  EXPECT_EQ(house.Files(".parquet").size(), 1);
}

TEST_P(EachCatalog, LoserOfACreationMatchesTheWinnersColumns) {
  Warehouse house(GetParam());
  BeforeFirstCommit(house, [&] {
    house.Append(R"({"b":"x","a":1.5})", {.partition_column = "b", .partition_by = "identity"});
  });
  house.AppendHooked(R"([{"a":2,"b":"y"},{"a":3,"b":"z"}])");
  EXPECT_EQ(house.Rows(), (Strings{"x,1.5", "y,2.0", "z,3.0"}));
  EXPECT_EQ(house.Files(".parquet").size(), 3);
}

TEST_P(EachCatalog, RivalsThatAddColumnsKeepThemApart) {
  Warehouse house(GetParam());
  house.Append(R"({"n":0})");
  BeforeFirstCommit(house,
                    [&] { house.Append(R"({"n":1,"theirs":"t"})", {.json = {.evolve = true}}); });
  house.AppendHooked(R"({"n":2,"ours":"o"})", {.json = {.evolve = true}});
  EXPECT_EQ(house.Rows(), (Strings{"0,null,null", "1,t,null", "2,null,o"}));
}

TEST_P(EachCatalog, SlowWriterCannotWinANumberThatWasUsedAndDeleted) {
  Warehouse house(GetParam());
  KeepOneOldVersion(house);
  BeforeFirstCommit(house, [&] {
    for (int n = 1; n <= 5; ++n) house.Append(Format(R"({{"n":{}}})", n));
  });
  house.AppendHooked(R"({"n":6})");
  EXPECT_EQ(house.Rows(), (Strings{"1", "2", "3", "4", "5", "6"}));
  EXPECT_EQ(house.Files(".metadata.json").size(), 2);
}

TEST_P(EachCatalog, TableThatWasDroppedAndRecreatedIsNotWrittenTo) {
  Warehouse house(GetParam());
  house.Append(R"({"n":1})");
  BeforeFirstCommit(house, [&] {
    house.catalog->DropTable(house.name);
    house.Append(R"({"other":"new"})");
  });
  EXPECT_EQ(ErrorOf([&] { house.AppendHooked(R"({"n":2})"); }).kind(), kNoSuchTable);
  EXPECT_EQ(house.Rows(), Strings{"new"});
}

TEST(Commit, ThatWasBuiltOnBeforeItCouldBeConfirmedCountsOnce) {
  Warehouse house;
  KeepOneOldVersion(house);
  house.hook = [&](std::string_view call, const std::string&, bool done) {
    for (int n = 2; call == "PutIfAbsent" && done && n <= 5; ++n)
      house.Append(Format(R"({{"n":{}}})", n));
  };
  house.AppendHooked(R"({"n":1})");
  EXPECT_EQ(house.Rows(), (Strings{"1", "2", "3", "4", "5"}));
}

TEST(Commit, WhoseSnapshotExpiredBeforeItCouldBeConfirmedIsNotRepeated) {
  for (const bool table_exists : {false, true}) {
    Warehouse house;
    if (table_exists) KeepOneOldVersion(house);
    house.hook = [&, once = true](std::string_view call, const std::string&, bool done) mutable {
      if (call != "PutIfAbsent" || !done || !std::exchange(once, false)) return;
      house.Append(R"({"n":2})");
      maintain::ExpireSnapshots(*house.catalog, house.Load(), {.older_than_ms = 0});
    };
    EXPECT_EQ(ErrorOf([&] { house.AppendHooked(R"({"n":1})"); }).kind(), kCommitUnknown);
    EXPECT_EQ(house.Rows(), (Strings{"1", "2"}));
  }
}

TEST(Commit, WithNothingToDoSyncsTheVersionThatItRestsOn) {
  Warehouse house;
  house.Append(R"({"n":1})");
  Strings synced;
  house.hook = [&](std::string_view call, const std::string& location, bool done) {
    if (call == "SyncName" && done) synced.push_back(location);
  };
  table::CommitChange(
      *house.hooked, house.name,
      table::PlanDelete(*house.hooked, house.name, expr::ParseFilter("n = 2"), true, "main"), {});
  EXPECT_EQ(synced, Strings{house.Load().metadata_location});
}

TEST(Commit, WithoutAnAnswerKeepsItsFilesAndMayLandLater) {
  Warehouse house;
  house.Append(R"({"n":0})");
  std::string delayed;
  house.hook = [&](std::string_view call, const std::string& location, bool done) {
    if (call != "PutIfAbsent" || !done) return;
    std::filesystem::rename(delayed = location, house.directory / "in flight");
    Fail(kUnavailable, "no answer");
  };
  EXPECT_EQ(ErrorOf([&] { house.AppendHooked(R"({"n":1})", {.write_key = "k"}); }).kind(),
            kCommitUnknown);
  std::filesystem::rename(house.directory / "in flight", delayed);
  house.Append(R"({"n":1})", {.write_key = "k"});
  EXPECT_EQ(house.Rows(), (Strings{"0", "1"}));
}

TEST(Commit, RetriesWithoutAKeyDoNotDoubleRows) {
  Warehouse house;
  house.Append(R"({"n":0})");
  int outage = 0;
  house.hook = [&](std::string_view call, const std::string&, bool done) {
    if (call == "PutIfAbsent" && done) outage = 3;
    if (--outage >= 0) Fail(kUnavailable, "no answer");
  };
  house.AppendHooked(R"({"n":1})", {.retries = 3});
  EXPECT_EQ(house.Rows(), (Strings{"0", "1"}));
}

TEST(Commit, TimeoutEndsAnAttemptAndLeavesNothing) {
  Warehouse house;
  house.hook = [&](std::string_view, const std::string&, bool) { house.runtime->now_ms += 100; };
  EXPECT_EQ(ErrorOf([&] { house.AppendHooked(R"({"n":1})", {.timeout_ms = 1500}); }).kind(),
            kTimeout);
  EXPECT_EQ(house.Files(""), Strings{});
}

TEST(Commit, MergesSmallManifestsAndKeepsTheirSequenceNumbers) {
  Warehouse house;
  table::CreateTable(
      *house.catalog, house.name, input::ParseColumnList("n long"),
      {.format_version = 3, .properties = {{"commit.manifest.min-count-to-merge", "4"}}});
  for (int n = 1; n <= 9; ++n) house.Append(Format(R"({{"n":{}}})", n));
  const Table table = house.Load();
  const ManifestFiles manifests =
      table::ReadManifestList(table, *table.metadata->CurrentSnapshot());
  EXPECT_LT(manifests.size(), 4);
  std::set<std::optional<int64_t>> row_ids;
  for (const ManifestFile& manifest : manifests) {
    table::ReadManifest(table, manifest, {}, [&](ManifestEntry&& entry) {
      EXPECT_EQ(entry.file.stats.at(0).lower, BytesOf(entry.sequence_number.value_or(0)));
      row_ids.insert(entry.file.first_row_id);
    });
  }
  EXPECT_EQ(row_ids.size(), 9);
}

}  // namespace
}  // namespace calve::test
