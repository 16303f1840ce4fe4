#include "table/define/merge_fields.h"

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

}  // namespace calve::table
