#include "ingest/router.h"

#include <simdjson.h>

#include <algorithm>

#include "base/failure.h"
#include "ingest/message_columns.h"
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

Router::Router(const RouteConfig& route, const std::string& directory, Payload& payload)
    : route_(route), payload_(payload), path_(storage::Child(directory, "tables")) {
  for (const NameTemplate::Part& part : route.table.parts) {
    if (part.kind == NameTemplate::kField) fields_.push_back(part.text);
  }
  const Strings names = LinesOf(path_);
  tables_.insert(names.begin(), names.end());
}

std::string Router::NameFor(const Fragment& message, const Strings& values) const {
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
      const std::string level = TopicLevelOf(message, part.level).value_or("");
      if (level.empty())
        Fail(kInvalid, "the topic has no level {}, counting from 0, which names the table",
             part.level);
      name += AsName(level);
    }
  }
  if (name.size() > kMostNameBytes)
    Fail(kInvalid, "the table's name would be longer than {} characters", kMostNameBytes);
  if (route_.kafka && name == OffsetsTable())
    Fail(kInvalid, "the table '{}' is the one that holds the route's offsets", name);
  return name;
}

Fragments Router::SplitByFields(Fragment message) const {
  Fragments fragments;
  std::map<std::string, size_t> positions;
  const std::string json = std::exchange(message.json, {});
  message.rows = 0;
  input::ForEachRowText(json, fields_, [&](std::string_view row, const Strings& values) {
    const auto [known, is_new] = positions.emplace(NameFor(message, values), fragments.size());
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

void Router::RouteWhole(Fragment& rows) {
  rows.rows = input::CountRows(rows.json);
  if (rows.rows > 0 && !route_.table.IsFixed()) rows.table = NameFor(rows, {});
}

bool Router::RouteInPlace(Fragment& message) {
  if (!fields_.empty() || !payload_.IsVerbatim(message) || !simdjson::validate_utf8(message.topic))
    return false;
  // Decode finds the same fault, and leaves the message as it came.
  const bool is_routed = !FailureOf([&] {
    RouteWhole(message);
    CheckMessageColumns(message, route_);
    if (message.rows > 0) RegisterTables({&message, 1});
  }) && message.rows > 0;
  if (!is_routed) {
    message.rows = 0;
    message.table.clear();
  }
  return is_routed;
}

Fragments Router::Decode(const Fragment& message) {
  if (!simdjson::validate_utf8(message.topic)) Fail(kInvalid, "the topic is not UTF-8");
  return Route(payload_.Decode(message));
}

Fragments Router::Route(Fragments decoded) {
  Fragments fragments;
  for (Fragment& each : decoded) {
    if (each.fault.empty() && !fields_.empty()) {
      std::ranges::move(SplitByFields(std::move(each)), std::back_inserter(fragments));
      continue;
    }
    if (each.fault.empty()) RouteWhole(each);
    if (each.rows > 0 || !each.fault.empty()) fragments.push_back(std::move(each));
  }
  for (const Fragment& fragment : fragments) CheckMessageColumns(fragment, route_);
  RegisterTables(fragments);
  return fragments;
}

Fragments Router::Split(Fragment message) {
  if (!RouteInPlace(message)) return Decode(message);
  Fragments fragments;
  fragments.push_back(std::move(message));
  return fragments;
}

Fragments Router::SplitOrKeep(Fragment message) {
  Fragments fragments;
  try {
    if (!RouteInPlace(message)) return Decode(message);
  } catch (const Error& error) {
    if (error.retryable() || error.kind() == kInterrupted) throw;
    message.fault = error.what();
  }
  fragments.push_back(std::move(message));
  return fragments;
}

void Router::RegisterTables(std::span<const Fragment> fragments) {
  if (route_.table.IsFixed()) return;
  const std::scoped_lock lock(mutex_);
  const auto unknown = std::ranges::find_if(fragments, [&](const Fragment& fragment) {
    return !fragment.table.empty() && !tables_.contains(fragment.table);
  });
  if (unknown == fragments.end()) return;
  std::set<std::string> tables = tables_;
  for (const Fragment& fragment : fragments) tables.insert(fragment.table);
  tables.erase("");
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

std::string Router::OffsetsTable() const { return AsName(route_.name) + "_offsets"; }

}  // namespace calve::ingest
