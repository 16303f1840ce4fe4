#include "ingest/delivery.h"

#include <algorithm>

#include "catalog/recent_writes.h"
#include "ingest/message_columns.h"

namespace calve::ingest {
namespace {

std::string WriteKeyOf(const RouteConfig& route, BatchId key) {
  return Format("{}-{}-{}", route.append.write_key.empty() ? route.name : route.append.write_key,
                key.epoch, key.number);
}

// Appends the rows, unless the table's Progress shows that it already has the batch `key`.
input::AppendResult AppendOnce(Destination& destination, const TableName& name,
                               FragmentSpan fragments, BatchId key) {
  input::AppendOptions options = destination.OptionsFor(name, fragments);
  options.write_key = WriteKeyOf(destination.route, key);
  options.progress = {destination.progress_property, key.epoch, key.number};
  for (const DeadLetterId& id : destination.dead_letters.All())
    options.progress->pinned.insert(id.number);
  return input::AppendRows(*destination.catalog(), name, InputOf(fragments, destination.route),
                           options);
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
        NoteSetAside(fragment.origin, fragment, earlier.reason);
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
      // Without a fault the fragment has rows, which must not be taken for a payload.
      const bool is_decoded = fragment.fault.empty();
      try {
        Fragment message = fragment;
        message.fault.clear();
        Fragments split = is_decoded ? to_.router.Route({message}) : to_.router.Split(message);
        if (split.size() == 1 && !split[0].fault.empty()) {
          fragment = std::move(split[0]);
          continue;
        }
        std::ranges::move(split, std::back_inserter(routed));
        handled_.insert(fragment.position);
      } catch (const Error& error) {
        if (IsTransient(error)) throw;
        if (!is_decoded) fragment.fault = error.what();
      }
    }
    if (routed.empty()) return;
    const bool has_waited = !messages_.fragments[0].awaited_node.empty();
    outcome_.routed = to_.dead_letters.Add(
        messages_.id, NewKey(), std::move(routed),
        has_waited ? std::string(kCutShortWhileWaiting) : "a replay was cut short");
  }

  // Sets damaged and unroutable messages aside, even in a route that stops on errors: had they come
  // by HTTP, only they would have been refused.
  void SetAsideFaulty() {
    for (const auto& [damaged, waits] : {std::pair(true, false), {false, false}, {false, true}}) {
      FragmentRefs faulty;
      for (const Fragment& fragment : messages_.fragments) {
        if (!fragment.fault.empty() && fragment.is_damaged == damaged &&
            (!damaged && !fragment.awaited_node.empty()) == waits &&
            !handled_.contains(fragment.position))
          faulty.push_back(&fragment);
      }
      if (faulty.empty()) continue;
      if (IsReplay() && faulty.size() == messages_.fragments.size())
        throw Error(damaged ? kCorrupt : kInvalid, faulty[0]->fault);
      SetAside(faulty, NewKey(), ReasonOf(faulty));
    }
  }

  void Write(const std::string& table, const FragmentRefs& fragments) {
    std::optional<TableName> name;
    try {
      name = to_.router.TableOf(table);
      if (IsReplay()) to_.CheckReplayOrder(*name, fragments);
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
      SetAsideRefused(fragments,
                      may_be_rows ? to_.FindBadFragments(*name, fragments) : BadFragments(), error);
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
    for (const Fragment* fragment : fragments) NoteSetAside(fragment->position, *fragment, reason);
    // The payload has said that a birth is missing, and says so less often.
    if (!fragments[0]->awaited_node.empty()) return;
    to_.runtime.Warn(Format("route '{}' sets {} message{} of batch {} aside as a dead letter: {}",
                            to_.route.name, fragments.size(), fragments.size() == 1 ? "" : "s",
                            messages_.id.number, reason));
  }

  void NoteSetAside(int64_t position, const Fragment& fragment, const std::string& reason) {
    handled_.insert(position);
    if (!fragment.tag.empty()) outcome_.refusals.emplace(fragment.tag, reason);
    ++(fragment.awaited_node.empty() ? outcome_.messages_set_aside : outcome_.messages_waiting);
  }

  Destination& to_;
  MessageSet messages_;
  std::set<int64_t> handled_;  // The positions of the fragments in a table or a dead letter.
  Outcome outcome_;
};

}  // namespace

std::string ReasonOf(FragmentSpan faulty) {
  const std::string& first = faulty[0]->fault;
  const auto others =
      std::ranges::count_if(faulty, [&](const Fragment* each) { return each->fault != first; });
  return others == 0 ? first : Format("{} (and {} with other reasons)", first, others);
}

Outcome Deliver(Destination& destination, MessageSet messages) {
  return Delivery(destination, std::move(messages)).Run();
}

Outcome Replay(Destination& destination, const DeadLetterId& id,
               const std::function<void(const DeadLetterId&)>& on_next) {
  Outcome all{.routed = id};
  while (const std::optional<DeadLetterId> next = all.routed) {
    if (on_next) on_next(*next);
    Outcome outcome = Deliver(destination, destination.dead_letters.Read(*next));
    destination.dead_letters.Remove(*next);
    all.results.merge(outcome.results);
    all.rows_written += outcome.rows_written;
    all.rows_rejected += outcome.rows_rejected;
    all.messages_set_aside += outcome.messages_set_aside;
    all.messages_waiting += outcome.messages_waiting;
    all.routed = outcome.routed;
  }
  return all;
}

Outcome ReconstructOutcome(Destination& destination, BatchId batch, const Fragments& message) {
  const std::string& tag = message[0].tag;
  if (const auto reason = destination.dead_letters.FindReason(batch.number, tag))
    return {.refusals = {{tag, *reason}}};
  Outcome outcome;
  for (const Fragment& fragment : message) {
    const TableName name = destination.router.TableOf(fragment.table);
    const std::optional<Table> table = destination.FindTable(name);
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
