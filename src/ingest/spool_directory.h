#pragma once

#include "base/file.h"
#include "ingest/records.h"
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

bool Exists(const std::string& path);
// None if the file is missing.
Strings ReadLines(const std::string& path);

// The file operations of a spool. What they change is durable when they return.
void MakeDirectory(const std::string& path);
void SyncDirectory(const std::string& path);
void WriteWhole(const std::string& path, std::string_view bytes);
void Remove(const std::string& path);
// In order. None if the directory is missing.
std::vector<DirectoryEntry> EntriesIn(const std::string& directory, std::string_view ending);
Strings NamesIn(const std::string& directory, std::string_view ending = "");

}  // namespace calve::ingest
