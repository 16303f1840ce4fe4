// The threads, locks and clocks of the standard library, on the scheduler. The linker binds calve's
// own calls to these, and exports none of them, so shared libraries keep the real ones.

#include <pthread.h>

#include <cerrno>
#include <chrono>
#include <condition_variable>
#include <future>
#include <mutex>
#include <thread>

#include "scheduler.h"

using calve::sim::Await;
using calve::sim::NowUs;
using calve::sim::Signal;

extern "C" {

int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  while (mutex->__data.__lock != 0) Await(mutex);
  mutex->__data.__lock = 1;
  return 0;
}

int pthread_mutex_unlock(pthread_mutex_t* mutex) noexcept {
  mutex->__data.__lock = 0;
  Signal(mutex);
  return 0;
}

int pthread_cond_timedwait(pthread_cond_t* condition, pthread_mutex_t* mutex,
                           const timespec* until) {
  const int64_t until_us = (until->tv_sec * 1'000'000) + ((until->tv_nsec + 999) / 1000);
  pthread_mutex_unlock(mutex);
  Await(condition, until_us);
  pthread_mutex_lock(mutex);
  return NowUs() < until_us ? 0 : ETIMEDOUT;
}

}  // extern "C"

void std::condition_variable::wait(unique_lock<mutex>& lock) {
  lock.unlock();
  Await(native_handle());
  lock.lock();
}

void std::condition_variable::notify_one() noexcept { Signal(native_handle()); }

void std::condition_variable::notify_all() noexcept { Signal(native_handle()); }

void std::thread::_M_start_thread(_State_ptr state, void (*)()) {
  _M_id = id(calve::sim::StartThread([own = shared_ptr(std::move(state))] { own->_M_run(); }));
}

void std::thread::join() {
  calve::sim::JoinThread(native_handle());
  detach();
}

void std::thread::detach() { _M_id = id(); }

// Futures wait with these three.
bool std::__atomic_futex_unsigned_base::_M_futex_wait_until(unsigned* word, unsigned value,
                                                            bool has_timeout, chrono::seconds whole,
                                                            chrono::nanoseconds rest) {
  const int64_t until_us =
      has_timeout ? chrono::ceil<chrono::microseconds>(whole + rest).count() : calve::sim::kForever;
  if (*word == value) Await(word, until_us);
  return NowUs() < until_us;
}

bool std::__atomic_futex_unsigned_base::_M_futex_wait_until_steady(unsigned* word, unsigned value,
                                                                   bool has_timeout,
                                                                   chrono::seconds whole,
                                                                   chrono::nanoseconds rest) {
  return _M_futex_wait_until(word, value, has_timeout, whole, rest);
}

void std::__atomic_futex_unsigned_base::_M_futex_notify_all(unsigned* word) { Signal(word); }

std::chrono::steady_clock::time_point std::chrono::steady_clock::now() noexcept {
  return time_point(microseconds(NowUs()));
}

std::chrono::system_clock::time_point std::chrono::system_clock::now() noexcept {
  return time_point(microseconds(NowUs()));
}
