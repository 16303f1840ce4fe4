#pragma once

#include <memory>

#include "catalog/catalog.h"
#include "catalog/pointer/database.h"

// The factory for each kind of catalog, and the errors that all kinds share.
namespace calve::catalog {

// Table a.b is the directory a/b under the property "warehouse", as in Java's HadoopCatalog.
std::shared_ptr<Catalog> MakeFilesystemCatalog(Properties properties, Environment environment);
// Finds the newest metadata file of the table in a directory, whichever catalog wrote it.
std::string FindMetadataFile(Storage& storage, const std::string& directory);

// Keeps its pointers in the tables that PyIceberg's SqlCatalog and Java's JdbcCatalog use.
std::shared_ptr<Catalog> MakeSqlCatalog(std::string name, std::shared_ptr<Database> database,
                                        Properties properties, Environment environment);

// AWS Glue's Data Catalog.
std::shared_ptr<Catalog> MakeGlueCatalog(Properties properties, Environment environment);

// A Hive Metastore, by Thrift's binary protocol without SASL.
std::shared_ptr<Catalog> MakeHiveCatalog(Properties properties, Environment environment);

// A client of Iceberg's REST protocol, which first contacts the server when it is needed. The
// server's configuration cannot override the `fixed` properties.
std::shared_ptr<Catalog> MakeRestCatalog(Properties properties, Environment environment,
                                         const Properties& fixed = {});

[[noreturn]] void FailAsExisting(const Namespace& space);
[[noreturn]] void FailAsExisting(const TableName& name);
[[noreturn]] void FailAsTaken(const TableName& name);
[[noreturn]] void FailAsNotEmpty(const Namespace& space);
[[noreturn]] void FailAsConflict(const TableName& name);
// For a failure after a commit was sent, which may therefore have landed.
[[noreturn]] void FailAsCommitUnknown(const std::exception& cause);

}  // namespace calve::catalog
