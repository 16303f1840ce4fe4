#include "ingest/spool/spool_directory.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/fail.h"
#include "storage/location.h"

namespace calve::ingest {
namespace {

constexpr int kVersion = 2;

std::shared_ptr<Storage> Disk() {
  return storage::MakeLocalStorage(std::make_shared<SystemRuntime>());
}

void WriteFormat(const std::string& spool, const std::string& id) {
  WriteWhole(storage::Child(spool, "format"), Format("calve-spool {} {}\n", kVersion, id));
}

}  // namespace

SpoolDirectory::SpoolDirectory(const std::string& path, std::optional<File> lock)
    : path_(storage::Absolute(path)), lock_(std::move(lock)) {
  const std::string file = storage::Child(path_, "format");
  const Strings words = Split(Trim(File::ForReading(file).ReadRest()), ' ');
  if (words.size() < 3 || words[0] != "calve-spool")
    Fail(kCorrupt, "{} is damaged, or not calve's", file);
  const int version = ParseNumber<int>(words[1]).value_or(0);
  if (version < 1 || version > kVersion)
    Fail(kUnsupported, "the spool {} has format version {}, and needs a newer calve", path_,
         words[1]);
  id_ = words[2];
  is_current_ = version == kVersion;
}

SpoolDirectory SpoolDirectory::Own(const std::string& path, Runtime& runtime) {
  // An existing directory may hold other things, so it is synced but not made private.
  if (!Exists(path)) MakeDirectory(storage::Absolute(path));
  Disk()->MakeDirectory(storage::Absolute(path));
  MakeDirectory(storage::Child(storage::Absolute(path), "routes"));
  File lock(storage::Child(path, "lock"), O_RDWR | O_CREAT, File::kPrivate);
  // An owner that was just killed takes a moment to release the lock.
  for (int tries = 0; !lock.TryLock(); ++tries) {
    if (tries == 20)
      Fail(kInvalid, "the spool {} is in use by another calve ingest", storage::Absolute(path));
    runtime.SleepMs(50);
  }
  lock.Truncate(0);
  if (!Exists(storage::Child(path, "format")))
    WriteFormat(path, Format("{:08x}", runtime.Random() >> 32));
  SpoolDirectory spool(path, std::move(lock));
  spool.Upgrade();
  return spool;
}

// Each record tells its own format, so the old files stay as they are.
void SpoolDirectory::Upgrade() const {
  if (!is_current_) WriteFormat(path_, id_);
}

std::optional<SpoolDirectory> SpoolDirectory::OpenUnlocked(const std::string& path) {
  if (Exists(path) && access(path.c_str(), X_OK) != 0) FailWithErrno("enter", path);
  if (!Exists(storage::Child(path, "format"))) return std::nullopt;
  return SpoolDirectory(path, std::nullopt);
}

void SpoolDirectory::NoteOwner(const std::string& url) const {
  lock_.value().WriteAt(0, url + "\n");
}

std::optional<std::string> SpoolDirectory::FindOwner() const {
  const File lock = File::ForReading(storage::Child(path_, "lock"));
  if (lock.TryLock()) return std::nullopt;
  return Split(lock.ReadRest(), '\n')[0];
}

Strings SpoolDirectory::Routes() const {
  Strings names;
  for (const storage::DirectoryEntry& entry : EntriesIn(storage::Child(path_, "routes"), ""))
    names.push_back(entry.name);
  return names;
}

std::string SpoolDirectory::DirectoryOf(const std::string& route) const {
  return storage::Child(storage::Child(path_, "routes"), route);
}

std::string FileNameOf(BatchId batch) {
  return Format("{:012}-{:020}.batch", batch.number, batch.epoch);
}

std::vector<BatchId> BatchesIn(const std::string& route_directory) {
  std::vector<BatchId> batches;
  for (const storage::DirectoryEntry& file : EntriesIn(route_directory, ".batch")) {
    const auto numbers = NumbersIn(file.name);
    batches.push_back({.number = numbers[0], .epoch = numbers[1]});
    if (FileNameOf(batches.back()) != file.name)
      Fail(kCorrupt, "{} does not have the name of a batch; move it out of the spool",
           storage::Child(route_directory, file.name));
  }
  return batches;
}

std::array<uint64_t, 3> NumbersIn(const std::string& name) {
  const Strings parts = Split(Split(name, '.')[0], '-');
  std::array<uint64_t, 3> numbers{};
  for (size_t i = 0; i < std::min(parts.size(), numbers.size()); ++i)
    numbers[i] = ParseNumber<uint64_t>(parts[i]).value_or(0);
  return numbers;
}

bool Exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

std::string ContentsOf(const std::string& path) {
  return Exists(path) ? File::ForReading(path).ReadRest() : "";
}

Strings LinesOf(const std::string& path) {
  Strings lines = Split(ContentsOf(path), '\n');
  std::erase(lines, "");
  return lines;
}

std::vector<storage::DirectoryEntry> EntriesIn(const std::string& directory,
                                               std::string_view ending) {
  std::vector<storage::DirectoryEntry> entries = Disk()->List(directory, "");
  std::erase_if(entries, [&](const auto& entry) { return !entry.name.ends_with(ending); });
  std::ranges::sort(entries, {}, &storage::DirectoryEntry::name);
  return entries;
}

// Syncs an existing directory too, because its creator may have died before doing so.
void MakeDirectory(const std::string& path) {
  Disk()->MakeDirectory(path);
  KeepPrivate(path);
}

void SyncDirectory(const std::string& path) { File(path, O_RDONLY).Sync(); }

void WriteWhole(const std::string& path, std::string_view bytes) {
  const std::string draft = path + ".tmp";
  try {
    const File file(draft, O_WRONLY | O_CREAT | O_TRUNC, File::kPrivate);
    file.Write(bytes);
    file.Sync();
    if (rename(draft.c_str(), path.c_str()) != 0) FailWithErrno("create", path);
  } catch (const Error&) {
    unlink(draft.c_str());
    throw;
  }
  SyncDirectory(storage::Parent(path));
}

void RemoveFile(const std::string& path) {
  if (unlink(path.c_str()) != 0 && errno != ENOENT) FailWithErrno("delete", path);
  SyncDirectory(storage::Parent(path));
}

}  // namespace calve::ingest
