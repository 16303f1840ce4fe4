#pragma once

#include "catalog/catalog.h"

// A table can be registered under several names, in one catalog or in many. All of them then need
// the same files.
namespace calve::maintain {

// Tells a registration's own note from those of others.
constexpr const char* kRegistrationProperty = "calve.registration";

// Names another registration of the table, in words for a message. Empty if none is known.
// With `is_routine`, it relies on where it has found the catalog's tables within the last hour.
std::string FindOtherRegistration(Catalog& catalog, const Table& table, bool is_routine = false);

// No catalog knows whether another has the table too. So unless the caller says that it
// `owns_files`, the new table deletes none, and leaves a note among them that keeps the first from
// deleting any.
Table RegisterTable(Catalog& catalog, const TableName& name, const std::string& metadata_location,
                    bool owns_files);

// Leaves the table's files, but takes its note back.
void DropTable(Catalog& catalog, const TableName& name);
void DeleteOwnNote(const Table& table);

}  // namespace calve::maintain
