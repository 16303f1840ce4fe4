#include "base/runtime.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <thread>
#include <utility>

#include "base/bytes.h"
#include "base/fail.h"
#include "base/text.h"

namespace calve::inline base {
namespace {

template <class Clock>
int64_t Milliseconds() {
  return std::chrono::floor<std::chrono::milliseconds>(Clock::now().time_since_epoch()).count();
}

}  // namespace

std::string Runtime::NewUuid() {
  std::string bytes(BytesOf(std::array{Random(), Random()}));
  bytes[6] = static_cast<char>((bytes[6] & 0x0F) | 0x40);  // Version 4.
  bytes[8] = static_cast<char>((bytes[8] & 0x3F) | 0x80);
  return FormatUuid(bytes);
}

int64_t SystemRuntime::NowMs() { return Milliseconds<std::chrono::system_clock>(); }

int64_t SystemRuntime::SteadyMs() { return Milliseconds<std::chrono::steady_clock>(); }

void SystemRuntime::SleepMs(int64_t duration) {
  std::this_thread::sleep_for(std::chrono::milliseconds(duration));
}

// Asks the kernel each time: forked processes would share a generator, and so repeat file names.
uint64_t SystemRuntime::Random() {
  uint64_t value = 0;
  if (getentropy(&value, sizeof value) != 0) FailWithErrno("get", "random bytes");
  return value;
}

void SystemRuntime::Warn(std::string_view message) {
  std::fputs(Format("calve: warning: {}\n", message).c_str(), stderr);
}

int64_t Backoff::NextMs() {
  const int64_t most = std::exchange(next_ms_, std::min(next_ms_ * 2, longest_ms_));
  return static_cast<int64_t>(runtime_.Random() % (most + 1));
}

}  // namespace calve::inline base
