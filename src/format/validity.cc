#include "format/validity.h"

#include "base/fail.h"

namespace calve {
namespace {

void CheckSchema(const Schema& schema, int format_version) {
  std::set<int> ids;
  std::set<std::string> paths;
  ForEachField(schema.fields, [&](const Field& field, const std::string& path) {
    const Type& type = field.type;
    const bool is_foreign = type.id == TypeId::kForeign;
    if (is_foreign && type.name != "variant" && !type.name.starts_with("geometry") &&
        !type.name.starts_with("geography"))
      Fail(kInvalid, "column '{}' has the unknown type '{}'", path, type.name);
    if (format_version < 3 && (is_foreign || type.HasNanos() || type.id == TypeId::kUnknown))
      Fail(kInvalid, "column '{}' is {}, which needs format version 3", path, ToString(type));
    if (format_version < 3 && !field.initial_default.empty())
      Fail(kInvalid, "column '{}' has a default, which needs format version 3", path);
    if (!ids.insert(field.id).second || !paths.insert(path).second)
      Fail(kInvalid, "column '{}' has the name or the id of another", path);
  });
  for (const int id : schema.identifier_field_ids) {
    const Field* field = FindField(schema.fields, id);
    if (field == nullptr || !field->required || field->type.IsNested())
      Fail(kInvalid, "the identifier field {} is not a required, primitive column", id);
  }
}

void CheckSource(const Fields& columns, int id, const Transform& transform, const char* of) {
  if (transform.kind == Transform::kVoid || transform.kind == Transform::kUnknown) return;
  const Field* source = FindField(columns, id);
  if (source == nullptr) Fail(kInvalid, "the {} needs column {}, which the schema lacks", of, id);
  if (!transform.Accepts(source->type)) {
    Fail(kInvalid, "the {} takes {} of column '{}', which is {}", of, ToString(transform),
         source->name, ToString(source->type));
  }
}

}  // namespace

void CheckDefinition(const TableMetadata& table) {
  CheckSchema(table.CurrentSchema(), table.format_version);
  const Fields& columns = table.CurrentSchema().fields;
  std::set<int> ids;
  std::set<std::string> names;
  for (const PartitionField& field : table.DefaultSpec().fields) {
    CheckSource(columns, field.source_id, field.transform, "partitioning");
    if (!ids.insert(field.id).second || !names.insert(field.name).second)
      Fail(kInvalid, "the partition field '{}' has the name or the id of another", field.name);
  }
  for (const SortField& field : table.DefaultOrder().fields)
    CheckSource(columns, field.source_id, field.transform, "sort order");
}

}  // namespace calve
