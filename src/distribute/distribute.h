#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "table/read/scan.h"
#include "table/write/write.h"

// Reads and writes that a *driver* plans and commits, and that *workers* in other processes carry
// out. This folder only makes and reads the strings that pass between them; the caller, such as
// Python on Ray, delivers them. Workers reach files with the driver's `storage_properties`.
//
// To read, the driver splits a ScanPlan into *task groups*, and sends each worker one of them along
// with SerializeScan's result. The worker calls ReadTaskGroup. To write, the driver adds
// PlanDistributedWrite to a transaction. Each worker calls WriteOnWorker and returns a manifest,
// and the driver commits all of their files as one snapshot.
//
// A new member of DataFile must be added to FileToJson and FileFromJson in distribute.cc.
namespace calve::distribute {

// Serializes what all task groups of a scan have in common. If `moved` is set, workers look for the
// table's files relative to its metadata file.
std::string SerializeScan(const table::Scan& scan, const Properties& storage_properties,
                          bool moved);

struct TaskGroup {
  int64_t stored_bytes = 0;
  std::string tasks;  // JSON, for ReadTaskGroup.
};

// All tasks of a scan, each reduced to what a worker needs in order to read it.
class ScanPlan {
 public:
  explicit ScanPlan(const table::Scan& scan);

  int64_t stored_bytes() const { return stored_bytes_; }
  // Splits the tasks, in order, into `count` groups of about equal size. There are fewer groups if
  // there are fewer files, but always at least one.
  std::vector<TaskGroup> Split(size_t count) const;

 private:
  struct Task {
    int64_t stored_bytes;
    std::string json;
    // The positions in `common_` of the task's residual filter, and then of its delete files.
    std::vector<uint32_t> common;
  };

  std::vector<Task> tasks_;
  Strings common_;
  int64_t stored_bytes_ = 0;
};

// Reads one task group on a worker. The scan's limit does not apply.
RowStream ReadTaskGroup(std::string_view scan, std::string_view tasks,
                        const Environment& environment);

// Has the workers call WriteOnWorker with `job`, and returns their manifests. These must cover each
// row exactly once.
using RunWorkers = std::function<Strings(const std::string& job)>;

// Plans a write, as table::PlanWriteOfFiles does, of the files that the workers produce.
table::ChangePlanner PlanDistributedWrite(Catalog& catalog, TableName name,
                                          Properties storage_properties, RunWorkers run_workers,
                                          table::WriteOptions options);

// Writes data files, and returns a manifest of them.
std::string WriteOnWorker(std::string_view job, const RowStream& rows,
                          const Environment& environment);

}  // namespace calve::distribute
