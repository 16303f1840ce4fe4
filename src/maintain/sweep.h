#pragma once

#include <map>
#include <set>
#include <unordered_set>

#include "catalog/catalog.h"

namespace calve::maintain {

// Locations and their sizes, which are 0 where unknown.
using StoredFiles = std::map<std::string, int64_t>;

// Why others may need the files that the table no longer does. Empty if they are its own.
std::string_view WhyShared(const Table& table);
inline bool OwnsFiles(const Table& table) { return WhyShared(table).empty(); }
void RequireOwnFiles(const Table& table, std::string_view to_do);
// Warns if so. Ask before any of the table's files is deleted.
bool IsRegisteredTwice(Catalog& catalog, const Table& table, bool is_routine = false);
// Whether the catalog deletes the table's files itself, or lets nobody list them.
bool IsSweptByCatalog(const Table& table);
bool IsMetadataFile(std::string_view name);

// The one judge of whether a file that a table once had may be deleted.
class Sweep {
 public:
  explicit Sweep(Table table);

  // The file stays, however its location is spelled elsewhere.
  void Keep(const std::string& location);
  // All that this version of a table reaches. Without `on_unreadable`, damage is a failure.
  void KeepAllOf(const Table& table,
                 const std::function<void(const Error&)>& on_unreadable = nullptr);

  // Those that are not kept, and are in the table's directories but in no other table's there.
  StoredFiles Deletable(StoredFiles files);
  void Delete(const StoredFiles& files) const;

 private:
  // The table's directory that this place is in, or nullptr.
  const std::string* RootOf(const std::string& place) const;
  bool HoldsAnotherTable(const std::string& directory) const;

  const Table table_;
  Strings roots_;  // Longest first.
  std::set<std::string> read_lists_;
  // Hashes, as a collision only spares a file.
  std::unordered_set<size_t> spellings_;
  std::unordered_set<size_t> kept_;
  std::map<std::string, bool> is_foreign_;
};

// Drops the table, and deletes the files that it reaches within its own directories.
void PurgeTable(Catalog& catalog, const Table& table);

}  // namespace calve::maintain
