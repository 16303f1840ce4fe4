#include "table/alteration.h"

#include <algorithm>

#include "base/checked.h"
#include "format/validity.h"

namespace calve {
namespace {

// Java cannot load a table in which a column has the name of any other partition field.
void CheckAgainstPartitionNames(const Fields& columns, const TableMetadata& table) {
  ForEachField(columns, [&](const Field& column, const std::string& path) {
    const Fields& current = table.CurrentSchema().fields;
    if (FindField(current, column.id) != nullptr && PathOf(current, column.id) == path) return;
    for (const PartitionSpec& spec : table.specs) {
      for (const PartitionField& field : spec.fields) {
        const bool is_own =
            field.source_id == column.id && field.transform.kind == Transform::kIdentity;
        if (field.name != path || is_own || FindField(columns, field.source_id) == nullptr)
          continue;
        Fail(kInvalid,
             "the new column '{}' has the name of one of the table's partition fields; rename it",
             path);
      }
    }
  });
}

// Properties such as "write.metadata.metrics.column.NAME" follow their column, or go with it. Java
// changes no properties of a table in which one names no column.
void MoveColumnProperties(const Fields& columns, const TableMetadata& table, Commit& commit) {
  constexpr std::string_view kMark = ".column.";
  std::map<std::string, int> old_ids;
  std::set<std::string> paths;
  ForEachField(table.CurrentSchema().fields,
               [&](const Field& field, const std::string& path) { old_ids[path] = field.id; });
  ForEachField(columns, [&](const Field&, const std::string& path) { paths.insert(path); });
  RemoveProperties stale;
  SetProperties moved;
  for (const auto& [key, value] : table.properties) {
    const size_t mark = key.find(kMark);
    if (!key.starts_with("write.") || mark == std::string::npos) continue;
    const auto old = old_ids.find(key.substr(mark + kMark.size()));
    if (old == old_ids.end()) continue;
    const std::string path = PathOf(columns, old->second);
    if (path == old->first || (path.empty() && paths.contains(old->first))) continue;
    stale.keys.push_back(key);
    if (!path.empty()) moved.updates[key.substr(0, mark + kMark.size()) + path] = value;
  }
  if (!stale.keys.empty()) commit.updates.emplace_back(std::move(stale));
  if (!moved.updates.empty()) commit.updates.emplace_back(std::move(moved));
}

}  // namespace

PartitionSpec SpecFor(const Terms& terms, const Fields& columns, const TableMetadata& table) {
  PartitionSpec spec = BindSpec(terms, columns);
  int last_id = table.last_partition_id;
  for (size_t i = 0; i < terms.size(); ++i) {
    PartitionField& field = spec.fields[i];
    for (const PartitionSpec& old : table.specs) {
      for (const PartitionField& other : old.fields) {
        if (other.source_id != field.source_id || other.transform != field.transform) continue;
        field.id = other.id;
        if (terms[i].name.empty()) field.name = other.name;
      }
    }
    if (field.id == 0) field.id = last_id = Advanced(last_id);
    // Java unites the fields of all specs, and needs their names to differ.
    const auto has_name = [&](const PartitionSpec& old) {
      return std::ranges::any_of(old.fields, [&](const PartitionField& other) {
        return other.name == field.name && other.id != field.id;
      });
    };
    if (std::ranges::any_of(table.specs, has_name)) field.name += Format("_{}", field.id);
  }
  return spec;
}

Alteration::Alteration(const TableMetadata& table, std::optional<int> format_version)
    : table_(table) {
  if (!table.uuid.empty()) commit_.requirements.emplace_back(AssertTableUuid{table.uuid});
  // The files are written for this schema, so it must not change under them.
  Require(&TableMetadata::current_schema_id);
  if (format_version && format_version != table.format_version)
    commit_.updates.emplace_back(UpgradeFormatVersion{*format_version});
}

// Returns the id to choose it by. Java does not count one that it had already as last added.
template <class Addition, class T, class Equal>
int Alteration::Add(const std::vector<T>& all, T item, const Equal& equal) {
  redefines_ = true;
  item.id = Advanced(std::ranges::max(all, {}, &T::id).id);
  commit_.updates.emplace_back(Addition{std::move(item)});
  const auto existing = std::ranges::find_if(all, equal);
  return existing != all.end() ? existing->id : kLastAdded;
}

void Alteration::Require(int TableMetadata::* member) {
  commit_.requirements.emplace_back(AssertId{member, table_.*member});
}

void Alteration::SetSchema(Schema schema) {
  const auto is_it = [&](const Schema& other) {
    return other.fields == schema.fields &&
           other.identifier_field_ids == schema.identifier_field_ids;
  };
  if (is_it(table_.CurrentSchema())) return;
  CheckAgainstPartitionNames(schema.fields, table_);
  // A rival must not partition or sort by a column that goes.
  for (const auto member : {&TableMetadata::last_column_id, &TableMetadata::default_spec_id,
                            &TableMetadata::default_sort_order_id})
    Require(member);
  commit_.updates.emplace_back(SetCurrentSchema{Add<AddSchema>(table_.schemas, schema, is_it)});
  MoveColumnProperties(schema.fields, table_, commit_);
}

void Alteration::SetColumns(const Fields& columns) {
  Schema schema{.fields = columns,
                .identifier_field_ids = table_.CurrentSchema().identifier_field_ids};
  const auto still_identifies = [&](int id) {
    return FindField(columns, id) != nullptr && FindField(columns, id)->required;
  };
  if (columns == table_.CurrentSchema().fields) return;
  if (!std::ranges::all_of(schema.identifier_field_ids, still_identifies))
    schema.identifier_field_ids.clear();
  SetSchema(std::move(schema));
}

void Alteration::SetPartitioning(const Terms& terms, const Fields& columns) {
  const PartitionSpec spec = SpecFor(terms, columns, table_);
  const bool is_named = std::ranges::any_of(terms, [](const Term& t) { return !t.name.empty(); });
  if (is_named ? spec.fields == table_.DefaultSpec().fields : spec.SplitsLike(table_.DefaultSpec()))
    return;
  const auto upgrades = [](const Update& u) {
    return std::holds_alternative<UpgradeFormatVersion>(u);
  };
  if (table_.format_version == 1 && std::ranges::none_of(commit_.updates, upgrades))
    Fail(kUnsupported,
         "changing the partitioning needs format version 2; upgrade the table, or add "
         "formatVersion=2");
  Require(&TableMetadata::last_partition_id);
  Require(&TableMetadata::default_spec_id);
  const auto is_it = [&](const PartitionSpec& other) { return other.fields == spec.fields; };
  commit_.updates.emplace_back(SetDefaultSpec{Add<AddSpec>(table_.specs, spec, is_it)});
}

void Alteration::SetOrder(const SortOrder& order, bool as_default) {
  const auto is_it = [&](const SortOrder& other) { return other.fields == order.fields; };
  if (is_it(table_.DefaultOrder())) return;
  Require(&TableMetadata::default_sort_order_id);
  const int id = Add<AddSortOrder>(table_.sort_orders, order, is_it);
  if (as_default) commit_.updates.emplace_back(SetDefaultSortOrder{id});
}

Commit Alteration::Finish() {
  if (redefines_) CheckDefinition(Apply(&table_, commit_, 0));
  return std::move(commit_);
}

}  // namespace calve
