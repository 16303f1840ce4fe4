#pragma once

#include <atomic>

#include "catalog/catalog.h"
#include "catalog/pointer/database.h"
#include "server/sweep.h"

namespace calve::server {

constexpr int64_t kDefaultAuditDays = 90;

// One change that someone has made.
struct AuditRecord {
  int64_t time_ms = 0;
  std::string principal;
  std::string address;
  std::string action;  // Such as "commit" or "drop table".
  TableName name;      // A principal has no namespace, and a namespace no name.
  std::string detail;
  std::string snapshot_id;  // Of the snapshot that the change has added, if any.
};

// The record of who changed what, in the state. Threads may share it.
class Audit {
 public:
  // With `days`, Add deletes the records that are older.
  Audit(std::shared_ptr<catalog::Database> state, Runtime& runtime, std::optional<int64_t> days)
      : state_(std::move(state)), runtime_(runtime), days_(days) {}

  // The change is made by now, so a failure to record it is only a warning.
  void Add(const AuditRecord& record);
  // Gives the records from the newest back, until `visit` returns false.
  void ForEach(const std::optional<TableName>& only, const std::function<bool(AuditRecord)>& visit);

 private:
  std::shared_ptr<catalog::Database> state_;
  Runtime& runtime_;
  const std::optional<int64_t> days_;
  Sweep sweep_;
  std::atomic<int64_t> count_ = 0;
};

}  // namespace calve::server
