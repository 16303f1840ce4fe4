#include <malloc.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "base/fail.h"
#include "story.h"

namespace calve::sim {
namespace {

constexpr const char* kHelp =
    R"(usage: calve_sim SEED[-LAST] [--history] [--restarts | --rivals | --kafka] [--plant=FAULT]
FAULT is key-check, unknown-outcome, data-sync, spool-sync or directory-sync.)";

// Returns the number of seeds that broke a promise.
int Simulate(uint64_t first, uint64_t last, const Options& options, void (*play)(World&)) {
  Tally tally;
  int broken = 0;
  for (uint64_t seed = first; seed <= last; ++seed) {
    World world(seed, options, tally);
    if (!RunThreads([&] { play(world); })) {
      std::puts(Format("seed {}: it hangs", seed).c_str());
      std::fflush(stdout);
      std::_Exit(1);  // Its threads cannot be unwound.
    }
    if (options.prints_history)
      std::puts(Format("seed {} ends with the hash {:016x}", seed, world.history_hash).c_str());
    if (world.violations.empty()) continue;
    std::puts(Format("seed {}: {}", seed, world.violations[0]).c_str());
    ++broken;
  }
  for (const auto& [what, count] : tally) std::puts(Format("{:>10} {}", count, what).c_str());
  std::puts(Format("{} of {} seeds failed", broken, last - first + 1).c_str());
  return broken;
}

int Main(const Strings& arguments) {
  const Strings plants = {"key-check", "unknown-outcome", "data-sync", "spool-sync",
                          "directory-sync"};
  Options options;
  void (*play)(World&) = PlayStory;
  Strings range = {""};
  for (const std::string& argument : arguments) {
    if (argument == "--history") {
      options.prints_history = true;
    } else if (argument == "--restarts") {
      play = PlayRestarts;
    } else if (argument == "--kafka") {
      play = PlayConsumers;
    } else if (argument == "--rivals") {
      play = PlayRivals;
    } else if (argument.starts_with("--plant=")) {
      options.plant = Split(argument, '=')[1];
    } else {
      range = Split(argument, '-');
    }
  }
  const auto first = ParseNumber<uint64_t>(range[0]);
  const auto last = ParseNumber<uint64_t>(range.back());
  if (!first || !last || first > last ||
      (!options.plant.empty() && std::ranges::count(plants, options.plant) == 0)) {
    std::puts(kHelp);
    return 2;
  }
  // Neither the machine nor an earlier seed may shape a history, and pools outlive seeds.
  setenv("CALVE_THREADS", "1", 1);
  // Or most of the time goes to giving pages back and taking them again.
  mallopt(M_TRIM_THRESHOLD, 1 << 30);
  mallopt(M_MXFAST, 0);
  mallopt(M_MMAP_THRESHOLD, 1 << 25);
  return Simulate(*first, *last, options, play) == 0 ? 0 : 1;
}

}  // namespace
}  // namespace calve::sim

int main(int count, char** arguments) {
  return calve::sim::Main({arguments + 1, arguments + count});
}
