#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "table/read/scan.h"
#include "table/write/write.h"

// Reads and writes that a driver plans and commits, and that workers in other processes carry out.
// These reach the files with the `storage_properties` of the driver's catalog.
namespace calve::distribute {

// What all shares of a scan have in common. If the table has `moved`, its files are looked for
// around the metadata file.
std::string SerializeScan(const table::Scan& scan, const Properties& storage_properties,
                          bool moved);

struct Share {
  int64_t stored_bytes = 0;
  std::string tasks;
};

// All tasks of a scan, with no more of each than reading it takes.
class SharedPlan {
 public:
  explicit SharedPlan(const table::Scan& scan);

  int64_t stored_bytes() const { return stored_bytes_; }
  // Runs of neighbouring files of about equal size: `count` if there are so many files, at least 1.
  std::vector<Share> Split(size_t count) const;

 private:
  struct Task {
    int64_t stored_bytes;
    std::string json;
    // Positions in `common_`: its residual filter, and then its delete files.
    std::vector<uint32_t> common;
  };

  std::vector<Task> tasks_;
  Strings common_;
  int64_t stored_bytes_ = 0;
};

// The scan's limit does not apply.
RowStream ReadShare(std::string_view scan, std::string_view tasks, const Environment& environment);

// Has workers call WriteShare with `job`. It returns what they gave, once for each of the rows.
using Distribute = std::function<Strings(const std::string& job)>;

// PlanWriteOfFiles, with the files of these workers.
table::ChangePlanner PlanSharedWrite(Catalog& catalog, TableName name,
                                     Properties storage_properties, Distribute distribute,
                                     table::WriteOptions options);

// Writes data files, and returns a manifest of them.
std::string WriteShare(std::string_view job, const RowStream& rows, const Environment& environment);

}  // namespace calve::distribute
