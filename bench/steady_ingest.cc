// Delivers batches as a route with default settings does, on a clock that jumps five seconds for
// each, and prints how the table holds up. Its arguments are a directory and a number of commits.
#include <atomic>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <random>

#include "base/fail.h"
#include "ingest/delivery.h"

namespace calve::ingest {
namespace {

constexpr int kRowsPerBatch = 200;
constexpr int kSamples = 10;

class JumpingClock : public SystemRuntime {
 public:
  int64_t NowMs() override { return SystemRuntime::NowMs() + ahead_ms; }
  int64_t SteadyMs() override { return SystemRuntime::SteadyMs() + ahead_ms; }

  std::atomic<int64_t> ahead_ms = 0;
};

ingest::Fragments Readings(int64_t now_ms, std::mt19937_64& random) {
  ingest::Fragment fragment{.arrived_ms = now_ms, .rows = kRowsPerBatch};
  for (int row = 0; row < kRowsPerBatch; ++row) {
    fragment.json += Format(R"({{"id": "{:016x}", "at": {}, "sensor": "p-{}", "value": {}}})"
                            "\n",
                            random(), now_ms + row, random() % 1000,
                            std::generate_canonical<double, 64>(random));
  }
  return {fragment};
}

int64_t BytesBelow(const std::string& directory) {
  int64_t bytes = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(directory))
    bytes += entry.is_regular_file() ? static_cast<int64_t>(entry.file_size()) : 0;
  return bytes;
}

// Without the pages of the program itself.
int64_t ResidentMiB() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "RssAnon:") continue;
  int64_t kib = 0;
  status >> kib;
  return kib / 1024;
}

void Run(const std::string& directory, int64_t commits) {
  const std::string file = directory + "/ingest.yaml";
  std::ofstream(file) << "catalog: ./lake\nroutes:\n  - {name: readings, table: plant.readings}\n";
  const auto clock = std::make_shared<JumpingClock>();
  const ingest::IngestConfig config =
      ingest::IngestConfig::Load(file, {.environment = storage::SystemEnvironment(clock)});
  const ingest::SpoolDirectory spool = ingest::SpoolDirectory::Own(config.spool, *clock);
  ingest::Destination destination(config.routes[0], spool);
  maintain::Upkeep upkeep(destination.upkeep());
  std::mt19937_64 random(commits);

  std::cout << "| Commits | Commit ms | Upkeep ms a commit | Memory MiB | Largest metadata kB | "
               "Live MiB | Times stored | At most |\n|--:|--:|--:|--:|--:|--:|--:|--:|\n";
  using Clock = std::chrono::steady_clock;
  const int64_t stretch = std::max<int64_t>(commits / kSamples, 1);
  for (uint64_t number = 0; std::cmp_less(number, commits);) {
    std::chrono::duration<double, std::milli> committing{};
    std::chrono::duration<double, std::milli> keeping{};
    uintmax_t metadata_bytes = 0;
    double live_bytes = 0;
    double times_stored = 0;
    double most_times_stored = 0;
    for (int64_t i = 1; i <= stretch; ++i) {
      clock->ahead_ms += config.routes[0].buffer.age_ms;
      ++number;
      ingest::MessageSet messages{{number}, {number, 1}, Readings(clock->NowMs(), random)};
      const auto start = Clock::now();
      ingest::Deliver(destination, std::move(messages));
      const auto committed = Clock::now();
      upkeep.NoteCommit("", false);
      upkeep.Wait();
      committing += committed - start;
      keeping += Clock::now() - committed;
      if (i % 50 != 0 && i != stretch) continue;
      const Table table = destination.catalog()->LoadTable(destination.router.TableOf(""));
      metadata_bytes =
          std::max(metadata_bytes, std::filesystem::file_size(table.metadata_location));
      live_bytes = static_cast<double>(
          GetInteger(table.metadata->CurrentSnapshot()->Summary(), "total-files-size", 1));
      times_stored = static_cast<double>(BytesBelow("lake")) / live_bytes;
      most_times_stored = std::max(most_times_stored, times_stored);
    }
    std::cout << Format("| {} | {:.1f} | {:.1f} | {} | {} | {:.0f} | {:.1f} | {:.1f} |\n", number,
                        committing.count() / static_cast<double>(stretch),
                        keeping.count() / static_cast<double>(stretch), ResidentMiB(),
                        metadata_bytes / 1000, live_bytes / kMiB, times_stored, most_times_stored)
              << std::flush;
  }
}

}  // namespace
}  // namespace calve::ingest

int main(int count, char** words) {
  try {
    if (count != 3) calve::Fail(calve::kUsage, "give a directory and a number of commits");
    calve::ingest::Run(words[1], std::stoll(words[2]));
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
