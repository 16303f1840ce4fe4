#include "ingest/route.h"

#include "base/interrupt.h"
#include "ingest/metrics.h"

namespace calve::ingest {
namespace {

constexpr int64_t kFirstWaitMs = 200;
constexpr int64_t kLongestWaitMs = 5000;
// A route that does not retry tries again with its next batch, or else after this long.
constexpr int64_t kRestMs = 30'000;
constexpr int64_t kFlushMs = 20'000;
constexpr int64_t kWarningIntervalMs = 60'000;

}  // namespace

Route::Route(const RouteConfig& config, const SpoolDirectory& spool, Prometheus& metrics)
    : destination_(config, spool),
      runtime_(destination_.runtime),
      metrics_(metrics),
      label_{{"route", config.name}},
      spool_(spool.DirectoryOf(config.name), config, destination_.letters, runtime_),
      upkeep_(destination_) {
  for (const Metric& counter : {kRowsReceived, kRowsCommitted, kSetAside, kFailures})
    metrics_.Record(counter, label_, 0);
}

void Route::Start() {
  thread_.emplace([this] {
    const InterruptScope scope([this] {
      if (runtime_.SteadyMs() > give_up_ms_) Fail(kInterrupted, "the service is stopping");
    });
    destination_.letters.Reserve();
    Run();
    const std::scoped_lock lock(mutex_);
    has_ended_ = true;
    changed_.notify_all();
  });
}

Route::Ticket Route::Add(std::span<const Pieces>& messages) {
  const auto rows_of = [](std::span<const Pieces> some) {
    double rows = 0;
    for (const Pieces& message : some) rows += static_cast<double>(RowsIn(message));
    return rows;
  };
  std::unique_lock lock(mutex_);
  Ticket ticket{.failures_before = reported_failures_};
  lock.unlock();
  const double rows = rows_of(messages);
  try {
    ticket.receipt = spool_.Add(messages);
  } catch (const Error&) {
    metrics_.Record(kRowsReceived, label_, rows - rows_of(messages));
    throw;
  }
  if (!ticket.receipt.is_repeat) metrics_.Record(kRowsReceived, label_, rows);
  return ticket;
}

void Route::Run() {
  std::optional<Backoff> backoff;
  while (true) {
    const bool is_last_look = is_draining_;
    int64_t start_ms = 0;
    std::optional<Error> failure;
    try {
      CheckInterrupt();
      const std::optional<BatchId> batch =
          spool_.Next(is_last_look ? 0 : kInterruptInterval.count());
      if (!batch && is_last_look) return;
      start_ms = runtime_.SteadyMs();
      if (batch) Deliver(*batch);
      backoff.reset();
      continue;
    } catch (const Error& error) {
      failure = error;
    } catch (const std::exception& error) {
      failure.emplace(kUnavailable, error.what());
    }
    if (!backoff) backoff.emplace(runtime_, kFirstWaitMs, kLongestWaitMs);
    if (failure->kind() == kInterrupted ||
        !Endure(*failure, runtime_.SteadyMs() - start_ms, *backoff))
      return;
  }
}

void Route::Deliver(BatchId batch) {
  // An attempt that failed only at the very end may have deleted the file.
  std::shared_ptr<const Outcome> outcome = outcomes_.Find(FileNameOf(batch)).value_or(nullptr);
  if (!outcome) {
    Pieces pieces = ReadRecords(spool_.PathOf(batch)).pieces;
    outcome = std::make_shared<Outcome>(
        Delivery(destination_, {{batch.number}, batch, std::move(pieces)}).Run());
  }
  outcomes_.Put(FileNameOf(batch), outcome);
  spool_.Finish();
  destination_.letters.Reserve();
  metrics_.Record(kRowsCommitted, label_, static_cast<double>(outcome->rows_written));
  metrics_.Record(kSetAside, label_, static_cast<double>(outcome->messages_set_aside));
  if (outcome->messages_set_aside > 0) metrics_.Record(kFailures, label_, 1);
  for (const auto& [table, result] : outcome->results)
    upkeep_.NoteCommit(table, spool_.backlog().batches > 1);
  const std::scoped_lock lock(mutex_);
  if (std::exchange(failure_, std::nullopt))
    runtime_.Warn(Format("route '{}' delivers again", config().name));
  changed_.notify_all();
}

bool Route::Endure(const Error& error, int64_t attempt_ms, Backoff& backoff) {
  // A commit that times out has an unknown outcome.
  const bool timed_out = error.kind() == kTimeout || (error.kind() == kCommitUnknown &&
                                                      attempt_ms >= config().append.timeout_ms);
  const bool retries =
      error.retryable() && (timed_out ? config().retry_on_timeout : config().retry_on_fail);
  metrics_.Record(kFailures, label_, 1);
  {
    const std::scoped_lock lock(mutex_);
    if (!failure_ || !error.retryable() || runtime_.SteadyMs() - warned_ms_ > kWarningIntervalMs) {
      warned_ms_ = runtime_.SteadyMs();
      runtime_.Warn(Format("route '{}' {}, and its rows stay in the spool: {}", config().name,
                           error.retryable() ? "cannot deliver for now" : "stops", error.what()));
    }
    failure_ = error;
    is_reported_ = !retries;
    if (is_reported_) ++reported_failures_;
    changed_.notify_all();
  }
  if (!error.retryable() || give_up_ms_ != INT64_MAX) return false;
  const int64_t until_ms = runtime_.SteadyMs() + (retries ? backoff.NextMs() : kRestMs);
  while (runtime_.SteadyMs() < until_ms && give_up_ms_ == INT64_MAX) {
    if (retries)
      runtime_.SleepMs(kInterruptInterval.count());
    else if (spool_.AwaitAnother(kInterruptInterval.count()))
      break;
  }
  return true;
}

Strings Route::AwaitCommit(const Ticket& ticket, const Pieces& message) {
  const BatchId batch = ticket.receipt.batch;
  {
    std::unique_lock lock(mutex_);
    // A repeat brings no batch that would make the route try again.
    const auto has_failed = [&] {
      return failure_ && is_reported_ &&
             (ticket.receipt.is_repeat || reported_failures_ != ticket.failures_before);
    };
    changed_.wait(lock, [&] { return !spool_.Holds(batch) || has_ended_ || has_failed(); });
    if (spool_.Holds(batch)) {
      const Error cause = failure_.value_or(Error(kUnavailable, "the service is stopping"));
      const std::string text =
          Format("the rows are safe in the spool, but not committed yet: {}", cause.what());
      // The fault that stopped the route need not be this message's.
      if (!cause.retryable()) throw Refusal(503, "", "{}", text);
      throw Error(cause.kind(), text);
    }
  }
  const auto known = ticket.receipt.is_repeat ? std::nullopt : outcomes_.Find(FileNameOf(batch));
  const std::shared_ptr<const Outcome> outcome =
      known ? *known : std::make_shared<Outcome>(Recall(batch, message));
  if (const auto refusal = outcome->refusals.find(message[0].tag);
      refusal != outcome->refusals.end())
    Fail(kInvalid, "the rows went to the dead letters: {}", refusal->second);
  Strings results;
  for (const Piece& piece : message)
    results.push_back(GetText(outcome->results, piece.table, "null"));
  return results;
}

Route::Outcome Route::Recall(BatchId batch, const Pieces& message) {
  Outcome outcome;
  if (const auto fate = destination_.letters.FateOf(batch.number, message[0].tag))
    return {.refusals = {{message[0].tag, *fate}}};
  for (const Piece& piece : message)
    outcome.results[piece.table] =
        ResultJson(destination_.Recall(destination_.router.TableOf(piece.table), batch));
  return outcome;
}

Route::Status Route::status() const {
  const Spool::Backlog backlog = spool_.backlog();
  const std::scoped_lock lock(mutex_);
  const std::string error = failure_ ? failure_->what() : "";
  if (failure_ && is_reported_)
    return {failure_->retryable() ? "failing" : "stopped", false, error, backlog};
  if (!backlog.refusal.empty()) return {"full", false, backlog.refusal, backlog};
  return {failure_ ? "retrying" : "ok", true, error, backlog};
}

void Route::Flush() {
  give_up_ms_ = std::min<int64_t>(give_up_ms_, runtime_.SteadyMs() + kFlushMs);
  spool_.Flush();
}

void Route::Drain() {
  is_draining_ = true;
  Flush();
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return has_ended_ || !thread_; });
}

}  // namespace calve::ingest
