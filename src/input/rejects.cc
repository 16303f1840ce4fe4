#include "input/rejects.h"

#include <fcntl.h>

#include <algorithm>

#include "columns/arrow_types.h"
#include "columns/column.h"
#include "columns/column_builder.h"
#include "storage/location.h"
#include "table/read/scan.h"
#include "table/write/write.h"

namespace calve::input {
namespace {

constexpr const char* kVersionProperty = "calve.rejects.format-version";
constexpr int kVersion = 1;

const Type kText = Primitive(TypeId::kString);
const Fields kColumns = {{.name = "rejected_at", .type = Primitive(TypeId::kTimestampTz)},
                         {.name = "write_key", .type = kText},
                         {.name = "reason", .type = kText},
                         {.name = "payload", .type = kText}};

size_t HashAt(const Batch& batch, int64_t row) {
  return std::hash<std::string_view>()(columns::ByteStrings(*batch.columns.back())[row]);
}

table::CommitResult Write(Catalog& catalog, const TableName& name, BatchStream rejects,
                          const std::string& write_key, const table::SnapshotOptions& snapshot,
                          const Provenance& provenance) {
  const Column now =
      columns::ColumnOf(catalog.environment().runtime->NowMs() * 1000, kColumns[0].type);
  const auto next = [=, rejects = std::move(rejects)] {
    std::optional<Batch> batch = rejects();
    if (!batch) return batch;
    batch->columns.insert(batch->columns.begin(),
                          {columns::Repeat(now, batch->rows),
                           columns::Repeat(columns::ColumnOf(write_key, kText), batch->rows)});
    return batch;
  };
  const auto check = [](const Table& table) {
    if (GetInteger(table.metadata->properties, kVersionProperty, kVersion) > kVersion)
      Fail(kUnsupported, "a later release of calve has made that table");
  };
  table::StreamSource source([&] { return RowStream{columns::ToArrowSchema(kColumns), next}; });
  return table::WriteTable(
      catalog, name, source,
      {.definition = {.properties = Overlay(provenance.of_new_table,
                                            {{kVersionProperty, std::to_string(kVersion)}})},
       .snapshot = snapshot,
       .check = check});
}

}  // namespace

TableName RejectsTableOf(const TableName& table) { return {table.space, table.name + "_rejects"}; }

std::optional<Table> FindRejectsTable(Catalog& catalog, const TableName& table) {
  std::optional<Table> found = catalog.FindTable(RejectsTableOf(table));
  return found && found->metadata->properties.contains(kVersionProperty) ? found : std::nullopt;
}

void Rejects::Add(const std::vector<Reject>& rejects) {
  if (rejects.empty()) return;
  columns::ColumnBuilder reasons({.type = kText});
  columns::ColumnBuilder rows({.type = kText});
  for (const Reject& reject : rejects) {
    reasons.AddBytes(reject.reason);
    rows.AddBytes(reject.row);
  }
  spill_.Write({.rows = std::ssize(rejects), .columns = {reasons.Finish(), rows.Finish()}}, run_);
  size_ += std::ssize(rejects);
}

void Rejects::Clear() {
  run_.clear();
  size_ = 0;
}

BatchStream Rejects::AllBut(Counts kept) const {
  return [next = spill_.Read(run_), kept = std::move(kept)]() mutable -> std::optional<Batch> {
    while (std::optional<Batch> batch = next()) {
      Mask is_new(batch->rows);
      for (int64_t row = 0; row < batch->rows; ++row) {
        const auto count = kept.find(HashAt(*batch, row));
        is_new[row] = uint8_t{count == kept.end() || count->second-- <= 0};
      }
      batch->rows = std::ranges::count(is_new, 1);
      for (Column& column : batch->columns) column = columns::ApplyMask(column, is_new);
      if (batch->rows > 0) return batch;
    }
    return std::nullopt;
  };
}

void Rejects::KeepInFile(const std::string& path) {
  const File out(path, O_WRONLY | O_CREAT | O_APPEND);
  if (size_ == 0) return;
  out.Lock();
  for (const BatchStream next = AllBut(in_file_); const std::optional<Batch> batch = next();) {
    std::string lines;
    for (int64_t row = 0; row < batch->rows; ++row)
      lines.append(columns::ByteStrings(*batch->columns.back())[row]) += '\n';
    out.Write(lines);
    for (int64_t row = 0; row < batch->rows; ++row) ++in_file_[HashAt(*batch, row)];
  }
  if (!out.IsRegular()) return;
  out.Sync();
  File(storage::Parent(path), O_RDONLY).Sync();
}

void Rejects::KeepInTable(Catalog& catalog, const TableName& table, const std::string& write_key,
                          const Provenance& provenance,
                          const std::optional<table::Progress>& progress) {
  const TableName name = RejectsTableOf(table);
  try {
    Counts kept;
    for (int round = 1; AllBut(kept)(); ++round) {
      // The progress outlasts the write key, which may expire before a dead letter is replayed.
      table::SnapshotOptions snapshot{.write_key = write_key, .summary = provenance.of_snapshot};
      if (round == 1) snapshot.progress = progress;
      if (round > 1) snapshot.write_key = Format("{} ({})", write_key, round);
      const auto write = [&] {
        return Write(catalog, name, AllBut(kept), write_key, snapshot, provenance);
      };
      table::CommitResult result;
      try {
        result = write();
      } catch (const Error& error) {
        // The loser of a race to create the table may have lost access to its files.
        if (error.kind() != kConflict) throw;
        result = write();
      }
      if (!result.already_committed) return;
      // If the table has changed since the earlier attempt, this one may have rejected other rows.
      const table::Scan scan(result.table,
                             {.filter = expr::ParseFilter("write_key = " + Quote(write_key, '\'')),
                              .columns = {"payload"}});
      kept.clear();
      for (const RowStream rows = scan.Read(); const std::optional<Batch> batch = rows.next();) {
        for (int64_t row = 0; row < batch->rows; ++row) ++kept[HashAt(*batch, row)];
      }
    }
  } catch (const Error& error) {
    if (error.kind() == kInterrupted) throw;
    Fail(error.kind() == kCommitUnknown ? kUnavailable : error.kind(),
         "nothing was appended, as the rows that do not fit could not be kept in '{}' (rejects can "
         "also go to a file, or to none): {}",
         name.ToString(), error.what());
  }
}

}  // namespace calve::input
