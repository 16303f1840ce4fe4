#pragma once

#include "base/threads/threads.h"
#include "ingest/delivery.h"

namespace calve::ingest {

// Returns the properties that mark the tables and snapshots that a route creates.
input::Provenance ProvenanceOf(const std::string& route);

// Compacts the tables that a route writes to, and expires their snapshots, beside its commits. By
// default it expires only the route's own snapshots, and only in tables that a route has created.
class Upkeep {
 public:
  explicit Upkeep(Destination& destination) : destination_(destination) {}

  // `is_behind` says that more batches wait, in which case upkeep runs less often.
  void NoteCommit(const std::string& fragment_table, bool is_behind);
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
  void Attempt(const std::string& fragment_table, TableState& state,
               std::unique_lock<std::mutex>& lock);
  void Maintain(Catalog& catalog, Table table, int fewest_files);
  void HoldDeliveries(bool holds);

  Destination& destination_;
  mutable std::mutex mutex_;
  std::condition_variable hold_ended_;
  bool holds_deliveries_ = false;
  std::map<std::string, TableState> tables_;
  OnDemand worker_{[this] { Run(); }};
};

}  // namespace calve::ingest
