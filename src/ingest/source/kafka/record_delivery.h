#pragma once

#include "ingest/route.h"
#include "ingest/source/kafka/offsets.h"
#include "ingest/source/kafka/record_batch.h"

// Commits batches of Kafka's records, exactly once.
//
// Each commit moves its table's offsets (offsets.h), and lands only if they are still those that
// this process last saw. Records below a table's offsets are left out of it.
//
// Reading resumes from the offsets of the route's table. If that is a template, the route's
// *offsets table* says how far all its tables have come. That table has no rows, and is committed
// last. A table that has only records to skip so far is created as a placeholder.
//
// A bad record is first stored in a pending letter. The commit that skips it records the letter's
// key in a Progress, and only then does the letter become a dead letter. If another commit passes
// the record instead, that one has dealt with it, and the pending letter is deleted.
//
// A record that cannot be decoded has no table yet, and might get any after a restart. So with a
// template, the offsets table notes it as skipped before any table's offsets pass it.
namespace calve::ingest {

// A table refuses too many of a batch's records to set them aside at once.
struct TooManyRefused : Error {
  static constexpr size_t kMostRecords = 5000;

  TooManyRefused() : Error(kConflict, "a table refuses many records, so batches get smaller") {}
};

// One thread at a time may use it.
class RecordDelivery {
 public:
  explicit RecordDelivery(Route& route) : route_(route), to_(route.destination()) {}

  // Takes on the partitions of these topics, and returns the offsets to read them from.
  net::Offsets Assign(const std::vector<net::TopicPartition>& partitions,
                      const KafkaTopics& topics);
  void Revoke(const std::vector<net::TopicPartition>& partitions);
  // The topics of the assigned partitions, as they were then.
  const KafkaTopics& topics() const { return topics_; }

  // Returns where reading would resume, as far as this process knows.
  net::Offsets StoredOffsets() { return OffsetsOf(main_table_); }

  // Fails as kConflict if another process has committed some of the records.
  Outcome Deliver(RecordBatch batch);
  // Turns pending letters into dead letters, or deletes them, as far as the tables can tell.
  void ResolveLetters();

 private:
  // Records that a commit is to skip.
  struct Skipped {
    Fragments fragments;
    std::string reason;  // Of those without a fault of their own.
  };
  using Writer = std::function<Table(const input::AppendOptions& options)>;

  // A table's id is that of Fragment::table, or the name of the offsets table.
  std::optional<Table> FindDurable(const std::string& table);
  const std::optional<Properties>& Seen(const std::string& table);
  net::Offsets OffsetsOf(const std::string& table);
  bool HasSeveralTopics(const std::string& table, const net::Offsets& next);
  bool NeedsOffsets(const std::string& table, const net::Offsets& next, bool has_traces);
  void Write(const std::string& table, std::list<Run>& runs, const net::Offsets& next,
             Skipped& skipped, Outcome& outcome);
  void Sift(const TableName& name, std::list<Run>& runs, Skipped& skipped, const Error& error);
  void WriteOffsets(const std::string& table, const net::Offsets& next, Skipped& skipped,
                    Outcome& outcome);
  void Commit(const std::string& table, input::AppendOptions options, const net::Offsets& next,
              Skipped& skipped, Outcome& outcome, const Writer& write);
  table::Checkpoint CheckpointFor(const std::string& table, net::Offsets next,
                                  const Fragments& skipped);
  std::string RejectsKeyFor(const std::string& table);
  table::Progress ProgressOf(BatchId letter_key) const;

  Route& route_;
  Destination& to_;
  // The table whose offsets say where to resume.
  const std::string main_table_ = to_.route.table.IsFixed() ? "" : to_.router.OffsetsTable();
  KafkaTopics topics_;
  std::set<net::TopicPartition> assigned_;
  // Each table's properties as this process last saw them, if the table existed.
  std::map<std::string, std::optional<Properties>> seen_;
};

}  // namespace calve::ingest
