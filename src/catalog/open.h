#pragma once

#include <memory>
#include <optional>
#include <string>

#include "catalog/catalog.h"

// Finds catalogs and tables by what users call them.
namespace calve::catalog {

// The property "type" in lower case, or the type that "uri" implies, or "".
std::string TypeOf(const Properties& properties);
// Makes a catalog from `properties` alone, without reading any configuration.
std::shared_ptr<Catalog> MakeCatalog(const std::string& name, Properties properties,
                                     const Environment& environment);

// Opens a table read-only, by its directory or metadata file. `moved` applies AsMoved to it.
Table OpenTable(const std::string& location, bool moved, const Properties& properties,
                const Environment& environment);

// Returns the storage through which a worker process reaches a table's files.
std::shared_ptr<Storage> StorageOfTable(const TableName& name, const Properties& properties,
                                        const Environment& environment);

// For a table that was copied or moved: looks for its files relative to its metadata file.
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
  // Addresses the table in `directory` through a filesystem catalog of the parent directory.
  TableAddress AddressOfDirectory(const std::string& directory) const;
  // Whether `table` is a path or URI, not a name. It is always a name if a catalog was chosen.
  bool IsLocation(const std::string& table) const;
  TableAddress AddressOf(const std::string& table) const;
  Table OpenForReading(const std::string& table, bool moved) const;
};

}  // namespace calve::catalog
