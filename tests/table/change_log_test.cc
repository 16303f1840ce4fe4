#include "table/write/change_log.h"

#include <algorithm>

#include "input/column_list.h"
#include "maintain/compaction.h"
#include "support/core.h"
#include "table/write/write.h"

namespace calve::test {
namespace {

using table::RowAction;

// A table of (id, n, kept) and a model of it. Random updates may leave `kept` out.
class LoggedTable {
 public:
  LoggedTable(int seed, int format_version, const std::string& mode) : random_(seed) {
    Fields columns = input::ParseColumnList("id long, n long, kept long");
    columns[0].required = true;
    table::CreateTable(*house.catalog, house.name, columns,
                       {.format_version = format_version,
                        .properties = {{"write.merge.mode", mode}},
                        .identifier_columns = {"id"}});
  }

  // Commits several rounds of changes as one snapshot.
  void Change(int rounds, int changes) {
    table::CommitChange(*house.catalog, house.Load(), [&](const Table& base) {
      const Fields& columns = base.metadata->CurrentSchema().fields;
      table::RowEditor editor(base, files::DataWriterOptions());
      for (int round = 0; round < rounds; ++round) {
        table::ChangeLogBuilder log(columns, {columns[0]});
        for (int i = 0; i < changes; ++i) AddChange(log);
        table::ApplyChangeLog(editor, columns, {columns[0]}, columns::StreamOf({log.Finish()}));
      }
      table::Change change = table::ChangeBy(table::EmptyCommit(*base.metadata), base);
      editor.ApplyTo(change);
      return change;
    });
  }

  Strings Expected() const {
    Strings rows;
    for (const auto& [id, row] : model_)
      rows.push_back(Format("{},{},{}", id, row.first, row.second));
    std::ranges::sort(rows);
    return rows;
  }

  Warehouse house;

 private:
  int64_t Below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }

  void AddChange(table::ChangeLogBuilder& log) {
    int64_t id = Below(40);
    auto old = model_.extract(id);
    log.key[0].AddNumber(id);
    if (old && Below(3) == 0) {
      for (columns::ColumnBuilder& column : log.row) column.AddNull();
      return log.End(RowAction::kDelete);
    }
    if (const int64_t other = Below(80); old && other < 40 && !model_.contains(other)) id = other;
    const bool keeps = old && Below(2) == 0;
    const auto& [n, kept] = model_[id] = {Below(1000), keeps ? old.mapped().second : Below(1000)};
    log.row[0].AddNumber(id);
    log.row[1].AddNumber(n);
    keeps ? log.Keep(2) : log.row[2].AddNumber(kept);
    log.End(old ? RowAction::kUpdate : RowAction::kInsert);
  }

  std::mt19937_64 random_;
  std::map<int64_t, std::pair<int64_t, int64_t>> model_;
};

TEST(ChangeLog, RoundsOfOneCommitSeeEachOther) {
  for (int seed = 0; seed < 8; ++seed) {
    LoggedTable table(seed, 2 + (seed % 2), seed < 4 ? "merge-on-read" : "copy-on-write");
    for (size_t commits = 1; commits <= 4; ++commits) {
      table.Change(4, seed % 4 < 2 ? 10 : 100);
      EXPECT_EQ(table.house.Rows(), table.Expected()) << seed;
      EXPECT_EQ(table.house.Load().metadata->snapshots.size(), commits);
    }
  }
}

TEST(ChangeLog, AMirrorsCompactionKeepsItsWorkThroughRivalsDeletes) {
  for (int seed = 0; seed < 8; ++seed) {
    LoggedTable table(seed, 2 + (seed % 2), "merge-on-read");
    for (int i = 0; i < 6; ++i) table.Change(1, 12);
    Warehouse& house = table.house;
    int rivals = 3;
    std::atomic<int> outputs = 0;
    house.hook = [&](std::string_view call, const std::string& location, bool done) {
      if (done) return;
      if (call == "Create" && location.ends_with(".parquet") && !Contains(location, "deletes-"))
        ++outputs;
      if (call == "PutIfAbsent" && rivals-- > 0) table.Change(1, seed < 4 ? 6 : 60);
    };
    maintain::Compact(*house.hooked, house.hooked->LoadTable(house.name), {.is_mirror = true});
    EXPECT_EQ(house.Rows(), table.Expected()) << seed;
    EXPECT_EQ(outputs, 1) << seed;
    EXPECT_LE(rivals, 0) << seed;
  }
}

}  // namespace
}  // namespace calve::test
