#include "sync/job.h"

#include <algorithm>
#include <cmath>

#include "base/failure.h"
#include "base/threads/sleep.h"
#include "sync/choice.h"

namespace calve::sync {
namespace {

constexpr int kCatalogThreads = 8;
constexpr int64_t kLongestBackoffMs = 15'000;

std::string WhyReadInFull(const Mirror& mirror, const std::string& cursor) {
  if (UsableCursor(mirror, cursor)) return "";
  if (mirror.source().key.empty()) return "read in full, as it has no key";
  return Format("read in full, as it has no time or exact number named {}", cursor);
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

std::vector<SourceTable> Job::Choose(std::vector<SourceTable> tables) {
  if (!has_checked_names_) CheckNames(options, tables);
  has_checked_names_ = true;
  std::erase_if(tables, [&](const SourceTable& table) { return !IsChosen(options, table.name); });
  return tables;
}

Mirrors Job::Load(const std::vector<SourceTable>& tables) {
  std::vector<Mirrors> each(tables.size());
  ConcurrentFor(tables.size(), kCatalogThreads, [&](size_t i) {
    const auto failure = FailureOf([&] { each[i].emplace_back(*catalog, options, tables[i]); });
    // If the catalog is away, no table can go on.
    if (failure && failure->retryable()) throw Error(*failure);
    if (failure) report.NoteFailure(tables[i].name, *failure);
  });
  Mirrors mirrors;
  for (Mirrors& one : each) mirrors.splice(mirrors.end(), one);
  const auto may_inherit = [](const Mirror& m) {
    return m.table() == nullptr && m.source().id != 0;
  };
  if (std::ranges::none_of(mirrors, may_inherit)) return mirrors;

  // A renamed table or a detached partition gets a new mirror, which must leave out the same.
  const SourceTable& any = tables[0];
  std::map<uint32_t, Properties> excluded;
  for (const Table& table :
       OtherMirrors(any.origin.substr(0, any.origin.size() - any.name.size()), {})) {
    const MirrorState state = MirrorState::Of(*table.metadata);
    for (const uint32_t id : state.excluded_in)
      excluded[id] = Overlay(excluded[id], state.excluded);
  }
  for (Mirror& mirror : mirrors) {
    if (!may_inherit(mirror) || !excluded.contains(mirror.source().id)) continue;
    mirror.Exclude(*std::ranges::find(tables, mirror.name(), &SourceTable::name),
                   excluded[mirror.source().id]);
  }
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
    if (IsChosen(options, table.name.name))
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

Names Job::Refresh(Source& source, std::vector<Mirror*> mirrors,
                   const std::optional<Place>& place) {
  // The largest start first, so that none is left to finish alone.
  std::ranges::stable_sort(mirrors, std::greater(),
                           [](const Mirror* mirror) { return mirror->source().estimate.rows; });
  const OnRows on_rows = ProgressOf(mirrors);
  std::vector<char> is_stale(mirrors.size());
  ConcurrentFor(mirrors.size(), source.readers(), [&](size_t i) {
    Mirror& mirror = *mirrors[i];
    const std::string& name = mirror.name();
    const bool is_new = mirror.table() == nullptr;
    const auto failure = FailureOf([&] {
      try {
        const auto counts =
            sync::Refresh(source, mirror, place ? "" : options.cursor, place, on_rows);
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
    if (is_stale[i] != 0) stale.insert(mirrors[i]->name());
  }
  return stale;
}

void Job::RefreshNow(std::optional<Names> only) {
  for (int round = 0; round < kMostSnapshots && only != Names(); ++round) {
    const std::unique_ptr<Source> source = OpenSource(options);
    std::vector<SourceTable> tables = Choose(source->Tables());
    if (only) {
      std::erase_if(tables, [&](const SourceTable& table) { return !only->contains(table.name); });
    } else {
      report.KeepOnly(tables);
      NoteDropped(OtherMirrors(source->origin(), tables));
    }
    Mirrors mirrors = Load(tables);
    std::vector<Mirror*> free;
    for (Mirror& mirror : mirrors) {
      const std::string& slot = mirror.state().slot;
      // A slot that nobody reads any more would fill the source's disk.
      if (slot.empty() || options.captures) {
        free.push_back(&mirror);
        continue;
      }
      report.NoteFailure(
          mirror.name(),
          {kInvalid,
           Format("it follows the replication slot {}; add --cdc, or end that with --remove-slot",
                  slot)});
    }
    only = Refresh(*source, std::move(free));
    for (const Mirror& mirror : mirrors) {
      if (!options.cursor.empty() && !options.captures && mirror.IsCurrent())
        report.Remark(mirror.name(), WhyReadInFull(mirror, options.cursor));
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
    SleepInterruptibly(runtime, backoff->NextMs());
  }
}

int64_t Job::IntervalMs(double default_seconds) const {
  return std::llround(options.interval_seconds.value_or(default_seconds) * 1000);
}

}  // namespace calve::sync
