#include "table/read/changes.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/time/spelled_time.h"
#include "columns/column_builder.h"
#include "columns/keys/fingerprint.h"
#include "columns/keys/sorted_rows.h"
#include "table/read/changed_files.h"

// The rows of the changed files are read with their kind, and sorted so that equal rows meet and
// cancel. What is left is sorted again by key, to pair each update's old row with its new one.
namespace calve::table {
namespace {

enum Kind : uint8_t { kDelete, kInsert, kUpdateBefore, kUpdateAfter, kUnchanged };
// These are Spark's names.
constexpr std::array kKindNames = {"DELETE", "INSERT", "UPDATE_BEFORE", "UPDATE_AFTER"};

constexpr int kChangeTypeColumnId = 2147483543;
// The working columns follow the table's and the row id, and have ids that no table uses.
constexpr int kLowHashId = -1;
constexpr int kHighHashId = -2;
constexpr int kKindId = -3;

// Is told how many removed and added rows have one key, and appends the new kind of each.
using Verdict = void(int64_t removed, int64_t added, std::vector<Kind>& kinds);

void CancelEqualRows(int64_t removed, int64_t added, std::vector<Kind>& kinds) {
  const int64_t equal = std::min(removed, added);
  kinds.insert(kinds.end(), removed - equal, kDelete);
  kinds.insert(kinds.end(), 2 * equal, kUnchanged);
  kinds.insert(kinds.end(), added - equal, kInsert);
}

void PairUpdates(int64_t removed, int64_t added, std::vector<Kind>& kinds) {
  const bool is_update = removed == 1 && added == 1;
  kinds.insert(kinds.end(), removed, is_update ? kUpdateBefore : kDelete);
  kinds.insert(kinds.end(), added, is_update ? kUpdateAfter : kInsert);
}

Column KindColumn(std::span<const Kind> kinds) {
  columns::ColumnBuilder builder({.type = Primitive(TypeId::kInt)});
  for (const Kind kind : kinds) builder.AddNumber<int32_t>(kind);
  return builder.Finish();
}

SortOrder OrderBy(const std::vector<int>& ids) {
  SortOrder order;
  for (const int id : ids) order.fields.push_back({.source_id = id});
  return order;
}

// Sorts the rows by the key, and gives them the kinds of the verdict. A row with a null in its key
// is judged alone.
BatchStream Judge(const BatchStream& rows, const Fields& fields, std::vector<int> key,
                  Verdict verdict) {
  const columns::TermColumns key_columns(OrderBy(key).fields, fields);
  const columns::Sorter by_key(OrderBy(key), fields);
  key.push_back(kKindId);
  const auto sorted = std::make_shared<columns::SortedRows>(rows, OrderBy(key), fields);
  std::vector<Kind> kinds;
  std::array<int64_t, 2> counts{};
  std::string last;
  for (const BatchStream next = sorted->Read(); const std::optional<Batch> batch = next();) {
    const columns::RowKeys keys = by_key.KeysOf({&*batch, 1});
    const Batch parts = key_columns.Of(*batch);
    const columns::Numbers<int32_t> given(*batch->columns.back());
    for (int64_t row = 0; row < batch->rows; ++row) {
      const auto has_value = [&](const Column& part) { return columns::IsValid(*part, row); };
      if (keys[row] != last || !std::ranges::all_of(parts.columns, has_value)) {
        verdict(counts[kDelete], counts[kInsert], kinds);
        counts = {};
        last = keys[row];
      }
      ++counts[given[row]];
    }
  }
  verdict(counts[kDelete], counts[kInsert], kinds);
  return [sorted, next = sorted->Read(), kinds = std::move(kinds), first = size_t{0}]() mutable {
    std::optional<Batch> batch;
    while ((batch = next())) {
      const auto own =
          std::span(kinds).subspan(std::exchange(first, first + batch->rows), batch->rows);
      batch->columns.back() = KindColumn(own);
      Mask kept(own.size());
      std::ranges::transform(own, kept.begin(), [](Kind kind) { return kind != kUnchanged; });
      batch->rows = std::ranges::count(kept, 1);
      for (Column& column : batch->columns) column = columns::ApplyMask(column, kept);
      if (batch->rows > 0) break;
    }
    return batch;
  };
}

// Old files lack the columns that were added since, even required ones.
void MakeOptional(Type& type) {
  for (Field& field : type.fields) {
    if (type.id == TypeId::kStruct) field.required = false;
    MakeOptional(field.type);
  }
}

// Gives the removed rows and then the added ones, with the working columns.
BatchStream ReadBothSides(const Table& table, const Fields& schema, ChangedFiles files,
                          bool is_hashed) {
  Fields columns = schema;
  columns.push_back(*FindField(MetadataColumns(), kRowIdColumnId));
  const auto read = [=](std::vector<ScanTask> tasks) {
    return ReadTasks(table, schema, columns, StreamOf(std::move(tasks))).next;
  };
  return [=, next = read(std::move(files.removed)), added = std::move(files.added),
          kind = kDelete]() mutable {
    std::optional<Batch> batch = next();
    if (!batch && kind == kDelete) {
      kind = kInsert;
      next = read(std::move(added));
      batch = next();
    }
    if (!batch) return batch;
    if (is_hashed) {
      const Batch values{batch->rows, {batch->columns.begin(), batch->columns.end() - 1}};
      for (const Column& half : columns::FingerprintsOf(values).columns)
        batch->columns.push_back(half);
    }
    batch->columns.push_back(KindColumn(std::vector<Kind>(batch->rows, kind)));
    return batch;
  };
}

BatchStream NetChanges(BatchStream rows, Fields fields, const TableMetadata& table) {
  fields.push_back(*FindField(MetadataColumns(), kRowIdColumnId));
  fields.push_back({.id = kLowHashId, .type = Primitive(TypeId::kLong)});
  fields.push_back({.id = kHighHashId, .type = Primitive(TypeId::kLong)});
  fields.push_back({.id = kKindId, .type = Primitive(TypeId::kInt)});
  std::vector<int> key = table.CurrentSchema().identifier_field_ids;
  if (key.empty() && table.format_version >= 3) {
    key = {kRowIdColumnId};
    // Among equal rows, the one that has kept its id is the one that did not change.
    rows = Judge(rows, fields, {kLowHashId, kHighHashId, kRowIdColumnId}, CancelEqualRows);
  }
  rows = Judge(rows, fields, {kLowHashId, kHighHashId}, CancelEqualRows);
  return key.empty() ? rows : Judge(rows, fields, key, PairUpdates);
}

// A time before the table's first snapshot stands for the empty table.
const Snapshot* ChooseOrEmpty(const TableMetadata& table, const ScanOptions& options) {
  if (!options.as_of_ms) return ChooseSnapshot(table, options);
  const Snapshot* first =
      table.snapshot_log.empty() ? nullptr : table.FindSnapshot(table.snapshot_log[0].snapshot_id);
  // Some writers clear the parent's id when the parent expires.
  const bool is_before_all = first != nullptr && !first->parent_id && first->sequence_number <= 1 &&
                             *options.as_of_ms < first->timestamp_ms;
  return is_before_all || table.snapshots.empty() ? nullptr : ChooseSnapshot(table, options);
}

}  // namespace

ScanOptions ParseSnapshotChoice(const TableMetadata& table, const std::string& text) {
  const std::optional<int64_t> id = ParseNumber<int64_t>(text);
  if (table.refs.contains(text)) return {.ref = text};
  if (id && table.FindSnapshot(*id) != nullptr) return {.snapshot_id = id};
  for (const auto& moment : {ParseMoment(text), ParseDigitsAsMoment(text)}) {
    if (moment)
      return {.as_of_ms =
                  static_cast<int64_t>(FloorDivide<Int128>(moment->TotalNanos(), 1'000'000))};
  }
  // Reading either of these fails, and says why.
  return id ? ScanOptions{.snapshot_id = id} : ScanOptions{.ref = text};
}

TypedRows ReadChanges(const Table& table, const ScanOptions& since, const ScanOptions& until) {
  const TableMetadata& metadata = *table.metadata;
  if (table.restrictions.planner)
    Fail(kUnsupported, "the catalog plans the scans of '{}', and does not tell what has changed",
         table.name.ToString());
  Type row = StructOf(metadata.CurrentSchema().fields);
  MakeOptional(row);
  ChangedFiles files = PlanChanges(table, row.fields, ChooseOrEmpty(metadata, since),
                                   ChooseOrEmpty(metadata, until));
  const bool has_both_sides = !files.removed.empty() && !files.added.empty();
  BatchStream rows = ReadBothSides(table, row.fields, std::move(files), has_both_sides);
  if (has_both_sides) rows = NetChanges(std::move(rows), row.fields, metadata);

  Field name{.id = kChangeTypeColumnId,
             .name = "_change_type",
             .type = Primitive(TypeId::kString),
             .required = true};
  while (MatchField(row.fields, name.name) != nullptr) name.name = "_" + name.name;
  row.fields.insert(row.fields.begin(), name);
  return {row.fields, [rows, name, width = row.fields.size()] {
            std::optional<Batch> batch = rows();
            if (!batch) return batch;
            const columns::Numbers<int32_t> kinds(*batch->columns.back());
            columns::ColumnBuilder names(name);
            for (int64_t i = 0; i < batch->rows; ++i) names.AddBytes(kKindNames[kinds[i]]);
            batch->columns.insert(batch->columns.begin(), names.Finish());
            batch->columns.resize(width);
            return batch;
          }};
}

}  // namespace calve::table
