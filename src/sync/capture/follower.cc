#include "sync/capture/follower.h"

#include <algorithm>

#include "base/failure.h"

namespace calve::sync::capture {
namespace {

constexpr double kSecondsBetweenCommits = 2;
// While its tables are quiet and others are not, the slot moves on this often.
constexpr int64_t kQuietIntervalMs = 5000;
constexpr int64_t kRoundBytes = 48 * kMiB;
// Reading waits for the commit in progress once so much is waiting.
constexpr int64_t kMostWaitingBytes = 512 * kMiB;
constexpr int kCommitThreads = 4;

// Nothing before the earliest mirror's position is needed.
uint64_t StartOf(const std::vector<Followed>& tables, uint64_t confirmed) {
  uint64_t earliest = tables.empty() ? 0 : UINT64_MAX;
  for (const Followed& table : tables)
    earliest = std::min(earliest, table.mirror->state().position);
  return std::max(earliest, confirmed);
}

table::RowCounts Apply(const TableChanges& changes, uint64_t position) {
  Mirror& mirror = *changes.table.mirror;
  MirrorState next = mirror.state();
  next.position = position;
  return mirror.Commit(changes.types, next, [&](Draft& draft) {
    if (!mirror.IsIntact() || draft.needs_rewrite)
      Fail(kInvalid, "another writer has changed the mirror");
    table::ApplyChangeLog(draft.rows, draft.columns, draft.Named(changes.table.key),
                          changes.batches.Read());
  });
}

}  // namespace

Follower::Follower(Job& job, const std::string& slot, std::vector<Followed> tables,
                   uint64_t confirmed, uint64_t stored)
    : job_(job),
      tables_(std::move(tables)),
      position_(StartOf(tables_, confirmed)),
      confirmed_(confirmed),
      stored_(stored),
      stream_(job.options, slot, position_),
      decoder_(tables_),
      round_ms_(job.runtime.SteadyMs()) {}

void Follower::Run(uint64_t end, const std::function<bool()>& should_stop) {
  while (true) {
    if (const std::optional<std::string_view> message = stream_.Next()) decoder_.Take(*message);
    if (decoder_.is_in_transaction()) continue;
    NoteTransaction();
    if (committing_ && (committing_->done() || decoder_.bytes() >= kMostWaitingBytes))
      FinishRound();
    if (position_ >= end || !decoder_.stale().empty() || !stale.empty() || failure_ ||
        should_stop())
      break;
    if (!committing_ && IsDue()) StartRound();
  }
  FinishRound();
  StartRound();
  FinishRound();
  if (failure_) throw Error(*failure_);
  stream_.End();
}

void Follower::NoteTransaction() {
  position_ = std::max({position_, decoder_.position(), stream_.sent()});
  if (oldest_ms_ || decoder_.bytes() == 0) return;
  // Both times are the server's, whose clock may differ from ours.
  oldest_ms_ = job_.runtime.NowMs() - ((stream_.sent_at() - decoder_.committed_at()) / 1000);
  if (!committing_) job_.report.SetBehindSince(oldest_ms_);
}

bool Follower::IsDue() const {
  if (decoder_.bytes() >= kRoundBytes) return true;
  if (!job_.options.follows || position_ == confirmed_) return false;
  const int64_t interval_ms = job_.IntervalMs(kSecondsBetweenCommits);
  return job_.runtime.SteadyMs() - round_ms_ >=
         (decoder_.bytes() > 0 ? interval_ms : std::max(interval_ms, kQuietIntervalMs));
}

void Follower::StartRound() {
  const bool is_behind = decoder_.bytes() >= kRoundBytes;
  round_ = {.position = position_, .changes = decoder_.TakeChanges()};
  oldest_ms_.reset();
  // A table that has missed a round must not get a later one.
  std::erase_if(round_.changes, [&](const TableChanges& changes) {
    return failure_ || stale.contains(changes.table.mirror->source().name);
  });
  stale.insert(decoder_.stale().begin(), decoder_.stale().end());
  round_ms_ = job_.runtime.SteadyMs();
  committing_.emplace([this, is_behind] { Commit(round_, is_behind); });
}

void Follower::Commit(Round& round, bool is_behind) {
  job_.upkeep.WaitWhileHeld();
  round.failures.resize(round.changes.size());
  ConcurrentFor(round.changes.size(), std::min(Cores(), kCommitThreads), [&](size_t i) {
    const Mirror& mirror = *round.changes[i].table.mirror;
    round.failures[i] = FailureOf([&] {
      job_.report.NoteCommit(mirror, Apply(round.changes[i], round.position), "updated");
      if (job_.options.follows) job_.upkeep.NoteCommit(mirror.source().name, is_behind);
    });
  });
  if (!round.changes.empty() || round.position <= stored_ || tables_.empty() || failure_ ||
      !stale.empty())
    return;
  MirrorState state = tables_[0].mirror->state();
  state.position = round.position;
  tables_[0].mirror->CommitState(state);
}

void Follower::FinishRound() {
  if (!committing_) return;
  {
    const InterruptScope meanwhile([this] { stream_.KeepAlive(); });
    committing_->Wait();
  }
  committing_.reset();
  for (size_t i = 0; i < round_.changes.size(); ++i) {
    const std::string& name = round_.changes[i].table.mirror->source().name;
    const std::optional<Error>& failure = round_.failures[i];
    if (!failure)
      changed.insert(name);
    else if (failure->retryable())
      failure_ = failure;
    else
      stale.emplace(name, failure->what());
  }
  round_.changes.clear();
  // The next session must meet the same changes again, if it is to know of the trouble.
  if (failure_ || !stale.empty()) return;
  job_.report.SetBehindSince(oldest_ms_);
  stored_ = std::max(stored_, round_.position);
  stream_.Confirm(confirmed_ = round_.position);
}

}  // namespace calve::sync::capture
