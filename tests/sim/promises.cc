#include "promises.h"

#include "base/json.h"
#include "columns/column.h"
#include "table/read/scan.h"

namespace calve::sim {
namespace {

constexpr size_t kValueColumn = 2;

double NumberOf(const Value& value) {
  if (const auto* whole = std::get_if<int64_t>(&value)) return static_cast<double>(*whole);
  return IsNull(value) ? -1 : std::get<double>(value);
}

}  // namespace

double Promises::ValueOf(int64_t row) {
  return static_cast<double>(row) + (row % 3 == 2 ? 0.5 : 0);
}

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
  const RowStream stream = table::Scan(table, {.snapshot_id = snapshot.id}).Read();
  while (const std::optional<Batch> batch = stream.next()) {
    for (int64_t i = 0; i < batch->rows; ++i) {
      const int64_t row = std::get<int64_t>(columns::ValueAt(*batch->columns[0], i));
      if (row < 0 || row >= std::ssize(fates_)) world_.Violate(Format("nobody wrote row {}", row));
      if (batch->columns.size() > kValueColumn &&
          NumberOf(columns::ValueAt(*batch->columns[kValueColumn], i)) != ValueOf(row))
        world_.Violate(Format("row {} has lost its value in snapshot {}", row, snapshot.id));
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

void Promises::CheckRejects(const Table& table, const std::optional<Table>& rejects) const {
  if (table.metadata->properties.contains("calve.retyped-columns")) world_.Count("retyped tables");
  if (table.metadata->CurrentSchema().fields.size() > kValueColumn) return;
  std::set<std::pair<int64_t, std::string>> kept;
  if (rejects) {
    const RowStream stream = table::Scan(*rejects, {.columns = {"write_key", "payload"}}).Read();
    while (const std::optional<Batch> batch = stream.next()) {
      for (int64_t i = 0; i < batch->rows; ++i) {
        const std::pair<int64_t, std::string> entry(
            ParseJson(columns::ByteStrings(*batch->columns[1])[i]).at("id").get<int64_t>(),
            columns::ByteStrings(*batch->columns[0])[i]);
        if (kept.contains(entry)) world_.Violate(Format("row {} is rejected twice", entry.first));
        kept.insert(entry);
        world_.Count("rejects read");
      }
    }
  }
  for (int64_t row = 0; row < std::ssize(fates_); ++row) {
    const auto entry = kept.lower_bound({row, ""});
    if (fates_[row] == kPresent && (entry == kept.end() || entry->first != row))
      world_.Violate(Format("the value of row {} is not among the rejects", row));
  }
}

}  // namespace calve::sim
