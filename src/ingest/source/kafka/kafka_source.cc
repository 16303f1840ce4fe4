#include "base/failure.h"
#include "base/threads/sleep.h"
#include "ingest/source/kafka/session.h"
#include "ingest/source/source.h"

namespace calve::ingest {
namespace {

template <class Kind>
bool Is(const std::exception& error) {
  return dynamic_cast<const Kind*>(&error) != nullptr;
}

// Runs one session after another, and reports what ends each.
class KafkaSource : public Source {
 public:
  explicit KafkaSource(Route& route) : state_{route}, thread_([this] { Run(); }) {}
  KafkaSource(const KafkaSource&) = delete;
  KafkaSource& operator=(const KafkaSource&) = delete;
  ~KafkaSource() override {
    KafkaSource::Stop();
    // The service is stopping because of an interrupt, which must not cut the last commit short.
    while (!thread_.done()) runtime_.SleepMs(5);
  }

  std::string_view name() const override { return "kafka"; }
  bool is_connected() const override { return state_.is_connected; }
  std::optional<Lag> lag() const override {
    const int64_t oldest_ms = state_.oldest_ms;
    return Lag{state_.lag_records, oldest_ms >= 0 ? std::optional(oldest_ms) : std::nullopt};
  }
  void Stop() override {
    state_.give_up_ms = std::min<int64_t>(state_.give_up_ms, runtime_.SteadyMs() + kFlushMs);
  }

 private:
  void Run() {
    std::optional<Backoff> backoff;
    while (state_.give_up_ms == INT64_MAX) {
      const int64_t deliveries = state_.deliveries;
      std::optional<int64_t> wait_ms;
      RunSession(state_, [&](const std::exception& error) {
        if (!backoff || state_.deliveries > deliveries)
          backoff.emplace(runtime_, kFirstRetryMs, kLongestRetryMs);
        wait_ms = Report(error, *backoff);
      });
      if (!wait_ms) return;
      const InterruptScope scope([this] {
        if (state_.give_up_ms != INT64_MAX) Fail(kInterrupted, "the service is stopping");
      });
      SleepInterruptibly(runtime_, *wait_ms);
    }
  }

  // Returns how long to wait for the next session, or nothing if the route stops.
  std::optional<int64_t> Report(const std::exception& thrown, Backoff& backoff) {
    const Error error = AsError(thrown);
    if (error.kind() == kInterrupted) return std::nullopt;
    state_.is_connected = false;
    if (Is<net::KafkaError>(thrown)) {
      state_.NoteFailure("disconnected", "will connect again", error.what());
      return backoff.NextMs();
    }
    state_.needs_delivery = true;
    if (Is<TooManyRefused>(thrown) || error.kind() == kTimeout) {
      state_.has_seen_bad = true;
      const int64_t fewer = error.kind() == kTimeout ? state_.most_rows / 4 : 0;
      state_.most_rows = std::min(state_.most_rows, std::max(fewer, kFewestRows));
    }
    if (error.kind() == kConflict) {
      state_.NoteFailure("retrying", "reads again from its tables' offsets", error.what());
      return backoff.NextMs();
    }
    const bool retries = state_.route.CountFailure(error, 0);
    if (Is<Stoppage>(thrown) || (!error.retryable() && state_.route.config().stops_on_error)) {
      state_.NoteFailure("stopped", "stops", error.what());
      return std::nullopt;
    }
    const std::string state = error.kind() == kNoSpace    ? "full"
                              : Is<DecodingError>(thrown) ? "disconnected"
                              : !error.retryable()        ? "refused"
                              : retries                   ? "retrying"
                                                          : "failing";
    state_.NoteFailure(state, "cannot deliver for now, and its records stay in Kafka",
                       error.what());
    return retries ? backoff.NextMs() : kNoRetryWaitMs;
  }

  SourceState state_;
  Runtime& runtime_ = state_.route.destination().runtime;
  Background thread_;
};

}  // namespace

std::unique_ptr<Source> StartKafkaSource(Route& route) {
  return std::make_unique<KafkaSource>(route);
}

}  // namespace calve::ingest
