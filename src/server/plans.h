#pragma once

#include "base/json.h"
#include "base/threads/cache.h"
#include "catalog/pointer/database.h"
#include "server/sweep.h"
#include "table/read/plan.h"

namespace calve::server {

// The scans that clients have asked the server to plan. The state holds what each asks for, and not
// its tasks: a snapshot always plans to the same tasks, so any server can give a page from its
// offset.
class Plans {
 public:
  // A plan in progress, from which the next page comes without planning again.
  struct Cursor {
    std::mutex mutex;
    table::TaskStream tasks;
    std::optional<table::ScanTask> next;
    int64_t offset = 0;  // Of `next`.
  };

  Plans(std::shared_ptr<catalog::Database> state, Runtime& runtime)
      : state_(std::move(state)), runtime_(runtime) {}

  // Returns the plan's id.
  std::string Add(const Json& plan);
  std::optional<Json> Find(const std::string& id);
  void Remove(const std::string& id);
  std::shared_ptr<Cursor> CursorOf(const std::string& id);

 private:
  std::shared_ptr<catalog::Database> state_;
  Runtime& runtime_;
  Sweep sweep_;
  // Each holds a few threads and manifests.
  LruCache<std::shared_ptr<Cursor>> cursors_{16};
};

}  // namespace calve::server
