#pragma once

#include <chrono>
#include <functional>
#include <future>
#include <memory>
#include <string>
#include <thread>
#include <utility>

#include "base/fail.h"
#include "base/properties.h"
#include "base/threads/interrupt.h"
#include "base/threads/threads.h"

// Waiting for databases, whose libraries know nothing of interrupts.
namespace calve::db {

using Seconds = std::chrono::duration<double>;

// The properties "connect-timeout" and "request-timeout".
Seconds ConnectTimeout(const Properties& properties);
Seconds RequestTimeout(const Properties& properties);

// While the scope lives, CheckInterrupt fails once `limit` has passed, blaming `who`.
InterruptScope AnswerWithin(Seconds limit, std::string who);

// Starts `call` on a thread that nobody joins, so it must own all that it uses.
template <class Call>
auto Detach(Call call) {
  std::promise<decltype(call())> promise;
  auto result = promise.get_future();
  std::thread([call = std::make_unique<Call>(std::move(call)),
               promise = std::move(promise)]() mutable {
    try {
      // Whoever gets the answer may count on the call having let go of what it owned.
      auto answer = (*std::exchange(call, nullptr))();
      promise.set_value(std::move(answer));
    } catch (...) {
      promise.set_exception(std::current_exception());
    }
  }).detach();
  return result;
}

// How long a server gets to take note that its query is no longer wanted.
constexpr std::chrono::seconds kCancelPatience{1};

// Waits for a detached call. After an interrupt it tries `cancel`, and leaves the call behind.
template <class Call>
auto Interruptibly(Call call, std::function<bool()> cancel = nullptr) {
  auto result = Detach(std::move(call));
  try {
    WaitInterruptibly(result);
  } catch (...) {
    if (cancel) {
      Detach(std::move(cancel)).wait_for(kCancelPatience);
      result.wait_for(kCancelPatience);
    }
    throw;
  }
  return result.get();
}

}  // namespace calve::db
