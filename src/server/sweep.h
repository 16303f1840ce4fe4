#pragma once

#include <atomic>
#include <cstdint>

namespace calve::server {

// Spaces out the deletion of a table's expired rows from the server's state.
class Sweep {
 public:
  // Returns true about once a minute.
  bool IsDue(int64_t now_ms) {
    if (now_ms < next_ms_) return false;
    next_ms_ = now_ms + 60'000;
    return true;
  }

 private:
  std::atomic<int64_t> next_ms_ = 0;
};

}  // namespace calve::server
