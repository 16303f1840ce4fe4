#include "table/define/inferred_columns.h"

#include "base/fail.h"
#include "format/validity.h"

namespace calve::table {
namespace {

constexpr const char* kAllProperty = "calve.inferred-columns";
constexpr const char* kOnlyNullProperty = "calve.only-null-columns";

std::set<int> ParseRanges(const std::string& text) {
  std::set<int> ids;
  for (const std::string& range : Split(text, ',')) {
    const Strings ends = Split(range, '-');
    const int first = ParseNumber<int>(ends.front()).value_or(1);
    const int64_t last = ParseNumber<int>(ends.back()).value_or(0);
    for (int64_t id = first; id <= last && ids.size() < 10 * kMostFields; ++id)
      ids.insert(ids.end(), static_cast<int>(id));
  }
  return ids;
}

std::string FormatRanges(const std::set<int>& ids) {
  Strings ranges;
  for (auto next = ids.begin(); next != ids.end();) {
    const int first = *next;
    int last = first;
    for (++next; next != ids.end() && *next - 1 == last; ++next) ++last;
    ranges.push_back(first == last ? std::to_string(first) : Format("{}-{}", first, last));
  }
  return Join(ranges, ",");
}

}  // namespace

InferredColumns::InferredColumns(const Properties& properties)
    : all(ParseRanges(GetText(properties, kAllProperty))),
      only_null(ParseRanges(GetText(properties, kOnlyNullProperty))) {}

void InferredColumns::AddNewFields(const Field& proposed, const Field& created,
                                   const IsInferred& is_inferred, int last_old_id, FieldPath path) {
  path.push_back(created.name);
  if (created.id > last_old_id && !declared.contains(created.id)) {
    all.erase(created.id);
    only_null.erase(created.id);
    if (is_inferred(path)) all.insert(created.id);
    if (proposed.type.id != created.type.id) only_null.insert(created.id);
  }
  for (size_t i = 0; i < proposed.type.fields.size(); ++i)
    AddNewFields(proposed.type.fields[i], created.type.fields[i], is_inferred, last_old_id, path);
}

void InferredColumns::Record(const Properties& table, Commit& commit) const {
  for (const auto& [key, ids] : {std::pair(kAllProperty, &all), {kOnlyNullProperty, &only_null}}) {
    const std::string text = FormatRanges(*ids);
    if (text == GetText(table, key)) continue;
    commit.updates.push_back(text.empty() ? Update(RemoveProperties{{key}})
                                          : Update(SetProperties{{{key, text}}}));
  }
}

Fields WithTextForNulls(Fields columns, const IsInferred& is_inferred, FieldPath path) {
  for (Field& field : columns) {
    path.push_back(field.name);
    if (field.id == 0 && field.type.id == TypeId::kUnknown && is_inferred(path))
      field.type = Primitive(TypeId::kString);
    if (field.type.IsNested())
      field.type.fields = WithTextForNulls(std::move(field.type.fields), is_inferred, path);
    path.pop_back();
  }
  return columns;
}

}  // namespace calve::table
