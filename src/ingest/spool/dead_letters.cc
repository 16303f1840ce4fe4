#include "ingest/spool/dead_letters.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/bytes.h"
#include "base/threads/interrupt.h"
#include "ingest/spool/spool_directory.h"
#include "storage/location.h"

namespace calve::ingest {

DeadLetters::DeadLetters(std::string route_directory, Runtime& runtime, std::string_view folder)
    : route_directory_(std::move(route_directory)),
      directory_(storage::Child(route_directory_, folder)),
      runtime_(runtime) {}

std::string DeadLetters::PathOf(const DeadLetterId& id) const {
  return storage::Child(directory_, Format("{}-{}-{}.letter", id.number, id.part, id.parent));
}

std::vector<DeadLetterId> DeadLetters::All() const {
  std::vector<DeadLetterId> ids;
  for (const storage::DirectoryEntry& file : EntriesIn(directory_, ".letter")) {
    const auto [number, part, parent] = NumbersIn(file.name);
    const DeadLetterId id{number, part, parent};
    if (storage::BaseName(PathOf(id)) == file.name) ids.push_back(id);
  }
  std::ranges::sort(ids);
  return ids;
}

std::vector<DeadLetterId> DeadLetters::List() const {
  // Dead letters are listed before batches, so a parent batch that is not seen is really gone.
  std::vector<DeadLetterId> ids = All();
  std::set<std::pair<uint64_t, uint64_t>> parents;
  for (const BatchId& batch : BatchesIn(route_directory_)) parents.emplace(batch.number, 0);
  for (const DeadLetterId& id : DeadLetters(route_directory_, runtime_, kPendingFolder).All())
    parents.emplace(id.number, 0);
  for (const DeadLetterId& id : ids) parents.emplace(id.number, id.part);
  std::erase_if(ids,
                [&](const DeadLetterId& id) { return parents.contains({id.number, id.parent}); });
  return ids;
}

int64_t DeadLetters::Bytes() const {
  const std::scoped_lock lock(mutex_);
  if (measured_ms_ && runtime_.SteadyMs() - *measured_ms_ < 1000) return bytes_;
  // The size is only an estimate, so the previous value serves if the disk fails.
  TryToCleanUp([&] {
    const std::vector<storage::DirectoryEntry> files = EntriesIn(directory_, ".letter");
    bytes_ = 0;
    for (const storage::DirectoryEntry& file : files) bytes_ += file.bytes;
  });
  measured_ms_ = runtime_.SteadyMs();
  return bytes_;
}

// The first record is a header, with the write key as its tag and the reason as its fault.
MessageSet DeadLetters::Read(const DeadLetterId& id) const {
  MessageSet dead_letter{.id = id, .fragments = ReadRecords(PathOf(id)).fragments};
  if (dead_letter.fragments.empty() || dead_letter.fragments[0].tag.size() != sizeof(BatchId)) {
    dead_letter.reason = Format("{} is damaged, and has lost its write key", PathOf(id));
    for (Fragment& fragment : dead_letter.fragments) {
      fragment.is_damaged = true;
      fragment.fault = dead_letter.reason;
    }
    return dead_letter;
  }
  const Fragment& header = dead_letter.fragments[0];
  dead_letter.key = Load<BatchId>(header.tag.data());
  dead_letter.set_aside_ms = header.arrived_ms;
  dead_letter.reason = header.fault;
  dead_letter.table = header.table;
  dead_letter.fragments.erase(dead_letter.fragments.begin());
  return dead_letter;
}

std::string DeadLetters::TombstoneOf(uint64_t batch) const {
  return storage::Child(directory_, Format("{}.dropped", batch));
}

std::optional<std::string> DeadLetters::FindReason(uint64_t batch, const std::string& tag) const {
  for (const DeadLetterId& id : All()) {
    if (id.number != batch) continue;
    const MessageSet dead_letter = Read(id);
    if (std::ranges::count(dead_letter.fragments, tag, &Fragment::tag) > 0)
      return dead_letter.reason;
  }
  if (ContentsOf(TombstoneOf(batch)).find(tag) != std::string::npos)
    return "an operator has dropped them";
  return std::nullopt;
}

void DeadLetters::Reserve() const {
  TryToCleanUp([&] {
    if (!Exists(directory_)) MakeDirectory(directory_);
    File(storage::Child(directory_, "reserve"), O_WRONLY | O_CREAT, File::kPrivate).Allocate(kMiB);
  });
}

DeadLetterId DeadLetters::Add(const DeadLetterId& parent, BatchId key, Fragments fragments,
                              const std::string& reason, const std::string& table) {
  DeadLetterId id{.number = parent.number, .part = 1, .parent = parent.part};
  for (const DeadLetterId& other : All()) {
    if (other.number == id.number) id.part = std::max(id.part, other.part + 1);
  }
  const std::string name = storage::BaseName(PathOf(id));
  std::string bytes;
  AppendRecord({{.tag = std::string(BytesOf(key)),
                 .arrived_ms = runtime_.NowMs(),
                 .table = table,
                 .fault = reason}},
               name, bytes);
  for (Fragment& fragment : fragments) {
    fragment.origin = fragment.position;
    AppendRecord({std::move(fragment)}, name, bytes);
  }
  MakeDirectory(directory_);
  try {
    WriteWhole(PathOf(id), bytes);
  } catch (const Error& error) {
    if (error.kind() != kNoSpace || std::ssize(bytes) > kMiB) throw;
    RemoveFile(storage::Child(directory_, "reserve"));
    WriteWhole(PathOf(id), bytes);
  }
  const std::scoped_lock lock(mutex_);
  bytes_ += std::ssize(bytes);
  return id;
}

// A rename between directories need not survive a power cut in either.
void DeadLetters::MoveTo(DeadLetters& other, const DeadLetterId& id) {
  MakeDirectory(other.directory_);
  if (link(PathOf(id).c_str(), other.PathOf(id).c_str()) != 0 && errno != EEXIST)
    FailWithErrno("link", other.PathOf(id));
  SyncDirectory(other.directory_);
  Remove(id);
}

void DeadLetters::Sync() const {
  MakeDirectory(directory_);
  SyncDirectory(directory_);
  if (const std::string pending = storage::Child(route_directory_, kPendingFolder); Exists(pending))
    SyncDirectory(pending);
}

void DeadLetters::Remove(const DeadLetterId& id) { RemoveFile(PathOf(id)); }

// A tombstone keeps the Idempotency-Keys, so that a repeat is not told that its rows were written.
void DeadLetters::Drop(const DeadLetterId& id) {
  std::string tags;
  for (const Fragment& fragment : Read(id).fragments) tags += fragment.is_key ? fragment.tag : "";
  // The tombstone is optional, because a drop has to work on a full disk.
  TryToCleanUp([&] {
    if (tags.empty()) return;
    const File tombstone(TombstoneOf(id.number), O_WRONLY | O_CREAT | O_APPEND, File::kPrivate);
    tombstone.Write(tags);
    tombstone.Sync();
    SyncDirectory(directory_);
  });
  Remove(id);
}

File DeadLetters::Lock() const {
  File directory(route_directory_, O_RDONLY);
  directory.Lock();
  return directory;
}

std::optional<File> DeadLetters::TryLock() const {
  File directory(route_directory_, O_RDONLY);
  return directory.TryLock() ? std::optional(std::move(directory)) : std::nullopt;
}

}  // namespace calve::ingest
