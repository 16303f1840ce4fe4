#pragma once

#include "ingest/destination.h"

namespace calve::ingest {

// Takes each message of a parcel to its table or, if it cannot go there, to the dead letters.
class Delivery {
 public:
  // What became of a parcel.
  struct Outcome {
    // Each ResultJson, by the pieces' table.
    Properties results;
    // Why messages were set aside, by their tags.
    std::map<std::string, std::string> refusals;
    int64_t rows_written = 0;
    int64_t messages_set_aside = 0;
    // Of a replay: a new letter, of the messages that had no table before, to be replayed next.
    std::optional<LetterId> routed;
  };

  Delivery(Destination& destination, Parcel parcel);

  // A failure that no retry mends is thrown only if the route stops on errors, or if it leaves a
  // letter no better off. After any failure, another delivery goes on where this one stopped.
  Outcome Run();

 private:
  using Chosen = std::vector<const Piece*>;

  void RouteAgain();
  void SetAsideFaulty();
  void Write(const std::string& table, const Chosen& pieces);
  void SetAside(const Chosen& pieces, BatchId key, const std::string& reason);
  // A key that nothing has been committed with.
  BatchId NewKey() const;
  bool IsReplay() const { return parcel_.id.part != 0; }

  Destination& destination_;
  Parcel parcel_;
  std::set<int64_t> settled_;  // By their places.
  Outcome outcome_;
};

}  // namespace calve::ingest
