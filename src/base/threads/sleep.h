#pragma once

#include <algorithm>

#include "base/runtime.h"
#include "base/threads/interrupt.h"

namespace calve::inline base {

inline void SleepInterruptibly(Runtime& runtime, int64_t duration_ms) {
  for (; duration_ms > 0; duration_ms -= kInterruptInterval.count()) {
    CheckInterrupt();
    runtime.SleepMs(std::min(duration_ms, kInterruptInterval.count()));
  }
}

}  // namespace calve::inline base
