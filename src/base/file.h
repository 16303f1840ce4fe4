#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace calve::inline base {

// An open local file. Every failure throws an Error that names the path.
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
  // A path by which this process can open the file again, even if the file has no name.
  std::string ProcPath() const;
  bool IsRegular() const;
  int64_t Size() const;

  // Both return fewer bytes than asked for only at the end of the file.
  size_t Read(std::span<char> out) const;
  size_t ReadAt(int64_t offset, std::span<char> out) const;
  std::string ReadRest(size_t most_bytes = SIZE_MAX) const;
  // Writes `head` and then the unread rest of this file, usually a pipe, to a temporary file.
  File CopyRestToTemporary(std::string_view head = {}) const;

  void Write(std::string_view bytes) const;
  void WriteAt(int64_t offset, std::string_view bytes) const;
  void Truncate(int64_t size) const;
  // Extends the file to at least `size` bytes, and reserves disk space for all of them.
  void Allocate(int64_t size) const;
  // Lets the disk start on what was written, so that Sync has less to wait for.
  void StartWriteBack() const;
  void Sync() const;
  // Waits for an exclusive advisory lock, which lasts until the file is closed.
  void Lock() const;
  bool TryLock() const;

 private:
  File(int descriptor, std::string path) : path_(std::move(path)), descriptor_(descriptor) {}

  std::string path_;
  int descriptor_;
};

// If all users have access to a file or directory, tries to restrict it to its owner. Access for
// the group alone is taken as intended, and stays.
void KeepPrivate(const std::string& path);

// Reads a hand-written file, or standard input for "-". A file above `most_mib` is refused, since
// it was probably named by mistake and may have no end.
std::string ReadTextFile(const std::string& path, int most_mib);

}  // namespace calve::inline base
