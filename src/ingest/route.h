#pragma once

#include <atomic>

#include "base/threads/cache.h"
#include "ingest/delivery.h"
#include "ingest/spool/spool.h"
#include "ingest/waiting_letters.h"
#include "net/prometheus.h"

namespace calve::ingest {

constexpr int64_t kFirstRetryMs = 200;
constexpr int64_t kLongestRetryMs = 5000;
// A route that does not retry tries again with its next batch, or else after this long.
constexpr int64_t kNoRetryWaitMs = 30'000;
// How long a service that is stopping goes on delivering.
constexpr int64_t kFlushMs = 20'000;
constexpr int64_t kWarningIntervalMs = 60'000;

// A running route: it takes messages into its spool, and delivers the batches in order.
class Route {
 public:
  // What AwaitCommit needs to know of a message that was added.
  struct Ticket {
    Spool::Receipt receipt;
    int64_t failures_before = 0;
  };

  struct Status {
    // "ok", "retrying", "failing", "stopped", "full", "refused", "disconnected" or "unmaintained".
    std::string state;
    bool is_healthy;
    std::string error;
    Spool::Backlog backlog;
  };

  Route(const RouteConfig& config, const SpoolDirectory& spool, net::Prometheus& metrics);
  // Starts delivering the batches that an earlier run left in the spool.
  void Start();

  const RouteConfig& config() const { return destination_.route; }
  Destination& destination() { return destination_; }

  // Calls Spool::Add, and wakes the thread that delivers.
  Ticket Add(std::span<const Fragments>& messages);
  // Returns each fragment's ResultJson. After a failure the message is spooled or in a dead letter.
  Strings AwaitCommit(const Ticket& ticket, const Fragments& message);
  Status status() const;
  // Records what keeps the route's source from working, as one of the states. "" clears it.
  void NoteSourceFailure(std::string state, std::string failure);

  // These three are for a source that is a log itself, and so delivers without the spool.
  // Runs `deliver`, and counts its outcome. `is_behind` says that more rows wait.
  void DeliverDirectly(const std::function<Outcome()>& deliver, bool is_behind);
  uint64_t TakeBatchNumber() { return spool_.TakeNumber(); }
  // Counts a failure, and returns whether the route's settings have it tried again soon.
  bool CountFailure(const Error& error, int64_t attempt_ms);
  // The count starts at 0 with each run of the service.
  int64_t committed_rows() const { return committed_rows_; }
  int64_t rejected_rows() const { return rejected_rows_; }

  // Begins shutdown: batches close at once, and delivery gives up at a failure or after kFlushMs.
  void Flush();
  // Flushes, and waits until all batches are delivered or delivery has given up.
  void Drain();

 private:
  void Work();
  // Delivers until the spool is empty. Returns false if it gives up.
  bool Run();
  void DeliverBatch(BatchId batch);
  void NoteSuccess(const std::string& table_failure = "");
  // Reports the failure, and waits until the next attempt is due. Returns false to give up.
  bool AwaitRetry(const Error& error, int64_t attempt_ms, Backoff& backoff);
  void Count(const net::Metric& counter, int64_t more);
  void Count(const Outcome& outcome, bool is_behind);

  Destination destination_;
  Runtime& runtime_;
  net::Prometheus& metrics_;
  Spool spool_;
  maintain::Upkeep upkeep_;
  WaitingLetters waiting_{destination_};
  LruCache<std::shared_ptr<const Outcome>> outcomes_{100};

  std::atomic<int64_t> give_up_ms_ = INT64_MAX;
  std::atomic<int64_t> committed_rows_ = 0;
  std::atomic<int64_t> rejected_rows_ = 0;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<Error> failure_;  // Set if the last attempt failed.
  bool is_reported_ = false;      // Whether waiting callers and /health report `failure_`.
  std::atomic<int64_t> reported_failures_ = 0;
  int64_t warned_ms_ = 0;
  std::optional<int64_t> refusal_warned_ms_;
  std::string source_state_;
  std::string source_failure_;
  std::string table_failure_;  // The last batch's Outcome::table_failure.
  bool has_ended_ = false;

  OnDemand worker_{[this] { Work(); }};
};

}  // namespace calve::ingest
