#pragma once

#include <gtest/gtest.h>

#include <atomic>
#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <random>
#include <string>

#include "catalog/open.h"
#include "input/json/append.h"

namespace calve::test {

// A clock that only sleeping moves, and seeded randomness.
class FakeRuntime : public Runtime {
 public:
  int64_t NowMs() override { return now_ms; }
  int64_t SteadyMs() override { return now_ms; }
  void SleepMs(int64_t duration) override { now_ms += duration; }
  uint64_t Random() override;
  void Warn(std::string_view message) override;

  std::atomic<int64_t> now_ms = 1'800'000'000'000;
  Strings warnings;

 private:
  std::mutex mutex_;
  std::mt19937_64 random_{7};
};

// Called before each storage call takes effect, and again after. It may throw.
using StorageHook =
    std::function<void(std::string_view call, const std::string& location, bool done)>;

// A catalog in a directory of its own, and a second handle on it whose storage has a hook.
class Warehouse {
 public:
  explicit Warehouse(const std::string& type = "filesystem");
  Warehouse(const Warehouse&) = delete;
  Warehouse& operator=(const Warehouse&) = delete;
  ~Warehouse();

  input::AppendResult Append(const std::string& json,
                             const input::AppendOptions& options = {}) const;
  input::AppendResult AppendHooked(const std::string& json,
                                   const input::AppendOptions& options = {}) const;
  Table Load() const { return catalog->LoadTable(name); }
  // Each row's values as text between commas, sorted.
  Strings Rows() const;
  // The paths of all files whose names end so.
  Strings Files(std::string_view ending) const;

  const TableName name{.space = {"plant"}, .name = "readings"};
  const std::shared_ptr<FakeRuntime> runtime = std::make_shared<FakeRuntime>();
  std::filesystem::path directory;
  StorageHook hook;
  std::shared_ptr<Catalog> catalog;
  std::shared_ptr<Catalog> hooked;
};

// The error that `action` throws. The test fails if there is none.
Error ErrorOf(const std::function<void()>& action);

}  // namespace calve::test
