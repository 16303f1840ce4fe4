#include "promises.h"

#include "data/column.h"
#include "table/scan.h"

namespace calve::sim {

Promises::Ids Promises::NewRows(int64_t count) {
  Ids rows;
  for (; count > 0; --count) {
    rows.push_back(std::ssize(fates_));
    fates_.push_back(kEither);
  }
  return rows;
}

void Promises::Promise(const Ids& rows, Fate fate) {
  if (Self()->is_dead) return;
  for (const int64_t row : rows) {
    fates_[row] = fate;
    if (fate != kEither)
      world_.Count(fate == kPresent ? "acknowledgements" : "rows ruled out", std::to_string(row));
  }
}

void Promises::PromiseIn(const Snapshot& snapshot, const Ids& rows) {
  if (!Self()->is_dead) by_snapshot_[snapshot.id] = rows;
}

std::set<int64_t> Promises::Read(const Table& table, const Snapshot& snapshot) const {
  std::set<int64_t> rows;
  const RowStream stream = Scan(table, {.columns = {"id"}, .snapshot_id = snapshot.id}).Read();
  while (const std::optional<Batch> batch = stream.next()) {
    for (int64_t i = 0; i < batch->rows; ++i) {
      const int64_t row = std::get<int64_t>(ValueAt(*batch->columns[0], i));
      if (row < 0 || row >= std::ssize(fates_)) world_.Violate(Format("nobody wrote row {}", row));
      if (!rows.insert(row).second)
        world_.Violate(Format("row {} is doubled in snapshot {}", row, snapshot.id));
    }
  }
  return rows;
}

void Promises::Check(const std::optional<Table>& table) const {
  std::set<int64_t> current;
  for (const SnapshotPtr& snapshot :
       table ? table->metadata->snapshots : std::vector<SnapshotPtr>()) {
    std::set<int64_t> rows;
    try {
      rows = Read(*table, *snapshot);
    } catch (const Error& error) {
      return world_.Violate(Format("snapshot {} is unreadable: {}", snapshot->id, error.what()));
    }
    world_.Count("snapshots read");
    for (const int64_t row :
         by_snapshot_.contains(snapshot->id) ? by_snapshot_.at(snapshot->id) : Ids()) {
      if (!rows.contains(row))
        world_.Violate(Format("row {} is not in its snapshot {}", row, snapshot->id));
    }
    if (snapshot.get() == table->metadata->CurrentSnapshot()) current = std::move(rows);
  }
  for (int64_t row = 0; row < std::ssize(fates_); ++row) {
    if (fates_[row] == kPresent && !current.contains(row))
      world_.Violate(Format("row {} is lost", row));
    if (fates_[row] == kAbsent && current.contains(row))
      world_.Violate(Format("row {} is there, though it was refused or deleted", row));
  }
}

}  // namespace calve::sim
