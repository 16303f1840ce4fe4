#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace calve::inline base {

// An open file of this machine. Every failure throws, naming the path.
class File {
 public:
  static constexpr int kPrivate = 0600;

  // `flags` and `mode` are those of open(2).
  File(std::string path, int flags, int mode = 0666);
  // A file in TMPDIR without a name, so that it vanishes even when the process is killed.
  static File Temporary();
  static std::string TemporaryDirectory();
  // "-" is standard input, or standard output.
  static File ForReading(const std::string& path);
  static File ForWriting(const std::string& path);

  File(File&& other) noexcept;
  File& operator=(File&&) = delete;
  ~File();

  const std::string& path() const { return path_; }
  // A path by which this process can open it again, though it has no name.
  std::string Alias() const;
  bool IsRegular() const;
  int64_t Size() const;

  // Both return fewer bytes than asked for only at the end of the file.
  size_t Read(std::span<char> out) const;
  size_t ReadAt(int64_t offset, std::span<char> out) const;
  std::string ReadRest(size_t most_bytes = SIZE_MAX) const;
  // What is left of a pipe, in a temporary file that starts with `head`.
  File SetRestAside(std::string_view head = {}) const;

  void Write(std::string_view bytes) const;
  void WriteAt(int64_t offset, std::string_view bytes) const;
  void Truncate(int64_t size) const;
  // Makes it at least so long, with room on the disk for all of it.
  void Allocate(int64_t size) const;
  // Lets the disk start on what was written, so that Sync has less to wait for.
  void StartWriteBack() const;
  void Sync() const;
  // Waits for others that have locked the file, and keeps them out until it is closed.
  void Lock() const;
  bool TryLock() const;

 private:
  File(int descriptor, std::string path) : path_(std::move(path)), descriptor_(descriptor) {}

  std::string path_;
  int descriptor_;
};

// Leaves a file or directory that any user may reach to its owner alone, as far as that is allowed.
// One that is shared with a group only was meant to be.
void KeepPrivate(const std::string& path);

// A file that people write, or with "-" standard input. A larger one is refused, as it was named
// by mistake or may have no end.
std::string ReadTextFile(const std::string& path, int most_mib);

}  // namespace calve::inline base
