#pragma once

#include <map>

#include "base/threads/cache.h"
#include "catalog/catalog.h"

namespace calve::catalog {

// The locations of metadata files, by version number.
using MetadataFiles = std::multimap<int64_t, std::string>;

// A catalog that stores only a pointer to each table's current metadata file. Commits are applied
// in this process, and published by a compare-and-swap of the pointer.
//
// A load reads the file that was just committed again, but does not parse it again. With the
// property "metadata-cache-bytes", recently used tables are cached, which saves the reads too.
class PointerCatalog : public Catalog {
 public:
  using Catalog::Catalog;

  std::optional<Table> FindTable(const TableName& name) override;
  std::optional<std::string> FindPointer(const TableName& name) override = 0;
  NewTableLocation LocateNewTable(const TableName& name, const TableMetadata& draft) override;
  Table CommitTable(const TableName& name, const Table* base, const Commit& commit) override;
  Table RegisterTable(const TableName& name, const std::string& metadata_location) override;
  void CommitTables(const std::vector<TableCommit>& commits) override;
  Table ReplaceTable(const Table& base, const std::string& metadata_location) override;
  Table LoadLastIntact(const TableName& name) override;
  void FallBackTo(const Table& intact) override;

 protected:
  // A table's next version, before it is published.
  struct Draft {
    const Table* base;
    Table next;
    std::string bytes;
    // The old metadata files to delete afterwards.
    std::vector<MetadataLogEntry> dropped;

    // Compresses `bytes` if the file's suffix calls for it, and sets `next.version`.
    void Encode(std::string_view suffix);
  };

  // Points the name at `next` if it still points at `base`, or does not exist if `base` is nullptr.
  // After kNoSpace or kDenied nothing has changed; after other errors the outcome is unknown.
  virtual bool SwapPointer(const Table* base, const Table& next) = 0;
  // Swaps the pointers of all drafts or of none. Catalogs with kTransactions implement it.
  virtual bool SwapPointers(const std::vector<Draft>&) { return false; }

  // What follows the namespace in the name of its directory within the warehouse.
  virtual std::string_view NamespaceSuffix() const { return ""; }
  // Stores the metadata, sets next.metadata_location and swaps the pointer.
  virtual bool Publish(Draft& draft);
  virtual void DeleteOldMetadata(const Table& table, const std::vector<MetadataLogEntry>& dropped);

  // Opens the newest of `files` that is not damaged.
  Table OpenLastIntact(const TableName& name, const MetadataFiles& files);

  const std::shared_ptr<Storage> storage_ = environment().storage({properties_});

 private:
  Table Open(const TableName& name, const std::string& location);
  Draft Prepare(const TableName& name, const Table* base, const Commit& commit);
  void Store(Draft& draft);
  void Finish(const Draft& draft);
  void Remember(const Table& table);

  const int64_t cache_bytes_ = GetInteger(properties_, "metadata-cache-bytes", 0);
  LruCache<Table> recent_{std::max<int64_t>(cache_bytes_, 1)};
};

// Returns the N of "vN.metadata.json" or "N-uuid.metadata.json", compressed or not.
std::optional<int64_t> VersionOfFile(std::string_view name);
MetadataFiles MetadataFilesAmong(const std::vector<storage::DirectoryEntry>& entries,
                                 const std::string& directory);
// Returns the Table::version for a metadata file with these bytes.
std::string Fingerprint(std::string_view bytes);
std::string MetadataDirectory(const TableMetadata& metadata);
// How the name of a metadata file ends, which tells whether it is compressed.
std::string_view MetadataSuffix(const Properties& properties);
// Returns "NUMBER-UUID", where NUMBER is one more than the previous file's, or 0.
std::string NextMetadataStem(std::string_view previous_location, Runtime& runtime);

}  // namespace calve::catalog
