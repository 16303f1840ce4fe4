#pragma once

#include "base/threads/threads.h"
#include "ingest/delivery.h"

namespace calve::ingest {

// Compacts the tables that a route writes to, and expires their snapshots, beside its commits.
class Upkeep {
 public:
  explicit Upkeep(Destination& destination) : destination_(destination) {}

  // With `is_behind`, more batches wait, and so come first for a while.
  void NoteCommit(const std::string& piece_table, bool is_behind);
  // Called before each delivery. If the upkeep has lost a race, it waits a while for that to
  // commit.
  void GiveTurn();
  // Until nothing is due.
  void Wait() { worker_.Wait(); }
  // Empty unless it keeps failing for some table.
  std::string failure() const;

 private:
  struct Wear {
    int64_t commits = 0;
    bool has_changed = false;
    bool is_behind = false;
    std::optional<int64_t> maintained_ms;

    // In a row.
    int failures = 0;
    int64_t failing_since_ms = 0;
    int64_t retry_ms = 0;
    std::string lasting_failure;
  };

  bool IsDue(const Wear& wear) const;
  void Run();
  void Attempt(const std::string& piece_table, Wear& wear, std::unique_lock<std::mutex>& lock);
  void Maintain(Catalog& catalog, Table table, int fewest_files);
  void WantTurn(bool wants);

  Destination& destination_;
  mutable std::mutex mutex_;
  std::condition_variable turn_ended_;
  bool wants_turn_ = false;
  std::map<std::string, Wear> tables_;
  OnDemand worker_{[this] { Run(); }};
};

}  // namespace calve::ingest
