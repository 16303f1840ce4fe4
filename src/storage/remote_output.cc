#include "storage/remote_output.h"

#include <deque>

#include "base/fail.h"
#include "base/file.h"
#include "base/interrupt.h"

namespace calve {
namespace {

// The bytes of the part that is being filled.
class PartBuffer {
 public:
  explicit PartBuffer(UploadMemory& memory) : memory_(memory) {}
  PartBuffer(const PartBuffer&) = delete;
  PartBuffer& operator=(const PartBuffer&) = delete;
  ~PartBuffer() { memory_.waiting_bytes -= std::ssize(held_); }

  int64_t size() const { return spilled_bytes_ + std::ssize(held_); }

  void Append(std::string_view bytes) {
    held_ += bytes;
    const int64_t waiting = memory_.waiting_bytes += std::ssize(bytes);
    if (waiting <= UploadMemory::kMostWaitingBytes) return;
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
    memory_.waiting_bytes -= std::ssize(held_);
    return std::exchange(held_, {});
  }

  UploadMemory& memory_;
  std::optional<File> spill_;
  int64_t spilled_bytes_ = 0;
  std::string held_;  // Follows what is spilled.
};

class RemoteOutput : public OutputFile {
 public:
  RemoteOutput(std::shared_ptr<ObjectStore> store, std::string location,
               std::shared_ptr<UploadMemory> memory)
      : store_(std::move(store)),
        location_(std::move(location)),
        memory_(std::move(memory)),
        buffer_(*memory_) {}
  RemoteOutput(const RemoteOutput&) = delete;
  RemoteOutput& operator=(const RemoteOutput&) = delete;

  ~RemoteOutput() override {
    const bool may_exist = closing_.has_value();
    closing_.reset();
    while (!sending_.empty()) sending_.pop_back();
    if (closed_) return;
    if (upload_ && TryToCleanUp([&] { upload_->Abort(); }) == kTimeout) return;
    if (may_exist) TryToCleanUp([&] { store_->Delete(location_); });
  }

  // A full part stays until more follows, as only the last may be short, and none empty.
  void Write(std::string_view bytes) override {
    while (!bytes.empty()) {
      if (buffer_.size() == PartBytes()) SendPart(false);
      const std::string_view some = bytes.substr(0, PartBytes() - buffer_.size());
      buffer_.Append(some);
      bytes.remove_prefix(some.size());
    }
  }

  void StartClosing() override {
    if (closing_) return;
    if (!upload_) {
      const Budget::Share share = memory_->being_sent.Take(buffer_.size());
      closing_.emplace([this, share, bytes = buffer_.Take()] { store_->Put(location_, bytes); });
      return;
    }
    SendPart(true);
    closing_.emplace([this] {
      for (const auto& part : sending_) part->Wait();
      upload_->Complete(parts_, offset_);
    });
  }

  void Close() override {
    StartClosing();
    if (closing_) closing_->Wait();
    closed_ = true;
  }

 private:
  // Parts grow in a huge file, as S3 takes no more than 10,000.
  int64_t PartBytes() const { return memory_->part_bytes << std::max(0, (parts_ / 1000) - 3); }

  void SendPart(bool is_last) {
    if (!upload_) upload_ = store_->StartUpload(location_);
    for (; !sending_.empty() && sending_.front()->done(); sending_.pop_front())
      sending_.front()->Wait();
    const Budget::Share share = memory_->being_sent.Take(buffer_.size());
    const Upload::Part place{.number = parts_++, .offset = offset_, .is_last = is_last};
    offset_ += buffer_.size();
    const auto before = upload_->InOrder() && !sending_.empty() ? sending_.back() : nullptr;
    sending_.push_back(
        std::make_shared<Background>([this, share, place, before, bytes = buffer_.Take()] {
          if (before) before->Wait();
          upload_->Send({place.number, place.offset, bytes, place.is_last});
        }));
  }

  std::shared_ptr<ObjectStore> store_;
  std::string location_;
  std::shared_ptr<UploadMemory> memory_;
  PartBuffer buffer_;
  std::unique_ptr<Upload> upload_;
  int parts_ = 0;
  int64_t offset_ = 0;
  std::deque<std::shared_ptr<Background>> sending_;
  std::optional<Background> closing_;
  bool closed_ = false;
};

}  // namespace

std::unique_ptr<OutputFile> CreateRemoteOutput(std::shared_ptr<ObjectStore> store,
                                               std::string location,
                                               std::shared_ptr<UploadMemory> memory) {
  return std::make_unique<RemoteOutput>(std::move(store), std::move(location), std::move(memory));
}

}  // namespace calve
