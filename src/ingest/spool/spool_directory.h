#pragma once

#include <array>

#include "base/file.h"
#include "ingest/spool/records.h"
#include "storage/storage.h"

namespace calve::ingest {

// The directory that holds each route's spool, with its format version and its one owner.
class SpoolDirectory {
 public:
  // Creates the directory if needed, and locks out any other service.
  static SpoolDirectory Own(const std::string& path, Runtime& runtime);
  // Opens the spool for an operator's command. Returns nothing if there is no spool yet.
  static std::optional<SpoolDirectory> OpenUnlocked(const std::string& path);

  // Call this before writing records, so that an earlier release refuses what it cannot read.
  void Upgrade() const;

  // Distinguishes this spool from others that feed the same tables.
  const std::string& id() const { return id_; }
  // The lock file holds the URL of the owning service. FindOwner returns nothing if none runs.
  void NoteOwner(const std::string& url) const;
  std::optional<std::string> FindOwner() const;
  Strings Routes() const;
  std::string DirectoryOf(const std::string& route) const;

 private:
  SpoolDirectory(const std::string& path, std::optional<File> lock);

  std::string path_;
  std::optional<File> lock_;
  std::string id_;
  bool is_current_;
};

std::string FileNameOf(BatchId batch);
// Lists a route's batches, oldest first.
std::vector<BatchId> BatchesIn(const std::string& route_directory);
// Returns the numbers in a name such as "7-2-1.letter", with 0 for any that is missing.
std::array<uint64_t, 3> NumbersIn(const std::string& name);

bool Exists(const std::string& path);
// These two treat a missing file as empty.
std::string ContentsOf(const std::string& path);
Strings LinesOf(const std::string& path);
// Lists the entries with this ending, sorted by name. A missing directory has none.
std::vector<storage::DirectoryEntry> EntriesIn(const std::string& directory,
                                               std::string_view ending);

// These functions sync their changes, and what they create is private to this user.
void MakeDirectory(const std::string& path);
void SyncDirectory(const std::string& path);
void WriteWhole(const std::string& path, std::string_view bytes);
void RemoveFile(const std::string& path);

}  // namespace calve::ingest
