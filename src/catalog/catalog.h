#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "calve/error.h"
#include "format/commit.h"
#include "storage/storage.h"

namespace calve::catalog {

using Namespace = Strings;

struct TableName {
  Namespace space;
  std::string name;

  // "a.b.table". A part with a dot in it stands in double quotes.
  static TableName Parse(std::string_view text);
  std::string ToString() const;

  bool operator==(const TableName&) const = default;
};

Namespace ParseNamespace(std::string_view text);
// Also true of the namespace itself.
bool IsWithin(const Namespace& space, const Namespace& outer);

class ScanPlanner;

// What a catalog does not let its clients do with a table.
struct Restrictions {
  // Nessie shows one snapshot. The others, on its own branches and tags, share the table's files.
  bool hides_history = false;
  // It has no Iceberg tags, and no branch but main.
  bool has_only_main = false;
  // It deletes files itself.
  bool keeps_files = false;
  // 0 if there is no limit.
  int64_t max_metadata_bytes = 0;
  // If set, it plans every scan.
  std::shared_ptr<ScanPlanner> planner;
};

// One version of a table, and the means to reach its files.
struct Table {
  TableName name;
  std::string metadata_location;
  std::shared_ptr<const TableMetadata> metadata;
  std::shared_ptr<Storage> storage;
  std::shared_ptr<Runtime> runtime;
  // Whatever else its catalog needs to tell this version from others.
  std::string version;
  // The metadata as JSON, if its catalog keeps that at hand.
  std::shared_ptr<const std::string> json;
  Restrictions restrictions;
};

// Fails unless the table's catalog takes a tag or branch of this name.
void RequireRef(const Table& table, std::string_view ref);

// One table's part of a transaction. Without a base it creates the table.
struct TableCommit {
  TableName name;
  std::optional<Table> base;
  Commit commit;
};

// Where the newest metadata file of each table or view is. A name is in use if either has it.
class Pointers {
 public:
  virtual ~Pointers() = default;

  virtual Strings List(const Namespace& space) = 0;
  virtual std::optional<std::string> Find(const TableName& name) = 0;
  // These say whether they did it. Swapping from nothing adds the name.
  virtual bool Swap(const TableName& name, const std::string& from, const std::string& to) = 0;
  virtual bool Drop(const TableName& name) = 0;
  virtual bool Rename(const TableName& from, const TableName& to) = 0;
};

// What only some catalogs can do.
enum class Ability {
  kRenameAndRegister,
  kUpdateNamespaces,
  kTransactions,
  kViews,
  kShowRivals,  // A load after a conflict shows the commit that won.
};

// The catalog has the table, but the store lacks its metadata file.
class MissingMetadata : public Error {
 public:
  MissingMetadata(const Error& cause, std::string location)
      : Error(cause), location(std::move(location)) {}

  std::string location;
};

// The catalog gives a table a place only once it exists.
class NoStaging : public Error {
 public:
  explicit NoStaging(const Error& cause) : Error(cause) {}
};

// Where a table that does not exist yet will keep its files.
struct Site {
  std::string location;
  std::shared_ptr<Storage> storage;
  // The table as a server has staged it. Its field ids, among other things, may not be the draft's.
  std::shared_ptr<const TableMetadata> staged;
  Restrictions restrictions;
};

// Turns names into tables. Threads may share one.
class Catalog {
 public:
  Catalog(Properties properties, Environment environment)
      : properties_(std::move(properties)), environment_(std::move(environment)) {}
  virtual ~Catalog() = default;

  const Properties& properties() const { return properties_; }
  const Environment& environment() const { return environment_; }

  // The namespaces directly within `parent`.
  virtual std::vector<Namespace> ListNamespaces(const Namespace& parent) = 0;
  virtual std::optional<Properties> FindNamespace(const Namespace& space) = 0;
  virtual void CreateNamespace(const Namespace& space, const Properties& properties) = 0;
  virtual void DropNamespace(const Namespace& space) = 0;

  virtual Strings ListTables(const Namespace& space) = 0;
  virtual std::optional<Table> FindTable(const TableName& name) = 0;
  // The location of its newest metadata file, which some catalogs know without reading that.
  virtual std::optional<std::string> FindPointer(const TableName& name);
  // The catalog chooses the location if the draft has none. It may fail with NoStaging.
  virtual Site SiteFor(const TableName& name, const TableMetadata& draft) = 0;
  // Makes the table without rows, where staging does not serve. False if it exists.
  virtual bool CreateEmpty(const TableName& name, const TableMetadata& draft);
  // Fails, before any file is written, for a table that is known to take no commits.
  virtual void CheckWritable(const Table&) {}
  // Applies a commit to `base`, or creates the table if that is nullptr. After kConflict the
  // commit cannot land later; after kCommitUnknown it can. After either, look before concluding
  // that it has not landed already. After any other error it has not, and will not.
  virtual Table CommitTable(const TableName& name, const Table* base, const Commit& commit) = 0;
  // Does what is left of a commit that is known to have landed, but whose writer was cut short.
  virtual void Settle(const Table&) {}
  // Takes the table out of the catalog, and leaves its data files.
  virtual void DropTable(const TableName& name) = 0;
  // Drops a table whose files are to go too. False if deleting them is left to the caller.
  virtual bool DropToPurge(const Table& table);
  virtual void RenameTable(const TableName& from, const TableName& to) = 0;
  virtual Table RegisterTable(const TableName& name, const std::string& metadata_location) = 0;

  virtual bool Can(Ability ability) { return ability == Ability::kRenameAndRegister; }
  // Unless the catalog can do them, these fail as kUnsupported.
  virtual void UpdateNamespace(const Namespace& space, const Properties& updates,
                               const Strings& removals);
  // All of them or none, with the errors of CommitTable.
  virtual void CommitTables(const std::vector<TableCommit>& commits);
  // Registers another metadata file under the name of `base`, with the errors of CommitTable.
  virtual Table ReplaceTable(const Table& base, const std::string& metadata_location);
  virtual Pointers& Views();
  // For a table whose newest metadata file is damaged or missing: the newest version that is whole.
  virtual Table LoadLastWhole(const TableName& name);
  // Makes that version the newest.
  virtual void FallBackTo(const Table& whole);
  // Fails if it is not even stored yet, as a mistyped path is not.
  virtual void CheckExists() {}

  // These fail with the nearest name.
  virtual Table LoadTable(const TableName& name);
  Properties LoadNamespace(const Namespace& space);
  // Creates what is missing of it.
  void EnsureNamespace(const Namespace& space);
  // `root`, unless it is empty, and all that are within it at any depth.
  std::vector<Namespace> NamespacesFrom(const Namespace& root);

 protected:
  const Properties properties_;

 private:
  Environment environment_;
};

TableMetadata ReadMetadata(Storage& storage, const std::string& location);

}  // namespace calve::catalog

// Every later folder uses these, so they need no prefix.
namespace calve {
using catalog::Catalog;
using catalog::Namespace;
using catalog::Table;
using catalog::TableName;
}  // namespace calve
