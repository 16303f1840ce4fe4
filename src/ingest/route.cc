#include "ingest/route.h"
#include "base/failure.h"

namespace calve::ingest {
namespace {

constexpr net::Metric kRowsReceived{"calve_ingest_rows_received_total", net::Metric::kCounter,
                                    "Rows synced to the spool."};
constexpr net::Metric kRowsCommitted{"calve_ingest_rows_committed_total", net::Metric::kCounter,
                                     "Rows delivered to their tables."};
constexpr net::Metric kRowsRejected{
    "calve_ingest_rows_rejected_total", net::Metric::kCounter,
    "Delivered rows that lost a value or a field, and went to the rejects."};
constexpr net::Metric kSetAside{"calve_ingest_messages_set_aside_total", net::Metric::kCounter,
                                "Messages moved to the dead letters."};
constexpr net::Metric kFailures{"calve_ingest_failures_total", net::Metric::kCounter,
                                "Failed attempts to deliver a batch."};

}  // namespace

Route::Route(const RouteConfig& config, const SpoolDirectory& spool, net::Prometheus& metrics)
    : destination_(config, spool, true),
      runtime_(destination_.runtime),
      metrics_(metrics),
      spool_(spool.DirectoryOf(config.name), config, destination_.dead_letters, runtime_,
             [this](int64_t rows) { Count(kRowsReceived, rows); }),
      upkeep_(destination_.upkeep()) {
  for (const net::Metric& counter :
       {kRowsReceived, kRowsCommitted, kRowsRejected, kSetAside, kFailures})
    Count(counter, 0);
  for (const DeadLetterId& id : destination_.pending_letters.All()) spool_.TakeNumber(id.number);
}

void Route::Count(const net::Metric& counter, int64_t more) {
  metrics_.Record(counter, {{"route", config().name}}, static_cast<double>(more));
}

void Route::Start() {
  destination_.dead_letters.Reserve();
  if (spool_.backlog().batches > 0 || waiting_.HasWork()) worker_.Wake();
}

void Route::Work() {
  const InterruptScope scope([this] {
    if (runtime_.SteadyMs() > give_up_ms_) Fail(kInterrupted, "the service is stopping");
  });
  std::unique_lock lock(mutex_);
  if (has_ended_) return;
  lock.unlock();
  const bool goes_on = Run();
  lock.lock();
  has_ended_ = !goes_on;
  changed_.notify_all();
}

Route::Ticket Route::Add(std::span<const Fragments>& messages) {
  const int64_t failures = reported_failures_;
  // Wake the worker after a failure too, since some of the messages may have been stored.
  const std::shared_ptr<void> wake(nullptr, [&](void*) { worker_.Wake(); });
  try {
    return {.receipt = spool_.Add(messages), .failures_before = failures};
  } catch (const Error& error) {
    const std::scoped_lock lock(mutex_);
    if (!refusal_warned_ms_ || runtime_.SteadyMs() - *refusal_warned_ms_ > kWarningIntervalMs) {
      refusal_warned_ms_ = runtime_.SteadyMs();
      runtime_.Warn(
          Format("route '{}' takes no messages for now: {}", config().name, error.what()));
    }
    throw;
  }
}

bool Route::Run() {
  std::optional<Backoff> backoff;
  while (spool_.backlog().batches > 0 || waiting_.HasWork()) {
    int64_t start_ms = 0;
    std::optional<Error> failure;
    try {
      CheckInterrupt();
      const bool has_letters = waiting_.HasWork();
      const std::optional<BatchId> batch =
          spool_.Next(has_letters ? 0 : kInterruptInterval.count());
      if (batch) upkeep_.WaitWhileHeld();
      start_ms = runtime_.SteadyMs();
      if (batch) DeliverBatch(*batch);
      if (const auto outcome = has_letters ? waiting_.ReplayOne() : std::nullopt) {
        Count(*outcome, true);
        NoteSuccess();
      }
      backoff.reset();
      continue;
    } catch (const std::exception& error) {
      failure = AsError(error);
    }
    if (!backoff) backoff.emplace(runtime_, kFirstRetryMs, kLongestRetryMs);
    if (failure->kind() == kInterrupted ||
        !AwaitRetry(*failure, runtime_.SteadyMs() - start_ms, *backoff))
      return false;
  }
  return true;
}

void Route::DeliverBatch(BatchId batch) {
  // Reuse the outcome of an attempt that failed in Finish, which may have deleted the file.
  std::shared_ptr<const Outcome> outcome = outcomes_.Find(FileNameOf(batch)).value_or(nullptr);
  if (!outcome) {
    MessageSet messages{{batch.number}, batch, ReadRecords(spool_.PathOf(batch)).fragments};
    outcome = std::make_shared<Outcome>(Deliver(destination_, std::move(messages)));
    outcomes_.Put(FileNameOf(batch), outcome);
  }
  spool_.Finish();
  destination_.dead_letters.Reserve();
  Count(*outcome, spool_.backlog().batches > 1);
  if (outcome->messages_waiting > 0) waiting_.NoteNewLetters();
  NoteSuccess(outcome->table_failure);
}

void Route::NoteSuccess(const std::string& table_failure) {
  const std::scoped_lock lock(mutex_);
  table_failure_ = table_failure;
  if (std::exchange(failure_, std::nullopt))
    runtime_.Warn(Format("route '{}' delivers again", config().name));
  changed_.notify_all();
}

void Route::Count(const Outcome& outcome, bool is_behind) {
  Count(kRowsCommitted, outcome.rows_written);
  Count(kRowsRejected, outcome.rows_rejected);
  committed_rows_ += outcome.rows_written;
  rejected_rows_ += outcome.rows_rejected;
  Count(kSetAside, outcome.messages_set_aside);
  if (outcome.messages_set_aside > 0) Count(kFailures, 1);
  // A keyed commit reads the deleted rows too, so putting compaction off would not catch up faster.
  for (const auto& [table, result] : outcome.results)
    upkeep_.NoteCommit(table, is_behind && !config().IsKeyed());
}

void Route::DeliverDirectly(const std::function<Outcome()>& deliver, bool is_behind) {
  upkeep_.WaitWhileHeld();
  const Outcome outcome = deliver();
  Count(kRowsReceived, outcome.rows_written);
  Count(outcome, is_behind);
}

bool Route::CountFailure(const Error& error, int64_t attempt_ms) {
  // A commit that times out has an unknown outcome.
  const bool timed_out = error.kind() == kTimeout || (error.kind() == kCommitUnknown &&
                                                      attempt_ms >= config().append.timeout_ms);
  Count(kFailures, 1);
  return error.retryable() && (timed_out ? config().retry_on_timeout : config().retry_on_fail);
}

bool Route::AwaitRetry(const Error& error, int64_t attempt_ms, Backoff& backoff) {
  const bool retries = CountFailure(error, attempt_ms);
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
  const int64_t until_ms = runtime_.SteadyMs() + (retries ? backoff.NextMs() : kNoRetryWaitMs);
  while (runtime_.SteadyMs() < until_ms && give_up_ms_ == INT64_MAX) {
    if (retries)
      runtime_.SleepMs(kInterruptInterval.count());
    else if (spool_.AwaitAnother(kInterruptInterval.count()))
      break;
  }
  return true;
}

Strings Route::AwaitCommit(const Ticket& ticket, const Fragments& message) {
  const BatchId batch = ticket.receipt.batch;
  {
    std::unique_lock lock(mutex_);
    // A duplicate adds nothing that would prompt another attempt, so an earlier failure counts.
    const auto has_failed = [&] {
      return failure_ && is_reported_ &&
             (ticket.receipt.is_repeat || reported_failures_ != ticket.failures_before);
    };
    changed_.wait(lock, [&] { return !spool_.Holds(batch) || has_ended_ || has_failed(); });
    if (spool_.Holds(batch)) {
      const Error cause = failure_.value_or(Error(kUnavailable, "the service is stopping"));
      const std::string text =
          Format("the rows are safe in the spool, but not committed yet: {}", cause.what());
      // The answer is 503, not 422, because another message may have stopped the route.
      if (!cause.retryable()) throw net::Refusal(503, "", "{}", text);
      throw Error(cause.kind(), text);
    }
  }
  const auto known = ticket.receipt.is_repeat ? std::nullopt : outcomes_.Find(FileNameOf(batch));
  const std::shared_ptr<const Outcome> outcome =
      known ? *known : std::make_shared<Outcome>(ReconstructOutcome(destination_, batch, message));
  if (const auto refusal = outcome->refusals.find(message[0].tag);
      refusal != outcome->refusals.end())
    Fail(kInvalid, "the rows went to the dead letters: {}", refusal->second);
  Strings results;
  for (const Fragment& fragment : message)
    results.push_back(GetText(outcome->results, fragment.table, "null"));
  return results;
}

Route::Status Route::status() const {
  const Spool::Backlog backlog = spool_.backlog();
  const std::string upkeep_failure = upkeep_.failure();
  const std::scoped_lock lock(mutex_);
  const std::string error = failure_ ? failure_->what() : "";
  if (failure_ && is_reported_)
    return {failure_->retryable() ? "failing" : "stopped", false, error, backlog};
  if (!backlog.refusal.empty())
    return {"full", false, backlog.refusal + (failure_ ? "; delivery fails: " + error : ""),
            backlog};
  if (!table_failure_.empty()) return {"refused", false, table_failure_, backlog};
  if (!source_state_.empty() && source_state_ != "retrying")
    return {source_state_, false, source_failure_, backlog};
  if (!upkeep_failure.empty()) return {"unmaintained", false, upkeep_failure, backlog};
  if (!source_state_.empty()) return {source_state_, true, source_failure_, backlog};
  return {failure_ ? "retrying" : "ok", true, error, backlog};
}

void Route::NoteSourceFailure(std::string state, std::string failure) {
  const std::scoped_lock lock(mutex_);
  source_state_ = std::move(state);
  source_failure_ = std::move(failure);
}

void Route::Flush() {
  give_up_ms_ = std::min<int64_t>(give_up_ms_, runtime_.SteadyMs() + kFlushMs);
  spool_.Flush();
}

void Route::Drain() {
  Flush();
  worker_.Wait();
}

}  // namespace calve::ingest
