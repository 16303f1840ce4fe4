#include "ingest/spool/recent_keys.h"

#include <fcntl.h>

#include <algorithm>

#include "base/bytes.h"

namespace calve::ingest {
namespace {

using Slot = RecentKeys::Slot;
constexpr int64_t kSlotBytes = sizeof(Slot);
static_assert(512 % kSlotBytes == 0, "a crash must not tear a slot");

std::string_view TagOf(const Slot& slot) { return {slot.tag.data(), slot.tag.size()}; }

}  // namespace

RecentKeys::RecentKeys(const std::string& path) : file_(path, O_RDWR | O_CREAT, File::kPrivate) {
  // The keys in the file count as saved, so sync it in case its writer died before doing so.
  file_.Sync();
  const std::string bytes = file_.ReadRest();
  reserved_ = std::min(std::ssize(bytes) / kSlotBytes, kWindow);
  for (int64_t i = 0; i < reserved_; ++i) {
    const Slot& slot = slots_.emplace_back(Load<Slot>(&bytes[i * kSlotBytes]));
    if (slot.batch.number == 0) continue;
    by_tag_[TagOf(slot)] = &slot;
    // The newest batch's keys may wrap around the end of the ring.
    if (slot.batch.number > newest_batch_ || (slot.batch.number == newest_batch_ && i == next_)) {
      newest_batch_ = slot.batch.number;
      next_ = i + 1;
    }
  }
  next_ %= kWindow;
}

const Slot* RecentKeys::Find(std::string_view tag) const {
  const auto found = by_tag_.find(tag);
  return found == by_tag_.end() ? nullptr : found->second;
}

void RecentKeys::Reserve(int64_t count) {
  constexpr int64_t kStep = 1024;
  if (count == 0 || reserved_ >= std::min(next_ + count, kWindow)) return;
  const int64_t wanted = std::min(next_ + count + kStep, kWindow);
  file_.Allocate(wanted * kSlotBytes);
  reserved_ = wanted;
}

void RecentKeys::Add(const Fragment& keyed, BatchId batch) {
  if (by_tag_.contains(keyed.tag)) return;
  if (next_ == std::ssize(slots_)) slots_.emplace_back();
  Slot& slot = slots_[next_];
  by_tag_.erase(TagOf(slot));
  slot = {.checksum = keyed.checksum, .batch = batch};
  keyed.tag.copy(slot.tag.data(), slot.tag.size());
  by_tag_[TagOf(slot)] = &slot;
  next_ = (next_ + 1) % kWindow;
  unsaved_ = std::min(unsaved_ + 1, kWindow);
}

void RecentKeys::Save() {
  if (unsaved_ == 0) return;
  std::string bytes;
  for (int64_t left = unsaved_; left > 0; --left) {
    const int64_t at = (next_ + kWindow - left) % kWindow;
    bytes += BytesOf(slots_[at]);
    if (left > 1 && at + 1 < kWindow) continue;
    file_.WriteAt(((at + 1) * kSlotBytes) - std::ssize(bytes), bytes);
    bytes.clear();
  }
  file_.Sync();
  unsaved_ = 0;
}

}  // namespace calve::ingest
