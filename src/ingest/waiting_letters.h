#pragma once

#include "ingest/delivery.h"

namespace calve::ingest {

// Replays the dead letters that hold Sparkplug data, once a birth may explain them. One thread uses
// it, between batches.
class WaitingLetters {
 public:
  explicit WaitingLetters(Destination& destination) : to_(destination) {}

  // Whether there may be something to replay. The first call looks at all dead letters.
  bool HasWork();
  void NoteNewLetters() { has_looked_ = false; }
  // Tries the oldest that is due, unless an operator's command holds the dead letters.
  std::optional<Outcome> ReplayOne();

 private:
  void Look();

  Destination& to_;
  bool has_looked_ = false;
  std::map<DeadLetterId, std::set<std::string>> awaited_;  // The nodes of each dead letter.
  std::set<DeadLetterId> due_;
};

}  // namespace calve::ingest
