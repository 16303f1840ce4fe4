#include "table/define/definition.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/json.h"
#include "columns/arrow_types.h"
#include "files/retyped_columns.h"
#include "format/schema/schema_json.h"
#include "format/validity.h"
#include "net/url.h"
#include "table/define/placeholder.h"

namespace calve::table {
namespace {

// Every metadata file lists every snapshot, so keeping them all takes quadratic space.
const Properties kNewTableProperties = {{"write.metadata.delete-after-commit.enabled", "true"},
                                        {"write.metadata.previous-versions-max", "50"}};

// Java cannot load a table in which a column has the name of a partition field, unless that field
// is made of that column.
void CheckAgainstPartitionNames(const Fields& columns, const TableMetadata& table) {
  ForEachField(columns, [&](const Field& column, const std::string& path) {
    const Fields& current = table.CurrentSchema().fields;
    for (const PartitionSpec& spec : table.specs) {
      for (const PartitionField& field : spec.fields) {
        const bool is_own = field.source_id == column.id;
        if (field.name != path || is_own || FindField(columns, field.source_id) == nullptr)
          continue;
        if (PathOf(current, column.id) == path) return;
        Fail(kInvalid,
             "the new column '{}' has the name of one of the table's partition fields; rename it",
             path);
      }
    }
  });
}

// Renames or removes properties such as "write.metadata.metrics.column.NAME" along with their
// column. Java refuses to change the properties of a table in which one names a missing column.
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

// Keeps a name mapping up to date, for files without field ids that are added later.
void UpdateMapping(const Fields& columns, const TableMetadata& table, Commit& commit) {
  const std::string text = GetText(table.properties, kNameMappingProperty);
  if (text.empty()) return;
  commit.updates.emplace_back(
      SetProperties{{{kNameMappingProperty, ExtendNameMapping(text, columns)}}});
}

// Refuses a new `fixed` column that is too long for Arrow, since the table could not be read.
void CheckLengths(const Fields& columns, int last_old_id) {
  ForEachField(columns, [&](const Field& field, const std::string&) {
    if (field.id > last_old_id && field.type.id == TypeId::kFixed) columns::ToArrow(field.type);
  });
}

// Assigns field ids. A column keeps the id of the current column of its name, if its type allows.
// The identifier fields are kept only if all of them are still there and required.
Schema SchemaFor(Fields columns, const TableMetadata& table) {
  const Schema& current = table.CurrentSchema();
  int last_id = table.last_column_id;
  if (columns != current.fields) AssignIds(columns, last_id, current.fields);
  if (columns == current.fields) return current;
  Schema schema{.fields = std::move(columns)};
  const auto still_identifies = [&](int id) {
    const Field* column = FindField(schema.fields, id);
    return column != nullptr && column->required;
  };
  if (std::ranges::all_of(current.identifier_field_ids, still_identifies))
    schema.identifier_field_ids = current.identifier_field_ids;
  return schema;
}

// Binds the terms. A field keeps the id that the same transform of the same column has had before,
// and its name too unless the term gives one.
PartitionSpec SpecFor(const Terms& terms, const Fields& columns, const TableMetadata& table) {
  PartitionSpec spec = BindSpec(terms, columns);
  // Nessie reports 0 as the last partition id of a table that was never partitioned.
  int last_id = std::max(table.last_partition_id, kFirstPartitionFieldId - 1);
  for (size_t i = 0; i < terms.size(); ++i) {
    PartitionField& field = spec.fields[i];
    for (const PartitionSpec& old : table.specs) {
      for (const PartitionField& other : old.fields) {
        if (other.source_id != field.source_id || other.transform != field.transform ||
            (field.transform.kind == Transform::kVoid && other.name != field.name))
          continue;
        field.id = other.id;
        if (terms[i].name.empty()) field.name = other.name;
      }
    }
    const bool is_new = field.id == 0;
    if (is_new) field.id = last_id = CheckedIncrement(last_id);
    // Java unites the fields of all specs, and needs their names to differ.
    const auto has_name = [&](const PartitionSpec& old) {
      return std::ranges::any_of(old.fields, [&](const PartitionField& other) {
        return other.name == field.name && other.id != field.id;
      });
    };
    if (!std::ranges::any_of(table.specs, has_name)) continue;
    if (terms[i].name.empty())
      field.name += Format("_{}", field.id);
    else if (is_new || std::ranges::count(table.DefaultSpec().fields, field) == 0)
      Fail(kInvalid, "an earlier partition field was called '{}'; choose another name", field.name);
  }
  return spec;
}

// Version 1 knows a partition field by its position. So each stays where it is, one that goes
// becomes void, and new ones follow.
PartitionSpec Version1SpecFor(const Terms& terms, const Fields& columns,
                              const TableMetadata& table) {
  PartitionSpec spec{.fields = table.DefaultSpec().fields};
  std::set<int> wanted_ids;
  int last_id = std::max(table.last_partition_id, kFirstPartitionFieldId - 1);
  for (size_t i = 0; PartitionField field : BindSpec(terms, columns).fields) {
    const bool is_named = !terms[i++].name.empty();
    const auto old = std::ranges::find_if(spec.fields, [&](const PartitionField& other) {
      return other.source_id == field.source_id && other.transform == field.transform &&
             (field.transform.kind != Transform::kVoid || other.name == field.name);
    });
    if (old == spec.fields.end()) {
      wanted_ids.insert(field.id = last_id = CheckedIncrement(last_id));
      spec.fields.push_back(std::move(field));
      continue;
    }
    wanted_ids.insert(old->id);
    if (is_named) old->name = field.name;
  }
  for (PartitionField& field : spec.fields) {
    if (wanted_ids.contains(field.id)) continue;
    field.transform = {.kind = Transform::kVoid};
    if (std::ranges::count(spec.fields, field.name, &PartitionField::name) > 1)
      field.name += Format("_{}", field.id);
  }
  return spec;
}

// Keeps the terms whose column is still there, in any case, with a type that the transform accepts.
Terms TermsThatRemain(const Terms& terms, const Fields& columns) {
  std::map<std::string, const Field*> by_path;
  ForEachField(columns, [&](const Field& field, const std::string& path) {
    by_path.emplace(Lower(path), &field);
  });
  Terms remaining;
  for (Term term : terms) {
    const auto column = by_path.find(Lower(term.column));
    if (column == by_path.end() || !term.transform.Accepts(column->second->type) ||
        term.transform.kind == Transform::kVoid)
      continue;
    term.name.clear();  // A column with a new id needs a new partition field.
    remaining.push_back(std::move(term));
  }
  return remaining;
}

void RequireSame(int TableMetadata::* member, const TableMetadata& table, Commit& commit) {
  commit.requirements.emplace_back(AssertId{member, table.*member});
}

// Adds a schema, spec or sort order to the commit, and returns the id that selects it. If the table
// has an equal one, that is its id, because Java does not count a duplicate as the last added.
template <class Addition, class T, class Equal>
int Add(T item, const std::vector<T>& all, const Equal& equal, Commit& commit) {
  item.id = CheckedIncrement(std::ranges::max(all, {}, &T::id).id);
  commit.updates.emplace_back(Addition{std::move(item)});
  const auto existing = std::ranges::find_if(all, equal);
  return existing != all.end() ? existing->id : kLastAdded;
}

void SetSchema(const Schema& schema, const TableMetadata& table, Commit& commit) {
  const auto is_same = [&](const Schema& other) {
    return other.fields == schema.fields &&
           other.identifier_field_ids == schema.identifier_field_ids;
  };
  if (is_same(table.CurrentSchema())) return;
  CheckAgainstPartitionNames(schema.fields, table);
  RequireSame(&TableMetadata::last_column_id, table, commit);
  // Another writer must not start to partition or sort by a column that this commit drops.
  RequireSame(&TableMetadata::default_spec_id, table, commit);
  RequireSame(&TableMetadata::default_sort_order_id, table, commit);
  const int id = Add<AddSchema>(schema, table.schemas, is_same, commit);
  commit.updates.emplace_back(SetCurrentSchema{id});
  MoveColumnProperties(schema.fields, table, commit);
  UpdateMapping(schema.fields, table, commit);
}

void SetPartitioning(const Terms& terms, const Fields& columns, bool upgrades,
                     const TableMetadata& table, Commit& commit) {
  const PartitionSpec spec =
      (table.format_version == 1 && !upgrades ? Version1SpecFor : SpecFor)(terms, columns, table);
  const auto is_same = [&](const PartitionSpec& other) { return other.fields == spec.fields; };
  const bool is_named = std::ranges::any_of(terms, [](const Term& t) { return !t.name.empty(); });
  if (is_named ? is_same(table.DefaultSpec()) : spec.IsEquivalentTo(table.DefaultSpec())) return;
  RequireSame(&TableMetadata::last_partition_id, table, commit);
  RequireSame(&TableMetadata::default_spec_id, table, commit);
  const int id = Add<AddSpec>(spec, table.specs, is_same, commit);
  commit.updates.emplace_back(SetDefaultSpec{id});
}

void SetOrder(const SortOrder& order, bool as_default, const TableMetadata& table, Commit& commit) {
  const auto is_same = [&](const SortOrder& other) { return other.fields == order.fields; };
  if (is_same(table.DefaultOrder())) return;
  RequireSame(&TableMetadata::default_sort_order_id, table, commit);
  const int id = Add<AddSortOrder>(order, table.sort_orders, is_same, commit);
  if (as_default) commit.updates.emplace_back(SetDefaultSortOrder{id});
}

int LeastVersionFor(const Fields& columns) {
  return AnyType(StructOf(columns), &Type::IsEncoded) ? 3 : 2;
}

Properties PropertiesFor(const Definition& definition, const Properties& defaults) {
  Properties properties = Overlay(defaults, definition.properties);
  properties.erase("format-version");
  return properties;
}

Schema NewSchema(Fields columns, const Definition& definition) {
  Schema schema{.fields = std::move(columns)};
  for (const std::string& name : definition.identifier_columns)
    schema.identifier_field_ids.push_back(ResolveColumn(schema.fields, name, true).id);
  return schema;
}

}  // namespace

Commit EmptyCommit(const TableMetadata& table) {
  Commit commit;
  if (!table.uuid.empty()) commit.requirements.emplace_back(AssertTableUuid{table.uuid});
  // The files are written for this schema, so it must not change under them.
  RequireSame(&TableMetadata::current_schema_id, table, commit);
  return commit;
}

Commit AlterDefinition(const TableMetadata& table, const Alteration& wanted) {
  Commit commit = EmptyCommit(table);
  const bool upgrades = wanted.format_version && wanted.format_version != table.format_version;
  if (upgrades) commit.updates.emplace_back(UpgradeFormatVersion{*wanted.format_version});
  const size_t updates_before = commit.updates.size();
  const Fields& columns = wanted.schema ? wanted.schema->fields : table.CurrentSchema().fields;
  CheckLengths(columns, table.last_column_id);
  if (wanted.schema) SetSchema(*wanted.schema, table, commit);
  if (wanted.partition_by) SetPartitioning(*wanted.partition_by, columns, upgrades, table, commit);
  if (wanted.order_by)
    SetOrder(BindOrder(*wanted.order_by, columns), wanted.order_is_default, table, commit);
  if (commit.updates.size() > updates_before) CheckDefinition(Apply(&table, commit, 0));
  return commit;
}

std::optional<int> VersionIn(const Definition& definition) {
  if (definition.format_version || !definition.properties.contains("format-version"))
    return definition.format_version;
  return static_cast<int>(GetInteger(definition.properties, "format-version", 0));
}

Commit DefineNewTable(Fields columns, const Definition& definition, const std::string& uuid) {
  int last_id = 0;
  AssignIds(columns, last_id);
  CheckLengths(columns, 0);
  const int version = VersionIn(definition).value_or(LeastVersionFor(columns));
  Commit commit{
      .requirements = {AssertCreate{}},
      .updates = {AssignUuid{uuid}, UpgradeFormatVersion{version}, SetLocation{definition.location},
                  AddSchema{NewSchema(columns, definition)}, SetCurrentSchema{},
                  AddSpec{SpecFor(definition.partition_by.value_or(Terms{}), columns, {})},
                  SetDefaultSpec{}, AddSortOrder{BindOrder(definition.order_by, columns)},
                  SetDefaultSortOrder{},
                  SetProperties{PropertiesFor(definition, definition.adds_default_properties
                                                              ? kNewTableProperties
                                                              : Properties{})}}};
  CheckDefinition(Apply(nullptr, commit, 0));
  return commit;
}

Commit DefineAsStaged(const TableMetadata& staged, const Definition& definition) {
  if (const auto version = VersionIn(definition); version && version != staged.format_version) {
    Fail(kUnsupported, "the catalog makes tables of format version {}, not {}",
         staged.format_version, *version);
  }
  // The identifier columns go by name, as Nessie renumbers the fields but not that list.
  const Schema schema = NewSchema(staged.CurrentSchema().fields, definition);
  Commit commit{.requirements = {AssertCreate{}},
                .updates = {AssignUuid{staged.uuid}, UpgradeFormatVersion{staged.format_version},
                            SetLocation{net::WithoutFinalSlash(staged.location)}, AddSchema{schema},
                            SetCurrentSchema{}, AddSpec{staged.DefaultSpec()}, SetDefaultSpec{},
                            AddSortOrder{staged.DefaultOrder()}, SetDefaultSortOrder{},
                            SetProperties{PropertiesFor(definition, staged.properties)}}};
  CheckDefinition(Apply(nullptr, commit, 0));
  return commit;
}

// A table stops being unfinished once any writer has added a snapshot or changed its schema.
bool IsUnfinished(const TableMetadata& table) {
  if (const Fields& columns = table.CurrentSchema().fields;
      columns.size() == 1 && columns[0].name == PlaceholderColumns()[0].name) {
    const Snapshot* head = table.CurrentSnapshot();
    return head == nullptr || GetText(head->Summary(), "total-data-files") == "0";
  }
  return table.properties.contains(kUnfinishedProperty) && table.snapshots.empty() &&
         table.last_sequence_number == 0 && table.schemas.size() == 1;
}

Commit FinishTable(const TableMetadata& table, Fields columns, const Definition& definition) {
  std::optional<int> version = VersionIn(definition);
  if (!version && LeastVersionFor(columns) > 2) version = LeastVersionFor(columns);
  Commit commit = AlterDefinition(
      table, {.format_version = version,
              .schema = NewSchema(SchemaFor(std::move(columns), table).fields, definition),
              .partition_by = definition.partition_by.value_or(Terms{}),
              .order_by = definition.order_by});
  commit.requirements.emplace_back(
      AssertRef{std::string(kMainBranch), table.SnapshotIdAt(kMainBranch)});
  const Properties properties = PropertiesFor(definition, table.properties);
  if (properties != table.properties)
    commit.updates.emplace_back(SetProperties{PropertiesFor(definition, {})});
  commit.updates.emplace_back(RemoveProperties{{kUnfinishedProperty}});
  return commit;
}

Terms TermsOf(const PartitionSpec& spec, const Fields& columns) {
  Terms terms;
  for (const PartitionField& field : spec.fields) {
    const std::string path = PathOf(columns, field.source_id);
    if (!path.empty())
      terms.push_back({.column = path, .transform = field.transform, .name = field.name});
  }
  return terms;
}

Terms TermsOf(const SortOrder& order, const Fields& columns) {
  Terms terms;
  for (const SortField& field : order.fields) {
    const std::string path = PathOf(columns, field.source_id);
    if (!path.empty())
      terms.push_back({path, field.transform, field.descending, field.nulls_first});
  }
  return terms;
}

Commit ReplaceDefinition(const TableMetadata& table, Fields columns, const Definition& definition) {
  Alteration wanted{.format_version = definition.format_version,
                    .schema = SchemaFor(std::move(columns), table),
                    .partition_by = definition.partition_by.value_or(Terms{}),
                    .order_by = definition.order_by};
  const Fields& next = wanted.schema->fields;
  if (!definition.states_layout) {
    const Fields& old = table.CurrentSchema().fields;
    wanted.partition_by = TermsThatRemain(TermsOf(table.DefaultSpec(), old), next);
    wanted.order_by = TermsThatRemain(TermsOf(table.DefaultOrder(), old), next);
  }
  Commit commit = AlterDefinition(table, wanted);
  files::RetypedColumns::Record(table, next, commit);
  return commit;
}

Commit ExtendDefinition(const TableMetadata& table, Fields columns, const Definition& definition) {
  Alteration wanted{.format_version = definition.format_version,
                    .schema = SchemaFor(std::move(columns), table),
                    .order_is_default = table.DefaultOrder().fields.empty()};
  if (!definition.order_by.empty()) wanted.order_by = definition.order_by;
  const Fields& fields = wanted.schema->fields;
  const PartitionSpec& spec = table.DefaultSpec();
  if (definition.partition_by && !BindSpec(*definition.partition_by, fields).IsEquivalentTo(spec)) {
    Fail(kInvalid,
         "the table is {}, which an append cannot change; leave PARTITION BY out, or overwrite the "
         "table",
         spec.IsUnpartitioned() ? "not partitioned" : "partitioned by " + ToString(spec, fields));
  }
  return AlterDefinition(table, wanted);
}

}  // namespace calve::table
