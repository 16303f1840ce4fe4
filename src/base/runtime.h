#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace calve::inline base {

// The clock, randomness and the destination of warnings, injected so that tests control them.
// Implementations are safe to call from several threads.
class Runtime {
 public:
  virtual ~Runtime() = default;

  virtual int64_t NowMs() = 0;
  // Never jumps, unlike NowMs, so it measures deadlines.
  virtual int64_t SteadyMs() = 0;
  virtual void SleepMs(int64_t duration) = 0;
  virtual uint64_t Random() = 0;
  virtual void Warn(std::string_view message) = 0;

  std::string NewUuid();
};

// The machine's own clock and randomness, with warnings on stderr.
class SystemRuntime : public Runtime {
 public:
  int64_t NowMs() override;
  int64_t SteadyMs() override;
  void SleepMs(int64_t duration) override;
  uint64_t Random() override;
  void Warn(std::string_view message) override;
};

// Exponential backoff up to a limit. Each wait is random, so that competing callers drift apart.
class Backoff {
 public:
  Backoff(Runtime& runtime, int64_t first_ms, int64_t longest_ms)
      : runtime_(runtime), next_ms_(first_ms), longest_ms_(longest_ms) {}

  int64_t NextMs();
  void Wait() { runtime_.SleepMs(NextMs()); }

 private:
  Runtime& runtime_;
  int64_t next_ms_;
  int64_t longest_ms_;
};

}  // namespace calve::inline base
