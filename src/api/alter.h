#pragma once

#include <optional>
#include <string>

#include "base/properties.h"
#include "base/text.h"
#include "calve/client.h"
#include "catalog/open.h"

namespace calve::api {

// Changes to a table, in the words of `calve alter`.
struct Alterations {
  // Each is one column, as in "address.zip string [default 'none']", or a list of top-level
  // columns.
  Strings add, widen, retype;
  Strings drop, make_optional;
  Properties rename;
  std::optional<std::string> partition_by, order_by;
  Properties properties;
  Strings unset;
  Strings tags, branches, drop_refs;
  // Lets a branch be published although main has commits that it lacks.
  bool force = false;
};

// Makes all changes in one commit. Tags and branches point at the snapshot that `chosen` names.
void AlterTable(const catalog::TableAddress& table, const Alterations& wanted,
                const ScanSettings& chosen);
// Makes the snapshot that `chosen` names the current one, and returns its id.
int64_t RollBackTo(const catalog::TableAddress& table, const ScanSettings& chosen);

// Calls maintain::RegisterTable, and creates the namespace if it is missing.
void RegisterFile(Catalog& catalog, const TableName& name, const std::string& metadata_location,
                  bool owns_files);
// `to` holds the parts of the new name. If it has only one, the table stays in its namespace.
void RenameTable(Catalog& catalog, const TableName& from, Strings to);

}  // namespace calve::api
