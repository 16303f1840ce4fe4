#pragma once

#include <atomic>

#include "base/threads/cache.h"
#include "ingest/delivery.h"
#include "ingest/spool/spool.h"
#include "ingest/upkeep.h"
#include "net/prometheus.h"

namespace calve::ingest {

// A running route: it takes messages into its spool, and delivers the batches in order.
class Route {
 public:
  // What it takes to wait for a message's commit.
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
  // Nothing is delivered before.
  void Start();

  const RouteConfig& config() const { return destination_.route; }
  Destination& destination() { return destination_; }

  // As Spool::Add.
  Ticket Add(std::span<const Pieces>& messages);
  // The ResultJson of each piece. A failure leaves the message in the spool or the dead letters.
  Strings AwaitCommit(const Ticket& ticket, const Pieces& message);
  Status status() const;
  // Why its broker is out of reach. Empty once it no longer is.
  void NoteBrokerFailure(std::string failure);
  // Since the service started.
  int64_t rejected_rows() const { return rejected_rows_; }

  // From now on it waits for no batch to fill, and gives up at the first failure, or after a while.
  void Flush();
  // Returns once it has delivered all, or given up.
  void Drain();

 private:
  void Work();
  // Delivers until the spool is empty. False if it has given up.
  bool Run();
  void DeliverBatch(BatchId batch);
  // Reports the failure, and says whether to try again, once it is time to.
  bool AwaitRetry(const Error& error, int64_t attempt_ms, Backoff& backoff);
  void Count(const net::Metric& counter, int64_t more);

  Destination destination_;
  Runtime& runtime_;
  net::Prometheus& metrics_;
  Spool spool_;
  Upkeep upkeep_;
  LruCache<std::shared_ptr<const Outcome>> outcomes_{100};

  std::atomic<int64_t> give_up_ms_ = INT64_MAX;
  std::atomic<int64_t> rejected_rows_ = 0;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<Error> failure_;  // Of the last attempt.
  bool is_reported_ = false;      // Whether callers and health are told of it.
  std::atomic<int64_t> reported_failures_ = 0;
  int64_t warned_ms_ = 0;
  std::optional<int64_t> refusal_warned_ms_;
  std::string broker_failure_;
  std::string table_failure_;  // Of the last batch.
  bool has_ended_ = false;

  OnDemand worker_{[this] { Work(); }};
};

}  // namespace calve::ingest
