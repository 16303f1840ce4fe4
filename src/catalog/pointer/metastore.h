#pragma once

#include <string>

#include "catalog/pointer/pointer_catalog.h"

namespace calve::catalog {

// What Glue and Hive share: databases of one level, and a pointer among a table's parameters.
class MetastoreCatalog : public PointerCatalog {
 public:
  using PointerCatalog::PointerCatalog;

  bool Supports(Capability capability) override;
  std::vector<Namespace> ListNamespaces(const Namespace& parent) override;
  void UpdateNamespace(const Namespace& space, const Properties& updates,
                       const Strings& removals) override;
  NewTableLocation LocateNewTable(const TableName& name, const TableMetadata& draft) override;

 protected:
  virtual Strings ListDatabases() = 0;
  // Replaces all of the database's properties.
  virtual void AlterDatabase(const std::string& name, const Properties& properties) = 0;

  std::string_view NamespaceSuffix() const override { return ".db"; }
};

const std::string& DatabaseOf(const Namespace& space);
// Returns the metadata location in a table's parameters, or "" if it is not an Iceberg table.
std::string PointerIn(const Properties& parameters);
std::string RequirePointer(const TableName& name, const Properties& parameters);
// Returns a table's parameters after a commit. Parameters that are not Iceberg's are kept.
Properties ParametersFor(Properties parameters, const Table* base, const Table& next);

// The nearest type that Hive has, for tools that list columns.
std::string HiveType(const Type& type);
// Truncates text to `most_bytes` and replaces control characters by spaces, as metastores require.
std::string ShortLine(std::string_view text, size_t most_bytes);

}  // namespace calve::catalog
