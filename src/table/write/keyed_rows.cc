#include "table/write/keyed_rows.h"

#include <algorithm>

#include "columns/arrow_types.h"
#include "columns/column.h"
#include "columns/typing/conform.h"

namespace calve::table {
namespace {

// A struct is replaced whole, so an updated row would lose the fields that the new one lacks.
void RequireWhole(const ArrowType& source, const Field& column, const std::string& path) {
  if (columns::NestedKindOf(*columns::PlainType(source)) != column.type.id) return;
  const arrow::FieldVector given = columns::ChildrenOf(*columns::PlainType(source));
  const Fields& fields = column.type.fields;
  const columns::FieldMatcher matcher(fields);
  std::set<int> ids;
  for (size_t i = 0; i < given.size(); ++i) {
    const Field& field =
        column.type.id == TypeId::kStruct ? *matcher.Match(given[i]->name()) : fields[i];
    RequireWhole(given[i]->type(), field, path + "." + field.name);
    ids.insert(field.id);
  }
  for (const Field& field : fields) {
    if (!given.empty() && !ids.contains(field.id))
      Fail(kInvalid,
           "the new rows lack '{}.{}', and an upsert replaces all of '{}'; add it, if only as null",
           path, field.name, path);
  }
}

Fields GivenColumns(const arrow::Schema& source, Fields table) {
  columns::MakeConformer(source, table);  // This call only refuses what an append would.
  std::set<int> ids;
  const columns::FieldMatcher matcher(table);
  for (const auto& field : source.fields()) {
    const Field& column = *matcher.Match(field->name());
    RequireWhole(field->type(), column, column.name);
    ids.insert(column.id);
  }
  std::erase_if(table, [&](const Field& field) { return !ids.contains(field.id); });
  return table;
}

SortOrder OrderOf(const Strings& keys, const Fields& table, const Fields& given,
                  bool case_sensitive) {
  SortOrder order;
  for (const std::string& name : keys) {
    const Field& key = ResolveColumn(table, name, case_sensitive);
    if (!key.type.IsScalar() || PositionsOf(table, key.id).empty())
      Fail(kInvalid, "'{}' cannot be a key, as it is not one plain value in each row", name);
    if (FindField(given, key.id) == nullptr) Fail(kInvalid, "the new rows lack the key '{}'", name);
    order.fields.push_back({.source_id = key.id});
  }
  return order;
}

// Converts the rows to exactly the Arrow types that a scan gives, so that values can be compared.
BatchStream AsScanned(const RowStream& rows, const Fields& columns) {
  const BatchStream chopped = columns::SplitBatches([&rows] { return rows.next(); }, 4 * kMiB);
  return [next = columns::Conformed({rows.schema, chopped}, columns),
          schema = columns::ToArrowSchema(columns)] {
    std::optional<Batch> batch = next();
    for (int i = 0; batch && i < schema->num_fields(); ++i)
      batch->columns[i] = columns::ToExactType(batch->columns[i], schema->field(i)->type());
    return batch;
  };
}

// The values of one key column: all of them while they are few, else the lowest and the highest.
class KeyValues {
 public:
  void Add(Value value) {
    values_.insert(std::move(value));
    is_range_ = is_range_ || values_.size() > kMostListed;
    if (is_range_ && values_.size() > 2)
      values_.erase(std::next(values_.begin()), std::prev(values_.end()));
  }

  Expr ToFilter(int id, const Type& type) const {
    if (!is_range_)
      return expr::Predicate(expr::Op::kIn, id, type, {values_.begin(), values_.end()});
    return expr::Combine(expr::Op::kAnd,
                         {expr::Predicate(expr::Op::kGreaterEqual, id, type, {*values_.begin()}),
                          expr::Predicate(expr::Op::kLessEqual, id, type, {*values_.rbegin()})});
  }

 private:
  static constexpr size_t kMostListed = 200;

  std::set<Value, decltype([](const Value& a, const Value& b) { return Compare(a, b) < 0; })>
      values_;
  bool is_range_ = false;
};

}  // namespace

KeyedRows::KeyedRows(const RowStream& rows, const Fields& table, const Strings& keys,
                     bool case_sensitive)
    : columns_(GivenColumns(*rows.schema, table)),
      order_(OrderOf(keys, table, columns_, case_sensitive)),
      keys_(order_.fields, columns_),
      rows_(AsScanned(rows, columns_), order_, columns_),
      bloom_filter_(rows_.size()) {
  std::vector<KeyValues> key_values(order_.fields.size());
  std::string last;
  for (const BatchStream next = rows_.Read(); const std::optional<Batch> batch = next();) {
    const Batch keys = keys_.Of(*batch);
    const columns::RowKeys bytes = rows_.KeysOf(*batch);
    bloom_filter_.Add(columns::HashesOf(keys));
    for (int64_t row = 0; row < keys.rows; ++row) {
      for (size_t k = 0; k < key_values.size(); ++k) {
        Value value = columns::ValueAt(*keys.columns[k], row);
        if (IsNull(value)) Refuse(keys, row, "has a null");
        key_values[k].Add(std::move(value));
      }
      if (bytes[row] == last) Refuse(keys, row, "is in several of the new rows");
      last = bytes[row];
    }
  }
  std::vector<Expr> parts = {expr::Constant(rows_.size() > 0)};
  for (size_t k = 0; k < key_values.size(); ++k) {
    if (!keys_.types()[k].IsFloating())
      parts.push_back(key_values[k].ToFilter(order_.fields[k].source_id, keys_.types()[k]));
  }
  filter_ = expr::Combine(expr::Op::kAnd, std::move(parts));
}

void KeyedRows::Refuse(const Batch& keys, int64_t row, const char* fault) const {
  Strings parts;
  for (size_t k = 0; k < order_.fields.size(); ++k) {
    const Value value = columns::ValueAt(*keys.columns[k], row);
    const std::string text = IsNull(value) ? "null" : ToText(value, keys_.types()[k]);
    const std::string_view start = FirstCodePoints(text, 100);
    parts.push_back(Format("{} = {}{}", PathOf(columns_, order_.fields[k].source_id), start,
                           start.size() < text.size() ? "…" : ""));
  }
  Fail(kInvalid, "the key ({}) {}; an upsert needs keys that are neither null nor duplicate",
       Join(parts, ", "), fault);
}

void KeyedRows::Narrow(files::ReadRequest& request) const {
  for (const SortField& key : order_.fields) request.delete_columns.insert(key.source_id);
  request.drop_deleted = [this, earlier = std::move(request.drop_deleted)](
                             int64_t position, const columns::ColumnLookup& lookup, Mask& mask) {
    Batch keys{.rows = std::ssize(mask)};
    for (const SortField& key : order_.fields) keys.columns.push_back(lookup(key.source_id));
    bloom_filter_.Apply(columns::HashesOf(keys), mask);
    if (earlier) earlier(position, lookup, mask);
  };
}

}  // namespace calve::table
