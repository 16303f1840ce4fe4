#pragma once

#include "base/threads/threads.h"
#include "maintain/compaction.h"
#include "maintain/expiry.h"

namespace calve::maintain {

struct UpkeepOptions {
  std::shared_ptr<Runtime> runtime;
  std::function<std::shared_ptr<Catalog>()> catalog;
  // The table that the writer means by an id.
  std::function<TableName(const std::string& id)> name_of;
  // If set, finds a second table that is kept up with that one.
  std::function<std::optional<Table>(Catalog&, const TableName&)> find_companion;

  // The property that marks a table as a service's, and the summary entry of this writer's
  // snapshots.
  std::string creator_property;
  std::pair<std::string, std::string> snapshot_mark;

  bool compacts = true;
  bool is_mirror = false;  // See CompactionOptions.
  // Whether the writer's own snapshots expire when `expiry` is not set.
  bool expires_own = true;
  std::optional<Retention> expiry;
};

// Compacts the tables that a steady writer commits to, and expires their snapshots, beside its
// commits. By default it expires only the writer's own snapshots, and only in a service's tables.
class Upkeep {
 public:
  explicit Upkeep(UpkeepOptions options) : options_(std::move(options)) {}

  // Does at once what a writer's first commit to the table would start.
  void RunNow(const std::string& id);
  // `is_behind` says that more batches wait, in which case upkeep runs less often.
  void NoteCommit(const std::string& id, bool is_behind);
  // Called before each delivery. After a conflict, upkeep briefly holds deliveries back to commit.
  void WaitWhileHeld();
  // Waits until no upkeep is due.
  void Wait() { worker_.Wait(); }
  // Returns an error message if upkeep keeps failing for some table, and otherwise "".
  std::string failure() const;

 private:
  struct TableState {
    int64_t commits = 0;
    bool has_changed = false;
    bool is_behind = false;
    std::optional<int64_t> maintained_ms;

    int failures = 0;  // Since the last success.
    int64_t failing_since_ms = 0;
    int64_t retry_ms = 0;
    std::string lasting_failure;
  };

  bool IsDue(const TableState& state) const;
  void Run();
  void Attempt(const std::string& id, TableState& state, std::unique_lock<std::mutex>& lock);
  void Maintain(const std::string& id, int fewest_files);
  void Maintain(Catalog& catalog, Table table, int fewest_files);
  void HoldDeliveries(bool holds);

  const UpkeepOptions options_;
  mutable std::mutex mutex_;
  std::condition_variable hold_ended_;
  bool holds_deliveries_ = false;
  std::map<std::string, TableState> tables_;
  OnDemand worker_{[this] { Run(); }};
};

}  // namespace calve::maintain
