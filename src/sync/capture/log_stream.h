#pragma once

#include "db/postgres.h"
#include "sync/sync.h"

namespace calve::sync::capture {

// A slot's messages, by PostgreSQL's streaming replication protocol.
class LogStream {
 public:
  // Starts at the first transaction that commits at `position` or later.
  LogStream(const SyncOptions& options, const std::string& slot, uint64_t position);

  // Returns a message of pgoutput, valid until the next, or nothing if none has come for a moment.
  std::optional<std::string_view> Next();
  // Every transaction that commits before this position has at least begun to be sent.
  uint64_t sent() const { return sent_; }
  // The server's clock when it sent the last message, in microseconds since 2000.
  int64_t sent_at() const { return sent_at_; }

  // Lets the source discard its log before the position, which must never go back.
  void Confirm(uint64_t position);
  // Must be called every few seconds while Next is not, or the server hangs up.
  void KeepAlive();
  // Waits a moment for the server to take the last confirmation.
  void End();

 private:
  void SendStatus(bool wants_reply);

  Runtime& runtime_;
  std::unique_ptr<db::Postgres> server_;
  uint64_t sent_ = 0;
  int64_t sent_at_ = 0;
  uint64_t confirmed_ = 0;
  int64_t status_ms_ = 0;
};

}  // namespace calve::sync::capture
