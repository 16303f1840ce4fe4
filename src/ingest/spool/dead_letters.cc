#include "ingest/spool/dead_letters.h"

#include <fcntl.h>

#include <algorithm>
#include <set>

#include "base/bytes.h"
#include "base/fail.h"
#include "base/threads/interrupt.h"
#include "ingest/spool/spool_directory.h"
#include "storage/location.h"

namespace calve::ingest {

DeadLetters::DeadLetters(std::string route_directory, Runtime& runtime)
    : route_directory_(std::move(route_directory)),
      directory_(storage::Child(route_directory_, "dead")),
      runtime_(runtime) {}

std::string DeadLetters::PathOf(const LetterId& id) const {
  return storage::Child(directory_, Format("{}-{}-{}.letter", id.number, id.part, id.parent));
}

std::vector<LetterId> DeadLetters::All() const {
  std::vector<LetterId> ids;
  for (const storage::DirectoryEntry& file : EntriesIn(directory_, ".letter")) {
    const auto [number, part, parent] = NumbersIn(file.name);
    const LetterId id{number, part, parent};
    if (storage::BaseName(PathOf(id)) == file.name) ids.push_back(id);
  }
  std::ranges::sort(ids);
  return ids;
}

std::vector<LetterId> DeadLetters::List() const {
  // The letters come first: the batch of one that is listed is then either seen too, or gone.
  std::vector<LetterId> ids = All();
  std::set<std::pair<uint64_t, uint64_t>> parents;
  for (const BatchId& batch : BatchesIn(route_directory_)) parents.emplace(batch.number, 0);
  for (const LetterId& id : ids) parents.emplace(id.number, id.part);
  std::erase_if(ids, [&](const LetterId& id) { return parents.contains({id.number, id.parent}); });
  return ids;
}

int64_t DeadLetters::Bytes() const {
  const std::scoped_lock lock(mutex_);
  if (measured_ms_ && runtime_.SteadyMs() - *measured_ms_ < 1000) return bytes_;
  // It is only an estimate, so the last one does when the disk fails.
  TryToCleanUp([&] {
    const std::vector<storage::DirectoryEntry> letters = EntriesIn(directory_, ".letter");
    bytes_ = 0;
    for (const storage::DirectoryEntry& letter : letters) bytes_ += letter.bytes;
  });
  measured_ms_ = runtime_.SteadyMs();
  return bytes_;
}

// Its first record has the key as its tag, and the reason as its fault.
Parcel DeadLetters::Read(const LetterId& id) const {
  Parcel letter{.id = id, .pieces = ReadRecords(PathOf(id)).pieces};
  if (letter.pieces.empty() || letter.pieces[0].tag.size() != sizeof(BatchId)) {
    letter.reason = Format("{} is damaged, and has lost its write key", PathOf(id));
    for (Piece& piece : letter.pieces) {
      piece.is_damaged = true;
      piece.fault = letter.reason;
    }
    return letter;
  }
  const Piece& cover = letter.pieces[0];
  letter.key = Load<BatchId>(cover.tag.data());
  letter.set_aside_ms = cover.arrived_ms;
  letter.reason = cover.fault;
  letter.pieces.erase(letter.pieces.begin());
  return letter;
}

std::string DeadLetters::TombstoneOf(uint64_t batch) const {
  return storage::Child(directory_, Format("{}.dropped", batch));
}

std::optional<std::string> DeadLetters::FateOf(uint64_t batch, const std::string& tag) const {
  for (const LetterId& id : All()) {
    if (id.number != batch) continue;
    const Parcel letter = Read(id);
    if (std::ranges::count(letter.pieces, tag, &Piece::tag) > 0) return letter.reason;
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

LetterId DeadLetters::Add(const LetterId& parent, BatchId key, Pieces pieces,
                          const std::string& reason) {
  LetterId id{.number = parent.number, .part = 1, .parent = parent.part};
  for (const LetterId& other : All()) {
    if (other.number == id.number) id.part = std::max(id.part, other.part + 1);
  }
  const std::string name = storage::BaseName(PathOf(id));
  std::string bytes;
  AppendRecord(
      {{.tag = std::string(BytesOf(key)), .arrived_ms = runtime_.NowMs(), .fault = reason}}, name,
      bytes);
  for (Piece& piece : pieces) {
    piece.origin = piece.place;
    AppendRecord({std::move(piece)}, name, bytes);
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

void DeadLetters::Sync() const {
  MakeDirectory(directory_);
  SyncDirectory(directory_);
}

void DeadLetters::Remove(const LetterId& id) { RemoveFile(PathOf(id)); }

// Whoever repeats one of its keys must not hear that the rows have landed.
void DeadLetters::Drop(const LetterId& id) {
  std::string tags;
  for (const Piece& piece : Read(id).pieces) tags += piece.is_key ? piece.tag : "";
  // A drop has to work on a full disk.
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

}  // namespace calve::ingest
