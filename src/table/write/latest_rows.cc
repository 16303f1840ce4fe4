#include "table/write/latest_rows.h"

#include <arrow/memory_pool.h>

#include <algorithm>
#include <numeric>

#include "columns/arrow_types.h"

#include "columns/keys/sorted_rows.h"
#include "table/write/change_log.h"

namespace calve::table {
namespace {

using Rows = std::vector<int32_t>;

// Where the change columns are, counted from the end of a batch.
enum ChangeColumn { kDeleted = -4, kTruncated, kUnchanged, kOldKey };

bool IsSet(const Batch& batch, ChangeColumn which, int64_t row) {
  const arrow::ArrayData& column = *batch.columns.end()[which];
  return columns::IsValid(column, row) && (which >= kUnchanged || columns::Booleans(column)[row]);
}

size_t PositionOf(const Fields& columns, const std::string& name, std::string_view role) {
  const Field* column = MatchField(columns, name);
  if (column == nullptr) {
    Fail(kInvalid, "the {} column '{}' is neither in the rows nor in the table{}", role, name,
         Suggestion(name, NamesOf(columns)));
  }
  if (!column->type.IsScalar())
    Fail(kInvalid, "the {} column '{}' is a {}", role, name, ToString(column->type));
  return column - columns.data();
}

// The key and order columns, found among a table's.
struct BoundKey {
  BoundKey(const Fields& columns, const KeyOptions& options) {
    for (const std::string& name : options.columns)
      fields.push_back(columns[positions.emplace_back(PositionOf(columns, name, "key"))]);
    // A table that has had only deletes so far lacks the order column.
    if (!options.order_column.empty() && MatchField(columns, options.order_column) != nullptr)
      order = PositionOf(columns, options.order_column, "order");
  }

  Fields fields;
  std::vector<size_t> positions;
  std::optional<size_t> order;
};

// Applies one batch. A *version* is a row that a key has at some time. Versions are numbered: 0 is
// none, the stored rows that were found come next, and the batch's rows last.
class Versions {
 public:
  Versions(const Batch& batch, const Fields& columns, const BoundKey& key)
      : batch_(batch), columns_(columns), key_(key) {}

  // Removes the rows that are replaced, and returns those to add, with the `lineage` columns last.
  // Returns nothing, and changes nothing, if the values to keep take too much memory.
  std::optional<Batch> Replace(RowEditor& editor, const Fields& lineage) {
    FindUnchanged();

    Fields wanted = lineage;
    if (key_.order) wanted.push_back(columns_[*key_.order]);
    for (const auto& [column, kept] : kept_) {
      if (column != key_.order) wanted.push_back(columns_[column]);
    }
    auto found = editor.FindByKey(key_.fields, AllKeys(), wanted, RowEditor::kAllRows);
    if (!found) return std::nullopt;
    numbers_ = std::move(found->numbers);
    const auto stored = [&](size_t column) {
      return found->values.columns[PositionsOf(wanted, columns_[column].id).at(0)];
    };
    first_new_ = static_cast<int32_t>(found->values.rows);
    if (key_.order) RankBy(stored(*key_.order));
    const Rows latest = Follow(*found);
    // If a key is stored several times, all go or none, since compaction cannot tell them apart.
    for (const auto& [number, address] : found->matches) {
      if (latest[number] == 0 || latest[number] >= first_new_) editor.Remove(address);
    }

    Rows staying;
    for (int32_t row = 0; row < batch_.rows; ++row) {
      if (latest[numbers_[row]] == first_new_ + row) staying.push_back(row);
    }
    Batch rows = RowsAt(std::span(batch_.columns).first(columns_.size()), staying);
    for (const auto& [column, kept] : kept_) {
      const Rows sources = SourcesOf(kept.sources, staying);
      WarnOfUnknown(editor.table(), columns_[column], std::ranges::count(sources, 0));
      rows.columns[column] =
          columns::Take(columns::Concatenate({stored(column), batch_.columns[column]}), sources);
    }
    for (const Column& column : std::span(found->values.columns).first(lineage.size()))
      rows.columns.push_back(columns::Take(column, SourcesOf(origins_, staying)));
    return rows;
  }

 private:
  struct KeptColumn {
    std::vector<bool> is_unchanged;  // For each row.
    Rows sources;                    // For each version, the one that has its value.
  };

  // Returns the rows' keys, and then their old keys if there are any.
  Batch AllKeys() const {
    const Column& old = batch_.columns.end()[kOldKey];
    const bool has_old = old->GetNullCount() < batch_.rows;
    Batch keys{.rows = batch_.rows * (has_old ? 2 : 1)};
    for (int i = 0; i < std::ssize(key_.positions); ++i) {
      Column own = batch_.columns[key_.positions[i]];
      if (has_old) {
        // A row without an old key has its own, as a null would keep any file from being skipped.
        Rows rows(keys.rows);
        for (int32_t row = 0; row < batch_.rows; ++row) {
          rows[row] = row;
          rows[batch_.rows + row] =
              static_cast<int32_t>(IsSet(batch_, kOldKey, row) ? batch_.rows + row : row);
        }
        own = columns::Take(columns::Concatenate({own, columns::Descend(old, {&i, 1})}), rows);
      }
      keys.columns.push_back(std::move(own));
    }
    return keys;
  }

  void FindUnchanged() {
    const arrow::ArrayData& lists = *batch_.columns.end()[kUnchanged];
    if (lists.GetNullCount() == batch_.rows) return;
    const columns::Numbers<int32_t> offsets(lists);
    const columns::ByteStrings names(*lists.child_data[0]);
    for (int64_t row = 0; row < batch_.rows; ++row) {
      for (int32_t i = offsets[row]; i < offsets[row + 1]; ++i) {
        const Field* column = MatchField(columns_, names[i]);
        if (column == nullptr) continue;
        KeptColumn& kept = kept_[column - columns_.data()];
        kept.is_unchanged.resize(batch_.rows);
        kept.is_unchanged[row] = true;
      }
    }
  }

  void RankBy(const Column& stored) {
    const Field& column = columns_[key_.order.value()];
    const std::array<Batch, 2> versions = {Batch{stored->length, {stored}},
                                           Batch{batch_.rows, {batch_.columns[*key_.order]}}};
    ranks_ = columns::Sorter({.fields = {{.source_id = column.id}}}, {column}).KeysOf(versions);
  }

  bool Replaces(int32_t version, int32_t earlier) const {
    return !key_.order || earlier == 0 || ranks_[version] >= ranks_[earlier];
  }

  // Goes through the versions in order, and returns each key's last.
  Rows Follow(const RowEditor::Found& found) {
    Rows latest(found.rows.size());
    for (int32_t version = 1; const auto& [number, address] : found.matches) {
      if (Replaces(version, latest[number])) latest[number] = version;
      ++version;
    }
    origins_.resize(first_new_ + batch_.rows);
    std::iota(origins_.begin(), origins_.end(), 0);
    for (auto& [column, kept] : kept_) kept.sources = origins_;
    // A change of key comes as a delete and an insert, so a deleted version still has its use.
    Rows last_seen = latest;
    for (int32_t row = 0; row < batch_.rows; ++row) {
      const int32_t version = first_new_ + row;
      int32_t& current = latest[numbers_[row]];
      if (IsSet(batch_, kDeleted, row)) {
        current = 0;
      } else if (Replaces(version, current)) {
        for (auto& [column, kept] : kept_) {
          if (!kept.is_unchanged[row]) continue;
          const uint32_t from = numbers_[IsSet(batch_, kOldKey, row) ? batch_.rows + row : row];
          kept.sources[version] = kept.sources[last_seen[from]];
        }
        origins_[version] = origins_[current];
        last_seen[numbers_[row]] = current = version;
      }
    }
    return latest;
  }

  Rows SourcesOf(const Rows& sources, const Rows& rows) const {
    Rows chosen;
    for (const int32_t row : rows) chosen.push_back(sources[first_new_ + row]);
    return chosen;
  }

  static void WarnOfUnknown(const Table& table, const Field& column, int64_t rows) {
    if (rows == 0) return;
    table.runtime->Warn(Format(
        "{}: column '{}' is null in {} row{}, as the source left its unchanged value out, and "
        "the table has no earlier row to take it from",
        table.name.ToString(), column.name, rows, rows == 1 ? "" : "s"));
  }

  const Batch& batch_;
  const Fields& columns_;
  const BoundKey& key_;
  std::vector<uint32_t> numbers_;
  std::map<size_t, KeptColumn> kept_;  // By the column's position.
  int32_t first_new_ = 0;
  columns::RowKeys ranks_;
  Rows origins_;  // For each version, the stored one whose row id it continues.
};

// Has the columns of a source, but none of its rows.
class ColumnsOnly : public RowSource {
 public:
  ColumnsOnly(std::shared_ptr<RowSource> source, KeyOptions key)
      : source_(std::move(source)), key_(std::move(key)) {}

  // Returns the key's names in a new table, or none if Iceberg allows no such identifier fields.
  Strings Identifiers(const Fields& columns) const {
    const Fields key = BoundKey(columns, key_).fields;
    const auto is_floating = [](const Field& column) { return column.type.IsFloating(); };
    return key_.allows_nulls || std::ranges::any_of(key, is_floating) ? Strings() : NamesOf(key);
  }

  Fields NewColumns(int format_version) override {
    Fields columns = WithoutChangeColumns(source_->NewColumns(format_version));
    // A key that has had only nulls will be refused, but has to have a type until then.
    for (Field& column : columns) {
      if (column.type.id == TypeId::kUnknown && IsKeyOrOrder(columns, column))
        column.type = Primitive(TypeId::kString);
    }
    const Strings identifiers = Identifiers(columns);
    for (Field& column : columns)
      column.required = column.required || std::ranges::count(identifiers, column.name) > 0;
    return columns;
  }
  Fields ColumnsFor(const TableMetadata& table) override {
    return WithoutChangeColumns(source_->ColumnsFor(table));
  }
  bool Infers(const FieldPath& path) override { return source_->Infers(path); }
  columns::Shape SummarizeValues(const TableMetadata& table, const InferredColumns& inferred,
                                 const Written&) override {
    return source_->SummarizeValues(table, inferred, nullptr);
  }
  RowStream Read(const Fields& columns, const Written& written) override {
    return NoRows(columns).Read(columns, written);
  }

 private:
  bool IsKeyOrOrder(const Fields& columns, const Field& column) const {
    const auto is_it = [&](const std::string& name) {
      return MatchField(columns, name) == &column;
    };
    return is_it(key_.order_column) || std::ranges::any_of(key_.columns, is_it);
  }

  const std::shared_ptr<RowSource> source_;
  const KeyOptions key_;
};

// Compaction finds a row by the table's identifier fields, so no two keys may share those.
void CheckIdentifiers(const Table& table, const BoundKey& key) {
  const Schema& schema = table.metadata->CurrentSchema();
  const std::vector<int>& ids = schema.identifier_field_ids;
  for (const Field& column : ids.empty() ? Fields() : key.fields) {
    if (std::ranges::count(ids, column.id) > 0) continue;
    Fail(kUnsupported, "the key column '{}' is not among the identifier fields of table '{}': {}",
         column.name, table.name.ToString(),
         Join(NamesOf(Project(schema.fields, {ids.begin(), ids.end()})), ", "));
  }
}

void ApplyLatest(RowSource& source, const KeyOptions& options,
                 const files::DataWriterOptions& files, Change& change) {
  const Fields& columns = change.staged.metadata->CurrentSchema().fields;
  const BoundKey key(columns, options);
  CheckIdentifiers(change.staged, key);
  const Fields lineage = InheritedColumns(*change.staged.metadata, columns);
  Fields written = columns;
  written.insert(written.end(), lineage.begin(), lineage.end());
  RowEditor editor(change.staged, files);
  // A chunk's rows are written once the chunk is freed, if it is the last.
  std::optional<Batch> unwritten;
  const auto write = [&] {
    if (!unwritten) return;
    editor.Add(written, [&] { return std::exchange(unwritten, std::nullopt); });
  };
  InChunks(ReadKeyedRows(source, columns, options), [&](const Batch& batch) {
    write();
    int64_t first = batch.rows;
    while (first > 0 && !IsSet(batch, kTruncated, first - 1)) --first;
    if (first > 0) editor.RemoveAll();
    const Batch rest = batch.Slice(first, batch.rows - first);
    if (rest.rows == 0) return true;
    unwritten = Versions(rest, columns, key).Replace(editor, lineage);
    return unwritten.has_value();
  });
  write();
  // Rewriting files takes buffers of other sizes, on other threads, so these would only add to
  // them.
  arrow::default_memory_pool()->ReleaseUnused();
  editor.ApplyTo(change, true);
}

}  // namespace

Fields WithoutChangeColumns(Fields columns) {
  std::erase_if(columns, [](const Field& column) {
    return column.name == kDeletedColumn || column.name == kTruncatedColumn ||
           column.name == kUnchangedColumn || column.name == kOldKeyColumn;
  });
  return columns;
}

BatchStream ReadKeyedRows(RowSource& source, const Fields& columns, const KeyOptions& options) {
  const BoundKey key(columns, options);
  // A delete has only its key, so the source must allow nulls, and they are checked here.
  Fields asked = columns;
  for (Field& column : asked) column.required = false;
  Fields old_key;
  for (const size_t position : key.positions) old_key.push_back(asked[position]);
  const Type flag = Primitive(TypeId::kBoolean);
  asked.insert(asked.end(),
               {{.name = std::string(kDeletedColumn), .type = flag},
                {.name = std::string(kTruncatedColumn), .type = flag},
                {.name = std::string(kUnchangedColumn), .type = ListOf(Primitive(TypeId::kString))},
                {.name = std::string(kOldKeyColumn), .type = StructOf(old_key)}});
  // No row has a field whose name is not UTF-8.
  for (Field& column : std::span(asked).last(options.takes_change_events ? 0 : 3))
    column.name += '\xFF';
  return [=, next = source.Read(asked, nullptr).next] {
    std::optional<Batch> batch = next();
    const bool lacks_order = !key.order && !options.order_column.empty();
    for (int64_t row = 0; batch && lacks_order && row < batch->rows; ++row) {
      if (!IsSet(*batch, kDeleted, row) && !IsSet(*batch, kTruncated, row))
        PositionOf(columns, options.order_column, "order");
    }
    for (size_t c = 0; batch && c < columns.size(); ++c) {
      const bool is_key = !options.allows_nulls && std::ranges::count(key.positions, c) > 0;
      const bool is_needed = is_key || c == key.order || columns[c].required;
      if (!is_needed || batch->columns[c]->GetNullCount() == 0) continue;
      for (int64_t row = 0; row < batch->rows; ++row) {
        if (columns::IsValid(*batch->columns[c], row) || IsSet(*batch, kTruncated, row) ||
            (!is_key && IsSet(*batch, kDeleted, row)) ||
            (!is_key && c != key.order && IsSet(*batch, kUnchanged, row)))
          continue;
        Fail(
            kInvalid,
            "the row's {1} column '{2}' is missing or null, or its value does not fit the type {0}",
            ToString(columns[c].type),
            is_key           ? "key"
            : c == key.order ? "order"
                             : "required",
            columns[c].name);
      }
    }
    return batch;
  };
}

ChangePlanner PlanLatestRows(Catalog& catalog, TableName name, std::shared_ptr<RowSource> source,
                             WriteOptions options, KeyOptions key) {
  const auto columns = std::make_shared<ColumnsOnly>(source, key);
  return [&catalog, name = std::move(name), source = std::move(source),
          options = std::move(options), key = std::move(key), columns,
          define = ChangePlanner()](const Table* base, StepContext& context) mutable {
    Definition& definition = options.definition;
    if (!define && (base == nullptr || IsUnfinished(*base->metadata))) {
      definition.identifier_columns =
          columns->Identifiers(columns->NewColumns(definition.format_version.value_or(2)));
      // Files that are sorted by key let a few changes skip most of a large table.
      for (const std::string& column : definition.identifier_columns)
        definition.order_by.push_back({.column = column});
      definition.properties.emplace("write.merge.mode", "merge-on-read");
    }
    if (!define) define = PlanWrite(catalog, name, columns, options);
    Change change = define(base, context);
    ApplyLatest(*source, key, options.files, change);
    return change;
  };
}

}  // namespace calve::table
