#pragma once

#include <mutex>

#include "catalog/catalog.h"
#include "catalog/pointer/database.h"

namespace calve::server {

// Fails unless the location has one spelling. See PlaceOf.
std::string PlaceOfWarehouse(const std::string& location);
bool LiesWithin(const std::string& location, const std::string& directory);
// Its location, and the other directories that its properties give it.
Strings DirectoriesOfTable(const TableMetadata& table);

// Keeps the directories of tables and views inside the warehouse, and apart from each other, as
// vended credentials and purges reach all of a directory. Each is claimed in the server's state
// before it is used. A claim counts while its owner exists, and for a while before, as a staged
// table has credentials.
class Places {
 public:
  struct Options {
    std::string catalog_name;
    // If empty, it is wherever the catalog would put a table.
    std::string warehouse;
    // Whether others add tables to the catalog while the server runs.
    bool is_shared = false;
  };

  Places(std::shared_ptr<catalog::Database> state, Catalog& catalog, Options options)
      : state_(std::move(state)), catalog_(catalog), options_(std::move(options)) {}

  bool HasWarehouse() const { return !options_.warehouse.empty(); }
  // Where the catalog would put the namespace's tables.
  std::string NamespaceDirectory(const Namespace& space);
  std::string WarehouseFor(const TableName& name);
  // A directory for a new table or view: the usual one, if that is free.
  std::string Choose(const TableName& name);
  bool IsClaimed(const TableName& owner, const std::string& location);
  // The same for a table that exists. One that did not come through a server has what it says.
  bool Holds(const TableName& table, const std::string& location);

  // Refuses what is outside the warehouse.
  std::string PlaceInWarehouse(const TableName& owner, const std::string& location);
  // These two also refuse what overlaps another's directory.
  std::string RequireFree(const TableName& owner, const std::string& location);
  void Claim(const TableName& owner, const std::string& directory);

  // Runs `rename` while both names hold the claims.
  void Move(const TableName& from, const TableName& to, const std::function<void()>& rename);
  void Release(const TableName& owner);

 private:
  Runtime& runtime() const { return *catalog_.environment().runtime; }
  // In the statement, $1 is the catalog and $2 the owner.
  catalog::Database::Result RunFor(const TableName& owner, const std::string& statement,
                                   Strings more = {});

  catalog::Site UsualSite(const TableName& name);
  bool Overlaps(const TableName& owner, const std::string& place);
  bool Exists(const TableName& name);
  void Record(const TableName& owner, const std::string& place, int64_t held_until_ms);
  void ForgetLapsed(const TableName& name);
  void RecordUnclaimedTables();
  void RecordUnclaimed(const TableName& name);
  Strings ClaimsOf(const TableName& owner);

  std::shared_ptr<catalog::Database> state_;
  Catalog& catalog_;
  const Options options_;
  std::mutex mutex_;
  bool has_looked_ = false;
};

}  // namespace calve::server
