#pragma once

#include <string>

#include "catalog/pointer_catalog.h"

namespace calve {

// What Glue and Hive share: databases of one level, and a pointer among a table's parameters.
class MetastoreCatalog : public PointerCatalog {
 public:
  using PointerCatalog::PointerCatalog;

  Site SiteFor(const TableName& name, const TableMetadata& draft) override;

 protected:
  std::string_view NamespaceSuffix() const override { return ".db"; }

  static const std::string& DatabaseOf(const Namespace& space);
  // The metadata file that these parameters point at. Empty unless they are an Iceberg table's.
  static std::string PointerIn(const Properties& parameters);
  // The parameters after a commit. Those that are not Iceberg's stay.
  static Properties ParametersFor(Properties parameters, const Table* base, const Table& next);
  [[noreturn]] static void FailNotIceberg(const TableName& name);
};

// The nearest type that Hive has, for tools that list columns.
std::string HiveType(const Type& type);

}  // namespace calve
