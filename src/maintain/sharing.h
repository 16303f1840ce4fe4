#pragma once

#include "catalog/catalog.h"

// A table can be registered under several names, in one catalog or in many. All of them then need
// the same files.
namespace calve::maintain {

// The table property with the id that names this registration's marker file.
constexpr const char* kRegistrationProperty = "calve.registration";

// Describes another registration of the table, for a message, or returns "" if none is known. With
// `use_cache`, it trusts the locations of other tables that it looked up within the last hour.
std::string FindOtherRegistration(Catalog& catalog, const Table& table, bool use_cache = false);

// Registers a table. No catalog knows whether another has the table too, so unless `owns_files`,
// the new table gets gc.enabled=false, and a marker file in the metadata directory keeps the
// original table from deleting files. With `replaces`, it takes the place of any table of that
// name.
Table RegisterTable(Catalog& catalog, const TableName& name, const std::string& metadata_location,
                    bool owns_files, bool replaces = false);

// Drops the table and deletes its marker file, but leaves its other files.
void DropTable(Catalog& catalog, const TableName& name);
void DeleteOwnMarker(const Table& table);

}  // namespace calve::maintain
