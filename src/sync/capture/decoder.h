#pragma once

#include <unordered_map>

#include "columns/spill.h"
#include "input/database/driver.h"
#include "sync/mirror.h"
#include "table/write/change_log.h"

namespace calve::sync::capture {

// One table's changes, as batches of a ChangeLogBuilder.
struct TableChanges {
  Mirror* mirror;
  Fields types;
  columns::SavedBatches batches;
};

// Turns pgoutput's messages, in version 1 and as text, into each table's changes.
class Decoder {
 public:
  // Each mirror must have a log key.
  explicit Decoder(const std::vector<Mirror*>& mirrors);

  void Take(std::string_view message);

  bool is_in_transaction() const { return is_in_transaction_; }
  // The position after the last whole transaction, and the server's time of its commit.
  uint64_t position() const { return position_; }
  int64_t committed_at() const { return committed_at_; }
  // The size of the changes that are waiting.
  int64_t bytes() const { return bytes_; }
  // The tables whose changes the log cannot express, with the reasons. They get no more changes.
  const Properties& stale() const { return stale_; }

  // Hands over the waiting changes. Call it only between transactions.
  std::vector<TableChanges> TakeChanges();

 private:
  struct Target {
    Mirror* mirror;
    uint64_t position;
    input::SourceColumns parsers;
    std::vector<size_t> key;  // Positions in `parsers`.
    std::optional<table::ChangeLogBuilder> builder;
    std::optional<columns::SavedBatches> saved;
  };
  // The table or partition that a message names.
  struct Relation {
    Target* target;
    // For each column of a message, its position in `parsers`, or -1 if it is excluded.
    std::vector<int> columns;
    bool is_as_expected = false;
  };
  // A value's kind is 't' for text, 'n' for null, or 'u' if it is large and has not changed.
  struct Cell {
    char kind = 'n';
    std::string_view text;
  };
  using Tuple = std::vector<Cell>;

  // Returns nullptr unless the current transaction applies to the relation's table.
  const Relation* Find(uint32_t id) const;
  void Describe(ByteReader& in);
  void TakeChange(char kind, ByteReader& in);
  void AddChange(Target& target, table::RowAction action, bool has_old);
  void SaveAll();
  void MarkStale(Target& target, const std::string& reason);

  std::vector<Target> targets_;
  std::unordered_map<uint32_t, Relation> relations_;
  bool is_in_transaction_ = false;
  uint64_t commit_position_ = 0;
  uint64_t position_ = 0;
  int64_t committed_at_ = 0;
  int64_t bytes_ = 0;
  int64_t unsaved_bytes_ = 0;  // Those of them that are still in builders.
  Properties stale_;
  Tuple old_;
  Tuple new_;
};

}  // namespace calve::sync::capture
