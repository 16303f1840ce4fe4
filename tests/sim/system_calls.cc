// The system calls that calve makes on files, on the simulated disk. They are bound like those in
// threads.cc. One that is missing here reaches the real machine, where it finds nothing.

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "base/compression.h"
#include "storage/location.h"
#include "world.h"

using namespace calve;
using namespace calve::sim;

namespace {

constexpr int kFirstDescriptor = 1'000'000;

Disk& TheDisk() { return World::Current().disk; }
OpenFile& FileOf(int descriptor) { return TheDisk().open_files.at(descriptor); }

int Failure(int code) {
  errno = code;
  return -1;
}

bool Fails(std::string_view call, std::string_view path, bool takes_room = false) {
  const int code = World::Current().Step(call, path, takes_room);
  if (code != 0) errno = code;
  return code != 0;
}

int Insert(std::string_view path, std::shared_ptr<Node> node) {
  const std::shared_ptr<Node> directory = TheDisk().Find(storage::Parent(path));
  if (!directory || !node) return Failure(ENOENT);
  return directory->entries.emplace(storage::BaseName(path), std::move(node)).second
             ? 0
             : Failure(EEXIST);
}

int Open(std::shared_ptr<Node> node, const char* path, int flags) {
  auto& files = TheDisk().open_files;
  const int descriptor = files.empty() ? kFirstDescriptor : files.rbegin()->first + 1;
  files[descriptor] = {std::move(node), path, Self(), (flags & O_APPEND) != 0};
  return descriptor;
}

int Erase(std::string_view path) {
  const std::shared_ptr<Node> node = TheDisk().Find(path);
  if (!node) return Failure(ENOENT);
  if (!node->entries.empty()) return Failure(ENOTEMPTY);
  TheDisk().Find(storage::Parent(path))->entries.erase(storage::BaseName(path));
  return 0;
}

int FillStatus(const std::shared_ptr<Node>& node, struct stat* status) {
  if (!node) return Failure(ENOENT);
  *status = {.st_ino = node->id};
  status->st_mode = node->is_directory ? S_IFDIR : S_IFREG;
  status->st_size = node->Size();
  status->st_mtim = {node->modified_us / 1'000'000, node->modified_us % 1'000'000 * 1000};
  return 0;
}

// A planted fault: to the disk, it is as if the call were not in the code.
bool IsForgotten(const OpenFile& file) {
  const std::string& plant = World::Current().options.plant;
  return (plant == "data-sync" && file.path.ends_with(".parquet")) ||
         (plant == "spool-sync" && file.path.ends_with(".batch")) ||
         (plant == "directory-sync" && file.path.ends_with("/data"));
}

struct Listing {
  int descriptor;
  Strings names;
  dirent entry{};
};

Listing* ListingOf(DIR* stream) { return reinterpret_cast<Listing*>(stream); }

}  // namespace

extern "C" {

int open(const char* path, int flags, ...) {
  if (Fails("open", path, (flags & O_CREAT) != 0 && !TheDisk().Find(path))) return -1;
  if ((flags & O_CREAT) != 0 && Insert(path, TheDisk().NewNode(false)) != 0 &&
      (errno != EEXIST || (flags & O_EXCL) != 0))
    return -1;
  const std::shared_ptr<Node> node = TheDisk().Find(path);
  if (!node) return Failure(ENOENT);
  if ((flags & O_TRUNC) != 0) node->bytes.clear();
  return Open(node, path, flags);
}

// Its caller unlinks it at once, so it needs no name.
int mkostemp(char* path, int) {
  if (Fails("open", path, true)) return -1;
  return Open(TheDisk().NewNode(false), path, 0);
}

int close(int descriptor) {
  if (Node& node = *FileOf(descriptor).node; node.locked_by == descriptor) node.locked_by = -1;
  TheDisk().open_files.erase(descriptor);
  return 0;
}

ssize_t pread(int descriptor, void* out, size_t size, off_t offset) {
  if (Self()->is_dead) return Failure(EIO);
  const Node& node = *FileOf(descriptor).node;
  size = std::min<size_t>(size, std::max<int64_t>(node.Size() - offset, 0));
  std::memset(out, 0, size);
  if (offset < std::ssize(node.bytes)) node.bytes.copy(static_cast<char*>(out), size, offset);
  return static_cast<ssize_t>(size);
}

ssize_t read(int descriptor, void* out, size_t size) {
  const ssize_t count = pread(descriptor, out, size, FileOf(descriptor).offset);
  FileOf(descriptor).offset += std::max<ssize_t>(count, 0);
  return count;
}

ssize_t pwrite(int descriptor, const void* bytes, size_t size, off_t offset) {
  World& world = World::Current();
  Node& node = *FileOf(descriptor).node;
  if (Fails("write", FileOf(descriptor).path, std::cmp_greater(offset + size, node.Size()))) {
    // There may be room for a part.
    size = errno == ENOSPC && world.dice.OneIn(2) ? world.dice.Below(size) : 0;
    if (size == 0) return -1;
  }
  const std::string_view written(static_cast<const char*>(bytes), size);
  world.history_hash += Crc32(written);
  node.bytes.resize(std::max(node.bytes.size(), offset + size));
  node.bytes.replace(offset, size, written);
  node.modified_us = NowUs();
  return static_cast<ssize_t>(size);
}

ssize_t write(int descriptor, const void* bytes, size_t size) {
  OpenFile& file = FileOf(descriptor);
  const ssize_t count =
      pwrite(descriptor, bytes, size, file.appends ? file.node->Size() : file.offset);
  file.offset += std::max<ssize_t>(count, 0);
  return count;
}

int ftruncate(int descriptor, off_t size) noexcept {
  if (Fails("truncate", FileOf(descriptor).path)) return -1;
  FileOf(descriptor).node->bytes.resize(size);
  return 0;
}

int posix_fallocate(int descriptor, off_t offset, off_t size) {
  Node& node = *FileOf(descriptor).node;
  if (Fails("allocate", FileOf(descriptor).path, offset + size > node.Size())) return errno;
  node.allocated = std::max(node.allocated, offset + size);
  return 0;
}

int fsync(int descriptor) {
  const OpenFile& file = FileOf(descriptor);
  if (IsForgotten(file)) return 0;
  if (Fails("fsync", file.path)) return -1;
  file.node->Sync();
  return 0;
}

int sync_file_range(int, off64_t, off64_t, unsigned) { return 0; }

int flock(int descriptor, int operation) noexcept {
  Node& node = *FileOf(descriptor).node;
  while (!Fails("lock", FileOf(descriptor).path)) {
    if (node.locked_by < 0 || FileOf(node.locked_by).owner->is_dead) {
      node.locked_by = descriptor;
      return 0;
    }
    if ((operation & LOCK_NB) != 0) return Failure(EWOULDBLOCK);
    SleepUs(50'000);
  }
  return -1;
}

int mkdir(const char* path, mode_t) noexcept {
  if (Fails("mkdir", path, !TheDisk().Find(path))) return -1;
  return Insert(path, TheDisk().NewNode(true));
}

int link(const char* from, const char* to) noexcept {
  return Fails("link", to, true) ? -1 : Insert(to, TheDisk().Find(from));
}

int rename(const char* from, const char* to) noexcept {
  if (Fails("rename", to)) return -1;
  const std::shared_ptr<Node> node = TheDisk().Find(from);
  if (Erase(from) != 0) return -1;
  Erase(to);
  return Insert(to, node);
}

int unlink(const char* path) noexcept { return Fails("unlink", path) ? -1 : Erase(path); }

int remove(const char* path) noexcept { return unlink(path); }

int access(const char* path, int) noexcept { return TheDisk().Find(path) ? 0 : Failure(ENOENT); }

// In the headers of glibc 2.28, fstat and fstatat are wrappers of these two.
int __fxstat(int, int descriptor, struct stat* status) noexcept {
  return FillStatus(FileOf(descriptor).node, status);
}

int __fxstatat(int, int directory, const char* name, struct stat* status, int) noexcept {
  return FillStatus(TheDisk().Find(storage::Child(FileOf(directory).path, name)), status);
}

int statx(int, const char* path, int, unsigned, struct statx* status) noexcept {
  const std::shared_ptr<Node> node = TheDisk().Find(path);
  if (!node) return Failure(ENOENT);
  *status = {.stx_ino = node->id};
  return 0;
}

DIR* opendir(const char* path) {
  Listing listing{.descriptor = open(path, O_RDONLY)};
  if (listing.descriptor < 0) return nullptr;
  for (const auto& [name, node] : FileOf(listing.descriptor).node->entries)
    listing.names.push_back(name);
  return reinterpret_cast<DIR*>(new Listing(std::move(listing)));
}

dirent* readdir(DIR* stream) {
  auto& [descriptor, names, entry] = *ListingOf(stream);
  if (names.empty()) return nullptr;
  entry.d_name[names.back().copy(entry.d_name, sizeof entry.d_name - 1)] = 0;
  names.pop_back();
  return &entry;
}

int dirfd(DIR* stream) noexcept { return ListingOf(stream)->descriptor; }

int closedir(DIR* stream) { return close(std::unique_ptr<Listing>(ListingOf(stream))->descriptor); }

}  // extern "C"
