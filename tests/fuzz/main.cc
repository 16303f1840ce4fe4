// Feeds calve's parsers with mutations of valid inputs. See docs/contributing.md.

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <ctime>
#include <set>

#include "base/bytes.h"
#include "base/file.h"
#include "base/properties.h"
#include "coverage.h"
#include "mutator.h"

namespace calve::fuzz {
namespace {

constexpr int kMostCpuSeconds = 20;
constexpr int kMostWaitSeconds = 300;
constexpr int64_t kMostMemory = 1024 * kMiB;

// The input that is running, as it is saved: its target, its file and its bytes, on lines.
std::string running;
std::string saved_path;

// Called from signal handlers too.
void Save() {
  const int file = open(saved_path.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0644);
  if (write(file, running.data(), running.size()) > 0)
    dprintf(STDERR_FILENO, "Run it again with --replay=%s\n", saved_path.c_str());
  close(file);
}

void SaveOnDeath() {
  // A stack that has overflowed has no room for a handler.
  static std::array<char, 256 * kKiB> memory;
  const stack_t stack{.ss_sp = memory.data(), .ss_size = memory.size()};
  struct sigaction action{};
  action.sa_flags = SA_ONSTACK | SA_RESETHAND;
  action.sa_handler = [](int signal) {
    Save();
    raise(signal);
  };
  for (const int signal : {SIGABRT, SIGPROF, SIGALRM}) sigaction(signal, &action, nullptr);
#ifndef __SANITIZE_ADDRESS__  // It reports these itself, and then aborts.
  sigaltstack(&stack, nullptr);
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE}) sigaction(signal, &action, nullptr);
#endif
  static_cast<void>(stack);
}

int64_t PeakMemory() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss * kKiB;
}

std::set<std::string> faults;

// Whether the input was accepted.
bool Run(const Target& target, const std::string& file, const std::string& bytes) {
  running = Format("{}\n{}\n{}", target.name, file, bytes);
  saved_path = Format("{}/{}-{:08x}.input", File::TemporaryDirectory(), target.name,
                      Pick(bytes, UINT32_MAX));
  const itimerval limit{.it_value = {.tv_sec = kMostCpuSeconds}};
  setitimer(ITIMER_PROF, &limit, nullptr);
  alarm(kMostWaitSeconds);
  const int64_t peak = std::max(PeakMemory(), kMostMemory);
  bool accepted = false;
  std::string fault;
  try {
    target.run(file, bytes);
    accepted = true;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a refusal is no fault.
  } catch (const std::exception& error) {
    fault = error.what();
  }
  if (PeakMemory() > peak) fault = "it takes more than 1 GiB of memory";
  if (!fault.empty() && faults.insert(fault.substr(0, 40)).second) {
    std::fprintf(stderr, "%s: %.300s\n", target.name.c_str(), fault.c_str());
    Save();
  }
  return accepted;
}

void Fuzz(const Target& target, const Properties& options) {
  Inputs corpus = target.seeds();
  for (const Input& seed : corpus) target.run(seed.file, target.pack(seed.parts));
  Mutator mutator(GetInteger(options, "seed", 1));
  const int64_t most_inputs = GetInteger(options, "inputs", INT64_MAX);
  const clock_t end = std::clock() + (GetInteger(options, "seconds", 60) * CLOCKS_PER_SEC);
  int64_t inputs = 0;
  int64_t accepted = 0;
  for (; inputs < most_inputs && std::clock() < end; ++inputs) {
    Input input = mutator.Next(corpus);
    std::string bytes = target.pack(input.parts);
    const bool spoils_packing = mutator.Below(16) == 0;
    if (spoils_packing) mutator.ChangeBytes(bytes, input.parts[0]);
    accepted += Run(target, input.file, bytes) ? 1 : 0;
    if (TookNewBranch() && !spoils_packing) corpus.push_back(std::move(input));
  }
  std::puts(Format("{:10} {:8} inputs, {:8} accepted, {:5} in the corpus", target.name, inputs,
                   accepted, corpus.size())
                .c_str());
  std::fflush(stdout);
  Require(accepted > 0 && accepted < inputs, "the mutations do not reach both outcomes");
}

// A sanitizer's report, or the fault, is all that matters of it.
void Replay(const Target& target, const std::string& path) {
  const Strings lines = Split(File::ForReading(path).ReadRest(), '\n');
  if (lines[0] == target.name) Run(target, lines[1], Join({lines.begin() + 2, lines.end()}, "\n"));
}

void Main(const Strings& words) {
  Properties options;
  for (const std::string& word : words) {
    const Strings sides = Split(word, '=');
    Require(std::set<std::string>{"--only", "--seed", "--inputs", "--seconds", "--replay"}.contains(
                sides[0]),
            "the options are --only=TARGET, --seed=N, --inputs=N, --seconds=N and --replay=FILE");
    options[sides[0].substr(2)] = sides.back();
  }
  SaveOnDeath();
  for (const Targets& targets :
       {TableTargets(), TextTargets(), ServiceTargets(), PayloadTargets(), EncodedTargets()}) {
    for (const Target& target : targets) {
      if (options.contains("replay")) {
        Replay(target, options["replay"]);
      } else if (GetText(options, "only", target.name) == target.name) {
        Fuzz(target, options);
      }
    }
  }
  Require(!running.empty(), "there is no such target");
}

}  // namespace
}  // namespace calve::fuzz

// The sanitizers call these with each report.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" [[gnu::visibility("default")]] void __ubsan_on_report() {
  calve::fuzz::faults.emplace("undefined behaviour");
  calve::fuzz::Save();
}

// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" [[gnu::visibility("default")]] void __asan_on_error() { calve::fuzz::Save(); }

int main(int count, char** words) try {
  calve::fuzz::Main({words + 1, words + count});
  return calve::fuzz::faults.empty() ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%.500s\n", error.what());
  return 1;
}
