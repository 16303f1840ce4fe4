#include "files/retyped_columns.h"

#include <unordered_map>

#include "base/fail.h"

namespace calve::files {
namespace {

constexpr const char* kProperty = "calve.retyped-columns";

}  // namespace

RetypedColumns::RetypedColumns(const Properties& properties) {
  for (const std::string& link : Split(GetText(properties, kProperty), ',')) {
    const Strings ids = Split(link, ':');
    const auto next = ParseNumber<int>(ids.front());
    const auto old = ParseNumber<int>(ids.back());
    if (next && old && *old < *next) links_[*next] = *old;
  }
}

std::set<int, std::greater<>> RetypedColumns::OtherIdsOf(int id) const {
  int first = id;
  while (links_.contains(first)) first = links_.at(first);
  std::set<int, std::greater<>> ids = {first};
  for (const auto& [next, old] : links_) {
    if (ids.contains(old)) ids.insert(next);
  }
  ids.erase(id);
  return ids;
}

void RetypedColumns::Link(const Fields& before, const Fields& after) {
  std::unordered_map<std::string_view, const Field*> by_name;
  for (const Field& field : before) by_name.emplace(field.name, &field);
  for (const Field& field : after) {
    if (!by_name.contains(field.name)) continue;
    const Field& old = *by_name.at(field.name);
    if (old.id != field.id) links_[field.id] = old.id;
    if (old.id == field.id && field.type.id == TypeId::kStruct)
      Link(old.type.fields, field.type.fields);
  }
}

void RetypedColumns::Record(const TableMetadata& table, const Fields& next, Commit& commit) {
  RetypedColumns columns(table.properties);
  const size_t known = columns.links_.size();
  columns.Link(table.CurrentSchema().fields, next);
  if (columns.links_.size() == known) return;
  Strings links;
  for (const auto& [id, old] : columns.links_) links.push_back(Format("{}:{}", id, old));
  commit.updates.emplace_back(SetProperties{{{kProperty, Join(links, ",")}}});
}

}  // namespace calve::files
