#include "scheduler.h"

#include <cxxabi.h>
#include <ucontext.h>

#include <algorithm>
#include <cerrno>
#include <list>
#include <utility>
#include <vector>

#include "base/fail.h"
#include "base/threads/interrupt.h"

namespace calve::sim {
namespace {

constexpr size_t kStackBytes = size_t{1} << 20;
constexpr int64_t kStartUs = 1'800'000'000'000'000;
constexpr int kMostTurns = 5'000'000;

struct Thread {
  uint64_t id;
  std::shared_ptr<Process> process;
  std::function<void()> body;
  std::unique_ptr<char[]> stack;
  int64_t wake_us;
  const void* event = nullptr;
  ucontext_t context;
};

std::list<Thread> threads;
std::vector<std::unique_ptr<char[]>> spare_stacks;
Thread* running = nullptr;
ucontext_t scheduler;
uint64_t last_id = 0;
int64_t now_us = kStartUs;

// The exceptions that a thread is throwing and handling, as the Itanium ABI keeps them.
struct Exceptions {
  void* caught = nullptr;
  unsigned uncaught = 0;
};

Exceptions Exchange(Exceptions next) {
  return std::exchange(*reinterpret_cast<Exceptions*>(abi::__cxa_get_globals()), next);
}

void Enter() {
  running->body();
  running->body = nullptr;
  Signal(running);
}

void Resume(Thread& thread) {
  running = &thread;
  swapcontext(&scheduler, &thread.context);
  running = nullptr;
  if (thread.body) return;
  spare_stacks.push_back(std::move(thread.stack));
  threads.remove_if([id = thread.id](const Thread& each) { return each.id == id; });
}

}  // namespace

bool RunThreads(std::function<void()> main) {
  threads.clear();
  now_us = kStartUs;
  StartThread(std::move(main));
  for (int turns = 0; !threads.empty(); ++turns) {
    Thread& next = *std::ranges::min_element(threads, {}, &Thread::wake_us);
    if (next.wake_us == kForever || turns == kMostTurns) return false;
    now_us = std::max(now_us, next.wake_us);
    // The outermost scope of every thread, always at this address.
    const InterruptScope root([] {
      if (Self()->is_dead) Fail(kInterrupted, "the process was killed");
    });
    Resume(next);
  }
  return true;
}

int64_t NowUs() { return now_us; }

std::shared_ptr<Process>& Self() { return running->process; }

uint64_t StartThread(std::function<void()> body) {
  if (spare_stacks.empty())
    spare_stacks.push_back(std::make_unique_for_overwrite<char[]>(kStackBytes));
  Thread& thread = threads.emplace_back(
      ++last_id, running != nullptr ? Self() : std::make_shared<Process>("world"), std::move(body),
      std::move(spare_stacks.back()), now_us);
  spare_stacks.pop_back();
  getcontext(&thread.context);
  thread.context.uc_stack = {.ss_sp = thread.stack.get(), .ss_size = kStackBytes};
  thread.context.uc_link = &scheduler;
  makecontext(&thread.context, Enter, 0);
  return thread.id;
}

void JoinThread(uint64_t thread) {
  const auto found = std::ranges::find(threads, thread, &Thread::id);
  if (found != threads.end()) Await(&*found);
}

void Await(const void* event, int64_t until_us) {
  running->event = event;
  running->wake_us = until_us;
  // What real threads have to themselves. The end of a scope brings back the ones around it.
  const InterruptScope innermost([] {});
  const Exceptions exceptions = Exchange({});
  const int code = errno;
  swapcontext(&running->context, &scheduler);
  errno = code;
  Exchange(exceptions);
  running->event = nullptr;
}

void Signal(const void* event) {
  for (Thread& thread : threads) {
    if (thread.event == event) thread.wake_us = std::min(thread.wake_us, now_us);
  }
}

void SleepUs(int64_t duration) {
  const int64_t until_us = now_us + duration;
  const auto comes_first = [&](const Thread& other) {
    return &other != running && other.wake_us <= until_us;
  };
  if (std::ranges::any_of(threads, comes_first)) return Await(nullptr, until_us);
  now_us = until_us;
}

}  // namespace calve::sim
