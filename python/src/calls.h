#pragma once

#include <nanobind/nanobind.h>

#include <functional>
#include <optional>
#include <type_traits>

#include "storage/storage.h"

// How Python calls the core. These bindings never make the core's own threads wait for the GIL, so
// a thread that holds it may wait for them.
namespace calve::python {

namespace nb = nanobind;

// Must be called once, when the module is imported.
void SetUpCalls();

// Returns the environment for all calls from Python. Its warnings go to the logger "calve".
const Environment& PythonEnvironment();

// Counts rows or files towards the progress that Python shows. Any thread may call it.
void CountProgress(int64_t done);
// Has the main thread call `watcher` with that count now and then, starting from 0. None ends it.
void WatchProgress(nb::object watcher);

// Runs `work` without the GIL, whether or not the caller holds it. On the main thread, signal
// handlers run meanwhile, and what one raises stops the work and is thrown from here.
void RunReleased(const std::function<void()>& work);

template <class Work>
auto Released(const Work& work) {
  using Result = std::invoke_result_t<Work>;
  if constexpr (std::is_void_v<Result>) {
    RunReleased(work);
  } else {
    std::optional<Result> result;
    RunReleased([&] { result.emplace(work()); });
    return std::move(*result);
  }
}

// Wraps a function or method for nanobind, so that all of it runs without the GIL.
template <class Result, class... Args>
auto Releasing(Result (*function)(Args...)) {
  return [function](Args... args) { return Released([&] { return function(args...); }); };
}

template <class Result, class Class, class... Args>
auto Releasing(Result (Class::*method)(Args...)) {
  return [method](Class& self, Args... args) {
    return Released([&] { return (self.*method)(args...); });
  };
}

}  // namespace calve::python
