#include "ingest/source/kafka/record_delivery.h"

#include "base/failure.h"
#include "ingest/message_columns.h"
#include "net/auth/crypto.h"

namespace calve::ingest {
namespace {

FragmentRefs FragmentsOf(const std::list<Run>& runs) {
  FragmentRefs fragments;
  for (const Run& run : runs) fragments.push_back(&run.fragment);
  return fragments;
}

Properties PropertiesOf(const std::optional<Table>& table) {
  return table ? table->metadata->properties : Properties();
}

}  // namespace

const std::optional<Properties>& RecordDelivery::Seen(const std::string& table) {
  if (const auto known = seen_.find(table); known != seen_.end()) return known->second;
  std::optional<Table> found;
  try {
    found = to_.FindTable(to_.router.TableOf(table));
    // What another process has committed must outlast a power cut before anything builds on it.
    if (found) to_.catalog()->MakeDurable(*found);
  } catch (const Error& error) {
    // A route with one table seldom needs the other, so its principal may not be allowed to see it.
    if (error.kind() != kDenied || table != offsets_table_ || !to_.route.table.IsFixed()) throw;
  }
  return seen_[table] = found ? std::optional(found->metadata->properties) : std::nullopt;
}

net::Offsets RecordDelivery::OffsetsOf(const std::string& table) {
  return OffsetsIn(Seen(table).value_or(Properties()), to_.route, topics_);
}

net::Offsets RecordDelivery::Assign(const std::vector<net::TopicPartition>& partitions,
                                    const KafkaTopics& topics) {
  seen_.clear();
  topics_.insert(topics.begin(), topics.end());
  assigned_.insert(partitions.begin(), partitions.end());
  net::Offsets start;
  for (const std::string& table : {std::string(), offsets_table_}) {
    if (table.empty() && !to_.route.table.IsFixed()) continue;
    Strings made_anew;
    net::Offsets stored =
        OffsetsIn(Seen(table).value_or(Properties()), to_.route, topics, &made_anew);
    for (const std::string& topic : made_anew) {
      // The offsets table is out of date once the route's own has the topic.
      if (start.lower_bound({topic, 0}) != start.upper_bound({topic, INT32_MAX})) continue;
      const std::string finding = Format(
          "the topic '{}' has been deleted and made anew since '{}' got records from it, so any "
          "that "
          "were not read are lost",
          topic, to_.router.TableOf(table).ToString());
      StopUnlessSkipping(to_.route, finding);
      to_.runtime.Warn(Format("route '{}' starts over: {}", to_.route.name, finding));
    }
    start.merge(stored);
    if (std::ranges::all_of(partitions, [&](const auto& each) { return start.contains(each); }))
      break;
  }
  return start;
}

void RecordDelivery::Revoke(const std::vector<net::TopicPartition>& partitions) {
  for (const net::TopicPartition& partition : partitions) assigned_.erase(partition);
  std::erase_if(topics_, [&](const auto& topic) {
    return assigned_.lower_bound({topic.first, 0}) ==
           assigned_.upper_bound({topic.first, INT32_MAX});
  });
}

Outcome RecordDelivery::Deliver(RecordBatch batch) {
  const bool is_fixed = to_.route.table.IsFixed();
  Outcome outcome;
  Skipped unclaimed{std::move(batch.faulty)};
  if (is_fixed && WriteRows("", batch.tables[""], batch.next, unclaimed, outcome)) return outcome;
  for (auto& [table, runs] : batch.tables) {
    if (is_fixed) break;
    net::Offsets next;
    for (const Run& run : runs) next.insert(*batch.next.find(PartitionOf(run.fragment)));
    Skipped refused;
    if (WriteRows(table, runs, next, refused, outcome)) continue;
    std::ranges::move(refused.fragments, std::back_inserter(unclaimed.fragments));
    if (unclaimed.reason.empty()) unclaimed.reason = refused.reason;
  }
  const std::string table = is_fixed && Seen("") ? "" : offsets_table_;
  const net::Offsets stored = OffsetsOf(table);
  const bool moves = std::ranges::any_of(
      batch.next, [&](const auto& each) { return each.second > OffsetOf(stored, each.first); });
  // Records without rows can be read again at no cost, so they are no reason to create a table.
  const bool has_rows = !is_fixed && !batch.tables.empty();
  if (moves && (Seen(table) || has_rows || !unclaimed.fragments.empty()))
    WriteOffsets(table, batch.next, unclaimed, outcome);
  return outcome;
}

// Returns false if there are no rows left to commit. `skipped` gains the records that are refused.
bool RecordDelivery::WriteRows(const std::string& table, std::list<Run>& runs,
                               const net::Offsets& next, Skipped& skipped, Outcome& outcome) {
  const TableName name = to_.router.TableOf(table);
  const net::Offsets stored = OffsetsOf(table);
  for (Run& run : runs) run.DropBefore(OffsetOf(stored, PartitionOf(run.fragment)));
  std::erase_if(runs, [](const Run& run) { return run.records.empty(); });
  while (!runs.empty()) {
    const FragmentRefs fragments = FragmentsOf(runs);
    try {
      Commit(table, to_.OptionsFor(name, fragments), next, skipped, outcome,
             [&](const input::AppendOptions& options) {
               const input::AppendResult result =
                   input::AppendRows(*to_.catalog(), name, InputOf(fragments, to_.route), options);
               outcome.rows_rejected += result.rejected_rows;
               for (const Fragment* fragment : fragments) outcome.rows_written += fragment->rows;
               return result.commit.value().table;
             });
      return true;
    } catch (const Error& error) {
      if (error.kind() != kInvalid || to_.route.stops_on_error) throw;
      Sift(name, runs, skipped, error);
    }
  }
  return false;
}

// Moves the records that the table refuses to `skipped`. If none is to blame, the fault is the
// table's, and the records are better left in Kafka than copied to the disk.
void RecordDelivery::Sift(const TableName& name, std::list<Run>& runs, Skipped& skipped,
                          const Error& error) {
  for (bool has_split = true; std::exchange(has_split, false);) {
    const BadFragments bad = to_.FindBadFragments(name, FragmentsOf(runs));
    if (bad.empty()) throw Error(error);
    const size_t most_runs = runs.size() + TooManyRefused::kMostRecords;
    for (auto run = runs.begin(); run != runs.end();) {
      const auto found = bad.find(&run->fragment);
      if (found == bad.end()) {
        ++run;
        continue;
      }
      if (run->records.size() > 1) {
        runs.splice(run, run->Split());
        has_split = true;
      } else {
        if (skipped.reason.empty()) skipped.reason = found->second;
        skipped.fragments.push_back(std::move(run->fragment));
      }
      run = runs.erase(run);
      if (runs.size() > most_runs) throw TooManyRefused();
    }
  }
}

void RecordDelivery::WriteOffsets(const std::string& table, const net::Offsets& next,
                                  Skipped& skipped, Outcome& outcome) {
  const TableName name = to_.router.TableOf(table);
  Commit(table, {.provenance = to_.provenance()}, next, skipped, outcome,
         [&](const input::AppendOptions& options) {
           const std::shared_ptr<Catalog> catalog = to_.catalog();
           const auto no_change = [](const Table& base) {
             return table::ChangeBy(table::EmptyCommit(*base.metadata), base);
           };
           const Fields columns = {{.name = "unused", .type = Primitive(TypeId::kString)}};
           const Properties properties = Overlay(
               options.provenance.of_new_table,
               {{"comment",
                 Format("How far the ingest route '{}' has read from Kafka", to_.route.name)}});
           const table::ChangePlanner plan =
               table != offsets_table_
                   ? table::OnExisting(*catalog, name, no_change)
                   : table::PlanWrite(
                         *catalog, name, std::make_shared<table::NoRows>(columns),
                         {.definition = {.properties = properties}, .definition_binds = false});
           const InterruptScope deadline = to_.Deadline();
           return table::CommitChange(*catalog, name,
                                      table::WithCheckpoint(plan, options.checkpoint),
                                      {.write_key = options.write_key,
                                       .summary = options.provenance.of_snapshot,
                                       .progress = options.progress})
               .table;
         });
}

void RecordDelivery::Commit(const std::string& table, input::AppendOptions options,
                            const net::Offsets& next, Skipped& skipped, Outcome& outcome,
                            const Write& write) {
  const net::Offsets stored = OffsetsOf(table);
  Fragments& fragments = skipped.fragments;
  std::erase_if(fragments, [&](const Fragment& fragment) {
    return fragment.record.offset < OffsetOf(stored, PartitionOf(fragment));
  });
  options.rejects_key = RejectsKeyFor(table);
  options.write_key = Format("{}-{:016x}", options.rejects_key, to_.runtime.Random());
  options.checkpoint = CheckpointFor(table, next);
  options.retries = 0;  // So a failure tells whether the commit may have landed.
  std::optional<DeadLetterId> letter;
  const std::string reason =
      fragments.empty() || !skipped.reason.empty() ? skipped.reason : fragments[0].fault;
  if (!fragments.empty()) {
    if (to_.dead_letters.Bytes() >= to_.route.max_spool_bytes)
      Fail(kNoSpace, "the dead letters of route '{}' have reached its max_spool_bytes",
           to_.route.name);
    std::ranges::stable_sort(fragments, {}, [](const Fragment& each) {
      return std::tie(each.topic, each.record.partition, each.record.offset);
    });
    const BatchId key{route_.TakeBatchNumber(), to_.runtime.Random()};
    letter = to_.pending_letters.Add({key.number}, key, fragments, reason, table);
    options.progress = ProgressOf(key);
    for (const DeadLetterId& id : to_.pending_letters.All())
      options.progress->pinned.insert(id.number);
  }
  try {
    seen_[table] = write(options).metadata->properties;
  } catch (const Error& error) {
    const bool may_land =
        error.kind() == kCommitUnknown || error.kind() == kInterrupted || error.kind() == kTimeout;
    if (letter && !may_land) TryToCleanUp([&] { to_.pending_letters.Remove(*letter); });
    throw;
  }
  outcome.results[table];
  if (!letter) return;
  outcome.messages_set_aside += std::ssize(fragments);
  to_.runtime.Warn(Format("route '{}' sets {} record{} aside as the dead letter {}-{}.{}: {}",
                          to_.route.name, fragments.size(), fragments.size() == 1 ? "" : "s",
                          to_.route.name, letter->number, letter->part, reason));
  // If this fails, ResolveLetters tries again.
  TryToCleanUp([&] { to_.pending_letters.MoveTo(to_.dead_letters, *letter); });
}

table::Checkpoint RecordDelivery::CheckpointFor(const std::string& table, net::Offsets next) {
  const net::Offsets expected = OffsetsOf(table);
  for (auto& [partition, offset] : next) offset = std::max(offset, OffsetOf(expected, partition));
  return [=, this](const Properties& now) {
    const net::Offsets stored = OffsetsIn(now, to_.route, topics_);
    for (const auto& [partition, offset] : next) {
      if (OffsetOf(stored, partition) == OffsetOf(expected, partition)) continue;
      Fail(kConflict, "another writer has changed the offset of partition {} of '{}' in table '{}'",
           partition.partition, partition.topic, to_.router.TableOf(table).ToString());
    }
    return WithOffsets(now, to_.route, topics_, next);
  };
}

// Rejects are committed before their batch. After a crash the next batch starts where that one did,
// so it gets the same key, and adds only the rejects that are not there yet.
std::string RecordDelivery::RejectsKeyFor(const std::string& table) {
  const net::Offsets stored = OffsetsOf(table);
  std::string start;
  for (const net::TopicPartition& each : assigned_)
    start += Format("{} {} {} {}\n", each.topic, topics_.at(each.topic).id, each.partition,
                    OffsetOf(stored, each));
  const std::string& prefix = to_.route.append.write_key;
  return Format("{}-{}", prefix.empty() ? to_.route.name : prefix,
                ToHex(net::Sha256(start).substr(0, 8)));
}

table::Progress RecordDelivery::ProgressOf(BatchId letter_key) const {
  return {to_.progress_property + ":skipped", letter_key.epoch, letter_key.number};
}

void RecordDelivery::ResolveLetters() {
  for (const DeadLetterId& id : to_.pending_letters.All()) {
    const MessageSet letter = to_.pending_letters.Read(id);
    // The operator gets to see a damaged one, which cannot be replayed.
    bool is_dead = letter.fragments.empty() || letter.fragments[0].is_damaged;
    bool is_passed = false;
    // The letter's own table comes last, so that its commit cannot land unseen before the other's.
    for (const std::string& table :
         {to_.route.table.IsFixed() ? "" : offsets_table_, letter.table}) {
      if (is_dead || (table.empty() && !to_.route.table.IsFixed())) continue;
      const std::optional<Table> found = to_.FindTable(to_.router.TableOf(table));
      if (found) to_.catalog()->MakeDurable(*found);
      const Fragment& first = letter.fragments[0];
      const net::Offsets stored = OffsetsIn(PropertiesOf(found), to_.route, {{first.topic, {}}});
      is_passed = is_passed || OffsetOf(stored, PartitionOf(first)) > first.record.offset;
      is_dead = ProgressOf(letter.key).IsIn(PropertiesOf(found));
    }
    if (is_dead)
      to_.pending_letters.MoveTo(to_.dead_letters, id);
    else if (is_passed)
      to_.pending_letters.Remove(id);
  }
}

}  // namespace calve::ingest
