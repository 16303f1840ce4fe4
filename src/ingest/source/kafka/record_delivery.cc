#include "ingest/source/kafka/record_delivery.h"

#include "base/failure.h"
#include "ingest/message_columns.h"
#include "net/auth/crypto.h"
#include "table/define/placeholder.h"

namespace calve::ingest {
namespace {

FragmentRefs FragmentsOf(const std::list<Run>& runs) {
  FragmentRefs fragments;
  for (const Run& run : runs) fragments.push_back(&run.fragment);
  return fragments;
}

// One source's truncation would take the other sources' rows with it.
void RefuseTruncations(std::list<Run>& runs, Fragments& refused) {
  const std::string truncation = Format("{{{}:true", QuoteJson(table::kTruncatedColumn));
  for (Run& run : runs) {
    if (!Contains(run.fragment.json, truncation)) continue;
    std::set<int64_t> offsets;
    for (Fragment& record : run.Split()) {
      if (!record.json.starts_with(truncation)) continue;
      record.fault =
          "the source's table was truncated, but other topics feed this one too; delete its rows "
          "yourself";
      offsets.insert(record.record.offset);
      refused.push_back(std::move(record));
    }
    run.RemoveIf([&](int64_t offset) { return offsets.contains(offset); });
  }
}

Properties PropertiesOf(const std::optional<Table>& table) {
  return table ? table->metadata->properties : Properties();
}

}  // namespace

// What another process has committed must outlast a power cut before anything builds on it.
std::optional<Table> RecordDelivery::FindDurable(const std::string& table) {
  std::optional<Table> found = to_.FindTable(to_.router.TableOf(table));
  if (found) to_.catalog()->MakeDurable(*found);
  return found;
}

const std::optional<Properties>& RecordDelivery::Seen(const std::string& table) {
  if (const auto known = seen_.find(table); known != seen_.end()) return known->second;
  const std::optional<Table> found = FindDurable(table);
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
  Strings made_anew;
  net::Offsets start =
      OffsetsIn(Seen(main_table_).value_or(Properties()), to_.route, topics, &made_anew);
  for (const std::string& topic : made_anew) {
    const std::string finding =
        Format("the topic '{}' was deleted and made anew after '{}' got records from it", topic,
               to_.router.TableOf(main_table_).ToString());
    StopUnlessSkipping(to_.route, finding);
    to_.runtime.Warn(Format("route '{}' starts over: {}", to_.route.name, finding));
  }
  // A killed process may have left a pending letter's removal unsynced.
  to_.dead_letters.Sync();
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
  Outcome outcome;
  Skipped faulty{std::move(batch.faulty)};
  if (to_.route.table.IsFixed()) {
    Write(main_table_, batch.tables[main_table_], batch.next, faulty, outcome);
    return outcome;
  }
  const RecordSet known = SkippedIn(Seen(main_table_).value_or(Properties()), to_.route, topics_);
  if (!batch.tables.empty() && !faulty.fragments.empty()) {
    WriteOffsets(main_table_, batch.first, faulty, outcome);
    faulty = {};
  }
  for (auto& [table, runs] : batch.tables) {
    net::Offsets next;
    for (Run& run : runs) {
      next.insert(*batch.next.find(PartitionOf(run.fragment)));
      if (const auto found = known.find(PartitionOf(run.fragment)); found != known.end())
        run.RemoveIf([&](int64_t offset) { return found->second.contains(offset); });
    }
    Skipped refused;
    Write(table, runs, next, refused, outcome);
  }
  if (NeedsOffsets(main_table_, batch.next, !batch.tables.empty() || !faulty.fragments.empty()))
    WriteOffsets(main_table_, batch.next, faulty, outcome);
  return outcome;
}

// Records that leave no trace can be read again at no cost, so they are no reason to create a
// table.
bool RecordDelivery::NeedsOffsets(const std::string& table, const net::Offsets& next,
                                  bool has_traces) {
  const net::Offsets stored = OffsetsOf(table);
  const auto moves = [&](const auto& each) { return each.second > OffsetOf(stored, each.first); };
  return (has_traces || Seen(table)) && std::ranges::any_of(next, moves);
}

bool RecordDelivery::HasSeveralTopics(const std::string& table, const net::Offsets& next) {
  std::set<std::string> names;
  for (const auto& [partition, offset] : next)
    names.insert(OffsetsPropertyOf(to_.route, partition.topic));
  for (const auto& [name, value] : Seen(table).value_or(Properties())) {
    if (name.starts_with(OffsetsPropertyOf(to_.route, ""))) names.insert(name);
  }
  return names.size() > 1;
}

// `skipped` gains the records that the table refuses.
void RecordDelivery::Write(const std::string& table, std::list<Run>& runs, const net::Offsets& next,
                           Skipped& skipped, Outcome& outcome) {
  const TableName name = to_.router.TableOf(table);
  const net::Offsets stored = OffsetsOf(table);
  for (Run& run : runs) {
    const int64_t first_new = OffsetOf(stored, PartitionOf(run.fragment));
    if (run.fragment.record.offset < first_new)
      run.RemoveIf([&](int64_t offset) { return offset < first_new; });
  }
  if (to_.route.payload == PayloadKind::kDebezium && HasSeveralTopics(table, next))
    RefuseTruncations(runs, skipped.fragments);
  while (true) {
    std::erase_if(runs, [](const Run& run) { return run.records.empty(); });
    if (runs.empty()) break;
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
      return;
    } catch (const Error& error) {
      if (error.kind() != kInvalid || to_.route.stops_on_error) throw;
      Sift(name, runs, skipped, error);
    }
  }
  if (NeedsOffsets(table, next, !skipped.fragments.empty()))
    WriteOffsets(table, next, skipped, outcome);
}

// Moves the records that the table refuses to `skipped`. If none is to blame, the fault is the
// table's, and the records are better left in Kafka than copied to the disk.
void RecordDelivery::Sift(const TableName& name, std::list<Run>& runs, Skipped& skipped,
                          const Error& error) {
  const BadFragments bad_runs = to_.FindBadFragments(name, FragmentsOf(runs));
  const size_t known = skipped.fragments.size();
  for (auto run = runs.begin(); run != runs.end(); ++run) {
    if (!bad_runs.contains(&run->fragment)) continue;
    Fragments records = run->Split();
    FragmentRefs each;
    for (const Fragment& record : records) each.push_back(&record);
    BadFragments bad = to_.FindBadFragments(name, each);
    // A run may fail only after the earlier ones, as when their column names clash.
    if (bad.empty()) {
      FragmentRefs earlier = FragmentsOf(runs);
      earlier.resize(std::distance(runs.begin(), run));
      each.insert(each.begin(), earlier.begin(), earlier.end());
      bad = to_.FindBadFragments(name, each);
    }
    std::set<int64_t> offsets;
    for (Fragment& record : records) {
      if (!bad.contains(&record)) continue;
      if (skipped.reason.empty()) skipped.reason = bad.at(&record);
      offsets.insert(record.record.offset);
      skipped.fragments.push_back(std::move(record));
    }
    run->RemoveIf([&](int64_t offset) { return offsets.contains(offset); });
    if (skipped.fragments.size() > known + TooManyRefused::kMostRecords) throw TooManyRefused();
  }
  if (skipped.fragments.size() == known) throw Error(error);
}

void RecordDelivery::WriteOffsets(const std::string& table, const net::Offsets& next,
                                  Skipped& skipped, Outcome& outcome) {
  const auto write = [&](const input::AppendOptions& options) {
    const std::shared_ptr<Catalog> catalog = to_.catalog();
    const TableName name = to_.router.TableOf(table);
    const table::ChangePlanner plan = table::PlanWrite(
        *catalog, name, std::make_shared<table::NoRows>(table::PlaceholderColumns()),
        {.definition = {.properties = options.provenance.of_new_table}, .definition_binds = false});
    const InterruptScope deadline = to_.Deadline();
    const table::SnapshotOptions snapshot{
        .write_key = options.write_key,
        .summary = Overlay(options.provenance.of_snapshot, {{kOffsetsOnlyEntry, "true"}}),
        .progress = options.progress};
    return table::CommitChange(*catalog, name, table::WithCheckpoint(plan, options.checkpoint),
                               snapshot)
        .table;
  };
  Commit(table, {.provenance = to_.provenance()}, next, skipped, outcome, write);
}

void RecordDelivery::Commit(const std::string& table, input::AppendOptions options,
                            const net::Offsets& next, Skipped& skipped, Outcome& outcome,
                            const Writer& write) {
  const net::Offsets stored = OffsetsOf(table);
  RecordSet known = SkippedIn(Seen(table).value_or(Properties()), to_.route, topics_);
  Fragments& fragments = skipped.fragments;
  std::erase_if(fragments, [&](const Fragment& fragment) {
    const int64_t offset = fragment.record.offset;
    return offset < OffsetOf(stored, PartitionOf(fragment)) ||
           known[PartitionOf(fragment)].contains(offset);
  });
  options.rejects_key = RejectsKeyFor(table);
  options.write_key = Format("{}-{:016x}", options.rejects_key, to_.runtime.Random());
  options.checkpoint = CheckpointFor(table, next, fragments);
  options.retries = 0;  // So a failure tells whether the commit may have landed.
  std::optional<DeadLetterId> letter;
  FragmentRefs faulty;
  for (const Fragment& fragment : fragments) faulty.push_back(&fragment);
  const std::string reason =
      fragments.empty() || !skipped.reason.empty() ? skipped.reason : ReasonOf(faulty);
  if (!fragments.empty()) {
    if (to_.dead_letters.Bytes() + to_.pending_letters.Bytes() >= to_.route.max_spool_bytes)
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

table::Checkpoint RecordDelivery::CheckpointFor(const std::string& table, net::Offsets next,
                                                const Fragments& skipped) {
  const Properties seen = Seen(table).value_or(Properties());
  const net::Offsets expected = OffsetsOf(table);
  for (auto& [partition, offset] : next) offset = std::max(offset, OffsetOf(expected, partition));
  RecordSet records;
  for (const Fragment& fragment : skipped)
    records[PartitionOf(fragment)].insert(fragment.record.offset);
  return [=, this](const Properties& now) {
    const net::Offsets stored = OffsetsIn(now, to_.route, topics_);
    RecordSet skipped_then = SkippedIn(seen, to_.route, topics_);
    RecordSet skipped_now = SkippedIn(now, to_.route, topics_);
    for (const auto& [partition, offset] : next) {
      if (OffsetOf(stored, partition) == OffsetOf(expected, partition) &&
          skipped_now[partition] == skipped_then[partition])
        continue;
      Fail(kConflict, "another writer has changed the offset of partition {} of '{}' in table '{}'",
           partition.partition, partition.topic, to_.router.TableOf(table).ToString());
    }
    return WithOffsets(now, to_.route, topics_, next, records);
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
    for (const std::string& table : {main_table_, letter.table}) {
      if (is_dead || (table.empty() && !to_.route.table.IsFixed())) continue;
      const std::optional<Table> found = FindDurable(table);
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
