#include "sync/capture/capture.h"

#include <algorithm>

#include "base/failure.h"
#include "base/threads/sleep.h"
#include "sync/capture/follower.h"

namespace calve::sync::capture {
namespace {

constexpr int64_t kLookAgainMs = 4000;

void ForgetPositions(Job& job, const std::vector<Table>& mirrors) {
  for (const Table& table : mirrors) {
    const MirrorState state = MirrorState::Of(*table.metadata);
    if (!state.slot.empty()) CommitState(*job.catalog, table, state.Unplaced());
  }
}

void LogHeldBytes(const Job& job, const Slot& slot) {
  if (const Slot::State state = slot.Load(); state.exists) {
    job.options.log(Format("the replication slot {} holds {:.1f} MiB of the source's log",
                           slot.name(), static_cast<double>(state.held_bytes) / kMiB));
  }
}

void Drop(const Names& names, std::vector<Mirror*>& mirrors) {
  std::erase_if(mirrors, [&](const Mirror* mirror) { return names.contains(mirror->name()); });
}

// A slot's old positions could pass for a new one's, if the source has gone back in time.
Slot::Start CreateSlot(Job& job, const Slot& slot, Survey& survey) {
  ForgetPositions(job, survey.others);
  for (Mirror& mirror : survey.mirrors) {
    if (!mirror.state().slot.empty()) mirror.CommitState(mirror.state().Unplaced());
  }
  survey.checkpoints.clear();
  return slot.Create();
}

// Refreshes the mirrors as of a place in the log. Those that fail leave `survey.logged`. Returns
// whether any of them needs only a newer snapshot.
bool RefreshAtPosition(Job& job, const Slot& slot, Survey& survey, std::vector<Mirror*> mirrors) {
  const Slot::Start start =
      survey.slot_state.is_usable ? slot.TakeSnapshot() : CreateSlot(job, slot, survey);
  const std::vector<SourceTable> now = slot.Tables(*start.snapshot);
  Names redefined;
  for (Mirror* mirror : mirrors) {
    // Publishing has changed the stamp. Any other change calls for a new survey.
    const auto table = std::ranges::find(now, mirror->name(), &SourceTable::name);
    if (table != now.end()) mirror->Restamp(table->stamp);
    std::ranges::find(survey.tables, mirror->name(), &SourceTable::name)->stamp =
        mirror->source().stamp;
    if (table != now.end() && mirror->WithoutExcluded(*table) == mirror->source()) continue;
    redefined.insert(mirror->name());
    job.report.NoteFailure(mirror->name(), StaleSnapshot(mirror->name()));
  }
  Drop(redefined, mirrors);
  redefined.merge(job.Refresh(*start.snapshot, mirrors, Place{slot.name(), start.position}));
  Names failed = redefined;
  for (const Mirror* mirror : mirrors) {
    if (mirror->state().position != start.position) failed.insert(mirror->name());
  }
  Drop(failed, survey.logged);
  survey.slot_state = slot.Load();
  return !redefined.empty();
}

class Capturer {
 public:
  explicit Capturer(Job& job) : job_(job) {}

  void CatchUp() {
    while (RunSession()) continue;
    job_.RefreshNow(compared_);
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
    job_.report.SetSlotBytes(survey.slot_state.held_bytes);
    Drop(slot.Publish(survey.logged), survey.logged);
    job_.has_started = true;
    SetCompared(survey.compared);
    if (std::vector<Mirror*> behind = FindBehind(survey); !behind.empty()) {
      stale_.clear();
      job_.report.SetState("copying");
      if (RefreshAtPosition(job_, slot, survey, std::move(behind)) &&
          ++stale_snapshots_ < kMostSnapshots)
        return true;
    }
    stale_snapshots_ = 0;
    // If no table needs a slot, there is none.
    if (!survey.slot_state.is_usable) {
      job_.report.SetState("ok");
      if (job_.options.follows) SleepInterruptibly(job_.runtime, kLookAgainMs);
      return false;
    }
    Follower follower(job_, slot, survey);
    job_.report.SetState("ok");
    follower.Run(end_);
    changed_.merge(follower.changed);
    stale_ = std::move(follower.stale);
    if (!job_.options.follows && stale_.empty()) LogHeldBytes(job_, slot);
    return !stale_.empty();
  }

  // Returns the mirrors that need a refresh. The others take over new comments and options.
  std::vector<Mirror*> FindBehind(Survey& survey) {
    std::vector<Mirror*> behind;
    Names failed;
    for (Mirror* mirror : survey.logged) {
      const std::string& name = mirror->name();
      if (const std::string obstacle = GetText(stale_, name, survey.ObstacleFor(*mirror));
          !obstacle.empty()) {
        if (!mirror->state().slot.empty())
          job_.options.log(Format("table '{}' is read again: {}", name, obstacle));
        behind.push_back(mirror);
      } else if (const auto failure = FailureOf([&] { mirror->CommitDefinition(); })) {
        if (failure->retryable()) throw Error(*failure);
        job_.report.NoteFailure(name, *failure);
        failed.insert(name);
      } else {
        job_.report.NoteCommit(*mirror, {}, "updated");
      }
    }
    Drop(failed, survey.logged);
    return behind;
  }

  void SetCompared(const Names& names) {
    const std::scoped_lock lock(mutex_);
    compared_ = names;
  }

  Names compared() {
    const std::scoped_lock lock(mutex_);
    return compared_;
  }

  void CompareForever() {
    Names last;
    for (int64_t due_ms = 0; true; SleepInterruptibly(job_.runtime, kInterruptInterval.count())) {
      const int64_t start_ms = job_.runtime.SteadyMs();
      if (const Names names = compared(); std::exchange(last, names) == names && start_ms < due_ms)
        continue;
      if (const auto failure = FailureOf([&] { job_.RefreshNow(last); })) {
        for (const std::string& name : last) job_.report.NoteFailure(name, *failure);
      }
      // Small tables are compared often, and no tables take more than a tenth of the time.
      const int64_t now_ms = job_.runtime.SteadyMs();
      due_ms = now_ms + std::max({kLookAgainMs, job_.IntervalMs(0), 9 * (now_ms - start_ms)});
    }
  }

  Job& job_;
  uint64_t end_ = 0;
  Properties stale_;
  int stale_snapshots_ = 0;
  Names changed_;

  std::mutex mutex_;
  Names compared_;
};

}  // namespace

void Capture(Job& job) {
  Capturer capturer(job);
  job.options.follows ? capturer.Follow() : capturer.CatchUp();
}

Properties PlanCapture(Job& job) {
  Slot slot(job);
  slot.CheckServer();
  const Survey survey(job, slot);
  LogHeldBytes(job, slot);
  if (!survey.slot_state.is_usable && !survey.logged.empty())
    job.options.log(Format("would create the publication and the replication slot {} in the source",
                           slot.name()));
  Properties obstacles;
  for (const Mirror* mirror : survey.logged)
    obstacles[mirror->name()] = survey.ObstacleFor(*mirror);
  return obstacles;
}

void RemoveSlot(Job& job) {
  const Slot slot(job);
  slot.Lock();
  if (slot.Drop()) {
    job.options.log(Format("removed the replication slot and the publication {}", slot.name()));
  } else if (const Strings others = slot.IdleSlots(); !others.empty()) {
    job.options.log(
        Format("the source has no replication slot for this catalog, namespace and schema, but it "
               "has {}; give the options of that sync, or call pg_drop_replication_slot",
               Join(others, ", ")));
  } else {
    job.options.log("the source has no replication slot to remove");
  }
  ForgetPositions(job, job.OtherMirrors(slot.origin(), {}));
}

}  // namespace calve::sync::capture
