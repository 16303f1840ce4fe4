#include "table/write/change_log.h"

#include <algorithm>

#include "columns/column.h"
#include "columns/keys/fingerprint.h"
#include "columns/keys/key_set.h"
#include "table/write/file_rewriter.h"

namespace calve::table {
namespace {

using Rows = std::vector<int32_t>;

// One batch of changes, reduced to its net effect. A *source* says where a value is: in a change's
// row if it is 0 or more, and otherwise in the stored row that `lookups_[~source]` has removed.
class NetChanges {
 public:
  NetChanges(const Batch& batch, const Fields& columns, const Fields& key)
      : batch_(batch),
        columns_(columns),
        key_(key),
        old_keys_(std::span(batch.columns).subspan(columns.size(), key.size())),
        before_(batch.rows, kNothing) {
    Batch new_keys{.rows = batch.rows};
    for (const Field& field : key)
      new_keys.columns.push_back(batch.columns[PositionsOf(columns, field.id).at(0)]);
    columns::KeySet set(2);
    const std::vector<uint32_t> old_numbers =
        set.Insert(columns::FingerprintsOf({batch.rows, {old_keys_.begin(), old_keys_.end()}}));
    const std::vector<uint32_t> new_numbers = set.Insert(columns::FingerprintsOf(new_keys));

    // The rows that this batch has added and not removed again, as a stack for each key.
    Rows top(2 * batch.rows, kNothing);
    Rows below(batch.rows);
    std::vector<bool> stays(batch.rows);
    const columns::Numbers<RowAction> actions(*batch.columns.end()[-2]);
    for (int32_t row = 0; row < batch.rows; ++row) {
      if (actions[row] != RowAction::kInsert) {
        if (int32_t& added = top[old_numbers[row]]; added != kNothing) {
          before_[row] = std::exchange(added, below[added]);
          stays[before_[row]] = false;
        } else {
          before_[row] = ~static_cast<int32_t>(lookups_.size());
          lookups_.push_back(row);
        }
      }
      if (actions[row] == RowAction::kDelete) continue;
      below[row] = std::exchange(top[new_numbers[row]], row);
      stays[row] = true;
    }
    for (int32_t row = 0; row < batch.rows; ++row) {
      if (stays[row]) staying_.push_back(row);
    }
  }

  // Returns false, and changes nothing, if the values to keep take too much memory.
  bool ApplyTo(RowEditor& editor) {
    const std::map<size_t, std::vector<bool>> kept = KeptValues();
    const Fields inherited = InheritedColumns(*editor.table().metadata, columns_);
    Fields wanted = inherited;
    for (const auto& [column, rows] : kept) wanted.push_back(columns_[column]);
    const auto found = editor.RemoveByKey(key_, RowsAt(old_keys_, lookups_), wanted);
    if (!found) return false;
    if (std::ranges::count(found->rows, 0) > 0)
      Fail(kInvalid, "a change is for a row that the table does not have");

    Batch rows = RowsAt(std::span(batch_.columns).first(columns_.size()), staying_);
    const std::span stored(found->values.columns);
    for (size_t next = inherited.size(); const auto& [column, is_kept] : kept) {
      rows.columns[column] =
          columns::Take(columns::Concatenate({stored[next++], batch_.columns[column]}),
                        SourcesOf(is_kept, *found));
    }
    if (!inherited.empty()) {
      const Rows sources = SourcesOf(std::vector<bool>(batch_.rows, true), *found);
      std::ranges::move(RowsAt(stored.first(inherited.size()), sources).columns,
                        std::back_inserter(rows.columns));
    }
    Fields all = columns_;
    all.insert(all.end(), inherited.begin(), inherited.end());
    editor.Add(all, columns::StreamOf({std::move(rows)}));
    return true;
  }

 private:
  static constexpr int32_t kNothing = INT32_MIN;

  // For each column in which some updates keep their value, says which do.
  std::map<size_t, std::vector<bool>> KeptValues() const {
    std::map<size_t, std::vector<bool>> kept;
    const columns::ByteStrings lists(*batch_.columns.back());
    for (int64_t row = 0; row < batch_.rows; ++row) {
      for (ByteReader in(lists[row]); !in.rest().empty();)
        kept.try_emplace(in.Varint(), batch_.rows).first->second[row] = true;
    }
    return kept;
  }

  // Returns where each staying row has its value, among the found rows and then the batch's.
  Rows SourcesOf(const std::vector<bool>& is_kept, const RowEditor::Found& found) const {
    Rows sources(batch_.rows);
    for (int32_t row = 0; row < batch_.rows; ++row) {
      const int32_t before = before_[row];
      if (!is_kept[row])
        sources[row] = static_cast<int32_t>(found.values.rows) + row;
      else if (before != kNothing)
        sources[row] = before >= 0 ? sources[before] : found.rows[~before];
    }
    Rows staying;
    for (const int32_t row : staying_) staying.push_back(sources[row]);
    return staying;
  }

  const Batch& batch_;
  const Fields& columns_;
  const Fields& key_;
  std::span<const Column> old_keys_;
  Rows before_;   // For each change, the source of the row that it replaces.
  Rows lookups_;  // The changes that remove a stored row.
  Rows staying_;  // The changes whose row is there at the end.
};

}  // namespace

ChangeLogBuilder::ChangeLogBuilder(const Fields& columns, const Fields& key_columns)
    : row(columns.begin(), columns.end()),
      key(key_columns.begin(), key_columns.end()),
      actions_({.type = Primitive(TypeId::kInt)}),
      kept_({.type = Primitive(TypeId::kBinary)}) {}

void ChangeLogBuilder::Keep(size_t column) {
  row[column].AddNull();
  AppendVarint(kept_now_, column);
}

void ChangeLogBuilder::End(RowAction action) {
  actions_.AddNumber(action);
  kept_.AddBytes(kept_now_);
  kept_now_.clear();
}

Batch ChangeLogBuilder::Finish() {
  Batch batch{.rows = size()};
  for (columns::ColumnBuilder& builder : row) batch.columns.push_back(builder.Finish());
  for (columns::ColumnBuilder& builder : key) batch.columns.push_back(builder.Finish());
  batch.columns.insert(batch.columns.end(), {actions_.Finish(), kept_.Finish()});
  return batch;
}

void ApplyChangeLog(RowEditor& editor, const Fields& columns, const Fields& key,
                    const BatchStream& changes) {
  InChunks(changes,
           [&](const Batch& batch) { return NetChanges(batch, columns, key).ApplyTo(editor); });
}

Fields InheritedColumns(const TableMetadata& table, const Fields& given) {
  Fields columns = ColumnsWithLineage(table);
  std::set<int> left_out = {kLastUpdatedColumnId};
  for (const Field& field : given) left_out.insert(field.id);
  std::erase_if(columns, [&](const Field& field) { return left_out.contains(field.id); });
  return columns;
}

}  // namespace calve::table
