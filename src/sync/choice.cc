#include "sync/choice.h"

#include <fnmatch.h>

#include <algorithm>

namespace calve::sync {
namespace {

bool Matches(const std::string& pattern, const std::string& name) {
  return fnmatch(Lower(pattern).c_str(), Lower(name).c_str(), 0) == 0 || pattern == name;
}

bool MatchesAny(const Strings& patterns, const std::string& name) {
  return std::ranges::any_of(patterns, [&](const auto& pattern) { return Matches(pattern, name); });
}

}  // namespace

// A mistyped --exclude would copy what must not be copied.
void CheckNames(const SyncOptions& options, const std::vector<SourceTable>& tables) {
  if (tables.empty())
    Fail(kInvalid, "the source has no tables in this schema; choose another with --schema");
  Strings names;
  Strings columns;
  Strings bare_columns;
  for (const SourceTable& table : tables) {
    names.push_back(table.name);
    for (const SourceColumn& column : table.columns) {
      columns.push_back(table.name + "." + column.name);
      bare_columns.push_back(column.name);
    }
  }
  const auto is_among = [](const std::string& pattern, const Strings& all) {
    return std::ranges::any_of(all, [&](const auto& name) { return Matches(pattern, name); });
  };
  for (const std::string& pattern : options.excluded) {
    if (!is_among(pattern, columns))
      Fail(kInvalid, "no TABLE.COLUMN of the source matches the excluded '{}'{}", pattern,
           Suggestion(pattern, columns));
  }
  for (const auto& [name, terms] : options.partition_by) {
    if (std::ranges::count(names, name) == 0)
      Fail(kInvalid, "the source has no table '{}' to partition{}", name, Suggestion(name, names));
  }
  for (const std::string& pattern : options.tables) {
    if (!is_among(pattern, names))
      Fail(kInvalid, "no table of the source matches '{}'{}", pattern,
           Suggestion(pattern, names).empty()
               ? "; give a name without its schema, and no view or partition"
               : Suggestion(pattern, names));
  }
  if (!options.cursor.empty() && std::ranges::none_of(bare_columns, [&](const auto& name) {
        return EqualsIgnoringCase(name, options.cursor);
      }))
    Fail(kInvalid, "no table of the source has the cursor '{}'{}", options.cursor,
         Suggestion(options.cursor, bare_columns));
}

bool IsChosen(const SyncOptions& options, const std::string& table) {
  return (options.tables.empty() || MatchesAny(options.tables, table)) &&
         !MatchesAny(options.excluded, table + ".*");
}

SourceTable WithoutExcluded(SourceTable table, const SyncOptions& options,
                            const Properties& earlier) {
  const auto stays = [&](const SourceColumn& column) {
    const auto is_named = [&](const Strings& patterns) {
      const auto names = [&](const auto& owner) {
        return MatchesAny(patterns, owner + "." + column.name);
      };
      return names(table.name) || std::ranges::any_of(table.ancestors, names);
    };
    const bool was_excluded = std::ranges::any_of(
        earlier, [&](const auto& each) { return column.Is(each.first, each.second); });
    return !is_named(options.excluded) && (!was_excluded || is_named(options.included));
  };
  const auto rest = std::ranges::stable_partition(table.columns, stays);
  table.excluded.assign(rest.begin(), rest.end());
  table.columns.erase(rest.begin(), rest.end());
  if (!std::ranges::all_of(table.key, [&](const auto& name) { return table.FindColumn(name); }))
    table.key.clear();
  return table;
}

}  // namespace calve::sync
