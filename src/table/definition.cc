#include "table/definition.h"

#include "base/checked.h"
#include "format/validity.h"
#include "table/alteration.h"

namespace calve {
namespace {

// Every metadata file lists every snapshot, so keeping them all takes quadratic space.
const Properties kNewTableProperties = {{"write.metadata.delete-after-commit.enabled", "true"},
                                        {"write.metadata.previous-versions-max", "50"}};

void NumberNewFields(Fields& fields, int& last_id) {
  for (Field& field : fields) {
    if (field.id == 0) field.id = last_id = Advanced(last_id);
  }
  for (Field& field : fields) NumberNewFields(field.type.fields, last_id);
}

}  // namespace

Commit DefineNewTable(Fields columns, const Definition& definition, const std::string& uuid) {
  Properties properties = Overlay(kNewTableProperties, definition.properties);
  const auto version = definition.format_version.value_or(
      static_cast<int>(GetInteger(properties, "format-version", 2)));
  properties.erase("format-version");
  int last_id = 0;
  AssignIds(columns, last_id);
  Schema schema{.fields = columns};
  for (const std::string& name : definition.identifier_columns)
    schema.identifier_field_ids.push_back(ResolveColumn(columns, name, true).id);
  Commit commit{
      .requirements = {AssertCreate{}},
      .updates = {AssignUuid{uuid}, UpgradeFormatVersion{version}, SetLocation{definition.location},
                  AddSchema{schema}, SetCurrentSchema{},
                  AddSpec{SpecFor(definition.partition_by.value_or(Terms{}), columns, {})},
                  SetDefaultSpec{}, AddSortOrder{BindOrder(definition.order_by, columns)},
                  SetDefaultSortOrder{}, SetProperties{properties}}};
  CheckDefinition(Apply(nullptr, commit, 0));
  return commit;
}

Commit Redefine(const TableMetadata& table, Fields columns, const Definition& definition) {
  int last_id = table.last_column_id;
  AssignIds(columns, last_id, table.CurrentSchema().fields);
  Alteration alteration(table, definition.format_version);
  alteration.SetColumns(columns);
  alteration.SetPartitioning(definition.partition_by.value_or(Terms{}), columns);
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
  Alteration alteration(table, definition.format_version);
  alteration.SetColumns(columns);
  if (!definition.order_by.empty())
    alteration.SetOrder(BindOrder(definition.order_by, columns),
                        table.DefaultOrder().fields.empty());
  return alteration.Finish();
}

}  // namespace calve
