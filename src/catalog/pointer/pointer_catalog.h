#pragma once

#include <map>

#include "base/threads/cache.h"
#include "catalog/catalog.h"

namespace calve::catalog {

// Locations by their version.
using MetadataFiles = std::multimap<int64_t, std::string>;

// A catalog that only points at each table's newest metadata file. Commits are applied here, and
// published by a compare-and-swap of the pointer.
//
// What it has just committed is read again, but not parsed again. With the property
// "metadata-cache-bytes" it remembers all tables that were used last, and spares the reads too.
class PointerCatalog : public Catalog {
 public:
  PointerCatalog(Properties properties, Environment environment);

  std::optional<Table> FindTable(const TableName& name) override;
  std::optional<std::string> FindPointer(const TableName& name) override = 0;
  Site SiteFor(const TableName& name, const TableMetadata& draft) override;
  Table CommitTable(const TableName& name, const Table* base, const Commit& commit) override;
  Table RegisterTable(const TableName& name, const std::string& metadata_location) override;
  void CommitTables(const std::vector<TableCommit>& commits) override;
  Table ReplaceTable(const Table& base, const std::string& metadata_location) override;
  Table LoadLastWhole(const TableName& name) override;
  void FallBackTo(const Table& whole) override;

 protected:
  // A table's next version, before it is published.
  struct Draft {
    const Table* base;
    Table next;
    std::string bytes;
    // The old metadata files to delete afterwards.
    std::vector<MetadataLogEntry> dropped;

    // Makes the bytes ready for a file whose name ends so.
    void Encode(std::string_view suffix);
  };

  // Points at `next` if the pointer is still that of `base`, or absent for nullptr.
  // kNoSpace and kDenied mean that nothing changed; other errors leave that open.
  virtual bool SwapPointer(const Table* base, const Table& next) = 0;
  // The same for all of them or none, in a catalog that has transactions.
  virtual bool SwapPointers(const std::vector<Draft>&) { return false; }

  // What follows the namespace in the name of its directory within the warehouse.
  virtual std::string_view NamespaceSuffix() const { return ""; }
  // Stores the metadata, sets next.metadata_location and swaps the pointer.
  virtual bool Publish(Draft& draft);
  virtual void DeleteOldMetadata(const Table& table, const std::vector<MetadataLogEntry>& dropped);

  // The newest whole one of these.
  Table OpenLastWhole(const TableName& name, const MetadataFiles& files);

  const std::shared_ptr<Storage> storage_;

 private:
  Table Open(const TableName& name, const std::string& location);
  Draft Prepare(const TableName& name, const Table* base, const Commit& commit);
  void Store(Draft& draft);
  void Finish(const Draft& draft);
  void Remember(const Table& table);

  const int64_t cache_bytes_;
  Recent<Table> recent_;
};

// N of "vN.metadata.json" or of "N-uuid.metadata.json", compressed or not.
std::optional<int64_t> VersionOfFile(std::string_view name);
MetadataFiles MetadataFilesAmong(const std::vector<storage::DirectoryEntry>& entries,
                                 const std::string& directory);
// The `version` of a table whose metadata file has these bytes.
std::string Fingerprint(std::string_view bytes);
std::string MetadataDirectory(const TableMetadata& metadata);
// How the name of a metadata file ends, which tells whether it is compressed.
std::string_view MetadataSuffix(const Properties& properties);
// "NUMBER-UUID", numbered on from the file before, if there is one.
std::string NextMetadataStem(std::string_view previous_location, Runtime& runtime);

}  // namespace calve::catalog
