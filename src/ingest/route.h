#pragma once

#include <atomic>

#include "base/threads/cache.h"
#include "ingest/delivery.h"
#include "ingest/spool/spool.h"
#include "net/prometheus.h"

namespace calve::ingest {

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
  // Records why the broker is unreachable. An empty text clears the failure.
  void NoteBrokerFailure(std::string failure);
  // The count starts at 0 with each run of the service.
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
  // Reports the failure, and waits until the next attempt is due. Returns false to give up.
  bool AwaitRetry(const Error& error, int64_t attempt_ms, Backoff& backoff);
  void Count(const net::Metric& counter, int64_t more);

  Destination destination_;
  Runtime& runtime_;
  net::Prometheus& metrics_;
  Spool spool_;
  maintain::Upkeep upkeep_;
  LruCache<std::shared_ptr<const Outcome>> outcomes_{100};

  std::atomic<int64_t> give_up_ms_ = INT64_MAX;
  std::atomic<int64_t> rejected_rows_ = 0;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<Error> failure_;  // Set if the last attempt failed.
  bool is_reported_ = false;      // Whether waiting callers and /health report `failure_`.
  std::atomic<int64_t> reported_failures_ = 0;
  int64_t warned_ms_ = 0;
  std::optional<int64_t> refusal_warned_ms_;
  std::string broker_failure_;
  std::string table_failure_;  // The last batch's Outcome::table_failure.
  bool has_ended_ = false;

  OnDemand worker_{[this] { Work(); }};
};

}  // namespace calve::ingest
