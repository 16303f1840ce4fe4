#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "calve/error.h"
#include "expr/expression.h"
#include "format/commit.h"
#include "format/manifest/manifest.h"
#include "storage/storage.h"

// Catalogs turn names into tables, and make commits atomic. A `Catalog` loads a `Table`, which is
// one version of the metadata with the storage for its files, and applies a `Commit`, which is the
// REST protocol's requirements and updates. Callers never ask which kind of catalog they have, only
// for its `Capability`s and a table's `Restrictions`. They open catalogs and tables through open.h.
//
// pointer/ holds the catalogs that store only the location of each table's current metadata file
// (filesystem, SQL, Glue and Hive), for which calve applies commits itself. rest/ holds the client
// of the REST protocol, whose server applies them.
//
// To add a catalog, derive from `PointerCatalog` and implement FindPointer, SwapPointer, and the
// calls that list, drop and rename tables and manage namespaces. Declare its factory in backends.h,
// and add its type to MakeCatalog and any URI scheme to TypeOfUri, both in open.cc.
namespace calve::catalog {

using Namespace = Strings;

struct TableName {
  Namespace space;
  std::string name;

  // Parses "a.b.table". A part that contains a dot is written in double quotes.
  static TableName Parse(std::string_view text);
  std::string ToString() const;

  bool operator==(const TableName&) const = default;
};

Namespace ParseNamespace(std::string_view text);
// Whether `space` is `outer` or is nested in it.
bool IsWithin(const Namespace& space, const Namespace& outer);

// A data file that a catalog has chosen for a scan.
struct PlannedFile {
  DataFile file;
  std::vector<std::shared_ptr<const DataFile>> deletes;
  // The catalog's filter for the file's rows, which may exclude more rows than the scan's filter.
  Expr residual;
};

// Gives the next file, or nothing after the last.
using PlannedFiles = std::function<std::optional<PlannedFile>()>;
// Plans scans for a catalog that shows files, and perhaps no manifests. The planned files may also
// contain rows that do not match the filter. Threads may share one.
using ScanPlanner = std::function<PlannedFiles(std::shared_ptr<const TableMetadata>,
                                               const Snapshot&, const Expr& filter)>;

// What a catalog does not let its clients do with a table.
struct Restrictions {
  // The catalog shows only one snapshot, as Nessie does. The hidden snapshots, on Nessie's own
  // branches and tags, share the table's files.
  bool hides_history = false;
  // The catalog keeps no Iceberg tags, and no branch but main.
  bool has_only_main = false;
  // Only the catalog may delete the table's files.
  bool keeps_files = false;
  // The largest metadata file that the catalog accepts, or 0 if there is no limit.
  int64_t max_metadata_bytes = 0;
  // If set, every scan must be planned by this planner.
  ScanPlanner planner;
};

// One version of a table, and the means to reach its files.
struct Table {
  TableName name;
  std::string metadata_location;
  std::shared_ptr<const TableMetadata> metadata;
  std::shared_ptr<Storage> storage;
  std::shared_ptr<Runtime> runtime;
  // Private to the catalog: a hash of the metadata file, or a REST server's token for the table.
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

// Maps names to current metadata files, for tables or for views. The two share one set of names.
class Pointers {
 public:
  virtual ~Pointers() = default;

  virtual Strings List(const Namespace& space) = 0;
  virtual std::optional<std::string> Find(const TableName& name) = 0;
  // Swap, Drop and Rename return whether they took effect. Swap adds the name if `from` is empty.
  virtual bool Swap(const TableName& name, const std::string& from, const std::string& to) = 0;
  virtual bool Drop(const TableName& name) = 0;
  virtual bool Rename(const TableName& from, const TableName& to) = 0;
};

// The current version of a view, as far as a query needs it.
struct View {
  Fields columns;
  Properties queries;  // The SQL text for each dialect, whose name is in lower case.
  Namespace default_namespace;
  Properties properties;
  std::string metadata_json;  // All that the catalog has of a view that was loaded.
};

// What only some catalogs can do.
enum class Capability {
  kRenameAndRegister,
  kUpdateNamespaces,
  kTransactions,
  kViewPointers,
  kNamesAreDirectories,
  kDottedNamespaces,  // It stores a namespace as its levels joined by dots.
  kConsistentReads,   // A load after a conflict shows the commit that won.
};

// The catalog has the table, but the store lacks its metadata file.
class MissingMetadata : public Error {
 public:
  MissingMetadata(const Error& cause, std::string location)
      : Error(cause), location(std::move(location)) {}

  std::string location;
};

// The catalog cannot stage a new table: it assigns a location only when it creates the table.
class NoStaging : public Error {
 public:
  explicit NoStaging(const Error& cause) : Error(cause) {}
};

// Where a table that does not exist yet will keep its files.
struct NewTableLocation {
  std::string location;
  std::shared_ptr<Storage> storage;
  // The table as a REST server has staged it, or nullptr. The server may have changed the draft,
  // for example its field ids.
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
  // Returns the location of the table's current metadata file, if possible without reading it.
  virtual std::optional<std::string> FindPointer(const TableName& name);
  // Returns the draft's location, or one that the catalog chooses. May throw NoStaging.
  virtual NewTableLocation LocateNewTable(const TableName& name, const TableMetadata& draft) = 0;
  // Creates an empty table, for catalogs that cannot stage one. Returns false if the table exists.
  virtual bool CreateEmpty(const TableName& name, const TableMetadata& draft);
  // Fails, before any file is written, for a table that is known to take no commits.
  virtual void CheckWritable(const Table&) {}
  // Applies a commit to `base`, or creates the table if `base` is nullptr. After kConflict the
  // commit cannot land later; after kCommitUnknown it can. After either it may have landed already,
  // so reload the table to find out. After any other error it has not landed and never will.
  virtual Table CommitTable(const TableName& name, const Table* base, const Commit& commit) = 0;
  // Makes a visible commit survive a power cut, in case its writer was stopped before it did so.
  virtual void MakeDurable(const Table&) {}
  // Takes the table out of the catalog, and leaves its data files.
  virtual void DropTable(const TableName& name) = 0;
  // Drops a table in order to purge it. Returns false if the caller must delete the files.
  virtual bool DropToPurge(const Table& table);
  virtual void RenameTable(const TableName& from, const TableName& to) = 0;
  virtual Table RegisterTable(const TableName& name, const std::string& metadata_location) = 0;

  virtual bool Supports(Capability capability) {
    return capability == Capability::kRenameAndRegister;
  }
  // The methods from here to FallBackTo fail with kUnsupported unless a catalog implements them.
  virtual void UpdateNamespace(const Namespace& space, const Properties& updates,
                               const Strings& removals);
  // Applies all of the commits or none, with the errors of CommitTable.
  virtual void CommitTables(const std::vector<TableCommit>& commits);
  // Registers another metadata file under the name of `base`, with the errors of CommitTable.
  virtual Table ReplaceTable(const Table& base, const std::string& metadata_location);
  virtual Pointers& ViewPointers();
  // `request` is the REST protocol's. These two fail with kTableExists if a table has the name, or
  // a view does and `replaces` is false.
  virtual void CreateView(const TableName& name, const Json& request, bool replaces);
  virtual void RegisterView(const TableName& name, const std::string& metadata_location);
  // Loads the newest readable version of a table whose current metadata file is damaged or missing.
  virtual Table LoadLastIntact(const TableName& name);
  // Makes the version that LoadLastIntact returned the current one.
  virtual void FallBackTo(const Table& intact) { LoadLastIntact(intact.name); }
  // A catalog that keeps no views finds none. DropView returns whether there was one.
  virtual Strings ListViews(const Namespace&) { return {}; }
  virtual std::optional<View> FindView(const TableName&) { return std::nullopt; }
  virtual bool DropView(const TableName&) { return false; }
  // Fails if the catalog itself does not exist yet, for example because its path was mistyped.
  virtual void CheckExists() {}

  // LoadTable and LoadNamespace fail on an unknown name, and suggest a similar one.
  virtual Table LoadTable(const TableName& name);
  Properties LoadNamespace(const Namespace& space);
  // Creates the namespace and its parents, where they are missing.
  void EnsureNamespace(const Namespace& space);
  // Returns `root`, unless it is empty, and all namespaces nested in it at any depth.
  std::vector<Namespace> NamespacesFrom(const Namespace& root);

 protected:
  const Properties properties_;

 private:
  Environment environment_;
};

TableMetadata ReadMetadata(Storage& storage, const std::string& location);
// Runs a best-effort lookup. Ignores errors that a retry would not cure, such as denied access.
void IgnorePermanentErrors(const std::function<void()>& look);

}  // namespace calve::catalog

// Every later folder uses these, so they need no prefix.
namespace calve {
using catalog::Catalog, catalog::Namespace, catalog::Table, catalog::TableName;
}  // namespace calve
