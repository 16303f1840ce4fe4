#pragma once

#include "ingest/source/kafka/record_delivery.h"

namespace calve::ingest {

// Batches shrink to this after timeouts, or when a table refuses most records.
constexpr int64_t kFewestRows = TooManyRefused::kMostRecords;

// A schema registry or the disk has failed while a record was decoded.
struct DecodingError : Error {
  explicit DecodingError(const Error& cause) : Error(cause) {}
};

// What outlasts a session. The source's thread writes it, and others read the atomics.
struct SourceState {
  Route& route;
  std::atomic<int64_t> give_up_ms = INT64_MAX;
  std::atomic<bool> is_connected = false;
  std::atomic<int64_t> lag_records = 0;
  std::atomic<int64_t> oldest_ms = -1;  // The time of the oldest record that is not committed.

  std::string failure;
  int64_t warned_ms = 0;
  bool needs_delivery = false;  // Whether only a delivery shows that the failure has ended.
  int64_t deliveries = 0;
  bool has_seen_bad = false;
  int64_t most_rows = route.config().buffer.rows;
  // Where partitions start that no commit has reached, each with the id of its topic: the first
  // offset that was seen, so that retention cannot pass it unnoticed, or the first after a gap.
  std::map<net::TopicPartition, std::pair<int64_t, std::string>> starts;

  void NoteFailure(const std::string& state, std::string_view outcome, const std::string& text) {
    Runtime& runtime = route.destination().runtime;
    route.NoteSourceFailure(state, text);
    if (std::exchange(failure, text) == text && runtime.SteadyMs() - warned_ms < kWarningIntervalMs)
      return;
    warned_ms = runtime.SteadyMs();
    runtime.Warn(Format("route '{}' {}: {}", route.config().name, outcome, text));
  }

  void NoteRecovery() {
    if (std::exchange(failure, "").empty()) return;
    route.NoteSourceFailure("", "");
    needs_delivery = false;
    route.destination().runtime.Warn(
        Format("route '{}' reads from Kafka again", route.config().name));
  }
};

// Joins the group, and delivers records until the source is stopped or something fails.
// `on_failure` is called before the group is left, which can take seconds.
void RunSession(SourceState& state, const std::function<void(const std::exception&)>& on_failure);

}  // namespace calve::ingest
