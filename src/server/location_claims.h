#pragma once

#include <mutex>

#include "catalog/catalog.h"
#include "catalog/pointer/database.h"

namespace calve::server {

// Returns the CanonicalPrefix of a warehouse, and fails if its location is ambiguous.
std::string WarehousePrefix(const std::string& location);
bool LiesWithin(const std::string& location, const std::string& directory);
// `prefixes` must be canonical.
bool LiesWithinAny(const std::string& location, const Strings& prefixes);
// Returns the table's location, and the directories that its write.*.path properties name.
Strings DirectoriesOfTable(const TableMetadata& table);

// Keeps the directories of tables and views inside the warehouse and apart from each other, because
// vended credentials and purges cover a whole directory. A claim is a row in the server's state
// that gives a directory to an owner (a table or view), and is made before the directory is used.
// It counts while its owner exists, and in any case for kVendedSeconds, because a staged table has
// credentials before it exists.
class LocationClaims {
 public:
  struct Options {
    std::string catalog_name;
    // If empty, the directory of each table's namespace counts as its warehouse.
    std::string warehouse;
    // Whether others add tables to the catalog while the server runs.
    bool is_shared = false;
  };

  LocationClaims(std::shared_ptr<catalog::Database> state, Catalog& catalog, Options options)
      : state_(std::move(state)), catalog_(catalog), options_(std::move(options)) {}

  bool HasWarehouse() const { return !options_.warehouse.empty(); }
  // Where the catalog would put the namespace's tables.
  std::string NamespaceDirectory(const Namespace& space);
  std::string WarehouseFor(const TableName& name);
  // Chooses a directory for a new table or view: the catalog's default, if that is free.
  std::string ChooseLocation(const TableName& name);
  bool IsClaimed(const TableName& owner, const std::string& location);
  // Like IsClaimed, for an existing table. If the table has no claims, because it was not created
  // through a server, the directories in its metadata are recorded first.
  bool Owns(const TableName& table, const std::string& location);

  // Returns the prefixes that an existing or staged table holds now.
  Strings DirectoriesOf(const TableName& table);
  // Returns those who have claimed a directory around `location`. Their claims may have expired.
  std::vector<TableName> OwnersOf(const std::string& location);

  // Returns the CanonicalPrefix of `location`, and fails unless it is inside the warehouse.
  std::string RequireInWarehouse(const TableName& owner, const std::string& location);
  // RequireFree and Claim also fail if the location overlaps another owner's directory.
  std::string RequireFree(const TableName& owner, const std::string& location);
  void Claim(const TableName& owner, const std::string& directory);

  // Transfers the claims of `from` to `to`. Both names hold them while `rename` runs.
  void Move(const TableName& from, const TableName& to, const std::function<void()>& rename);
  void Release(const TableName& owner);

 private:
  Runtime& runtime() const { return *catalog_.environment().runtime; }
  // Runs a statement in which $1 is the catalog, $2 is the owner, and `more` starts at $3.
  catalog::Database::Result RunFor(const TableName& owner, const std::string& statement,
                                   Strings more = {});

  catalog::NewTableLocation DefaultSite(const TableName& name);
  bool Overlaps(const TableName& owner, const std::string& prefix);
  bool Exists(const TableName& name);
  void Record(const TableName& owner, const std::string& prefix, int64_t held_until_ms);
  void DeleteExpired(const TableName& name);
  void RecordUnclaimedTables();
  void RecordUnclaimed(const TableName& name);
  Strings ClaimsOf(const TableName& owner);

  std::shared_ptr<catalog::Database> state_;
  Catalog& catalog_;
  const Options options_;
  std::mutex mutex_;
  bool has_scanned_catalog_ = false;
};

}  // namespace calve::server
