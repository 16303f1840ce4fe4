#pragma once

#include <functional>
#include <optional>
#include <string>

#include "table/change.h"

namespace calve {

struct CommitResult {
  Table table;
  // The snapshot that holds the rows, within `table`. nullptr if there was nothing to record.
  const Snapshot* snapshot = nullptr;
  bool created = false;
  bool already_committed = false;
  int64_t rows = 0;
  int64_t files = 0;
  int64_t bytes = 0;
};

struct CommitOptions {
  std::string write_key;
  // More entries for the snapshot's summary.
  Properties summary;
  // If set, the table must exist and be this one, not a later one of its name.
  std::optional<std::string> table_uuid;
};

// Makes the change that fits the table as it is now; `base` is nullptr if there is none. After a
// conflict it is asked again.
using ChangePlanner = std::function<Change(const Table* base)>;

// The one way in which tables change. It deletes the change's files unless they may be in use.
CommitResult CommitChange(Catalog& catalog, const TableName& name, const ChangePlanner& plan,
                          const CommitOptions& options);

}  // namespace calve
