#pragma once

#include <array>

#include "base/file.h"
#include "ingest/spool/records.h"
#include "storage/storage.h"

namespace calve::ingest {

// The directory that holds each route's spool, with its format version and its one owner.
class SpoolDirectory {
 public:
  // Creates it if need be, and keeps any other service out.
  static SpoolDirectory Own(const std::string& path, Runtime& runtime);
  // For the dead letters, which the owner leaves alone. Nothing if there is no spool yet.
  static std::optional<SpoolDirectory> Visit(const std::string& path);

  // Tells it from other spools that feed the same tables.
  const std::string& id() const { return id_; }
  // Where the service that owns it listens, as its lock file says. Nothing if none runs.
  void NoteOwner(const std::string& url) const;
  std::optional<std::string> FindOwner() const;
  Strings Routes() const;
  std::string DirectoryOf(const std::string& route) const;

 private:
  SpoolDirectory(const std::string& path, std::optional<File> lock);

  std::string path_;
  std::optional<File> lock_;
  std::string id_;
};

std::string FileNameOf(BatchId batch);
// Oldest first.
std::vector<BatchId> BatchesIn(const std::string& route_directory);
// The first three numbers of a name such as "7-2-1.letter", with 0 for what is none.
std::array<uint64_t, 3> NumbersIn(const std::string& name);

bool Exists(const std::string& path);
// Empty if the file is missing.
std::string ContentsOf(const std::string& path);
Strings LinesOf(const std::string& path);
// Ordered by name. None if the directory is missing.
std::vector<storage::DirectoryEntry> EntriesIn(const std::string& directory,
                                               std::string_view ending);

// What these change is durable when they return, and only for this user.
void MakeDirectory(const std::string& path);
void SyncDirectory(const std::string& path);
void WriteWhole(const std::string& path, std::string_view bytes);
void RemoveFile(const std::string& path);

}  // namespace calve::ingest
