#include <malloc.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <new>

#include "base/bytes.h"
#include "base/fail.h"
#include "base/threads/interrupt.h"
#include "cli/commands.h"
#include "cli/messages.h"

namespace calve::cli {
namespace {

constexpr int kFailed = 1;
constexpr int kWrongUsage = 2;
constexpr int kWorthRetrying = 75;

std::atomic<int> caught_signal = 0;

// The first signal lets the work stop and clean up. A second ends the process at once.
void CatchSignals() {
  struct sigaction action{};
  action.sa_handler = [](int signal) { caught_signal = signal; };
  action.sa_flags = SA_RESETHAND;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
  std::signal(SIGXFSZ, SIG_IGN);  // A limit on file size is then an error like a full disk.
}

// Batches come and go all the time. Handing their memory back to the system only to ask for it
// again costs more than a tenth of an export.
void KeepFreedMemory() {
  mallopt(M_MMAP_THRESHOLD, 32 * kMiB);
  mallopt(M_TRIM_THRESHOLD, 128 * kMiB);
}

int Report(std::string_view message, int status) {
  Log(Format("calve: {}", message));
  return status;
}

int RunWords(const Strings& words) {
  const InterruptScope scope([] {
    if (caught_signal != 0) Fail(kInterrupted, "interrupted");
  });
  try {
    RunCommand(words);
    return 0;
  } catch (const Error& error) {
    if (error.kind() == kInterrupted) return Report(error.what(), 128 + caught_signal);
    if (error.kind() == kUsage) return Report(error.what(), kWrongUsage);
    return Report(error.what(), error.retryable() ? kWorthRetrying : kFailed);
  } catch (const std::bad_alloc& error) {
    return Report(UnexpectedFault(error), kWorthRetrying);
  } catch (const std::exception& error) {
    return Report(UnexpectedFault(error), kFailed);
  }
}

}  // namespace
}  // namespace calve::cli

int main(int count, char** words) {
  calve::cli::CatchSignals();
  calve::cli::KeepFreedMemory();
  const int status = calve::cli::RunWords(calve::Strings(words + 1, words + count));
  if (status == 0) return 0;
  // An abandoned thread may still be inside a database driver, and need what exit() would destroy.
  std::fflush(stdout);
  std::_Exit(status);
}
