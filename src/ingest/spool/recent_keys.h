#pragma once

#include <array>
#include <deque>
#include <unordered_map>

#include "base/file.h"
#include "ingest/spool/records.h"

namespace calve::ingest {

// A route's latest Idempotency-Keys, in a file that is a ring of slots. A key is also in its
// batch's file, so the ring needs to be saved only before that file is deleted.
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

  // Allocates disk space for `count` more keys, so that Save cannot fail on a full disk.
  void Reserve(int64_t count);
  void Add(const Fragment& keyed, BatchId batch);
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
