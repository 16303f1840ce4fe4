#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <mutex>
#include <set>
#include <utility>

#include "base/bytes.h"
#include "base/file.h"
#include "base/threads/threads.h"
#include "storage/location.h"
#include "storage/storage.h"

namespace calve::storage {
namespace {

std::string PathOf(const std::string& location) {
  if (Contains(location, '\0')) Fail(kInvalid, "a path cannot hold a NUL character");
  // "file://warehouse/x" is how people, and PyIceberg, spell a relative path.
  if (location.starts_with("file://") && !location.starts_with("file://localhost/"))
    return location.substr(7);
  return std::string(PathPart(location));
}

void MakeDirectories(const std::string& path) {
  if (mkdir(path.c_str(), 0777) == 0 || errno == EEXIST) return;
  if (errno == ENOENT && Parent(path) != path) {
    MakeDirectories(Parent(path));
    if (mkdir(path.c_str(), 0777) == 0 || errno == EEXIST) return;
  }
  FailWithErrno("create the directory", path);
}

File CreateFile(const std::string& path) {
  if (access(Parent(path).c_str(), F_OK) != 0) MakeDirectories(Parent(path));
  return {path, O_WRONLY | O_CREAT | O_EXCL};
}

class LocalInput : public InputFile {
 public:
  explicit LocalInput(const std::string& path) : file_(path, O_RDONLY), size_(file_.Size()) {}

  int64_t Size() override { return size_; }

  void ReadAt(int64_t offset, std::span<char> out) override {
    if (offset < 0 || file_.ReadAt(offset, out) != out.size()) Fail(kCorrupt, "it is cut short");
  }

 private:
  File file_;
  int64_t size_;
};

class LocalOutput : public OutputFile {
 public:
  explicit LocalOutput(const std::string& path) : file_(CreateFile(path)) {}
  LocalOutput(const LocalOutput&) = delete;
  LocalOutput& operator=(const LocalOutput&) = delete;

  ~LocalOutput() override {
    if (!kept_) unlink(file_.path().c_str());
  }

  void Write(std::string_view bytes) override {
    file_.Write(bytes);
    unsynced_bytes_ += std::ssize(bytes);
    if (unsynced_bytes_ >= 8 * kMiB) StartSync();
  }

  void StartClosing() override {
    if (unsynced_bytes_ >= kMiB) return StartSync();
    file_.StartWriteBack();
  }

  void Close() override {
    Sync();
    kept_ = true;
  }

  void Sync() const {
    if (syncing_) syncing_->Wait();
    file_.Sync();
  }

  const File& file() const { return file_; }

 private:
  // Writing back only fills the disk's cache, and the last sync would wait for all of it: a fifth
  // of an export's time. The system reports a failure to only one sync, so none may be dropped.
  void StartSync() {
    unsynced_bytes_ = 0;
    if (syncing_ && !syncing_->done()) return file_.StartWriteBack();
    if (syncing_) syncing_->Wait();
    syncing_.emplace([this] { file_.Sync(); });
  }

  File file_;
  std::optional<Background> syncing_;
  int64_t unsynced_bytes_ = 0;
  bool kept_ = false;
};

class LocalStorage : public Storage {
 public:
  explicit LocalStorage(std::shared_ptr<Runtime> runtime) : runtime_(std::move(runtime)) {}

  std::shared_ptr<InputFile> Open(const std::string& location, int64_t) override {
    return std::make_shared<LocalInput>(PathOf(location));
  }

  std::vector<DirectoryEntry> List(const std::string& directory, std::string_view prefix) override {
    const std::string path = PathOf(directory);
    const std::unique_ptr<DIR, int (*)(DIR*)> stream(opendir(path.c_str()), closedir);
    if (!stream && (errno == ENOENT || errno == ENOTDIR)) return {};
    if (!stream) FailWithErrno("list", path);
    std::vector<DirectoryEntry> entries;
    for (const dirent* entry = nullptr;
         errno = 0, entry = readdir(stream.get()), entry != nullptr;) {
      const std::string_view name = entry->d_name;
      if (!name.starts_with(prefix) || name == "." || name == "..") continue;
      struct stat status{};
      if (fstatat(dirfd(stream.get()), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0) {
        if (errno == ENOENT) continue;
        FailWithErrno("list", path);
      }
      const bool is_link = S_ISLNK(status.st_mode);
      if (is_link) fstatat(dirfd(stream.get()), entry->d_name, &status, 0);
      entries.push_back(
          {.name = std::string(name),
           .is_directory = S_ISDIR(status.st_mode),
           .is_link = is_link,
           .bytes = status.st_size,
           .modified_ms = (status.st_mtim.tv_sec * 1000) + (status.st_mtim.tv_nsec / 1'000'000)});
    }
    if (errno != 0) FailWithErrno("list", path);
    return entries;
  }

  std::unique_ptr<OutputFile> Create(const std::string& location) override {
    return std::make_unique<LocalOutput>(PathOf(location));
  }

  // Syncs ancestors too: this writer, or another that has not synced yet, may just have made them.
  void SyncNames(const Strings& locations) override {
    std::set<std::string> directories;
    for (const std::string& location : locations) {
      std::string directory = Parent(PathOf(location));
      while (directories.insert(directory).second && !IsKnownDurable(directory))
        directory = Parent(directory);
    }
    for (const std::string& directory : directories) {
      if (access(directory.c_str(), R_OK | W_OK) == 0) File(directory, O_RDONLY).Sync();
    }
    const std::scoped_lock lock(mutex_);
    if (durable_.size() > kMostRemembered) durable_.clear();
    for (const std::string& directory : directories) durable_.insert(Identity(directory));
  }

  bool PutIfAbsent(const std::string& location, std::string_view bytes) override {
    const std::string path = PathOf(location);
    {
      LocalOutput temporary(TemporaryBeside(path, *runtime_));
      temporary.Write(bytes);
      temporary.Sync();
      const char* temporary_path = temporary.file().path().c_str();
      if (link(temporary_path, path.c_str()) != 0) {
        // NFS repeats a call whose reply was lost, and then finds the link that it made itself.
        const int code = errno;
        std::error_code ignored;
        if (!std::filesystem::equivalent(temporary_path, path, ignored)) {
          errno = code;
          if (code == EEXIST) return false;
          FailWithErrno("create a hard link at", path);
        }
      }
    }
    try {
      SyncNames({location});
    } catch (const Error& error) {
      throw Error(kUnavailable, error.what());
    }
    return true;
  }

  void Replace(const std::string& location, std::string_view bytes) override {
    const std::string path = PathOf(location);
    LocalOutput temporary(TemporaryBeside(path, *runtime_));
    temporary.Write(bytes);
    if (rename(temporary.file().path().c_str(), path.c_str()) != 0) FailWithErrno("replace", path);
  }

  void Delete(const std::string& location) override {
    const std::string path = PathOf(location);
    if (std::remove(path.c_str()) != 0 && errno != ENOENT) FailWithErrno("delete", path);
  }

  void MakeDirectory(const std::string& location) override {
    MakeDirectories(PathOf(location));
    SyncNames({location});
  }

 private:
  static constexpr size_t kMostRemembered = 10'000;

  // Returns a key that distinguishes a directory from a later one with the same path.
  static std::string Identity(const std::string& directory) {
    struct statx status{};
    statx(AT_FDCWD, directory.c_str(), 0, STATX_INO | STATX_BTIME, &status);
    return Format("{} {} {} {}", directory, status.stx_ino, status.stx_btime.tv_sec,
                  status.stx_btime.tv_nsec);
  }

  bool IsKnownDurable(const std::string& directory) {
    const std::string identity = Identity(directory);
    const std::scoped_lock lock(mutex_);
    return durable_.contains(identity);
  }

  std::shared_ptr<Runtime> runtime_;
  std::mutex mutex_;
  std::set<std::string> durable_;  // Directories whose own names have been synced.
};

}  // namespace

std::shared_ptr<Storage> MakeLocalStorage(std::shared_ptr<Runtime> runtime) {
  return std::make_shared<LocalStorage>(std::move(runtime));
}

}  // namespace calve::storage
