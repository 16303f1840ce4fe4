#pragma once

#include "base/recent.h"
#include "catalog/catalog.h"

namespace calve {

// A catalog that only points at each table's newest metadata file. Commits are applied here, and
// published by a compare-and-swap of the pointer. With the property "metadata-cache-bytes", it
// remembers the tables that were used last.
class PointerCatalog : public Catalog {
 public:
  PointerCatalog(Properties properties, Environment environment);

  std::optional<Table> FindTable(const TableName& name) override;
  Site SiteFor(const TableName& name, const TableMetadata& draft) override;
  Table CommitTable(const TableName& name, const Table* base, const Commit& commit) override;
  Table RegisterTable(const TableName& name, const std::string& metadata_location) override;
  void CommitTables(const std::vector<TableCommit>& commits) override;
  Table ReplaceTable(const Table& base, const std::string& metadata_location) override;

 protected:
  // A table's next version, before it is published.
  struct Draft {
    const Table* base;
    Table next;
    std::string bytes;
    std::vector<MetadataLogEntry> dropped;
  };

  // The location of the table's newest metadata file.
  virtual std::optional<std::string> FindPointer(const TableName& name) = 0;
  // Points at `next` if the pointer is still that of `base`, or absent for nullptr.
  // kNoSpace and kDenied mean that nothing changed; other errors leave that open.
  virtual bool SwapPointer(const Table* base, const Table& next) = 0;
  // The same for all of them or none, in a catalog that has transactions.
  virtual bool SwapPointers(const std::vector<Draft>&) { return false; }

  // What follows the namespace in the name of its directory within the warehouse.
  virtual std::string_view NamespaceSuffix() const { return ""; }
  // The properties that say whether the next metadata file is compressed.
  virtual Properties NamingProperties(const Table*, const TableMetadata& next) const {
    return next.properties;
  }
  // Stores the metadata, sets next.metadata_location and swaps the pointer.
  virtual bool Publish(const Table* base, Table& next, const std::string& bytes);
  virtual void DeleteOldMetadata(const Table& table, const std::vector<MetadataLogEntry>& dropped);

  std::string MetadataSuffix(const Table* base, const TableMetadata& next) const;

  const std::shared_ptr<Storage> storage_;

 private:
  Table Open(const TableName& name, const std::string& location);
  Draft Prepare(const TableName& name, const Table* base, const Commit& commit);
  std::string Store(const Table* base, const TableMetadata& metadata, const std::string& bytes);
  void Finish(const Draft& draft);
  Table Remember(Table table);

  const int64_t cache_bytes_;
  Recent<Table> recent_;
  // By location and version: what was committed last need not be parsed again.
  Recent<std::shared_ptr<const TableMetadata>> written_{1};
};

// The `version` of a table whose metadata file has these bytes.
std::string Fingerprint(std::string_view bytes);
std::string MetadataDirectory(const TableMetadata& metadata);
// "NUMBER-UUID", numbered on from the file before, if there is one.
std::string NextMetadataStem(std::string_view previous_location, Runtime& runtime);

}  // namespace calve
