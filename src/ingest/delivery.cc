#include "ingest/delivery.h"

#include <algorithm>
#include <span>

#include "db/blocking.h"
#include "ingest/history.h"

namespace calve::ingest {
namespace {

using Chosen = std::vector<const Piece*>;
using Span = std::span<const Piece* const>;
// Pieces that a table refuses for their own rows, each with its reason.
using Culprits = std::map<const Piece*, std::string>;

bool MayPass(const Error& error) { return error.retryable() || error.kind() == kInterrupted; }

InterruptScope Deadline(const RouteConfig& route) {
  return db::AnswerWithin(std::chrono::milliseconds(route.append.timeout_ms.value()),
                          "the catalog");
}

std::optional<Table> FindTable(Destination& destination, const TableName& name) {
  const InterruptScope deadline = Deadline(destination.route);
  return destination.catalog()->FindTable(name);
}

std::string WriteKeyOf(const RouteConfig& route, BatchId key) {
  return Format("{}-{}-{}", route.append.write_key.empty() ? route.name : route.append.write_key,
                key.epoch, key.number);
}

// Appends the rows, unless the table holds those of that key.
input::AppendResult AppendOnce(Destination& destination, const TableName& name, Span pieces,
                               BatchId key) {
  input::AppendOptions options = destination.route.append;
  options.write_key = WriteKeyOf(destination.route, key);
  options.provenance = ProvenanceOf(destination.route.name);
  options.progress = {destination.progress_property, key.epoch, key.number};
  for (const LetterId& letter : destination.letters.All())
    options.progress->pinned.insert(letter.number);
  return input::AppendRows(*destination.catalog(), name, InputOf(pieces, destination.route),
                           options);
}

std::optional<std::string> FaultOf(Span pieces, const TableMetadata* table,
                                   const RouteConfig& route) {
  CheckInterrupt();
  try {
    input::CheckRows(table, InputOf(pieces, route), route.append);
    return std::nullopt;
  } catch (const Error& error) {
    if (error.kind() != kInvalid) throw;
    return error.what();
  }
}

void Bisect(Span pieces, const TableMetadata* table, const RouteConfig& route, Culprits& culprits) {
  const std::optional<std::string> fault = FaultOf(pieces, table, route);
  if (!fault) return;
  const size_t known = culprits.size();
  if (pieces.size() > 1) {
    Bisect(pieces.first(pieces.size() / 2), table, route, culprits);
    Bisect(pieces.subspan(pieces.size() / 2), table, route, culprits);
  }
  if (culprits.size() > known) return;
  // Of messages that fail only together, such as over their columns' names, the later one goes.
  const auto culprit = std::partition_point(
      pieces.begin(), pieces.end() - 1,
      [&](const Piece* const& last) { return !FaultOf({pieces.data(), &last + 1}, table, route); });
  culprits[*culprit] = *fault;
}

Culprits FindCulprits(Destination& destination, const TableName& name, Span pieces) {
  std::optional<Table> table;
  try {
    table = FindTable(destination, name);
  } catch (const Error& error) {
    if (MayPass(error)) throw;
    return {};
  }
  Culprits culprits;
  Bisect(pieces, table ? table->metadata.get() : nullptr, destination.route, culprits);
  return culprits;
}

class Delivery {
 public:
  Delivery(Destination& destination, Parcel parcel)
      : to_(destination), parcel_(std::move(parcel)) {}

  Outcome Run() {
    Resume();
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

 private:
  bool IsReplay() const { return parcel_.id.part != 0; }
  // A key that nothing has been committed with.
  BatchId NewKey() const { return {parcel_.id.number, to_.runtime.Random()}; }

  // What an earlier delivery set aside stays so, as the rest may have landed without it.
  void Resume() {
    for (const LetterId& id : to_.letters.All()) {
      if (id.number != parcel_.id.number || id.parent != parcel_.id.part) continue;
      const Parcel letter = to_.letters.Read(id);
      for (const Piece& piece : letter.pieces) NoteSetAside(piece.origin, piece.tag, letter.reason);
    }
    // Nor may a power cut bring back the parent of a letter that has been replayed.
    if (!settled_.empty() || IsReplay()) to_.letters.Sync();
  }

  // The configuration may have changed since, and may again before a later replay. So the messages
  // that now find their tables are stored like that, before any of them is written.
  void RouteAgain() {
    Pieces routed;
    for (Piece& piece : parcel_.pieces) {
      const bool lacks_table = piece.table.empty() && !to_.route.table.IsFixed();
      if (settled_.contains(piece.place) || piece.is_damaged ||
          (piece.fault.empty() && !lacks_table))
        continue;
      try {
        piece.fault.clear();
        std::ranges::move(to_.router.Split(piece), std::back_inserter(routed));
        settled_.insert(piece.place);
      } catch (const Error& error) {
        if (error.retryable()) throw;
        piece.fault = error.what();
      }
    }
    if (!routed.empty())
      outcome_.routed =
          to_.letters.Add(parcel_.id, NewKey(), std::move(routed), "a replay was cut short");
  }

  // These would be refused at once if they came by HTTP, so they never stop a route.
  void SetAsideFaulty() {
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

  void Write(const std::string& table, const Chosen& pieces) {
    std::optional<TableName> name;
    try {
      name = to_.router.TableOf(table);
      const input::AppendResult result = AppendOnce(to_, *name, pieces, parcel_.key);
      outcome_.results[table] = input::ResultJson(result);
      outcome_.rows_rejected += result.rejected_rows;
      for (const Piece* piece : pieces) {
        settled_.insert(piece->place);
        outcome_.rows_written += piece->rows;
      }
    } catch (const Error& error) {
      if (MayPass(error) || (to_.route.stops_on_error && !IsReplay())) throw;
      const bool may_be_rows = name && error.kind() == kInvalid;
      if (error.kind() != kInvalid) outcome_.table_failure = error.what();
      SetAsideRefused(pieces, may_be_rows ? FindCulprits(to_, *name, pieces) : Culprits(), error);
    }
  }

  // Only the culprits go, unless all are or none is. The rest is written in the next round.
  void SetAsideRefused(const Chosen& pieces, const Culprits& culprits, const Error& error) {
    Chosen guilty;
    for (const auto& [piece, reason] : culprits) {
      guilty.push_back(piece);
      if (!piece->tag.empty()) outcome_.refusals[piece->tag] = reason;
    }
    const std::string reason = culprits.empty() ? error.what() : culprits.begin()->second;
    if (!guilty.empty() && guilty.size() < pieces.size()) return SetAside(guilty, NewKey(), reason);
    if (IsReplay() && pieces.size() == parcel_.pieces.size()) throw Error(error.kind(), reason);
    // An earlier attempt may have landed without an answer, so they keep their key.
    SetAside(pieces, parcel_.key, reason);
  }

  void SetAside(const Chosen& pieces, BatchId key, const std::string& reason) {
    Pieces copies;
    for (const Piece* piece : pieces) copies.push_back(*piece);
    to_.letters.Add(parcel_.id, key, std::move(copies), reason);
    for (const Piece* piece : pieces) NoteSetAside(piece->place, piece->tag, reason);
    to_.runtime.Warn(Format("route '{}' sets {} messages of batch {} aside as a dead letter: {}",
                            to_.route.name, pieces.size(), parcel_.id.number, reason));
  }

  void NoteSetAside(int64_t place, const std::string& tag, const std::string& reason) {
    settled_.insert(place);
    if (!tag.empty()) outcome_.refusals.emplace(tag, reason);
    ++outcome_.messages_set_aside;
  }

  Destination& to_;
  Parcel parcel_;
  std::set<int64_t> settled_;  // The places of the pieces that are in a table or a letter.
  Outcome outcome_;
};

}  // namespace

Destination::Destination(const RouteConfig& route, const SpoolDirectory& spool)
    : route(route),
      runtime(*route.catalog.environment.runtime),
      progress_property(Format("calve.ingest.{}.{}", spool.id(), route.name)),
      router(route, spool.DirectoryOf(route.name)),
      letters(spool.DirectoryOf(route.name), runtime) {}

std::shared_ptr<Catalog> Destination::catalog() {
  std::unique_lock lock(mutex_);
  if (catalog_) return catalog_;
  lock.unlock();
  const InterruptScope deadline = Deadline(route);
  std::shared_ptr<Catalog> opened = route.open_catalog(route.catalog);
  lock.lock();
  return catalog_ = std::move(opened);
}

Outcome Deliver(Destination& destination, Parcel parcel) {
  return Delivery(destination, std::move(parcel)).Run();
}

Outcome Recall(Destination& destination, BatchId batch, const Pieces& message) {
  const std::string& tag = message[0].tag;
  if (const auto fate = destination.letters.FateOf(batch.number, tag))
    return {.refusals = {{tag, *fate}}};
  Outcome outcome;
  for (const Piece& piece : message) {
    const TableName name = destination.router.TableOf(piece.table);
    const std::optional<Table> table = FindTable(destination, name);
    if (!table)
      Fail(kNoSuchTable, "the rows were written, but table '{}' is gone", name.ToString());
    const table::CommitResult commit{
        .table = *table,
        .snapshot = catalog::FindWrite(*table->metadata, WriteKeyOf(destination.route, batch)),
        .already_committed = true};
    outcome.results[piece.table] = input::ResultJson({.table = name.ToString(), .commit = commit});
  }
  return outcome;
}

}  // namespace calve::ingest
