#pragma once

#include <mutex>

#include "base/file.h"
#include "base/runtime.h"
#include "ingest/spool/records.h"

namespace calve::ingest {

struct DeadLetterId {
  uint64_t number = 0;  // The batch that the messages came from.
  uint64_t part = 0;    // Counts the batch's dead letters from 1. The batch itself is 0.
  uint64_t parent = 0;  // The part that it was set aside from.

  auto operator<=>(const DeadLetterId&) const = default;
};

// Messages that are delivered together, under one write key: a batch or a dead letter.
struct MessageSet {
  DeadLetterId id;  // For a batch, only its number is set.
  BatchId key;      // What the write key and the Progress of its commits are made from.
  Fragments fragments;
  // Only a dead letter has these.
  int64_t set_aside_ms = 0;
  std::string reason;
  std::string table;  // For a pending one, the table whose commit is to skip its records.
};

constexpr std::string_view kPendingFolder = "pending";

// The messages that a route could not write. A dead letter's parent is the batch or dead letter
// that it was set aside from. It is stored before the rest of its parent is committed, but can be
// replayed only once the parent is gone, so that no message is committed through both.
class DeadLetters {
 public:
  DeadLetters(std::string route_directory, Runtime& runtime, std::string_view folder = "dead");

  // List leaves out dead letters whose parent still exists; All does not. The oldest come first.
  std::vector<DeadLetterId> List() const;
  std::vector<DeadLetterId> All() const;
  // Returns the total size. It may be a second out of date, as other processes delete files.
  int64_t Bytes() const;

  MessageSet Read(const DeadLetterId& id) const;
  // Returns why a message was set aside, if it is in a dead letter or was dropped with one.
  std::optional<std::string> FindReason(uint64_t batch, const std::string& tag) const;

  // Tries to reserve disk space. Without it, a batch with bad messages would stick on a full disk.
  void Reserve() const;
  DeadLetterId Add(const DeadLetterId& parent, BatchId key, Fragments fragments,
                   const std::string& reason, const std::string& table = "");
  // Moves a pending letter to the dead letters. It counts as its own parent until it has left.
  void MoveTo(DeadLetters& other, const DeadLetterId& id);
  // Call this before relying on a dead letter that another attempt or process may not have synced.
  void Sync() const;
  // Remove deletes a dead letter that was replayed, and Drop one that never will be.
  void Remove(const DeadLetterId& id);
  void Drop(const DeadLetterId& id);
  // Locks out other processes that replay or drop dead letters, until the File is closed.
  File Lock() const;
  std::optional<File> TryLock() const;

 private:
  std::string PathOf(const DeadLetterId& id) const;
  std::string TombstoneOf(uint64_t batch) const;

  const std::string route_directory_;
  const std::string directory_;
  Runtime& runtime_;

  mutable std::mutex mutex_;
  mutable int64_t bytes_ = 0;
  mutable std::optional<int64_t> measured_ms_;
};

}  // namespace calve::ingest
