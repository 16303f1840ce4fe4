#pragma once

#include <map>
#include <mutex>

#include "net/prometheus.h"
#include "sync/mirror.h"

namespace calve::sync {

// What has happened to each table, and to the sync as a whole. Threads may share it.
class Report {
 public:
  explicit Report(const SyncOptions& options) : options_(options) {}

  // `how` is the result to show if rows have changed, or the table was created.
  void NoteCommit(const Mirror& mirror, const table::RowCounts& counts, const std::string& how);
  void NoteFailure(const std::string& table, const Error& error);
  // Sets the result of a table that was not written.
  void Note(const std::string& table, const std::string& result, const Strings& notes);
  // Adds a note that stays through later results. An empty one removes it.
  void Remark(const std::string& table, const std::string& note);
  // Forgets the failures of tables that are no longer chosen.
  void KeepOnly(const std::vector<SourceTable>& tables);

  bool empty() const;
  bool has_failures() const;
  TypedRows Rows() const;
  void FailIfAnyFailed() const;

  // The rest is for a sync that follows. `state` is "copying", "ok", "retrying" and so on.
  void SetState(const std::string& state, const std::string& error = "");
  // The time at which the oldest change that is not in its table was committed, if there is one.
  void SetBehindSince(std::optional<int64_t> time_ms);
  void SetSlotBytes(int64_t bytes);
  // Answers /health and /metrics.
  net::ServerReply Answer(const net::ServerRequest& request, const std::string& upkeep_failure);

 private:
  static constexpr const char* kWaiting = "waiting";

  struct Line {
    std::string result = kWaiting;
    std::optional<int64_t> rows;
    int64_t added = 0;
    int64_t removed = 0;
    std::string remark;
    Strings changes;  // To the columns, in this run.
    Strings notes;
    std::optional<Error> failure;
  };

  const SyncOptions& options_;
  mutable std::mutex mutex_;
  std::map<std::string, Line> lines_;
  std::string state_ = "copying";
  std::string error_;
  std::optional<int64_t> behind_since_ms_;
  std::optional<int64_t> slot_bytes_;
  net::Prometheus metrics_;
};

// Says where the mirror's columns differ from what the source's definition suggests.
Strings NotesOn(const Mirror& mirror);

}  // namespace calve::sync
