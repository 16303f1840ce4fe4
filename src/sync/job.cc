#include "sync/job.h"

#include <fnmatch.h>

#include <algorithm>
#include <cmath>

#include "base/failure.h"

namespace calve::sync {
namespace {

constexpr int kCatalogThreads = 8;
constexpr int kMostSnapshots = 3;
constexpr int64_t kLongestBackoffMs = 15'000;

bool Matches(const std::string& pattern, const std::string& name) {
  return fnmatch(Lower(pattern).c_str(), Lower(name).c_str(), 0) == 0 || pattern == name;
}

void Exclude(const Strings& patterns, SourceTable& table) {
  const auto stays = [&](const SourceColumn& column) {
    return std::ranges::none_of(patterns, [&](const std::string& pattern) {
      return Matches(pattern, table.name + "." + column.name);
    });
  };
  const auto rest = std::ranges::stable_partition(table.columns, stays);
  table.excluded.assign(rest.begin(), rest.end());
  table.columns.erase(rest.begin(), rest.end());
  if (!std::ranges::all_of(table.key, [&](const auto& name) { return table.FindColumn(name); }))
    table.key.clear();
}

// A mistyped --exclude would copy what must not be copied.
void CheckNames(const SyncOptions& options, const std::vector<SourceTable>& tables) {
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
      Fail(kInvalid, "no table of the source matches '{}'{}", pattern, Suggestion(pattern, names));
  }
  if (!options.cursor.empty() && !is_among(options.cursor, bare_columns))
    Fail(kInvalid, "no table of the source has the cursor '{}'{}", options.cursor,
         Suggestion(options.cursor, bare_columns));
  if (tables.empty())
    Fail(kInvalid, "the source has no tables in this schema; choose another with --schema");
}

}  // namespace

Job::Job(const SyncOptions& options)
    : options(options),
      runtime(*options.catalog.environment.runtime),
      catalog(options.open_catalog ? options.open_catalog : options.catalog.Open()),
      report(options),
      upkeep(
          {.runtime = options.catalog.environment.runtime,
           .catalog = [this] { return catalog; },
           .name_of = [&options](const std::string& id) { return TableName{options.target, id}; },
           .creator_property = kOriginProperty,
           .snapshot_mark = kSnapshotMark,
           .is_mirror = true,
           .expires_own = options.follows}) {}

bool Job::IsChosen(const std::string& table) const {
  return options.tables.empty() || std::ranges::any_of(options.tables, [&](const auto& each) {
           return Matches(each, table);
         });
}

std::vector<SourceTable> Job::Choose(std::vector<SourceTable> tables) const {
  // A service must not stop because the source has dropped what an option names.
  if (!has_started) CheckNames(options, tables);
  std::erase_if(tables, [&](const SourceTable& table) { return !IsChosen(table.name); });
  for (SourceTable& table : tables) Exclude(options.excluded, table);
  return tables;
}

Mirrors Job::Load(std::vector<SourceTable> tables) {
  std::vector<Mirrors> each(tables.size());
  ConcurrentFor(tables.size(), kCatalogThreads, [&](size_t i) {
    const std::string name = tables[i].name;
    const auto failure = FailureOf([&] {
      each[i].emplace_back(*catalog, options, std::move(tables[i]),
                           catalog->FindTable({options.target, name}));
    });
    // If the catalog is away, nothing can be said about the table, and none of the others can go
    // on.
    if (failure && failure->retryable()) throw Error(*failure);
    if (failure) report.NoteFailure(name, *failure);
  });
  Mirrors mirrors;
  for (Mirrors& one : each) mirrors.splice(mirrors.end(), one);
  return mirrors;
}

std::vector<Table> Job::OtherMirrors(const std::string& origin,
                                     const std::vector<SourceTable>& tables,
                                     const std::function<bool(const Table&)>& is_enough) const {
  std::vector<Table> others;
  if (!catalog->FindNamespace(options.target)) return others;
  // Some catalogs keep names in lower case.
  Names skipped;
  for (const SourceTable& table : tables) skipped.insert({table.name, Lower(table.name)});
  for (const std::string& name : catalog->ListTables(options.target)) {
    if (skipped.contains(name)) continue;
    std::optional<Table> table;
    catalog::IgnorePermanentErrors([&] { table = catalog->FindTable({options.target, name}); });
    if (!table || !GetText(table->metadata->properties, kOriginProperty).starts_with(origin))
      continue;
    others.push_back(std::move(*table));
    if (is_enough && is_enough(others.back())) break;
  }
  return others;
}

void Job::NoteDropped(const std::vector<Table>& others) {
  for (const Table& table : others) {
    if (IsChosen(table.name.name))
      report.Note(table.name.name, "kept", {"the source no longer has this table"});
  }
}

OnRows Job::ProgressOf(const std::vector<Mirror*>& mirrors) {
  double expected = 0;
  for (const Mirror* mirror : mirrors)
    expected += static_cast<double>(mirror->source().estimate.rows);
  return [this, expected, read = std::make_shared<int64_t>()](int64_t rows) {
    const std::scoped_lock lock(progress_mutex_);
    const double done = static_cast<double>(*read += rows) / std::max(expected, 1.0);
    if (options.progress && !options.follows)
      options.progress(*read,
                       done < 1 && options.cursor.empty() ? std::optional(done) : std::nullopt);
  };
}

Names Job::Refresh(Source& source, std::vector<Mirror*> mirrors, const MirrorState& next) {
  // The largest start first, so that none is left to finish alone.
  std::ranges::stable_sort(mirrors, std::greater(),
                           [](const Mirror* mirror) { return mirror->source().estimate.rows; });
  const OnRows on_rows = ProgressOf(mirrors);
  std::vector<char> is_stale(mirrors.size());
  ConcurrentFor(mirrors.size(), source.readers(), [&](size_t i) {
    Mirror& mirror = *mirrors[i];
    const std::string& name = mirror.source().name;
    const bool is_new = mirror.table() == nullptr;
    // A position also vouches for what the slot has confirmed, so it is never given up.
    MirrorState state = next;
    state.position = std::max(next.position, mirror.state().position);
    const auto failure = FailureOf([&] {
      try {
        const auto counts = sync::Refresh(source, mirror, options.cursor, state, on_rows);
        report.NoteCommit(mirror, counts, is_new ? "created" : "updated");
        if (!options.follows || counts.inserted + counts.deleted == 0) return;
        options.log(
            Format("table '{}': {} rows added, {} removed", name, counts.inserted, counts.deleted));
        upkeep.NoteCommit(name, false);
      } catch (const StaleSnapshot&) {
        is_stale[i] = 1;
        throw;
      }
    });
    if (failure) report.NoteFailure(name, *failure);
  });
  Names stale;
  for (size_t i = 0; i < mirrors.size(); ++i) {
    if (is_stale[i] != 0) stale.insert(mirrors[i]->source().name);
  }
  return stale;
}

void Job::RefreshNow(const std::string& slot, Names only) {
  for (int round = 0; round < kMostSnapshots; ++round) {
    const bool takes_all = round == 0 && slot.empty();
    if (!takes_all && only.empty()) return;
    const std::unique_ptr<Source> source = OpenSource(options);
    std::vector<SourceTable> tables = Choose(source->Tables());
    if (takes_all) {
      report.KeepOnly(tables);
      NoteDropped(OtherMirrors(source->origin(), tables));
    } else {
      std::erase_if(tables, [&](const SourceTable& table) { return !only.contains(table.name); });
    }
    Mirrors mirrors = Load(std::move(tables));
    std::vector<Mirror*> free;
    for (Mirror& mirror : mirrors) {
      // A slot that nobody reads any more would fill the source's disk.
      if (slot.empty() && !mirror.state().slot.empty()) {
        report.NoteFailure(
            mirror.source().name,
            {kInvalid, Format("it follows the replication slot {}; add --cdc, or end "
                              "that with --remove-slot",
                              mirror.state().slot)});
      } else {
        free.push_back(&mirror);
      }
    }
    only = Refresh(*source, std::move(free), {.slot = slot});
    for (const Mirror& mirror : mirrors) {
      if (options.cursor.empty() || !slot.empty() || !mirror.IsCurrent()) continue;
      report.Remark(
          mirror.source().name,
          UsableCursor(mirror, options.cursor) ? ""
          : mirror.source().key.empty()
              ? "read in full, as it has no key"
              : Format("read in full, as it has no time or exact number named {}", options.cursor));
    }
  }
}

void Job::Follow(const std::function<void()>& round) {
  for (std::optional<Backoff> backoff; true;) {
    const int64_t start_ms = runtime.SteadyMs();
    const std::optional<Error> failure = FailureOf(round);
    if (!failure) continue;
    if (!has_started && !failure->retryable()) throw Error(*failure);
    if (!backoff || runtime.SteadyMs() - start_ms > kLongestBackoffMs)
      backoff.emplace(runtime, 500, kLongestBackoffMs);
    report.SetState("retrying", failure->what());
    options.log(Format("{}; trying again", failure->what()));
    Sleep(backoff->NextMs());
  }
}

void Job::Sleep(int64_t duration_ms) const {
  for (const int64_t end_ms = runtime.SteadyMs() + duration_ms; runtime.SteadyMs() < end_ms;) {
    runtime.SleepMs(kInterruptInterval.count());
    CheckInterrupt();
  }
}

int64_t Job::IntervalMs(double default_seconds) const {
  return std::llround(options.interval_seconds.value_or(default_seconds) * 1000);
}

}  // namespace calve::sync
