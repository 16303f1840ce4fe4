#include "sql/row_changes.h"

#include "columns/arrow_types.h"
#include "columns/column.h"
#include "columns/spill.h"
#include "columns/typing/conform.h"
#include "files/data_writer.h"
#include "files/positions.h"
#include "table/define/definition.h"
#include "table/write/row_delta.h"

namespace calve::sql {
namespace {

constexpr int kFirstValue = 2;
constexpr int64_t kReturnedBytes = 16 * kMiB;

// The given columns of the rows that the mask keeps.
Batch Select(const Batch& batch, size_t first, size_t count, const Mask& mask) {
  Batch part{.rows = std::ranges::count(mask, 1)};
  for (const Column& column : std::span(batch.columns).subspan(first, part.rows > 0 ? count : 0))
    part.columns.push_back(part.rows == batch.rows ? column : columns::ApplyMask(column, mask));
  return part;
}

// Gives a change query's new values the types of the table's columns.
class NewValues {
 public:
  NewValues(const arrow::Schema& query, Fields columns) : columns_(std::move(columns)) {
    // An updated row keeps its id, and inherits the sequence number of its commit.
    if (columns_.back().id == kLastUpdatedColumnId) columns_.pop_back();
    schema_ = columns::ToArrowSchema(columns_);
    arrow::FieldVector given;
    Fields zoneless = columns_;
    for (Field& column : zoneless) {
      given.push_back(
          query.field(kFirstValue + static_cast<int>(given.size()))->WithName(column.name));
      // DuckDB holds a timestamptz_ns as a timestamp without a zone, in UTC.
      column.type = ReplaceType(column.type, TypeId::kTimestampTzNs, TypeId::kTimestampNs);
    }
    conform_ = columns::MakeConformer(arrow::Schema(given), zoneless);
  }

  const ArrowSchemaPtr& schema() const { return schema_; }

  Batch Of(const Batch& batch, const Mask& mask) const {
    Batch values = Select(batch, kFirstValue, columns_.size(), mask);
    if (values.rows > 0) values = conform_(values);
    for (size_t i = 0; i < values.columns.size(); ++i)
      values.columns[i] =
          columns::ToExactType(values.columns[i], schema_->field(static_cast<int>(i))->type());
    return values;
  }

 private:
  Fields columns_;
  ArrowSchemaPtr schema_;
  columns::Conformer conform_;
};

// The step of one statement. It keeps its files for as long as they fit the table.
class RowChange {
 public:
  RowChange(RowStatement statement, ChangeQuery query,
            std::function<ChangeQuery(std::vector<table::ScanTask>)> rerun)
      : statement_(std::move(statement)), query_(std::move(query)), rerun_(std::move(rerun)) {
    const arrow::FieldVector& fields = query_.rows.schema->fields();
    returned_schema_ = arrow::schema(arrow::FieldVector{
        fields.end() - static_cast<int>(statement_.returned_columns), fields.end()});
  }

  table::Change Plan(const Table& table) {
    if (query_.rows.next) {
      Read(std::exchange(query_, {}), table, false);
      written_for_ = table.metadata;
    }
    if (!written_for_ || !files::FilesFit(*written_for_, *table.metadata)) throw StaleRead(table);
    if (!appended_.empty()) {
      const auto fitting = std::exchange(written_for_, nullptr);
      Read(rerun_(std::exchange(appended_, {})), table, true);
      written_for_ = fitting;
    }
    if (statement_.only_filter) delta_.RemoveWhere(table, kMainBranch, *statement_.only_filter);
    table::Change change = table::ChangeBy(table::EmptyCommit(*table.metadata), table);
    delta_.ApplyTo(change);
    counts_[kDeleteRow] = change.counts.deleted - counts_[kUpdateRow];
    return change;
  }

  void CatchUp(std::vector<table::ScanTask> appended) {
    std::ranges::move(appended, std::back_inserter(appended_));
  }

  TypedRows Returned() const { return columns::WithTypes({returned_schema_, returned_.Read()}); }

  TypedRows Counts() const {
    static const Strings kNames = {"", "Rows Inserted", "Rows Updated", "Rows Deleted"};
    Fields columns;
    columns::Cells row;
    for (const RowAction action : statement_.actions) {
      columns.push_back({.name = kNames[action], .type = Primitive(TypeId::kLong)});
      row.emplace_back(counts_[action]);
    }
    RowsBuilder rows(columns);
    rows.Add(row);
    return rows.Finish();
  }

 private:
  // Of each file by its number, the rows that were matched and those that go.
  using Touched = std::map<size_t, std::pair<files::Positions, files::Positions>>;

  void Read(const ChangeQuery& query, const Table& table, bool is_catching_up) {
    Touched touched;
    const Fields columns = statement_.actions.contains(kUpdateRow)
                               ? table::ColumnsWithLineage(*table.metadata)
                               : table.metadata->CurrentSchema().fields;
    std::optional<NewValues> values;
    if (statement_.has_values()) values.emplace(*query.rows.schema, columns);
    const auto next = [&]() -> std::optional<Batch> {
      while (const std::optional<Batch> batch = query.rows.next()) {
        const Mask written = TakeActions(*batch, table, is_catching_up, touched);
        if (std::ranges::count(written, 1) > 0) return values.value().Of(*batch, written);
      }
      return std::nullopt;
    };
    if (values) {
      delta_.Add(files::WriteDataFiles({values->schema(), next}, *table.metadata, *table.storage,
                                       *table.runtime, {.columns = columns}));
    } else {
      next();
    }
    std::vector<table::ScanTask> tasks;
    std::map<std::string, files::Positions> removed;
    for (auto& [number, rows] : touched) {
      if (rows.second.isEmpty()) continue;
      removed[tasks.emplace_back(query.files->at(number)).file.path] = std::move(rows.second);
    }
    const auto find = [&](const table::ScanTask& task, table::FileRewriter&) {
      return std::optional(removed.at(task.file.path));
    };
    if (!tasks.empty()) delta_.Remove(table, tasks, find, statement_.mode_property);
  }

  // Counts the batch's actions, and notes the rows that go. Returns the mask of the rows to write.
  Mask TakeActions(const Batch& batch, const Table& table, bool is_catching_up, Touched& touched) {
    const columns::Numbers<int32_t> codes(*batch.columns[0]);
    const columns::Numbers<uint64_t> addresses(*batch.columns[1]);
    Mask written(batch.rows);
    Mask acted(batch.rows);
    for (int64_t row = 0; row < batch.rows; ++row) {
      const int action = codes[row] % kMatched;
      const bool is_matched = codes[row] >= kMatched;
      // The first run has inserted each row of the source that matched nothing.
      if (is_catching_up && is_matched && statement_.actions.contains(kInsertRow))
        throw StaleRead(table);
      if (is_catching_up && action == kInsertRow) continue;
      ++counts_[action];
      written[row] = uint8_t{action == kInsertRow || action == kUpdateRow};
      acted[row] = uint8_t{action != kNoAction};
      if (action == kInsertRow) continue;
      auto& [matched, removed] = touched[addresses[row] >> AddressBook::kPositionBits];
      const uint64_t position = addresses[row] & ((uint64_t{1} << AddressBook::kPositionBits) - 1);
      if (is_matched && statement_.refuses_second_match && !matched.addChecked(position)) {
        Fail(kInvalid,
             "two rows of the source match the same row of '{}', so nothing was changed; keep one "
             "row for each key, for example with QUALIFY row_number() OVER (PARTITION BY key) = 1",
             table.name.ToString());
      }
      if (action != kNoAction && !removed.addChecked(position)) acted[row] = 0;
    }
    const size_t count = statement_.returned_columns;
    if (count > 0 && std::ranges::count(acted, 1) > 0)
      returned_.Add(Select(batch, batch.columns.size() - count, count, acted));
    return written;
  }

  const RowStatement statement_;
  ChangeQuery query_;
  const std::function<ChangeQuery(std::vector<table::ScanTask>)> rerun_;
  std::vector<table::ScanTask> appended_;

  std::shared_ptr<const TableMetadata> written_for_;  // nullptr while a query is only partly read.
  table::RowDelta delta_;
  std::array<int64_t, kMatched> counts_{};
  ArrowSchemaPtr returned_schema_;
  columns::SavedBatches returned_{kReturnedBytes};
};

}  // namespace

int64_t AddressBook::Add(table::ScanTask task) {
  constexpr size_t kMostFiles = size_t{1} << (63 - kPositionBits);
  const std::scoped_lock lock(mutex_);
  if (tasks_.size() == kMostFiles)
    Fail(kUnsupported, "a statement can scan {} files of its target", kMostFiles);
  task.file.stats = std::vector<ColumnStats>();
  const std::string& path = tasks_.emplace_back(std::move(task)).file.path;
  if (!paths_.insert(path).second)
    Fail(kUnsupported, "the table lists {} twice, so its rows cannot be changed", path);
  return (std::ssize(tasks_) - 1) << kPositionBits;
}

TypedRows ChangeRows(CatalogTransaction& transaction, RowStatement statement, ChangeQuery query,
                     std::function<ChangeQuery(std::vector<table::ScanTask>)> rerun) {
  const catalog::TableAddress target = statement.target;
  const bool returns_rows = statement.returned_columns > 0;
  const bool can_catch_up = statement.goes_row_by_row && !returns_rows;
  // Alone, such a delete is planned again by its filter. Later statements may build on its outcome.
  if (statement.only_filter && transaction.is_explicit)
    transaction.RecordRead(transaction.Find(target).value(), *statement.only_filter);
  const auto change =
      std::make_shared<RowChange>(std::move(statement), std::move(query), std::move(rerun));
  transaction.Add(target, table::OnExisting(*target.catalog, target.name,
                                            std::bind_front(&RowChange::Plan, change)));
  transaction.SetCatchUp(target, can_catch_up ? std::bind_front(&RowChange::CatchUp, change)
                                              : CatalogTransaction::CatchUp());
  if (returns_rows) return change->Returned();
  return {change->Counts().columns, [change, counts = BatchStream()]() mutable {
            if (!counts) counts = change->Counts().next;
            return counts();
          }};
}

}  // namespace calve::sql
