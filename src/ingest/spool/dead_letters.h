#pragma once

#include <mutex>

#include "base/file.h"
#include "base/runtime.h"
#include "calve/error.h"
#include "ingest/spool/records.h"

namespace calve::ingest {

struct LetterId {
  uint64_t number = 0;  // Of the batch that it came from.
  uint64_t part = 0;    // From 1. The batch itself is 0.
  uint64_t parent = 0;  // The part that it was set aside from.

  auto operator<=>(const LetterId&) const = default;
};

// Messages that are written together, under one key: a batch, or what was set aside of one.
struct Parcel {
  LetterId id;
  BatchId key;
  Pieces pieces;
  // Of a letter.
  int64_t set_aside_ms = 0;
  std::string reason;
};

// What a route could not write. A letter is stored before the rest of its parent is committed, but
// counts only once the parent is gone, so no crash or replay can let a message land with both.
class DeadLetters {
 public:
  DeadLetters(std::string route_directory, Runtime& runtime);

  // Those that count, or all of them, oldest first.
  std::vector<LetterId> List() const;
  std::vector<LetterId> All() const;
  // A moment out of date, as other processes delete letters.
  int64_t Bytes() const;

  Parcel Read(const LetterId& id) const;
  // Why this message of that batch is in no table, if it is or was in a letter.
  std::optional<std::string> FateOf(uint64_t batch, const std::string& tag) const;

  // Sets some room on the disk aside, if it can. On a full one, a batch could else neither lose its
  // bad messages nor go.
  void Reserve() const;
  LetterId Add(const LetterId& parent, BatchId key, Pieces pieces, const std::string& reason);
  // Before anything is built on a letter that another attempt or process may have left unsynced.
  void Sync() const;
  // For one that has been replayed, and for one that never will be.
  void Remove(const LetterId& id);
  void Drop(const LetterId& id);
  // Waits for other processes that replay or drop letters, and keeps them out while it lives.
  File Lock() const;

 private:
  std::string PathOf(const LetterId& id) const;
  std::string TombstoneOf(uint64_t batch) const;

  const std::string route_directory_;
  const std::string directory_;
  Runtime& runtime_;

  mutable std::mutex mutex_;
  mutable int64_t bytes_ = 0;
  mutable std::optional<int64_t> measured_ms_;
};

}  // namespace calve::ingest
