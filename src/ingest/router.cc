#include "ingest/router.h"

#include <simdjson.h>

#include <algorithm>

#include "base/time/calendar.h"
#include "ingest/spool/spool_directory.h"
#include "input/json/row_parser.h"
#include "storage/location.h"

namespace calve::ingest {
namespace {

constexpr size_t kMostNameBytes = 128;

// Turns text into a name that every catalog accepts, and that no store reads as a path.
std::string AsName(std::string_view text) {
  std::string name;
  for (const char c : Lower(text.substr(0, kMostNameBytes + 1))) {
    if ((c & 0x80) != 0)
      name += ToHex({&c, 1});
    else
      name += IsLetter(c) || IsDigit(c) ? c : '_';
  }
  return name;
}

}  // namespace

Router::Router(const RouteConfig& route, const std::string& directory)
    : route_(route), path_(storage::Child(directory, "tables")) {
  for (const NameTemplate::Part& part : route.table.parts) {
    if (part.kind == NameTemplate::kField) fields_.push_back(part.text);
  }
  const Strings names = LinesOf(path_);
  tables_.insert(names.begin(), names.end());
}

std::string Router::NameFor(const std::string& topic, const Strings& values) const {
  std::string name;
  auto value = values.begin();
  for (const NameTemplate::Part& part : route_.table.parts) {
    if (part.kind == NameTemplate::kText) {
      name += part.text;
    } else if (part.kind == NameTemplate::kField) {
      if (value->empty())
        Fail(kInvalid, "the row has no value in the field '{}', which names its table", part.text);
      name += AsName(*value++);
    } else {
      const Strings levels = calve::Split(topic, '/');
      if (part.level >= levels.size() || levels[part.level].empty())
        Fail(kInvalid, "the topic has no level {}, counting from 0, which names the table",
             part.level);
      name += AsName(levels[part.level]);
    }
  }
  if (name.size() > kMostNameBytes)
    Fail(kInvalid, "the table's name would be longer than {} characters", kMostNameBytes);
  return name;
}

Fragments Router::SplitByFields(Fragment message) const {
  Fragments fragments;
  std::map<std::string, size_t> positions;
  const std::string json = std::exchange(message.json, {});
  input::ForEachRowText(json, fields_, [&](std::string_view row, const Strings& values) {
    const auto [known, is_new] =
        positions.emplace(NameFor(message.topic, values), fragments.size());
    if (std::cmp_less(route_.max_tables, positions.size()))
      Fail(kInvalid, "the rows name more tables than the route's max_tables of {}",
           route_.max_tables);
    if (is_new) fragments.emplace_back(message).table = known->first;
    Fragment& fragment = fragments[known->second];
    fragment.json.append(row).push_back('\n');
    ++fragment.rows;
  });
  return fragments;
}

Fragments Router::Split(Fragment message) {
  if (!simdjson::validate_utf8(message.topic)) Fail(kInvalid, "the topic is not UTF-8");
  // Strip byte order marks, which would be invalid in the middle of a batch.
  std::string_view json = message.json;
  while (json.size() != WithoutByteOrderMark(json).size()) json = WithoutByteOrderMark(json);
  message.json.erase(0, message.json.size() - json.size());
  Fragments fragments;
  if (fields_.empty()) {
    message.rows = input::CountRows(message.json);
    if (message.rows == 0) return fragments;
    if (!route_.table.IsFixed()) message.table = NameFor(message.topic, {});
    fragments.push_back(std::move(message));
  } else {
    fragments = SplitByFields(std::move(message));
  }
  for (const Fragment& fragment : fragments) {
    if (!route_.topic_column.empty() &&
        fragment.rows * std::ssize(fragment.topic) > input::kMostRowBytes)
      Fail(kInvalid, "the topic in each row would add more than {} MiB",
           input::kMostRowBytes / kMiB);
  }
  if (!route_.table.IsFixed()) RegisterTables(fragments);
  return fragments;
}

void Router::RegisterTables(const Fragments& fragments) {
  const std::scoped_lock lock(mutex_);
  const auto unknown = std::ranges::find_if(
      fragments, [&](const Fragment& fragment) { return !tables_.contains(fragment.table); });
  if (unknown == fragments.end()) return;
  std::set<std::string> tables = tables_;
  for (const Fragment& fragment : fragments) tables.insert(fragment.table);
  if (std::cmp_less(route_.max_tables, tables.size()))
    Fail(kInvalid, "the table '{}' would exceed the route's max_tables of {}", unknown->table,
         route_.max_tables);
  WriteWhole(path_, Join({tables.begin(), tables.end()}, "\n") + "\n");
  tables_ = std::move(tables);
}

TableName Router::TableOf(const std::string& fragment_table) const {
  if (fragment_table.empty() && !route_.table.IsFixed())
    Fail(kInvalid, "the rows came before the route's table became a template");
  return {route_.space, fragment_table.empty() ? route_.table.parts[0].text : fragment_table};
}

input::JsonInput InputOf(std::span<const Fragment* const> fragments, const RouteConfig& route) {
  // Each part of the input is parsed separately, so small fragments are joined into larger parts.
  constexpr int64_t kPartBytes = 64 * kKiB;
  input::JsonInput input;
  std::string text;
  for (const Fragment* fragment : fragments) {
    if (std::ssize(text) >= kPartBytes) input.AddText(std::exchange(text, {}));
    std::string added;
    if (!route.topic_column.empty())
      added = Format(",{}:{}", QuoteJson(route.topic_column),
                     fragment->topic.empty() ? "null" : QuoteJson(fragment->topic));
    if (!route.time_column.empty())
      added += Format(R"(,{}:"{}Z")", QuoteJson(route.time_column),
                      FormatTimestamp(fragment->arrived_ms, 1000));
    if (!added.empty()) {
      input::ForEachRowText(fragment->json, {}, [&](std::string_view row, const Strings&) {
        text.append(row, 0, row.size() - 1).append(added, row == "{}" ? 1 : 0).append("}\n");
      });
    } else if (std::ssize(fragment->json) < kPartBytes) {
      text.append(fragment->json).push_back('\n');
    } else {
      input.AddText(std::exchange(text, {}));
      input.AddView(fragment->json);
    }
  }
  input.AddText(std::move(text));
  return input;
}

}  // namespace calve::ingest
