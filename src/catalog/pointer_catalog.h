#pragma once

#include "catalog/catalog.h"

namespace calve {

// A catalog that only points at each table's newest metadata file. Commits are applied here, and
// published by a compare-and-swap of the pointer.
class PointerCatalog : public Catalog {
 public:
  PointerCatalog(Properties properties, Environment environment);

  std::optional<Table> FindTable(const TableName& name) override;
  Site SiteFor(const TableName& name, const TableMetadata& draft) override;
  Table CommitTable(const TableName& name, const Table* base, const Commit& commit) override;
  Table RegisterTable(const TableName& name, const std::string& metadata_location) override;

 protected:
  struct Pointer {
    std::string location;
    std::string version;
  };

  virtual std::optional<Pointer> FindPointer(const TableName& name) = 0;
  // Points at `next` if the pointer is still that of `base`, or absent for nullptr. It may set
  // next.version. kNoSpace and kDenied mean that nothing changed; other errors leave that open.
  virtual bool SwapPointer(const Table* base, Table& next) = 0;

  // What follows the namespace in the name of its directory within the warehouse.
  virtual std::string_view NamespaceSuffix() const { return ""; }
  // Stores the metadata, sets next.metadata_location and swaps the pointer.
  virtual bool Publish(const Table* base, Table& next, const std::string& bytes);
  virtual void DeleteOldMetadata(const Table& table, const std::vector<MetadataLogEntry>& dropped);
  virtual Table Open(const TableName& name, const Pointer& pointer);

  static std::string MetadataSuffix(const TableMetadata& metadata);

  const Properties properties_;
  const std::shared_ptr<Storage> storage_;
};

std::string MetadataDirectory(const TableMetadata& metadata);

}  // namespace calve
