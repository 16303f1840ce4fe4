#pragma once

#include <list>
#include <set>

#include "maintain/upkeep.h"
#include "sync/refresh.h"
#include "sync/report.h"

namespace calve::sync {

// How often a table is tried with a newer snapshot.
constexpr int kMostSnapshots = 3;

using Names = std::set<std::string>;
using Mirrors = std::list<Mirror>;

// What the ways to sync share: the choice of tables, the catalog and the report. A table's failure
// goes to the report, and the others go on.
class Job {
 public:
  explicit Job(const SyncOptions& options);

  // Returns the chosen tables. The first call fails if an option names what the source does not
  // have. Later ones do not, so that a service goes on when the source drops it.
  std::vector<SourceTable> Choose(std::vector<SourceTable> tables);
  Mirrors Load(const std::vector<SourceTable>& tables);
  // Returns the namespace's mirrors of this origin, except those of `tables`, until `is_enough`.
  std::vector<Table> OtherMirrors(
      const std::string& origin, const std::vector<SourceTable>& tables,
      const std::function<bool(const Table&)>& is_enough = nullptr) const;
  // Reports the chosen mirrors among `others`, whose source tables are gone.
  void NoteDropped(const std::vector<Table>& others);

  // Refreshes the mirrors, several at once. Returns those that have met a StaleSnapshot.
  Names Refresh(Source& source, std::vector<Mirror*> mirrors,
                const std::optional<Place>& place = std::nullopt);
  // Opens the source, and refreshes the chosen tables. If `only` is set, it takes just those.
  void RefreshNow(std::optional<Names> only = std::nullopt);
  // Returns what counts the rows that are read of these tables, for the progress line.
  OnRows ProgressOf(const std::vector<Mirror*>& mirrors);

  // Calls `round` until an interrupt. After a failure it tries again, ever later, unless it is the
  // first round and a retry cannot help. `round` sets `has_started` once it is past that.
  void Follow(const std::function<void()>& round);
  int64_t IntervalMs(double default_seconds) const;

  const SyncOptions& options;
  Runtime& runtime;
  const std::shared_ptr<Catalog> catalog;
  Report report;
  maintain::Upkeep upkeep;
  std::atomic<bool> has_started = false;

 private:
  std::atomic<bool> has_checked_names_ = false;
  std::mutex progress_mutex_;
};

// Compares each mirror with its source, and gives `take` the differences. Throws if there are any.
void Verify(Job& job, const TakeRows& take);

}  // namespace calve::sync
