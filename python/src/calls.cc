#include "calls.h"

#include <atomic>
#include <chrono>
#include <exception>
#include <mutex>
#include <utility>

#include "base/fail.h"
#include "base/threads/interrupt.h"

namespace calve::python {
namespace {

using Clock = std::chrono::steady_clock;

std::atomic<unsigned long> main_thread = 0;
std::atomic<int64_t> progress = 0;
// A bare handle, since a static object would be released after the interpreter's end.
nb::handle progress_watcher;

// Paths and other engines' messages need not be UTF-8.
nb::object Decode(std::string_view text) {
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace"));
}

// Queues warnings until a thread that holds the GIL can log them.
class LoggingRuntime : public SystemRuntime {
 public:
  void Warn(std::string_view message) override {
    const std::scoped_lock lock(mutex_);
    warnings_.emplace_back(message);
  }

  void Log() {
    for (const std::string& warning : Take()) {
      nb::module_::import_("logging").attr("getLogger")("calve").attr("warning")(Decode(warning));
    }
  }

 private:
  Strings Take() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(warnings_, {});
  }

  std::mutex mutex_;
  Strings warnings_;
};

const std::shared_ptr<LoggingRuntime>& TheRuntime() {
  static const auto kRuntime = std::make_shared<LoggingRuntime>();
  return kRuntime;
}

// Runs Python's signal handlers, and returns any exception that one raised. Only the main thread
// may call this.
std::exception_ptr PollSignals() {
  static Clock::time_point due;
  if (Clock::now() < due) return nullptr;
  const nb::gil_scoped_acquire gil;
  due = Clock::now() + kInterruptInterval;
  try {
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    TheRuntime()->Log();
    if (progress_watcher) progress_watcher(progress.load());
    return nullptr;
  } catch (const nb::python_error&) {
    return std::current_exception();
  }
}

void Translate(const std::exception_ptr& thrown, void*) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object exception = nb::module_::import_("calve.exceptions")
                                     .attr("_from_core")(Decode(NameOf(error.kind())),
                                                         Decode(error.what()), error.retryable());
    PyErr_SetObject(exception.type().ptr(), exception.ptr());
  }
}

}  // namespace

void SetUpCalls() {
  main_thread = nb::cast<unsigned long>(
      nb::module_::import_("threading").attr("main_thread")().attr("ident"));
  nb::register_exception_translator(Translate);
}

const Environment& PythonEnvironment() {
  static const Environment kEnvironment = storage::SystemEnvironment(TheRuntime());
  return kEnvironment;
}

void CountProgress(int64_t done) { progress += done; }

void WatchProgress(nb::object watcher) {
  progress = 0;
  std::exchange(progress_watcher, watcher.is_none() ? nb::handle() : watcher.release()).dec_ref();
}

void RunReleased(const std::function<void()>& work) {
#ifdef Py_LIMITED_API
  // From Python 3.12, a thread has a current state only while it holds the GIL.
  const bool holds_gil = PyThreadState_GetDict() != nullptr;
#else
  const bool holds_gil = PyGILState_Check() != 0;
#endif
  const bool gets_signals = PyThread_get_thread_ident() == main_thread;
  std::exception_ptr raised;
  std::exception_ptr failure;
  try {
    std::optional<nb::gil_scoped_release> released;
    if (holds_gil) released.emplace();
    // The core handles only its own errors, so the handler's exception is rethrown afterwards.
    const InterruptScope scope([&] {
      if (gets_signals && !raised) raised = PollSignals();
      if (raised) throw Error(kInterrupted, "interrupted");
    });
    work();
  } catch (const std::exception&) {
    failure = std::current_exception();
  }
  if (holds_gil) TheRuntime()->Log();
  if (raised || failure) std::rethrow_exception(raised ? raised : failure);
}

}  // namespace calve::python
