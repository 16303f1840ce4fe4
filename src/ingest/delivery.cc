#include "ingest/delivery.h"

#include <algorithm>

namespace calve::ingest {

Delivery::Delivery(Destination& destination, Parcel parcel)
    : destination_(destination), parcel_(std::move(parcel)) {
  // What an earlier delivery set aside stays so, as the rest may have landed without it.
  for (const LetterId& id : destination_.letters.All()) {
    if (id.number != parcel_.id.number || id.parent != parcel_.id.part) continue;
    const Parcel letter = destination_.letters.Read(id);
    for (const Piece& piece : letter.pieces) {
      settled_.insert(piece.origin);
      if (!piece.tag.empty()) outcome_.refusals.emplace(piece.tag, letter.reason);
    }
    outcome_.messages_set_aside += std::ssize(letter.pieces);
  }
  // Nor may a power cut bring back the parent of a letter that has been replayed.
  if (!settled_.empty() || IsReplay()) destination_.letters.Sync();
}

// The configuration may have changed since, and may again before a later replay. So the messages
// that now find their tables are stored like that, before any of them is written.
void Delivery::RouteAgain() {
  Pieces routed;
  for (Piece& piece : parcel_.pieces) {
    const bool lacks_table = piece.table.empty() && !destination_.route.table.IsFixed();
    if (settled_.contains(piece.place) || piece.is_damaged || (piece.fault.empty() && !lacks_table))
      continue;
    try {
      piece.fault.clear();
      std::ranges::move(destination_.router.Split(piece), std::back_inserter(routed));
      settled_.insert(piece.place);
    } catch (const Error& error) {
      if (error.retryable()) throw;
      piece.fault = error.what();
    }
  }
  if (!routed.empty())
    outcome_.routed =
        destination_.letters.Add(parcel_.id, NewKey(), std::move(routed), "a replay was cut short");
}

Delivery::Outcome Delivery::Run() {
  if (IsReplay()) RouteAgain();
  SetAsideFaulty();
  while (true) {
    std::map<std::string, Chosen> tables;
    for (const Piece& piece : parcel_.pieces) {
      if (!settled_.contains(piece.place)) tables[piece.table].push_back(&piece);
    }
    if (tables.empty()) return std::move(outcome_);
    for (const auto& [table, pieces] : tables) Write(table, pieces);
  }
}

// These would be refused at once if they came by HTTP, so they never stop a route.
void Delivery::SetAsideFaulty() {
  for (const bool damaged : {true, false}) {
    Chosen faulty;
    for (const Piece& piece : parcel_.pieces) {
      if (!piece.fault.empty() && piece.is_damaged == damaged && !settled_.contains(piece.place))
        faulty.push_back(&piece);
    }
    if (faulty.empty()) continue;
    if (IsReplay() && faulty.size() == parcel_.pieces.size())
      throw Error(damaged ? kCorrupt : kInvalid, faulty[0]->fault);
    SetAside(faulty, NewKey(), faulty[0]->fault);
  }
}

void Delivery::Write(const std::string& table, const Chosen& pieces) {
  std::optional<TableName> name;
  try {
    name = destination_.router.TableOf(table);
    outcome_.results[table] = ResultJson(destination_.Append(*name, pieces, parcel_.key));
    for (const Piece* piece : pieces) {
      settled_.insert(piece->place);
      outcome_.rows_written += piece->rows;
    }
  } catch (const Error& error) {
    if (error.retryable() || error.kind() == kInterrupted ||
        (destination_.route.stops_on_error && !IsReplay()))
      throw;
    std::map<const Piece*, std::string> reasons;
    if (name && error.kind() == kInvalid) reasons = destination_.FindCulprits(*name, pieces);
    Chosen culprits;
    for (const auto& [piece, reason] : reasons) {
      culprits.push_back(piece);
      if (!piece->tag.empty()) outcome_.refusals[piece->tag] = reason;
    }
    const std::string reason = reasons.empty() ? error.what() : reasons.begin()->second;
    if (!culprits.empty() && culprits.size() < pieces.size())
      return SetAside(culprits, NewKey(), reason);
    if (IsReplay() && pieces.size() == parcel_.pieces.size()) throw Error(error.kind(), reason);
    // An earlier attempt may have landed without an answer, so they keep their key.
    SetAside(pieces, parcel_.key, reason);
  }
}

void Delivery::SetAside(const Chosen& pieces, BatchId key, const std::string& reason) {
  Pieces copies;
  for (const Piece* piece : pieces) copies.push_back(*piece);
  destination_.letters.Add(parcel_.id, key, std::move(copies), reason);
  for (const Piece* piece : pieces) {
    settled_.insert(piece->place);
    if (!piece->tag.empty()) outcome_.refusals.emplace(piece->tag, reason);
  }
  outcome_.messages_set_aside += std::ssize(pieces);
  destination_.runtime.Warn(
      Format("route '{}' sets {} messages of batch {} aside as a dead letter: {}",
             destination_.route.name, pieces.size(), parcel_.id.number, reason));
}

BatchId Delivery::NewKey() const { return {parcel_.id.number, destination_.runtime.Random()}; }

}  // namespace calve::ingest
