#pragma once

#include <initializer_list>
#include <map>
#include <random>

#include "base/runtime.h"
#include "base/text.h"
#include "disk.h"
#include "scheduler.h"

namespace calve::sim {

// The same on every platform, which the distributions of the standard library are not.
class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}

  uint64_t Next() { return engine_(); }
  int64_t Below(int64_t bound) { return static_cast<int64_t>(Next() % bound); }
  // Never, for 0.
  bool OneIn(int64_t times) { return times > 0 && Below(times) == 0; }
  template <class T>
  T Pick(std::initializer_list<T> choices) {
    return choices.begin()[Below(std::ssize(choices))];
  }

 private:
  std::mt19937_64 engine_;
};

// Each strikes one in so many system calls, or requests. 0 is never.
struct Faults {
  int stall = 0;
  int kill = 0;
  int power_cut = 0;
  int full_disk = 0;
  int io_error = 0;
  int lost_request = 0;
  int lost_reply = 0;
  int late_request = 0;
  // Not by chance: counts syncs down, and kills the process that comes to the last.
  int fatal_sync = 0;
};

struct Options {
  // The name of a mistake to make on purpose.
  std::string plant;
  bool prints_history = false;
};

using Tally = std::map<std::string_view, int64_t>;

// One seed's machine, network and luck.
class World : public Runtime {
 public:
  World(uint64_t seed, Options options, Tally& tally);
  // The one that was made last.
  static World& Current();

  int64_t NowMs() override { return NowUs() / 1000; }
  int64_t SteadyMs() override { return NowMs(); }
  void SleepMs(int64_t duration) override { SleepUs(duration * 1000); }
  uint64_t Random() override { return dice.Next(); }
  void Warn(std::string_view message) override { Note("warns:", message); }

  // Runs `program` as a new process. Returns whether it ended well, and was not killed. Any error
  // but one that is worth retrying is a violation.
  bool Run(std::string_view name, const std::function<void()>& program);
  // Lets others run and faults strike, before a system call. Returns its errno, or 0 to go ahead.
  int Step(std::string_view call, std::string_view path, bool takes_room);
  // Has a server run `request`, which must own what it uses. After kUnavailable it may have run, or
  // may run yet.
  void Send(std::function<void()> request);
  void Kill();
  void CutPower();

  // Adds to the history. Count also adds to the tally, and so takes a literal.
  void Note(std::string_view what, std::string_view detail = "");
  void Count(std::string_view what, std::string_view detail = "");
  void Violate(const std::string& finding);

  const Options options;
  Dice dice;
  Disk disk;
  Faults faults;
  Strings violations;
  size_t history_hash = 0;

 private:
  bool Strikes(int one_in, std::string_view fault);

  Tally& tally_;
  std::vector<std::shared_ptr<Process>> processes_;
  int64_t full_until_us_ = 0;
  int64_t failing_calls_ = 0;
};

}  // namespace calve::sim
