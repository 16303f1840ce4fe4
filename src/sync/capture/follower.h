#pragma once

#include "sync/capture/decoder.h"
#include "sync/capture/log_stream.h"
#include "sync/job.h"

namespace calve::sync::capture {

// Applies a slot's log to the mirrors. One thread reads on while another commits.
class Follower {
 public:
  // `confirmed` is the slot's position, and `stored` the highest of any mirror.
  Follower(Job& job, const std::string& slot, std::vector<Followed> tables, uint64_t confirmed,
           uint64_t stored);

  // Returns when all before `end` is committed, or `should_stop` says so, or a table is stale.
  void Run(uint64_t end, const std::function<bool()>& should_stop);

  // The tables that need a refresh, with the reasons.
  Properties stale;
  Names changed;

 private:
  // Changes up to one position, and what became of them.
  struct Round {
    uint64_t position = 0;
    std::vector<TableChanges> changes;
    std::vector<std::optional<Error>> failures;
  };

  bool IsDue() const;
  void StartRound();
  void Commit(Round& round, bool is_behind);
  void FinishRound();
  void NoteTransaction();

  Job& job_;
  const std::vector<Followed> tables_;
  uint64_t position_;  // All before it has been received.
  uint64_t confirmed_;
  uint64_t stored_;
  LogStream stream_;
  Decoder decoder_;
  std::optional<int64_t> oldest_ms_;
  int64_t round_ms_;
  std::optional<Error> failure_;
  Round round_;
  std::optional<Background> committing_;
};

}  // namespace calve::sync::capture
