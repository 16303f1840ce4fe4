#pragma once

#include <array>
#include <deque>
#include <unordered_map>

#include "base/file.h"
#include "ingest/spool/records.h"

namespace calve::ingest {

// The last Idempotency-Keys of a route. Until its batch is delivered a key is safe in there, so
// this file, a ring of slots, needs to be saved only then.
class RecentKeys {
 public:
  static constexpr int64_t kWindow = 500'000;
  static constexpr size_t kTagBytes = 12;

  struct Slot {
    std::array<char, kTagBytes> tag;
    uint32_t checksum;
    BatchId batch;
  };

  explicit RecentKeys(const std::string& path);

  const Slot* Find(std::string_view tag) const;
  uint64_t newest_batch() const { return newest_batch_; }

  // Takes the room on disk for so many more, so that a full disk cannot keep a batch from going.
  void Reserve(int64_t count);
  void Add(const Piece& keyed, BatchId batch);
  void Save();

 private:
  File file_;
  std::deque<Slot> slots_;
  std::unordered_map<std::string_view, const Slot*> by_tag_;
  uint64_t newest_batch_ = 0;
  int64_t next_ = 0;
  int64_t unsaved_ = 0;
  int64_t reserved_ = 0;
};

}  // namespace calve::ingest
