#pragma once

#include "sync/job.h"
#include "sync/postgres/snapshot.h"

namespace calve::sync::capture {

// A position in the log, as in "16/B374D848".
uint64_t ParsePosition(std::string_view text);
std::string FormatPosition(uint64_t position);

// What calve has in the source for one namespace: a replication slot and a publication.
class Slot {
 public:
  struct State {
    bool exists = false;
    bool is_usable = false;  // The source has not given up its log.
    uint64_t confirmed = 0;
    int64_t held_bytes = 0;
    uint64_t end = 0;  // Of the log.
  };
  // A snapshot, which has the transactions before the position and no other.
  struct Start {
    std::unique_ptr<postgres::Snapshot> snapshot;
    uint64_t position = 0;
  };

  // Connects, and finds the slot's name. It changes nothing.
  explicit Slot(Job& job);

  const std::string& name() const { return name_; }
  const std::string& origin() const { return schema_.origin; }
  State Load() const;
  // Returns the chosen tables. Their stamps cover the publication, and the server's identity.
  std::vector<SourceTable> Tables() const;
  // The same for only the tables with these ids.
  std::vector<SourceTable> Tables(const std::vector<uint32_t>& ids) const;
  std::vector<SourceTable> Tables(postgres::Snapshot& snapshot) const;

  // Fails with the remedy if the server or the user cannot replicate. Call it before Tables.
  void CheckServer();
  // Fails if another process has the slot. The lock ends with this object.
  void Lock() const;
  // Returns a position after all transactions that have been committed so far.
  uint64_t EndOfLog() const;

  // Makes the publication list these mirrors' tables and no other. Those that it cannot add are
  // reported.
  Names Publish(const std::vector<Mirror*>& mirrors) const;
  // Creates the slot, in place of any earlier one.
  Start Create() const;
  // Takes a snapshot through a slot that ends at once.
  Start TakeSnapshot() const;
  // The names of calve's slots in this database that nobody reads.
  Strings IdleSlots() const;
  // Drops the slot and the publication, and returns whether there was either.
  bool Drop() const;

 private:
  Start Create(const std::string& slot) const;
  bool DropSlot() const;
  std::vector<SourceTable> Stamped(std::vector<SourceTable> tables) const;

  Job& job_;
  const std::unique_ptr<db::Postgres> server_;
  const postgres::Ask ask_;
  const postgres::SourceSchema schema_;
  std::string name_;
  std::string server_id_;
};

}  // namespace calve::sync::capture
