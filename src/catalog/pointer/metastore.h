#pragma once

#include <string>

#include "catalog/pointer/pointer_catalog.h"

namespace calve::catalog {

// What Glue and Hive share: databases of one level, and a pointer among a table's parameters.
class MetastoreCatalog : public PointerCatalog {
 public:
  using PointerCatalog::PointerCatalog;

  bool Can(Ability ability) override;
  std::vector<Namespace> ListNamespaces(const Namespace& parent) override;
  void UpdateNamespace(const Namespace& space, const Properties& updates,
                       const Strings& removals) override;
  Site SiteFor(const TableName& name, const TableMetadata& draft) override;

 protected:
  virtual Strings ListDatabases() = 0;
  // Gives it these properties in place of those that it has.
  virtual void AlterDatabase(const std::string& name, const Properties& properties) = 0;

  std::string_view NamespaceSuffix() const override { return ".db"; }
};

const std::string& DatabaseOf(const Namespace& space);
// The metadata file that these parameters point at. Empty unless they are an Iceberg table's.
std::string PointerIn(const Properties& parameters);
std::string RequirePointer(const TableName& name, const Properties& parameters);
// The parameters after a commit. Those that are not Iceberg's stay.
Properties ParametersFor(Properties parameters, const Table* base, const Table& next);

// The nearest type that Hive has, for tools that list columns.
std::string HiveType(const Type& type);
// Text as a metastore takes it: no more bytes than these, and a space for each control character.
std::string ShortLine(std::string_view text, size_t most_bytes);

}  // namespace calve::catalog
