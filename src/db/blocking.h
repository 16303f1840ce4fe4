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

// What the SQL catalogs and the database inputs share: connections, timeouts and error kinds.
//
// Database libraries block, and know nothing of calve's interrupts. A detached call runs on a
// thread that nobody joins, so that an interrupt can abandon it. Interruptibly makes such a call
// and waits for it, and AnswerWithin sets a deadline. postgres.h has a PostgreSQL connection,
// and driver_message.h classifies the errors of drivers.
//
// For one more database, wrap its blocking calls in Interruptibly and map its errors to an
// ErrorKind. Reading its rows belongs in input/, and keeping a catalog in it belongs in catalog/.
namespace calve::db {

using Seconds = std::chrono::duration<double>;

// The properties "connect-timeout" and "request-timeout".
Seconds ConnectTimeout(const Properties& properties);
Seconds RequestTimeout(const Properties& properties);

// While the scope lives, CheckInterrupt fails once `limit` has passed. The message names `who`.
InterruptScope AnswerWithin(Seconds limit, std::string who);

// A busy handler that gives up after a minute. SQLite's own would ignore Ctrl-C and deadlines.
int WaitForSqliteLock(void* unused, int attempts);

// Starts `call` on a thread that nobody joins, so it must own all that it uses.
template <class Call>
auto Detach(Call call) {
  // The call is destroyed first, so whoever gets the answer knows that its captures are freed.
  std::packaged_task<decltype(call())()> task(
      [call = std::make_unique<Call>(std::move(call))]() mutable {
        return (*std::exchange(call, nullptr))();
      });
  auto result = task.get_future();
  std::thread(std::move(task)).detach();
  return result;
}

// How long to wait for a server to acknowledge that a query is cancelled.
constexpr std::chrono::seconds kCancelTimeout{1};

// Detaches `call` and waits for it. An interrupt tries `cancel`, and then abandons the call.
template <class Call>
auto Interruptibly(Call call, std::function<bool()> cancel = nullptr) {
  auto result = Detach(std::move(call));
  try {
    WaitInterruptibly(result);
  } catch (...) {
    if (cancel) {
      Detach(std::move(cancel)).wait_for(kCancelTimeout);
      result.wait_for(kCancelTimeout);
    }
    throw;
  }
  return result.get();
}

}  // namespace calve::db
