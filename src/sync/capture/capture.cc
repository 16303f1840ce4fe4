#include "sync/capture/capture.h"

#include <algorithm>

#include "base/failure.h"
#include "sync/capture/follower.h"
#include "sync/capture/slot.h"

namespace calve::sync::capture {
namespace {

// A statement that changes a table's definition is not in the log, so the source is asked this
// often.
constexpr int64_t kWatchIntervalMs = 5000;
// For the tables that have failed.
constexpr int64_t kRepeatIntervalMs = 60'000;
constexpr int kMostStaleSnapshots = 3;

// What is known when a session starts. Making it changes nothing.
struct Survey {
  Survey(Job& job, const Slot& slot)
      : tables(slot.Tables()), others(job.OtherMirrors(slot.origin(), tables)), state(slot.Load()) {
    job.report.KeepOnly(tables);
    job.NoteDropped(others);
    mirrors = job.Load(tables);
    const auto count = [&](const MirrorState& own) {
      if (own.slot == slot.name()) stored = std::max(stored, own.position);
    };
    for (const Table& table : others) count(MirrorState::Of(*table.metadata));
    for (Mirror& mirror : mirrors) {
      count(mirror.state());
      std::string reason;
      if (Strings key = LoggedKeyOf(mirror.source(), reason); !key.empty())
        logged.push_back({&mirror, std::move(key)});
      else
        compared.insert(mirror.source().name);
      job.report.Remark(mirror.source().name,
                        reason.empty() ? "" : "mirrored by comparison, as " + reason);
    }
    // A mirror beyond the log's end means that the source was restored to an earlier time.
    is_unbroken =
        state.exists && !state.is_lost && state.confirmed <= stored && stored <= state.end;
  }

  bool CanFollow(const Mirror& mirror) const {
    return is_unbroken && mirror.IsCurrent() && mirror.state().position > 0;
  }

  std::vector<SourceTable> tables;
  std::vector<Table> others;
  Slot::State state;
  Mirrors mirrors;
  std::vector<Followed> logged;
  Names compared;
  uint64_t stored = 0;  // The highest position of any mirror.
  bool is_unbroken = false;
};

// Returns the state without a place in the log.
MirrorState Unplaced(const MirrorState& state, const std::string& slot) {
  return {.forms = state.forms, .sequence_number = state.sequence_number, .slot = slot};
}

void ForgetPositions(Job& job, const std::vector<Table>& mirrors, const std::string& slot) {
  for (const Table& table : mirrors) {
    const MirrorState state = MirrorState::Of(*table.metadata);
    if (!state.slot.empty()) CommitState(*job.catalog, table, Unplaced(state, slot));
  }
}

void LogHeldBytes(const Job& job, const Slot& slot) {
  job.options.log(Format("the replication slot {} holds {:.1f} MiB of the source's log",
                         slot.name(), static_cast<double>(slot.Load().held_bytes) / kMiB));
}

class Capturer {
 public:
  explicit Capturer(Job& job) : job_(job) {}

  void CatchUp() {
    while (RunSession()) continue;
    job_.RefreshNow(slot_name_, compared_);
    for (const std::string& name : changed_) {
      if (const auto failure = FailureOf([&] { job_.upkeep.RunNow(name); }))
        job_.runtime.Warn(Format("the upkeep of '{}' is put off: {}", name, failure->what()));
    }
  }

  void Follow() {
    // It outlives sessions, so that frequent ones cannot keep a comparison from finishing.
    const Background comparing([this] { CompareForever(); });
    job_.Follow([this] { RunSession(); });
  }

 private:
  // Returns whether another session must follow to reach `end_`.
  bool RunSession() {
    Slot slot(job_);
    slot.CheckServer();
    slot.Lock();
    if (end_ == 0) end_ = job_.options.follows ? UINT64_MAX : slot.EndOfLog();
    Survey survey(job_, slot);
    job_.report.SetState("copying");
    const bool met_stale_snapshot = !Prepare(slot, survey);
    if (const std::scoped_lock lock(mutex_); true) {
      slot_name_ = slot.name();
      compared_ = survey.compared;
    }
    job_.has_started = true;
    stale_snapshots_ = met_stale_snapshot ? stale_snapshots_ + 1 : 0;
    if (met_stale_snapshot && stale_snapshots_ < kMostStaleSnapshots) return true;

    Follower follower(job_, slot.name(), survey.logged, slot.Load().confirmed, survey.stored);
    job_.report.SetState("ok");
    std::atomic<bool> should_stop = false;
    std::optional<Background> watching;
    if (job_.options.follows) {
      watching.emplace([&] {
        const Cleanup stop([&] { should_stop = true; });
        Watch(slot, survey.tables);
      });
    }
    follower.Run(end_, [&] { return should_stop.load(); });
    if (should_stop) watching.value().Wait();
    changed_.merge(follower.changed);
    stale_ = std::move(follower.stale);
    if (!job_.options.follows && stale_.empty()) LogHeldBytes(job_, slot);
    return !stale_.empty();
  }

  // Leaves in `survey.logged` the mirrors that can be followed. Returns false if some other needs
  // only a newer snapshot.
  bool Prepare(Slot& slot, Survey& survey) {
    if (!survey.is_unbroken && survey.stored > 0) {
      job_.options.log(
          Format("the replication slot {} is lost, or has been moved, so all tables are read again",
                 slot.name()));
    }
    if (!survey.is_unbroken) {
      ForgetPositions(job_, survey.others, slot.name());
      for (Mirror& mirror : survey.mirrors) {
        if (!mirror.state().slot.empty()) mirror.CommitState(Unplaced(mirror.state(), slot.name()));
      }
      survey.stored = 0;
    }
    Names behind = MarkForRefresh(survey);
    std::vector<const SourceTable*> published;
    for (const Followed& table : survey.logged) published.push_back(&table.mirror->source());
    const Names failed = slot.Publish(published);
    std::erase_if(survey.logged, [&](const Followed& table) {
      return failed.contains(table.mirror->source().name);
    });
    std::erase_if(behind, [&](const std::string& name) { return failed.contains(name); });
    if (survey.is_unbroken && behind.empty()) return true;

    const Slot::Start start = survey.is_unbroken ? slot.TakeSnapshot() : slot.Create();
    std::map<std::string, SourceTable> now;
    for (SourceTable& table : slot.Tables(*start.snapshot)) now[table.name] = std::move(table);
    std::vector<Mirror*> mirrors;
    bool is_complete = true;
    // Publishing has changed the stamps. Any other change calls for a new survey.
    for (SourceTable& table : survey.tables) {
      if (behind.contains(table.name)) table.stamp = now[table.name].stamp;
    }
    for (const Followed& table : survey.logged) {
      SourceTable expected = table.mirror->source();
      if (!behind.contains(expected.name)) continue;
      expected.stamp = now[expected.name].stamp;
      is_complete = is_complete && expected == now[expected.name];
      if (expected != now[expected.name]) continue;
      table.mirror->Describe(std::move(expected));
      mirrors.push_back(table.mirror);
    }
    const MirrorState next{.slot = slot.name(), .position = start.position};
    is_complete = job_.Refresh(*start.snapshot, mirrors, next).empty() && is_complete;
    std::erase_if(survey.logged,
                  [](const Followed& table) { return table.mirror->state().shape.empty(); });
    for (const Followed& table : survey.logged)
      survey.stored = std::max(survey.stored, table.mirror->state().position);
    return is_complete;
  }

  // Returns the mirrors that need a refresh, which then have no shape. The others take over new
  // comments and options. One that takes no commit is left out of `survey.logged`, and so of the
  // publication, which changes its stamp for good.
  Names MarkForRefresh(Survey& survey) {
    Names behind;
    std::erase_if(survey.logged, [&](const Followed& table) {
      Mirror& mirror = *table.mirror;
      const std::string& name = mirror.source().name;
      mirror.PrepareForLog(table.key);
      const std::optional<Error> failure = FailureOf([&] {
        MirrorState state = mirror.state();
        if (survey.CanFollow(mirror) && !stale_.contains(name))
          return job_.report.NoteCommit(mirror, mirror.CommitDefinition(), "updated");
        if (survey.is_unbroken && !state.shape.empty()) {
          const char* usual = mirror.IsIntact() ? "its definition has changed"
                                                : "another writer has changed the mirror";
          job_.options.log(
              Format("table '{}' is read again: {}", name, GetText(stale_, name, usual)));
        }
        state.shape.clear();
        if (mirror.table() != nullptr) mirror.CommitState(state);
        behind.insert(name);
      });
      if (failure && failure->retryable()) throw Error(*failure);
      if (failure) job_.report.NoteFailure(name, *failure);
      return failure.has_value();
    });
    stale_.clear();
    return behind;
  }

  // Returns when the session should give way to a new one.
  void Watch(const Slot& slot, const std::vector<SourceTable>& tables) const {
    const int64_t retry_ms = job_.runtime.SteadyMs() + kRepeatIntervalMs;
    do {
      job_.report.SetSlotBytes(slot.Load().held_bytes);
      job_.Sleep(kWatchIntervalMs);
    } while (slot.Tables() == tables &&
             !(job_.report.has_failures() && job_.runtime.SteadyMs() > retry_ms));
  }

  void CompareForever() {
    Names last;
    for (int64_t due_ms = 0; true; job_.Sleep(kInterruptInterval.count())) {
      std::unique_lock lock(mutex_);
      if (compared_ == last && job_.runtime.SteadyMs() < due_ms) continue;
      last = compared_;
      const std::string slot = slot_name_;
      lock.unlock();
      if (last.empty()) continue;
      const int64_t start_ms = job_.runtime.SteadyMs();
      if (const auto failure = FailureOf([&] { job_.RefreshNow(slot, last); })) {
        for (const std::string& name : last) job_.report.NoteFailure(name, *failure);
      }
      // Small tables are compared often, and no tables take more than a tenth of the time.
      const int64_t now_ms = job_.runtime.SteadyMs();
      due_ms = now_ms + std::max({kWatchIntervalMs, job_.IntervalMs(0), 9 * (now_ms - start_ms)});
    }
  }

  Job& job_;
  uint64_t end_ = 0;
  Properties stale_;
  int stale_snapshots_ = 0;
  Names changed_;

  std::mutex mutex_;
  std::string slot_name_;
  Names compared_;
};

}  // namespace

void Capture(Job& job) {
  Capturer capturer(job);
  job.options.follows ? capturer.Follow() : capturer.CatchUp();
}

Names PlanCapture(Job& job) {
  Slot slot(job);
  slot.CheckServer();
  const Survey survey(job, slot);
  if (survey.state.exists) LogHeldBytes(job, slot);
  if (!survey.is_unbroken)
    job.options.log(Format("would create the publication and the replication slot {} in the source",
                           slot.name()));
  Names followed;
  for (const Followed& table : survey.logged) {
    if (survey.CanFollow(*table.mirror)) followed.insert(table.mirror->source().name);
  }
  return followed;
}

void RemoveSlot(Job& job) {
  const Slot slot(job);
  slot.Lock();
  job.options.log(
      slot.Drop() ? Format("removed the replication slot and the publication {}", slot.name())
                  : Format("the source has no replication slot or publication {}", slot.name()));
  ForgetPositions(job, job.OtherMirrors(slot.origin(), {}), "");
}

}  // namespace calve::sync::capture
