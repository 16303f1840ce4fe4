#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "table/commit/change.h"

namespace calve::table {

// Large sets, which attempts share.
using FileSets = std::vector<std::shared_ptr<const FileSet>>;

// The files that a transaction has created. It deletes them at its end, but for those to keep.
class NewFiles {
 public:
  NewFiles() = default;
  NewFiles(const NewFiles&) = delete;
  NewFiles& operator=(const NewFiles&) = delete;
  ~NewFiles();

  // The same storage, with all that is created in it noted here.
  std::shared_ptr<Storage> Watch(std::shared_ptr<Storage> storage);

  // Makes the names of these durable, and keeps them alone from now on.
  void Keep(FileSets locations);

 private:
  class Watcher;

  std::vector<std::shared_ptr<Watcher>> watchers_;
  FileSets kept_;
};

}  // namespace calve::table
