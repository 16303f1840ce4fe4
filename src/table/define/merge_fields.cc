#include "table/define/merge_fields.h"

#include "base/fail.h"
#include "columns/typing/conform.h"

namespace calve::table {

void MergeFields(Fields& own, const Fields& given, bool promotes) {
  const Fields before = own;
  const columns::FieldMatcher matcher(before);
  for (const Field& field : given) {
    const Field* match = matcher.Match(field.name);
    if (match == nullptr) {
      own.push_back(field);
      own.back().required = false;  // The old rows lack it.
      continue;
    }
    Type& type = own[match - before.data()].type;
    if (type.IsNested() && type.id == field.type.id)
      MergeFields(type.fields, field.type.fields, promotes);
    else if (promotes && Promotes(type, field.type))
      type = field.type;
  }
}

void RefuseBytesForText(const Fields& columns, const Fields& schema) {
  const auto is_bytes = [](const Type& type) {
    return type.id == TypeId::kBinary || type.id == TypeId::kFixed;
  };
  for (const Field& given : schema) {
    const Field* own = MatchField(columns, given.name);
    if (own == nullptr) continue;
    if (is_bytes(own->type) != is_bytes(given.type) && own->type.id != TypeId::kUuid) {
      Fail(kInvalid, "column '{}' is {}, but {} in the rows' schema", own->name,
           ToString(own->type), ToString(given.type));
    }
    RefuseBytesForText(own->type.fields, given.type.fields);
  }
}

}  // namespace calve::table
