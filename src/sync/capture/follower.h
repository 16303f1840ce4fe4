#pragma once

#include "sync/capture/decoder.h"
#include "sync/capture/log_stream.h"
#include "sync/capture/survey.h"

namespace calve::sync::capture {

// Applies a slot's log to the survey's logged mirrors, in rounds. One thread reads on while another
// commits the last round.
class Follower {
 public:
  Follower(Job& job, const Slot& slot, const Survey& survey);

  // Returns when all before `end` is committed, or when the source calls for a new survey.
  void Run(uint64_t end);

  // The tables that need a refresh, with the reasons.
  Properties stale;
  Names changed;

 private:
  // The changes up to one position. The committing thread fills in what became of them.
  struct Round {
    uint64_t position = 0;
    std::vector<TableChanges> changes;
    bool is_behind = false;
    bool confirms = false;
    Properties stale;  // So far, and then with this round's.
    bool needs_survey = false;
  };

  // Returns whether a transaction is open.
  bool Receive();
  bool IsDue() const;
  void StartRound(bool is_last);
  void FinishRound();

  void Commit(Round& round);
  void CheckDefinitions(Round& round) const;
  void CommitCheckpoint(const Round& round) const;

  Job& job_;
  const Slot& slot_;
  const Survey& survey_;
  uint64_t position_;  // All before it has been received.
  uint64_t confirmed_;
  LogStream stream_;
  Decoder decoder_;
  bool is_stream_broken_ = false;
  bool needs_survey_ = false;
  std::optional<int64_t> oldest_ms_;  // When the source committed the first waiting change.
  const int64_t start_ms_;
  int64_t round_ms_;
  int64_t confirmed_ms_;
  Round round_;
  std::optional<Background> committing_;
};

}  // namespace calve::sync::capture
