#include "table/write/upsert.h"

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/compare.h>

#include <algorithm>

#include "columns/arrow_types.h"
#include "columns/variant/variants.h"
#include "table/read/scan.h"

namespace calve::table {
namespace {

bool SameValue(const Column& a, int64_t i, const Column& b, int64_t j, const Type& type) {
  if (type.id == TypeId::kUnknown) return true;
  if (type.id == TypeId::kVariant && columns::IsValid(*a, i) && columns::IsValid(*b, j))
    return columns::Variants(*a)[i].Canonical() == columns::Variants(*b)[j].Canonical();
  if (type.IsNested()) {
    const auto exactly = arrow::EqualOptions().nans_equal(true).signed_zeros_equal(false);
    return arrow::ArrayRangeEquals(*arrow::MakeArray(a), *arrow::MakeArray(b), i, i + 1, j,
                                   exactly);
  }
  if (!columns::IsValid(*a, i) || !columns::IsValid(*b, j))
    return columns::IsValid(*a, i) == columns::IsValid(*b, j);
  return columns::VisitValues(*a, [&]<class View>(const View& values) {
    const auto x = values[i];
    const auto y = View(*b)[j];
    if constexpr (std::is_floating_point_v<decltype(x)>) return BytesOf(x) == BytesOf(y);
    return x == y;
  });
}

// Returns the columns to read from the table: those of the new rows, then those whose values an
// updated row keeps, and last the file and position of each row.
Fields ScannedColumns(const KeyedRows& source, const TableMetadata& table) {
  Fields columns = source.columns();
  std::set<int> left_out = {kLastUpdatedColumnId};
  for (const Field& column : columns) left_out.insert(column.id);
  for (const Field& column : ColumnsWithLineage(table)) {
    if (!left_out.contains(column.id)) columns.push_back(column);
  }
  std::ranges::copy(Project(MetadataColumns(), {kFileColumnId, kPositionColumnId}),
                    std::back_inserter(columns));
  return columns;
}

// Reads the rows of these tasks that may have one of the new keys.
RowStream Candidates(const KeyedRows& source, const Table& table, std::vector<ScanTask> tasks) {
  for (ScanTask& task : tasks)
    task.narrow = [&](const DataFile&, files::ReadRequest& request) { source.Narrow(request); };
  return ReadTasks(table, table.metadata->CurrentSchema().fields,
                   ScannedColumns(source, *table.metadata), StreamOf(std::move(tasks)), 32 * kMiB);
}

// Joins the new rows with the table's candidates in key order, and gives the rows to write.
class MergeJoin {
 public:
  MergeJoin(KeyedRows& source, const Table& table, std::vector<ScanTask> tasks,
            const UpsertOptions& options)
      : source_(source),
        options_(options),
        columns_(ScannedColumns(source, *table.metadata)),
        old_rows_(Candidates(source, table, std::move(tasks)).next, source.order(), columns_),
        next_new_(source.rows().Read()),
        next_old_(old_rows_.Read()),
        kept_(columns_.size() - 2 - source.columns().size()) {}

  Fields OutputColumns() const { return {columns_.begin(), columns_.end() - 2}; }

  std::optional<Batch> Next() {
    std::optional<Batch> batch = next_new_();
    if (!batch) return std::nullopt;
    const columns::RowKeys keys = source_.rows().KeysOf(*batch);
    std::vector<int32_t> rows_to_write;
    // For each written row, its index in `kept_`. Index 0 holds the defaults, for inserted rows.
    std::vector<int32_t> origins;
    for (size_t c = 0; c < kept_.size(); ++c)
      kept_[c] = {columns::DefaultOf(columns_[batch->columns.size() + c], &Field::write_default)};
    int32_t updates = 0;
    for (int32_t row = 0; row < batch->rows; ++row) {
      const bool is_new = !SkipTo(keys[row]);
      if (is_new ? !options_.inserts : !Replace(*batch, row, keys[row])) continue;
      ++(is_new ? result.counts.inserted : result.counts.updated);
      rows_to_write.push_back(row);
      origins.push_back(is_new ? 0 : ++updates);
    }
    KeepValues();
    Batch out{.rows = std::ssize(rows_to_write)};
    for (const Column& column : batch->columns)
      out.columns.push_back(out.rows == batch->rows ? column
                                                    : columns::Take(column, rows_to_write));
    for (const std::vector<Column>& pieces : kept_)
      out.columns.push_back(columns::Take(columns::Concatenate(pieces), origins));
    return out;
  }

  JoinResult result;

 private:
  // Moves on to the first old row that is not below the key, and says whether it has that key.
  bool SkipTo(std::string_view key) {
    for (;; ++row_) {
      if (row_ == old_.rows) {
        std::optional<Batch> batch = next_old_();
        if (!batch) return false;
        KeepValues();
        old_ = std::move(*batch);
        old_keys_ = old_rows_.KeysOf(old_);
        row_ = 0;
      }
      if (old_keys_[row_] >= key) return old_keys_[row_] == key;
    }
  }

  // Replaces all old rows with the key, and returns true, unless updates are off or the only such
  // row equals the new one.
  bool Replace(const Batch& batch, int32_t row, std::string_view key) {
    bool same = true;
    for (size_t c = 0; same && c < batch.columns.size(); ++c)
      same = SameValue(batch.columns[c], row, old_.columns[c], row_, columns_[c].type);
    const Batch first = old_;
    const int32_t first_row = row_;
    bool replaces = options_.updates && !same;
    RecordMatch(first, first_row, replaces);
    for (++row_; SkipTo(key); ++row_) {
      RecordMatch(old_, row_, options_.updates);
      if (options_.updates && !std::exchange(replaces, true)) RecordMatch(first, first_row, true);
    }
    if (!replaces) return false;
    if (first.columns[0] != updated_batch_.columns[0]) KeepValues();
    updated_batch_ = first;
    updated_rows_.push_back(first_row);
    return true;
  }

  void RecordMatch(const Batch& old, int32_t row, bool is_replaced) {
    const std::string_view path = columns::ByteStrings(*old.columns.end()[-2])[row];
    auto file = result.matched.find(path);
    if (file == result.matched.end()) file = result.matched.emplace(path).first;
    if (is_replaced)
      result.replaced[*file].add(columns::Numbers<uint64_t>(*old.columns.back())[row]);
  }

  // Copies the values that updated rows keep from the old ones, so that the old batch can be freed.
  void KeepValues() {
    for (size_t c = 0; c < kept_.size() && !updated_rows_.empty(); ++c)
      kept_[c].push_back(
          columns::Take(updated_batch_.columns[source_.columns().size() + c], updated_rows_));
    updated_rows_.clear();
  }

  KeyedRows& source_;
  const UpsertOptions& options_;
  const Fields columns_;
  columns::SortedRows old_rows_;
  BatchStream next_new_;
  BatchStream next_old_;

  Batch old_;
  columns::RowKeys old_keys_;
  int32_t row_ = 0;

  std::vector<std::vector<Column>> kept_;
  Batch updated_batch_{.columns = {nullptr}};
  std::vector<int32_t> updated_rows_;
};

std::vector<ScanTask> TasksOf(const LiveFiles& live, const Strings& paths) {
  std::vector<ScanTask> tasks;
  for (const std::string& path : paths) {
    if (const ScanTask* task = live.Find(path)) tasks.push_back(*task);
  }
  return tasks;
}

Strings KeysFor(const UpsertOptions& options, const Schema& schema) {
  Strings keys = options.keys;
  for (const int id : keys.empty() ? schema.identifier_field_ids : std::vector<int>())
    keys.push_back(PathOf(schema.fields, id));
  if (keys.empty())
    Fail(
        kInvalid,
        "an upsert needs keyColumns (join_cols in Python), as the table has no identifier columns");
  return keys;
}

}  // namespace

Upsert::Upsert(UpsertOptions options, bool case_sensitive, std::function<RowStream()> open)
    : options_(std::move(options)), case_sensitive_(case_sensitive), open_(std::move(open)) {
  if (!options_.updates && !options_.inserts)
    Fail(kInvalid, "an upsert must update matched rows, insert the others, or do both");
}

void Upsert::Plan(const TableMetadata& layout, std::string_view branch,
                  const files::DataWriterOptions& files, Change& change) {
  const Table& table = change.staged;
  const Schema& schema = layout.CurrentSchema();
  LiveFiles& live = delta_.live();
  if (!source_ || schema.fields != columns_) {
    const Strings keys = KeysFor(options_, schema);
    const RowStream rows =
        source_ ? RowStream{columns::ToArrowSchema(source_->columns()), source_->rows().Read()}
                : open_();
    source_ = std::make_unique<KeyedRows>(rows, schema.fields, keys, case_sensitive_);
    columns_ = schema.fields;
  }
  live.Update(table, branch, source_->filter());
  std::vector<ScanTask> tasks = TasksOf(live, live.changed());
  const auto had_keys = [&](const std::string& path) { return join_->matched.contains(path); };
  // The last join holds unless the layout has changed, or a changed file had or may have a key.
  if (!join_ || !files::FilesFit(layout_, layout) ||
      std::ranges::any_of(live.changed(), had_keys) ||
      (!tasks.empty() && Candidates(*source_, table, tasks).next())) {
    // Of the unchanged files, only those that matched in the last join can have any of the keys.
    if (join_) {
      std::set<std::string, std::less<>> unchanged = join_->matched;
      for (const std::string& path : live.changed()) unchanged.erase(path);
      std::ranges::move(TasksOf(live, {unchanged.begin(), unchanged.end()}),
                        std::back_inserter(tasks));
    }
    MergeJoin join(*source_, table, tasks, options_);
    files::DataWriterOptions options = files;
    options.memory_bytes /= 2;
    options.columns = ColumnsWithLineage(layout);
    const RowStream rows{columns::ToArrowSchema(join.OutputColumns()), [&] { return join.Next(); }};
    delta_.Reset(files::WriteDataFiles(rows, layout, *table.storage, *table.runtime, options));
    join_ = std::move(join.result);
    layout_ = layout;
    pending_.clear();
    for (const ScanTask& task : tasks) {
      if (join_->replaced.contains(task.file.path)) pending_.push_back(task.file.path);
    }
  }
  live.MarkSeen();
  change.counts = join_->counts;
  change.counts.given = source_->rows().size();
  const auto find = [&](const ScanTask& task, FileRewriter&) {
    return std::optional(join_->replaced.at(task.file.path));
  };
  const bool has_merge_mode = layout.properties.contains("write.merge.mode");
  delta_.Remove(table, pending_, find, has_merge_mode ? "write.merge.mode" : "write.update.mode");
  pending_.clear();
  delta_.ApplyTo(change);
}

}  // namespace calve::table
