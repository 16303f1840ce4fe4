#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "columns/batch.h"
#include "format/schema/schema_json.h"

namespace calve::columns {

// A field of a file's own schema. A list has one child and a map two, however the file has them.
struct StoredField {
  std::string name;
  std::optional<int> id;
  std::optional<TypeId> nesting;  // kStruct, kList or kMap.
  uint8_t definition = 0;         // In Parquet, the level from which the field is not null.
  // The file's number for the field. In Parquet it is that of the first leaf column beneath.
  int column = 0;
  std::vector<StoredField> children;
  bool is_variant = false;

  // Returns a struct's field with this id or name, or nullptr.
  const StoredField* Child(int child_id) const;
  const StoredField* Child(std::string_view child_name) const;
  // Goes by the id, but the parts of a variant have none and go by their name.
  const StoredField* Child(const Field& field) const;
  // Fails unless it has the nesting of the table's field.
  void CheckNesting(const Field& field) const;
};

[[noreturn]] void FailOnStoredType(const Field& field);

// Arrow's writers refuse a null in a required field, even where its struct is null.
void ClearInheritedNulls(arrow::ArrayData& structs);

// Finds a table's fields in a file of any format, by their field ids.
class StoredSchema {
 public:
  // `constants` are the values of columns that the file need not have, from its partition.
  StoredSchema(std::vector<StoredField> fields, const NameMapping* mapping,
               std::map<int, Value> constants);
  // For a file that belongs to no table. Its fields are numbered in order, ignoring their ids.
  explicit StoredSchema(std::vector<StoredField> fields);

  // The fields of each struct are in the order of their ids.
  const StoredField& root() const { return root_; }
  // Returns the field with this id, or nullptr. It does not look inside lists or maps.
  const StoredField* Find(int id) const;
  // For a field that the file lacks: returns its partition's value, or nullptr if its initial
  // default applies. It fails if a required field has neither.
  const Value* ConstantFor(const Field& field) const;

 private:
  std::map<int, Value> constants_;
  StoredField root_;
};

}  // namespace calve::columns
