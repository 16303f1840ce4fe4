#pragma once

#include <memory>

#include "table/commit/change.h"

namespace calve::table {

// The sets can be large, so attempts share them instead of copying them.
using FileSets = std::vector<std::shared_ptr<const FileSet>>;

// Tracks the files that a transaction creates. Its destructor deletes all that are not kept.
class NewFiles {
 public:
  NewFiles() = default;
  NewFiles(const NewFiles&) = delete;
  NewFiles& operator=(const NewFiles&) = delete;
  ~NewFiles();

  // Returns a wrapper of the storage that records each file created through it.
  std::shared_ptr<Storage> Track(std::shared_ptr<Storage> storage);

  // Makes the directory entries of these files durable, and from now on keeps only these files.
  void KeepOnly(FileSets locations);

 private:
  class TrackingStorage;

  std::vector<std::shared_ptr<TrackingStorage>> storages_;
  FileSets kept_;
};

}  // namespace calve::table
