#pragma once

#include <memory>
#include <optional>
#include <string>

#include "catalog/catalog.h"

// Finds catalogs and tables by what users call them.
namespace calve::catalog {

// From these properties alone.
std::shared_ptr<Catalog> MakeCatalog(const std::string& name, Properties properties,
                                     const Environment& environment);
// PyIceberg's load_catalog: the configured properties of that name, with these laid over them.
// Without a name it is the default catalog.
std::shared_ptr<Catalog> LoadCatalog(const std::optional<std::string>& name,
                                     const Properties& properties, const Environment& environment);

// A table by its directory or metadata file, only for reading. If `moved`, its files are looked
// for where it now is.
Table OpenTable(const std::string& location, bool moved, const Properties& properties,
                const Environment& environment);

// How another process reaches a table's files, given the properties of its catalog.
std::shared_ptr<Storage> StorageOfTable(const TableName& name, const Properties& properties,
                                        const Environment& environment);

// The table, with its files looked for around its metadata file.
Table AsMoved(Table table);

struct TableAddress {
  std::shared_ptr<Catalog> catalog;
  TableName name;
};

// The command line's --catalog and --set.
struct CatalogChoice {
  // A directory, URI or configured name. If empty: the configured default, else ./warehouse.
  std::string catalog;
  Properties properties;
  Environment environment;

  std::shared_ptr<Catalog> Open() const;
  // The table in this directory, in a filesystem catalog of its own.
  TableAddress AddressOfDirectory(const std::string& directory) const;
  // `table` is a name, or without a chosen catalog perhaps a location.
  bool IsLocation(const std::string& table) const;
  TableAddress AddressOf(const std::string& table) const;
  Table OpenForReading(const std::string& table, bool moved) const;
};

}  // namespace calve::catalog
