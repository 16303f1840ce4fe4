#include "coverage.h"

#include <array>
#include <atomic>
#include <cstdint>

namespace {

std::array<std::atomic<bool>, 1 << 22> seen;
std::atomic<bool> has_news;

}  // namespace

// GCC calls this at the start of each block.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" void __sanitizer_cov_trace_pc() {
  // No two calls begin within four bytes.
  auto& block = seen[reinterpret_cast<uintptr_t>(__builtin_return_address(0)) / 4 % seen.size()];
  if (!block.load(std::memory_order_relaxed)) block = has_news = true;
}

bool calve::fuzz::TookNewBranch() { return has_news.exchange(false); }
