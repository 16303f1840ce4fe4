#include "table/definition.h"

#include <algorithm>

namespace calve {
namespace {

// Every metadata file lists every snapshot, so keeping them all takes quadratic space.
const Properties kNewTableProperties = {{"write.metadata.delete-after-commit.enabled", "true"},
                                        {"write.metadata.previous-versions-max", "50"}};

// A field keeps the id that the same transform of the same column has had before.
PartitionSpec NumberSpec(PartitionSpec spec, const TableMetadata& table) {
  int last_id = table.last_partition_id;
  for (PartitionField& field : spec.fields) {
    for (const PartitionSpec& old : table.specs) {
      for (const PartitionField& other : old.fields) {
        if (other.source_id == field.source_id && other.transform == field.transform) field = other;
      }
    }
    if (field.id != 0) continue;
    field.id = ++last_id;
    // Java unites the fields of all specs, and needs their names to differ.
    const auto has_name = [&](const PartitionSpec& old) {
      return std::ranges::count(old.fields, field.name, &PartitionField::name) > 0;
    };
    if (std::ranges::any_of(table.specs, has_name)) field.name += Format("_{}", field.id);
  }
  return spec;
}

void NumberNewFields(Fields& fields, int& last_id) {
  for (Field& field : fields) {
    if (field.id == 0) field.id = ++last_id;
  }
  for (Field& field : fields) NumberNewFields(field.type.fields, last_id);
}

void CheckColumns(const Fields& columns, int format_version) {
  std::set<std::string> paths;
  ForEachField(columns, [&](const Field& field, const std::string& path) {
    if (field.type.id == TypeId::kForeign)
      Fail(kUnsupported, "column '{}' has the unknown type '{}'", path, field.type.name);
    if (format_version < 3 && (field.type.HasNanos() || field.type.id == TypeId::kUnknown)) {
      Fail(kInvalid, "column '{}' is {}, which needs format version 3", path, ToString(field.type));
    }
    // Java finds fields by these paths, and cannot load a table in which one is ambiguous.
    if (!paths.insert(path).second) {
      Fail(kInvalid, "two fields would be called '{}', which other engines cannot read; rename one",
           path);
    }
  });
}

// Java cannot load a table in which a column has the name of any other partition field.
void CheckAgainstPartitionNames(const Fields& columns, const TableMetadata& table) {
  ForEachField(columns, [&](const Field& column, const std::string& path) {
    if (FindField(table.CurrentSchema().fields, column.id) != nullptr) return;
    for (const PartitionSpec& spec : table.specs) {
      for (const PartitionField& field : spec.fields) {
        if (field.name != path || FindField(columns, field.source_id) == nullptr) continue;
        Fail(kInvalid,
             "the new column '{}' has the name of one of the table's partition fields; rename it",
             path);
      }
    }
  });
}

// Builds a commit to an existing table, with the requirements that the REST protocol pairs with
// each update.
class Alteration {
 public:
  Alteration(const TableMetadata& table, const Definition& definition)
      : table_(table), format_version_(definition.format_version.value_or(table.format_version)) {
    if (!table.uuid.empty()) commit_.requirements.emplace_back(AssertTableUuid{table.uuid});
    // The files are written for this schema, so it must not change under them.
    Require(&TableMetadata::current_schema_id);
    if (format_version_ != table.format_version)
      commit_.updates.emplace_back(UpgradeFormatVersion{format_version_});
  }

  void SetColumns(const Fields& columns) {
    const Schema& current = table_.CurrentSchema();
    if (columns == current.fields) return;
    CheckColumns(columns, format_version_);
    CheckAgainstPartitionNames(columns, table_);
    Schema schema{.fields = columns, .identifier_field_ids = current.identifier_field_ids};
    const auto still_identifies = [&](int id) {
      return FindField(columns, id) != nullptr && FindField(columns, id)->required;
    };
    if (!std::ranges::all_of(schema.identifier_field_ids, still_identifies))
      schema.identifier_field_ids.clear();
    Require(&TableMetadata::last_column_id);
    const int id = Add<AddSchema>(table_.schemas, schema, [&](const Schema& other) {
      return other.fields == columns && other.identifier_field_ids == schema.identifier_field_ids;
    });
    commit_.updates.emplace_back(SetCurrentSchema{id});
  }

  void SetSpec(const PartitionSpec& spec) {
    if (spec.SplitsLike(table_.DefaultSpec())) return;
    if (format_version_ == 1)
      Fail(kUnsupported, "changing the partitioning needs format version 2; add formatVersion=2");
    Require(&TableMetadata::last_partition_id);
    Require(&TableMetadata::default_spec_id);
    const PartitionSpec numbered = NumberSpec(spec, table_);
    const int id = Add<AddSpec>(table_.specs, numbered, [&](const PartitionSpec& other) {
      return other.fields == numbered.fields;
    });
    commit_.updates.emplace_back(SetDefaultSpec{id});
  }

  void SetOrder(const SortOrder& order, bool as_default) {
    if (order.fields == table_.DefaultOrder().fields) return;
    Require(&TableMetadata::default_sort_order_id);
    const int id = Add<AddSortOrder>(table_.sort_orders, order, [&](const SortOrder& other) {
      return other.fields == order.fields;
    });
    if (as_default) commit_.updates.emplace_back(SetDefaultSortOrder{id});
  }

  Commit Finish() { return std::move(commit_); }

 private:
  // Returns the id to choose it by. Java does not count one that it had already as last added.
  template <class Addition, class T, class Equal>
  int Add(const std::vector<T>& all, T item, const Equal& equal) {
    item.id = std::ranges::max(all, {}, &T::id).id + 1;
    commit_.updates.emplace_back(Addition{std::move(item)});
    const auto existing = std::ranges::find_if(all, equal);
    return existing != all.end() ? existing->id : kLastAdded;
  }

  void Require(int TableMetadata::* member) {
    commit_.requirements.emplace_back(AssertId{member, table_.*member});
  }

  const TableMetadata& table_;
  int format_version_;
  Commit commit_;
};

}  // namespace

Commit DefineNewTable(Fields columns, const Definition& definition, const std::string& uuid) {
  Properties properties = Overlay(kNewTableProperties, definition.properties);
  const auto version = definition.format_version.value_or(
      static_cast<int>(GetInteger(properties, "format-version", 2)));
  properties.erase("format-version");
  int last_id = 0;
  AssignIds(columns, last_id);
  CheckColumns(columns, version);
  Schema schema{.fields = columns};
  for (const std::string& name : definition.identifier_columns)
    schema.identifier_field_ids.push_back(ResolveColumn(columns, name, true).id);
  return {.requirements = {AssertCreate{}},
          .updates = {
              AssignUuid{uuid}, UpgradeFormatVersion{version}, SetLocation{definition.location},
              AddSchema{schema}, SetCurrentSchema{},
              AddSpec{NumberSpec(BindSpec(definition.partition_by.value_or(Terms{}), columns), {})},
              SetDefaultSpec{}, AddSortOrder{BindOrder(definition.order_by, columns)},
              SetDefaultSortOrder{}, SetProperties{properties}}};
}

Commit Redefine(const TableMetadata& table, Fields columns, const Definition& definition) {
  int last_id = table.last_column_id;
  AssignIds(columns, last_id, table.CurrentSchema().fields);
  Alteration alteration(table, definition);
  alteration.SetColumns(columns);
  alteration.SetSpec(BindSpec(definition.partition_by.value_or(Terms{}), columns));
  alteration.SetOrder(BindOrder(definition.order_by, columns), true);
  return alteration.Finish();
}

Commit Extend(const TableMetadata& table, Fields columns, const Definition& definition) {
  int last_id = table.last_column_id;
  NumberNewFields(columns, last_id);
  const PartitionSpec& spec = table.DefaultSpec();
  if (definition.partition_by && !BindSpec(*definition.partition_by, columns).SplitsLike(spec)) {
    Fail(kInvalid,
         "the table is {}, which an append cannot change; leave PARTITION BY out, or overwrite the "
         "table",
         spec.IsUnpartitioned() ? "not partitioned" : "partitioned by " + ToString(spec, columns));
  }
  Alteration alteration(table, definition);
  alteration.SetColumns(columns);
  if (!definition.order_by.empty())
    alteration.SetOrder(BindOrder(definition.order_by, columns),
                        table.DefaultOrder().fields.empty());
  return alteration.Finish();
}

}  // namespace calve
