#include "ingest/delivery.h"

#include <algorithm>

#include "catalog/recent_writes.h"
#include "db/blocking.h"

namespace calve::ingest {
namespace {

constexpr const char* kCreatorProperty = "calve.created-by-route";
constexpr const char* kRouteEntry = "calve.route";

using FragmentRefs = std::vector<const Fragment*>;
using Span = std::span<const Fragment* const>;
// Fragments that a table refuses because of their own rows, each with the reason.
using BadFragments = std::map<const Fragment*, std::string>;

bool IsTransient(const Error& error) { return error.retryable() || error.kind() == kInterrupted; }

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

// Appends the rows, unless the table's Progress shows that it already has the batch `key`.
input::AppendResult AppendOnce(Destination& destination, const TableName& name, Span fragments,
                               BatchId key) {
  input::AppendOptions options = destination.route.append;
  options.write_key = WriteKeyOf(destination.route, key);
  const std::string& route = destination.route.name;
  options.provenance = {
      .of_new_table = {{kCreatorProperty, route}, {"write.metadata.previous-versions-max", "10"}},
      .of_snapshot = {{kRouteEntry, route}}};
  options.progress = {destination.progress_property, key.epoch, key.number};
  for (const DeadLetterId& id : destination.dead_letters.All())
    options.progress->pinned.insert(id.number);
  return input::AppendRows(*destination.catalog(), name, InputOf(fragments, destination.route),
                           options);
}

std::optional<std::string> FaultOf(Span fragments, const TableMetadata* table,
                                   const RouteConfig& route) {
  CheckInterrupt();
  try {
    input::CheckRows(table, InputOf(fragments, route), route.append);
    return std::nullopt;
  } catch (const Error& error) {
    if (error.kind() != kInvalid) throw;
    return error.what();
  }
}

void Bisect(Span fragments, const TableMetadata* table, const RouteConfig& route,
            BadFragments& bad) {
  const std::optional<std::string> fault = FaultOf(fragments, table, route);
  if (!fault) return;
  const size_t known = bad.size();
  if (fragments.size() > 1) {
    Bisect(fragments.first(fragments.size() / 2), table, route, bad);
    Bisect(fragments.subspan(fragments.size() / 2), table, route, bad);
  }
  if (bad.size() > known) return;
  // If messages fail only together, as when their column names clash, the later one is blamed.
  const auto blamed = std::partition_point(
      fragments.begin(), fragments.end() - 1, [&](const Fragment* const& last) {
        return !FaultOf({fragments.data(), &last + 1}, table, route);
      });
  bad[*blamed] = *fault;
}

BadFragments FindBadFragments(Destination& destination, const TableName& name, Span fragments) {
  std::optional<Table> table;
  try {
    table = FindTable(destination, name);
  } catch (const Error& error) {
    if (IsTransient(error)) throw;
    return {};
  }
  BadFragments bad;
  Bisect(fragments, table ? table->metadata.get() : nullptr, destination.route, bad);
  return bad;
}

class Delivery {
 public:
  Delivery(Destination& destination, MessageSet messages)
      : to_(destination), messages_(std::move(messages)) {}

  Outcome Run() {
    Resume();
    if (IsReplay()) RouteAgain();
    SetAsideFaulty();
    while (true) {
      std::map<std::string, FragmentRefs> tables;
      for (const Fragment& fragment : messages_.fragments) {
        if (!handled_.contains(fragment.position)) tables[fragment.table].push_back(&fragment);
      }
      if (tables.empty()) return std::move(outcome_);
      for (const auto& [table, fragments] : tables) Write(table, fragments);
    }
  }

 private:
  bool IsReplay() const { return messages_.id.part != 0; }
  // Returns a key that no commit has used.
  BatchId NewKey() const { return {messages_.id.number, to_.runtime.Random()}; }

  // Fragments that an earlier attempt set aside stay there, as the rest may have been committed.
  void Resume() {
    for (const DeadLetterId& id : to_.dead_letters.All()) {
      if (id.number != messages_.id.number || id.parent != messages_.id.part) continue;
      const MessageSet earlier = to_.dead_letters.Read(id);
      for (const Fragment& fragment : earlier.fragments)
        NoteSetAside(fragment.origin, fragment.tag, earlier.reason);
    }
    // The file that a dead letter was split from has been deleted. Its replay makes that durable
    // first, or a power cut could bring the file back with the same messages.
    if (!handled_.empty() || IsReplay()) to_.dead_letters.Sync();
  }

  // Routes the messages that had no table, under the current configuration. The result is stored as
  // a dead letter before it is written, because a later replay might route them differently.
  void RouteAgain() {
    Fragments routed;
    for (Fragment& fragment : messages_.fragments) {
      const bool lacks_table = fragment.table.empty() && !to_.route.table.IsFixed();
      if (handled_.contains(fragment.position) || fragment.is_damaged ||
          (fragment.fault.empty() && !lacks_table))
        continue;
      try {
        fragment.fault.clear();
        std::ranges::move(to_.router.Split(fragment), std::back_inserter(routed));
        handled_.insert(fragment.position);
      } catch (const Error& error) {
        if (error.retryable()) throw;
        fragment.fault = error.what();
      }
    }
    if (!routed.empty())
      outcome_.routed =
          to_.dead_letters.Add(messages_.id, NewKey(), std::move(routed), "a replay was cut short");
  }

  // Sets damaged and unroutable messages aside, even in a route that stops on errors: had they come
  // by HTTP, only they would have been refused.
  void SetAsideFaulty() {
    for (const bool damaged : {true, false}) {
      FragmentRefs faulty;
      for (const Fragment& fragment : messages_.fragments) {
        if (!fragment.fault.empty() && fragment.is_damaged == damaged &&
            !handled_.contains(fragment.position))
          faulty.push_back(&fragment);
      }
      if (faulty.empty()) continue;
      if (IsReplay() && faulty.size() == messages_.fragments.size())
        throw Error(damaged ? kCorrupt : kInvalid, faulty[0]->fault);
      SetAside(faulty, NewKey(), faulty[0]->fault);
    }
  }

  void Write(const std::string& table, const FragmentRefs& fragments) {
    std::optional<TableName> name;
    try {
      name = to_.router.TableOf(table);
      const input::AppendResult result = AppendOnce(to_, *name, fragments, messages_.key);
      outcome_.results[table] = input::ResultJson(result);
      outcome_.rows_rejected += result.rejected_rows;
      for (const Fragment* fragment : fragments) {
        handled_.insert(fragment->position);
        outcome_.rows_written += fragment->rows;
      }
    } catch (const Error& error) {
      if (IsTransient(error) || (to_.route.stops_on_error && !IsReplay())) throw;
      const bool may_be_rows = name && error.kind() == kInvalid;
      if (error.kind() != kInvalid) outcome_.table_failure = error.what();
      SetAsideRefused(
          fragments, may_be_rows ? FindBadFragments(to_, *name, fragments) : BadFragments(), error);
    }
  }

  // Sets the bad fragments aside, and leaves the rest for the next round. If all or none of them
  // are bad, all are set aside.
  void SetAsideRefused(const FragmentRefs& fragments, const BadFragments& bad, const Error& error) {
    FragmentRefs refused;
    for (const auto& [fragment, reason] : bad) {
      refused.push_back(fragment);
      if (!fragment->tag.empty()) outcome_.refusals[fragment->tag] = reason;
    }
    const std::string reason = bad.empty() ? error.what() : bad.begin()->second;
    if (!refused.empty() && refused.size() < fragments.size())
      return SetAside(refused, NewKey(), reason);
    if (IsReplay() && fragments.size() == messages_.fragments.size())
      throw Error(error.kind(), reason);
    // The fragments keep their key, as an earlier attempt may have committed without an answer.
    SetAside(fragments, messages_.key, reason);
  }

  void SetAside(const FragmentRefs& fragments, BatchId key, const std::string& reason) {
    Fragments copies;
    for (const Fragment* fragment : fragments) copies.push_back(*fragment);
    to_.dead_letters.Add(messages_.id, key, std::move(copies), reason);
    for (const Fragment* fragment : fragments)
      NoteSetAside(fragment->position, fragment->tag, reason);
    to_.runtime.Warn(Format("route '{}' sets {} message{} of batch {} aside as a dead letter: {}",
                            to_.route.name, fragments.size(), fragments.size() == 1 ? "" : "s",
                            messages_.id.number, reason));
  }

  void NoteSetAside(int64_t position, const std::string& tag, const std::string& reason) {
    handled_.insert(position);
    if (!tag.empty()) outcome_.refusals.emplace(tag, reason);
    ++outcome_.messages_set_aside;
  }

  Destination& to_;
  MessageSet messages_;
  std::set<int64_t> handled_;  // The positions of the fragments in a table or a dead letter.
  Outcome outcome_;
};

}  // namespace

Destination::Destination(const RouteConfig& route, const SpoolDirectory& spool)
    : route(route),
      runtime(*route.catalog.environment.runtime),
      progress_property(Format("calve.ingest.{}.{}", spool.id(), route.name)),
      router(route, spool.DirectoryOf(route.name)),
      dead_letters(spool.DirectoryOf(route.name), runtime) {}

maintain::UpkeepOptions Destination::upkeep() {
  return {.runtime = route.catalog.environment.runtime,
          .catalog = [this] { return catalog(); },
          .name_of = [this](const std::string& table) { return router.TableOf(table); },
          .find_companion = input::FindRejectsTable,
          .creator_property = kCreatorProperty,
          .snapshot_mark = {kRouteEntry, route.name},
          .compacts = route.compacts,
          .expires_own = route.expires_own,
          .expiry = route.expiry};
}

std::shared_ptr<Catalog> Destination::catalog() {
  std::unique_lock lock(mutex_);
  if (catalog_) return catalog_;
  lock.unlock();
  const InterruptScope deadline = Deadline(route);
  std::shared_ptr<Catalog> opened = route.open_catalog(route.catalog);
  lock.lock();
  return catalog_ = std::move(opened);
}

Outcome Deliver(Destination& destination, MessageSet messages) {
  return Delivery(destination, std::move(messages)).Run();
}

Outcome ReconstructOutcome(Destination& destination, BatchId batch, const Fragments& message) {
  const std::string& tag = message[0].tag;
  if (const auto reason = destination.dead_letters.FindReason(batch.number, tag))
    return {.refusals = {{tag, *reason}}};
  Outcome outcome;
  for (const Fragment& fragment : message) {
    const TableName name = destination.router.TableOf(fragment.table);
    const std::optional<Table> table = FindTable(destination, name);
    if (!table)
      Fail(kNoSuchTable, "the rows were written, but table '{}' is gone", name.ToString());
    const table::CommitResult commit{
        .table = *table,
        .snapshot = catalog::FindWrite(*table->metadata, WriteKeyOf(destination.route, batch)),
        .already_committed = true};
    outcome.results[fragment.table] =
        input::ResultJson({.table = name.ToString(), .commit = commit});
  }
  return outcome;
}

}  // namespace calve::ingest
