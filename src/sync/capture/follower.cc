#include "sync/capture/follower.h"

#include <algorithm>

#include "base/failure.h"

namespace calve::sync::capture {
namespace {

constexpr double kSecondsBetweenCommits = 2;
// This often, the slot moves on, and the source is asked for new tables and definitions.
constexpr int64_t kConfirmIntervalMs = 4000;
constexpr int64_t kRetryFailedMs = 60'000;
constexpr int64_t kRoundBytes = 48 * kMiB;
// Reading waits for the commit in progress once so much is waiting.
constexpr int64_t kMostWaitingBytes = 512 * kMiB;
constexpr int kCommitThreads = 4;

// Nothing before the earliest mirror's reach is needed.
uint64_t StartOf(const Slot& slot, const Survey& survey) {
  uint64_t earliest = survey.logged.empty() ? slot.EndOfLog() : UINT64_MAX;
  for (const Mirror* mirror : survey.logged) earliest = std::min(earliest, survey.ReachOf(*mirror));
  return std::max(earliest, survey.slot_state.confirmed);
}

table::RowCounts Apply(const TableChanges& changes, uint64_t position) {
  Mirror& mirror = *changes.mirror;
  MirrorState next = mirror.state();
  next.position = position;
  return mirror.CommitOnIntact(changes.types, next, [&](Draft& draft) {
    table::ApplyChangeLog(draft.rows, draft.definition.columns,
                          draft.definition.Named(mirror.log_key().value()), changes.batches.Read());
  });
}

}  // namespace

Follower::Follower(Job& job, const Slot& slot, const Survey& survey)
    : job_(job),
      slot_(slot),
      survey_(survey),
      position_(StartOf(slot, survey)),
      confirmed_(survey.slot_state.confirmed),
      stream_(job.options, slot.name(), position_),
      decoder_(survey.logged),
      start_ms_(job.runtime.SteadyMs()),
      round_ms_(start_ms_),
      confirmed_ms_(start_ms_) {}

void Follower::Run(uint64_t end) {
  while (position_ < end && decoder_.stale().empty() && stale.empty() && !needs_survey_) {
    while (Receive()) continue;
    if (is_stream_broken_) return;
    if (committing_ && (committing_->done() || decoder_.bytes() >= kMostWaitingBytes))
      FinishRound();
    if (!committing_ && position_ < end && IsDue()) StartRound(false);
  }
  FinishRound();
  StartRound(true);
  FinishRound();
  stream_.End();
}

bool Follower::Receive() {
  try {
    if (const std::optional<std::string_view> message = stream_.Next()) decoder_.Take(*message);
  } catch (const db::PostgresError& error) {
    // The source would fail on the same change for ever, such as text that is not in its encoding.
    // A refresh takes the mirrors past it.
    if (error.retryable() || survey_.logged.empty()) throw;
    for (const Mirror* mirror : survey_.logged) stale[mirror->name()] = error.what();
    is_stream_broken_ = true;
    return false;
  }
  if (decoder_.is_in_transaction()) return true;
  position_ = std::max({position_, decoder_.position(), stream_.sent()});
  if (!oldest_ms_ && decoder_.bytes() > 0) {
    // Both times are the server's, whose clock may differ from ours.
    oldest_ms_ = job_.runtime.NowMs() - ((stream_.sent_at() - decoder_.committed_at()) / 1000);
    if (!committing_) job_.report.SetBehindSince(oldest_ms_);
  }
  return false;
}

bool Follower::IsDue() const {
  if (decoder_.bytes() >= kRoundBytes) return true;
  if (!job_.options.follows) return false;
  const int64_t now_ms = job_.runtime.SteadyMs();
  return decoder_.bytes() > 0 ? now_ms - round_ms_ >= job_.IntervalMs(kSecondsBetweenCommits)
                              : now_ms - confirmed_ms_ >= kConfirmIntervalMs;
}

void Follower::StartRound(bool is_last) {
  const int64_t now_ms = job_.runtime.SteadyMs();
  const bool is_behind = decoder_.bytes() >= kRoundBytes;
  round_ = {.position = position_,
            .changes = decoder_.TakeChanges(),
            .is_behind = is_behind,
            .confirms = is_last || now_ms - confirmed_ms_ >= kConfirmIntervalMs,
            .stale = Overlay(decoder_.stale(), stale)};
  if (!round_.changes.empty()) round_ms_ = now_ms;
  if (round_.confirms) confirmed_ms_ = now_ms;
  oldest_ms_.reset();
  committing_.emplace([this] { Commit(round_); });
}

void Follower::FinishRound() {
  if (!committing_) return;
  {
    const InterruptScope meanwhile([this] { stream_.KeepAlive(); });
    committing_->Wait();
  }
  committing_.reset();
  for (const TableChanges& changes : std::exchange(round_.changes, {}))
    changed.insert(changes.mirror->name());
  stale = round_.stale;
  needs_survey_ = needs_survey_ || round_.needs_survey;
  job_.report.SetBehindSince(oldest_ms_);
  if (round_.confirms) stream_.Confirm(confirmed_ = round_.position);
}

// A table that has missed a round is stale, and gets no later one.
void Follower::Commit(Round& round) {
  CheckDefinitions(round);
  std::erase_if(round.changes, [&](const TableChanges& changes) {
    return round.stale.contains(changes.mirror->name());
  });
  job_.upkeep.WaitWhileHeld();
  std::vector<std::optional<Error>> failures(round.changes.size());
  ConcurrentFor(round.changes.size(), std::min(Cores(), kCommitThreads), [&](size_t i) {
    const Mirror& mirror = *round.changes[i].mirror;
    failures[i] = FailureOf([&] {
      job_.report.NoteCommit(mirror, Apply(round.changes[i], round.position), "updated");
      if (job_.options.follows) job_.upkeep.NoteCommit(mirror.name(), round.is_behind);
    });
  });
  for (size_t i = 0; const std::optional<Error>& failure : failures) {
    if (failure && failure->retryable()) throw Error(*failure);
    if (failure) round.stale[round.changes[i].mirror->name()] = failure->what();
    ++i;
  }
  if (round.confirms && round.position > confirmed_) CommitCheckpoint(round);
}

// The log does not show a new partition or a rewrite. Their transaction may be among these changes,
// which would then be only a part of it.
void Follower::CheckDefinitions(Round& round) const {
  const bool checks_all = round.confirms && job_.options.follows;
  std::vector<uint32_t> ids;
  for (const TableChanges& changes : round.changes) ids.push_back(changes.mirror->source().id);
  if (ids.empty() && !checks_all) return;
  const std::vector<SourceTable> now = checks_all ? slot_.Tables() : slot_.Tables(ids);
  for (const TableChanges& changes : round.changes) {
    const auto table = std::ranges::find(now, changes.mirror->name(), &SourceTable::name);
    if (table == now.end() ||
        ShapeOf(changes.mirror->WithoutExcluded(*table)) != changes.mirror->state().shape)
      round.stale.emplace(changes.mirror->name(), "its definition has changed");
  }
  if (!checks_all) return;
  job_.report.SetSlotBytes(slot_.Load().held_bytes);
  round.needs_survey =
      now != survey_.tables ||
      (job_.report.has_failures() && job_.runtime.SteadyMs() - start_ms_ > kRetryFailedMs);
}

// Once the slot has moved on, only a checkpoint shows that a quiet mirror has missed nothing.
void Follower::CommitCheckpoint(const Round& round) const {
  Checkpoint checkpoint{round.position};
  Mirror* keeper = nullptr;
  bool is_needed = false;
  for (Mirror* mirror : survey_.logged) {
    if (round.stale.contains(mirror->name())) continue;
    checkpoint.mirrors[mirror->name()] = mirror->state().position;
    is_needed = is_needed || mirror->state().position < round.position;
    if (keeper == nullptr) keeper = mirror;
  }
  if (!is_needed) return;
  MirrorState state = keeper->state();
  state.checkpoint = std::move(checkpoint);
  keeper->CommitState(state);
}

}  // namespace calve::sync::capture
