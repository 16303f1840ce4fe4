#include "table/write/row_editor.h"

#include <algorithm>

#include "columns/arrow_types.h"
#include "columns/keys/fingerprint.h"
#include "columns/keys/key_set.h"
#include "columns/keys/range.h"
#include "columns/keys/sorted_rows.h"
#include "columns/typing/conform.h"
#include "table/read/manifests.h"
#include "table/read/task_reader.h"
#include "table/write/row_delta.h"

namespace calve::table {
namespace {

constexpr int kPositionBits = 36;
constexpr int64_t kChunkBytes = 64 * kMiB;
constexpr int64_t kMostFoundBytes = 64 * kMiB;
// So many keys touch most pages of any table, so only their range is worth testing.
constexpr int64_t kMostListedKeys = 32'768;

std::vector<ScanTask> TasksOfMain(const Table& table) {
  std::vector<ScanTask> tasks;
  const Snapshot* head = table.metadata->CurrentSnapshot();
  if (head == nullptr) return tasks;
  for (const TaskStream next = PlanFiles(table, *head, {}); std::optional<ScanTask> task = next();)
    tasks.push_back(std::move(*task));
  return tasks;
}

Expr FilterFor(const Field& field, const arrow::ArrayData& keys) {
  if (!field.type.IsScalar() || field.type.IsFloating() || keys.GetNullCount() > 0) return {};
  const auto predicate = [&](expr::Op op, Values values) {
    return expr::Predicate(op, field.id, field.type, std::move(values));
  };
  if (keys.length > kMostListedKeys) {
    const auto [lowest, highest] = columns::RangeOf(keys);
    return expr::Combine(expr::Op::kAnd, {predicate(expr::Op::kGreaterEqual, {lowest}),
                                          predicate(expr::Op::kLessEqual, {highest})});
  }
  Values values;
  for (int64_t row = 0; row < keys.length; ++row) values.push_back(columns::ValueAt(keys, row));
  return predicate(expr::Op::kIn, std::move(values));
}

bool IsSparse(const ScanTask& task, const files::Positions& removed) {
  auto gone = static_cast<int64_t>(removed.cardinality());
  for (const auto& deletes : task.deletes) gone += ReferencedDataFile(*deletes) ? deletes->rows : 0;
  return task.file.bytes <= 32 * kMiB && gone * 5 >= task.file.rows * 3;
}

// The keys that are looked for, each as often as it was given.
class WantedKeys {
 public:
  // Gives equal keys the same one of the `numbers`.
  WantedKeys(const Batch& keys, std::vector<uint32_t>& numbers)
      : first_(keys.rows, -1), next_(keys.rows) {
    numbers = set_.Insert(columns::FingerprintsOf(keys));
    for (auto row = static_cast<int32_t>(keys.rows); row-- > 0;)
      next_[row] = std::exchange(first_[numbers[row]], row);
  }

  // Makes the request skip the rows that have none of the keys.
  void Narrow(const Fields& key, files::ReadRequest& request) const {
    for (const Field& field : key) request.delete_columns.insert(field.id);
    request.drop_deleted = [this, &key, earlier = std::move(request.drop_deleted)](
                               int64_t position, const columns::ColumnLookup& lookup, Mask& mask) {
      if (earlier) earlier(position, lookup, mask);
      Batch keys{.rows = std::ssize(mask)};
      for (const Field& field : key) keys.columns.push_back(lookup(field.id));
      const auto matches = set_.Find(columns::FingerprintsOf(keys), mask);
      std::ranges::fill(mask, 0);
      for (const auto& [row, number] : matches) mask[row] = 1;
    };
  }

  // Pairs stored rows with the given keys that can take another, as (stored row, given row).
  std::vector<std::pair<int32_t, int32_t>> Claim(const Batch& stored,
                                                 RowEditor::Matching matching) {
    std::vector<std::pair<int32_t, int32_t>> pairs;
    for (const auto& [row, number] :
         set_.Find(columns::FingerprintsOf(stored), Mask(stored.rows, 1))) {
      int32_t& first = first_[number];
      if (first < 0) continue;
      pairs.emplace_back(row, first);
      if (matching == RowEditor::kOneRowEach) first = next_[first];
    }
    return pairs;
  }

 private:
  columns::KeySet set_{2};
  // A list of the unclaimed given rows for each distinct key.
  std::vector<int32_t> first_;
  std::vector<int32_t> next_;
};

// Returns the stream's batches for as long as they are in the sort order. It leaves the first that
// is not in `rest`.
BatchStream SortedStart(const BatchStream& rows, const columns::Sorter& sorter, Batches& rest) {
  return [&, last = std::string()]() mutable -> std::optional<Batch> {
    std::optional<Batch> batch = rest.empty() ? rows() : std::nullopt;
    if (!batch || batch->rows == 0) return batch;
    const columns::RowKeys keys = sorter.KeysOf({&*batch, 1});
    bool ascends = last <= keys[0];
    for (size_t row = 1; ascends && row < keys.size(); ++row) ascends = keys[row - 1] <= keys[row];
    last = keys[keys.size() - 1];
    if (ascends) return batch;
    rest.push_back(std::move(*batch));
    return std::nullopt;
  };
}

void TakeInHalves(const Batch& rows, const std::function<bool(const Batch&)>& take) {
  if (take(rows)) return;
  TakeInHalves(rows.Slice(0, rows.rows / 2), take);
  TakeInHalves(rows.Slice(rows.rows / 2, rows.rows - (rows.rows / 2)), take);
}

Batch Joined(Batches batches) {
  Batch all;
  for (const Batch& batch : batches) all.rows += batch.rows;
  for (size_t c = 0; c < batches[0].columns.size(); ++c) {
    std::vector<Column> pieces;
    for (Batch& batch : batches) pieces.push_back(std::move(batch.columns[c]));
    all.columns.push_back(columns::Concatenate(pieces));
  }
  return all;
}

}  // namespace

RowEditor::RowEditor(const Table& table, files::DataWriterOptions options)
    : RowEditor(table, TasksOfMain(table)) {
  options_ = std::move(options);
}

RowEditor::RowEditor(Table table, std::vector<ScanTask> tasks)
    : table_(std::move(table)), tasks_(std::move(tasks)), removed_(tasks_.size()) {}

int64_t RowEditor::StoredRows() const {
  int64_t rows = 0;
  for (size_t i = 0; i < tasks_.size(); ++i) rows += IsGone(i) ? 0 : tasks_[i].file.rows;
  return rows;
}

bool RowEditor::IsGone(size_t task) const {
  return std::cmp_equal(removed_[task].cardinality(), tasks_[task].file.rows);
}

BatchStream RowEditor::Read(Fields columns, const Expr& filter) const {
  return Read(std::move(columns), filter, [](files::ReadRequest&) {});
}

BatchStream RowEditor::Read(Fields columns, const Expr& filter, const Narrow& narrow) const {
  std::vector<ScanTask> tasks;
  for (size_t i = 0; i < tasks_.size(); ++i) {
    Expr residual = expr::Residual(filter, [&](const Expr& predicate) {
      return expr::BoundsFor(predicate, tasks_[i].file.StatsOf(predicate.field_id));
    });
    if (residual.op == expr::Op::kFalse || IsGone(i)) continue;
    ScanTask& task = tasks.emplace_back(tasks_[i]);
    task.residual = std::move(residual);
    task.narrow = [i, narrow, removed = removed_[i]](const DataFile&, files::ReadRequest& request) {
      request.first_address = static_cast<int64_t>(i) << kPositionBits;
      files::SkipPositions(removed, request);
      narrow(request);
    };
  }
  columns.push_back({.id = kAddressColumnId, .name = "address", .type = Primitive(TypeId::kLong)});
  return ReadTasks(table_, table_.metadata->CurrentSchema().fields, columns,
                   StreamOf(std::move(tasks)), 32 * kMiB)
      .next;
}

std::optional<RowEditor::Found> RowEditor::RemoveByKey(const Fields& key, const Batch& keys,
                                                       const Fields& wanted) {
  std::optional<Found> found = FindByKey(key, keys, wanted, kOneRowEach);
  if (!found) return found;
  for (const auto& [number, address] : found->matches) Remove(address);
  return found;
}

std::optional<RowEditor::Found> RowEditor::FindByKey(const Fields& key, const Batch& keys,
                                                     const Fields& wanted,
                                                     Matching matching) const {
  Found found{.rows = std::vector<int32_t>(keys.rows)};
  WantedKeys unclaimed(keys, found.numbers);
  std::vector<Expr> filters = {expr::Constant(keys.rows > 0)};
  for (size_t k = 0; k < key.size() && keys.rows > 0; ++k)
    filters.push_back(FilterFor(key[k], *keys.columns[k]));
  Fields columns = key;
  columns.insert(columns.end(), wanted.begin(), wanted.end());
  const BatchStream next = Read(columns, expr::Combine(expr::Op::kAnd, std::move(filters)),
                                [&](auto& request) { unclaimed.Narrow(key, request); });

  Batches values = {{.rows = 1}};
  for (const Field& field : wanted)
    values[0].columns.push_back(columns::ColumnOfNulls(columns::ToArrow(field.type), 1));
  for (int64_t bytes = 0; const std::optional<Batch> batch = next();) {
    const auto first_value = batch->columns.begin() + std::ssize(key);
    std::vector<int32_t> claimed;
    for (const auto& [stored, given] :
         unclaimed.Claim({batch->rows, {batch->columns.begin(), first_value}}, matching)) {
      claimed.push_back(stored);
      found.matches.emplace_back(found.numbers[given],
                                 columns::Numbers<int64_t>(*batch->columns.back())[stored]);
      found.rows[given] = static_cast<int32_t>(found.matches.size());
    }
    const Batch& some = values.emplace_back(RowsAt({first_value, wanted.size()}, claimed));
    if (bytes += some.Bytes(); bytes > kMostFoundBytes && keys.rows > 2) return std::nullopt;
  }
  found.values = Joined(std::move(values));
  return found;
}

void RowEditor::Remove(int64_t address) {
  removed_[address >> kPositionBits].add(address & ((uint64_t{1} << kPositionBits) - 1));
}

void RowEditor::RemoveAll() {
  for (size_t i = 0; i < tasks_.size(); ++i) removed_[i].addRange(0, tasks_[i].file.rows);
}

RowEditor RowEditor::RemovedRows() const {
  RowEditor others = *this;
  for (size_t i = 0; i < tasks_.size(); ++i) others.removed_[i].flip(0, tasks_[i].file.rows);
  return others;
}

// Rows often come in the table's order, or start so. Those are spared the sort.
void RowEditor::Add(const Fields& columns, const BatchStream& given) {
  const TableMetadata& metadata = *table_.metadata;
  const Fields all = FindField(columns, kRowIdColumnId) != nullptr
                         ? ColumnsWithLineage(metadata)
                         : metadata.CurrentSchema().fields;
  const BatchStream rows = columns::Conformed({columns::ToArrowSchema(columns), given}, all);
  const auto write = [&](const BatchStream& some, bool is_sorted) {
    files::DataWriterOptions options = options_;
    options.columns = all;
    options.is_sorted = is_sorted;
    for (DataFile& file : files::WriteDataFiles({columns::ToArrowSchema(all), some}, metadata,
                                                *table_.storage, *table_.runtime, options)) {
      tasks_.push_back({.file = file});
      removed_.emplace_back();
      added_.push_back(std::move(file));
    }
  };
  if (metadata.DefaultOrder().fields.empty()) return write(rows, false);
  const columns::Sorter sorter(metadata.DefaultOrder(), all);
  Batches rest;
  write(SortedStart(rows, sorter, rest), true);
  if (rest.empty()) return;
  write(
      [&, first = std::optional(std::move(rest[0]))]() mutable {
        return first ? std::exchange(first, std::nullopt) : rows();
      },
      false);
}

void RowEditor::ApplyTo(Change& change, bool rewrites_sparse) const {
  std::vector<ScanTask> edited;
  std::vector<ScanTask> sparse;
  std::map<std::string_view, std::optional<files::Positions>> positions;
  for (size_t i = 0; i < tasks_.size(); ++i) {
    if (removed_[i].isEmpty()) continue;
    (rewrites_sparse && IsSparse(tasks_[i], removed_[i]) ? sparse : edited).push_back(tasks_[i]);
    positions[tasks_[i].file.path] = IsGone(i) ? std::nullopt : std::optional(removed_[i]);
  }
  RowDelta delta;
  delta.Reset(added_);
  const auto find = [&](const ScanTask& task, FileRewriter&) {
    return positions.at(task.file.path);
  };
  if (!edited.empty()) delta.Remove(table_, edited, find, "write.merge.mode");
  if (!sparse.empty()) delta.Remove(table_, sparse, find, "");
  delta.ApplyTo(change);
  for (const DataFile& file : added_) change.counts.inserted += file.rows;
}

Batch RowsAt(std::span<const Column> columns, std::span<const int32_t> rows) {
  Batch taken{.rows = std::ssize(rows)};
  for (const Column& column : columns) taken.columns.push_back(columns::Take(column, rows));
  return taken;
}

void InChunks(const BatchStream& rows, const std::function<bool(const Batch&)>& take) {
  // What it takes to look a row up.
  constexpr int64_t kRowOverheadBytes = 32;
  const auto flush = [&](Batches some) { TakeInHalves(Joined(std::move(some)), take); };
  Batches rest = columns::BufferBatches(rows, kChunkBytes, kRowOverheadBytes, flush);
  if (!rest.empty()) flush(std::move(rest));
}

}  // namespace calve::table
