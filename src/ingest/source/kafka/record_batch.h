#pragma once

#include <list>

#include "ingest/router.h"

namespace calve::ingest {

// The rows of consecutive records of one partition, for one table and with one schema. They share a
// fragment, since one for each record would take several times their own memory.
struct Run {
  struct Record {
    int64_t offset;
    uint32_t end;  // Of its rows in the fragment's text.
    uint32_t rows;
  };

  // Returns a fragment for each record.
  Fragments Split() const;
  void RemoveIf(const std::function<bool(int64_t offset)>& is_gone);

  Fragment fragment;
  std::vector<Record> records;
};

inline net::TopicPartition PartitionOf(const Fragment& fragment) {
  return {fragment.topic, fragment.record.partition};
}

// Decoded records that are committed together.
class RecordBatch {
 public:
  // Whether a flat JSON object may be added unchecked, which saves a tenth of the time. If it is
  // malformed, its table refuses it, since no row goes on past a "}" and a line break.
  bool trusts_flat_objects = false;

  // Fails only in a retryable way, and then adds nothing. `message` is left for the next record.
  void Add(Fragment& message, Router& router, const RouteConfig& route);

  // By Fragment::table, and each in the order of arrival.
  std::map<std::string, std::list<Run>> tables;
  Fragments faulty;
  int64_t rows = 0;
  int64_t bytes = 0;
  // For each partition that it covers, its first offset and the one after its last.
  net::Offsets first;
  net::Offsets next;

 private:
  void AddRows(const Fragment& decoded, const RouteConfig& route);
};

}  // namespace calve::ingest
