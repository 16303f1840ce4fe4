#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

// Threads that take turns on one real thread, under a clock that moves only when all of them wait.
namespace calve::sim {

// A killed process runs on until its stacks have unwound, but nothing that it does has an effect.
struct Process {
  std::string name;
  bool is_dead = false;
};

constexpr int64_t kForever = INT64_MAX;

// Runs `main` and all threads that it starts. Returns false if they hang.
bool RunThreads(std::function<void()> main);

int64_t NowUs();
// The process of this thread, and of those that it starts.
std::shared_ptr<Process>& Self();

uint64_t StartThread(std::function<void()> body);
void JoinThread(uint64_t thread);
// Waits for a Signal of this address, or until that time.
void Await(const void* event, int64_t until_us = kForever);
void Signal(const void* event);
void SleepUs(int64_t duration);

}  // namespace calve::sim
