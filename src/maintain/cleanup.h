#pragma once

#include <map>
#include <set>
#include <unordered_set>

#include "catalog/catalog.h"

namespace calve::maintain {

// Locations and their sizes, which are 0 where unknown.
using StoredFiles = std::map<std::string, int64_t>;

// Returns why others may need files that the table no longer does, or "" if the table owns them.
std::string_view WhyShared(const Table& table);
inline bool OwnsFiles(const Table& table) { return WhyShared(table).empty(); }
void RequireOwnFiles(const Table& table, std::string_view to_do);
// Warns if it returns true. Call it before deleting any of the table's files.
bool IsRegisteredTwice(Catalog& catalog, const Table& table, bool use_cache = false);
// Whether the catalog deletes the table's files itself, or lets nobody list them.
bool CatalogManagesFiles(const Table& table);
bool IsMetadataFile(std::string_view name);

// Decides which files expiry, orphan removal and purging may delete. Callers first name the files
// to keep, and then pass their candidates through Deletable.
class FileCleanup {
 public:
  explicit FileCleanup(Table table);

  // Keeps the file, under any spelling of its location.
  void Keep(const std::string& location);
  // Keeps every file that `table` reaches. Without `on_unreadable`, a damaged file is an error.
  void KeepAllOf(const Table& table,
                 const std::function<void(const Error&)>& on_unreadable = nullptr);

  // Returns the files that are not kept, and are in the table's directories but in no nested table.
  StoredFiles Deletable(StoredFiles files);
  void Delete(const StoredFiles& files) const;

 private:
  // Returns the table's directory that contains `place`, a storage::CanonicalPrefix result, or
  // nullptr.
  const std::string* RootOf(const std::string& place) const;
  bool HoldsAnotherTable(const std::string& directory) const;

  const Table table_;
  Strings roots_;  // Longest first.
  std::set<std::string> read_lists_;
  // These sets hold only hashes, because a collision merely keeps a file that could be deleted.
  std::unordered_set<size_t> spellings_;
  std::unordered_set<size_t> kept_;
  std::map<std::string, bool> is_foreign_;
};

// Returns the files in a table's location that are at least `age_ms` old and that no table reaches.
StoredFiles FindOrphans(Catalog& catalog, const Table& table, int64_t age_ms);

// Drops the table, and deletes the files that it reaches within its own directories.
void PurgeTable(Catalog& catalog, const Table& table);

}  // namespace calve::maintain
