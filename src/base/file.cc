#include "base/file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <utility>

#include "base/bytes.h"
#include "base/fail.h"
#include "base/properties.h"
#include "base/threads/interrupt.h"

namespace calve::inline base {
namespace {

// Repeats a system call that may move only some of the bytes. `call` gets the count moved so far.
template <class Call>
size_t Transfer(std::string_view action, const std::string& path, size_t size, const Call& call) {
  size_t done = 0;
  while (done < size) {
    const ssize_t count = call(done);
    if (count == 0) break;
    if (count > 0) {
      done += count;
    } else if (errno == EINTR) {
      CheckInterrupt();
    } else {
      FailWithErrno(action, path);
    }
  }
  return done;
}

struct stat StatusOf(int descriptor, const std::string& path) {
  struct stat status{};
  if (fstat(descriptor, &status) != 0) FailWithErrno("read", path);
  return status;
}

}  // namespace

File::File(std::string path, int flags, int mode)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), flags | O_CLOEXEC, mode)) {
  if (descriptor_ < 0) FailWithErrno((flags & O_CREAT) != 0 ? "create" : "open", path_);
}

std::string File::TemporaryDirectory() {
  const std::string setting = GetVariable("TMPDIR");
  return setting.empty() ? "/tmp" : setting;
}

File File::Temporary() {
  const std::string directory = TemporaryDirectory();
  std::string path = directory + "/calve-XXXXXX";
  const std::string description = Format("a temporary file in {} (set by TMPDIR)", directory);
  const int descriptor = mkostemp(path.data(), O_CLOEXEC);
  if (descriptor < 0) FailWithErrno("create", description);
  unlink(path.c_str());
  return {descriptor, description};
}

File File::ForReading(const std::string& path) {
  return path == "-" ? File(dup(STDIN_FILENO), "standard input") : File(path, O_RDONLY);
}

File File::ForWriting(const std::string& path) {
  return path == "-" ? File(dup(STDOUT_FILENO), "standard output")
                     : File(path, O_WRONLY | O_CREAT | O_TRUNC);
}

File::File(File&& other) noexcept
    : path_(std::move(other.path_)), descriptor_(std::exchange(other.descriptor_, -1)) {}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

std::string File::ProcPath() const { return Format("/proc/self/fd/{}", descriptor_); }

bool File::IsRegular() const { return S_ISREG(StatusOf(descriptor_, path_).st_mode); }

int64_t File::Size() const { return StatusOf(descriptor_, path_).st_size; }

size_t File::Read(std::span<char> out) const {
  return Transfer("read", path_, out.size(), [&](size_t done) {
    return read(descriptor_, out.data() + done, out.size() - done);
  });
}

size_t File::ReadAt(int64_t offset, std::span<char> out) const {
  return Transfer("read", path_, out.size(), [&](size_t done) {
    return pread(descriptor_, out.data() + done, out.size() - done,
                 offset + static_cast<off_t>(done));
  });
}

std::string File::ReadRest(size_t most_bytes) const {
  std::string bytes;
  size_t size = 0;
  while (size == bytes.size() && size < most_bytes) {
    bytes.resize(std::min(most_bytes, std::max<size_t>(Size() + 1, size * 2)));
    size += Read(std::span(bytes).subspan(size));
  }
  bytes.resize(size);
  return bytes;
}

File File::CopyRestToTemporary(std::string_view head) const {
  File copy = Temporary();
  copy.Write(head);
  std::string block(kMiB, 0);
  while (const size_t size = Read(block)) {
    CheckInterrupt();
    copy.Write({block.data(), size});
  }
  return copy;
}

void File::Write(std::string_view bytes) const {
  Transfer("write", path_, bytes.size(), [&](size_t done) {
    return write(descriptor_, bytes.data() + done, bytes.size() - done);
  });
}

void File::WriteAt(int64_t offset, std::string_view bytes) const {
  Transfer("write", path_, bytes.size(), [&](size_t done) {
    return pwrite(descriptor_, bytes.data() + done, bytes.size() - done,
                  offset + static_cast<off_t>(done));
  });
}

void File::StartWriteBack() const { sync_file_range(descriptor_, 0, 0, SYNC_FILE_RANGE_WRITE); }

void File::Truncate(int64_t size) const {
  if (ftruncate(descriptor_, size) != 0) FailWithErrno("shorten", path_);
}

void File::Allocate(int64_t size) const {
  errno = posix_fallocate(descriptor_, 0, size);
  if (errno != 0) FailWithErrno("extend", path_);
}

bool File::TryLock() const {
  const bool is_locked = flock(descriptor_, LOCK_EX | LOCK_NB) == 0;
  if (!is_locked && errno != EWOULDBLOCK) FailWithErrno("lock", path_);
  return is_locked;
}

void File::Lock() const {
  if (flock(descriptor_, LOCK_EX) != 0) FailWithErrno("lock", path_);
}

void File::Sync() const {
  // EINVAL: some network file systems cannot sync a directory, and need not.
  if (fsync(descriptor_) != 0 && (errno != EINVAL || IsRegular())) FailWithErrno("sync", path_);
}

void KeepPrivate(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) == 0 && (status.st_mode & S_IRWXO) != 0)
    chmod(path.c_str(), status.st_mode & S_IRWXU);
}

std::string ReadTextFile(const std::string& path, int most_mib) {
  const File file = File::ForReading(path);
  std::string text = file.ReadRest((most_mib * kMiB) + 1);
  if (std::ssize(text) > most_mib * kMiB)
    Fail(kInvalid, "{} is larger than the {} MiB that it may have", file.path(), most_mib);
  return text;
}

}  // namespace calve::inline base
