#include "columns/stored_schema.h"

#include <algorithm>
#include <unordered_map>

#include "columns/column.h"

namespace calve::columns {
namespace {

// Assigns field ids by name. A partition's value takes precedence over a column found by name.
void ApplyMapping(StoredField& parent, const NameMapping& mapping,
                  const std::map<int, Value>& constants) {
  std::unordered_map<std::string_view, const MappedField*> by_name;
  for (const MappedField& mapped : mapping) {
    for (const std::string& name : mapped.names) by_name.emplace(name, &mapped);
  }
  for (StoredField& field : parent.children) {
    if (parent.nesting == TypeId::kList) field.name = "element";
    if (parent.nesting == TypeId::kMap)
      field.name = &field == parent.children.data() ? "key" : "value";
    if (!by_name.contains(field.name)) continue;
    const MappedField& mapped = *by_name.at(field.name);
    if (mapped.id && !constants.contains(*mapped.id)) field.id = mapped.id;
    ApplyMapping(field, mapped.fields, constants);
  }
}

void NumberFields(StoredField& parent, int& last_id) {
  for (StoredField& field : parent.children) {
    field.id = ++last_id;
    NumberFields(field, last_id);
  }
}

void SortById(StoredField& field) {
  if (field.nesting == TypeId::kStruct)
    std::ranges::stable_sort(field.children, {}, &StoredField::id);
  for (StoredField& child : field.children) SortById(child);
}

const StoredField* FindInStructs(const StoredField& field, int id) {
  if (field.id == id) return &field;
  if (field.nesting != TypeId::kStruct) return nullptr;
  for (const StoredField& child : field.children) {
    if (const StoredField* found = FindInStructs(child, id)) return found;
  }
  return nullptr;
}

}  // namespace

const StoredField* StoredField::Child(int child_id) const {
  const auto found =
      std::ranges::lower_bound(children, std::optional(child_id), {}, &StoredField::id);
  return found != children.end() && found->id == child_id ? &*found : nullptr;
}

const StoredField* StoredField::Child(std::string_view child_name) const {
  const auto found = std::ranges::find(children, child_name, &StoredField::name);
  return nesting == TypeId::kStruct && found != children.end() ? &*found : nullptr;
}

const StoredField* StoredField::Child(const Field& field) const {
  return field.id < 0 ? Child(field.name) : Child(field.id);
}

void StoredField::CheckNesting(const Field& field) const {
  const Type& type = field.type.id == TypeId::kVariant ? VariantStorage() : field.type;
  if (nesting != (type.IsNested() ? std::optional(type.id) : std::nullopt)) FailOnStoredType(field);
}

void FailOnStoredType(const Field& field) {
  Fail(kCorrupt, "it stores column '{}' as a type that is not {}", field.name,
       ToString(field.type));
}

void ClearInheritedNulls(arrow::ArrayData& structs) {
  for (int i = 0; i < structs.type->num_fields(); ++i) {
    Column& child = structs.child_data[i];
    if (structs.type->field(i)->nullable() || child->GetNullCount() != structs.null_count) continue;
    child = child->Copy();
    child->buffers[0] = nullptr;
    child->null_count = 0;
  }
}

StoredSchema::StoredSchema(std::vector<StoredField> fields, const NameMapping* mapping,
                           std::map<int, Value> constants)
    : constants_(std::move(constants)),
      root_{.nesting = TypeId::kStruct, .children = std::move(fields)} {
  const auto has_id = [](const StoredField& field) { return field.id.has_value(); };
  if (std::ranges::none_of(root_.children, has_id)) {
    if (mapping == nullptr) {
      Fail(kUnsupported,
           "it has no field ids, and the table has no schema.name-mapping.default to find its "
           "columns by");
    }
    ApplyMapping(root_, *mapping, constants_);
  }
  SortById(root_);
}

StoredSchema::StoredSchema(std::vector<StoredField> fields)
    : root_{.nesting = TypeId::kStruct, .children = std::move(fields)} {
  int last_id = 0;
  NumberFields(root_, last_id);
}

const StoredField* StoredSchema::Find(int id) const { return FindInStructs(root_, id); }

const Value* StoredSchema::ConstantFor(const Field& field) const {
  if (const auto given = constants_.find(field.id); given != constants_.end())
    return &given->second;
  if (field.required && field.initial_default.empty() && field.id != kPositionColumnId)
    Fail(kCorrupt, "it lacks the required column '{}'", field.name);
  return nullptr;
}

}  // namespace calve::columns
