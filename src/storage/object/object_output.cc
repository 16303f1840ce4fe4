#include "base/file.h"
#include "base/threads/interrupt.h"
#include "storage/object/object_store.h"

namespace calve::storage {
namespace {

// When a store's unfinished parts together exceed this size, they spill to temporary files.
constexpr int64_t kMostWaitingBytes = 48 * kMiB;

// The bytes of the part that is being filled.
class PartBuffer {
 public:
  explicit PartBuffer(std::atomic<int64_t>& waiting_bytes) : waiting_bytes_(waiting_bytes) {}
  PartBuffer(const PartBuffer&) = delete;
  PartBuffer& operator=(const PartBuffer&) = delete;
  ~PartBuffer() { waiting_bytes_ -= std::ssize(held_); }

  int64_t size() const { return spilled_bytes_ + std::ssize(held_); }

  void Append(std::string_view bytes) {
    held_ += bytes;
    const int64_t waiting = waiting_bytes_ += std::ssize(bytes);
    if (waiting <= kMostWaitingBytes) return;
    if (!spill_) spill_.emplace(File::Temporary());
    spill_->WriteAt(spilled_bytes_, held_);
    spilled_bytes_ += std::ssize(TakeHeld());
  }

  std::string Take() {
    if (!spill_) return TakeHeld();
    std::string bytes(std::exchange(spilled_bytes_, 0), 0);
    if (spill_->ReadAt(0, bytes) != bytes.size())
      Fail(kUnavailable, "a temporary file is cut short");
    spill_.reset();
    return bytes += TakeHeld();
  }

 private:
  std::string TakeHeld() {
    waiting_bytes_ -= std::ssize(held_);
    return std::exchange(held_, {});
  }

  std::atomic<int64_t>& waiting_bytes_;
  std::optional<File> spill_;
  int64_t spilled_bytes_ = 0;
  std::string held_;  // Follows what is spilled.
};

}  // namespace

// Sends a small file in one request, and a large one in parts while it is being written.
class ObjectStore::Output : public OutputFile {
 public:
  Output(std::shared_ptr<ObjectStore> store, std::string location)
      : store_(std::move(store)),
        buffer_(store_->waiting_bytes_),
        upload_{.location = std::move(location)} {}
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;

  ~Output() override {
    const bool may_exist = closing_.has_value();
    closing_.reset();
    while (!sending_.empty()) sending_.pop_back();
    if (closed_) return;
    if (in_parts_ && TryToCleanUp([&] { store_->AbortUpload(upload_); }) == kTimeout) return;
    if (may_exist) TryToCleanUp([&] { store_->Delete(upload_.location); });
  }

  // A full part is sent only once more bytes follow, so that the last part is never empty.
  void Write(std::string_view bytes) override {
    while (!bytes.empty()) {
      if (Room() == 0) SendPart(false);
      const std::string_view some = bytes.substr(0, Room());
      buffer_.Append(some);
      bytes.remove_prefix(some.size());
    }
  }

  void StartClosing() override {
    if (closing_) return;
    if (!in_parts_) {
      const Budget::Reservation share = store_->being_sent_.Take(buffer_.size());
      closing_.emplace(
          [this, share, bytes = buffer_.Take()] { store_->Put(upload_.location, bytes); });
      return;
    }
    SendPart(true);
    closing_.emplace([this] {
      for (const auto& part : sending_) part->Wait();
      store_->CompleteUpload(upload_);
    });
  }

  void Close() override {
    StartClosing();
    closing_->Wait();
    closed_ = true;
  }

 private:
  int NextNumber() const { return static_cast<int>(upload_.receipts.size()); }
  int64_t Room() const { return store_->PartBytes(NextNumber()) - buffer_.size(); }

  void SendPart(bool is_last) {
    if (!in_parts_) upload_.id = store_->StartUpload(upload_.location);
    in_parts_ = true;
    for (; !sending_.empty() && sending_.front()->done(); sending_.pop_front())
      sending_.front()->Wait();
    const Budget::Reservation share = store_->being_sent_.Take(buffer_.size());
    const Upload::Part part{.number = NextNumber(), .offset = upload_.bytes, .is_last = is_last};
    upload_.bytes += buffer_.size();
    std::string* const receipt = &upload_.receipts.emplace_back();
    const auto before =
        store_->TakesPartsInOrder() && !sending_.empty() ? sending_.back() : nullptr;
    sending_.push_back(
        std::make_shared<Background>([this, share, part, receipt, before, bytes = buffer_.Take()] {
          if (before) before->Wait();
          *receipt = store_->SendPart(upload_, {part.number, part.offset, bytes, part.is_last});
        }));
  }

  std::shared_ptr<ObjectStore> store_;
  PartBuffer buffer_;
  Upload upload_;
  bool in_parts_ = false;
  std::deque<std::shared_ptr<Background>> sending_;
  std::optional<Background> closing_;
  bool closed_ = false;
};

std::unique_ptr<OutputFile> ObjectStore::Create(const std::string& location) {
  return std::make_unique<Output>(shared_from_this(), location);
}

}  // namespace calve::storage
